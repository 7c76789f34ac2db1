//! The bootstrap data of a dedicated server's machine, and whether its install can deliver that.

use serde_json::Value;

use crate::prelude::*;
use crate::rules::install::FirstBootCheck;
use crate::rules::secrets::Secret;

/// The machine's bootstrap data, unchanged. Ignition is refused where cloud-init is needed.
pub(crate) fn data<'a>(
    draft: &Draft<'a, impl Kind>,
    machine: &HetznerBareMetalMachine,
) -> Flow<&'a [u8]> {
    let owner = draft.seen.owner_of(machine);
    let Some(name) = owner.and_then(|owner| owner.spec.bootstrap.data_secret_name.as_ref()) else {
        return not_ready(reason::WAITING_FOR_BOOTSTRAP_DATA, "The Machine has no bootstrap data.");
    };
    let secret = Secret::read(draft, name)?;
    let data = secret.bytes("value")?;
    if needs_cloud_init(machine) && is_ignition(&secret, data) {
        let fault = "is for Ignition, which needs installImage.imageURLCommand and \
            sshSpec.noSSHAfterInstallImage. Set both, or use the format cloud-config";
        return Err(secret.invalid("value", fault).into());
    }
    Ok(data)
}

/// Whether the machine's bootstrap data is unusable, as opposed to not there yet.
pub(crate) fn is_refused(
    draft: &Draft<'_, impl Kind>,
    machine: &HetznerBareMetalMachine,
) -> Flow<bool> {
    Ok(catch(data(draft, machine))?
        .is_err_and(|it| it.reason != reason::WAITING_FOR_BOOTSTRAP_DATA))
}

/// Whether the install relies on cloud-init: installimage seeds it, and the SSH check queries it.
fn needs_cloud_init(machine: &HetznerBareMetalMachine) -> bool {
    match FirstBootCheck::of(machine) {
        FirstBootCheck::CloudInit { .. } => true,
        FirstBootCheck::RescueLeft => {
            non_blank(&machine.spec.install_image.image_url_command).is_none()
        }
    }
}

/// Whether the data is for Ignition. A hand-made Secret may lack the key `format`.
fn is_ignition(secret: &Secret<'_>, data: &[u8]) -> bool {
    match secret.text("format") {
        Ok(format) => format.trim().eq_ignore_ascii_case("ignition"),
        Err(_) => serde_json::from_slice::<Value>(data).is_ok_and(|it| it["ignition"].is_object()),
    }
}
