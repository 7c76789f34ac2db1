//! The hardware of the simulated servers.

use ironherd_api::hardware::{Disk, HardwareDetails};
use serde_json::{from_value, json};

/// The WWN of the smaller disk, `nvme0n1`.
pub(crate) const OS_WWN: &str = "eui.00aa000000000001";
/// The WWN of the larger disk, `nvme1n1`.
pub(crate) const DATA_WWN: &str = "eui.00aa000000000002";

pub(super) fn standard(ip: &str) -> HardwareDetails {
    from_value(json!({
        "cpu": { "arch": "x86_64", "model": "Simulated CPU", "cores": 8, "threads": 16 },
        "ramGB": 64,
        "firmware": "BIOS",
        "nics": [{ "name": "eth0", "mac": "02:00:00:00:00:01", "ip": ip, "speedMbps": 1000 }],
        "storage": [
            disk("nvme0n1", OS_WWN, "OS01", 512),
            disk("nvme1n1", DATA_WWN, "DATA02", 1920),
        ],
    }))
    .unwrap()
}

pub(crate) fn disk(name: &str, wwn: &str, serial: &str, gigabytes: i64) -> Disk {
    from_value(json!({
        "name": name, "wwn": wwn, "serialNumber": serial, "model": "SimDisk", "transport": "nvme", "health": "Passed",
        "sizeGB": gigabytes, "sizeBytes": gigabytes * 1_000_000_000,
    }))
    .unwrap()
}
