//! `/wol`

use serde_json::json;

use super::wire::{Answer, Reply, identified};
use super::{Family, Session};
use crate::hetzner::{Feature, Running};

pub(super) const FAMILY: Family =
    Family { name: "wol", reads_per_hour: 500, writes_per_hour: 10, answer };

fn answer(session: &mut Session<'_>, method: &str, path: &[&str]) -> Answer {
    let ("GET" | "POST", [number]) = (method, path) else { return Err(Reply::not_found()) };
    let now = session.world.now;
    let server = session.server_with(number, Feature::WakeOnLan, "WOL_NOT_AVAILABLE")?;
    if method == "POST" && server.running() == Running::Off {
        server.restart(now);
    }
    Ok(Reply::ok(json!({ "wol": identified(server, json!({})) })))
}
