//! The hints to propose for a host that has none, or wrong ones.

use ironherd_api::hardware::{Disk, DiskHealth};
use ironherd_api::host::{RaidHints, RootDeviceHints};
use serde_json::{Value, json};

use super::id::Id;
use crate::prelude::*;

/// The hints for the smallest healthy internal disk, which leaves the large ones for data.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SuggestedHints<'a> {
    /// The disk that an install would erase.
    pub disk: &'a Disk,
    /// For RAID, the second disk that it would erase.
    pub mirror: Option<&'a Disk>,
    /// The hints that name these and no other.
    pub hints: RootDeviceHints,
}

impl<'a> SuggestedHints<'a> {
    /// `None` if no healthy disk has a unique WWN or serial number.
    pub fn among(disks: &'a [Disk]) -> Option<Self> {
        let identify = |disk| Some((disk, id_of(&[disk], disks)?));
        let candidates = disks.iter().filter(is_usable).filter_map(identify);
        let (disk, id) = candidates.min_by_key(|(disk, _)| disk.size_bytes)?;
        let mut hints = RootDeviceHints::default();
        match id {
            Id::Wwn => hints.wwn = Some(disk.wwn.clone()),
            Id::Serial => hints.serial_number = Some(disk.serial_number.clone()),
        }
        Some(Self { disk, mirror: None, hints })
    }

    /// The hints for a RAID of the same disk as [`among`](Self::among) and an equal one. `None` if
    /// there is no equal disk.
    pub fn raid_among(disks: &'a [Disk]) -> Option<Self> {
        let disk = Self::among(disks)?.disk;
        let kind = |it: &'a Disk| (it.size_bytes, &it.transport, it.rota);
        let mut equal = disks.iter().filter(is_usable).filter(|it| kind(it) == kind(disk));
        let (mirror, id) =
            equal.find_map(|it| (it != disk).then(|| Some((it, id_of(&[disk, it], disks)?)))?)?;
        let (mut hints, mut raid) = (RootDeviceHints::default(), RaidHints::default());
        let ids = [disk, mirror].map(|it| id.of(it).to_owned()).into();
        match id {
            Id::Wwn => raid.wwn = ids,
            Id::Serial => raid.serial_numbers = ids,
        }
        hints.raid = Some(raid);
        Some(Self { disk, mirror: Some(mirror), hints })
    }

    /// All the disks that an install would erase.
    pub fn disks(&self) -> Vec<&'a Disk> {
        [self.disk].into_iter().chain(self.mirror).collect()
    }

    /// The JSON merge patch that replaces the host's hints with these.
    pub fn patch_for(&self, host: &HetznerBareMetalHost) -> Value {
        let old = host.spec.root_device_hints.clone().unwrap_or_default();
        let patch = replacement(&json!(old), json!(self.hints));
        json!({ "spec": { "rootDeviceHints": patch } })
    }
}

fn is_usable(disk: &&Disk) -> bool {
    disk.health != DiskHealth::Failed && disk.transport != "usb"
}

/// The kind of ID that names each of `wanted` and no other disk, and can be quoted for a shell.
fn id_of(wanted: &[&Disk], disks: &[Disk]) -> Option<Id> {
    let names = |id: Id, disk: &Disk| {
        id.matches(id.of(disk), disks).len() == 1 && !id.of(disk).contains('\'')
    };
    [Id::Wwn, Id::Serial].into_iter().find(|id| wanted.iter().all(|disk| names(*id, disk)))
}

/// The merge patch that turns `old` into `new`.
fn replacement(old: &Value, mut new: Value) -> Value {
    if let (Some(old), Some(new)) = (old.as_object(), new.as_object_mut()) {
        for (field, value) in old {
            let entry = new.entry(field).or_insert(Value::Null);
            *entry = replacement(value, entry.take());
        }
    }
    new
}

pub(super) fn advice(host: &HetznerBareMetalHost, disks: &[Disk]) -> String {
    // The smallest disk that is left may hold data, so a person has to choose.
    let status = host.restored_status();
    if status.resolved_rule.is_some() || status.cleaning.is_some() {
        return "Replace any missing disk and have the host inspected, or correct the hints."
            .into();
    }
    let Some(suggested) = SuggestedHints::among(disks) else {
        return "No healthy disk has a unique WWN or serial.".into();
    };
    let (disk, patch) = (&suggested.disk.name, suggested.patch_for(host));
    let (namespace, name) = (namespace(host), name(host));
    format!(
        "To have {disk} erased and installed when a machine claims the host: \
         kubectl -n {namespace} patch hbmh {name} --type=merge -p '{patch}'"
    )
}
