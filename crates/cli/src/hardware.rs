//! Formats hardware details as text.

use ironherd_api::hardware::{Disk, DiskHealth, HardwareDetails};
use ironherd_core::SuggestedHints;
use serde_json::json;

use crate::output::count;
use crate::page::{Cell, Page, Tone, plain};

/// Summarizes disks as in `2x512GB+1x16TB`, without spaces so that it stays one column.
pub(crate) fn disk_summary(disks: &[Disk]) -> Cell {
    let mut sizes: Vec<_> = disks.iter().map(|disk| disk.size_gb).collect();
    sizes.sort_unstable();
    let groups = sizes.chunk_by(i64::eq).map(|same| format!("{}x{}", same.len(), size(same[0])));
    let summary = groups.collect::<Vec<_>>().join("+");
    match disks.iter().filter(|disk| disk.health == DiskHealth::Failed).count() {
        0 => plain(summary),
        failing => Tone::Bad.on(format_args!("{summary},{failing}-failing")),
    }
}

fn size(gigabytes: i64) -> String {
    match gigabytes {
        ..1000 => format!("{gigabytes}GB"),
        _ => format!("{}TB", (gigabytes / 10) as f64 / 100.0),
    }
}

/// Renders the CPU, RAM, firmware and network interfaces.
pub(crate) fn render_board(page: &mut Page, hardware: &HardwareDetails) {
    let cpu = &hardware.cpu;
    let [cores, threads] = [cpu.cores, cpu.threads].map(|it| it.try_into().unwrap_or(0));
    let processor = format!(
        "{} {}, {}, {}",
        cpu.model,
        cpu.arch,
        count(cores, "core"),
        count(threads, "thread")
    );
    let firmware = json!(hardware.firmware);
    let mut rows = vec![
        vec![Tone::Heading.on("CPU"), plain(processor.trim_start())],
        vec![Tone::Heading.on("RAM"), plain(format_args!("{} GiB", hardware.ram_gb))],
        vec![Tone::Heading.on("Firmware"), plain(firmware.as_str().unwrap_or_default())],
    ];
    for nic in &hardware.nics {
        let speed = nic.speed_mbps.map_or("down".into(), |speed| format!("{speed} Mbit/s"));
        let text = format!("{} {} {speed} {}", nic.name, nic.mac, nic.ip);
        rows.push(vec![Tone::Heading.on("Network"), plain(text.trim_end())]);
    }
    page.columns(&rows);
}

/// Renders the table of disks. `hinted` names the disks that an install would erase.
pub(crate) fn render_disks(page: &mut Page, disks: &[Disk], hinted: &[&str]) {
    let row = |disk: &Disk| {
        let health = match disk.health {
            DiskHealth::Passed => Tone::Good.on("Passed"),
            DiskHealth::Worn => Tone::Busy.on("Worn"),
            DiskHealth::Failed => Tone::Bad.on("Failed"),
            _ => Tone::Busy.on("Unknown"),
        };
        vec![
            plain(&disk.name),
            plain(size(disk.size_gb)),
            plain(&disk.transport),
            health,
            plain(if hinted.contains(&disk.name.as_str()) { "yes" } else { "" }),
            plain(&disk.wwn),
            plain(&disk.serial_number),
            plain(&disk.model),
        ]
    };
    let headings = ["DISK", "SIZE", "BUS", "SMART", "HINTED", "WWN", "SERIAL", "MODEL"];
    page.table(&headings, disks.iter().map(row));
    for disk in disks.iter().filter(|disk| disk.health != DiskHealth::Passed) {
        if let Some(figures) = &disk.smart {
            page.line(plain(format_args!("{}: {figures}", disk.name)));
        }
    }
}

pub(crate) const NO_SUGGESTION: &str = "No healthy disk has a unique WWN or serial.";

pub(crate) fn describe(suggested: &SuggestedHints<'_>) -> String {
    format!("{}, for {}", json!(suggested.hints), names(&suggested.disks()))
}

pub(crate) fn names(disks: &[&Disk]) -> String {
    Vec::from_iter(disks.iter().map(|disk| disk.name.as_str())).join(" and ")
}

/// Lists disks as in `nvme0n1(512GB),sda(4TB)`, without spaces so that it stays one column.
pub(crate) fn with_sizes(disks: &[&Disk]) -> Cell {
    let disks = disks.iter().map(|disk| format!("{}({})", disk.name, size(disk.size_gb)));
    plain(Vec::from_iter(disks).join(","))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn disks_of_one_size_are_counted_together() {
        let disks = json!([
            {"sizeGB": 16000}, {"sizeGB": 512}, {"sizeGB": 1920, "health": "Failed"}, {"sizeGB": 512},
        ]);
        let mut page = Page::default();
        page.line(disk_summary(&serde_json::from_value::<Vec<Disk>>(disks).unwrap()));
        assert_eq!(page.into_text(), "2x512GB+1x1.92TB+1x16TB,1-failing\n");
    }
}
