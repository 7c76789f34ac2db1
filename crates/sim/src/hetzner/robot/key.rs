//! `/key`

use serde_json::{Value, json};

use super::wire::{Answer, Reply, local_time, merged};
use super::{Family, Session};
use crate::hetzner::Key;

pub(super) const FAMILY: Family =
    Family { name: "key", reads_per_hour: 500, writes_per_hour: 200, answer };

fn answer(session: &mut Session<'_>, method: &str, path: &[&str]) -> Answer {
    let (form, now) = (session.form, session.world.now);
    let keys = &mut session.world.account(session.user).keys;
    let exists = || Err(Reply::error(409, "KEY_ALREADY_EXISTS"));
    match (method, path) {
        ("GET", []) => Reply::list(keys.iter().map(whole), "NOT_FOUND"),
        ("POST", []) => {
            let key = Key::parse(form.required("name")?, form.required("data")?, now)
                .map_err(|_| Reply::invalid("data"))?;
            if keys.iter().any(|other| other.clashes_with(&key)) {
                return exists();
            }
            let reply = Reply::created(whole(&key));
            keys.push(key);
            Ok(reply)
        }
        ("GET", [fingerprint]) => Ok(Reply::ok(whole(&keys[position(keys, fingerprint)?]))),
        ("POST", [fingerprint]) => {
            let (index, name) = (position(keys, fingerprint)?, form.required("name")?);
            if keys[index].name != name && keys.iter().any(|other| other.name == name) {
                return exists();
            }
            keys[index].name = name.into();
            Ok(Reply::ok(whole(&keys[index])))
        }
        ("DELETE", [fingerprint]) => {
            keys.remove(position(keys, fingerprint)?);
            Ok(Reply::empty())
        }
        _ => Err(Reply::not_found()),
    }
}

fn position(keys: &[Key], segment: &str) -> Result<usize, Reply> {
    let fingerprint = percent_encoding::percent_decode_str(segment).decode_utf8_lossy();
    keys.iter().position(|key| key.fingerprint == fingerprint).ok_or_else(Reply::not_found)
}

fn whole(key: &Key) -> Value {
    json!({ "key": merged(without_data(key), json!({ "data": key.public_key.to_string() })) })
}

pub(super) fn without_data(key: &Key) -> Value {
    let (kind, size) = match key.public_key.key_data().rsa() {
        Some(rsa) => ("RSA", rsa.key_size()),
        None if key.public_key.algorithm().is_ecdsa() => ("ECDSA", 256),
        None => ("ED25519", 256),
    };
    json!({
        "name": key.name,
        "fingerprint": key.fingerprint,
        "type": kind,
        "size": size,
        "created_at": local_time(key.created_at),
    })
}
