use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use ironherd_api::Redacted;

use crate::effect::KeyPair;

/// The data of a Secret. Cheap to clone, and hidden from `Debug`.
#[derive(Clone, Debug, Default)]
pub struct SecretData(Redacted<Arc<Content>>);

#[derive(Default)]
struct Content {
    values: BTreeMap<String, Vec<u8>>,
    /// Caches the first private key that was parsed, since every step of every host needs it.
    key_pair: OnceLock<(String, Result<KeyPair, &'static str>)>,
}

impl PartialEq for SecretData {
    fn eq(&self, other: &Self) -> bool {
        self.expose() == other.expose()
    }
}

impl SecretData {
    /// The keys and their values.
    pub fn expose(&self) -> &BTreeMap<String, Vec<u8>> {
        &self.0.expose().values
    }

    /// Parses `text`, which is the value of `key`, as a private key.
    pub(crate) fn key_pair(&self, key: &str, text: &str) -> Result<KeyPair, &'static str> {
        match self.0.expose().key_pair.get_or_init(|| (key.into(), KeyPair::parse(text))) {
            (first, pair) if first == key => pair.clone(),
            _ => KeyPair::parse(text),
        }
    }
}

impl<K: Into<String>, V: Into<Vec<u8>>> FromIterator<(K, V)> for SecretData {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(entries: I) -> Self {
        let entries = entries.into_iter().map(|(key, value)| (key.into(), value.into()));
        Self(Redacted::new(Arc::new(Content { values: entries.collect(), ..Content::default() })))
    }
}
