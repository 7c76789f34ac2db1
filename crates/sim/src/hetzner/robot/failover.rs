//! `/failover`

use std::net::IpAddr;

use serde_json::{Value, json};

use super::wire::{Answer, Reply, identified};
use super::{Family, Session};
use crate::hetzner::block::{Block, Role};
use crate::hetzner::fleet::Server;

pub(super) const FAMILY: Family =
    Family { name: "failover", reads_per_hour: 100, writes_per_hour: 50, answer };

fn answer(session: &mut Session<'_>, method: &str, path: &[&str]) -> Answer {
    let ip = match (method, path) {
        ("GET", []) => {
            let blocks = session.blocks().filter(|(_, block)| block.is_failover());
            let objects = blocks.map(|(owner, block)| object(session, owner, block));
            return Reply::list(objects, "NOT_FOUND");
        }
        ("GET" | "POST" | "DELETE", [ip]) => ip,
        _ => return Err(Reply::not_found()),
    };
    let place = session.place(ip, Block::is_failover, "NOT_FOUND")?;
    if method != "GET" {
        let ip = session.at(place).1.ip;
        let new_target = if method == "POST" { Some(named_target(session, ip)?) } else { None };
        let now = session.world.now;
        route(session.block_mut(place), new_target, now)?;
    }
    let (owner, block) = session.at(place);
    Ok(Reply::ok(object(session, owner, block)))
}

fn route(block: &mut Block, new_target: Option<u32>, now: jiff::Timestamp) -> Result<(), Reply> {
    let Role::Failover { target, locked_until } = &mut block.role else {
        return Err(Reply::not_found());
    };
    if now < *locked_until {
        return Err(Reply::error(409, "FAILOVER_LOCKED"));
    }
    // Assume the worst case: removing a route that is already removed is an error too.
    if *target == new_target {
        return Err(Reply::error(409, "FAILOVER_ALREADY_ROUTED"));
    }
    *target = new_target;
    Ok(())
}

fn named_target(session: &Session<'_>, failover: IpAddr) -> Result<u32, Reply> {
    let named: IpAddr = session.form.parsed("active_server_ip")?;
    let target = session.servers().find(|server| main_address(server, failover) == Some(named));
    let target = target.ok_or_else(|| Reply::error(404, "FAILOVER_NEW_SERVER_NOT_FOUND"))?;
    Ok(target.spec.number)
}

/// The server's main address of the same IP version as `failover`.
fn main_address(server: &Server, failover: IpAddr) -> Option<IpAddr> {
    let main = server.listed_blocks().filter(|block| block.role == Role::Main);
    main.map(|block| block.ip).find(|ip| ip.is_ipv4() == failover.is_ipv4())
}

fn object(session: &Session<'_>, owner: &Server, block: &Block) -> Value {
    let target = session.servers().find(|server| {
        matches!(block.role, Role::Failover { target, .. } if target == Some(server.spec.number))
    });
    let fields = json!({
        "ip": block.ip,
        "netmask": block.netmask(),
        "active_server_ip": target.and_then(|target| main_address(target, block.ip)),
    });
    json!({ "failover": identified(owner, fields) })
}
