//! Installing a system from the rescue system, on a dedicated server and on a cloud server alike.
//!
//! A lifecycle brings its server into the rescue system, chooses the disks and keeps the deadline.
//! The rest is here: [`InstallPlan::request`], [`start`] and [`poll`]. Another kind of image is a
//! variant of `Installer`, which [`layout`] builds from the spec. Another way to know that the
//! first boot is over is a variant of [`FirstBootCheck`].

pub(crate) mod bootstrap;
pub(crate) mod cloud_image;
pub(crate) mod hints;
pub(crate) mod layout;

use ironherd_api::hardware::Disk;

use crate::prelude::*;
use crate::rules::hosts::installed;
use crate::rules::install::layout::ImageSpec;

/// How often the installer is asked to start before the install fails.
const MAX_STARTS: i32 = 3;

/// How a host's message begins in the first minute of its install.
pub(crate) const JUST_STARTED: &str = "The install has started.";

/// A kind of object whose server is installed.
pub(crate) trait Installable: Kind {
    /// The stored count of the requests to start the installer.
    fn starts(&mut self) -> Option<&mut i32>;

    /// Records that provisioning has failed for good.
    fn give_up(draft: &mut Draft<'_, Self>, why: NotReady) -> Halt;
}

/// What a machine wants installed, from its spec and its Secrets.
pub(crate) struct InstallPlan {
    pub(crate) hostname: Word,
    pub(crate) image: ImageSpec,
    pub(crate) os_key: KeyPair,
    pub(crate) rescue_key: Option<RobotKey>,
    pub(crate) bootstrap_data: Redacted<Vec<u8>>,
    pub(crate) post_install_script: Option<Redacted<String>>,
    pub(crate) vlan: Option<Vlan>,
}

/// The disks that an install erases.
pub(crate) struct DisksToErase<'a> {
    /// The disks that get the system.
    pub(crate) targets: Vec<&'a Disk>,
    /// Further disks that a person has asked to have wiped.
    pub(crate) wiped: Vec<&'a Disk>,
}

/// How to know that an installed system has finished its first boot.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FirstBootCheck {
    /// Log in on this port, and ask cloud-init or look for the bootstrap's success file.
    LogIn { port: u16 },
    /// Do not log in. The rescue system must be gone, and this port must answer. The Node cannot be
    /// waited for: some control planes start only once their machine is provisioned.
    PortAnswers { port: u16 },
    /// Do not log in. It is enough that the rescue system is gone.
    RescueLeft,
}

/// How far an install has come.
pub(crate) enum InstallState {
    /// The installer has not started, and may be asked again.
    NotStarted,
    Running(InstallStep),
    /// The rescue system does not answer at the moment.
    Silent(RemoteError),
    /// It has succeeded. The host key is missing if `imageURLCommand` did the install.
    Finished(Option<PublicKey>),
    /// It has failed, in this step if that is known. The text says why.
    Failed(Option<InstallStep>, String),
}

impl InstallPlan {
    /// The request for the rescue system. `installer` is the image, fitted to the disks.
    pub(crate) fn request(
        self,
        draft: &mut Draft<'_, impl Installable>,
        id: Word,
        installer: Installer,
        erased: &DisksToErase<'_>,
    ) -> Flow<InstallRequest> {
        let mut describe = |disks: &[&Disk]| -> Flow<Vec<TargetDisk>> {
            let target = |disk: &&Disk| {
                let name = word(draft, &disk.name)?;
                Ok(TargetDisk::new(name, disk.wwn.clone(), disk.serial_number.clone()))
            };
            disks.iter().map(target).collect()
        };
        let (disks, key) = (describe(&erased.targets)?, self.os_key.public);
        let mut request =
            InstallRequest::new(id, self.hostname, disks, installer, key, self.bootstrap_data);
        request.wipe = describe(&erased.wiped)?;
        request.download = self.image.download;
        request.post_install_script = self.post_install_script;
        request.vlan = self.vlan;
        request.rescue_key = self.rescue_key.map(|key| key.key);
        Ok(request)
    }
}

impl FirstBootCheck {
    pub(crate) fn of(machine: &HetznerBareMetalMachine) -> Self {
        let named = machine.spec.ssh_spec.as_ref().map(|it| it.port_after_install_image);
        match (installed::port(machine), named.and_then(|port| port.try_into().ok())) {
            (Some(port), _) => Self::LogIn { port },
            (None, Some(port)) if layout::is_disk_image(&machine.spec.install_image) => {
                Self::PortAnswers { port }
            }
            (None, _) => Self::RescueLeft,
        }
    }
}

