//! Calls to Robot through a cluster's account, and what their faults mean.

pub(crate) mod host_key;
pub(crate) mod reset_queue;

use ironherd_api::secret_ref::HetznerSecretRef;

use crate::prelude::*;
use crate::rules::secrets;

/// A cluster's Robot account, with the login for it.
#[derive(Clone)]
pub(crate) struct Account<'a> {
    pub(crate) cluster: &'a str,
    pub(crate) secret: &'a HetznerSecretRef,
    pub(crate) login: RobotLogin,
}

impl<'a> Account<'a> {
    pub(crate) fn of(draft: &Draft<'_, impl Kind>, cluster: WorkloadCluster<'a>) -> Flow<Self> {
        Self::named(draft, cluster.name, cluster.hetzner)
    }

    /// The account of a HetznerCluster. Messages call its cluster `name`.
    pub(crate) fn named(
        draft: &Draft<'_, impl Kind>,
        name: &'a str,
        cluster: &'a HetznerCluster,
    ) -> Flow<Self> {
        let secret = &cluster.spec.hetzner_secret_ref;
        Ok(Self { cluster: name, secret, login: secrets::robot_login(draft, secret)? })
    }

    /// Calls Robot. Any fault ends the step, without setting a condition.
    pub(crate) fn call<T: FromReply>(
        &self,
        draft: &Draft<'_, impl Kind>,
        call: RobotCall,
    ) -> Flow<T> {
        draft.call(self.effect(call))?.map_err(|fault| self.explain(draft, &fault).into())
    }

    pub(crate) fn effect(&self, call: RobotCall) -> Effect {
        Effect::Robot(self.login.clone(), call)
    }

    pub(crate) fn explain(&self, draft: &Draft<'_, impl Kind>, fault: &Fault) -> NotReady {
        match fault {
            Fault::Unauthorized(probe_at) => {
                let HetznerSecretRef { name, key, .. } = self.secret;
                let message = format!(
                    "Robot rejects the login in keys {:?} and {:?} of Secret {name:?}. It must be \
                     that of a webservice user. Correcting the Secret takes effect at once.",
                    key.hetzner_robot_user, key.hetzner_robot_password
                );
                NotReady::new(reason::CREDENTIALS_REJECTED, message).until(*probe_at)
            }
            Fault::Throttled(until) => {
                let message = format!(
                    "Waiting until about {}, to stay within Robot's limits on requests and on \
                     failed logins.",
                    api_time(*until).0
                );
                NotReady::new(reason::WAITING_FOR_QUOTA, message).until(*until)
            }
            Fault::ServerNotFound => {
                let name = self.cluster;
                let message =
                    format!("The Robot account of cluster {name:?} does not have this server.");
                NotReady::new(reason::SERVER_NOT_FOUND, message)
            }
            Fault::Own(_) => draft.operator_error(fault),
            _ => retry_robot(draft, fault, format!("A call to Robot will be retried: {fault}.")),
        }
    }
}

/// Waits to retry a call to Robot. In an outage it waits half as long: the Robot client then holds
/// most calls back, so an early retry costs no quota.
pub(crate) fn retry_robot(
    draft: &Draft<'_, impl Kind>,
    fault: &Fault,
    message: String,
) -> NotReady {
    let is_outage = matches!(fault, Fault::Unavailable(_) | Fault::Unknown(_));
    let pause = draft.settings.retry_interval() / if is_outage { 2 } else { 1 };
    NotReady::new(reason::ROBOT_ERROR, message).until(later(draft.now, pause))
}

/// Sets `RobotCredentialsAvailable` to `False` if `not_ready` is about them. Returns whether it is.
pub(crate) fn report_bad_credentials(
    draft: &mut Draft<'_, impl Kind>,
    not_ready: &NotReady,
) -> bool {
    use reason::{CREDENTIALS_REJECTED, SECRET_INVALID, SECRET_KEY_MISSING, SECRET_NOT_FOUND};
    let theirs = [CREDENTIALS_REJECTED, SECRET_INVALID, SECRET_KEY_MISSING, SECRET_NOT_FOUND];
    let is_theirs = theirs.contains(&not_ready.reason.as_ref());
    if is_theirs {
        draft.set_false_and_warn(ROBOT_CREDENTIALS_AVAILABLE, not_ready.clone());
    }
    is_theirs
}
