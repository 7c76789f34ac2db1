//! What Robot and an IPAM provider say about a private network.

use std::collections::BTreeMap;
use std::ops::RangeInclusive;

use derive_new::new;
use ipnet::Ipv4Net;
use ironherd_api::ipam::{Address, AddressClaim};

/// A vSwitch.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct VSwitch {
    /// Its VLAN ID.
    pub vlan: u16,
    /// Its servers, by number.
    pub members: BTreeMap<u32, Membership>,
    /// Whether it has been cancelled. It works until the date of the cancellation.
    #[new(default)]
    pub is_cancelled: bool,
}

/// The state of a server on a vSwitch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Membership {
    /// It has joined.
    Ready,
    /// It is joining or leaving. Robot accepts no other change meanwhile.
    InProcess,
    /// Robot could not attach it.
    Failed,
}

/// The IPv4 rules of an active firewall in Robot. The first that matches decides, and traffic that
/// matches none is dropped.
#[derive(Clone, Debug, Default, PartialEq, new)]
#[non_exhaustive]
pub struct RobotFirewall {
    /// For traffic to the server.
    pub input: Vec<RobotRule>,
    /// For traffic from the server.
    pub output: Vec<RobotRule>,
}

/// A rule of a firewall in Robot. A condition that is `None` matches anything.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct RobotRule {
    /// Whether it lets the traffic through.
    pub accepts: bool,
    /// Such as `tcp`.
    pub protocol: Option<String>,
    /// The source.
    pub source: Option<Ipv4Net>,
    /// The destination.
    pub destination: Option<Ipv4Net>,
    /// The source ports.
    pub source_ports: Option<RangeInclusive<u16>>,
    /// The destination ports.
    pub ports: Option<RangeInclusive<u16>>,
    /// Such as `syn|ack`.
    pub tcp_flags: Option<String>,
}

/// An IPAddressClaim with its answer.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct Allocation {
    /// The claim.
    pub claim: AddressClaim,
    /// The IPAddress that the claim's status names, or else the one with the claim's name: a move
    /// drops the status.
    pub address: Option<Address>,
}
