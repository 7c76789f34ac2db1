//! Root device hints: which disks they name, and what to write when they name none.

use ironherd_api::conditions::reason;
use ironherd_api::hardware::{Disk, DiskHealth};
use ironherd_api::host::{HetznerBareMetalHost, RootDeviceHints};
use serde_json::{Map, Value, json};

use crate::flow::Stall;
use crate::observed::{name, namespace};

/// The disks among `disks` that the host's hints name, in the order of the hints.
pub(crate) fn resolve<'a>(
    host: &HetznerBareMetalHost,
    disks: &'a [Disk],
) -> Result<Vec<&'a Disk>, Stall> {
    let hints = host.spec.root_device_hints.clone().unwrap_or_default();
    let explain = |reason, fault: &str| {
        Stall::new(reason, format!("{fault}. {} {}", inventory(disks), advice(host, disks)))
    };
    match forms(&hints).as_slice() {
        [] => Err(explain(reason::HINTS_MISSING, "spec.rootDeviceHints names no disk")),
        [form] => form.select(disks).map_err(|fault| explain(reason::HINTS_INVALID, &fault)),
        several => {
            let fields: Vec<_> = several.iter().map(|form| form.field).collect();
            let fault = format!("spec.rootDeviceHints has {}; give only one", fields.join(" and "));
            Err(explain(reason::HINTS_INVALID, &fault))
        }
    }
}

/// The disks that a request to wipe names, by WWN or serial number.
pub(crate) fn to_wipe<'a>(request: &str, disks: &'a [Disk]) -> Result<Vec<&'a Disk>, Stall> {
    if request.eq_ignore_ascii_case("all") {
        return Ok(disks.iter().collect());
    }
    let values = request.split(|c: char| c.is_whitespace() || c == ',').filter(|it| !it.is_empty());
    let one_disk = |value| match [Id::Wwn, Id::Serial].map(|id| id.matches(value, disks)).concat()[..]
    {
        [disk] => Ok(disk),
        ref found => {
            let (count, disks) = (found.len(), inventory(disks));
            let message =
                format!("{value:?} in the annotation wipe-disk matches {count} disks. {disks}");
            Err(Stall::new(reason::WIPE_INVALID, message))
        }
    };
    values.map(one_disk).collect()
}

/// One of the fields of the hints, with its values.
struct Form<'a> {
    field: &'static str,
    by: Id,
    values: Vec<&'a str>,
    raid: bool,
}

fn forms(hints: &RootDeviceHints) -> Vec<Form<'_>> {
    fn form(by: Id, raid: bool, values: &[String]) -> Form<'_> {
        Form {
            field: by.field(raid),
            by,
            raid,
            values: values.iter().map(|value| value.trim()).collect(),
        }
    }
    let raid = hints.raid.as_ref();
    let forms = [
        form(Id::Wwn, false, hints.wwn.as_slice()),
        form(Id::Serial, false, hints.serial_number.as_slice()),
        form(Id::Wwn, true, raid.map_or(&[], |raid| &raid.wwn)),
        form(Id::Serial, true, raid.map_or(&[], |raid| &raid.serial_numbers)),
    ];
    forms.into_iter().filter(|form| form.values.iter().any(|value| !value.is_empty())).collect()
}

impl Form<'_> {
    fn select<'a>(&self, disks: &'a [Disk]) -> Result<Vec<&'a Disk>, String> {
        let field = format!("spec.rootDeviceHints.{}", self.field);
        if self.raid && self.values.len() < 2 {
            return Err(format!("{field} needs two or more disks"));
        }
        let mut selected: Vec<&Disk> = Vec::new();
        for value in &self.values {
            match self.by.matches(value, disks).as_slice() {
                [] => return Err(format!("{field}: the server has no disk {value:?}")),
                [disk] if selected.iter().any(|earlier| std::ptr::eq(*earlier, *disk)) => {
                    return Err(format!("{field} names the disk {} twice", disk.name));
                }
                [disk] => selected.push(disk),
                several => {
                    let (count, other) = (several.len(), self.by.other().field(self.raid));
                    return Err(format!(
                        "{field}: {value:?} matches {count} disks; select by {other}"
                    ));
                }
            }
        }
        Ok(selected)
    }
}

/// A way to tell disks apart.
#[derive(Clone, Copy)]
enum Id {
    Wwn,
    Serial,
}

