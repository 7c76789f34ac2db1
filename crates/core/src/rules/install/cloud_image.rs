//! Where a cloud machine's system comes from.

use ironherd_api::cloud_machine::HCloudMachineSpec;

use crate::prelude::*;
use crate::rules::install::layout::{self, ImageSpec};

/// The image to create a server with if it has an `imageURL`. Hetzner requires one; it never boots.
pub(crate) const PLACEHOLDER_IMAGE: &str = "ubuntu-24.04";

pub(crate) enum Source<'a> {
    /// Hetzner creates the server from the image with this name.
    Image(&'a str),
    /// The server is installed from the rescue system.
    Install(ImageSpec),
}

pub(crate) fn source(spec: &HCloudMachineSpec) -> Result<Source<'_>, NotReady> {
    let (image, url) = (non_blank(&spec.image_name), non_blank(&spec.image_url));
    let checksum = non_blank(&spec.image_checksum);
    match (image, url, non_blank(&spec.image_url_command)) {
        (None, Some(url), None) => {
            let advice = Some("An image that is no whole disk needs imageURLCommand.");
            let download =
                layout::disk_image_download(("imageURL", url), ("imageChecksum", checksum))
                    .map_err(|fault| fault.with_notice(advice))?;
            let mut image = DiskImage::default();
            image.has_dhcp = true;
            Ok(Source::Install(ImageSpec::whole_disk(download, image)))
        }
        _ if checksum.is_some() => {
            Err(invalid("imageChecksum", "is checked only for an imageURL without a command"))
        }
        (Some(image), None, None) => Ok(Source::Image(image)),
        (None, Some(url), Some(command)) => {
            let name =
                layout::command_name(command).map_err(|it| invalid("imageURLCommand", it))?;
            let url = url.parse().map_err(|fault| invalid("imageURL", fault))?;
            Ok(Source::Install(ImageSpec::by_command(ImageCommand::new(name, url, false))))
        }
        _ => Err(invalid(
            "imageName",
            "or imageURL must be given, and not both. Only imageURL takes an imageURLCommand",
        )),
    }
}
