//! The public SSH keys that an account keeps for rescue systems and installations.

use async_trait::async_trait;
use jiff::Timestamp;
use serde::Deserialize;

use crate::hex_pairs::hex_pairs;
use crate::wire::{lenient, timestamp};
use crate::{Client, Error, ErrorCode, client::Call, open_enum::open_enum, quota::Quota};

/// The calls under `/key`.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait KeyApi: Send + Sync {
    /// All keys of the account. An entry without a readable fingerprint is left out.
    async fn list_keys(&self) -> Result<Vec<Key>, Error>;

    /// One key.
    async fn get_key(&self, fingerprint: Fingerprint) -> Result<Key, Error>;

    /// Stores a public key in OpenSSH or SSH2 format. One that is stored already, under any
    /// name, gives [`ErrorCode::KeyAlreadyExists`].
    async fn create_key(&self, name: &str, public_key: &str) -> Result<Key, Error>;

    /// Gives a key another name.
    async fn rename_key(&self, fingerprint: Fingerprint, name: &str) -> Result<Key, Error>;

    /// Removes a key. One that is gone already gives [`Error::NotFound`].
    async fn delete_key(&self, fingerprint: Fingerprint) -> Result<(), Error>;
}

#[async_trait]
impl KeyApi for Client {
    async fn list_keys(&self) -> Result<Vec<Key>, Error> {
        self.list(Call::get(Quota::KeyRead, "/key"), "key", ErrorCode::NotFound).await
    }

    async fn get_key(&self, fingerprint: Fingerprint) -> Result<Key, Error> {
        self.object(Call::get(Quota::KeyRead, &format!("/key/{fingerprint}")), "key").await
    }

    async fn create_key(&self, name: &str, public_key: &str) -> Result<Key, Error> {
        let form = [("name", name), ("data", public_key)];
        self.object(Call::post(Quota::KeyWrite, "/key", &form), "key").await
    }

    async fn rename_key(&self, fingerprint: Fingerprint, name: &str) -> Result<Key, Error> {
        let (path, form) = (format!("/key/{fingerprint}"), [("name", name)]);
        self.object(Call::post(Quota::KeyWrite, &path, &form), "key").await
    }

    async fn delete_key(&self, fingerprint: Fingerprint) -> Result<(), Error> {
        self.empty(Call::delete(Quota::KeyWrite, &format!("/key/{fingerprint}"))).await
    }
}

/// The MD5 digest of a public key's blob, which identifies the key in Robot.
///
/// As text it is 16 hex pairs joined by colons.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Fingerprint(pub [u8; 16]);

/// The text is not a [`Fingerprint`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a key's fingerprint is 16 hex pairs joined by colons")]
#[non_exhaustive]
pub struct InvalidFingerprint;

hex_pairs!(Fingerprint, InvalidFingerprint);

open_enum! {
    /// The algorithm of an SSH key.
    KeyType {
        /// RSA.
        Rsa = "RSA",
        /// ECDSA.
        Ecdsa = "ECDSA",
        /// Ed25519.
        Ed25519 = "ED25519",
    }
}

/// A stored public key.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Key {
    /// The fingerprint that identifies it.
    pub fingerprint: Fingerprint,
    /// The name that it was given.
    #[serde(default, deserialize_with = "lenient")]
    pub name: String,
    /// Its algorithm.
    #[serde(rename = "type", default, deserialize_with = "lenient")]
    pub kind: Option<KeyType>,
    /// Its size in bits.
    #[serde(rename = "size", default, deserialize_with = "lenient")]
    pub bits: Option<u32>,
    /// The key as an OpenSSH line. Boot configurations leave it out.
    #[serde(default, deserialize_with = "lenient")]
    pub data: Option<String>,
    /// When it was stored.
    #[serde(default, deserialize_with = "timestamp")]
    pub created_at: Option<Timestamp>,
}

impl Key {
    /// A key for a mock to return.
    pub fn new(fingerprint: Fingerprint, name: impl Into<String>) -> Self {
        Self {
            fingerprint,
            name: name.into(),
            kind: None,
            bits: None,
            data: None,
            created_at: None,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_fingerprint_is_sixteen_hex_pairs() {
        let text = "0a:1b:2c:3d:4e:5f:60:71:82:93:a4:b5:c6:d7:e8:f9";
        assert_eq!(text.to_uppercase().parse::<Fingerprint>().unwrap().to_string(), text);
        let (bare, long, path) =
            (text.replace(':', ""), format!("{text}:00"), text.replace("0a", ".."));
        for odd in ["", &text[3..], &bare, &long, &path] {
            assert_eq!(odd.parse::<Fingerprint>(), Err(InvalidFingerprint), "{odd}");
        }
    }
}
