//! A provider's requests, logins, reboots and CPU time.

use std::time::Duration;

use anyhow::Result;
use ironherd_sim::sandbox::Sandbox;
use tokio::time::sleep;

use super::process::Process;

const WARM_UP: Duration = Duration::from_mins(1);
/// CAPH's sync period, so that its idle time includes one resync.
const IDLE_MINUTES: u32 = 3;

#[derive(Clone, Copy)]
pub(super) struct Usage {
    pub(super) reads: f64,
    pub(super) writes: f64,
    pub(super) robot_calls: f64,
    pub(super) logins: f64,
    pub(super) reboots: f64,
    pub(super) cpu_seconds: f64,
}

impl Usage {
    /// Reads the operator's totals. Logins and reboots are counted only for `servers`.
    pub(super) fn of(sandbox: &Sandbox, servers: impl IntoIterator<Item = u32>) -> Result<Self> {
        Self::of_process(sandbox, Process::operator(sandbox)?, servers)
    }

    /// What a provider uses in three minutes, after one to warm up.
    pub(super) async fn while_idle(sandbox: &Sandbox, provider: Process) -> Result<Self> {
        sleep(WARM_UP).await;
        let before = Self::of_process(sandbox, provider, [])?;
        sleep(Duration::from_mins(IDLE_MINUTES.into())).await;
        Ok(Self::of_process(sandbox, provider, [])?.since(before))
    }

    /// For the result of [`while_idle`](Self::while_idle).
    pub(super) fn cpu_seconds_a_minute(self) -> f64 {
        self.cpu_seconds / f64::from(IDLE_MINUTES)
    }

    fn of_process(
        sandbox: &Sandbox,
        provider: Process,
        servers: impl IntoIterator<Item = u32>,
    ) -> Result<Self> {
        let requests = sandbox.control_plane().operator_requests()?;
        let writes = requests.iter().filter(|it| it.is_write()).count();
        let reads = requests.iter().filter(|it| !it.is_write() && it.verb != "watch").count();
        let servers: Vec<_> = servers.into_iter().map(|it| sandbox.hetzner().server(it)).collect();
        Ok(Self {
            reads: reads as f64,
            writes: writes as f64,
            robot_calls: sandbox.hetzner().calls().len() as f64,
            logins: servers.iter().map(|it| it.ssh_logins as f64).sum(),
            reboots: servers.iter().map(|it| (it.resets.len() + it.ssh_reboots) as f64).sum(),
            cpu_seconds: provider.cpu_seconds()?,
        })
    }

    pub(super) fn since(self, earlier: Self) -> Self {
        Self {
            reads: self.reads - earlier.reads,
            writes: self.writes - earlier.writes,
            robot_calls: self.robot_calls - earlier.robot_calls,
            logins: self.logins - earlier.logins,
            reboots: self.reboots - earlier.reboots,
            cpu_seconds: self.cpu_seconds - earlier.cpu_seconds,
        }
    }
}
