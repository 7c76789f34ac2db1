//! What goes wrong between the operator and the rest of the world.

use std::ops::Range;

use ironherd_api::remote::RemoteError;
use ironherd_core::effect::{Effect, Fault};
use jiff::Timestamp;

use super::World;
use super::chaos::Chaos;

pub(crate) type Matcher = fn(&Effect) -> bool;
type Ambush = (fn(&World) -> bool, fn(&mut World));

#[derive(Clone, Default)]
pub(crate) struct Faults {
    refusals: Vec<(Matcher, Fault)>,
    /// Confines the refusals to the effects of these numbers in the journal.
    pub(crate) refusals_among: Option<Range<usize>>,
    /// The number, in the journal, of an effect that is carried out but whose reply is lost.
    pub(crate) lost_reply: Option<usize>,
    /// How SSH reports that loss, if not as silence.
    pub(crate) ssh_loss: Option<RemoteError>,
    /// Once the first holds, the second is done, even in the middle of a reconcile.
    pub(crate) ambush: Option<Ambush>,
    pub(crate) chaos: Option<Chaos>,
    /// What has gone wrong, and what came of it.
    pub(crate) trace: Vec<(Timestamp, String)>,
    /// While this is `Some`, each crash point adds the world that a crash there would leave.
    pub(super) wrecks: Option<Vec<World>>,
}

impl Faults {
    /// Until [`Self::clear`], these effects fail without being carried out.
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
    /// Follows each write and each effect that changes something. A crash anywhere else leaves
    /// the same world as a crash at the point before it.
    pub(super) fn crash_point(&mut self) {
        let Some(mut wrecks) = self.faults.wrecks.take() else { return };
        let mut wreck = self.clone();
        wreck.restart_operator();
        wrecks.push(wreck);
        self.faults.wrecks = Some(wrecks);
    }
}
