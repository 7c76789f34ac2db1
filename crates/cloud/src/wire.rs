//! Reads the API's JSON.
//!
//! Serde's messages are dropped throughout, because they quote values and a value may be a password.

use std::str::FromStr;

use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::Value;

/// A page of fifty servers takes about 3 MiB as a tree.
const MAX_TREE_BYTES: usize = 24 << 20;

/// A body in which every null field is absent, so that `#[serde(default)]` covers both.
pub(crate) fn parse(body: &[u8]) -> Option<Value> {
    // A small body of many small objects would take a hundred times its size.
    let weight = |byte: &u8| match byte {
        b'{' => 640,
        b'[' => 128,
        b',' => 64,
        _ => 0,
    };
    if body.iter().map(weight).sum::<usize>() > MAX_TREE_BYTES {
        return None;
    }
    let mut value = serde_json::from_slice(body).ok()?;
    drop_nulls(&mut value);
    Some(value)
}

fn drop_nulls(value: &mut Value) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(drop_nulls),
        Value::Object(fields) => {
            fields.retain(|_, field| !field.is_null());
            fields.values_mut().for_each(drop_nulls);
        }
        _ => {}
    }
}

/// What lies at a JSON pointer.
pub(crate) fn at<T: DeserializeOwned>(body: &Value, pointer: &str) -> Option<T> {
    T::deserialize(body.pointer(pointer)?).ok()
}

/// An address or a range, which counts as absent when it is empty or odd.
pub(crate) fn parsed<'de, D: Deserializer<'de>, T: FromStr>(
    from: D,
) -> Result<Option<T>, D::Error> {
    Ok(Value::deserialize(from)?.as_str().and_then(|text| text.parse().ok()))
}
