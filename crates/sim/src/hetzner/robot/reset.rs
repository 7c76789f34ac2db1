//! `/reset`

use serde_json::{Value, json};

use super::wire::{Answer, Reply, identified};
use super::{Family, Session};
use crate::hetzner::fleet::{ResetType, Running, Server};

pub(super) const FAMILY: Family =
    Family { name: "reset", reads_per_hour: 500, writes_per_hour: 50, answer };

fn answer(session: &mut Session<'_>, method: &str, path: &[&str]) -> Answer {
    match (method, path) {
        ("GET", []) => {
            let servers = session.servers().filter(|server| !server.spec.reset_types.is_empty());
            let options = servers.map(|server| reset(server, json!({ "type": types(server) })));
            Reply::list(options, "NOT_FOUND")
        }
        ("GET", [number]) => {
            let server = resettable(session, number)?;
            let fields = json!({ "type": types(server), "operating_status": status(server) });
            Ok(Reply::ok(reset(server, fields)))
        }
        ("POST", [number]) => execute(session, number),
        _ => Err(Reply::not_found()),
    }
}

fn execute(session: &mut Session<'_>, number: &str) -> Answer {
    let (form, now) = (session.form, session.world.now);
    let server = resettable(session, number)?;
    let name = form.required("type")?;
    let supported = server.spec.reset_types.iter().find(|kind| kind.as_str() == name);
    let kind = *supported.ok_or_else(|| Reply::invalid("type"))?;
    // Assume the worst case: a pending manual reset blocks every type of reset.
    if server.technician_due.is_some() {
        return Err(Reply::error(409, "RESET_MANUAL_ACTIVE"));
    }
    let reply = reset(server, json!({ "type": name, "operating_status": status(server) }));
    server.reset(kind, now);
    Ok(Reply::ok(reply))
}

fn resettable<'a>(session: &'a mut Session<'_>, number: &str) -> Result<&'a mut Server, Reply> {
    Some(session.server(number)?)
        .filter(|server| !server.spec.reset_types.is_empty())
        .ok_or_else(|| Reply::error(404, "RESET_NOT_AVAILABLE"))
}

fn reset(server: &Server, fields: Value) -> Value {
    json!({ "reset": identified(server, fields) })
}

fn types(server: &Server) -> Vec<&'static str> {
    server.spec.reset_types.iter().map(|kind| kind.as_str()).collect()
}

/// The server's `operating_status`. Only a server with the `power` reset type reports one.
fn status(server: &Server) -> &'static str {
    if !server.spec.reset_types.contains(&ResetType::Power) {
        "not supported"
    } else if server.running() == Running::Off {
        "shut off"
    } else {
        "running"
    }
}
