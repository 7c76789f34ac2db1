//! What the operator knows of Robot's logins.

use hetzner_robot::limits::LimitsApi;
use hetzner_robot::{Credentials, Memory, Robot};
use ironherd_api::names::{LEDGER, LEDGER_KEY};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::core::v1::Secret;

use super::logins::Standing;
use crate::doctor::installation::find_named;
use crate::kubernetes::Kubernetes;

/// How long Robot is assumed to count a failed login, as by the operator.
const WINDOW: SignedDuration = SignedDuration::from_hours(1);

/// The ledgers of all operators in the cluster, which may well share one address.
pub(crate) struct Ledger {
    /// It sends nothing. Its guard says what the operator's would.
    guard: Robot,
    /// Why one could not be read.
    pub(super) trouble: Option<String>,
}

impl Ledger {
    /// `guard` must be isolated.
    pub(crate) fn new(guard: Robot) -> Self {
        Self { guard, trouble: None }
    }

    pub(crate) async fn read(&mut self, kubernetes: &Kubernetes) {
        let secrets = find_named::<Secret>(kubernetes, LEDGER).await.map(|(found, _)| found);
        self.trouble = secrets.as_ref().err().map(|error| format!("{error:#}"));
        for secret in secrets.unwrap_or_default() {
            let json = secret.data.unwrap_or_default().remove(LEDGER_KEY).unwrap_or_default();
            match serde_json::from_slice::<Memory>(&json.0) {
                Ok(memory) => self.guard.restore(&memory),
                Err(_) => self.trouble = Some(format!("the Secret {LEDGER} is damaged")),
            }
        }
    }

    pub(super) fn standing(&self, credentials: &Credentials) -> Standing {
        let memory = self.guard.memory(&[]);
        let still_counts = |failure: Timestamp| failure.duration_until(Timestamp::now()) < WINDOW;
        if memory.has_rejected(credentials) {
            Standing::Rejected
        } else if self.guard.client(credentials.clone()).login_refusal().is_some() {
            Standing::HeldBack
        } else if memory.has_accepted(credentials) {
            Standing::Accepted
        } else if memory.last_failed_login().is_some_and(still_counts) {
            // The operator would not know of a second failure, and could add the third.
            Standing::HeldBack
        } else if self.trouble.is_some() {
            Standing::Unseen
        } else {
            Standing::Unknown
        }
    }
}
