//! Resolves the root device hints and the annotation `wipe-disk` to disks.

mod id;
mod rule;
mod suggestion;

use ironherd_api::hardware::Disk;
use ironherd_api::host::RootDeviceHints;

use self::id::Id;
pub use self::suggestion::SuggestedHints;
use self::suggestion::advice;
use crate::prelude::*;

/// The disks among `disks` that the host's hints name, in the order of the hints.
pub(crate) fn resolve<'a>(
    host: &HetznerBareMetalHost,
    disks: &'a [Disk],
) -> Result<Vec<&'a Disk>, NotReady> {
    let hints = host.spec.root_device_hints.clone().unwrap_or_default();
    let explain = |reason, fault: &str| {
        NotReady::new(reason, format!("{fault}. {} {}", inventory(disks), advice(host, disks)))
    };
    let selected = match (forms(&hints).as_slice(), &hints.rule) {
        ([], None) => {
            return Err(explain(reason::HINTS_MISSING, "spec.rootDeviceHints names no disk"));
        }
        ([form], None) => form.select(disks),
        ([], Some(rule)) => rule::select(rule, &host.restored_status(), disks),
        (several, rule) => {
            let fields = several.iter().map(|form| form.by.field(form.raid));
            let fields = Vec::from_iter(fields.chain(rule.iter().map(|_| "rule")));
            Err(format!("spec.rootDeviceHints has {}; give only one", fields.join(" and ")))
        }
    };
    selected.map_err(|fault| explain(reason::HINTS_INVALID, &fault))
}

/// Stores which disks the hints stand for, so that a rule keeps them.
pub(crate) fn remember(host: &mut HetznerBareMetalHost) {
    let Some(hardware) = &host.status().hardware_details else { return };
    let rule = host.spec.root_device_hints.as_ref().and_then(|hints| hints.rule.as_ref());
    let earlier = host.status().resolved_rule.as_ref();
    let (root_disks, resolved) = match resolve(host, &hardware.storage) {
        Ok(hinted) => {
            let resolved = rule.map(|it| rule::resolved(it, earlier, &hinted, &hardware.storage));
            (serial_numbers(hinted), resolved)
        }
        // Keep the selection, or hints that are wrong for a moment would let a rule drift.
        Err(_) => match earlier {
            Some(earlier) => (earlier.disks.clone(), Some(earlier.clone())),
            None => return,
        },
    };
    let status = host.status_mut();
    (status.root_disks, status.resolved_rule) = (root_disks, resolved);
}

fn serial_numbers<'a>(disks: impl IntoIterator<Item = &'a Disk>) -> Vec<String> {
    let serial_numbers = disks.into_iter().map(|disk| &disk.serial_number);
    serial_numbers.filter(|it| !it.is_empty()).cloned().collect()
}

/// The disks that the annotation `wipe-disk` names, by WWN or serial number.
pub(crate) fn to_wipe<'a>(request: &str, disks: &'a [Disk]) -> Result<Vec<&'a Disk>, NotReady> {
    if request.eq_ignore_ascii_case("all") {
        return Ok(disks.iter().collect());
    }
    let values = request.split(|c: char| c.is_whitespace() || c == ',').filter(|it| !it.is_empty());
    let matching = |value| [Id::Wwn, Id::Serial].map(|id| id.matches(value, disks)).concat();
    let one_disk = |value| match matching(value)[..] {
        [disk] => Ok(disk),
        ref found => {
            let (count, disks) = (found.len(), inventory(disks));
            let message =
                format!("{value:?} in the annotation wipe-disk matches {count} disks. {disks}");
            Err(NotReady::new(reason::WIPE_INVALID, message))
        }
    };
    values.map(one_disk).collect()
}

/// One of the fields of the hints, with its values.
struct Form<'a> {
    by: Id,
    values: Vec<&'a str>,
    raid: bool,
}

fn forms(hints: &RootDeviceHints) -> Vec<Form<'_>> {
    fn form(by: Id, raid: bool, values: &[String]) -> Form<'_> {
        Form { by, raid, values: values.iter().map(|value| value.trim()).collect() }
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
        let field = format!("spec.rootDeviceHints.{}", self.by.field(self.raid));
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

/// The disks among `disks` that the next install wipes, because of the annotation `wipe-disk`.
pub fn wiped_disks<'a>(host: &HetznerBareMetalHost, disks: &'a [Disk]) -> Vec<&'a Disk> {
    to_wipe(annotation(host, key::WIPE_DISK).unwrap_or_default(), disks).unwrap_or_default()
}
