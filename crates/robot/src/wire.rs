//! Parses Robot's JSON, in which any field except an object's ID may be absent or malformed.
//!
//! Serde's error messages are discarded, because they quote values, which may be passwords.

use std::any::type_name;
use std::net::Ipv6Addr;

use jiff::{Timestamp, civil, tz::TimeZone};
use serde::{Deserialize, Deserializer, de::DeserializeOwned, de::Error as _};
use serde_json::Value;
use serde_json::value::RawValue;

/// Europe/Berlin since 1996, spelled out because containers often have no time zone database.
const BERLIN: &str = "CET-1CEST,M3.5.0,M10.5.0/3";

pub(crate) fn object<T: DeserializeOwned>(body: &[u8], wrapper: &str) -> Option<T> {
    inside(&serde_json::from_slice(body).ok()?, wrapper)
}

/// Parses a list and skips malformed entries. If all are malformed, the result is `None`.
pub(crate) fn list<T: DeserializeOwned>(body: &[u8], wrapper: &str) -> Option<Vec<T>> {
    entries(body, |entry| inside(entry, wrapper))
}

/// Like [`list`], for entries that have no wrapper.
pub(crate) fn bare_list<T: DeserializeOwned>(body: &[u8]) -> Option<Vec<T>> {
    entries(body, |entry| T::deserialize(entry).ok())
}

fn entries<T>(body: &[u8], read: impl Fn(&Value) -> Option<T>) -> Option<Vec<T>> {
    // Decode one entry at a time: as a `Value`, a list takes many times its size.
    let entries: Vec<&RawValue> = serde_json::from_slice(body).ok()?;
    let read = |entry: &&RawValue| read(&serde_json::from_str(entry.get()).ok()?);
    let read: Vec<T> = entries.iter().filter_map(read).collect();
    let skipped = entries.len() - read.len();
    if skipped > 0 {
        tracing::warn!(
            skipped,
            kind = type_name::<T>(),
            "Robot listed entries that cannot be read"
        );
    }
    (entries.is_empty() || !read.is_empty()).then_some(read)
}

pub(crate) fn inside<T: DeserializeOwned>(value: &Value, wrapper: &str) -> Option<T> {
    T::deserialize(value.get(wrapper)?).ok()
}

/// A field that counts as absent when it is null or of another type.
pub(crate) fn lenient<'de, D, T>(from: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned + Default,
{
    Ok(T::deserialize(Value::deserialize(from)?).unwrap_or_default())
}

/// The readable items of an array that may be null.
pub(crate) fn items<'de, D, T>(from: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned,
{
    let items: Vec<Value> = lenient(from)?;
    Ok(items.iter().filter_map(|item| T::deserialize(item).ok()).collect())
}

/// Like [`items`], but also accepts a single string, or an object, which is how PHP encodes an
/// array with a gap in its indices.
pub(crate) fn words<'de, D, T>(from: D) -> Result<Vec<T>, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned,
{
    let words = match Value::deserialize(from)? {
        Value::Object(indexed) => indexed.into_values().collect(),
        word @ Value::String(_) => vec![word].into(),
        array => array,
    };
    items(words).map_err(D::Error::custom)
}

/// The address of an IPv6 network, with or without the length of its prefix.
pub(crate) fn network<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Ipv6Addr>, D::Error> {
    let text: String = lenient(from)?;
    Ok(text.split('/').next().and_then(|address| address.parse().ok()))
}

/// Robot writes a mask as text in some objects and as a number in others.
pub(crate) fn prefix_len<'de, D: Deserializer<'de>>(from: D) -> Result<u8, D::Error> {
    match Value::deserialize(from)? {
        Value::String(text) => text.parse().map_err(D::Error::custom),
        number => u8::deserialize(number).map_err(D::Error::custom),
    }
}

/// A [`prefix_len`] that counts as absent when it cannot be read.
pub(crate) fn any_prefix_len<'de, D: Deserializer<'de>>(from: D) -> Result<Option<u8>, D::Error> {
    Ok(prefix_len(Value::deserialize(from)?).ok())
}

