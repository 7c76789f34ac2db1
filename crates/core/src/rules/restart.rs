//! The one routine that restarts a server: by a reset, by its power button or over SSH.
//!
//! A restart is not safe to repeat. So it is counted, the count is saved, and only then is it sent.
//! A crash can therefore lose a restart, but never add one. The next step reads the outcome, and
//! undoes the count if the restart was not sent.

use crate::prelude::*;
use crate::rules::robot::Account;

/// How a lifecycle counts its restarts.
pub(crate) struct Restarts<K> {
    /// The stored count.
    pub(crate) count: fn(&mut K) -> Option<&mut i32>,
    /// Whether a reboot over SSH counts too.
    pub(crate) counts_ssh: bool,
    /// Whether to undo the count after [`Delivery::ApiFailed`], which risks one more restart.
    pub(crate) refunds_api_failure: bool,
}

/// Whether a restart has reached the server.
#[derive(Clone, Copy)]
pub(crate) enum Delivery<'a> {
    /// It was carried out, or may have been. A reboot can cut the connection that would confirm it.
    Sent,
    /// Robot has answered with an internal error. The server may have been reset anyway.
    ApiFailed,
    /// It has not reached the server, and can be retried.
    NotSent(&'a Fault),
    /// Hetzner has refused it for this server.
    Refused(&'a Fault),
}

impl<K: Kind> Restarts<K> {
    /// Counts a restart and ends the step with it.
    pub(crate) fn send(&self, draft: &mut Draft<'_, K>, restart: Effect) -> Flow<Progress> {
        if self.counts(&restart) {
            self.add(draft, 1);
        }
        draft.send_once::<()>(restart).map(|_| Progress::Advanced)
    }

    /// This stage's counted restart, with its delivery. Undoes the count if it was not sent. After
    /// `Some`, the caller must end the stage, or the next step would undo the count again.
    pub(crate) fn settle<'a>(
        &self,
        draft: &mut Draft<'a, K>,
    ) -> Option<(&'a Effect, Delivery<'a>)> {
        let (restart, outcome) = draft.seen.latest(|it| is_restart(it) && self.counts(it))?;
        let delivery = match outcome {
            Err(
                fault @ (Fault::Throttled(_)
                | Fault::Unauthorized(_)
                | Fault::Unavailable(_)
                | Fault::Conflict
                | Fault::Own(_)
                | Fault::Remote(RemoteError::Denied | RemoteError::HostKeyChanged)),
            ) => Delivery::NotSent(fault),
            Ok(_) | Err(Fault::Unknown(_) | Fault::Remote(_)) => Delivery::Sent,
            Err(Fault::ApiFailed(_)) => Delivery::ApiFailed,
            Err(fault @ (Fault::Refused(_) | Fault::NotOffered(_) | Fault::ServerNotFound)) => {
                Delivery::Refused(fault)
            }
        };
        match delivery {
            Delivery::NotSent(_) => self.add(draft, -1),
            Delivery::ApiFailed if self.refunds_api_failure => self.add(draft, -1),
            Delivery::Sent | Delivery::ApiFailed | Delivery::Refused(_) => {}
        }
        Some((restart, delivery))
    }

    fn counts(&self, restart: &Effect) -> bool {
        self.counts_ssh || !matches!(restart, Effect::Ssh(_))
    }

    pub(crate) fn add(&self, draft: &mut Draft<'_, K>, restarts: i32) {
        if let Some(count) = (self.count)(&mut draft.object) {
            *count = count.saturating_add(restarts);
        }
    }
}

/// The operator's error, if one has kept this stage's reboot over SSH from being sent.
pub(crate) fn unsent_ssh_reboot(draft: &Draft<'_, impl Kind>) -> Option<NotReady> {
    match draft.seen.latest(is_restart)? {
        (Effect::Ssh(_), Err(fault @ Fault::Own(_))) => Some(draft.operator_error(fault)),
        _ => None,
    }
}

/// The ID of the boot that an installed system is in. `None` if the system does not answer, and so
/// cannot be rebooted over SSH.
pub(crate) fn current_boot(draft: &Draft<'_, impl Kind>, system: &Pinned) -> Flow<Option<Word>> {
    let greeting = draft.ssh_retrying::<Greeting>(SshCall::Identify(system.clone()))?;
    Ok(greeting.ok().map(|greeting| greeting.boot_id))
}

/// The resets that Robot offers for a server. It has none if it lacks the feature.
pub(crate) fn reset_options(
    draft: &Draft<'_, impl Kind>,
    account: &Account<'_>,
    server: u32,
) -> Flow<Result<ResetOptions, Fault>> {
    Ok(match draft.call(account.effect(RobotCall::ResetOptions(server)))? {
        Err(Fault::NotOffered(_)) => Ok(ResetOptions::new(Vec::new(), false)),
        result => result,
    })
}

pub(crate) fn is_restart(effect: &Effect) -> bool {
    matches!(
        effect,
        Effect::Robot(_, RobotCall::Reset(..))
            | Effect::Ssh(SshCall::RebootSystem(..))
            | Effect::Cloud(_, CloudCall::Power(..))
    )
}
