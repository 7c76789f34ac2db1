//! Selects disks by a rule.
//!
//! The first selection is stored. Later ones keep it, so that a rule never moves to a disk that
//! has been holding data.

use ironherd_api::hardware::{Disk, DiskHealth};
use ironherd_api::host::{DiskRule, HetznerBareMetalHostStatus, ResolvedRule};

use super::id::Id;
use super::serial_numbers;
use crate::prelude::*;

/// The disks that the rule stands for. The error says which test each other disk has failed.
pub(super) fn select<'a>(
    rule: &DiskRule,
    status: &HetznerBareMetalHostStatus,
    disks: &'a [Disk],
) -> Result<Vec<&'a Disk>, String> {
    let count = usize::try_from(rule.count.unwrap_or(1)).unwrap_or(0).max(1);
    let earlier = status.resolved_rule.as_ref();
    let (mut selected, mut missing) = (Vec::new(), Vec::new());
    for serial in earlier.iter().flat_map(|it| &it.disks) {
        match Id::Serial.matches(serial, disks)[..] {
            [disk] => selected.push(disk),
            _ => missing.push(serial.as_str()),
        }
    }
    // Only an edit of the rule can take away a disk that is still there.
    if earlier.is_some_and(|it| it.rule != *rule) {
        selected.retain(|disk| mismatch(rule, disk).is_none());
    }

    // A rule that has selected nothing yet replaces a disk of the earlier hints if that is lost.
    let is_lost = |serial: &String| match Id::Serial.matches(serial, disks)[..] {
        [disk] => disk.health == DiskHealth::Failed,
        _ => true,
    };
    let is_replacing =
        !missing.is_empty() || earlier.is_none() && status.root_disks.iter().any(is_lost);
    let is_known = |disk: &Disk| earlier.is_some_and(|it| has(&it.known_disks, disk));
    let (mut candidates, mut findings) = (Vec::new(), Vec::new());
    for disk in disks {
        let finding = if selected.contains(&disk) {
            "matches".into()
        } else if let Some(why) = mismatch(rule, disk).or_else(|| defect(disk, disks)) {
            why
        } else if !missing.is_empty() && is_known(disk) {
            "is not new to the host, and may hold data".into()
        } else if is_replacing && disk.formatted && !has(&status.root_disks, disk) {
            // It may have been fitted and filled since the hardware was last read.
            "is not blank, and may hold data".into()
        } else {
            candidates.push(disk);
            "matches".into()
        };
        findings.push(format!("{} {finding}", disk.name));
    }
    // Of two equal disks, keep the one that the earlier hints have named.
    candidates.sort_by_key(|disk| {
        (is_known(disk), disk.size_bytes, !has(&status.root_disks, disk), &disk.serial_number)
    });
    selected.extend(candidates);
    if let Some(enough) = selected.get(..count) {
        return Ok(enough.into());
    }
    findings.extend(missing.iter().map(|serial| format!("the selected disk {serial} is missing")));
    let (found, findings) = (selected.len(), findings.iter().map(|it| format!("; {it}")));
    Err(format!(
        "spec.rootDeviceHints.rule finds {found} of {count}{}",
        String::from_iter(findings)
    ))
}

/// What to store once the rule has selected `hinted` among `disks`.
pub(super) fn resolved(
    rule: &DiskRule,
    earlier: Option<&ResolvedRule>,
    hinted: &[&Disk],
    disks: &[Disk],
) -> ResolvedRule {
    // A disk that is absent stays known, because it may come back.
    let mut known = serial_numbers(disks);
    known.extend(earlier.iter().flat_map(|it| it.known_disks.iter().cloned()));
    known.sort_unstable();
    known.dedup();
    ResolvedRule::new(rule.clone(), serial_numbers(hinted.iter().copied()), known)
}

/// The first field of the rule that the disk does not match, as words that follow the disk's name.
fn mismatch(rule: &DiskRule, disk: &Disk) -> Option<String> {
    let (transport, size) = (disk.transport.as_str(), disk.size_gb);
    Some(match non_blank(&rule.transport) {
        Some(_) if transport.is_empty() => "has no known transport, so inspect the host".into(),
        Some(wanted) if !wanted.eq_ignore_ascii_case(transport) => {
            format!("has transport {transport}, not {wanted}")
        }
        None if transport == "usb" => "has transport usb, which the rule does not name".into(),
        _ if rule.rotational == Some(!disk.rota) => format!("has rotational: {}", disk.rota),
        _ if let Some(min) = rule.min_size_gb.filter(|min| size < *min) => {
            format!("has {size} GB, less than minSizeGB {min}")
        }
        _ if let Some(max) = rule.max_size_gb.filter(|max| size > *max) => {
            format!("has {size} GB, more than maxSizeGB {max}")
        }
        _ if let Some(model) = non_blank(&rule.model)
            && !words(&disk.model).contains(&words(model)) =>
        {
            format!("has model {:?}, not {model:?}", disk.model)
        }
        _ => return None,
    })
}

/// Why no rule may select the disk.
fn defect(disk: &Disk, disks: &[Disk]) -> Option<String> {
    if disk.health == DiskHealth::Failed {
        Some("fails its SMART check".into())
    } else if Id::Serial.matches(&disk.serial_number, disks).len() != 1 {
        Some("has no serial number of its own".into())
    } else {
        None
    }
}

fn has(serial_numbers: &[String], disk: &Disk) -> bool {
    serial_numbers.iter().any(|it| it.eq_ignore_ascii_case(&disk.serial_number))
}

/// Normalises a model. `/dev/disk/by-id` writes underscores where lsblk writes spaces.
fn words(model: &str) -> String {
    Vec::from_iter(model.to_lowercase().replace('_', " ").split_whitespace()).join(" ")
}
