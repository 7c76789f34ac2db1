//! The faults that a test can inject between the operator and the rest of the world.

use std::ops::Range;

use ironherd_api::remote::RemoteError;
use ironherd_core::effect::{Effect, Fault};
use jiff::Timestamp;

use super::World;
use super::chaos::Chaos;

pub(crate) type Matcher = fn(&Effect) -> bool;
type OneShotHook = (fn(&World) -> bool, fn(&mut World));

#[derive(Clone, Default)]
pub(crate) struct Faults {
    refusals: Vec<(Matcher, Fault)>,
    /// Limits the refusals to the effects with these indexes in the journal.
    pub(crate) refusals_among: Option<Range<usize>>,
    /// The journal index of an effect that is performed, but whose reply is lost.
    pub(crate) lost_reply: Option<usize>,
    /// The error that a lost SSH reply gives. The default is `Unreachable`.
    pub(crate) ssh_loss: Option<RemoteError>,
    /// A condition and an action. The action runs once, as soon as the condition holds, even in the
    /// middle of a reconcile.
    pub(crate) one_shot_hook: Option<OneShotHook>,
    pub(crate) chaos: Option<Chaos>,
    /// A log of the injected faults and the hosts' state changes.
    pub(crate) trace: Vec<(Timestamp, String)>,
    /// While this is `Some`, each crash point adds a copy of the world as it would be after a crash
    /// at that point.
    pub(super) crash_snapshots: Option<Vec<World>>,
}

impl Faults {
    /// Makes the matching effects fail without being performed, until [`Self::clear`].
    pub(crate) fn refuse(&mut self, effects: Matcher, fault: Fault) {
        self.refusals.push((effects, fault));
    }

    pub(crate) fn clear(&mut self) {
        self.refusals.clear();
    }

    pub(super) fn refusal(&self, effect: &Effect, number: usize) -> Option<Fault> {
        let (_, fault) = self.refusals.iter().find(|(matches, _)| matches(effect))?;
        self.refusals_among.as_ref().is_none_or(|it| it.contains(&number)).then(|| fault.clone())
    }
}

impl World {
    /// Takes a crash snapshot, if they are being collected. Called after each write and each effect
    /// that changes something: a crash anywhere else leaves the same state as the previous
    /// snapshot.
    pub(super) fn crash_point(&mut self) {
        let Some(mut crash_snapshots) = self.faults.crash_snapshots.take() else { return };
        let mut snapshot = self.clone();
        snapshot.restart_operator();
        crash_snapshots.push(snapshot);
        self.faults.crash_snapshots = Some(crash_snapshots);
    }
}
