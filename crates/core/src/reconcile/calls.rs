//! Calls to the management cluster and over SSH, and what their faults mean.

use crate::prelude::*;

const SSH_TRIES: usize = 3;

impl<K: Kind> Draft<'_, K> {
    /// Calls the management cluster. Any fault ends the step, and the call is retried later.
    pub(crate) fn kubernetes<T: FromReply>(&self, call: KubernetesCall) -> Flow<T> {
        self.call(Effect::Kubernetes(call))?.map_err(|fault| self.kubernetes_error(&fault).into())
    }

    /// Updates another object. Always returns a reason to wait: `Saving` until the update is
    /// observed, or the error until it is retried.
    pub(crate) fn update(&self, call: KubernetesCall) -> Flow<NotReady> {
        Ok(match self.send_once(Effect::Kubernetes(call))? {
            Ok(()) | Err(Fault::Conflict) => {
                self.poll(reason::SAVING, "Waiting for a change to another object.")
            }
            Err(fault) => self.kubernetes_error(&fault),
        })
    }

    pub(crate) fn kubernetes_error(&self, fault: &Fault) -> NotReady {
        let message = format!("A call to the management cluster will be retried: {fault}.");
        self.retry(reason::KUBERNETES_ERROR, message)
    }

    /// Runs a command on a server.
    pub(crate) fn ssh<T: FromReply>(&self, call: SshCall) -> Flow<Result<T, RemoteError>> {
        self.server_errors_only(self.call(Effect::Ssh(call))?)
    }

    /// Runs a read-only command, with up to three tries. Use it where no answer leads to a reset or
    /// a failure, which one lost connection must not cause.
    pub(crate) fn ssh_retrying<T: FromReply>(&self, call: SshCall) -> Flow<Result<T, RemoteError>> {
        let read = Effect::Ssh(call.clone());
        match self.ssh(call)? {
            Err(RemoteError::Unreachable) if self.count_reads(&read) < SSH_TRIES => {
                Err(Halt::Perform(Box::new(read)))
            }
            answer => Ok(answer),
        }
    }

    /// Returns errors that the server has caused, and ends the step on any other. A caller may
    /// react with a reset, so it must never see an error of the operator itself.
    pub(crate) fn server_errors_only<T>(
        &self,
        result: Result<T, Fault>,
    ) -> Flow<Result<T, RemoteError>> {
        match result {
            Ok(reply) => Ok(Ok(reply)),
            Err(Fault::Remote(error)) if !matches!(error, RemoteError::Local(_)) => Ok(Err(error)),
            Err(fault) => Err(self.operator_error(&fault).into()),
        }
    }

    pub(crate) fn operator_error(&self, fault: &Fault) -> NotReady {
        let message = format!("The operator cannot work until this is fixed: {fault}.");
        self.retry(reason::OPERATOR_ERROR, message)
    }
}
