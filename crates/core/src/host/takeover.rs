//! The first step of a host that CAPH has left. Its adopted state is saved together with that
//! step's result, so that a fleet costs two writes for each host.

use crate::prelude::*;
use crate::rules::hosts::holders::consumer;

/// Turns a step of the `adopted` host into a step of the `stored` one.
pub(super) fn first_step(
    stored: &HetznerBareMetalHost,
    mut step: Step<HetznerBareMetalHost>,
    adopted: &HetznerBareMetalHost,
) -> Step<HetznerBareMetalHost> {
    let only_reads = match &step.next {
        Next::Perform(effect) => effect.only_reads(),
        Next::ReadSecret(_) => true,
        Next::Again | Next::WakeAt(_) | Next::Idle => false,
    };
    if only_reads && step.object == *adopted {
        return Step { object: stored.clone(), ..step };
    }
    // Of the routine events, publish only one, and only for a host that is in use.
    step.events.iter_mut().for_each(|it| it.log_only |= it.reason == reason::STATE_CHANGED);
    let message = "The host's state is read from CAPH's spec.status.";
    let log_only = consumer(stored).is_none();
    step.events.insert(0, Event { log_only, ..Event::normal(reason::TAKEN_OVER, message) });
    step
}
