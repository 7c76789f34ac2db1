//! Reads the operator's ledger: the Secret that records which Robot logins worked or failed.

use hetzner_robot::limits::LimitsApi;
use hetzner_robot::{Credentials, Memory, Robot};
use ironherd_api::names::{LEDGER, LEDGER_KEY};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;

use super::logins::LoginState;
use crate::doctor::installation::find_named;
use crate::kubernetes::Kubernetes;

/// How long Robot is assumed to count a failed login. The operator assumes the same.
const WINDOW: SignedDuration = SignedDuration::from_hours(1);

/// The merged ledgers of all operators in the cluster, since they may share one source address.
pub(crate) struct Ledger {
    /// Holds the restored ledgers, to tell which logins the operator would block. Sends no
    /// requests.
    guard: Robot,
    /// Why a ledger could not be read.
    pub(super) read_error: Option<String>,
}

impl Ledger {
    /// `guard` must be built with `isolated()`, so that it shares no state with other clients.
    pub(crate) fn new(guard: Robot) -> Self {
        Self { guard, read_error: None }
    }

    pub(crate) async fn read(&mut self, kubernetes: &Kubernetes) {
        let secrets = find_named::<Secret>(kubernetes, LEDGER).await.map(|(found, _)| found);
        self.read_error = secrets.as_ref().err().map(|error| format!("{error:#}"));
        for secret in secrets.unwrap_or_default() {
            let json = secret.data.unwrap_or_default().remove(LEDGER_KEY).unwrap_or_default();
            match serde_json::from_slice::<Memory>(&json.0) {
                Ok(memory) => self.guard.restore(&memory),
                Err(_) => self.read_error = Some(format!("the Secret {LEDGER} is damaged")),
            }
        }
    }

    pub(super) fn state(&self, credentials: &Credentials) -> LoginState {
        let memory = self.guard.memory(&[]);
        let still_counts = |failure: Timestamp| failure.duration_until(Timestamp::now()) < WINDOW;
        if memory.has_rejected(credentials) {
            LoginState::Rejected
        } else if self.guard.client(credentials.clone()).login_refusal().is_some() {
            LoginState::HeldBack
        } else if memory.has_accepted(credentials) {
            LoginState::Accepted
        } else if memory.last_failed_login().is_some_and(still_counts) {
            // If this login failed too, the operator would not know, and could cause the third
            // failure, which blocks the address.
            LoginState::HeldBack
        } else if self.read_error.is_some() {
            LoginState::Unseen
        } else {
            LoginState::Unknown
        }
    }
}