/// Resolves an `oci://` image. Call it last, since a registry's token lasts only minutes. The inner
/// error says why the registry is unavailable.
pub(crate) fn locate_image(
    draft: &mut Draft<'_, impl Installable>,
    wanted: Download,
) -> Flow<Result<Download, String>> {
    if !wanted.url.as_str().starts_with("oci://") {
        return Ok(Ok(wanted));
    }
    match draft.call::<Download>(Effect::ResolveImage(wanted.url))? {
        Ok(layer) if wanted.sha256.is_none() || wanted.sha256 == layer.sha256 => Ok(Ok(layer)),
        Ok(_) => Err(fail(draft, "the image's layer does not have image.checksum")),
        Err(Fault::Unavailable(why)) => Ok(Err(why)),
        Err(fault) => Err(fail(draft, &fault.to_string())),
    }
}

/// Counts a start of the installer, and sends it once that count is saved.
pub(crate) fn start(
    draft: &mut Draft<'_, impl Installable>,
    rescue: RescueSystem,
    request: InstallRequest,
) -> Flow<Result<(), RemoteError>> {
    count_start(draft);
    send_start(draft, rescue, request)
}

pub(crate) fn count_start(draft: &mut Draft<'_, impl Installable>) {
    if draft.seen.latest(is_start).is_none() {
        draft.object.starts().into_iter().for_each(|starts| *starts += 1);
    }
}

/// Sends a start that is counted already.
pub(crate) fn send_start(
    draft: &Draft<'_, impl Installable>,
    rescue: RescueSystem,
    request: InstallRequest,
) -> Flow<Result<(), RemoteError>> {
    draft.ssh(SshCall::StartInstall(rescue, Box::new(request)))
}

/// Polls the install. The `is_last_poll` retries, because no answer then fails the install.
pub(crate) fn poll(
    draft: &mut Draft<'_, impl Installable>,
    rescue: RescueSystem,
    id: Word,
    is_last_poll: bool,
) -> Flow<InstallState> {
    let start_fault = draft.seen.latest(is_start).and_then(|(_, outcome)| outcome.as_ref().err());
    if let Some(fault @ Fault::Own(_)) = start_fault {
        draft.object.starts().into_iter().for_each(|starts| *starts -= 1);
        return Err(draft.operator_error(fault).into());
    }
    let call = SshCall::InstallProgress(rescue, id);
    let progress = match is_last_poll {
        true => draft.ssh_retrying(call)?,
        false => draft.server_errors_only(draft.read_since(is_start, Effect::Ssh(call))?)?,
    };
    let may_start = draft.object.starts().is_none_or(|starts| *starts < MAX_STARTS);
    Ok(match progress {
        Ok(InstallProgress::Running(step)) => InstallState::Running(step),
        Ok(InstallProgress::Finished(host_key)) => InstallState::Finished(host_key),
        Ok(InstallProgress::Failed(step, why)) => InstallState::Failed(Some(step), why),
        Ok(_) if may_start => InstallState::NotStarted,
        Ok(_) => {
            let cause = start_fault.map(|fault| format!(": {fault}")).unwrap_or_default();
            InstallState::Failed(None, format!("the installer does not start{cause}"))
        }
        Err(error) if is_silence(&error) => InstallState::Silent(error),
        // The server may have booted the new system and joined, so it is not installed again.
        Err(error) => InstallState::Failed(None, format!("the server has rebooted: {error}")),
    })
}

/// Whether the server gave no answer, and so may still be in the same boot of the rescue system.
pub(crate) fn is_silence(error: &RemoteError) -> bool {
    matches!(error, RemoteError::Unreachable | RemoteError::Failed(_))
}

/// Parses text that goes into a command. The install fails if it is not one plain word.
pub(crate) fn word(draft: &mut Draft<'_, impl Installable>, text: &str) -> Flow<Word> {
    text.parse().map_err(|fault: InvalidText| fail(draft, &format!("{text:?} {fault}")))
}

/// Fails the install. `why` completes "The install has failed:".
pub(crate) fn fail<K: Installable>(draft: &mut Draft<'_, K>, why: &str) -> Halt {
    let why = why.trim_end_matches('.');
    let message = format!("The install has failed: {why}. The machine must be replaced.");
    K::give_up(draft, NotReady::new(reason::INSTALL_FAILED, message))
}

pub(crate) fn is_start(effect: &Effect) -> bool {
    matches!(effect, Effect::Ssh(SshCall::StartInstall(..)))
}
