//! The hardware report: recorded tool output, with each server's own hardware filled in.

use serde_json::{Value, json};

use super::output::section;
use crate::hetzner::fleet::{Boot, Disk, DiskHealth, Server, System};

/// The JSON file of this name in `recorded`.
macro_rules! recorded {
    ($name:literal) => {
        serde_json::from_str::<Value>(include_str!(concat!("../../../recorded/", $name, ".json")))
            .expect("a recording is JSON")
    };
}

/// Indexes into `blockdevices` in the recorded lsblk output.
const LOOP: usize = 0;
const SATA: usize = 1;
const NVME: usize = 2;

pub(super) fn report(server: &mut Server) -> String {
    let blank_inspections = server.spec.blank_wwn_inspections;
    let mut disks = server.named_disks();
    if let Some(Boot { system: System::Rescue { inspections }, .. }) = server.boot_mut() {
        *inspections += 1;
        if *inspections <= blank_inspections {
            disks.iter_mut().for_each(|(_, disk)| disk.wwn = None);
        }
    }
    let mut sections = vec![
        section("lscpu", format_args!("{:#}", lscpu(server))),
        section("lsblk", format_args!("{:#}", lsblk(server, &disks))),
        section("ip-addr", ip_addr(server)),
        section("meminfo", "MemTotal:       65751164 kB"),
        section("firmware", if server.spec.uefi { "uefi" } else { "bios" }),
        section("speed eth0", 1000),
        section("speed lo", ""),
    ];
    sections.extend(disks.iter().map(|(name, disk)| {
        section(&format!("smartctl {name}"), format_args!("{:#}", smartctl(name, disk)))
    }));
    sections.concat()
}

/// The output of `survey`. Every target disk reads fast. Any other disk is bootable if an install
/// has written to it.
pub(super) fn survey(server: &Server, targets: &[String]) -> String {
    let disks = server.named_disks();
    let pvs = json!({"report": [{"pv": []}]});
    let mut sections = vec![section("lsblk", lsblk(server, &disks)), section("pvs", pvs)];
    for (name, disk) in &disks {
        if targets.contains(name) {
            let dd = "268435456 bytes (268 MB, 256 MiB) copied, 1.25 s, 215 MB/s";
            sections.push(section(&format!("read {name}"), dd));
        } else if server.history.installs.iter().any(|run| run.disks_written.contains(&disk.serial))
        {
            sections.push(section(&format!("boot-code {name}"), 380));
            sections.push(section(&format!("boot-files {name}"), "grub"));
        }
    }
    sections.concat()
}

fn items(array: &mut Value) -> impl Iterator<Item = &mut Value> {
    array.as_array_mut().into_iter().flatten()
}

fn lscpu(server: &Server) -> Value {
    let mut output = recorded!("lscpu");
    for line in items(&mut output["lscpu"]).filter(|_| server.spec.arm) {
        line["data"] = match line["field"].as_str() {
            Some("Architecture:") => json!("aarch64"),
            Some("Vendor ID:") => json!("ARM"),
            Some("Model name:") => json!("Neoverse-N1"),
            Some("Flags:") => json!("fp asimd aes sha2 crc32"),
            _ => continue,
        };
    }
    output
}

fn lsblk(server: &Server, disks: &[(String, Disk)]) -> Value {
    let blank = &recorded!("lsblk-blank")["blockdevices"];
    let mut devices = vec![blank[LOOP].clone()];
    for (name, disk) in disks {
        let mut device = blank[if disk.nvme { NVME } else { SATA }].clone();
        set_name(&mut device, name);
        device["size"] = json!(disk.size);
        device["serial"] = json!(disk.serial);
        device["wwn"] = json!(disk.wwn);
        let installs = &server.history.installs;
        if let Some(last) = installs.iter().rfind(|run| run.disks_written.contains(&disk.serial)) {
            device["pttype"] = json!("gpt");
            device["children"] = partitions(name, disk, last.disks_written.len() > 1);
        }
        devices.push(device);
    }
    json!({ "blockdevices": devices })
}

/// The recorded partitions, regardless of the requested layout. Each has its disk's WWN.
fn partitions(name: &str, disk: &Disk, raid: bool) -> Value {
    let mut partitions = recorded!("lsblk-installed")["blockdevices"][NVME]["children"].take();
    let separator = if disk.nvme { "p" } else { "" };
    for (partition, number) in items(&mut partitions).zip(1..) {
        set_name(partition, &format!("{name}{separator}{number}"));
        partition["wwn"] = json!(disk.wwn);
        if !raid && let Some(array) = partition.as_object_mut().and_then(|p| p.remove("children")) {
            partition["fstype"] = array[0]["fstype"].clone();
        }
    }
    partitions
}

fn set_name(device: &mut Value, name: &str) {
    device["name"] = json!(name);
    device["path"] = json!(format!("/dev/{name}"));
}

fn ip_addr(server: &Server) -> Value {
    let mut output = recorded!("ip-addr");
    let eth0 = &mut output[1];
    let [a, b, c, d] = server.spec.number.to_be_bytes();
    eth0["address"] = json!(format!("52:54:{a:02x}:{b:02x}:{c:02x}:{d:02x}"));
    let ipv4 = &mut eth0["addr_info"][0];
    ipv4["local"] = json!(server.nic_address());
    ipv4["prefixlen"] = json!(24);
    ipv4["broadcast"] = json!("203.0.113.255");
    output
}

fn smartctl(name: &str, disk: &Disk) -> Value {
    let path = format!("/dev/{name}");
    let mut output = match (disk.health, disk.nvme) {
        (DiskHealth::Unreadable, _) => {
            let mut output = recorded!("smartctl-missing");
            output["smartctl"]["argv"][3] = json!(path);
            output["smartctl"]["messages"][0]["string"] =
                json!(format!("Smartctl open device: {path} failed: No such device"));
            return output;
        }
        (DiskHealth::Passed, true) => recorded!("smartctl-nvme"),
        (DiskHealth::Failing, true) => recorded!("smartctl-nvme-failing"),
        (DiskHealth::Worn, true) => {
            let mut output = recorded!("smartctl-nvme-failing");
            let log = &mut output["nvme_smart_health_information_log"];
            log["percentage_used"] = json!(117);
            log["available_spare"] = json!(100);
            log["available_spare_threshold"] = json!(10);
            output
        }
        (DiskHealth::Passed, false) => recorded!("smartctl-sata"),
        (DiskHealth::Failing | DiskHealth::Worn, false) => {
            let mut output = recorded!("smartctl-sata");
            let is_worn = disk.health == DiskHealth::Worn;
            let cause = if is_worn { "Wear_Leveling_Count" } else { "Reallocated_Sector_Ct" };
            let attribute = &mut output["ata_smart_attributes"]["table"][0];
            (attribute["name"], attribute["when_failed"]) = (json!(cause), json!("now"));
            output["smartctl"]["exit_status"] = json!(8);
            output["smart_status"]["passed"] = json!(false);
            output
        }
    };
    output["smartctl"]["argv"][3] = json!(path);
    output["device"]["name"] = json!(path);
    output["device"]["info_name"] = json!(path);
    output["serial_number"] = json!(disk.serial);
    output["user_capacity"] = json!({ "blocks": disk.size / 512, "bytes": disk.size });
    output
}
