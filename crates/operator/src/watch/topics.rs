//! The ways to look objects up.

use ironherd_api::capi::{Cluster, Machine};
use ironherd_api::cloud_machine::{HCloudMachine, HCloudMachineTemplate};
use ironherd_api::cluster::HetznerCluster;
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_api::machine::HetznerBareMetalMachine;
use ironherd_api::remediation::{HCloudRemediation, HetznerBareMetalRemediation};
use ironherd_core::{chosen_host, consumer, provisioned_server};
use k8s_openapi::api::core::v1::Namespace;

use crate::kubernetes::{Key, Object};

/// Some objects of one kind.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Topic {
    All,
    Namespace(String),
    Named(Key),
    /// Those that have this server, in any namespace.
    Server(u32),
    /// The hosts that name this machine, or the machines that name this host.
    Naming(Key),
}

/// A kind that is kept in a cache.
pub(crate) trait Cached: Object {
    fn server(&self) -> Option<u32> {
        None
    }

    /// The object of the same namespace that it is bound to.
    fn partner(&self) -> Option<&str> {
        None
    }
}

impl Cached for Namespace {}
impl Cached for Cluster {}
impl Cached for HetznerCluster {}
impl Cached for Machine {}
impl Cached for HetznerBareMetalRemediation {}
impl Cached for HCloudMachine {}
impl Cached for HCloudMachineTemplate {}
impl Cached for HCloudRemediation {}

impl Cached for HetznerBareMetalMachine {
    fn server(&self) -> Option<u32> {
        provisioned_server(self)
    }

    fn partner(&self) -> Option<&str> {
        chosen_host(self)
    }
}

impl Cached for HetznerBareMetalHost {
    fn server(&self) -> Option<u32> {
        Some(self.spec.server_id)
    }

    fn partner(&self) -> Option<&str> {
        consumer(self)
    }
}

/// The topics that an object is found under by its content, and not by its key.
pub(super) fn indexed(object: &impl Cached) -> impl Iterator<Item = Topic> {
    let partner = object.partner().map(|name| Topic::Naming(Key::of(object).sibling(name)));
    object.server().map(Topic::Server).into_iter().chain(partner)
}

pub(super) fn all_of(object: &impl Cached) -> impl Iterator<Item = Topic> {
    let key = Key::of(object);
    [Topic::All, Topic::Namespace(key.namespace.clone()), Topic::Named(key)]
        .into_iter()
        .chain(indexed(object))
}