/// Deserializes a timestamp. One without a UTC offset is in Berlin time.
pub(crate) fn timestamp<'de, D: Deserializer<'de>>(from: D) -> Result<Option<Timestamp>, D::Error> {
    let text: String = lenient(from)?;
    Ok(text.parse().ok().or_else(|| {
        let local: civil::DateTime = text.parse().ok()?;
        TimeZone::posix(BERLIN).ok()?.to_timestamp(local).ok()
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mutants_of_robots_replies() {
        use crate::{boot, firewall, key, reset, server, subnet, vswitch};
        let fingerprint = ["0f"; 16].join(":");
        let key = serde_json::json!({"key": {"name": "a", "fingerprint": fingerprint, "size": 256, "created_at": "2026-01-15 12:00:00"}});
        let fields =
            r#""server_number": 321, "server_ip": "203.0.113.1", "server_ipv6_net": "2001:db8::""#;
        let samples = [
            format!(
                r#"[{{"server": {{{fields}, "status": "ready", "paid_until": "2026-01-31", "subnet": [{{"ip": "2001:db8::", "mask": "64"}}]}}}}]"#
            ),
            format!(
                r#"{{"rescue": {{{fields}, "os": "linux", "active": true, "password": "hunter2", "authorized_key": [{key}]}}}}"#
            ),
            format!(
                r#"{{"reset": {{{fields}, "type": ["sw", "hw"], "operating_status": "running"}}}}"#
            ),
            format!(
                r#"{{"firewall": {{{fields}, "status": "active", "rules": {{"input": [{{"action": "accept", "dst_port": "22-23", "src_ip": "192.0.2.0/24"}}]}}}}}}"#
            ),
            format!(
                r#"[{key}, {{"id": 1, "vlan": 4000}}, {{"subnet": {{{fields}, "ip": "192.0.2.0", "mask": 29}}}}]"#
            ),
        ];
        ironherd_mutants::check(&samples, |body| {
            let servers = list::<server::Server>(body, "server");
            let array = serde_json::from_slice::<Vec<Value>>(body).ok();
            assert!(servers.as_ref().map(Vec::len) <= array.as_ref().map(Vec::len));
            // The result is empty only if Robot's list was empty, never due to skipped entries.
            assert_eq!(
                servers.is_some_and(|it| it.is_empty()),
                array.is_some_and(|it| it.is_empty())
            );

            let rescue = object::<boot::WireRescue>(body, "rescue").map(|it| it.into_rescue());
            assert!(!format!("{:?}", rescue.map(|it| it.password)).contains("hunter2"));
            object::<reset::ResetOptions>(body, "reset");
            object::<firewall::Firewall>(body, "firewall");
            list::<key::Key>(body, "key");
            list::<subnet::Subnet>(body, "subnet");
            bare_list::<vswitch::VSwitch>(body);
        });
    }

    #[test]
    fn a_reply_that_is_nested_too_deeply_is_not_robots() {
        let nested = |depth| format!(r#"{{"a": {}{}}}"#, "[".repeat(depth), "]".repeat(depth));
        assert!(object::<Value>(nested(100).as_bytes(), "a").is_some());
        assert!(object::<Value>(nested(1_000_000).as_bytes(), "a").is_none());
    }

    #[test]
    fn reads_berlin_time_and_offsets() {
        for (text, expected) in [
            ("2026-01-15 12:00:00", Some("2026-01-15T11:00:00Z")),
            ("2026-07-15 12:00:00", Some("2026-07-15T10:00:00Z")),
            ("2026-07-15T12:00:00+05:00", Some("2026-07-15T07:00:00Z")),
            ("0000-00-00 00:00:00", None),
        ] {
            let read = timestamp(Value::from(text)).unwrap();
            assert_eq!(read.map(|time| time.to_string()).as_deref(), expected, "{text}");
        }
    }
}
