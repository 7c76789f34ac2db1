//! Faults at random: at each point of a reconcile, the operator may crash and somebody may meddle.

use std::fmt::Display;

use ironherd_api::remote::RemoteError;
use ironherd_core::effect::{Effect, Fault};

use super::operator::Cut;
use super::{World, seconds};

/// The chances are in thousandths.
#[derive(Clone, Copy)]
pub(crate) struct Chaos {
    pub(crate) crashes: usize,
    pub(crate) lost_replies: usize,
    pub(crate) refusals: usize,
    pub(crate) meddling: usize,
    pub(crate) meddle: fn(&mut World),
}

impl World {
    /// Adds a line to what a failure shows.
    pub(crate) fn trace(&mut self, what: impl Display) {
        self.faults.trace.push((self.now, what.to_string()));
    }

    /// Precedes and follows every write and every effect. An error ends the reconcile.
    pub(super) fn risk(&mut self, point: &str) -> Result<(), Cut> {
        if let Some((_, deed)) = self.faults.ambush.filter(|(is_time, _)| is_time(self)) {
            self.faults.ambush = None;
            deed(self);
            self.update_nodes();
        }
        if let Some(chaos) = self.befalls(|chaos| chaos.meddling) {
            // More objects make more points, so each deed makes the next less likely.
            self.faults.chaos = Some(Chaos { meddling: chaos.meddling * 3 / 4, ..chaos });
            (chaos.meddle)(self);
        }
        if self.befalls(|chaos| chaos.crashes).is_some() {
            let downtime = [0, 0, 1, 15, 200][self.random.below(5)];
            self.trace(format_args!("crash {point}, for {downtime} s"));
            self.stop_operator_for(seconds(downtime));
            return Err(Cut::Crash);
        }
        Ok(())
    }

    pub(super) fn loses_reply(&mut self) -> bool {
        let is_lost = self.befalls(|chaos| chaos.lost_replies).is_some();
        if is_lost {
            self.trace("a reply is lost");
        }
        is_lost
    }

    pub(super) fn random_refusal(&mut self, effect: &Effect) -> Option<Fault> {
        let is_hetzners =
            matches!(effect, Effect::Robot(..) | Effect::WithdrawKey(_) | Effect::Cloud(..));
        let is_ssh = matches!(effect, Effect::Ssh(_));
        self.befalls(|chaos| if is_hetzners || is_ssh { chaos.refusals } else { 0 })?;
        let fault = match (is_ssh, self.random.below(5)) {
            (true, 0..2) => Fault::Remote(RemoteError::Unreachable),
            (true, _) | (_, 0) => Fault::Own("the operator is out of open files".into()),
            (false, 1..3) => Fault::Throttled(self.now + seconds(90)),
            (false, _) => Fault::Unavailable("Hetzner is down".into()),
        };
        self.trace(&fault);
        Some(fault)
    }

    fn befalls(&mut self, chance: impl FnOnce(&Chaos) -> usize) -> Option<Chaos> {
        self.faults.chaos.filter(|chaos| self.random.below(1000) < chance(chaos))
    }
}
