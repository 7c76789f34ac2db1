//! What is on the disks: the output of `lsblk`, `pvs` and `dd`, and the signs of a boot loader.

use ironherd_api::remote::{DiskContent, RemoteError};
use serde::Deserialize;
use serde_json::Value;

use crate::answer::{self, Answer, unreadable};

#[derive(Deserialize)]
struct Listing {
    blockdevices: Vec<Device>,
}

#[derive(Deserialize)]
struct Device {
    name: String,
    path: String,
    r#type: String,
    fstype: Option<String>,
    uuid: Option<String>,
    #[serde(default)]
    children: Vec<Self>,
}

impl Device {
    fn with_descendants(&self) -> Vec<&Self> {
        [self].into_iter().chain(self.children.iter().flat_map(Self::with_descendants)).collect()
    }

    fn holds(&self, format: &str) -> bool {
        self.fstype.as_deref() == Some(format)
    }
}

pub(crate) fn contents(answer: &Answer) -> Result<Vec<DiskContent>, RemoteError> {
    let listing: Listing =
        serde_json::from_str(answer.text("lsblk")).map_err(|_| unreadable("lsblk"))?;
    let disks = listing.blockdevices.iter().filter(|device| device.r#type == "disk");
    let pvs = serde_json::from_str(answer.text("pvs")).ok();
    let disks = answer::at_most(disks, "disks")?;
    disks.into_iter().map(|disk| content(disk, answer, pvs.as_ref())).collect()
}

fn content(
    disk: &Device,
    answer: &Answer,
    pvs: Option<&Value>,
) -> Result<DiskContent, RemoteError> {
    let section = |name: &str| answer.text(&format!("{name} {}", disk.name));
    let devices = disk.with_descendants();
    let members = devices.iter().filter(|device| device.holds("linux_raid_member"));

    let mut content = DiskContent::default();
    content.name = disk.name.clone();
    content.is_bootable = is_bootable(section("boot-code"), section("boot-files"));
    content.arrays = members.filter_map(|member| member.uuid.clone()).collect();
    content.read_speed = Some(section("read")).filter(|dd| !dd.is_empty()).map(read_speed);
    for volume in devices.iter().filter(|device| device.holds("LVM2_member")) {
        content
            .volume_groups
            .extend(volume_group(pvs.ok_or_else(|| unreadable("pvs"))?, &volume.path));
    }
    Ok(content)
}

/// Whether a disk has boot files and also boot code, which UEFI does not need. Neither is enough
/// alone: a data disk can have leftover boot code, and a backup has boot files but no boot code.
fn is_bootable(bytes_of_code: &str, files: &str) -> bool {
    let has_code = bytes_of_code.parse::<u32>().is_ok_and(|bytes| bytes > 0);
    files.lines().any(|file| has_code || file.starts_with("EFI/"))
}

fn volume_group(report: &Value, path: &str) -> Option<String> {
    let mut volumes = report["report"][0]["pv"].as_array().into_iter().flatten();
    let group = volumes.find(|volume| volume["pv_name"] == path).map(|volume| &volume["vg_name"]);
    group.and_then(Value::as_str).filter(|name| !name.is_empty()).map(String::from)
}

/// Parses the read speed in KiB/s from a line of `dd` such as
/// `268435456 bytes (268 MB, 256 MiB) copied, 0.25 s, 1.1 GB/s`.
fn read_speed(dd: &str) -> u64 {
    let measured = dd.lines().find_map(|line| {
        let bytes: f64 = line.split_once(" bytes")?.0.parse().ok()?;
        let seconds: f64 = line.split_once("copied, ")?.1.split_once(" s")?.0.parse().ok()?;
        Some(bytes / 1024.0 / seconds)
    });
    measured.filter(|_| !dd.contains("error reading")).unwrap_or_default() as u64
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn device(name: &str, type_: &str, format: Option<&str>, children: Value) -> Value {
        let (path, uuid) = (format!("/dev/{name}"), format.map(|format| format!("{format}-1")));
        json!({"name": name, "path": path, "type": type_, "fstype": format, "uuid": uuid, "children": children})
    }

    fn lvm_over_raid(pvs: &str) -> Result<Vec<DiskContent>, RemoteError> {
        let array = device("md2", "raid1", Some("LVM2_member"), json!([]));
        let member = device("sda3", "part", Some("linux_raid_member"), json!([array]));
        let disks =
            [device("sda", "disk", None, json!([member])), device("sdb", "disk", None, json!([]))];
        let lsblk = json!({"blockdevices": disks});
        contents(&Answer::new(&format!("### lsblk\n{lsblk}\n### pvs\n{pvs}")))
    }

    #[test]
    fn arrays_and_groups_are_traced_to_their_disks() {
        let pvs = json!({"report": [{"pv": [{"pv_name": "/dev/md2", "vg_name": "vg0"}]}]});
        let disks = lvm_over_raid(&pvs.to_string()).unwrap();
        assert_eq!(disks[0].arrays, ["linux_raid_member-1"]);
        assert_eq!(disks[0].volume_groups, ["vg0"]);
        assert!(disks[1].arrays.is_empty() && disks[1].volume_groups.is_empty());
    }

    #[test]
    fn a_physical_volume_without_pvs_output_is_an_error() {
        assert_eq!(lvm_over_raid(""), Err(unreadable("pvs")));
    }

    #[test]
    fn only_a_loader_together_with_its_files_makes_a_disk_bootable() {
        assert!(is_bootable("380", "grub\nvmlinuz-6.1"));
        assert!(is_bootable("0", "EFI/BOOT/BOOTX64.EFI"));
        assert!(!is_bootable("380", ""));
        assert!(!is_bootable("0", "boot/grub"));
    }

    #[test]
    fn a_read_that_fails_or_stalls_has_no_speed() {
        let done = "256+0 records in\n268435456 bytes (268 MB, 256 MiB) copied, 0.25 s, 1.1 GB/s";
        assert_eq!(read_speed(done), 1_048_576);
        assert_eq!(
            read_speed(&format!("dd: error reading '/dev/sda': Input/output error\n{done}")),
            0
        );
        assert_eq!(read_speed("0 bytes copied, 3.001 s, 0.0 kB/s"), 0);
    }
}
