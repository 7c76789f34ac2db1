//! Backs up and restores etcd. A restore does not bump the revision, so resource versions go back.

use std::{fs, path::PathBuf};

use anyhow::{Result, ensure};
use tokio::process::Command;

use super::{ControlPlane, ETCD_DATA, spawn_etcd};

/// A copy of etcd's data.
pub struct Backup(PathBuf);

impl ControlPlane {
    /// Pauses etcd and copies its data folder, because the envtest release has no `etcdctl`.
    pub async fn back_up(&self) -> Result<Backup> {
        const SCRIPT: &str =
            r#"kill -s STOP "$0"; cp -R "$1" "$2"; copied=$?; kill -s CONT "$0"; exit $copied"#;
        let processes = self.processes.lock().await;
        let copy = self.scratch.path().join(format!("backup-{:08x}", rand::random::<u32>()));
        let mut shell = Command::new("/bin/sh");
        shell.args(["-c", SCRIPT, &processes.etcd.id().to_string()]);
        let status = shell.arg(self.scratch.path().join(ETCD_DATA)).arg(&copy).status().await?;
        ensure!(status.success(), "cannot copy etcd's data");
        Ok(Backup(copy))
    }

    /// Stops the API server and etcd, and starts both again on the data of `backup`.
    pub async fn restore(&self, backup: Backup) -> Result<()> {
        let mut processes = self.processes.lock().await;
        processes.apiserver = None;
        processes.etcd.kill();
        let data = self.scratch.path().join(ETCD_DATA);
        fs::remove_dir_all(&data)?;
        fs::rename(backup.0, data)?;
        processes.etcd = spawn_etcd(&self.tools, &self.scratch, self.storage)?;
        drop(processes);
        self.restart_apiserver().await
    }
}
