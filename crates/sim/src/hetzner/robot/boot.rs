//! `/boot`: the overview and the rescue system.

use serde_json::{Value, json};

use super::installer::Installer;
use super::wire::{Answer, Form, Reply, identified, local_time, merged};
use super::{Family, Session, key};
use crate::hetzner::Key;
use crate::hetzner::fleet::{Activation, BootConfig, Server};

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
    let keys = named_keys(form, &stored)?;
    ensure_nothing_armed(server, &server.rescue)?;
    server.rescue.armed = Some(Activation::new(os, keys, now));
    server.history.rescue_activations += 1;
    Ok(current(server))
}

pub(super) fn named_keys(form: &Form, stored: &[Key]) -> Result<Vec<Key>, Reply> {
    form.list("authorized_key")
        .into_iter()
        .map(|fingerprint| stored.iter().find(|key| key.fingerprint == fingerprint).cloned())
        .collect::<Option<_>>()
        .ok_or_else(|| Reply::invalid("authorized_key"))
}

pub(super) fn ensure_nothing_armed(server: &Server, wanted: &BootConfig) -> Result<(), Reply> {
    if wanted.armed.is_some() {
        Err(Reply::error(409, "BOOT_ALREADY_ENABLED"))
    } else if [&server.rescue, &server.linux, &server.vnc].iter().any(|it| it.armed.is_some()) {
        Err(Reply::error(409, "BOOT_BLOCKED"))
    } else {
        Ok(())
    }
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

pub(super) fn keys(activation: &Activation) -> Value {
    let keys = activation.keys.iter().map(|key| json!({ "key": key::without_data(key) }));
    let host_keys = activation.host_keys.iter().map(|key| {
        let fingerprint = key.fingerprint.to_string().replace("SHA256:", "");
        json!({ "key": { "fingerprint": fingerprint, "type": key.kind, "size": key.bits } })
    });
    json!({ "authorized_key": Value::from_iter(keys), "host_key": Value::from_iter(host_keys) })
}
