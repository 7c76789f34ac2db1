//! What only Cluster API's real programs can show. These tests need `CAPI_BIN`.
//!
//! Each management cluster is made by `clusterctl init`, and calls the operator's webhooks.

mod classes;
mod relocation;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use ironherd_sim::sandbox::{Builder, Kind, Sandbox};

/// One wait here spans the start or the upgrade of a whole cluster.
fn builder() -> Builder {
    crate::fleet::builder().patience(Duration::from_mins(15))
}

/// The namespace's objects other than events, as in `Secret hcloud` or `deleted Secret hcloud`.
async fn inventory(sandbox: &Sandbox) -> Result<BTreeSet<String>> {
    let kinds = Kind::all().filter(|kind| ![Kind::Event, Kind::HostedControlPlane].contains(kind));
    let mut names = BTreeSet::new();
    for kind in kinds {
        for object in sandbox.list(kind).await? {
            let mark = if object.is_deleting() { "deleted " } else { "" };
            names.insert(format!("{mark}{kind} {}", object.name()));
        }
    }
    Ok(names)
}
