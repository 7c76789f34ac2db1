//! Compares an SSH host key with Robot's record of it, whose format Robot does not document.

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use ironherd_api::remote::PublicKey;
use md5::{Digest, Md5};
use ssh_key::HashAlg;

use crate::effect::RescueRecord;
use crate::reconcile::truncate;

/// The lengths of the digests MD5, SHA-256 and SHA-512, in bytes.
const DIGEST_LENGTHS: [usize; 3] = [16, 32, 64];
/// The most bytes of Robot's text to quote in a message.
const MAX_QUOTE: usize = 120;

/// Whether an entry of Robot's list of host keys can be compared with a key.
pub fn is_readable_host_key(recorded: &str) -> bool {
    identities(recorded).next().is_some()
}

/// Whether the entry stands for this key.
pub(crate) fn matches(recorded: &str, key: &PublicKey) -> bool {
    let Ok(key) = ssh_key::PublicKey::from_openssh(key.as_str()) else { return false };
    let Ok(blob) = key.to_bytes() else { return false };
    let sha = |algorithm| key.fingerprint(algorithm).as_bytes().to_vec();
    let own = [Md5::digest(&blob).to_vec(), sha(HashAlg::Sha256), sha(HashAlg::Sha512), blob];
    identities(recorded).any(|identity| own.contains(&identity))
}

/// Why the record cannot be compared with the key, if so. The text follows "Robot".
pub(crate) fn why_incomparable(record: &RescueRecord, key: &PublicKey) -> Option<String> {
    let algorithm = key.as_str().split(' ').next().unwrap_or_default();
    let types = &record.host_key_types;
    if let Some(odd) = record.host_keys.iter().find(|it| !is_readable_host_key(it)) {
        let quote = truncate(odd, MAX_QUOTE);
        Some(format!("gives a host key in a form that cannot be read: {quote:?}"))
    } else if !types.is_empty() && !types.iter().any(|it| algorithm.contains(&it.to_lowercase())) {
        Some(format!("gives no host key of the type {algorithm}, which the server presents"))
    } else {
        None
    }
}

/// The digests or whole keys in an entry, which may be a line of `ssh-keygen -l` or of a key file.
fn identities(recorded: &str) -> impl Iterator<Item = Vec<u8>> {
    recorded.split_whitespace().filter_map(decode).filter(|bytes| {
        DIGEST_LENGTHS.contains(&bytes.len()) || ssh_key::PublicKey::from_bytes(bytes).is_ok()
    })
}

/// Decodes hex, with or without colons, or either kind of base64. Skips a prefix such as `SHA256:`.
fn decode(word: &str) -> Option<Vec<u8>> {
    let labelled = word.split_once(':').filter(|(label, _)| label.len() > 2);
    let digits = labelled.map_or(word, |(_, digits)| digits);
    hex::decode(digits.replace(':', "")).ok().or_else(|| {
        let standard = digits.trim_end_matches('=').replace('-', "+").replace('_', "/");
        BASE64_STANDARD_NO_PAD.decode(standard).ok()
    })
}
