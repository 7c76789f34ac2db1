//! The operator's picture of the management cluster.
//!
//! Whoever reads from it passes a [`Reader`], and is woken when what it has read changes. So there
//! is no table of which kind triggers which: an object depends on exactly what it has looked at.

mod cache;
mod feed;
mod kinds;
mod reader;
mod secrets;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use ironherd_api::capi::{Cluster, Machine};
use ironherd_api::cloud_machine::{HCloudMachine, HCloudMachineTemplate};
use ironherd_api::cluster::HetznerCluster;
use ironherd_api::conditions::reason;
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_api::machine::{HetznerBareMetalMachine, HetznerBareMetalMachineTemplate};
use ironherd_api::remediation::{HCloudRemediation, HetznerBareMetalRemediation};
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::core::{DeserializeGuard, NamespaceResourceScope};
use kube::runtime::watcher;
use kube::{Api, Client, Resource};

pub(crate) use self::cache::Cache;
use self::feed::{Feed, Progress, Watched};
pub(crate) use self::kinds::{Cached, View};
pub(crate) use self::reader::Reader;
pub(crate) use self::secrets::{Secrets, WatchedSecret};
use crate::kubernetes::Kubernetes;

/// Decoding a page takes many times its size, and `kubectl apply` copies even a Secret's data into
/// its metadata.
const PAGE_SIZE: u32 = 50;

pub(crate) struct Caches {
    pub(crate) namespaces: Arc<Cache<Namespace>>,
    pub(crate) clusters: Arc<Cache<Cluster>>,
    pub(crate) hetzner_clusters: Arc<Cache<HetznerCluster>>,
    pub(crate) owners: Arc<Cache<Machine>>,
    pub(crate) machines: Arc<Cache<HetznerBareMetalMachine>>,
    pub(crate) machine_templates: Arc<Cache<HetznerBareMetalMachineTemplate>>,
    pub(crate) hosts: Arc<Cache<HetznerBareMetalHost>>,
    pub(crate) remediations: Arc<Cache<HetznerBareMetalRemediation>>,
    pub(crate) cloud_machines: Arc<Cache<HCloudMachine>>,
    pub(crate) cloud_templates: Arc<Cache<HCloudMachineTemplate>>,
    pub(crate) cloud_remediations: Arc<Cache<HCloudRemediation>>,
    pub(crate) secrets: Arc<Secrets>,
    /// The few Secrets whose metadata has a lifecycle.
    pub(crate) secret_metadata: Arc<Cache<Secret>>,
    watches: Vec<Arc<Progress>>,
}

impl Caches {
    /// Starts to watch one namespace, or all.
    pub(crate) fn start(kubernetes: &Kubernetes, namespace: Option<&str>) -> Arc<Self> {
        let all = || watcher::Config::default().page_size(PAGE_SIZE);
        let own = namespace.map_or_else(all, |name| all().fields(&format!("metadata.name={name}")));
        let mut starter = Starter { kubernetes, watches: Vec::new() };
        let secrets = starter.feed(scoped(namespace), all());
        let secret_metadata = Arc::new(Cache::default());
        Arc::new(Self {
            namespaces: starter.follow(Api::all, own),
            clusters: starter.follow(scoped(namespace), all()),
            hetzner_clusters: starter.follow(scoped(namespace), all()),
            owners: starter.follow(scoped(namespace), all()),
            machines: starter.follow(scoped(namespace), all()),
            machine_templates: starter.follow(scoped(namespace), all()),
            hosts: starter.follow(scoped(namespace), all()),
            remediations: starter.follow(scoped(namespace), all()),
            cloud_machines: starter.follow(scoped(namespace), all()),
            cloud_templates: starter.follow(scoped(namespace), all()),
            cloud_remediations: starter.follow(scoped(namespace), all()),
            secrets: Secrets::start(kubernetes.clone(), secrets, secret_metadata.clone()),
            secret_metadata,
            watches: starter.watches,
        })
    }

    /// The kinds whose watches have made no progress for far too long.
    pub(crate) fn stuck(&self) -> Vec<&str> {
        self.watches.iter().filter(|watch| watch.is_stuck()).map(|watch| &*watch.kind).collect()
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

fn scoped<K>(namespace: Option<&str>) -> impl FnOnce(Client) -> Api<K>
where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope>,
{
    move |client| match namespace {
        Some(namespace) => Api::namespaced(client, namespace),
        None => Api::all(client),
    }
}

/// Starts watches, and keeps the progress of each.
struct Starter<'a> {
    kubernetes: &'a Kubernetes,
    watches: Vec<Arc<Progress>>,
}

impl Starter<'_> {
    fn feed<K: Watched>(
        &mut self,
        api: impl FnOnce(Client) -> Api<K>,
        config: watcher::Config,
    ) -> Feed<K> {
        let feed = Feed::new(&self.kubernetes.client, api, config);
        self.watches.push(feed.progress());
        feed
    }

    fn follow<K: Cached>(
        &mut self,
        api: impl FnOnce(Client) -> Api<DeserializeGuard<K>>,
        config: watcher::Config,
    ) -> Arc<Cache<K>> {
        let (cache, kubernetes) = (Arc::new(Cache::default()), self.kubernetes.clone());
        let (writer, mut feed) = (cache.clone(), self.feed(api, config));
        tokio::spawn(async move {
            loop {
                let event = feed.next().await;
                report_unreadable(&kubernetes, &event).await;
                writer.apply(event);
            }
        });
        cache
    }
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

/// Nothing under these locks can panic halfway through a change.
pub(crate) fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
