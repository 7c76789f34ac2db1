use jiff::Timestamp;
use md5::{Digest, Md5};
use ssh_key::PublicKey;

/// An SSH key stored in Robot.
#[derive(Clone, Debug, PartialEq)]
pub struct Key {
    /// Its name, unique in the account.
    pub name: String,
    /// The MD5 of the key, as hex pairs joined by colons.
    pub fingerprint: String,
    /// The key itself.
    pub public_key: PublicKey,
    /// When it was stored.
    pub created_at: Timestamp,
}

impl Key {
    pub(super) fn parse(name: &str, openssh: &str, now: Timestamp) -> ssh_key::Result<Self> {
        let public_key = PublicKey::from_openssh(openssh.trim())?;
        let digest = Md5::digest(public_key.to_bytes()?);
        let pairs: Vec<_> = digest.iter().map(|byte| format!("{byte:02x}")).collect();
        Ok(Self { name: name.into(), fingerprint: pairs.join(":"), public_key, created_at: now })
    }

    /// Whether Robot refuses to store both keys. Assumes the worst case: names must be unique too.
    pub(super) fn clashes_with(&self, other: &Self) -> bool {
        self.fingerprint == other.fingerprint || self.name == other.name
    }
}
