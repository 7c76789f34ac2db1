//! A stand-in for `clusterctl move` that follows its documented rules.

use anyhow::Result;
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{Kind, Namespace, Object, Snapshot, kind::CLUSTER_SECRET};

const MOVE_LABEL: &str = "clusterctl.cluster.x-k8s.io/move";
const DELETE_FOR_MOVE: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";

impl Namespace {
    /// Moves the Clusters to another management cluster, with the objects that they own and those
    /// that have a move label on themselves or on their CRD. The copies have new UIDs and no
    /// status.
    pub async fn move_to(&self, target: &Self) -> Result<()> {
        set_paused(self, true).await?;
        let seen = self.snapshot_of(&Vec::from_iter(Kind::all())).await?;
        let moved = in_order(&seen);
        let mut copies = Vec::<(&str, Object)>::new();
        for &(kind, object) in &moved {
            let copy = target.add(kind, object.name(), copy_of(object, &copies)).await?;
            copies.push((object.uid(), copy));
        }
        for &(kind, object) in moved.iter().rev() {
            self.remove_for_move(kind, object).await?;
        }
        set_paused(target, false).await
    }

    /// Deletes a moved object from the source, and strips its finalizers. Before that, replaces all
    /// of its annotations with `delete-for-move`.
    async fn remove_for_move(&self, kind: Kind, object: &Object) -> Result<()> {
        let (name, mut annotations) = (object.name(), object["metadata"]["annotations"].clone());
        annotations.as_object_mut().into_iter().flatten().for_each(|(_, it)| *it = Value::Null);
        annotations[DELETE_FOR_MOVE] = "".into();
        self.patch(kind, name, json!({"metadata": {"annotations": annotations}})).await?;
        self.delete(kind, name).await?;
        let stripped = self.patch(kind, name, json!({"metadata": {"finalizers": null}})).await;
        if self.get(kind, name).await?.exists() { stripped.map(drop) } else { Ok(()) }
    }
}

async fn set_paused(namespace: &Namespace, is_paused: bool) -> Result<()> {
    for cluster in namespace.list(Kind::Cluster).await? {
        let patch = json!({"spec": {"paused": is_paused}});
        namespace.patch(Kind::Cluster, cluster.name(), patch).await?;
    }
    Ok(())
}

/// The objects to move, with owners before their dependents.
fn in_order(seen: &Snapshot) -> Vec<(Kind, &Object)> {
    let crds = ironherd_api::crds();
    let labelled =
        crds.iter().filter(|crd| crd.labels().keys().any(|it| it.starts_with(MOVE_LABEL)));
    let labelled: Vec<_> = labelled.map(|crd| &crd.spec.names.kind).collect();
    let is_root = |kind: Kind, object: &Object| {
        kind == Kind::Cluster
            || labelled.contains(&&kind.to_string())
            || object.label(MOVE_LABEL).is_some()
            // clusterctl finds these Secrets by name or by owner, but a test's bootstrap Secret has
            // no owner. So match them by type.
            || object["type"] == CLUSTER_SECRET
    };
    let owns = |owner: &Object, it: &Object| it.owners().iter().any(|it| it["uid"] == owner.uid());

    let (mut moved, mut rest): (Vec<_>, Vec<_>) =
        seen.objects().partition(|&(kind, object)| is_root(kind, object));
    while let Some(next) = rest.iter().position(|it| moved.iter().any(|owner| owns(owner.1, it.1)))
    {
        moved.push(rest.remove(next));
    }
    let mut ordered = Vec::new();
    while let Some(next) =
        moved.iter().position(|it| !moved.iter().any(|other| owns(other.1, it.1)))
    {
        ordered.push(moved.remove(next));
    }
    ordered
}

/// The manifest of `object` for the target, with its owner references pointing at the copies.
/// `copies` lists the objects that are already on the target, by their UID on the source.
fn copy_of(object: &Object, copies: &[(&str, Object)]) -> Value {
    let owners = object.owners().iter().filter_map(|owner| {
        let (_, copy) = copies.iter().find(|(uid, _)| owner["uid"] == *uid)?;
        let mut owner = owner.clone();
        owner["uid"] = copy.uid().into();
        Some(owner)
    });
    let mut copy = Value::clone(object);
    copy.as_object_mut().and_then(|fields| fields.remove("status"));
    copy["metadata"] = json!({"ownerReferences": Value::from_iter(owners)});
    for field in ["labels", "annotations", "finalizers"] {
        copy["metadata"][field] = object["metadata"][field].clone();
    }
    copy
}
