//! Reads the API's JSON.
//!
//! Serde's error messages are discarded, because they quote values, which may be passwords.

use std::str::FromStr;

use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::Value;

/// The memory limit for a parsed body. A page of fifty servers takes about 3 MiB.
const MAX_TREE_BYTES: usize = 24 << 20;

/// Parses a body and removes null fields, so that `#[serde(default)]` covers null and absent alike.
pub(crate) fn parse(body: &[u8]) -> Option<Value> {
    // Estimate the memory first: many small objects take a hundred times their size once parsed.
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

/// Deserializes the value at a JSON pointer.
pub(crate) fn at<T: DeserializeOwned>(body: &Value, pointer: &str) -> Option<T> {
    T::deserialize(body.pointer(pointer)?).ok()
}

/// Deserializes an address or a range. An empty or malformed value becomes `None`.
pub(crate) fn parsed<'de, D: Deserializer<'de>, T: FromStr>(
    from: D,
) -> Result<Option<T>, D::Error> {
    Ok(Value::deserialize(from)?.as_str().and_then(|text| text.parse().ok()))
}
