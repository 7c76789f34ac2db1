//! What an install is, on a dedicated server and on a cloud server alike.

use ironherd_api::hardware::Disk;
use ironherd_api::remote::{InstallProgress, InvalidText, RemoteError, TargetDisk};

pub(crate) fn target(disk: &Disk) -> Result<TargetDisk, InvalidText> {
    Ok(TargetDisk::new(disk.name.parse()?, disk.wwn.clone(), disk.serial_number.clone()))
}

/// Why the install cannot succeed any more, if this answer about it says so.
pub(crate) fn end_in(progress: &Result<InstallProgress, RemoteError>) -> Option<String> {
    match progress {
        Ok(InstallProgress::Failed(_, why)) => Some(why.clone()),
        Ok(_) | Err(RemoteError::Unreachable | RemoteError::Failed(_)) => None,
        // The server may have booted the new system and joined, so it is not installed again.
        Err(error) => Some(format!("the server has rebooted: {error}")),
    }
}

pub(crate) fn failure_message(why: &str) -> String {
    format!("The install has failed: {}. The machine must be replaced.", why.trim_end_matches('.'))
}
