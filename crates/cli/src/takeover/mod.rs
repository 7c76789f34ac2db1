//! `preflight` and `handback`: migrating from CAPH to ironherd, and back.

pub(crate) mod handback;
mod leader;
pub(crate) mod preflight;
mod secrets;

use std::sync::Arc;

use anyhow::Result;
use ironherd_core::Observed;
use kube::ResourceExt;

use crate::kubernetes::{Kind, Kubernetes, Unreadable, decode_all};

/// The objects of all namespaces, or of the one that `--namespace` names.
#[derive(Default)]
struct Inventory {
    seen: Observed,
    unreadable: Vec<Unreadable>,
}

impl Inventory {
    async fn take(kubernetes: &Kubernetes) -> Result<Self> {
        let mut this = Self::default();
        this.seen.clusters = this.list(kubernetes).await?;
        this.seen.owners = this.list(kubernetes).await?;
        this.seen.hetzner_clusters = this.list(kubernetes).await?;
        this.seen.cloud_machines = this.list(kubernetes).await?;
        this.seen.machines = this.list(kubernetes).await?;
        this.seen.hosts = this.list(kubernetes).await?;
        this.seen.remediations = this.list(kubernetes).await?;
        this.seen.cloud_remediations = this.list(kubernetes).await?;
        Ok(this)
    }

    async fn list<K: Kind>(&mut self, kubernetes: &Kubernetes) -> Result<Vec<Arc<K>>> {
        let objects = kubernetes.list::<K>(kubernetes.chosen_namespace.as_deref()).await?;
        Ok(decode_all(&objects, &mut self.unreadable).into_iter().map(Arc::new).collect())
    }
}

fn path(object: &impl ResourceExt) -> String {
    format!("{}/{}", object.namespace().unwrap_or_default(), object.name_any())
}
