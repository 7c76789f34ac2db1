//! Tests that need the real `clusterctl` and Cluster API controllers from `CAPI_BIN`.
//!
//! Each management cluster is set up by `clusterctl init`, and calls the operator's webhooks.

mod classes;
mod relocation;
mod reuse;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::Result;
use ironherd_sim::sandbox::{Builder, Kind, Sandbox};

/// Returns a builder with a long timeout, because one wait can cover a whole cluster's creation or
/// upgrade.
fn builder() -> Builder {
    crate::fleet::builder().patience(Duration::from_mins(15))
}

/// Lists the namespace's objects, except Events and hosted control planes. An entry reads `Secret
/// hcloud`, or `deleted Secret hcloud` if the object is terminating.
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
