//! The cgroups of the run and of each node, created below this process's own cgroups.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use tokio::time::sleep;

const NAME: &str = "ironherd-cluster-test";
/// The default `cpu.shares` of a cgroup, which is also the weight of a single process.
const CPU_SHARES: u32 = 1024;
const REMOVAL_TIMEOUT: Duration = Duration::from_mins(2);

/// One cgroup in each hierarchy.
pub(super) struct Cgroups(Vec<PathBuf>);

impl Cgroups {
    pub(super) fn of_run() -> Result<Self> {
        let read = |name| fs::read_to_string(Path::new("/proc/self").join(name));
        Ok(Self::own(&read("cgroup")?, &read("mounts")?)?.child(NAME))
    }

    fn own(memberships: &str, mounts: &str) -> Result<Self> {
        let mount_point = |controllers: &str| {
            mounts.lines().find_map(|line| match *Vec::from_iter(line.split(' ')) {
                [_, point, "cgroup2", ..] if controllers.is_empty() => Some(point),
                [_, point, "cgroup", options, ..] => {
                    let has = |wanted| options.split(',').any(|option| option == wanted);
                    controllers.split(',').all(has).then_some(point)
                }
                _ => None,
            })
        };
        ensure!(mount_point("memory").is_some(), "the nodes need a machine with cgroup v1");
        let folders = memberships.lines().filter_map(|line| {
            let (controllers, path) = line.split_once(':')?.1.split_once(":/")?;
            Some(Path::new(mount_point(controllers)?).join(path))
        });
        Ok(Self(folders.collect()))
    }

    pub(super) fn child(&self, name: &str) -> Self {
        Self(self.0.iter().map(|folder| folder.join(name)).collect())
    }

    pub(super) fn folders(&self) -> &[PathBuf] {
        &self.0
    }

    pub(super) fn create_for_run(&self, memory_mib: u64) -> Result<()> {
        self.create()?;
        self.set_cpu_weight(8)?;
        // If the run exceeds the limit, the kernel kills only the run's own processes.
        self.set("memory.use_hierarchy", "1")?;
        self.set("memory.limit_in_bytes", &format!("{memory_mib}M"))?;
        // Nodes may create device files for the host's disks, but cannot open them.
        self.set("devices.deny", "b *:* rw")
    }

    pub(super) fn create(&self) -> Result<()> {
        for folder in &self.0 {
            fs::create_dir(folder)
                .with_context(|| format!("cannot create {}", folder.display()))?;
            // A new cpuset is empty, and accepts no process until it has CPUs and memory nodes.
            for name in ["cpuset.cpus", "cpuset.mems"] {
                if let Ok(inherited) = fs::read(folder.with_file_name(name)) {
                    fs::write(folder.join(name), inherited)?;
                }
            }
        }
        Ok(())
    }

    /// Gives these cgroups `times` the default CPU weight.
    pub(super) fn set_cpu_weight(&self, times: u32) -> Result<()> {
        self.set("cpu.shares", &(times * CPU_SHARES).to_string())
    }

    /// Moves this process into these cgroups.
    pub(super) fn enter(&self) -> Result<()> {
        Ok(self.0.iter().try_for_each(|folder| fs::write(folder.join("cgroup.procs"), "0"))?)
    }

    fn set(&self, name: &str, value: &str) -> Result<()> {
        let file = self.0.iter().map(|folder| folder.join(name)).find(|file| file.exists());
        let file = file.with_context(|| format!("no cgroup has {name}"))?;
        fs::write(&file, value).with_context(|| format!("cannot write {}", file.display()))
    }

    /// Removes the cgroups, retrying until their processes have exited. The caller must kill those.
    pub(super) async fn remove(&self) -> Result<()> {
        let deadline = Instant::now() + REMOVAL_TIMEOUT;
        loop {
            // Try every hierarchy even if one fails, so that the freezer hierarchy is always
            // thawed.
            let outcomes = Vec::from_iter(self.0.iter().map(|folder| remove_tree(folder)));
            let outcome: Result<()> = outcomes.into_iter().collect();
            if outcome.is_ok() || Instant::now() > deadline {
                return outcome;
            }
            sleep(Duration::from_millis(100)).await;
        }
    }
}

fn remove_tree(folder: &Path) -> Result<()> {
    let Ok(entries) = fs::read_dir(folder) else { return Ok(()) };
    // runc freezes a container for a moment, and a frozen process cannot die.
    let state = folder.join("freezer.state");
    if state.exists() {
        fs::write(state, "THAWED")?;
    }
    let children = entries.flatten().map(|entry| entry.path()).filter(|path| path.is_dir());
    Vec::from_iter(children.map(|child| remove_tree(&child)))
        .into_iter()
        .collect::<Result<()>>()?;
    fs::remove_dir(folder).with_context(|| format!("cannot remove {}", folder.display()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const UNIFIED: &str = "cgroup2 /cg/unified cgroup2 rw,relatime 0 0\n";

    #[test]
    fn each_mounted_hierarchy_gets_a_child_of_our_own_cgroup() {
        let mounts = format!(
            "cgroup /cg/cpuset cgroup rw,cpuset 0 0\n\
             cgroup /cg/cpu,cpuacct cgroup rw,cpu,cpuacct 0 0\n\
             cgroup /cg/memory cgroup rw,memory 0 0\n\
             cgroup /cg/systemd cgroup rw,name=systemd 0 0\n{UNIFIED}"
        );
        let memberships = "4:pids:/\n3:name=systemd:/\n2:memory:/a/b:c\n1:cpu,cpuacct:/\n0::/d\n";
        let cgroups = Cgroups::own(memberships, &mounts).unwrap().child("x");
        let expected = ["systemd/x", "memory/a/b:c/x", "cpu,cpuacct/x", "unified/d/x"];
        assert_eq!(cgroups.folders(), expected.map(|it| Path::new("/cg").join(it)));
    }

    #[test]
    fn a_machine_with_only_cgroup_v2_is_refused() {
        let error = Cgroups::own("0::/\n", UNIFIED).err().unwrap();
        assert!(error.to_string().contains("cgroup v1"));
    }
}
