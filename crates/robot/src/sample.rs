//! Raw Robot responses, for finding out what this crate's lenient parsers ignore.

use serde::{Deserialize, Deserializer};
use serde_json::Value;

use crate::boot::{Rescue, WireRescue};
use crate::client::Call;
use crate::{Client, Error, ErrorCode, quota::Quota, server::ServerNumber};

/// An endpoint whose raw response can be fetched.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Sample {
    /// `/server`
    Servers,
    /// `/key`
    Keys,
    /// `/reset/{number}`
    Reset(ServerNumber),
    /// `/boot/{number}/rescue`
    Rescue(ServerNumber),
    /// `/boot/{number}/rescue/last`
    LastRescue(ServerNumber),
}

impl Client {
    /// Fetches a response as raw JSON. Robot's 404 for an empty list becomes an empty array.
    ///
    /// The response for an active rescue system contains its root password.
    pub async fn sample(&self, sample: Sample) -> Result<Value, Error> {
        let (quota, path, empty) = match sample {
            Sample::Servers => {
                (Quota::ServerRead, "/server".into(), Some(ErrorCode::ServerNotFound))
            }
            Sample::Keys => (Quota::KeyRead, "/key".into(), Some(ErrorCode::NotFound)),
            Sample::Reset(number) => (Quota::ResetRead, format!("/reset/{number}"), None),
            Sample::Rescue(number) => (Quota::BootRead, format!("/boot/{number}/rescue"), None),
            Sample::LastRescue(number) => {
                (Quota::BootRead, format!("/boot/{number}/rescue/last"), None)
            }
        };
        match self.call(Call::get(quota, &path), |body| serde_json::from_slice(body).ok()).await {
            Err(Error::NotFound(error)) if empty.as_ref() == Some(&error.code) => {
                Ok(Value::Array(Vec::new()))
            }
            reply => reply,
        }
    }
}

/// Deserializes the `rescue` object of a response.
impl<'de> Deserialize<'de> for Rescue {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        WireRescue::deserialize(from).map(WireRescue::into_rescue)
    }
}
