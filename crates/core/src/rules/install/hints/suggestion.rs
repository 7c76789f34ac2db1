//! The hints to propose for a host that has none, or wrong ones.

use ironherd_api::hardware::{Disk, DiskHealth};
use ironherd_api::host::RootDeviceHints;
use serde_json::{Map, Value, json};

use super::id::Id;
use crate::prelude::*;

/// The hints for the smallest healthy internal disk, which leaves the large ones for data.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SuggestedHints<'a> {
    /// The disk that an install would erase.
    pub disk: &'a Disk,
    /// The hints that name it and no other.
    pub hints: RootDeviceHints,
}

impl<'a> SuggestedHints<'a> {
    /// `None` if no healthy disk has a unique WWN or serial number.
    pub fn among(disks: &'a [Disk]) -> Option<Self> {
        let identify = |disk| {
            let usable =
                |id: &Id| id.matches(id.of(disk), disks).len() == 1 && !id.of(disk).contains('\'');
            [Id::Wwn, Id::Serial].into_iter().find(usable).map(|id| (disk, id))
        };
        let is_healthy = |disk: &&Disk| disk.health != DiskHealth::Failed;
        let candidates = disks.iter().filter(is_healthy).filter(|disk| disk.transport != "usb");
        let (disk, id) = candidates.filter_map(identify).min_by_key(|(disk, _)| disk.size_bytes)?;
        let mut hints = RootDeviceHints::default();
        match id {
            Id::Wwn => hints.wwn = Some(disk.wwn.clone()),
            Id::Serial => hints.serial_number = Some(disk.serial_number.clone()),
        }
        Some(Self { disk, hints })
    }

    /// The JSON merge patch that replaces the host's hints with these.
    pub fn patch_for(&self, host: &HetznerBareMetalHost) -> Value {
        let fields = |hints| json!(hints).as_object().cloned().unwrap_or_default();
        let old = host.spec.root_device_hints.clone().unwrap_or_default();
        let removals = fields(&old).into_iter().map(|(field, _)| (field, Value::Null));
        let patch: Map<_, _> = removals.chain(fields(&self.hints)).collect();
        json!({ "spec": { "rootDeviceHints": patch } })
    }
}

pub(super) fn advice(host: &HetznerBareMetalHost, disks: &[Disk]) -> String {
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
