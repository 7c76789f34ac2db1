//! From a machine's `installImage` to values that are safe to hand to an installer.

mod distribution;
mod fit;
mod image;
mod partitions;
mod rules;
mod size;

use std::fmt::Display;

use ironherd_api::machine::InstallImage;
use ironherd_api::remote::{Download, ImageCommand, Installer, Word};

pub(crate) use self::image::{command_name, may_be_archive};
pub(crate) use self::rules::is_mistaken_for;
use crate::reconcile::{self, NotReady};

/// Why an image spec does not fit a host, as words that follow "a host".
type Mismatch = &'static str;

/// How a machine wants to be installed.
#[derive(Clone)]
pub(crate) struct ImageSpec {
    installer: Installer,
    pub(crate) download: Option<Download>,
    raid_level: Option<u8>,
}

/// Checks what can be checked before a host is chosen.
pub(crate) fn validate(spec: &InstallImage) -> Result<ImageSpec, NotReady> {
    let raid_level = match (spec.swraid, spec.swraid_level) {
        (0, _) => None,
        (1, level @ (0 | 1 | 5 | 6 | 10)) => Some(level as u8),
        _ => return Err(invalid("swraid", "must be 0 or 1, with swraidLevel 0, 1, 5, 6 or 10")),
    };
    if let Some(command) = image::command(spec)? {
        return Ok(ImageSpec { raid_level, ..ImageSpec::by_command(command) });
    }
    let (path, download) = image::source(&spec.image)?;
    let layout = partitions::layout(spec, path, raid_level)?;
    Ok(ImageSpec { installer: Installer::Installimage(layout), download, raid_level })
}

impl ImageSpec {
    /// An image that the user's `imageURLCommand` installs on one disk.
    pub(crate) fn by_command(command: ImageCommand) -> Self {
        Self { installer: Installer::Command(command), download: None, raid_level: None }
    }

    /// The volume groups that the install creates.
    pub(crate) fn volume_groups(&self) -> impl Iterator<Item = &str> {
        let volumes = match &self.installer {
            Installer::Installimage(layout) => layout.volumes.as_slice(),
            _ => &[],
        };
        volumes.iter().map(|volume| volume.group.as_str())
    }
}

fn word(field: impl Display, text: &str) -> Result<Word, NotReady> {
    text.trim().parse().map_err(|fault| invalid(field, fault))
}

fn invalid(field: impl Display, fault: impl Display) -> NotReady {
    reconcile::invalid(format_args!("installImage.{field}"), fault)
}
