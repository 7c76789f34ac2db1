//! The credentials, keys and servers that a namespace's objects need, by the lifecycles' own rules.
//!
//! `kubectl herd doctor` then checks that they exist.

mod cloud;
mod host;

use std::collections::{BTreeMap, BTreeSet};

use ironherd_api::cluster::HetznerClusterSpec;
use ironherd_api::machine::HetznerBareMetalMachineTemplate;
use ironherd_api::machine::{HetznerBareMetalMachineSpec, Image};
use ironherd_api::secret_ref::SshSecretRef;

pub use self::cloud::{CloudKey, CloudOrder};
pub use self::host::{HostNeeds, Readiness};
use crate::prelude::*;
use crate::rules::cluster_spec::{is_managed_by_others, rescue_key_ref};
use crate::rules::hosts::cluster_of;
use crate::rules::install::layout;
use crate::rules::secrets::{self, Secret};

/// The objects of one namespace.
#[derive(Debug, Default)]
pub struct Namespace {
    /// Its HetznerClusters, machines of both kinds and hosts, and those of
    /// [its Secrets](Self::secret_names) that could be read.
    pub seen: Observed,
    /// Its templates for dedicated servers.
    pub templates: Vec<HetznerBareMetalMachineTemplate>,
    /// Its templates for cloud servers.
    pub cloud_templates: Vec<HCloudMachineTemplate>,
}

/// What objects need. An object is named as `<kind> <namespace>/<name>`.
#[derive(Debug, Default)]
pub struct Needs {
    /// The needs of each HetznerCluster.
    pub clusters: Vec<ClusterNeeds>,
    /// The needs of each host.
    pub hosts: Vec<HostNeeds>,
    /// Each Secret with a rescue key or an OS key.
    pub key_pairs: Vec<(String, Result<(), Lack>)>,
    /// Each object that leads to an install, with what is wrong with its `installImage`.
    pub installs: Vec<(String, Result<(), String>)>,
    /// The objects that need cloud servers, but whose project cannot be determined.
    pub strays: Vec<String>,
}

/// What a cluster and its machines need.
#[derive(Debug, Default)]
pub struct ClusterNeeds {
    /// The HetznerCluster.
    pub name: String,
    /// The Secret with its credentials.
    pub secret: String,
    /// `None` if it neither has nor needs one.
    pub login: Option<Result<RobotLogin, Lack>>,
    /// Whether one of its hosts says that Robot rejects the login.
    pub shows_rejection: bool,
    /// `None` if it neither has nor needs one.
    pub token: Option<Result<Redacted<String>, Lack>>,
    /// The keys that its project must have, each with the object that names it.
    pub keys: Vec<(String, CloudKey)>,
    /// The servers that may be created in its project.
    pub orders: Vec<CloudOrder>,
}

/// Why a value cannot be read from a Secret.
#[derive(Clone, Debug, PartialEq)]
pub enum Lack {
    /// The Secret could not be read.
    Unread,
    /// It is missing or wrong. The text never has a value in it.
    Unusable(String),
}

impl Namespace {
    /// The Secrets that the objects name.
    pub fn secret_names(&self) -> BTreeSet<String> {
        let clusters = self.seen.hetzner_clusters.iter();
        let credentials = clusters.map(|cluster| &cluster.spec.hetzner_secret_ref.name);
        credentials.chain(self.key_references().map(|(_, it)| &it.name)).cloned().collect()
    }

    /// Adds what its objects need.
    pub fn add_to(&self, needs: &mut Needs, settings: &Settings, now: Timestamp) {
        // The functions that read Secrets need a draft, but use only its `seen`.
        let blank = HetznerCluster::new("", HetznerClusterSpec::default());
        let reader = Draft::new(&blank, &self.seen, settings, now);
        let mut key_pairs = BTreeMap::new();
        for (namespace, reference) in self.key_references() {
            let keys = &reference.key;
            let id = (namespace, &reference.name, &keys.private_key, &keys.public_key);
            key_pairs.entry(id).or_insert_with(|| value(secrets::key_pair(&reader, reference)));
        }
        needs.key_pairs.extend(key_pairs.into_iter().map(|((namespace, name, ..), pair)| {
            (format!("Secret {namespace}/{name}"), pair.map(drop))
        }));

        let drafts: Vec<_> = (self.seen.hetzner_clusters.iter())
            .map(|cluster| Draft::new(&**cluster, &self.seen, settings, now))
            .collect();
        // Any one login can serve the free hosts.
        let lacks_login = !self.seen.hosts.is_empty() && !drafts.iter().any(has_login);
        let clusters: Vec<_> =
            drafts.iter().map(|it| self.cluster_needs(it, lacks_login)).collect();
        for host in &self.seen.hosts {
            let wanted = label_of(&**host, label::CLUSTER_NAME);
            let wanted = wanted.or(annotation(&**host, key::INSPECT_VIA_CLUSTER));
            let lenders = drafts.iter().zip(&clusters).filter(|(draft, needs)| {
                let is_wanted = |name: &str| name.is_empty() || name == cluster_name(draft.before);
                needs.login.is_some() && wanted.is_none_or(is_wanted)
            });
            let lenders = lenders.map(|(_, needs)| needs.name.clone()).collect();
            needs.hosts.push(host::needs(host, lenders, &self.seen, settings, now));
        }
        needs.clusters.extend(clusters);
        needs.installs.extend(self.installs());
        needs.strays.extend(self.strays());
    }

