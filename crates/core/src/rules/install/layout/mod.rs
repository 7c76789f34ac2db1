//! From a machine's `installImage` to values that are safe to hand to an installer.

mod disk_image;
mod distribution;
mod fit;
mod image;
mod partitions;
mod rules;
mod size;

use std::fmt::Display;

use ironherd_api::machine::InstallImage;
use ironherd_api::remote::{DiskImage, Download, ImageCommand, Installer, Word};

pub(crate) use self::disk_image::{download as disk_image_download, is_disk_image};
pub(crate) use self::image::{command_name, may_be_archive};
pub(crate) use self::rules::is_mistaken_for;
use crate::reconcile::{self, NotReady};

/// Why an image spec does not fit a host, as words that follow "a host".
type Mismatch = &'static str;

const OTHER_ARCHITECTURE: Mismatch = "of another architecture than the image";

/// How a machine wants to be installed.
#[derive(Clone)]
pub(crate) struct ImageSpec {
    installer: Installer,
    pub(crate) download: Option<Download>,
    raid_level: Option<u8>,
}

/// Checks what can be checked before a host is chosen.
pub(crate) fn validate(spec: &InstallImage) -> Result<ImageSpec, NotReady> {
    if let Some(download) = disk_image::of_machine(spec)? {
        return Ok(ImageSpec::whole_disk(download, DiskImage::default()));
    }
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

    pub(crate) fn whole_disk(download: Download, image: DiskImage) -> Self {
        Self { installer: Installer::DiskImage(image), download: Some(download), raid_level: None }
    }

    pub(crate) fn is_whole_disk(&self) -> bool {
        matches!(self.installer, Installer::DiskImage(_))
    }

    /// Tells a whole-disk image the version of bootstrap data that is for Ignition.
    pub(crate) fn set_ignition(&mut self, version: Option<Word>) {
        if let Installer::DiskImage(image) = &mut self.installer {
            image.ignition = version;
        }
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
