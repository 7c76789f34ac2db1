//! The operator's requests, logins, reboots and CPU time so far. Linux only.

use std::fs;

use anyhow::{Context, Result};
use ironherd_sim::sandbox::Sandbox;

/// Clock ticks per second in `/proc`, which is the same on every common Linux architecture.
const TICKS: f64 = 100.0;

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
    /// Reads the current totals. Logins and reboots are counted only for `servers`.
    pub(super) fn of(sandbox: &Sandbox, servers: impl IntoIterator<Item = u32>) -> Result<Self> {
        let requests = sandbox.control_plane().operator_requests()?;
        let writes = requests.iter().filter(|it| it.is_write()).count();
        let reads = requests.iter().filter(|it| !it.is_write() && it.verb != "watch").count();
        let servers: Vec<_> = servers.into_iter().map(|it| sandbox.hetzner().server(it)).collect();
        let stat = read_proc(sandbox, "stat")?;
        let ticks = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(4);
        Ok(Self {
            reads: reads as f64,
            writes: writes as f64,
            robot_calls: sandbox.hetzner().calls().len() as f64,
            logins: servers.iter().map(|it| it.ssh_logins as f64).sum(),
            reboots: servers.iter().map(|it| (it.resets.len() + it.ssh_reboots) as f64).sum(),
            cpu_seconds: ticks.map(str::parse::<f64>).sum::<Result<f64, _>>()? / TICKS,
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

fn read_proc(sandbox: &Sandbox, file: &str) -> Result<String> {
    let id = sandbox.operator().process_id().context("the operator does not run")?;
    Ok(fs::read_to_string(format!("/proc/{id}/{file}"))?)
}
