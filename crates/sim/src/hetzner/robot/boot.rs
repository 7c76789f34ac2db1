//! `/boot`: the overview and the rescue system.

use serde_json::{Value, json};

use super::activation::{ensure_nothing_armed, keys, named_keys};
use super::installer::Installer;
use super::wire::{Answer, Reply, identified, local_time, merged};
use super::{Family, Session};
use crate::hetzner::fleet::{Activation, Server};

pub(super) const FAMILY: Family =
    Family { name: "boot", reads_per_hour: 500, writes_per_hour: 500, answer };

const SYSTEMS: [&str; 3] = ["linux", "linuxold", "linuxbeta"];

fn answer(session: &mut Session<'_>, method: &str, path: &[&str]) -> Answer {
    let rescue = match (method, path) {
        ("GET", [number]) => {
            let server = session.server(number)?;
            let boot = json!({
                "rescue": current(server),
                "linux": Installer::Linux.current(server),
                "vnc": Installer::Vnc.current(server),
                "windows": null,
                "plesk": null,
            });
            return Ok(Reply::ok(json!({ "boot": boot })));
        }
        (_, [number, "linux", rest @ ..]) => {
            return Installer::Linux.answer(session, method, number, rest);
        }
        (_, [number, "vnc", rest @ ..]) => {
            return Installer::Vnc.answer(session, method, number, rest);
        }
        ("GET", [number, "rescue"]) => current(session.server(number)?),
        ("POST", [number, "rescue"]) => activate(session, number)?,
        ("DELETE", [number, "rescue"]) => {
            let server = session.server(number)?;
            server.rescue.disarm();
            current(server)
        }
        ("GET", [number, "rescue", "last"]) => {
            let server = session.server(number)?;
            record(server, server.rescue.last.as_ref().ok_or_else(Reply::not_found)?, false)
        }
        _ => return Err(Reply::not_found()),
    };
    Ok(Reply::ok(json!({ "rescue": rescue })))
}

fn activate(session: &mut Session<'_>, number: &str) -> Result<Value, Reply> {
    let (form, now) = (session.form, session.world.now);
    let stored = session.world.account(session.user).keys.clone();
    let server = session.server(number)?;
    let os = form.one_of("os", &SYSTEMS)?;
    if form.get("arch").is_some_and(|bits| bits != "64") {
        return Err(Reply::invalid("arch"));
    }
    let keys = named_keys(form, &stored)?;
    ensure_nothing_armed(server, &server.rescue)?;
    server.rescue.armed = Some(Activation::new(os, keys, now));
    server.history.rescue_activations += 1;
    Ok(current(server))
}

fn current(server: &Server) -> Value {
    if let Some(armed) = &server.rescue.armed {
        return record(server, armed, true);
    }
    let choices = json!({
        "os": SYSTEMS,
        "arch": [64],
        "active": false,
        "password": null,
        "authorized_key": [],
        "host_key": [],
        "boot_time": null,
    });
    identified(server, choices)
}

fn record(server: &Server, activation: &Activation, active: bool) -> Value {
    let fields = json!({
        "os": activation.os,
        "arch": 64,
        "active": active,
        "password": active.then_some(&activation.password),
        "boot_time": activation.boot_time.map(local_time),
    });
    identified(server, merged(fields, keys(activation)))
}
