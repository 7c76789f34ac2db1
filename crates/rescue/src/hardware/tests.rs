use ironherd_api::hardware::DiskHealth::{Failed, Passed, Unknown, Worn};
use serde_json::{Value, json};

use super::*;

macro_rules! recorded {
    ($name:literal) => {
        include_str!(concat!("../../recorded/", $name, ".json"))
    };
}

const GUEST: [(&str, &str); 9] = [
    ("lscpu", recorded!("lscpu")),
    ("lsblk", recorded!("lsblk-blank-eui")),
    ("ip-addr", recorded!("ip-addr")),
    ("meminfo", "MemTotal:       65751164 kB"),
    ("firmware", "uefi"),
    ("speed eth0", "1000"),
    ("smartctl sda", recorded!("smartctl-a-sda")),
    ("smartctl nvme0n1", recorded!("smartctl-a-nvme0n1")),
    ("smartctl nvme1n1", recorded!("smartctl-a-nvme1n1")),
];

/// Parses the output recorded from a virtual machine, with some sections replaced or added.
fn inspect(changes: &[(&str, &str)]) -> Result<HardwareDetails, RemoteError> {
    let sections = GUEST.iter().chain(changes).map(|(name, text)| format!("### {name}\n{text}\n"));
    details(&Answer::new(&sections.collect::<String>()))
}

/// Like `inspect`, but returns the JSON that appears in a host's status.
fn status(changes: &[(&str, &str)]) -> Value {
    json!(inspect(changes).unwrap())
}

fn column(list: &Value, field: &str) -> Value {
    list.as_array().unwrap().iter().map(|item| item[field].clone()).collect()
}

fn storage(devices: Value) -> Value {
    status(&[("lsblk", &json!({ "blockdevices": devices }).to_string())])["storage"].take()
}

#[test]
fn the_recorded_guest_is_read() {
    let guest = status(&[]);
    let model = "QEMU Virtual CPU version 2.5+";
    assert_eq!(guest["cpu"], json!({"arch": "x86_64", "model": model, "cores": 2, "threads": 2}));
    assert_eq!((&guest["ramGB"], &guest["firmware"]), (&json!(63), &json!("UEFI")));
    assert_eq!(
        guest["nics"],
        json!([{"name": "eth0", "mac": "52:54:00:12:34:56", "ip": "203.0.113.15", "speedMbps": 1000}])
    );
    assert_eq!(
        guest["storage"][0],
        json!({
            "name": "sda", "wwn": "0x5000c500a1b2c3d4", "serialNumber": "SATA0001",
            "vendor": "ATA", "model": "EXAMPLE-HDD", "sizeBytes": 4_398_046_511_104_i64,
            "sizeGB": 4398, "transport": "sata", "rota": true, "health": "Passed",
        })
    );
    assert_eq!(column(&guest["storage"], "health"), json!(["Passed", "Passed", "Failed"]));
}

#[test]
fn partitions_arrays_and_volumes_are_not_disks() {
    for lsblk in [recorded!("lsblk-after-raid1-lvm"), recorded!("lsblk-all-columns")] {
        let names = column(&status(&[("lsblk", lsblk)])["storage"], "name");
        assert_eq!(names, json!(["sda", "nvme0n1", "nvme1n1"]));
    }
}

#[test]
fn a_disk_with_a_partition_table_or_a_signature_is_formatted() {
    let disks = storage(json!([
        {"name": "sda", "type": "disk", "size": 512, "pttype": null, "fstype": null},
        {"name": "sdb", "type": "disk", "size": 512, "pttype": "gpt", "fstype": null},
        {"name": "sdc", "type": "disk", "size": 512, "pttype": null, "fstype": "ceph_bluestore"},
    ]));
    assert_eq!(column(&disks, "formatted"), json!([null, true, true]));
}

#[test]
fn memory_devices_and_empty_drives_are_not_disks() {
    let disks = storage(json!([
        {"name": "loop0", "type": "loop", "size": 3000},
        {"name": "zram0", "type": "disk", "size": 3000},
        {"name": "sr0", "type": "rom", "size": 3000},
        {"name": "sdb", "type": "disk", "size": 0},
        {"name": "sda", "type": "disk", "size": 3000},
    ]));
    assert_eq!(column(&disks, "name"), json!(["sda"]));
}

#[test]
fn disks_with_a_blank_or_shared_wwn_are_all_listed_with_trimmed_fields() {
    let zeros = "0x0000000000000000";
    let disks = storage(json!([
        {"name": "sda", "type": "disk", "size": 1, "wwn": zeros, "serial": " FAKE0001 "},
        {"name": "sdb", "type": "disk", "size": 1, "wwn": zeros, "serial": "FAKE0002"},
        {"name": "sdc", "type": "disk", "size": 1, "wwn": "  ", "serial": null},
        {"name": "sdd", "type": "disk", "size": 1, "wwn": null, "serial": "FAKE0004"},
    ]));
    assert_eq!(column(&disks, "wwn"), json!([zeros, zeros, null, null]));
    assert_eq!(column(&disks, "serialNumber"), json!(["FAKE0001", "FAKE0002", null, "FAKE0004"]));
}

