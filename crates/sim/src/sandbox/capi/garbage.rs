//! A stand-in for Kubernetes' garbage collector, with background and foreground deletion.

use std::collections::BTreeSet;

use anyhow::{Error, Result};
use serde_json::{Value, json};

use super::{
    Pass,
    write::{ensure_deleting, update},
};
use crate::sandbox::{Kind, Object};

const FOREGROUND: &str = "foregroundDeletion";

pub(super) async fn collect(pass: &Pass<'_>) -> Vec<Error> {
    let (waiting, others): (Vec<_>, Vec<_>) =
        pass.seen.objects().partition(|(_, object)| awaits_dependents(object));
    let known: BTreeSet<_> = others.iter().map(|(_, object)| object.uid()).collect();
    let may_be_orphaned = |(_, object): &&(Kind, &Object)| {
        let mut owners = object.owners().iter().filter_map(|owner| owner["uid"].as_str());
        !object.is_deleting() && owners.any(|owner| !known.contains(owner))
    };
    let mut errors = Vec::new();
    for (kind, object) in Vec::from_iter(others.iter().filter(may_be_orphaned)) {
        errors.extend(collect_if_orphaned(pass, *kind, object.name()).await.err());
    }
    for (kind, owner) in waiting {
        errors.extend(end_foreground(pass, kind, owner).await.err());
    }
    errors
}

fn awaits_dependents(object: &Object) -> bool {
    object.is_deleting() && object.items("/metadata/finalizers").iter().any(|it| it == FOREGROUND)
}

/// Removes the `foregroundDeletion` finalizer once no dependent has `blockOwnerDeletion`.
async fn end_foreground(pass: &Pass<'_>, kind: Kind, owner: &Object) -> Result<()> {
    let blocks = |it: &Value| it["uid"] == owner.uid() && it["blockOwnerDeletion"] == true;
    if pass.seen.objects().any(|(_, object)| object.owners().iter().any(blocks)) {
        return Ok(());
    }
    let rest: Vec<_> =
        owner.items("/metadata/finalizers").iter().filter(|it| *it != FOREGROUND).collect();
    update(pass.api, kind, owner, json!({"metadata": {"finalizers": rest}})).await.map(drop)
}

/// Deletes an object if all of its owners are gone. Otherwise removes its references to those that
/// are gone.
async fn collect_if_orphaned(pass: &Pass<'_>, kind: Kind, name: &str) -> Result<()> {
    let object = pass.api.get(kind, name).await?;
    let mut living = Vec::new();
    for owner in object.owners() {
        let is_gone = match Kind::of(owner).zip(owner["name"].as_str()) {
            Some((kind, name)) => {
                let stored = pass.api.get(kind, name).await?;
                owner["uid"] != stored.uid() || awaits_dependents(&stored)
            }
            None => false,
        };
        living.extend((!is_gone).then_some(owner));
    }
    if living.len() == object.owners().len() {
        Ok(())
    } else if living.is_empty() {
        ensure_deleting(pass.api, kind, &object).await
    } else {
        let patch = json!({"metadata": {"ownerReferences": living}});
        update(pass.api, kind, &object, patch).await.map(drop)
    }
}
