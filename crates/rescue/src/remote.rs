use async_trait::async_trait;
use ironherd_api::hardware::HardwareDetails;
use ironherd_api::remote::{
    CleaningProgress, CleaningRequest, DiskContent, FirstBoot, Greeting, InstallProgress,
    InstallRequest, Login, NodeReset, Pinned, RemoteError, RescueSystem, Word,
};

/// The commands that ironherd runs on a server. Each is safe to repeat, and none blocks for long.
///
/// A command that takes a [`RescueSystem`] runs only in that boot of the rescue system. In any
/// other boot it does nothing, and fails with [`RemoteError::OtherBoot`] if the login succeeds.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait Remote: Send + Sync {
    /// Logs in, accepting any host key, and returns that key for the caller to verify.
    async fn greet(&self, login: &Login) -> Result<Greeting, RemoteError>;

    /// Reads the hardware. A disk that udev has not identified yet is listed without its WWN.
    async fn inspect(&self, rescue: &RescueSystem) -> Result<HardwareDetails, RemoteError>;

    /// Starts the installer, which erases the request's disks. At most one install runs per boot.
    async fn start_install(
        &self,
        rescue: &RescueSystem,
        request: &InstallRequest,
    ) -> Result<(), RemoteError>;

    /// Returns the progress of the install with this ID.
    async fn install_progress(
        &self,
        rescue: &RescueSystem,
        id: &Word,
    ) -> Result<InstallProgress, RemoteError>;

    /// Reboots out of the rescue system.
    async fn reboot(&self, rescue: &RescueSystem) -> Result<(), RemoteError>;

    /// Returns the state of an installed system's first boot.
    async fn first_boot(&self, system: &Pinned) -> Result<FirstBoot, RemoteError>;

    /// Starts `kubeadm reset`, at most once per boot, and returns its progress.
    async fn reset_node(&self, system: &Pinned) -> Result<NodeReset, RemoteError>;

    /// Asks a system whose host key is pinned for its boot ID.
    async fn identify(&self, system: &Pinned) -> Result<Greeting, RemoteError>;

    /// Reboots an installed system, if its boot ID is still `boot_id`.
    async fn reboot_system(&self, system: &Pinned, boot_id: &Word) -> Result<(), RemoteError>;

    /// Reports each disk's contents, and the read speed of those in `targets`. Writes to no disk.
    async fn survey(
        &self,
        rescue: &RescueSystem,
        targets: &[Word],
    ) -> Result<Vec<DiskContent>, RemoteError>;

    /// Starts to clean the request's disks. At most one cleaning runs per boot, and none after an
    /// install.
    async fn start_cleaning(
        &self,
        _rescue: &RescueSystem,
        _request: &CleaningRequest,
    ) -> Result<(), RemoteError> {
        Err(cannot_clean())
    }

    /// Returns the progress of this boot's cleaning.
    async fn cleaning_progress(
        &self,
        _rescue: &RescueSystem,
    ) -> Result<CleaningProgress, RemoteError> {
        Err(cannot_clean())
    }
}

fn cannot_clean() -> RemoteError {
    RemoteError::Local("this client cannot clean disks".into())
}
