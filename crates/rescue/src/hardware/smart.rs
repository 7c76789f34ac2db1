//! The output of `smartctl --json -a`.

use ironherd_api::hardware::{DiskHealth, SmartFigures};
use serde_json::Value;

// Bits of smartctl's exit status. The other bits report past problems or smartctl's own errors.
const HEALTH_FAILING: u64 = 8;
const ATTRIBUTE_AT_THRESHOLD: u64 = 16;

/// The bit of the NVMe critical warning that many disks set once they reach their rated endurance.
const RELIABILITY_DEGRADED: i64 = 4;
/// The spare capacity threshold in percent, for a disk that does not report its own.
const USUAL_SPARE_THRESHOLD: i64 = 10;

/// Substrings that identify SATA wear attributes by name. Their IDs differ between vendors.
const SIGNS_OF_WEAR: [&str; 4] = ["wear", "lifetime", "life_left", "block-erase"];
/// The IDs of the SATA attributes that count unreadable data.
const READ_ERRORS: [u64; 3] = [187, 197, 198];

/// Limits on the failing attributes that are reported, to keep a disk's stored status small.
const MAX_ATTRIBUTES: usize = 4;
const MAX_NAME_CHARS: usize = 32;

pub(super) fn parse(smartctl: &str) -> (DiskHealth, Option<SmartFigures>) {
    let report: Value = serde_json::from_str(smartctl).unwrap_or_default();
    let findings = report["smartctl"]["exit_status"].as_u64().unwrap_or_default();
    let is_alarmed = findings & (HEALTH_FAILING | ATTRIBUTE_AT_THRESHOLD) != 0;
    let health = match report["smart_status"]["passed"].as_bool() {
        _ if is_worn_nvme(&report) || is_worn_sata(&report) => DiskHealth::Worn,
        _ if is_alarmed => DiskHealth::Failed,
        Some(false) => DiskHealth::Failed,
        Some(true) => DiskHealth::Passed,
        None => DiskHealth::Unknown,
    };
    (health, Some(figures(&report)).filter(|it| *it != SmartFigures::default()))
}

/// Whether an NVMe disk has reached its rated endurance, and wear explains all its warnings.
fn is_worn_nvme(report: &Value) -> bool {
    let figure = |name| nvme_figure(report, name);
    let threshold = figure("available_spare_threshold").unwrap_or(USUAL_SPARE_THRESHOLD);
    let is_sound = figure("available_spare") > Some(threshold) && figure("media_errors") == Some(0);
    figure("percentage_used") >= Some(100)
        && match figure("critical_warning") {
            Some(0) => true,
            Some(RELIABILITY_DEGRADED) => is_sound,
            _ => false,
        }
}

/// Whether a SATA disk has failing attributes, all of them wear counters, and no read errors.
fn is_worn_sata(report: &Value) -> bool {
    let is_wear = |name: &str| SIGNS_OF_WEAR.iter().any(|it| name.to_lowercase().contains(it));
    let counts_errors = |it: &Value| {
        READ_ERRORS.iter().any(|id| it["id"] == *id) && it["raw"]["value"].as_u64() > Some(0)
    };
    failing_attributes(report).next().is_some()
        && failing_attributes(report).all(is_wear)
        && !attributes(report).any(counts_errors)
}

fn figures(report: &Value) -> SmartFigures {
    let short =
        |name: &str| name.chars().filter(|c| !c.is_control()).take(MAX_NAME_CHARS).collect();
    let mut figures = SmartFigures::default();
    figures.percentage_used = nvme_figure(report, "percentage_used");
    figures.available_spare = nvme_figure(report, "available_spare");
    figures.media_errors = nvme_figure(report, "media_errors");
    figures.critical_warning = nvme_figure(report, "critical_warning").filter(|bits| *bits != 0);
    figures.failing_attributes =
        failing_attributes(report).take(MAX_ATTRIBUTES).map(short).collect();
    figures
}

fn nvme_figure(report: &Value, name: &str) -> Option<i64> {
    report["nvme_smart_health_information_log"][name].as_i64()
}

fn attributes(report: &Value) -> impl Iterator<Item = &Value> {
    report["ata_smart_attributes"]["table"].as_array().into_iter().flatten()
}

fn failing_attributes(report: &Value) -> impl Iterator<Item = &str> {
    let failing = attributes(report).filter(|it| it["when_failed"] == "now");
    failing.map(|it| it["name"].as_str().unwrap_or("an attribute"))
}
