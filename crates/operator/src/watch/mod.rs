//! The informer caches of the management cluster.
//!
//! Each read passes a [`Reader`], which is notified when the objects that it read change. So there
//! is no mapping of which kind triggers which: an object is reconciled again when anything that its
//! last reconcile read changes.

mod cache;
mod feed;
mod freshness;
mod kinds;
mod list;
mod list_watch;
mod reader;
mod secrets;

use std::sync::Arc;

use ironherd_api::capi::{Cluster, Machine, MachineDeployment};
use ironherd_api::cloud_machine::{HCloudMachine, HCloudMachineTemplate};
use ironherd_api::cluster::HetznerCluster;
use ironherd_api::conditions::reason;
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_api::machine::{HetznerBareMetalMachine, MachineTemplateWithStatus};
use ironherd_api::remediation::{HCloudRemediation, HetznerBareMetalRemediation};
use ironherd_core::lookup::Topic;
use k8s_openapi::api::core::v1::{Namespace, Secret};
use kube::Resource;
use kube::core::{DeserializeGuard, ObjectMeta, PartialObjectMetaExt};
use kube::runtime::watcher;
use tokio::task::JoinSet;

pub(crate) use self::cache::Cache;
use self::feed::{Feed, Progress};
use self::freshness::Freshness;
pub(crate) use self::kinds::{Cached, View};
pub(crate) use self::list::{Listed, Selection};
pub(crate) use self::list_watch::list_and_watch;
pub(crate) use self::reader::Reader;
pub(crate) use self::secrets::{Secrets, WatchedSecret};
use crate::kubernetes::Kubernetes;

/// How many events about undecodable objects of one kind may be in flight. Further ones are
/// dropped, so that the watch never waits.
const MAX_REPORTS: usize = 1000;

pub(crate) struct Caches {
    pub(crate) namespaces: Arc<Cache<Namespace>>,
    pub(crate) clusters: Arc<Cache<Cluster>>,
    pub(crate) hetzner_clusters: Arc<Cache<HetznerCluster>>,
    pub(crate) owners: Arc<Cache<Machine>>,
    pub(crate) deployments: Arc<Cache<MachineDeployment>>,
    pub(crate) machines: Arc<Cache<HetznerBareMetalMachine>>,
    pub(crate) machine_templates: Arc<Cache<MachineTemplateWithStatus>>,
    pub(crate) hosts: Arc<Cache<HetznerBareMetalHost>>,
    pub(crate) remediations: Arc<Cache<HetznerBareMetalRemediation>>,
    pub(crate) cloud_machines: Arc<Cache<HCloudMachine>>,
    pub(crate) cloud_templates: Arc<Cache<HCloudMachineTemplate>>,
    pub(crate) cloud_remediations: Arc<Cache<HCloudRemediation>>,
    pub(crate) secrets: Arc<Secrets>,
    /// The metadata of the few Secrets that the Secret controller reconciles.
    pub(crate) secret_metadata: Arc<Cache<Secret>>,
    watches: Vec<Arc<Progress>>,
    freshness: Freshness,
}

impl Caches {
    /// Starts to watch one namespace, or all.
    pub(crate) fn start(kubernetes: &Kubernetes, namespace: Option<&str>) -> Arc<Self> {
        let mut starter =
            Starter { kubernetes, watches: Vec::new(), freshness: Freshness::default() };
        let mut namespaces = starter.select(None);
        if let Some(name) = namespace {
            namespaces = namespaces.with("metadata.name", name);
        }
        let secrets = starter.feed(starter.select(namespace));
        let secret_metadata = Arc::new(Cache::default());
        Arc::new(Self {
            namespaces: starter.fill(namespaces),
            clusters: starter.fill(starter.select(namespace)),
            hetzner_clusters: starter.fill(starter.select(namespace)),
            owners: starter.fill(starter.select(namespace)),
            deployments: starter.fill(starter.select(namespace)),
            machines: starter.fill(starter.select(namespace)),
            machine_templates: starter.fill(starter.select(namespace)),
            hosts: starter.fill(starter.select(namespace)),
            remediations: starter.fill(starter.select(namespace)),
            cloud_machines: starter.fill(starter.select(namespace)),
            cloud_templates: starter.fill(starter.select(namespace)),
            cloud_remediations: starter.fill(starter.select(namespace)),
            secrets: Secrets::start(kubernetes.clone(), secrets, secret_metadata.clone()),
            secret_metadata,
            watches: starter.watches,
            freshness: starter.freshness,
        })
    }

