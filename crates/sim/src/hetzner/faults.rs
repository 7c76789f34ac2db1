//! Injected faults, each triggered by the next call that matches its method and path.

use tokio_util::sync::{CancellationToken, DropGuard};

#[derive(Default)]
pub(crate) struct Faults(Vec<Rule>);

struct Rule {
    method: String,
    path: String,
    fault: Fault,
}

pub(crate) enum Fault {
    Status { status: u16, times: usize },
    Error { status: u16, code: String },
    LoseReply,
    HoldCall(Held),
    HoldReply(Held),
}

/// When a request is intercepted.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Moment {
    /// The request has arrived, but has not been applied.
    Before,
    /// The request has been applied, but its reply has not been sent.
    After,
}

/// A test's handle on a paused call. Dropping it lets the call continue.
#[must_use = "dropping a hold releases the call"]
pub struct Hold {
    reached: CancellationToken,
    _release_on_drop: DropGuard,
}

/// The simulator's side of a [`Hold`].
pub(crate) struct Held {
    reached: CancellationToken,
    released: CancellationToken,
}

impl Faults {
    pub(crate) fn add(&mut self, method: &str, path: &str, fault: Fault) {
        if !matches!(fault, Fault::Status { times: 0, .. }) {
            let path = path.trim_end_matches('/').into();
            self.0.push(Rule { method: method.into(), path, fault });
        }
    }

    pub(crate) fn end_failures(&mut self) {
        self.0.retain(|rule| !matches!(rule.fault, Fault::Status { .. }));
    }

    pub(super) fn take(&mut self, method: &str, path: &str) -> Option<Fault> {
        let index = self.0.iter().position(|rule| rule.matches(method, path))?;
        match &mut self.0[index].fault {
            Fault::Status { status, times: times @ 2.. } => {
                *times -= 1;
                Some(Fault::Status { status: *status, times: 1 })
            }
            _ => Some(self.0.remove(index).fault),
        }
    }
}

impl Rule {
    fn matches(&self, method: &str, path: &str) -> bool {
        let below = path.strip_prefix(&self.path);
        (self.method == "*" || self.method == method)
            && below.is_some_and(|below| below.is_empty() || below.starts_with('/'))
    }
}

impl Hold {
    pub(crate) fn new() -> (Self, Held) {
        let (reached, released) = <(CancellationToken, CancellationToken)>::default();
        let hold =
            Self { reached: reached.clone(), _release_on_drop: released.clone().drop_guard() };
        (hold, Held { reached, released })
    }

    /// Waits until a call is being held.
    pub async fn reached(&self) {
        self.reached.cancelled().await;
    }

    /// Lets the call continue, even if its client has disconnected.
    pub fn release(self) {}
}

impl Held {
    /// Signals that the call is being held, and waits until the test releases it.
    pub(super) async fn released(self) {
        self.reached.cancel();
        self.released.cancelled().await;
    }
}
