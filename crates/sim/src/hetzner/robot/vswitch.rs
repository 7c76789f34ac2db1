//! `/vswitch`. Unlike other replies, these are not wrapped in an object with one key.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use serde_json::{Value, json};

use super::wire::{Answer, Form, Reply, identified, merged};
use super::{Family, Session, cancellation};
use crate::hetzner::Feature;
use crate::hetzner::block::Block;
use crate::hetzner::switching::{APPLYING, End, Membership, VSwitch};

pub(super) const FAMILY: Family =
    Family { name: "vswitch", reads_per_hour: 500, writes_per_hour: 100, answer };

const VLANS: RangeInclusive<u16> = 4000..=4091;
const SERVERS_PER_VSWITCH: usize = 100;
const VSWITCHES_PER_SERVER: usize = 5;

fn answer(session: &mut Session<'_>, method: &str, path: &[&str]) -> Answer {
    let vswitches = &session.account().vswitches;
    let (id, rest) = match (method, path) {
        // Assume the worst case: an empty list is a 404, as for the other endpoints.
        ("GET", []) => return Reply::list(vswitches.iter().map(summary), "NOT_FOUND"),
        ("POST", []) => return create(session),
        (_, [id, rest @ ..]) => (id.parse().ok().filter(|id| vswitches.contains_key(id)), rest),
        _ => return Err(Reply::not_found()),
    };
    let id = id.ok_or_else(Reply::not_found)?;
    match (method, rest) {
        ("GET", []) => Ok(Reply::ok(detail(session, id))),
        ("POST", []) => update(session, id),
        ("DELETE", []) => cancel(session, id),
        ("POST", ["server"]) => join(session, id),
        ("DELETE", ["server"]) => leave(session, id),
        _ => Err(Reply::not_found()),
    }
}

fn create(session: &mut Session<'_>) -> Answer {
    let (name, vlan) = settings(session.form)?;
    let id = session.world.new_id();
    session.account_mut().vswitches.insert(id, VSwitch { name, vlan, ..VSwitch::default() });
    Ok(Reply::created(detail(session, id)))
}

fn update(session: &mut Session<'_>, id: u32) -> Answer {
    let (name, vlan) = settings(session.form)?;
    for number in idle(session, id)?.members.keys() {
        ensure_vlan_is_free(session, id, *number, vlan)?;
    }
    let vswitch = vswitch_mut(session, id)?;
    (vswitch.name, vswitch.vlan) = (name, vlan);
    Ok(Reply::empty())
}

fn cancel(session: &mut Session<'_>, id: u32) -> Answer {
    let last_day = cancellation::last_day(session.form, session.world.today())?;
    let end = last_day.map_or(End::At(session.world.now + APPLYING), End::After);
    let vswitch = vswitch_mut(session, id)?;
    if vswitch.end.is_some() {
        return Err(Reply::error(409, "CONFLICT"));
    }
    vswitch.end = Some(end);
    Ok(Reply::empty())
}

fn join(session: &mut Session<'_>, id: u32) -> Answer {
    let numbers = named_servers(session)?;
    let vswitch = idle(session, id)?;
    for number in &numbers {
        if !session.world.servers[number].contract.offers(Feature::VSwitch) {
            return Err(Reply::error(404, "VSWITCH_NOT_AVAILABLE"));
        }
        ensure_vlan_is_free(session, id, *number, vswitch.vlan)?;
        if others_of(session, id, *number).count() >= VSWITCHES_PER_SERVER {
            return Err(Reply::error(409, "VSWITCH_PER_SERVER_LIMIT_REACHED"));
        }
    }
    let newcomers = numbers.iter().filter(|number| !vswitch.members.contains_key(number));
    if vswitch.members.len() + newcomers.count() > SERVERS_PER_VSWITCH {
        return Err(Reply::error(409, "VSWITCH_SERVER_LIMIT_REACHED"));
    }
    let joining =
        Membership::Joining { until: session.world.now + vswitch.applying.unwrap_or(APPLYING) };
    vswitch_mut(session, id)?.members.extend(numbers.into_iter().map(|number| (number, joining)));
    Ok(Reply::empty_created())
}

