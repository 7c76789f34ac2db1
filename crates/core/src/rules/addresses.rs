//! Address ranges in a spec, and the addresses of hosts on a vSwitch.

use std::net::{IpAddr, Ipv4Addr};

use ipnet::{IpNet, Ipv4Net};
use ironherd_api::cluster::VSwitch;

use crate::prelude::*;

/// Parses a CIDR range. A single address counts as a range of one.
pub(crate) fn cidr(field: &str, text: &str) -> Result<IpNet, NotReady> {
    let text = text.trim();
    let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
    match range {
        Ok(range) if range == range.trunc() => Ok(range),
        Ok(range) => {
            let (whole, one) = (range.trunc(), IpNet::from(range.addr()));
            Err(invalid(field, format!("has {text}, which could mean {whole} or {one}")))
        }
        Err(_) => Err(invalid(field, format!("has {text:?}, which is no range like 10.0.0.0/24"))),
    }
}

/// The range of the addresses on a vSwitch.
pub(crate) fn vswitch_range(spec: &VSwitch) -> Result<Ipv4Net, NotReady> {
    match cidr("vSwitch.cidrBlock", &spec.cidr_block)? {
        IpNet::V4(range) if range.prefix_len() <= 30 => Ok(range),
        _ => Err(invalid("vSwitch.cidrBlock", "must be an IPv4 range, and a /30 or larger")),
    }
}

/// Parses `spec.privateAddress`. A prefix length is ignored, since the cluster's range gives that.
pub(crate) fn fixed(spec: &Option<String>) -> Result<Option<Ipv4Addr>, NotReady> {
    let parse = |text: &str| {
        text.parse().or_else(|_| text.parse().map(|it: Ipv4Net| it.addr())).map_err(|_| {
            invalid("privateAddress", format!("has {text:?}, which is no address like 10.0.1.5"))
        })
    };
    non_blank(spec).map(parse).transpose()
}

/// The address that the host holds on this vSwitch.
pub(crate) fn held(host: &HetznerBareMetalHost, vswitch: u32) -> Option<Ipv4Addr> {
    host.restored_status().private_address.as_ref().filter(|it| it.vswitch_id == vswitch)?.address
}

/// The private address that a provisioned machine runs with.
pub(crate) fn published(machine: &HetznerBareMetalMachine) -> Option<Ipv4Addr> {
    annotation(machine, key::PRIVATE_ADDRESS)?.parse().ok()
}
