//! The addresses and subnets that are assigned to a server.

use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use jiff::Timestamp;
use jiff::civil::Date;

/// A subnet, or a single IPv4 address.
pub(crate) struct Block {
    pub(crate) ip: IpAddr,
    pub(crate) mask: u8,
    pub(crate) role: Role,
    pub(crate) traffic: Traffic,
    /// For an address, its separate MAC. For a subnet, the MAC that it is routed to, if that is not
    /// the server's main MAC.
    pub(crate) mac: Option<String>,
    pub(crate) ptrs: BTreeMap<IpAddr, String>,
    pub(crate) last_day: Option<Date>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Role {
    Main,
    Additional,
    Failover { target: Option<u32>, locked_until: Timestamp },
}

#[derive(Clone, Copy)]
pub(crate) struct Traffic {
    pub(crate) warnings: bool,
    pub(crate) hourly: u32,
    pub(crate) daily: u32,
    pub(crate) monthly: u32,
}

impl Block {
    pub(crate) fn new(ip: IpAddr, mask: u8, role: Role) -> Self {
        let traffic = Traffic { warnings: false, hourly: 200, daily: 2000, monthly: 20 };
        Self { ip, mask, role, traffic, mac: None, ptrs: BTreeMap::new(), last_day: None }
    }

    pub(crate) fn is_single(&self) -> bool {
        self.ip.is_ipv4() && self.mask == 32
    }

    pub(crate) fn is_failover(&self) -> bool {
        matches!(self.role, Role::Failover { .. })
    }

    pub(crate) fn netmask(&self) -> IpAddr {
        match self.ip {
            IpAddr::V4(_) => Ipv4Addr::from(!u32::MAX.unbounded_shr(self.mask.into())).into(),
            IpAddr::V6(_) => Ipv6Addr::from(!u128::MAX.unbounded_shr(self.mask.into())).into(),
        }
    }

    pub(crate) fn contains(&self, ip: IpAddr) -> bool {
        match (ip, self.netmask()) {
            (IpAddr::V4(ip), IpAddr::V4(netmask)) => ip & netmask == self.ip,
            (IpAddr::V6(ip), IpAddr::V6(netmask)) => ip & netmask == self.ip,
            _ => false,
        }
    }

    pub(crate) fn gateway(&self) -> IpAddr {
        match self.ip {
            IpAddr::V4(ip) => (ip | Ipv4Addr::from(1)).into(),
            IpAddr::V6(ip) => (ip | Ipv6Addr::from(1)).into(),
        }
    }
}
