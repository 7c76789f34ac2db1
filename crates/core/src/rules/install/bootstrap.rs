//! A machine's bootstrap data, and whether its install can deliver that.

use serde_json::Value;

use crate::prelude::*;
use crate::rules::install::FirstBootCheck;
use crate::rules::install::layout::is_disk_image;
use crate::rules::secrets::Secret;

/// The machine's bootstrap data, unchanged. Data that its install cannot deliver is refused.
pub(crate) fn data<'a>(
    draft: &Draft<'a, impl Kind>,
    machine: &HetznerBareMetalMachine,
) -> Flow<&'a [u8]> {
    let secret = secret(draft, machine)?;
    let data = secret.bytes("value")?;
    if is_disk_image(&machine.spec.install_image) {
        ignition_version(&secret)?;
    } else if needs_cloud_init(machine) && is_ignition(&secret, data) {
        let fault = "is for Ignition, which needs installImage.image.format raw, or else \
            installImage.imageURLCommand and sshSpec.noSSHAfterInstallImage. Set those, or use the \
            format cloud-config";
        return Err(secret.invalid("value", fault).into());
    }
    Ok(data)
}

pub(crate) fn secret<'a>(
    draft: &Draft<'a, impl Kind>,
    machine: &HetznerBareMetalMachine,
) -> Flow<Secret<'a>> {
    let owner = draft.seen.owner_of(machine);
    match owner.and_then(|owner| owner.spec.bootstrap.data_secret_name.as_ref()) {
        Some(name) => Secret::read(draft, name),
        None => not_ready(reason::WAITING_FOR_BOOTSTRAP_DATA, "The Machine has no bootstrap data."),
    }
}

/// For a whole-disk image: the version of data that is for Ignition, or `None` if it is for
/// cloud-init. Any other data, such as Talos's, is refused.
pub(crate) fn ignition_version(secret: &Secret<'_>) -> Flow<Option<Word>> {
    let data = secret.bytes("value")?;
    if is_ignition(secret, data) {
        let config = serde_json::from_slice::<Value>(data).unwrap_or_default();
        let is_known = |it: &&str| {
            (it.starts_with("2.") || it.starts_with("3."))
                && it.split('.').all(|it| it.parse::<u8>().is_ok())
        };
        let version = config["ignition"]["version"].as_str().filter(is_known);
        let unknown = || secret.invalid("value", "must be an Ignition config of version 2 or 3");
        return Ok(Some(version.and_then(|it| it.parse().ok()).ok_or_else(unknown)?));
    }
    // A comment, a script, a MIME archive or gzip.
    let starts: [&[u8]; 4] = [b"#", b"Content-Type:", b"MIME-Version:", b"\x1f\x8b"];
    let is_named =
        secret.text("format").is_ok_and(|it| it.trim().eq_ignore_ascii_case("cloud-config"));
    if !is_named && !starts.iter().any(|start| data.trim_ascii_start().starts_with(start)) {
        let fault = "is for neither cloud-init nor Ignition, so it needs an imageURLCommand";
        return Err(secret.invalid("value", fault).into());
    }
    Ok(None)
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
        FirstBootCheck::LogIn { .. } => true,
        FirstBootCheck::RescueLeft | FirstBootCheck::PortAnswers { .. } => {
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
