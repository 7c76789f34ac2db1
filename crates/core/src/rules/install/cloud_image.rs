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
    match (image, url, non_blank(&spec.image_url_command)) {
        (Some(image), None, None) => Ok(Source::Image(image)),
        (None, Some(url), Some(command)) => {
            let name =
                layout::command_name(command).map_err(|it| invalid("imageURLCommand", it))?;
            let url = url.parse().map_err(|fault| invalid("imageURL", fault))?;
            Ok(Source::Install(ImageSpec::by_command(ImageCommand::new(name, url, false))))
        }
        _ => Err(invalid("imageName", "or else imageURL with imageURLCommand must be given")),
    }
}
