//! Computes a run's memory limit, and checks that the machine has that much available.

use std::fs;

use anyhow::{Context, Result, ensure};

use super::scenarios::Scenario;

/// Memory for the management cluster, the simulator and the mirror. This size and the next two are
/// about a quarter above what was measured.
const BASE_MIB: u64 = 4096;
/// Memory per node. Most of it holds the node's disk, which is on a tmpfs.
const NODE_MIB: u64 = 768;
/// Additional memory per control plane node.
const CONTROL_PLANE_MIB: u64 = 1536;

/// The most that a run of these scenarios may use, in MiB. Fails unless that much is available.
pub(super) fn allowance(scenarios: &[Scenario]) -> Result<u64> {
    let needed = needed(scenarios);
    ensure_available(needed, &fs::read_to_string("/proc/meminfo")?)?;
    Ok(needed)
}

fn needed(scenarios: &[Scenario]) -> u64 {
    let clusters = scenarios
        .iter()
        .map(|it| it.plan())
        .map(|plan| plan.nodes as u64 * NODE_MIB + plan.control_planes as u64 * CONTROL_PLANE_MIB);
    BASE_MIB + clusters.sum::<u64>()
}

fn ensure_available(needed: u64, meminfo: &str) -> Result<()> {
    let available = meminfo.lines().find_map(|line| {
        line.strip_prefix("MemAvailable:")?.strip_suffix("kB")?.trim().parse::<u64>().ok()
    });
    let available = available.context("/proc/meminfo has no MemAvailable")? / 1024;
    ensure!(
        available >= needed,
        "this run needs {needed} MiB of memory, and {available} MiB are available: \
         free some, or run one scenario at a time"
    );
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_is_refused_unless_all_that_it_may_use_is_available() {
        let meminfo = "MemTotal:  9999999 kB\nMemFree:  1024 kB\nMemAvailable:  2097152 kB\n";
        ensure_available(2048, meminfo).unwrap();
        let error = ensure_available(2049, meminfo).unwrap_err().to_string();
        assert!(error.contains("needs 2049 MiB of memory, and 2048 MiB are available"), "{error}");
        assert!(ensure_available(1, "MemTotal:  9999999 kB\n").is_err());
    }
}
