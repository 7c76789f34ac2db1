//! Calls to Robot through a cluster's account, and what their faults mean.

use ironherd_api::conditions::{ROBOT_CREDENTIALS_AVAILABLE, reason};
use ironherd_api::secret_ref::HetznerSecretRef;

use crate::draft::{Draft, stored};
use crate::effect::{Effect, Fault, FromReply, RobotCall, RobotLogin};
use crate::flow::{Flow, Stall};
use crate::kind::Kind;
use crate::observed::WorkloadCluster;
use crate::secrets;

/// A cluster's way into Robot.
#[derive(Clone)]
pub(crate) struct Account<'a> {
    pub(crate) cluster: &'a str,
    pub(crate) secret: &'a HetznerSecretRef,
    pub(crate) login: RobotLogin,
}

impl<'a> Account<'a> {
    pub(crate) fn of<K: Kind>(draft: &Draft<'_, K>, cluster: WorkloadCluster<'a>) -> Flow<Self> {
        let secret = &cluster.hetzner.spec.hetzner_secret_ref;
        Ok(Self { cluster: cluster.name, secret, login: secrets::robot_login(draft, secret)? })
    }

    /// Makes a call and stalls on any fault, without touching a condition.
    pub(crate) fn call<K: Kind, T: FromReply>(
        &self,
        draft: &Draft<'_, K>,
        call: RobotCall,
    ) -> Flow<T> {
        draft.ask(self.effect(call))?.map_err(|fault| self.explain(draft, &fault).into())
    }

    pub(crate) fn effect(&self, call: RobotCall) -> Effect {
        Effect::Robot(self.login.clone(), call)
    }

    pub(crate) fn explain<K: Kind>(&self, draft: &Draft<'_, K>, fault: &Fault) -> Stall {
        match fault {
            Fault::Unauthorized(probe_at) => {
                let HetznerSecretRef { name, key, .. } = self.secret;
                let message = format!(
                    "Robot rejects the login in keys {:?} and {:?} of Secret {name:?}. It must be \
                     that of a webservice user. Correcting the Secret takes effect at once.",
                    key.hetzner_robot_user, key.hetzner_robot_password
                );
                Stall::new(reason::CREDENTIALS_REJECTED, message).until(*probe_at)
            }
            Fault::Throttled(until) => {
                let message = format!(
                    "Waiting until about {}, to stay within Robot's limits on requests and on \
                     failed logins.",
                    stored(*until).0
                );
                Stall::new(reason::WAITING_FOR_QUOTA, message).until(*until)
            }
            Fault::ServerNotFound => {
                let message = format!(
                    "The Robot account of cluster {:?} does not have this server.",
                    self.cluster
                );
                Stall::new(reason::SERVER_NOT_FOUND, message)
            }
            Fault::Own(_) => draft.operator_error(fault),
            _ => draft.retry_robot(fault, format!("A call to Robot will be repeated: {fault}.")),
        }
    }
}

/// Shows on the object if `stall` is the fault of the Robot credentials, and says whether it is.
pub(crate) fn blame_credentials<K: Kind>(draft: &mut Draft<'_, K>, stall: &Stall) -> bool {
    use reason::{CREDENTIALS_REJECTED, SECRET_INVALID, SECRET_KEY_MISSING, SECRET_NOT_FOUND};
    let theirs = [CREDENTIALS_REJECTED, SECRET_INVALID, SECRET_KEY_MISSING, SECRET_NOT_FOUND];
    let is_theirs = theirs.contains(&stall.reason.as_ref());
    if is_theirs {
        draft.complain(ROBOT_CREDENTIALS_AVAILABLE, stall.clone());
    }
    is_theirs
}
