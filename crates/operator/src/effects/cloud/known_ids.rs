//! Detects a list reply that wrongly omits resources, so that they are not taken as deleted.

use std::collections::BTreeSet;
use std::sync::Mutex;

use ironherd_cloud::{Client, Entry, Family};
use ironherd_core::effect::Fault;

use super::fault::fault;
use crate::lock::lock;

/// The IDs in the last verified list of one resource type.
pub(super) struct KnownIds {
    family: Family,
    known: Mutex<BTreeSet<u64>>,
}

impl KnownIds {
    pub(super) fn new(family: Family) -> Self {
        Self { family, known: Mutex::default() }
    }

    /// Checks a new list. If known IDs are missing from it, fetches one of them to confirm that it
    /// is really gone.
    pub(super) async fn verify(&self, client: &Client, listed: Vec<&Entry>) -> Result<(), Fault> {
        listed.iter().try_for_each(|entry| require_named(entry))?;
        let listed = BTreeSet::from_iter(listed.iter().map(|entry| entry.id));
        let missing = lock(&self.known).difference(&listed).next().copied();
        if let Some(id) = missing
            && client.exists(self.family, id).await.map_err(fault)?
        {
            return Err(invalid_reply("a list lacks something that exists"));
        }
        *lock(&self.known) = listed;
        Ok(())
    }

    /// Forgets a resource that the operator has deleted, so that its absence is not checked.
    pub(super) fn forget(&self, id: u64) {
        lock(&self.known).remove(&id);
    }
}

/// Rejects an entry without a name. Every resource that a cluster can own has one, and an
/// incomplete entry would look like a resource without labels.
pub(super) fn require_named(entry: &Entry) -> Result<(), Fault> {
    if entry.name.is_empty() { Err(invalid_reply("an entry has no name")) } else { Ok(()) }
}

pub(super) fn invalid_reply(why: &str) -> Fault {
    Fault::Unavailable(format!("Hetzner Cloud's reply cannot be right: {why}"))
}
