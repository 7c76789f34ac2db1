//! The ways to look objects up.

use std::net::Ipv4Addr;

use k8s_openapi::api::core::v1::{Namespace, Secret};

use super::Key;
use crate::prelude::*;
use crate::rules::addresses;
use crate::rules::hosts::caph;
use crate::rules::hosts::holders::{chosen_host, consumer, provisioned_server};

/// A selection of the objects of one kind, by key or by index.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Topic {
    /// Every one.
    All,
    /// Those in this namespace.
    Namespace(String),
    /// The one with this key.
    Named(Key),
    /// Those that have this server, in any namespace.
    Server(u32),
    /// The hosts that name this machine, or the machines that name this host.
    BoundTo(Key),
    /// Those that hold this private address or ask for it, in any namespace.
    Address(Ipv4Addr),
}

/// A kind whose objects are found by [`Topic`].
pub trait Indexed: Resource + Sized {
    /// The dedicated server that it has.
    fn server(&self) -> Option<u32> {
        None
    }

    /// The object of the same namespace that it is bound to.
    fn partner(&self) -> Option<&str> {
        None
    }

    /// The private addresses that it holds or asks for.
    fn private_addresses(&self) -> [Option<Ipv4Addr>; 2] {
        [None; 2]
    }

    /// Drops large fields that no step reads. Only a cache that writes by patches may call this.
    fn trim(&mut self) {}

    /// The topics that it is found under by its content, and not by its key.
    fn content_topics(&self) -> impl Iterator<Item = Topic> {
        let partner = self.partner().map(|name| Topic::BoundTo(Key::of(self).sibling(name)));
        let addresses = self.private_addresses().into_iter().flatten().map(Topic::Address);
        self.server().map(Topic::Server).into_iter().chain(partner).chain(addresses)
    }

    /// All the topics that it is found under.
    fn topics(&self) -> impl Iterator<Item = Topic> {
        let key = Key::of(self);
        [Topic::All, Topic::Namespace(key.namespace.clone()), Topic::Named(key)]
            .into_iter()
            .chain(self.content_topics())
    }
}

impl Indexed for Namespace {}
impl Indexed for Secret {}
impl Indexed for MachineTemplateWithStatus {}
impl Indexed for MachineDeployment {}
impl Indexed for Cluster {}
impl Indexed for HetznerCluster {}
impl Indexed for Machine {}
impl Indexed for HetznerBareMetalRemediation {}
impl Indexed for HCloudMachine {}
impl Indexed for HCloudMachineTemplate {}
impl Indexed for HCloudRemediation {}

impl Indexed for HetznerBareMetalMachine {
    fn server(&self) -> Option<u32> {
        provisioned_server(self)
    }

    fn partner(&self) -> Option<&str> {
        chosen_host(self)
    }

    fn private_addresses(&self) -> [Option<Ipv4Addr>; 2] {
        [addresses::published(self), None]
    }
}

impl Indexed for HetznerBareMetalHost {
    fn server(&self) -> Option<u32> {
        Some(self.spec.server_id)
    }

    fn partner(&self) -> Option<&str> {
        consumer(self)
    }

    fn private_addresses(&self) -> [Option<Ipv4Addr>; 2] {
        let held = self.restored_status().private_address.as_ref().and_then(|it| it.address);
        let fixed = addresses::fixed(&self.spec.private_address).unwrap_or_default();
        [held, fixed.filter(|_| fixed != held)]
    }

    fn trim(&mut self) {
        caph::trim(self);
    }
}
