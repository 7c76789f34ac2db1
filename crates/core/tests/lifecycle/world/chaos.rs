//! Random fault injection: operator crashes, lost replies, refused calls, and disruptions by users
//! or hardware, at any point of a reconcile.

use std::fmt::Display;

use ironherd_api::remote::RemoteError;
use ironherd_core::effect::{Effect, Fault};

use super::operator::Interruption;
use super::{World, seconds};

/// The probability of each kind of fault, in thousandths.
#[derive(Clone, Copy)]
pub(crate) struct Chaos {
    pub(crate) crashes: usize,
    pub(crate) lost_replies: usize,
    pub(crate) refusals: usize,
    pub(crate) disruptions: usize,
    pub(crate) disrupt: fn(&mut World),
}

impl World {
    /// Adds a line to the trace that is printed when a seed fails.
    pub(crate) fn trace(&mut self, what: impl Display) {
        self.faults.trace.push((self.now, what.to_string()));
    }

    /// Injects the faults that are due. Called before and after every write and every effect. An
    /// error ends the reconcile.
    pub(super) fn fault_point(&mut self, point: &str) -> Result<(), Interruption> {
        if let Some((_, action)) = self.faults.one_shot_hook.filter(|(is_time, _)| is_time(self)) {
            self.faults.one_shot_hook = None;
            action(self);
            self.update_nodes();
        }
        if let Some(chaos) = self.roll_for(|chaos| chaos.disruptions) {
            // Each disruption makes the next less likely, because it can add objects, and more
            // objects mean more fault points.
            self.faults.chaos = Some(Chaos { disruptions: chaos.disruptions * 3 / 4, ..chaos });
            (chaos.disrupt)(self);
        }
        if self.roll_for(|chaos| chaos.crashes).is_some() {
            let downtime = [0, 0, 1, 15, 200][self.random.below(5)];
            self.trace(format_args!("crash {point}, for {downtime} s"));
            self.stop_operator_for(seconds(downtime));
            return Err(Interruption::Crash);
        }
        Ok(())
    }

    pub(super) fn loses_reply(&mut self) -> bool {
        let is_lost = self.roll_for(|chaos| chaos.lost_replies).is_some();
        if is_lost {
            self.trace("a reply is lost");
        }
        is_lost
    }

    pub(super) fn random_refusal(&mut self, effect: &Effect) -> Option<Fault> {
        let is_hetzners =
            matches!(effect, Effect::Robot(..) | Effect::WithdrawKey(_) | Effect::Cloud(..));
        let is_ssh = matches!(effect, Effect::Ssh(_));
        self.roll_for(|chaos| if is_hetzners || is_ssh { chaos.refusals } else { 0 })?;
        let fault = match (is_ssh, self.random.below(5)) {
            (true, 0..2) => Fault::Remote(RemoteError::Unreachable),
            (true, _) | (_, 0) => Fault::Own("the operator is out of open files".into()),
            (false, 1..3) => Fault::Throttled(self.now + seconds(90)),
            (false, _) => Fault::Unavailable("Hetzner is down".into()),
        };
        self.trace(&fault);
        Some(fault)
    }

    fn roll_for(&mut self, chance: impl FnOnce(&Chaos) -> usize) -> Option<Chaos> {
        self.faults.chaos.filter(|chaos| self.random.below(1000) < chance(chaos))
    }
}
