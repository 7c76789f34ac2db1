//! The lists of keys in a boot configuration. Robot's documentation shows them empty, and its
//! public clients disagree on their shape.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::HostKey;
use crate::key::Key;

/// The fields that may identify a key, in order of preference.
const IDENTITIES: [&str; 4] = ["fingerprint", "data", "public_key", "key"];

/// An entry without a readable fingerprint is left out.
pub(super) fn authorized_keys<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<Key>, D::Error> {
    let read = |entry: &Value| match entry.as_str() {
        Some(fingerprint) => Some(Key::new(fingerprint.parse().ok()?, "")),
        None => Key::deserialize(entry).ok(),
    };
    Ok(entries(&Value::deserialize(from)?).into_iter().filter_map(read).collect())
}

/// Deserializes host keys, keeping even malformed entries: to callers, an empty list means that
/// Robot has recorded no keys.
pub(super) fn host_keys<'de, D: Deserializer<'de>>(from: D) -> Result<Vec<HostKey>, D::Error> {
    let read = |entry: &Value| {
        let text = entry.as_str().or(IDENTITIES.iter().find_map(|name| entry[name].as_str()));
        HostKey::deserialize(entry).unwrap_or_else(|_| HostKey::new(text.unwrap_or_default()))
    };
    Ok(entries(&Value::deserialize(from)?).into_iter().map(read).collect())
}

/// Collects the key entries from arrays, wrapper objects, and objects keyed by index or algorithm.
fn entries(value: &Value) -> Vec<&Value> {
    match value {
        Value::Null | Value::Bool(false) => Vec::new(),
        Value::String(text) if text.is_empty() => Vec::new(),
        Value::Array(items) => items.iter().flat_map(entries).collect(),
        Value::Object(fields)
            if !fields.contains_key("type") && !fields.contains_key("fingerprint") =>
        {
            fields.values().flat_map(entries).collect()
        }
        entry => vec![entry],
    }
}
