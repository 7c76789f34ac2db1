//! Helpers shared by the `/boot` endpoints for the rescue system and the installers.

use serde_json::{Value, json};

use super::key;
use super::wire::{Form, Reply};
use crate::hetzner::Key;
use crate::hetzner::fleet::{Activation, BootConfig, Server};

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

pub(super) fn keys(activation: &Activation) -> Value {
    let keys = activation.keys.iter().map(|key| json!({ "key": key::without_data(key) }));
    let host_keys = activation.host_keys.iter().map(|key| {
        let fingerprint = key.fingerprint.to_string().replace("SHA256:", "");
        json!({ "key": { "fingerprint": fingerprint, "type": key.kind, "size": key.bits } })
    });
    json!({ "authorized_key": Value::from_iter(keys), "host_key": Value::from_iter(host_keys) })
}
