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
    /// Whether it is in stock, if the API tells.
    pub available: Option<bool>,
    /// Its end there, if that is announced.
    pub deprecation: Option<Deprecation>,
}

/// An announced end.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Deprecation {
    /// From when no new server can have it.
    #[serde(deserialize_with = "lenient")]
    pub unavailable_after: Option<Timestamp>,
}

/// These fields only advise, so an odd one counts as absent and costs no list.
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
    fn an_odd_announcement_does_not_cost_the_type() {
        let odd = json!({"id": 1, "cores": 2, "deprecation": "soon", "locations": {"fsn1": 1}});
        let read: ServerType = from_value(odd).unwrap();
        assert_eq!((read.cores, read.deprecation, read.locations), (2, None, vec![]));
    }
}
