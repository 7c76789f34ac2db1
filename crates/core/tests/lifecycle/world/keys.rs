//! Deterministic SSH keys for tests, each derived from a number.

use std::cell::RefCell;
use std::collections::HashMap;

use ironherd_api::remote::PublicKey;
use ssh_key::private::Ed25519Keypair;
use ssh_key::public::{Ed25519PublicKey, KeyData};
use ssh_key::{HashAlg, LineEnding, PrivateKey};

pub(crate) fn private(number: u64) -> String {
    let key = PrivateKey::from(Ed25519Keypair::from_seed(&bytes(number)));
    key.to_openssh(LineEnding::LF).unwrap().to_string()
}

pub(crate) fn public_half(private: &str) -> PublicKey {
    thread_local!(static KNOWN: RefCell<HashMap<String, PublicKey>> = RefCell::default());
    let derive = || one_line(PrivateKey::from_openssh(private).unwrap().public_key());
    KNOWN.with_borrow_mut(|known| known.entry(private.into()).or_insert_with(derive).clone())
}

/// A public host key. It has no private key, because simulated servers sign nothing.
pub(super) fn host_key(number: u64) -> PublicKey {
    one_line(&KeyData::Ed25519(Ed25519PublicKey(bytes(number))).into())
}

/// A host key's fingerprint as Robot writes it.
pub(super) fn sha256(key: &ssh_key::PublicKey) -> String {
    key.fingerprint(HashAlg::Sha256).to_string().replace("SHA256:", "")
}

fn one_line(key: &ssh_key::PublicKey) -> PublicKey {
    key.to_openssh().unwrap().parse().unwrap()
}

fn bytes(number: u64) -> [u8; 32] {
    number.to_be_bytes().repeat(4).try_into().unwrap()
}
