//! What can be known of a whole-disk image before it is downloaded. The rescue system checks the
//! rest before its first write.

use ironherd_api::machine::InstallImage;
use ironherd_api::remote::{Download, Url};

use super::image::sha256;
use crate::reconcile::{NotReady, invalid, non_blank};

const RAW: &str = "raw";
const QCOW2_ADVICE: &str = "convert the image with `qemu-img convert -O raw`";

/// Each processor, with the words for it in a file's name.
const ARCHITECTURES: [(&str, [&str; 2]); 2] =
    [("x86_64", ["amd64", "x86_64"]), ("aarch64", ["arm64", "aarch64"])];

pub(crate) fn is_disk_image(spec: &InstallImage) -> bool {
    non_blank(&spec.image.format).is_some_and(|format| format.eq_ignore_ascii_case(RAW))
}

/// The download of a machine's whole-disk image. `None` if its image is of another kind.
pub(super) fn of_machine(spec: &InstallImage) -> Result<Option<Download>, NotReady> {
    if !is_disk_image(spec) {
        return match non_blank(&spec.image.format) {
            Some(_) => Err(super::invalid(
                "image.format",
                format!("must be raw or absent; for another format, {QCOW2_ADVICE}"),
            )),
            None => Ok(None),
        };
    }
    let others = [
        ("swraid", spec.swraid != 0),
        ("partitions", !spec.partitions.is_empty()),
        ("logicalVolumeDefinitions", !spec.logical_volume_definitions.is_empty()),
        ("btrfsDefinitions", !spec.btrfs_definitions.is_empty()),
        ("postInstallScript", non_blank(&spec.post_install_script).is_some()),
        ("imageURLCommand", non_blank(&spec.image_url_command).is_some()),
        ("deviceStringType", non_blank(&spec.device_string_type).is_some()),
        ("image.path", non_blank(&spec.image.path).is_some()),
    ];
    if let Some((field, _)) = others.into_iter().find(|(_, is_set)| *is_set) {
        return Err(super::invalid(
            field,
            "does not go with image.format raw, which fills one disk as it is",
        ));
    }
    let url = ("installImage.image.url", non_blank(&spec.image.url).unwrap_or_default());
    download(url, ("installImage.image.checksum", non_blank(&spec.image.checksum))).map(Some)
}

/// Checks the URL and the checksum, each given with the path of its field.
pub(crate) fn download(
    (url_field, url): (&str, &str),
    (checksum_field, checksum): (&str, Option<&str>),
) -> Result<Download, NotReady> {
    if !["https://", "http://", "oci://"].iter().any(|scheme| url.starts_with(scheme)) {
        return Err(invalid(url_field, "must start with https://, http:// or oci://"));
    } else if file_name(url).split('.').skip(1).any(|suffix| suffix == "qcow2") {
        return Err(invalid(url_field, format!("names a qcow2 file; {QCOW2_ADVICE}")));
    }
    let has_digest = url.starts_with("oci://") && url.contains("@sha256:");
    let sha256 =
        checksum.map(sha256).transpose().map_err(|fault| invalid(checksum_field, fault))?;
    if sha256.is_none() && !has_digest {
        let fault = "is needed for a whole disk, unless its URL is oci://…@sha256:<digest>";
        return Err(invalid(checksum_field, fault));
    }
    Ok(Download::new(url.parse().map_err(|fault| invalid(url_field, fault))?, sha256))
}

/// Whether the image may be for this processor: its name mentions that one, or none.
pub(super) fn may_run_on(url: &Url, processor: &str) -> bool {
    let name = file_name(url.as_str());
    let is_named = |(_, words): &&(&str, [&str; 2])| words.iter().any(|word| name.contains(word));
    let named = Vec::from_iter(ARCHITECTURES.iter().filter(is_named).map(|(it, _)| *it));
    named.is_empty() || named.contains(&processor) || processor.is_empty()
}

fn file_name(url: &str) -> String {
    let location = url.split(['?', '#']).next().unwrap_or_default();
    location.rsplit('/').next().unwrap_or_default().to_ascii_lowercase()
}
