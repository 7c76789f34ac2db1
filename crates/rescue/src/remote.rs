use async_trait::async_trait;
use ironherd_api::hardware::HardwareDetails;
use ironherd_api::remote::{
    DiskContent, FirstBoot, Greeting, InstallProgress, InstallRequest, Login, NodeReset, Pinned,
    RemoteError, RescueSystem, Word,
};

/// The commands that ironherd runs on a server. Each is safe to repeat, and none waits for long.
///
/// One that takes a [`RescueSystem`] does nothing anywhere else, and fails with
/// [`RemoteError::OtherBoot`] if the login succeeds.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait Remote: Send + Sync {
    /// Logs in to whatever answers, and reports its host key for the caller to judge.
    async fn greet(&self, login: &Login) -> Result<Greeting, RemoteError>;

    /// Reads the hardware. A disk that udev has yet to identify is listed without its WWN.
    async fn inspect(&self, rescue: &RescueSystem) -> Result<HardwareDetails, RemoteError>;

    /// Starts the installer, which erases the request's disks. A boot runs one install at most.
    async fn start_install(
        &self,
        rescue: &RescueSystem,
        request: &InstallRequest,
    ) -> Result<(), RemoteError>;

    /// Asks after the install with this ID.
    async fn install_progress(
        &self,
        rescue: &RescueSystem,
        id: &Word,
    ) -> Result<InstallProgress, RemoteError>;

    /// Reboots out of the rescue system.
    async fn reboot(&self, rescue: &RescueSystem) -> Result<(), RemoteError>;

    /// Asks an installed system about its first boot.
    async fn first_boot(&self, system: &Pinned) -> Result<FirstBoot, RemoteError>;

    /// Starts `kubeadm reset`, once in a boot, and says how far it has come.
    async fn reset_node(&self, system: &Pinned) -> Result<NodeReset, RemoteError>;

    /// Asks a system whose host key is pinned for its boot ID.
    async fn identify(&self, system: &Pinned) -> Result<Greeting, RemoteError>;

    /// Reboots an installed system, if it is still in this boot.
    async fn reboot_system(&self, system: &Pinned, boot_id: &Word) -> Result<(), RemoteError>;

    /// Finds out what is on each disk, and how fast those in `targets` read. It writes to none.
    async fn survey(
        &self,
        rescue: &RescueSystem,
        targets: &[Word],
    ) -> Result<Vec<DiskContent>, RemoteError>;
}
