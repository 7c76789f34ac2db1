//! A process's CPU time and memory, from `/proc`. Linux only.

use std::fs;

use anyhow::{Context, Result};
use ironherd_sim::sandbox::Sandbox;

/// Clock ticks per second in `/proc`, which is the same on every common Linux architecture.
const TICKS: f64 = 100.0;

#[derive(Clone, Copy)]
pub(super) struct Process(pub(super) u32);

impl Process {
    pub(super) fn operator(sandbox: &Sandbox) -> Result<Self> {
        sandbox.operator().process_id().map(Self).context("the operator does not run")
    }

    /// The CPU time so far, with that of the children that have ended.
    pub(super) fn cpu_seconds(self) -> Result<f64> {
        let stat = self.read("stat")?;
        let ticks = stat.rsplit(')').next().unwrap_or_default().split_whitespace().skip(11).take(4);
        Ok(ticks.map(str::parse::<f64>).sum::<Result<f64, _>>()? / TICKS)
    }

    /// The peak resident size, without any child.
    pub(super) fn peak_mebibytes(self) -> Result<f64> {
        self.mebibytes("status", "VmHWM:")
    }

    /// The current memory of the process and its children. A shared page counts once.
    pub(super) fn mebibytes_with_children(self) -> Result<f64> {
        let mut total = self.mebibytes("smaps_rollup", "Pss:")?;
        for thread in fs::read_dir(format!("/proc/{}/task", self.0))? {
            // A thread or a child may end at any moment.
            let children = fs::read_to_string(thread?.path().join("children")).unwrap_or_default();
            let children = children.split_whitespace().filter_map(|id| id.parse().ok()).map(Self);
            total += children.filter_map(|it| it.mebibytes_with_children().ok()).sum::<f64>();
        }
        Ok(total)
    }

    fn mebibytes(self, file: &str, field: &str) -> Result<f64> {
        let text = self.read(file)?;
        let line = text.lines().find_map(|line| line.strip_prefix(field));
        let line = line.with_context(|| format!("{file} has no {field}"))?;
        Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    }

    fn read(self, file: &str) -> Result<String> {
        Ok(fs::read_to_string(format!("/proc/{}/{file}", self.0))?)
    }
}

#[cfg(test)]
mod tests {
    use std::io::Read;
    use std::process::{Command, Stdio};

    use super::*;

    #[test]
    fn the_memory_of_a_child_is_counted() {
        let child = r"text=$(head -c 20000000 /dev/zero | tr '\0' x); echo; read -r _";
        let mut parent = Command::new("sh");
        parent.args(["-c", r#"sh -c "$0"; true"#, child]);
        let mut parent = parent.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        parent.stdout.take().unwrap().read_exact(&mut [0]).unwrap();

        let process = Process(parent.id());
        let sizes = [process.peak_mebibytes().unwrap(), process.mebibytes_with_children().unwrap()];
        parent.wait().unwrap();
        assert_eq!(sizes.map(|it| it > 19.0), [false, true], "{sizes:?}");
    }
}
