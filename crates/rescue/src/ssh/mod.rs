//! [`Remote`] over OpenSSH's client.

mod command;
mod connection;
mod diagnosis;
mod pool;

use std::fmt;
use std::path::PathBuf;

use async_trait::async_trait;
use ironherd_api::Redacted;
use ironherd_api::hardware::HardwareDetails;
use ironherd_api::remote::{
    CleaningProgress, CleaningRequest, DiskContent, FirstBoot, Greeting, InstallProgress,
    InstallRequest, Login, NodeReset, Pinned, RemoteError, RescueSystem, Word,
};

use self::connection::{Connection, HostKey};
use self::pool::Pool;
use crate::answer::Answer;
use crate::script::{self, Script};
use crate::upload::Programs;
use crate::{Remote, hardware, report, survey, upload};

/// Runs commands with the `ssh` on `PATH`, without any configuration file or SSH agent.
///
/// Each call has a timeout. A connection to a system with a pinned host key is reused. It closes
/// after ten idle seconds, when a call fails or is cancelled, or when the last clone of this client
/// is dropped.
#[derive(Clone, Default)]
pub struct Ssh {
    programs: Programs,
    pool: Pool,
}

impl Ssh {
    /// A client with no pre-provision command.
    pub fn new() -> Self {
        Self::default()
    }

    /// Removes the temporary files, private keys among them, that a killed process has left.
    pub fn remove_leftovers() -> std::io::Result<()> {
        connection::remove_abandoned()
    }

    /// Makes each install first run `program`, the content of an executable file, in the rescue
    /// system. If the program fails, the install fails without starting the installer.
    #[must_use]
    pub fn with_pre_provision_command(mut self, program: Vec<u8>) -> Self {
        self.programs.pre_provision = Some(program.into());
        self
    }

    /// Sets the `folder` that holds the programs that install an image, and the `registry_token`
    /// that is passed to them.
    #[must_use]
    pub fn with_image_commands(
        mut self,
        folder: PathBuf,
        registry_token: Redacted<String>,
    ) -> Self {
        self.programs.image_commands = Some(folder);
        self.programs.registry_token = registry_token;
        self
    }

    async fn run(
        &self,
        system: &Pinned,
        script: &Script,
        arguments: &[&Word],
        input: &[u8],
    ) -> Result<Answer, RemoteError> {
        let run_on = async |connection: Connection| {
            let answer = connection.run(script, arguments, input).await?;
            if !script.reboots() {
                self.pool.keep(system.clone(), connection);
            }
            Ok(answer)
        };
        let mut may_have_rebooted = false;
        if let Some(kept) = self.pool.take(system) {
            match run_on(kept).await {
                // A reboot may have closed the pooled connection. Retry on a new one: every command
                // is safe to repeat.
                Err(RemoteError::Unreachable) => may_have_rebooted = script.reboots(),
                outcome => return outcome,
            }
        }
        let again = async {
            run_on(Connection::open(&system.login, HostKey::Only(&system.host_key)).await?).await
        };
        match again.await {
            Err(RemoteError::Local(_)) if may_have_rebooted => Err(RemoteError::Unreachable),
            outcome => outcome,
        }
    }
}

impl fmt::Debug for Ssh {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Ssh").finish_non_exhaustive()
    }
}

#[async_trait]
impl Remote for Ssh {
    async fn greet(&self, login: &Login) -> Result<Greeting, RemoteError> {
        let connection = Connection::open(login, HostKey::Any).await?;
        let host_key = connection.host_key()?;
        report::greeting(&connection.run(&script::GREET, &[], &[]).await?, host_key)
    }

    async fn identify(&self, system: &Pinned) -> Result<Greeting, RemoteError> {
        report::greeting(
            &self.run(system, &script::GREET, &[], &[]).await?,
            system.host_key.clone(),
        )
    }

    async fn reboot_system(&self, system: &Pinned, boot_id: &Word) -> Result<(), RemoteError> {
        self.run(system, &script::REBOOT_SYSTEM, &[boot_id], &[]).await.map(drop)
    }

    async fn inspect(&self, rescue: &RescueSystem) -> Result<HardwareDetails, RemoteError> {
        hardware::details(
            &self.run(&rescue.system, &script::INSPECT, &[&rescue.boot_id], &[]).await?,
        )
    }

    async fn survey(
        &self,
        rescue: &RescueSystem,
        targets: &[Word],
    ) -> Result<Vec<DiskContent>, RemoteError> {
        let arguments: Vec<_> = [&rescue.boot_id].into_iter().chain(targets).collect();
        survey::contents(&self.run(&rescue.system, &script::SURVEY, &arguments, &[]).await?)
    }

    async fn start_install(
        &self,
        rescue: &RescueSystem,
        request: &InstallRequest,
    ) -> Result<(), RemoteError> {
        let archive = upload::archive(request, &self.programs)?;
        let arguments = [&rescue.boot_id, &request.id];
        self.run(&rescue.system, &script::INSTALL, &arguments, &archive).await.map(drop)
    }

    async fn install_progress(
        &self,
        rescue: &RescueSystem,
        id: &Word,
    ) -> Result<InstallProgress, RemoteError> {
        let arguments = [&rescue.boot_id, id];
        let answer = self.run(&rescue.system, &script::INSTALL_STATUS, &arguments, &[]).await?;
        report::install_progress(&answer)
    }

    async fn start_cleaning(
        &self,
        rescue: &RescueSystem,
        request: &CleaningRequest,
    ) -> Result<(), RemoteError> {
        let archive = upload::cleaning_archive(request)?;
        self.run(&rescue.system, &script::CLEAN, &[&rescue.boot_id], &archive).await.map(drop)
    }

    async fn cleaning_progress(
        &self,
        rescue: &RescueSystem,
    ) -> Result<CleaningProgress, RemoteError> {
        let answer =
            self.run(&rescue.system, &script::CLEAN_STATUS, &[&rescue.boot_id], &[]).await?;
        report::cleaning_progress(&answer)
    }

    async fn reboot(&self, rescue: &RescueSystem) -> Result<(), RemoteError> {
        self.run(&rescue.system, &script::REBOOT, &[&rescue.boot_id], &[]).await.map(drop)
    }

    async fn first_boot(&self, system: &Pinned) -> Result<FirstBoot, RemoteError> {
        report::first_boot(&self.run(system, &script::FIRST_BOOT, &[], &[]).await?)
    }

    async fn reset_node(&self, system: &Pinned) -> Result<NodeReset, RemoteError> {
        report::node_reset(&self.run(system, &script::RESET_NODE, &[], &[]).await?)
    }
}