#[test]
fn each_port_has_its_own_addresses_and_speed() {
    let port =
        |name, addresses| json!({"ifname": name, "link_type": "ether", "addr_info": addresses});
    let live = json!([
        {"local": "203.0.113.10", "prefixlen": 26, "scope": "global"},
        {"local": "2001:db8:a:1::2", "prefixlen": 64, "scope": "global"},
        {"local": "fe80::1", "prefixlen": 64, "scope": "link"},
        {},
    ]);
    let ports = json!([port("eth0", json!([])), port("eth1", json!([])), port("eth2", live)]);
    let speeds = [("speed eth0", ""), ("speed eth1", "-1"), ("speed eth2", "10000")];
    let nics = &status(&[&speeds[..], &[("ip-addr", &ports.to_string())]].concat())["nics"];
    assert_eq!(column(nics, "name"), json!(["eth0", "eth1", "eth2", "eth2"]));
    assert_eq!(column(nics, "ip"), json!([null, null, "203.0.113.10", "2001:db8:a:1::2"]));
    assert_eq!(column(nics, "speedMbps"), json!([null, null, 10000, 10000]));
}

#[test]
fn an_arm_processor_is_read_even_from_invalid_json() {
    for dash in [r#""-""#, "-", "null"] {
        let lscpu = r#"{"lscpu": [
            {"field": "Architecture:", "data": "aarch64"},
            {"field": "CPU(s):", "data": "80"},
            {"field": "Vendor ID:", "data": "ARM", "children": [
                {"field": "BIOS Model name:", "data": "Ampere(R) Altra(R) Processor"},
                {"field": "Model name:", "data": "Neoverse-N1"},
                {"field": "Core(s) per cluster:", "data": "80"},
                {"field": "Socket(s):", "data": DASH},
                {"field": "Cluster(s):", "data": "1"}]}]}"#;
        assert_eq!(
            status(&[("lscpu", &lscpu.replace("DASH", dash))])["cpu"],
            json!({"arch": "aarch64", "model": "Neoverse-N1", "cores": 80, "threads": 80})
        );
    }
}

#[test]
fn the_clock_is_in_gigahertz() {
    let lscpu = r#"{"lscpu": [{"field": "CPU max MHz:", "data": "4208.2031"}]}"#;
    assert_eq!(cpu::parse(lscpu).clock_gigahertz, "4.208");
}

#[test]
fn only_facts_that_decide_an_install_can_fail_an_inspection() {
    for garbage in ["", "{", "Segmentation fault"] {
        for section in ["lscpu", "meminfo", "speed eth0", "smartctl sda"] {
            assert_eq!(inspect(&[(section, garbage)]).unwrap().storage.len(), 3);
        }
        for section in ["lsblk", "ip-addr", "firmware"] {
            assert_eq!(inspect(&[(section, garbage)]), Err(unreadable(section)));
        }
    }
}

#[test]
fn only_a_present_failure_fails_a_disk() {
    for (exit_status, passed, expected) in [
        (4 | 32 | 64 | 128, Some(true), Passed),
        (16, Some(true), Failed),
        (8 | 64, None, Failed),
        (0, Some(false), Failed),
        (4, None, Unknown),
    ] {
        let report =
            json!({"smartctl": {"exit_status": exit_status}, "smart_status": {"passed": passed}});
        assert_eq!(smart::parse(&report.to_string()).0, expected, "{report}");
    }
    for unread in [recorded!("smartctl-missing"), recorded!("smartctl-loop"), ""] {
        assert_eq!(smart::parse(unread), (Unknown, None));
    }
}

#[test]
fn an_nvme_disk_is_only_worn_if_wear_explains_its_whole_warning() {
    let report = |[warning, used, spare, errors]: [u32; 4]| {
        let mut report: Value = serde_json::from_str(recorded!("smartctl-a-nvme1n1")).unwrap();
        report["smartctl"]["exit_status"] = json!(if warning == 0 { 0 } else { 8 });
        report["smart_status"]["passed"] = json!(warning == 0);
        report["nvme_smart_health_information_log"] = json!({
            "critical_warning": warning, "percentage_used": used, "available_spare": spare,
            "available_spare_threshold": 10, "media_errors": errors,
        });
        smart::parse(&report.to_string())
    };
    for (figures, expected) in [
        ([0, 99, 100, 0], Passed),
        ([0, 100, 100, 0], Worn),
        ([4, 117, 100, 0], Worn),
        ([4, 255, 11, 0], Worn),
        ([4, 117, 3, 812], Failed),
        ([4, 117, 10, 0], Failed),
        ([4, 117, 100, 1], Failed),
        ([4, 20, 100, 0], Failed),
        ([4 | 1, 117, 100, 0], Failed),
        ([4 | 8, 117, 100, 0], Failed),
    ] {
        assert_eq!(report(figures).0, expected, "{figures:?}");
    }
    let shown = report([4, 117, 100, 0]).1.unwrap().to_string();
    assert_eq!(shown, "117% used, 100% spare, 0 media errors, critical warning 0x04");
}

#[test]
fn a_sata_disk_is_only_worn_if_nothing_but_its_wear_is_at_the_threshold() {
    let attribute = |id: u8, name: &str, when_failed: &str, raw: u32| json!({"id": id, "name": name, "when_failed": when_failed, "raw": {"value": raw}});
    let wear = attribute(177, "Wear_Leveling_Count", "now", 9000);
    for (other, expected) in [
        (attribute(187, "Reported_Uncorrect", "", 0), Worn),
        (attribute(187, "Reported_Uncorrect", "", 7), Failed),
        (attribute(197, "Current_Pending_Sector", "", 2000), Failed),
        (attribute(5, "Reallocated_Sector_Ct", "now", 900), Failed),
    ] {
        let report = json!({
            "smartctl": {"exit_status": 8 | 16}, "smart_status": {"passed": false},
            "ata_smart_attributes": {"table": [wear, other]},
        });
        let (health, figures) = smart::parse(&report.to_string());
        assert_eq!(health, expected, "{other}");
        assert!(figures.unwrap().to_string().starts_with("Wear_Leveling_Count at its threshold"));
    }
}
