//! From a machine's `installImage` to values that are safe to hand to an installer.

mod distribution;
mod fit;
mod image;
mod partitions;
mod rules;
mod size;

use std::fmt::Display;

use ironherd_api::machine::InstallImage;
use ironherd_api::remote::{Download, Installer, Word};

pub(crate) use self::image::{command_name, may_be_archive};
pub(crate) use self::rules::is_mistaken_for;
use crate::flow::{self, Stall};

/// Why a recipe cannot go on a host, as words that follow "a host".
type Misfit = &'static str;

/// How a machine wants to be installed.
#[derive(Clone)]
pub(crate) struct Recipe {
    installer: Installer,
    pub(crate) download: Option<Download>,
    raid_level: Option<u8>,
}

/// Checks what can be checked before a host is chosen.
pub(crate) fn validate(spec: &InstallImage) -> Result<Recipe, Stall> {
    let raid_level = match (spec.swraid, spec.swraid_level) {
        (0, _) => None,
        (1, level @ (0 | 1 | 5 | 6 | 10)) => Some(level as u8),
        _ => return Err(invalid("swraid", "must be 0 or 1, with swraidLevel 0, 1, 5, 6 or 10")),
    };
    if let Some(command) = image::command(spec)? {
        return Ok(Recipe { installer: Installer::Command(command), download: None, raid_level });
    }
    let (path, download) = image::source(&spec.image)?;
    let layout = partitions::layout(spec, path, raid_level)?;
    Ok(Recipe { installer: Installer::Installimage(layout), download, raid_level })
}

impl Recipe {
    /// The volume groups that the install creates.
    pub(crate) fn volume_groups(&self) -> impl Iterator<Item = &str> {
        let volumes = match &self.installer {
            Installer::Installimage(layout) => layout.volumes.as_slice(),
            _ => &[],
        };
        volumes.iter().map(|volume| volume.group.as_str())
    }
}

fn word(field: impl Display, text: &str) -> Result<Word, Stall> {
    text.trim().parse().map_err(|fault| invalid(field, fault))
}

fn invalid(field: impl Display, fault: impl Display) -> Stall {
    flow::invalid(format_args!("installImage.{field}"), fault)
}
