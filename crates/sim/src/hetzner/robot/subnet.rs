//! `/subnet`

use std::collections::BTreeMap;
use std::net::IpAddr;

use serde_json::{Value, json};

use super::blocks::{Place, described, mac_for, update_traffic};
use super::wire::{Answer, Reply};
use super::{Family, Session, cancellation};
use crate::hetzner::block::Block;
use crate::hetzner::fleet::Server;

pub(super) const FAMILY: Family =
    Family { name: "subnet", reads_per_hour: 5000, writes_per_hour: 5000, answer };

fn answer(session: &mut Session<'_>, method: &str, path: &[&str]) -> Answer {
    let form = session.form;
    let is_subnet = |block: &Block| !block.is_single();
    let (place, rest) = match (method, path) {
        ("GET", []) => {
            let subnets = session.filtered_blocks().filter(|(_, block)| is_subnet(block));
            return Reply::list(subnets.map(object), "NOT_FOUND");
        }
        (_, [ip, "cancellation"]) => {
            let place = session.place(ip, is_subnet, "IP_NOT_FOUND")?;
            return cancellation::of_block(session, method, place);
        }
        (_, [ip, rest @ ..]) => (session.place(ip, is_subnet, "SUBNET_NOT_FOUND")?, rest),
        _ => return Err(Reply::not_found()),
    };
    match (method, rest) {
        ("GET", []) => {}
        ("POST", []) => update_traffic(session.block_mut(place), form)?,
        ("GET" | "PUT" | "DELETE", ["mac"]) => return mac(session, method, place),
        _ => return Err(Reply::not_found()),
    }
    Ok(Reply::ok(object(session.at(place))))
}

/// Only an IPv6 subnet is routed to a MAC. An IPv4 subnet is routed to an address.
fn mac(session: &mut Session<'_>, method: &str, place: Place) -> Answer {
    let (form, (server, block)) = (session.form, session.at(place));
    if block.ip.is_ipv4() || block.is_failover() || !server.spec.has_address {
        return Err(Reply::error(404, "MAC_NOT_AVAILABLE"));
    }
    let main_ip = IpAddr::from(server.address);
    let singles = server.blocks.iter().filter(|block| block.is_single());
    let separate = singles.filter_map(|block| Some((block.ip, block.mac.clone()?)));
    let possible: BTreeMap<_, _> = separate.chain([(main_ip, mac_for(main_ip))]).collect();
    let find = |wanted: &str| possible.values().find(|mac| mac.eq_ignore_ascii_case(wanted));

    let block = session.block_mut(place);
    if method == "PUT" {
        block.mac = Some(find(form.required("mac")?).ok_or_else(|| Reply::invalid("mac"))?.clone());
    } else if method == "DELETE" {
        block.mac = None;
    }
    let fields = json!({
        "ip": block.ip,
        "mask": block.mask.to_string(),
        "mac": block.mac.as_deref().and_then(find).unwrap_or(&possible[&main_ip]),
        "possible_mac": possible,
    });
    Ok(Reply::ok(json!({ "mac": fields })))
}

fn object((server, block): (&Server, &Block)) -> Value {
    let fields = json!({
        "mask": block.mask,
        "gateway": block.gateway(),
        "failover": block.is_failover(),
        "vswitch_id": null,
    });
    json!({ "subnet": described(server, block, fields) })
}
