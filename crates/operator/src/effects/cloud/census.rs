//! Tells a list that is wrong from one whose entries have gone.

use std::collections::BTreeSet;
use std::sync::Mutex;

use ironherd_cloud::{Client, Entry, Family};
use ironherd_core::effect::Fault;

use super::fault::fault;
use crate::lock::lock;

/// The IDs in the latest sound list of one family.
pub(super) struct Census {
    family: Family,
    known: Mutex<BTreeSet<u64>>,
}

impl Census {
    pub(super) fn new(family: Family) -> Self {
        Self { family, known: Mutex::default() }
    }

    /// If entries have disappeared, one of them is asked for by its ID.
    pub(super) async fn verify(&self, client: &Client, listed: Vec<&Entry>) -> Result<(), Fault> {
        listed.iter().try_for_each(|entry| require_named(entry))?;
        let listed = BTreeSet::from_iter(listed.iter().map(|entry| entry.id));
        let missing = lock(&self.known).difference(&listed).next().copied();
        if let Some(id) = missing
            && client.exists(self.family, id).await.map_err(fault)?
        {
            return Err(garbage("a list lacks something that exists"));
        }
        *lock(&self.known) = listed;
        Ok(())
    }

    /// Takes note of a deletion, whose effect needs no proof.
    pub(super) fn forget(&self, id: u64) {
        lock(&self.known).remove(&id);
    }
}

/// Everything that a cluster can own has a name. A husk would pass for something without labels.
pub(super) fn require_named(entry: &Entry) -> Result<(), Fault> {
    if entry.name.is_empty() { Err(garbage("an entry has no name")) } else { Ok(()) }
}

pub(super) fn garbage(why: &str) -> Fault {
    Fault::Unavailable(format!("Hetzner Cloud's reply cannot be right: {why}"))
}