    /// The kinds whose watches have made no progress for far too long.
    pub(crate) fn stuck(&self) -> Vec<&str> {
        self.watches.iter().filter(|watch| watch.is_stuck()).map(|watch| &*watch.kind).collect()
    }

    /// Waits until no cache is stale, that is, until every broken watch has been relisted.
    pub(crate) async fn current(&self) {
        self.freshness.wait_until_fresh().await;
    }

    /// The hosts of all namespaces, or `None` while the caches are unsynced or stale.
    pub(crate) fn all_hosts(&self) -> Option<Vec<Arc<HetznerBareMetalHost>>> {
        (self.hosts.is_synced() && self.freshness.is_fresh())
            .then(|| self.hosts.get_untracked(&Topic::All))
    }

    /// Relists every kind if the object just `read` has a lower resource version than the `known`
    /// one. This detects an etcd restore that did not break any watch.
    pub(crate) fn check_order<K: Resource>(&self, known: &K, read: &K) {
        if revision(known).zip(revision(read)).is_some_and(|(known, read)| read < known) {
            self.freshness.report_rollback();
        }
    }

    /// Waits for the caches' initial lists. Before that, a host could miss the machine that uses
    /// it.
    pub(crate) async fn synced(&self) {
        tokio::join!(
            self.namespaces.synced(),
            self.clusters.synced(),
            self.hetzner_clusters.synced(),
            self.owners.synced(),
            self.deployments.synced(),
            self.machines.synced(),
            self.hosts.synced(),
            self.remediations.synced(),
            self.cloud_machines.synced(),
            self.cloud_templates.synced(),
            self.cloud_remediations.synced(),
        );
    }
}

/// Starts watches, and keeps the progress of each.
struct Starter<'a> {
    kubernetes: &'a Kubernetes,
    watches: Vec<Arc<Progress>>,
    freshness: Freshness,
}

impl Starter<'_> {
    /// Selects a kind on its own connection, so that successive watches go to the same API server
    /// until that restarts.
    fn select<K: Listed>(&self, namespace: Option<&str>) -> Selection<K> {
        let separate = self.kubernetes.with_own_connections();
        Selection::new(separate.as_ref().unwrap_or(self.kubernetes).streaming(), namespace)
    }

    fn feed<K: Listed>(&mut self, selection: Selection<K>) -> Feed<K> {
        let feed = Feed::new(selection, &self.freshness);
        self.watches.push(feed.progress());
        feed
    }

    fn fill<K: Cached>(&mut self, selection: Selection<K>) -> Arc<Cache<K>> {
        let (cache, kubernetes) = (Arc::new(Cache::default()), self.kubernetes.clone());
        let (writer, mut feed) = (cache.clone(), self.feed(selection));
        tokio::spawn(async move {
            let mut reports = JoinSet::new();
            loop {
                let event = feed.next().await;
                while reports.try_join_next().is_some() {}
                if let Some(report) = report_unreadable(&kubernetes, &event)
                    && reports.len() < MAX_REPORTS
                {
                    reports.spawn(report);
                }
                writer.apply(event);
            }
        });
        cache
    }
}

fn report_unreadable<K: Cached>(
    kubernetes: &Kubernetes,
    event: &watcher::Event<DeserializeGuard<K>>,
) -> Option<impl Future<Output = ()> + use<K>> {
    let (watcher::Event::Apply(object) | watcher::Event::InitApply(object)) = event else {
        return None;
    };
    let error = &object.0.as_ref().err()?.error;
    let message = format!("ironherd cannot read this object, and leaves it alone: {error:.1000}");
    let ObjectMeta { namespace, name, uid, .. } = object.meta().clone();
    let about = ObjectMeta { namespace, name, uid, ..ObjectMeta::default() };
    let (kubernetes, about) = (kubernetes.clone(), about.into_response_partial::<K>());
    Some(async move { kubernetes.publish(&about, true, reason::INVALID_SPEC, &message).await })
}

/// The resource version as a number. It is etcd's revision, unless the API server uses another
/// store.
fn revision(object: &impl Resource) -> Option<u64> {
    object.meta().resource_version.as_ref()?.parse().ok()
}
