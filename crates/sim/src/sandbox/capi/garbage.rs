//! What Kubernetes' garbage collector does, for the background deletion that is the default.

use std::collections::BTreeSet;

use anyhow::{Error, Result};
use serde_json::json;

use super::{
    Pass,
    write::{ensure_deleting, update},
};
use crate::sandbox::{Kind, Object};

pub(super) async fn collect(pass: &Pass<'_>) -> Vec<Error> {
    let known: BTreeSet<_> = pass.seen.objects().map(|(_, object)| object.uid()).collect();
    let is_in_doubt = |(_, object): &(Kind, &Object)| {
        let mut owners = object.owners().iter().filter_map(|owner| owner["uid"].as_str());
        !object.is_deleting() && owners.any(|owner| !known.contains(owner))
    };
    let mut errors = Vec::new();
    for (kind, object) in Vec::from_iter(pass.seen.objects().filter(is_in_doubt)) {
        errors.extend(examine(pass, kind, object.name()).await.err());
    }
    errors
}

/// An object goes with the last of its owners. Until then it loses the references to those gone.
async fn examine(pass: &Pass<'_>, kind: Kind, name: &str) -> Result<()> {
    let object = pass.api.get(kind, name).await?;
    let mut living = Vec::new();
    for owner in object.owners() {
        let is_gone = match Kind::of(owner).zip(owner["name"].as_str()) {
            Some((kind, name)) => owner["uid"] != pass.api.get(kind, name).await?.uid(),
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
