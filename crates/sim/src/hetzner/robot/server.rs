//! `/server`

use serde_json::{Value, json};

use super::wire::{Answer, Reply, identified, merged};
use super::{Family, Session, cancellation};
use crate::hetzner::fleet::{Feature, Server};

pub(super) const FAMILY: Family =
    Family { name: "server", reads_per_hour: 200, writes_per_hour: 200, answer };

fn answer(session: &mut Session<'_>, method: &str, path: &[&str]) -> Answer {
    let form = session.form;
    match (method, path) {
        ("GET", []) => {
            let summaries = session.servers().map(|server| json!({ "server": summary(server) }));
            Reply::list(summaries, "SERVER_NOT_FOUND")
        }
        ("GET", [number]) => Ok(detail(session.server(number)?)),
        ("POST", [number]) => {
            let server = session.server(number)?;
            let name = form.get("server_name").ok_or_else(|| Reply::missing("server_name"))?;
            server.spec.name = name.into();
            Ok(detail(server))
        }
        (_, [number, "cancellation"]) => cancellation::of_server(session, method, number),
        _ => Err(Reply::not_found()),
    }
}

fn summary(server: &Server) -> Value {
    let (ips, subnets): (Vec<_>, Vec<_>) = server.listed_blocks().partition(|it| it.is_single());
    let ips = ips.iter().map(|single| json!(single.ip));
    let subnets = subnets.iter().map(|net| json!({ "ip": net.ip, "mask": net.mask.to_string() }));
    let null_if_empty = |items: Vec<Value>| Some(items).filter(|items| !items.is_empty());
    let fields = json!({
        "server_name": server.spec.name,
        "product": server.spec.product,
        "dc": server.spec.datacenter,
        "traffic": "unlimited",
        "status": "ready",
        "cancelled": server.contract.cancellation.is_some(),
        "paid_until": "2099-12-31",
        "ip": null_if_empty(ips.collect()),
        "subnet": null_if_empty(subnets.collect()),
    });
    identified(server, fields)
}

fn detail(server: &Server) -> Reply {
    let features = json!({
        "reset": !server.spec.reset_types.is_empty(),
        "rescue": true,
        "vnc": server.contract.offers(Feature::Vnc),
        "windows": false,
        "plesk": false,
        "cpanel": false,
        "wol": server.contract.offers(Feature::WakeOnLan),
        "hot_swap": false,
        "linked_storagebox": null,
    });
    Reply::ok(json!({ "server": merged(summary(server), features) }))
}
