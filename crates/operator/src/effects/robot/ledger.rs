//! Stores the Robot client's failed logins and quota usage in a Secret, so that they survive a
//! restart or a change of leader.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use hetzner_robot::limits::Quota;
use hetzner_robot::{Memory, Robot};
use ironherd_api::names::{LEDGER as NAME, LEDGER_KEY as MEMORY};
use ironherd_core::lookup::Key;
use k8s_openapi::api::core::v1::Secret;
use tokio::sync::Mutex;
use tokio::time::{sleep, timeout};
use tracing::warn;

use crate::kubernetes::{Kubernetes, data_of};
use crate::leader::Fence;

/// The quotas so small that each call updates the Secret. Usage of the other quotas is saved along
/// with those updates.
const SCARCE: &[Quota] = &[Quota::ResetWrite];

const RETRY: Duration = Duration::from_secs(5);
/// How long a reconcile or a shutdown waits for the Secret to be written.
const STORE_TIMEOUT: Duration = Duration::from_secs(5);

pub(crate) struct Ledger {
    robot: Robot,
    kubernetes: Kubernetes,
    key: Key,
    fence: Fence,
    /// The stored state, limited to the [`SCARCE`] quotas, for detecting changes. `None` until this
    /// replica becomes the leader and reads the Secret.
    stored: Mutex<Option<Memory>>,
}

impl Ledger {
    pub(crate) fn new(
        robot: Robot,
        kubernetes: Kubernetes,
        namespace: &str,
        fence: Fence,
    ) -> Arc<Self> {
        Arc::new(Self {
            robot,
            kubernetes,
            key: Key::new(namespace, NAME),
            fence,
            stored: Mutex::default(),
        })
    }

    /// Loads the last leader's state, and starts a task that saves changes. Must finish before the
    /// first call to Robot.
    pub(crate) async fn open(self: &Arc<Self>) {
        while let Err(error) = self.restore().await {
            warn!(error = format!("{error:#}"), "cannot read the Secret {NAME}");
            sleep(RETRY).await;
        }
        *self.stored.lock().await = Some(self.robot.memory(SCARCE));

        // Save each call as soon as it starts, in case the process dies before it ends.
        let (ledger, mut changes) = (self.clone(), self.robot.watch_memory(SCARCE));
        tokio::spawn(async move {
            loop {
                changes.changed().await;
                while let Err(error) = ledger.store(false).await {
                    warn!(error = format!("{error:#}"), "cannot write the Secret {NAME}");
                    sleep(RETRY).await;
                }
            }
        });
    }

    /// Waits briefly until a rejected login or a reset is saved. The background task retries if
    /// this fails.
    pub(crate) async fn catch_up(&self) {
        let _ = timeout(STORE_TIMEOUT, self.store(false)).await;
    }

    /// Saves the usage of all quotas, for the next leader.
    pub(crate) async fn close(&self) {
        let _ = timeout(STORE_TIMEOUT, self.store(true)).await;
    }

    async fn restore(&self) -> Result<()> {
        let data = self.kubernetes.get::<Secret>(&self.key).await?.map(data_of).unwrap_or_default();
        match data.expose().get(MEMORY).map(|json| serde_json::from_slice(json)) {
            Some(Ok(memory)) => self.robot.restore(&memory),
            Some(Err(_)) => warn!("the Secret {NAME} is damaged, and will be replaced"),
            None => {}
        }
        Ok(())
    }

    async fn store(&self, always: bool) -> Result<()> {
        let mut stored = self.stored.lock().await;
        let scarce = self.robot.memory(SCARCE);
        if stored.as_ref().is_some_and(|stored| always || *stored != scarce) {
            let json = serde_json::to_vec(&self.robot.memory(Quota::ALL))?;
            let data = [(MEMORY, json)].into_iter().collect();
            self.fence.guard(self.kubernetes.write_secret(&self.key, &data, None, false)).await?;
            *stored = Some(scarce);
        }
        Ok(())
    }
}