fn leave(session: &mut Session<'_>, id: u32) -> Answer {
    let numbers = named_servers(session)?;
    let VSwitch { members, applying, .. } = idle(session, id)?;
    if !numbers.iter().all(|number| members.contains_key(number)) {
        return Err(Reply::error(404, "SERVER_NOT_FOUND"));
    }
    let leaving = Membership::Leaving { until: session.world.now + applying.unwrap_or(APPLYING) };
    vswitch_mut(session, id)?.members.extend(numbers.into_iter().map(|number| (number, leaving)));
    Ok(Reply::empty())
}

fn settings(form: &Form) -> Result<(String, u16), Reply> {
    let (name, vlan) = (form.required("name")?, form.parsed("vlan")?);
    if VLANS.contains(&vlan) { Ok((name.into(), vlan)) } else { Err(Reply::invalid("vlan")) }
}

fn named_servers(session: &Session<'_>) -> Result<BTreeSet<u32>, Reply> {
    let names = session.form.list("server");
    if names.is_empty() {
        return Err(Reply::missing("server"));
    }
    let number_of = |name: &str| {
        let is_named = |number| name.parse() == Ok(number);
        let mut servers = session.servers();
        let server =
            servers.find(|server| is_named(server.spec.number) || server.has_main_ip(name));
        server.map(|server| server.spec.number).ok_or_else(|| Reply::error(404, "SERVER_NOT_FOUND"))
    };
    names.into_iter().map(number_of).collect()
}

fn idle<'a>(session: &'a Session<'_>, id: u32) -> Result<&'a VSwitch, Reply> {
    let vswitch = &session.account().vswitches[&id];
    if vswitch.is_busy() { Err(Reply::error(409, "VSWITCH_IN_PROCESS")) } else { Ok(vswitch) }
}

fn vswitch_mut<'a>(session: &'a mut Session<'_>, id: u32) -> Result<&'a mut VSwitch, Reply> {
    session.account_mut().vswitches.get_mut(&id).ok_or_else(Reply::not_found)
}

/// The vSwitches that a server is in, apart from `id`.
fn others_of<'a>(
    session: &'a Session<'_>,
    id: u32,
    number: u32,
) -> impl Iterator<Item = &'a VSwitch> {
    let others = session.account().vswitches.iter().filter(move |(other, _)| **other != id);
    others.map(|(_, other)| other).filter(move |other| other.members.contains_key(&number))
}

fn ensure_vlan_is_free(
    session: &Session<'_>,
    id: u32,
    number: u32,
    vlan: u16,
) -> Result<(), Reply> {
    if others_of(session, id, number).any(|other| other.vlan == vlan) {
        return Err(Reply::error(409, "VSWITCH_VLAN_NOT_UNIQUE"));
    }
    Ok(())
}

fn summary((id, vswitch): (&u32, &VSwitch)) -> Value {
    json!({ "id": id, "name": vswitch.name, "vlan": vswitch.vlan, "cancelled": vswitch.end.is_some() })
}

fn detail(session: &Session<'_>, id: u32) -> Value {
    let vswitch = &session.account().vswitches[&id];
    let servers = vswitch.members.iter().map(|(number, membership)| {
        // Robot uses both `processing` and `in process`, so test clients against both.
        let status = match membership {
            Membership::Joining { .. } => "processing",
            Membership::Leaving { .. } => "in process",
            Membership::Ready => "ready",
        };
        identified(&session.world.servers[number], json!({ "status": status }))
    });
    let network = |net: &Block| json!({ "ip": net.ip, "mask": net.mask, "gateway": net.gateway() });
    let cloud =
        vswitch.cloud_networks.iter().map(|(id, net)| merged(json!({ "id": id }), network(net)));
    let lists = json!({
        "server": Value::from_iter(servers),
        "subnet": Value::from_iter(vswitch.subnets.iter().map(network)),
        "cloud_network": Value::from_iter(cloud),
    });
    merged(summary((&id, vswitch)), lists)
}