    fn cluster_needs(&self, draft: &Draft<'_, HetznerCluster>, lacks_login: bool) -> ClusterNeeds {
        let (cluster, reference) = (draft.before, &draft.before.spec.hetzner_secret_ref);
        let (keys, orders) = self.cloud_needs(draft);
        let wants_token = has(draft, secrets::cloud_token_key(reference))
            || !orders.is_empty()
            || draft.uses_project() && !is_managed_by_others(cluster);
        let is_own = |owner: Option<&str>| owner == Some(cluster_name(cluster));
        // A cluster needs a token or a login.
        let wants_login = has_login(draft)
            || lacks_login
            || !wants_token
            || self.seen.machines.iter().any(|machine| is_own(owner(&**machine)));
        let shows_rejection = self.seen.hosts.iter().any(|host| {
            host.has_reason(ROBOT_CREDENTIALS_AVAILABLE, reason::CREDENTIALS_REJECTED)
                && is_own(cluster_of(host))
        });
        ClusterNeeds {
            name: title(cluster),
            secret: format!("Secret {}/{}", namespace(cluster), reference.name),
            login: wants_login.then(|| value(secrets::robot_login(draft, reference))),
            shows_rejection,
            token: wants_token.then(|| value(secrets::cloud_token(draft, reference))),
            keys: if wants_token { keys } else { Vec::new() },
            orders,
        }
    }

    /// The references to rescue keys and OS keys, each with its namespace.
    fn key_references(&self) -> impl Iterator<Item = (&str, &SshSecretRef)> {
        let clusters = self.seen.hetzner_clusters.iter();
        let rescue = clusters.filter_map(|it| Some((namespace(&**it), rescue_key_ref(it)?)));
        let machines = self.seen.machines.iter().map(|it| (namespace(&**it), &it.spec));
        let templates = self.own_templates().map(|it| (namespace(it), &it.spec.template.spec));
        let os = (machines.chain(templates))
            .filter_map(|(namespace, spec)| Some((namespace, &spec.ssh_spec.as_ref()?.secret_ref)));
        rescue.chain(os)
    }

    /// Validates the `installImage` of each template, and of each machine that is not provisioned.
    fn installs(&self) -> impl Iterator<Item = (String, Result<(), String>)> {
        let check = |spec: &HetznerBareMetalMachineSpec| {
            layout::validate(&spec.install_image).map(drop).map_err(|not_ready| not_ready.message)
        };
        let machines = self.seen.machines.iter().filter(|it| it.spec.provider_id.is_none());
        let templates = self.own_templates();
        let templates =
            templates.filter(|it| it.spec.template.spec.install_image.image != Image::default());
        (machines.map(move |it| (title(&**it), check(&it.spec))))
            .chain(templates.map(move |it| (title(it), check(&it.spec.template.spec))))
    }

    fn own_templates(&self) -> impl Iterator<Item = &HetznerBareMetalMachineTemplate> {
        self.templates.iter().filter(|template| !is_of_class(*template))
    }
}

/// Whether it is a ClusterClass's own template, which clusters get only as patched copies.
fn is_of_class(template: &impl Resource) -> bool {
    owner_name(template, "ClusterClass").is_some() && owner(template).is_none()
}

/// The name of the Cluster that an object belongs to.
fn owner(object: &impl Resource) -> Option<&str> {
    owner_name(object, "Cluster").or(label_of(object, label::CLUSTER_NAME))
}

fn cluster_name(cluster: &HetznerCluster) -> &str {
    owner(cluster).unwrap_or(name(cluster))
}

fn title<K: Resource<DynamicType = ()>>(object: &K) -> String {
    format!("{} {}", K::kind(&()), full_name(object))
}

fn has_login(cluster: &Draft<'_, HetznerCluster>) -> bool {
    let keys = &cluster.before.spec.hetzner_secret_ref.key;
    has(cluster, &keys.hetzner_robot_user) || has(cluster, &keys.hetzner_robot_password)
}

/// Whether the cluster's Secret has a value for `key`. True if the Secret could not be read.
fn has(cluster: &Draft<'_, HetznerCluster>, key: &str) -> bool {
    match value(Secret::read(cluster, &cluster.before.spec.hetzner_secret_ref.name)) {
        Ok(secret) => secret.bytes(key).is_ok(),
        Err(lack) => lack == Lack::Unread,
    }
}

fn value<T>(read: Flow<T>) -> Result<T, Lack> {
    read.map_err(|halt| match halt {
        Halt::NotReady(not_ready) => Lack::Unusable(not_ready.message),
        _ => Lack::Unread,
    })
}
