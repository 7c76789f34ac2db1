//! `/rdns`

use std::net::IpAddr;

use serde_json::{Value, json};

use super::wire::{Answer, Reply, address};
use super::{Family, Session};

pub(super) const FAMILY: Family =
    Family { name: "rdns", reads_per_hour: 500, writes_per_hour: 500, answer };

fn answer(session: &mut Session<'_>, method: &str, path: &[&str]) -> Answer {
    match (method, path) {
        ("GET", []) => {
            let shown = |ip| !session.world.blank_ptrs.contains(ip);
            let records = session.filtered_blocks().flat_map(|(_, block)| &block.ptrs);
            let records = records.map(|(ip, ptr)| object(*ip, shown(ip).then_some(ptr)));
            Reply::list(records, "NOT_FOUND")
        }
        (_, [ip]) => record(session, method, ip),
        _ => Err(Reply::not_found()),
    }
}

fn record(session: &mut Session<'_>, method: &str, segment: &str) -> Answer {
    let form = session.form;
    let (ip, place) = address(segment)
        .and_then(|ip| Some((ip, session.find_place(|block| block.contains(ip))?)))
        .ok_or_else(|| Reply::error(404, "IP_NOT_FOUND"))?;
    let ptrs = &mut session.block_mut(place).ptrs;
    let absent = || Reply::error(404, "RDNS_NOT_FOUND");
    match method {
        "GET" => Ok(Reply::ok(object(ip, Some(ptrs.get(&ip).ok_or_else(absent)?)))),
        "PUT" | "POST" => {
            let ptr = form.required("ptr")?;
            if !is_host_name(ptr) {
                return Err(Reply::invalid("ptr"));
            }
            if method == "PUT" && ptrs.contains_key(&ip) {
                return Err(Reply::error(409, "RDNS_ALREADY_EXISTS"));
            }
            let is_new = ptrs.insert(ip, ptr.into()).is_none();
            let body = object(ip, Some(ptr));
            Ok(if is_new { Reply::created(body) } else { Reply::ok(body) })
        }
        // Assume the worst case: deleting a record twice is an error.
        "DELETE" => ptrs.remove(&ip).map(|_| Reply::empty()).ok_or_else(absent),
        _ => Err(Reply::not_found()),
    }
}

fn is_host_name(name: &str) -> bool {
    let is_label = |label: &str| {
        (1..=63).contains(&label.len())
            && label.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    name.len() <= 253 && name.split('.').all(is_label)
}

fn object(ip: IpAddr, ptr: Option<&str>) -> Value {
    json!({ "rdns": { "ip": ip, "ptr": ptr } })
}
