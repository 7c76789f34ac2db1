//! Where, and for how much longer, Hetzner offers a server type or an image.

use jiff::Timestamp;
use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_json::Value;

/// A server type in one location.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Offer {
    /// The location's name.
    pub name: String,
    /// Whether the type is in stock in this location. `None` if the API does not say.
    pub available: Option<bool>,
    /// The type's deprecation in this location, if announced.
    pub deprecation: Option<Deprecation>,
}

/// An announcement that a server type or an image will be withdrawn.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Deprecation {
    /// The time after which new servers cannot use the type or image.
    #[serde(deserialize_with = "lenient")]
    pub unavailable_after: Option<Timestamp>,
}

/// Deserializes a malformed value as the default, so that a purely informational field cannot fail
/// a whole list.
pub(crate) fn lenient<'de, D, T>(from: D) -> Result<T, D::Error>
where
    D: Deserializer<'de>,
    T: DeserializeOwned + Default,
{
    Ok(T::deserialize(Value::deserialize(from)?).unwrap_or_default())
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use crate::ServerType;

    #[test]
    fn a_malformed_deprecation_does_not_fail_the_server_type() {
        let odd = json!({"id": 1, "cores": 2, "deprecation": "soon", "locations": {"fsn1": 1}});
        let read: ServerType = from_value(odd).unwrap();
        assert_eq!((read.cores, read.deprecation, read.locations), (2, None, vec![]));
    }
}
