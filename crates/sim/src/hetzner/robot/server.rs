//! `/server`

use serde_json::{Value, json};

use super::wire::{Answer, Reply, identified, ipv6_net, merged};
use super::{Family, Session};
use crate::hetzner::fleet::Server;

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
        _ => Err(Reply::not_found()),
    }
}

fn summary(server: &Server) -> Value {
    let listed = server.spec.has_address;
    let fields = json!({
        "server_name": server.spec.name,
        "product": if server.spec.arm { "RX170" } else { "AX41-NVMe" },
        "dc": "FSN1-DC14",
        "traffic": "unlimited",
        "status": "ready",
        "cancelled": false,
        "paid_until": "2099-12-31",
        "ip": listed.then_some([server.address]),
        "subnet": listed.then(|| json!([{ "ip": ipv6_net(server), "mask": "64" }])),
    });
    identified(server, fields)
}

fn detail(server: &Server) -> Reply {
    let features = json!({
        "reset": !server.spec.reset_types.is_empty(),
        "rescue": true,
        "vnc": false,
        "windows": false,
        "plesk": false,
        "cpanel": false,
        "wol": false,
        "hot_swap": false,
        "linked_storagebox": null,
    });
    Reply::ok(json!({ "server": merged(summary(server), features) }))
}
