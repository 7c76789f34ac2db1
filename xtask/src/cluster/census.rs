//! Counts each server's reboots and installs, to detect unexpected ones.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use ironherd_sim::hetzner::ServerSnapshot;

use super::kubectl::name;
use super::workload::Workload;

/// The cluster's Machines, and the reboots and installs of each of its servers so far.
pub(super) struct Census {
    pub(super) machines: Vec<String>,
    /// Keyed by Robot server number or cloud server ID.
    work: BTreeMap<u32, Work>,
    /// How many cloud servers were ever created, deleted ones included.
    created: usize,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(super) struct Work {
    pub(super) reboots: usize,
    pub(super) installs: usize,
}

/// Checks that creating the cluster took no unnecessary reboot, install or cloud server.
pub(super) async fn prove_first_boots(cluster: &Workload<'_>) -> Result<()> {
    let running = Vec::from_iter(cluster.datacenter.running().await.iter().map(|it| it.number));
    Census::take(cluster).await?.ensure_first_boots(cluster.datacenter.dedicated, &running)?;
    cluster.progress.say("no server had an unnecessary reboot, install or creation");
    Ok(())
}

impl Census {
    pub(super) async fn take(cluster: &Workload<'_>) -> Result<Self> {
        let machines = cluster.outside.list("machines").await?;
        let project = &cluster.datacenter.project;
        let in_cloud = project.contents().servers.into_keys().map(|id| id as u32);
        let work = cluster.datacenter.dedicated.iter().copied().chain(in_cloud).map(|number| {
            let ServerSnapshot { resets, ssh_reboots, installs, .. } =
                cluster.stage.hetzner.server(number);
            (number, Work { reboots: resets.len() + ssh_reboots, installs: installs.len() })
        });
        let mut orders = project.requests();
        orders.retain(|it| it.method == "POST" && it.path == "/servers" && it.status < 300);
        Ok(Self {
            machines: machines.iter().map(|it| name(it).into()).collect(),
            work: work.collect(),
            created: orders.len(),
        })
    }

    /// The number of a dedicated server that was never installed.
    pub(super) fn spare(&self, dedicated: &[u32]) -> Option<u32> {
        dedicated.iter().copied().find(|it| self.work.get(it).is_some_and(|it| it.installs == 0))
    }

    /// Checks the counts of a new cluster. A dedicated server has one reboot into the rescue
    /// system, plus one install and one reboot if it runs a node. A cloud server has none.
    fn ensure_first_boots(&self, dedicated: &[u32], running: &[u32]) -> Result<()> {
        let in_cloud = running.iter().filter(|it| !dedicated.contains(it)).count();
        let before = Self {
            machines: Vec::new(),
            work: self.work.keys().map(|&number| (number, Work::default())).collect(),
            created: in_cloud,
        };
        let expected = dedicated.iter().map(|number| {
            let installs = usize::from(running.contains(number));
            (*number, Work { reboots: 1 + installs, installs })
        });
        self.ensure_changes(&before, &Vec::from_iter(expected))
    }

    /// Checks that exactly `expected` happened since `before`, and nothing to any other server.
    pub(super) fn ensure_changes(&self, before: &Self, expected: &[(u32, Work)]) -> Result<()> {
        let (created, needed) = (self.created, before.created);
        ensure!(created == needed, "{created} cloud servers were created instead of {needed}");
        for (number, now) in &self.work {
            let then =
                before.work.get(number).with_context(|| format!("server {number} is new"))?;
            let done = Work {
                reboots: now.reboots - then.reboots,
                installs: now.installs - then.installs,
            };
            let expected = expected.iter().find(|it| it.0 == *number);
            let expected = expected.map_or_else(Work::default, |it| it.1);
            ensure!(done == expected, "server {number} has had {done:?} instead of {expected:?}");
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Servers from number 1 on, each with its reboots and installs.
    fn census(work: &[(usize, usize)], created: usize) -> Census {
        let work = work.iter().map(|&(reboots, installs)| Work { reboots, installs });
        Census { machines: Vec::new(), work: (1..).zip(work).collect(), created }
    }

    #[test]
    fn a_reboot_too_many_or_of_a_bystander_is_noticed() {
        let before = census(&[(3, 1), (3, 1)], 0);
        let expected = [(1, Work { reboots: 1, installs: 0 })];
        let check =
            |[a, b]: [_; 2]| census(&[(a, 1), (b, 1)], 0).ensure_changes(&before, &expected);
        check([4, 3]).unwrap();
        for wrong in [[3, 3], [5, 3], [4, 4]] {
            assert!(check(wrong).is_err(), "{wrong:?}");
        }
    }

    #[test]
    fn any_detour_on_the_way_to_a_new_cluster_is_noticed() {
        // A dedicated server in use, a spare, and a cloud server.
        let check =
            |work: [_; 3], created| census(&work, created).ensure_first_boots(&[1, 2], &[1, 3]);
        check([(2, 1), (1, 0), (0, 0)], 1).unwrap();
        for (work, created) in [
            ([(3, 1), (1, 0), (0, 0)], 1),
            ([(2, 2), (1, 0), (0, 0)], 1),
            ([(2, 1), (2, 1), (0, 0)], 1),
            ([(2, 1), (1, 0), (1, 0)], 1),
            ([(2, 1), (1, 0), (0, 0)], 2),
        ] {
            assert!(check(work, created).is_err(), "{work:?} {created}");
        }
    }
}
