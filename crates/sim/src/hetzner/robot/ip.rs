//! `/ip`

use std::net::{IpAddr, Ipv4Addr};

use serde_json::{Value, json};

use super::blocks::{described, mac_for, update_traffic};
use super::wire::{Answer, Reply, merged};
use super::{Family, Session, cancellation};
use crate::hetzner::block::{Block, Role};
use crate::hetzner::fleet::Server;

pub(super) const FAMILY: Family =
    Family { name: "ip", reads_per_hour: 5000, writes_per_hour: 5000, answer };

fn answer(session: &mut Session<'_>, method: &str, path: &[&str]) -> Answer {
    let form = session.form;
    let (place, rest) = match (method, path) {
        ("GET", []) => {
            let singles = session.filtered_blocks().filter(|(_, block)| block.is_single());
            let summaries = singles.map(|(server, block)| json!({ "ip": summary(server, block) }));
            return Reply::list(summaries, "NOT_FOUND");
        }
        (_, [ip, rest @ ..]) => (session.place(ip, Block::is_single, "IP_NOT_FOUND")?, rest),
        _ => return Err(Reply::not_found()),
    };
    match (method, rest) {
        ("GET", []) => {}
        ("POST", []) => update_traffic(session.block_mut(place), form)?,
        ("GET" | "PUT" | "DELETE", ["mac"]) => return mac(session.block_mut(place), method),
        (_, ["cancellation"]) => return cancellation::of_block(session, method, place),
        _ => return Err(Reply::not_found()),
    }
    let (server, block) = session.at(place);
    Ok(Reply::ok(json!({ "ip": merged(summary(server, block), network_fields(block.ip)) })))
}

fn mac(block: &mut Block, method: &str) -> Answer {
    if block.role != Role::Additional {
        return Err(Reply::error(404, "MAC_NOT_AVAILABLE"));
    }
    match (method, &block.mac) {
        ("PUT", None) => block.mac = Some(mac_for(block.ip)),
        ("PUT", Some(_)) => return Err(Reply::error(409, "MAC_ALREADY_SET")),
        ("DELETE", Some(_)) => block.mac = None,
        ("DELETE", None) => return Err(Reply::error(409, "MAC_NOT_FOUND")),
        (_, None) => return Err(Reply::error(404, "MAC_NOT_FOUND")),
        (_, Some(_)) => {}
    }
    Ok(Reply::ok(json!({ "mac": { "ip": block.ip, "mac": block.mac } })))
}

fn summary(server: &Server, block: &Block) -> Value {
    described(server, block, json!({ "separate_mac": block.mac }))
}

/// The gateway, mask and broadcast address of an IPv4 address, which is always in a /24.
fn network_fields(ip: IpAddr) -> Value {
    let IpAddr::V4(ip) = ip else { return json!({}) };
    let [a, b, c, _] = ip.octets();
    let host = |d| Ipv4Addr::new(a, b, c, d);
    json!({ "gateway": host(1), "mask": 24, "broadcast": host(255) })
}
