//! The shell scripts in `scripts`, embedded in the form in which they are sent.

use std::time::Duration;

use ironherd_api::remote::RemoteError;

macro_rules! source {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/scripts/", $name, ".sh"))
    };
}

macro_rules! with_prelude {
    ($name:literal) => {
        concat!(source!("prelude"), source!($name))
    };
}

macro_rules! command {
    ($name:literal, $timeout:expr) => {
        Script { name: $name, text: with_prelude!($name), timeout: $timeout }
    };
}

/// A command that starts a detached job, or reports on one.
macro_rules! job_command {
    ($name:literal, $timeout:expr) => {
        Script {
            name: $name,
            text: concat!(with_prelude!("job"), source!($name)),
            timeout: $timeout,
        }
    };
}

/// The exit status of a script that refuses to run because the server is in a different boot.
pub(crate) const OTHER_BOOT: i32 = 90;

const QUICK: Duration = Duration::from_secs(30);
/// The timeout for a command that waits for udev and the disks, receives an upload, or starts
/// Python on a busy system.
const SLOW: Duration = Duration::from_mins(2);

/// A command for a server.
pub(crate) struct Script {
    pub(crate) name: &'static str,
    pub(crate) text: &'static str,
    pub(crate) timeout: Duration,
}

impl Script {
    pub(crate) fn reboots(&self) -> bool {
        [REBOOT.name, REBOOT_SYSTEM.name].contains(&self.name)
    }

    /// The error for a command that times out while the server stays reachable.
    pub(crate) fn timeout_error(&self) -> RemoteError {
        let (name, seconds) = (self.name, self.timeout.as_secs());
        if name == SURVEY.name {
            RemoteError::DisksHang
        } else {
            RemoteError::Failed(format!("the command {name} did not end in {seconds} s"))
        }
    }
}

pub(crate) const GREET: Script = command!("greet", QUICK);
pub(crate) const INSPECT: Script = command!("inspect", SLOW);
pub(crate) const SURVEY: Script = command!("survey", SLOW);
pub(crate) const INSTALL: Script = job_command!("install", SLOW);
pub(crate) const INSTALL_STATUS: Script = job_command!("install-status", QUICK);
pub(crate) const CLEAN: Script = job_command!("clean", QUICK);
pub(crate) const CLEAN_STATUS: Script = job_command!("clean-status", QUICK);
pub(crate) const REBOOT: Script = command!("reboot", QUICK);
pub(crate) const REBOOT_SYSTEM: Script = command!("reboot-system", QUICK);
pub(crate) const FIRST_BOOT: Script = command!("first-boot", SLOW);
pub(crate) const RESET_NODE: Script = command!("reset-node", QUICK);

// These scripts are uploaded in an archive.
pub(crate) const INSTALL_JOB: &str = concat!(
    with_prelude!("install-disks"),
    source!("install-image"),
    source!("install-boot-order"),
    source!("install-system"),
    source!("disk-image-check"),
    source!("disk-image-write"),
    source!("disk-image-network"),
    source!("disk-image-configure"),
    source!("install-job")
);
pub(crate) const INSTALL_STAGE: &str = source!("install-stage");
pub(crate) const INSTALL_HOOK: &str =
    concat!("#!/bin/bash\n", source!("install-system"), source!("install-hook"));
pub(crate) const INSTALL_VLAN: &str = source!("install-vlan");

pub(crate) const CLEAN_JOB: &str = concat!(
    with_prelude!("install-disks"),
    source!("clean-labels"),
    source!("clean-erase"),
    source!("clean-job")
);

#[cfg(test)]
#[cfg(target_os = "linux")]
mod cleaning;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod disk_image;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod first_boot;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod functions;
#[cfg(test)]
#[cfg(target_os = "linux")]
mod vlan;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scripts_agree_with_the_code_on_the_folder_and_the_refusal() {
        let prelude = source!("prelude");
        let (job, _) = ironherd_api::remote::Download::FOLDER.rsplit_once('/').unwrap();
        assert!(prelude.contains(&format!("IRONHERD_JOB={job}\n")));
        assert_eq!(prelude.matches(&format!("|| exit {OTHER_BOOT}\n")).count(), 2);
    }

    #[test]
    fn only_a_survey_that_hangs_is_blamed_on_the_disks() {
        assert_eq!(SURVEY.timeout_error(), RemoteError::DisksHang);
        assert_eq!(GREET.timeout_error().to_string(), "the command greet did not end in 30 s");
    }
}
