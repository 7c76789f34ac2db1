//! The operator's picture of the management cluster.
//!
//! Whoever reads from it passes a [`Reader`], and is woken when what it has read changes. So there
//! is no table of which kind triggers which: an object depends on exactly what it has looked at.

mod cache;
mod reader;
mod secrets;
mod topics;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use futures::StreamExt;
use ironherd_api::capi::{Cluster, Machine};
use ironherd_api::cloud_machine::{HCloudMachine, HCloudMachineTemplate};
use ironherd_api::cluster::HetznerCluster;
use ironherd_api::conditions::reason;
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_api::machine::HetznerBareMetalMachine;
use ironherd_api::remediation::{HCloudRemediation, HetznerBareMetalRemediation};
use k8s_openapi::api::core::v1::Namespace;
use kube::core::{DeserializeGuard, NamespaceResourceScope};
use kube::runtime::{WatchStreamExt, watcher};
use kube::{Api, Resource};
use tracing::warn;

pub(crate) use self::cache::Cache;
pub(crate) use self::reader::Reader;
pub(crate) use self::secrets::{Secrets, WatchedSecret};
pub(crate) use self::topics::{Cached, Topic};
use crate::kubernetes::Kubernetes;

pub(crate) struct Caches {
    pub(crate) namespaces: Arc<Cache<Namespace>>,
    pub(crate) clusters: Arc<Cache<Cluster>>,
    pub(crate) hetzner_clusters: Arc<Cache<HetznerCluster>>,
    pub(crate) owners: Arc<Cache<Machine>>,
    pub(crate) machines: Arc<Cache<HetznerBareMetalMachine>>,
    pub(crate) hosts: Arc<Cache<HetznerBareMetalHost>>,
    pub(crate) remediations: Arc<Cache<HetznerBareMetalRemediation>>,
    pub(crate) cloud_machines: Arc<Cache<HCloudMachine>>,
    pub(crate) cloud_templates: Arc<Cache<HCloudMachineTemplate>>,
    pub(crate) cloud_remediations: Arc<Cache<HCloudRemediation>>,
    pub(crate) secrets: Arc<Secrets>,
}

impl Caches {
    /// Starts to watch one namespace, or all.
    pub(crate) fn start(kubernetes: &Kubernetes, namespace: Option<&str>) -> Arc<Self> {
        let all = watcher::Config::default;
        let own = namespace.map_or_else(all, |name| all().fields(&format!("metadata.name={name}")));
        Arc::new(Self {
            namespaces: follow(kubernetes, Api::all(kubernetes.client.clone()), own),
            clusters: follow(kubernetes, scoped(kubernetes, namespace), all()),
            hetzner_clusters: follow(kubernetes, scoped(kubernetes, namespace), all()),
            owners: follow(kubernetes, scoped(kubernetes, namespace), all()),
            machines: follow(kubernetes, scoped(kubernetes, namespace), all()),
            hosts: follow(kubernetes, scoped(kubernetes, namespace), all()),
            remediations: follow(kubernetes, scoped(kubernetes, namespace), all()),
            cloud_machines: follow(kubernetes, scoped(kubernetes, namespace), all()),
            cloud_templates: follow(kubernetes, scoped(kubernetes, namespace), all()),
            cloud_remediations: follow(kubernetes, scoped(kubernetes, namespace), all()),
            secrets: Secrets::start(kubernetes.clone(), scoped(kubernetes, namespace)),
        })
    }

    /// Waits until every kind has been listed. Before that, a host could miss the machine on it.
    pub(crate) async fn synced(&self) {
        tokio::join!(
            self.namespaces.synced(),
            self.clusters.synced(),
            self.hetzner_clusters.synced(),
            self.owners.synced(),
            self.machines.synced(),
            self.hosts.synced(),
            self.remediations.synced(),
            self.cloud_machines.synced(),
            self.cloud_templates.synced(),
            self.cloud_remediations.synced(),
        );
    }
}

fn scoped<K>(kubernetes: &Kubernetes, namespace: Option<&str>) -> Api<K>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
{
    let client = kubernetes.client.clone();
    match namespace {
        Some(namespace) => Api::namespaced(client, namespace),
        None => Api::all(client),
    }
}

fn follow<K: Cached>(
    kubernetes: &Kubernetes,
    api: Api<DeserializeGuard<K>>,
    config: watcher::Config,
) -> Arc<Cache<K>> {
    let (cache, kubernetes) = (Arc::new(Cache::default()), kubernetes.clone());
    let writer = cache.clone();
    tokio::spawn(async move {
        let mut events = watcher(api, config).default_backoff().boxed();
        while let Some(event) = events.next().await {
            match event {
                Ok(event) => {
                    report_unreadable(&kubernetes, &event).await;
                    writer.apply(event);
                }
                Err(error) => log_failure(&K::kind(&()), &error),
            }
        }
    });
    cache
}

async fn report_unreadable<K: Cached>(
    kubernetes: &Kubernetes,
    event: &watcher::Event<DeserializeGuard<K>>,
) {
    if let watcher::Event::Apply(object) | watcher::Event::InitApply(object) = event
        && let Err(error) = &object.0
    {
        let message = format!("ironherd cannot read this object, and leaves it alone: {error}");
        kubernetes.publish(object, true, reason::INVALID_SPEC, &message).await;
    }
}

fn log_failure(kind: &str, error: &watcher::Error) {
    warn!(kind, %error, "a watch has failed and will be repeated; are the CRDs and RBAC applied?");
}

/// Nothing under these locks can panic halfway through a change.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
