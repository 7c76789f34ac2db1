//! Where a cloud machine's system comes from.

use ironherd_api::cloud_machine::HCloudMachineSpec;
use ironherd_api::remote::ImageCommand;

use crate::flow::{Stall, invalid};
use crate::layout;
use crate::observed::given;

pub(crate) enum Source<'a> {
    Image(&'a str),
    Command(ImageCommand),
}

pub(crate) fn source(spec: &HCloudMachineSpec) -> Result<Source<'_>, Stall> {
    match (given(&spec.image_name), given(&spec.image_url), given(&spec.image_url_command)) {
        (Some(image), None, None) => Ok(Source::Image(image)),
        (None, Some(url), Some(command)) => Ok(Source::Command(ImageCommand::new(
            layout::command_name(command).map_err(|fault| invalid("imageURLCommand", fault))?,
            url.parse().map_err(|fault| invalid("imageURL", fault))?,
            false,
        ))),
        _ => Err(invalid("imageName", "or else imageURL with imageURLCommand must be given")),
    }
}
