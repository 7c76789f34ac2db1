//! Robot's state for the rescue system and the other boot options: the pending activation and the
//! last one.

use std::time::Duration;

use jiff::Timestamp;
use ssh_key::{Fingerprint, HashAlg, PublicKey};

use super::spec::PublishedHostKeys;
use crate::hetzner::Key;

const EXPIRES_AFTER: Duration = Duration::from_mins(60);

#[derive(Default)]
pub(crate) struct BootConfig {
    pub(crate) armed: Option<Activation>,
    /// The last activation. A new one replaces it only after it has booted, expired or been
    /// deactivated. This assumes the worst case: a client that asks too early gets stale host keys.
    pub(crate) last: Option<Activation>,
    latest_boot_time: Timestamp,
}

pub(crate) struct Activation {
    /// The rescue system, or the distribution to install.
    pub(crate) os: String,
    pub(crate) lang: Option<String>,
    pub(crate) password: String,
    pub(crate) keys: Vec<Key>,
    pub(crate) host_keys: Vec<HostKeyRecord>,
    pub(crate) boot_time: Option<Timestamp>,
    armed_at: Timestamp,
}

pub(crate) struct HostKeyRecord {
    pub(crate) kind: &'static str,
    pub(crate) bits: u32,
    pub(crate) fingerprint: Fingerprint,
}

impl Activation {
    pub(crate) fn new(os: &str, keys: Vec<Key>, now: Timestamp) -> Self {
        Self {
            os: os.into(),
            lang: None,
            password: format!("rescue-password-{:016x}", rand::random::<u64>()),
            keys,
            host_keys: Vec::new(),
            boot_time: None,
            armed_at: now,
        }
    }
}

impl BootConfig {
    pub(crate) fn disarm(&mut self) {
        if let Some(activation) = self.armed.take() {
            self.last = Some(activation);
        }
    }

    pub(super) fn disarm_if_expired(&mut self, now: Timestamp) {
        if self.armed.as_ref().is_some_and(|armed| armed.armed_at + EXPIRES_AFTER <= now) {
            self.disarm();
        }
    }

    pub(super) fn record_boot(
        &mut self,
        activation: Activation,
        host_key: &PublicKey,
        published: PublishedHostKeys,
        now: Timestamp,
    ) {
        // Keep boot times at least a second apart. Robot reports whole seconds, and simulated boots
        // can be closer together than real ones.
        self.latest_boot_time = now.max(self.latest_boot_time + Duration::from_secs(1));
        let host_keys = match published {
            PublishedHostKeys::Right => host_key_records(host_key.fingerprint(HashAlg::Sha256)),
            PublishedHostKeys::Wrong => host_key_records(Fingerprint::Sha256(rand::random())),
            PublishedHostKeys::None => Vec::new(),
        };
        let boot_time = Some(self.latest_boot_time);
        self.last = Some(Activation { host_keys, boot_time, ..activation });
    }
}

/// The three host key records that Robot lists for a boot. Only the Ed25519 one is real, because
/// the simulated sshd has no other key.
fn host_key_records(ed25519: Fingerprint) -> Vec<HostKeyRecord> {
    let unused = || Fingerprint::Sha256(rand::random());
    [("ECDSA", 256, unused()), ("ED25519", 256, ed25519), ("RSA", 3072, unused())]
        .map(|(kind, bits, fingerprint)| HostKeyRecord { kind, bits, fingerprint })
        .into()
}