impl Id {
    fn field(self, raid: bool) -> &'static str {
        match (self, raid) {
            (Self::Wwn, false) => "wwn",
            (Self::Serial, false) => "serialNumber",
            (Self::Wwn, true) => "raid.wwn",
            (Self::Serial, true) => "raid.serialNumbers",
        }
    }

    fn other(self) -> Self {
        match self {
            Self::Wwn => Self::Serial,
            Self::Serial => Self::Wwn,
        }
    }

    fn of(self, disk: &Disk) -> &str {
        match self {
            Self::Wwn => &disk.wwn,
            Self::Serial => &disk.serial_number,
        }
    }

    fn matches<'a>(self, value: &str, disks: &'a [Disk]) -> Vec<&'a Disk> {
        let wanted = self.canonical(value);
        let matches = |disk: &&Disk| !wanted.is_empty() && self.canonical(self.of(disk)) == wanted;
        disks.iter().filter(matches).collect()
    }

    /// lsblk, sysfs and `/dev/disk/by-id` each put their own prefix before the same WWN.
    fn canonical(self, value: &str) -> String {
        let value = value.trim().to_ascii_lowercase();
        let prefixes: &[&str] = match self {
            Self::Wwn => &["/dev/disk/by-id/", "wwn-", "nvme-", "naa.", "eui.", "0x"],
            Self::Serial => &[],
        };
        let strip = |rest, prefix: &&str| str::strip_prefix(rest, prefix).unwrap_or(rest);
        prefixes.iter().fold(value.as_str(), strip).to_owned()
    }
}

fn inventory(disks: &[Disk]) -> String {
    let describe = |disk: &Disk| {
        let Disk { name, model, size_gb, wwn, serial_number, health, .. } = disk;
        let [wwn, serial] = [wwn, serial_number].map(|id| if id.is_empty() { "none" } else { id });
        format!("{name} ({model}, {size_gb} GB, WWN {wwn}, serial {serial}, SMART {health:?})")
    };
    match disks {
        [] => "The server shows no disk.".into(),
        _ => format!("Disks: {}.", disks.iter().map(describe).collect::<Vec<_>>().join("; ")),
    }
}

/// The disks among `disks` that the host's hints name. Hints that are wrong in any way name none.
pub fn hinted_disks<'a>(host: &HetznerBareMetalHost, disks: &'a [Disk]) -> Vec<&'a Disk> {
    resolve(host, disks).unwrap_or_default()
}

/// The hints for the smallest sound built-in disk, which leaves the large ones for data.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct SuggestedHints<'a> {
    /// The disk that an install would erase.
    pub disk: &'a Disk,
    /// The hints that name it and no other.
    pub hints: RootDeviceHints,
}

impl<'a> SuggestedHints<'a> {
    /// `None` if no sound disk can be told from the others.
    pub fn among(disks: &'a [Disk]) -> Option<Self> {
        let identify = |disk| {
            let usable =
                |id: &Id| id.matches(id.of(disk), disks).len() == 1 && !id.of(disk).contains('\'');
            [Id::Wwn, Id::Serial].into_iter().find(usable).map(|id| (disk, id))
        };
        let sound = disks
            .iter()
            .filter(|disk| disk.health != DiskHealth::Failed && disk.transport != "usb");
        let (disk, id) = sound.filter_map(identify).min_by_key(|(disk, _)| disk.size_bytes)?;
        let mut hints = RootDeviceHints::default();
        match id {
            Id::Wwn => hints.wwn = Some(disk.wwn.clone()),
            Id::Serial => hints.serial_number = Some(disk.serial_number.clone()),
        }
        Some(Self { disk, hints })
    }

    /// The JSON merge patch that puts them in the place of the host's hints.
    pub fn patch_for(&self, host: &HetznerBareMetalHost) -> Value {
        let fields = |hints| json!(hints).as_object().cloned().unwrap_or_default();
        let old = host.spec.root_device_hints.clone().unwrap_or_default();
        let removals = fields(&old).into_iter().map(|(field, _)| (field, Value::Null));
        let patch: Map<_, _> = removals.chain(fields(&self.hints)).collect();
        json!({ "spec": { "rootDeviceHints": patch } })
    }
}

fn advice(host: &HetznerBareMetalHost, disks: &[Disk]) -> String {
    let Some(suggested) = SuggestedHints::among(disks) else {
        return "No sound disk can be told from the others.".into();
    };
    format!(
        "To have {} erased and installed when a machine claims the host: kubectl -n {} patch hbmh \
         {} --type=merge -p '{}'",
        suggested.disk.name,
        namespace(host),
        name(host),
        suggested.patch_for(host)
    )
}
