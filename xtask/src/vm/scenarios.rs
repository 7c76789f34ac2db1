//! The scenarios of `cargo xtask vm-test`.

use std::{fmt, fs};

use anyhow::{Result, ensure};
use clap::ValueEnum;
use ironherd_api::names::annotation::{PERMANENT_ERROR, WIPE_DISK};
use ironherd_sim::sandbox::{DATA_DISK_WWN, Firmware, Kind, NVME_WWNS, Object};
use serde_json::{Value, json};

use super::{
    bench::{Bench, HOST, Hardware, SECRET},
    cleaning, disk_image, guest_file,
    systems::{IMAGE, sha256},
    vswitch,
};

pub(super) const IMAGES: &str = "/root/.oldroot/nfs/images";
const MACHINE: &str = "worker";

#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub(super) enum Scenario {
    /// installimage under BIOS, with LVM over RAID 1
    BiosRaidLvm,
    /// installimage with btrfs subvolumes on RAID 0, and bootstrap data that fails
    BtrfsRaid0,
    /// A rule for the disks, and releases with Quick and with Erase
    Cleaning,
    /// A whole-disk image under BIOS, timed against installimage
    DiskImage,
    /// A stand-in for Flatcar from a registry, and corrupt downloads of a whole-disk image
    DiskImageFaults,
    /// A whole-disk image under UEFI and on a vSwitch, with a crash of the operator in mid-write
    DiskImageUefi,
    /// Install failures: a bad checksum, image, layout or script, and a read-only disk
    FaultyTemplates,
    /// Inspection, the search for other systems, a wipe, imageURLCommand and a release
    ImageCommand,
    /// installimage under UEFI, with a misnamed download, no EFI partition and a changed boot order
    Uefi,
    /// installimage with a private address, which answers on its tagged VLAN, also after a reboot
    Vswitch,
}

impl Scenario {
    pub(super) fn needs_installimage(self) -> bool {
        ![Self::Cleaning, Self::DiskImageFaults, Self::DiskImageUefi, Self::ImageCommand]
            .contains(&self)
    }

    pub(super) fn hardware(self) -> Hardware {
        let firmware = if matches!(self, Self::Uefi | Self::DiskImageUefi) {
            Firmware::Uefi
        } else {
            Firmware::Bios
        };
        Hardware {
            firmware,
            // The scenario that compares times has more than one, as every real server does.
            cores: if self == Self::DiskImage { 2 } else { 1 },
            has_failing_disk: false,
            has_tap: matches!(self, Self::Vswitch | Self::DiskImageUefi),
        }
    }

    /// Runs the scenario, and checks that the SATA disk, which holds unrelated data, is unchanged.
    pub(super) async fn play(self, bench: &mut Bench) -> Result<()> {
        let blank = bench.data_checksum()?;
        let leftovers: &[_] = if self == Self::ImageCommand { &["old-system"] } else { &[] };
        bench.in_rescue(&fs::read_to_string(guest_file("old-disks.sh"))?, leftovers).await?;
        let before = bench.data_checksum()?;
        ensure!(before != blank, "the checksum does not show what is written to the data disk");

        let outcome = match self {
            Self::BiosRaidLvm => bios_raid_lvm(bench).await,
            Self::BtrfsRaid0 => btrfs_raid_0(bench).await,
            Self::Cleaning => cleaning::play(bench).await,
            Self::DiskImage => disk_image::under_bios(bench).await,
            Self::DiskImageFaults => disk_image::with_faults(bench).await,
            Self::DiskImageUefi => disk_image::under_uefi(bench).await,
            Self::FaultyTemplates => faulty_templates(bench).await,
            Self::ImageCommand => image_command(bench).await,
            Self::Uefi => uefi(bench).await,
            Self::Vswitch => vswitch::play(bench).await,
        };
        ensure!(bench.data_checksum()? == before, "THE DATA DISK HAS CHANGED, with {outcome:?}");
        outcome
    }
}

impl fmt::Display for Scenario {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.to_possible_value().ok_or(fmt::Error)?.get_name())
    }
}

async fn bios_raid_lvm(bench: &mut Bench) -> Result<()> {
    bench.add_host(json!({"raid": {"wwn": NVME_WWNS}})).await?;
    let install_image = json!({
        "image": {"path": format!("{IMAGES}/{IMAGE}")},
        "swraid": 1,
        "swraidLevel": 1,
        "partitions": [
            {"mount": "/boot", "fileSystem": "ext4", "size": "256M"},
            {"mount": "lvm", "fileSystem": "vg0", "size": "all"},
        ],
        "logicalVolumeDefinitions": [
            {"vg": "vg0", "name": "root", "mount": "/", "filesystem": "ext4", "size": "2G"},
        ],
        // CAPH runs this script with Bash despite its shebang, and ignores its last command's
        // status.
        "postInstallScript": "#!/bin/sh\n[[ -d /etc ]] && echo ran >/etc/post-install-proof\nfalse",
    });
    bench.add_machine(MACHINE, &install_image).await?;
    let host = bench.await_machine(MACHINE).await?;
    let own = [
        ("firmware", "bios"),
        ("root", "lvm raid1 part disk part disk"),
        ("volumes", "theirs/data vg0/root"),
        ("post-install", "ran"),
    ];
    bench
        .expect_installed(&[&after_any_install(&host)[..], &AFTER_INSTALLIMAGE, &own].concat())
        .await
}

async fn btrfs_raid_0(bench: &mut Bench) -> Result<()> {
    bench.add_host(json!({"raid": {"wwn": NVME_WWNS}})).await?;
    let install_image = json!({
        "image": {"path": format!("{IMAGES}/{IMAGE}")},
        "swraid": 1,
        "swraidLevel": 0,
        "partitions": [
            {"mount": "/boot", "fileSystem": "ext4", "size": "256M"},
            {"mount": "btrfs.1", "fileSystem": "btrfs", "size": "3G"},
        ],
        "btrfsDefinitions": [
            {"volume": "btrfs.1", "subvolume": "@", "mount": "/"},
            {"volume": "btrfs.1", "subvolume": "@srv", "mount": "/srv"},
        ],
    });
    let careless = format!("echo {SECRET} && cat /missing || exit 1");
    bench.add_machine_running(MACHINE, &install_image, &careless).await?;
    let host =
        bench.expect_failure(MACHINE, "FirstBootFailed", "No such file or directory").await?;
    ensure!(!format!("{host:?}").contains(SECRET), "the host shows the bootstrap data");
    let expected = [("root", "raid0 part disk part disk"), ("subvolumes", "/@ /@srv")];
    bench.expect_installed(&expected).await
}

async fn faulty_templates(bench: &mut Bench) -> Result<()> {
    bench.add_host(json!({"wwn": NVME_WWNS[0]})).await?;
    let partitions = json!([{"mount": "/", "fileSystem": "ext4", "size": "2G"}]);
    let image = download(&sha256(b"another image"));
    bench.add_machine("bad-image", &json!({"image": image, "partitions": partitions})).await?;
    bench.expect_failure("bad-image", "InstallFailed", "does not have its checksum").await?;
    bench.sandbox.delete(Kind::Machine, "bad-image").await?;
    bench.await_state("available").await?;

    let image = json!({"path": format!("{IMAGES}/{}", IMAGE.replace(".zst", ".gz"))});
    bench.add_machine("no-image", &json!({"image": image, "partitions": partitions})).await?;
    bench.expect_failure("no-image", "InstallFailed", &format!("the nearest are {IMAGE}")).await?;
    bench.sandbox.delete(Kind::Machine, "no-image").await?;
    bench.await_state("available").await?;

    // installimage does not resolve a link outside its folder, so it finds no version in the name
    // and treats this Debian as too old for xfs.
    let link = "/root/Debian-latest-amd64-base.tar";
    bench.in_rescue(r#"ln -s "$1" "$2""#, &[&format!("{IMAGES}/{IMAGE}"), link]).await?;
    let xfs = json!([{"mount": "/", "fileSystem": "xfs", "size": "2G"}]);
    bench.add_machine("bad-layout", &json!({"image": {"path": link}, "partitions": xfs})).await?;
    let cause = "ERROR: can not query mkfs.xfs version";
    let host = bench.expect_failure("bad-layout", "InstallFailed", cause).await?;
    let output = bench.in_rescue("cat /root/.ironherd-install/pre-provision.log", &[]).await?;
    ensure!(output.contains("ERROR"), "the pre-provision command has printed {output:?}");
    ensure!(!format!("{host:?}").contains(output.trim()), "the host shows {output:?}");
    bench.sandbox.delete(Kind::Machine, "bad-layout").await?;
    bench.await_state("available").await?;

    let install_image = json!({
        "image": {"path": format!("{IMAGES}/{IMAGE}")},
        "partitions": partitions,
        "postInstallScript": "exit 3",
    });
    bench.add_machine("bad-script", &install_image).await?;
    let cause = "postInstallScript exited with status 3";
    bench.expect_failure("bad-script", "InstallFailed", cause).await?;
    bench.sandbox.delete(Kind::Machine, "bad-script").await?;
    bench.await_state("available").await?;

    bench.in_rescue("blockdev --setro /dev/nvme0n1 /dev/nvme1n1", &[]).await?;
    bench.add_machine("bad-disk", &install_image).await?;
    let host = bench.expect_failure("bad-disk", "InstallFailed", "cannot be written").await?;
    ensure!(host.annotation(PERMANENT_ERROR).is_some(), "a failed disk did not retire the host");
    Ok(())
}

/// An image spec that downloads from the rescue system's own HTTP server.
fn download(digest: &str) -> Value {
    json!({
        "path": null,
        "url": format!("http://127.0.0.1:8080/{IMAGE}"),
        "name": IMAGE.trim_end_matches(".tar.zst"),
        "checksum": format!("sha256:{digest}"),
    })
}

async fn uefi(bench: &mut Bench) -> Result<()> {
    bench.add_host(json!({"raid": {"wwn": NVME_WWNS}})).await?;
    // Serve the zstd image as layer.tar.gz, the name that every layer from a registry gets.
    let server = fs::read_to_string(guest_file("misnamed-image.sh"))?;
    bench.in_rescue(&server, &[&format!("{IMAGES}/{IMAGE}")]).await?;
    let mut image = download(&sha256(&fs::read(bench.images().join(IMAGE))?));
    image["url"] = json!("http://127.0.0.1:8081/layer.tar.gz");
    let install_image = json!({
        "image": image,
        "swraid": 1,
        "swraidLevel": 1,
        "partitions": [{"mount": "/", "fileSystem": "ext4", "size": "2G"}],
    });
    bench.in_rescue(&fs::read_to_string(guest_file("boot-entries.sh"))?, &[]).await?;
    bench.add_machine(MACHINE, &install_image).await?;

    // The firmware loses its variables on reboot, so stop the operator before it reboots the guest.
    bench.await_installer().await?;
    bench.sandbox.operator().kill();
    let changed = bench.in_rescue("efibootmgr --bootorder 0012,0011,0010", &[]).await?;
    ensure!(changed.contains("BootOrder: 0012,0011,0010"), "the order has not changed: {changed}");
    bench.await_job().await?;
    let left = bench.in_rescue("efibootmgr", &[]).await?;
    ensure!(left.contains("BootOrder: 0010,0012,0011"), "the network is not first: {left}");
    bench.sandbox.operator().restart()?;

    let host = bench.await_machine(MACHINE).await?;
    let own =
        [("firmware", "uefi"), ("root", "raid1 part disk part disk"), ("volumes", "theirs/data")];
    bench
        .expect_installed(&[&after_any_install(&host)[..], &AFTER_INSTALLIMAGE, &own].concat())
        .await
}

async fn image_command(bench: &mut Bench) -> Result<()> {
    let [first, second] = NVME_WWNS;
    let host = bench.add_host(json!({"wwn": first})).await?;
    let disks = host.items("/status/hardwareDetails/storage").iter();
    let mut inspected: Vec<_> = disks.filter_map(|disk| disk["wwn"].as_str()).collect();
    inspected.sort_unstable();
    ensure!(inspected == [DATA_DISK_WWN, first, second], "the inspection has found {inspected:?}");

    let install_image = json!({
        "image": {"path": null, "url": format!("file://{IMAGES}/{IMAGE}")},
        "imageURLCommand": "image-url-command-guest.sh",
    });
    bench.add_machine("refused", &install_image).await?;
    bench.expect_failure("refused", "OtherSystemFound", second).await?;
    bench.sandbox.delete(Kind::Machine, "refused").await?;
    bench.await_state("retired").await?;
    bench.await_rescue().await?;
    let signatures = "blkid --probe --match-tag TYPE --output value /dev/nvme[01]n1p1";
    let found = bench.in_rescue(signatures, &[]).await?;
    ensure!(found == "linux_raid_member\n".repeat(2), "the refused install has left {found:?}");

    bench.sandbox.annotate(Kind::Host, HOST, WIPE_DISK, Some(&NVME_WWNS.join(" "))).await?;
    bench.sandbox.annotate(Kind::Host, HOST, PERMANENT_ERROR, None).await?;
    bench.await_host(|host| host.state() == "available").await?;
    bench.add_machine(MACHINE, &install_image).await?;
    let host = bench.await_machine(MACHINE).await?;
    ensure!(host.annotation(WIPE_DISK).is_none(), "the host still asks for a wipe");
    let own = [("root", "part disk"), ("volumes", "theirs/data"), ("arrays", "")];
    bench.expect_installed(&[&after_any_install(&host)[..], &own].concat()).await?;

    bench.sandbox.delete(Kind::Machine, MACHINE).await?;
    bench.await_state("available").await?;
    bench.await_rescue().await?;
    bench.sandbox.wait_until_gone(Kind::BareMetalMachine, MACHINE).await
}

const AFTER_INSTALLIMAGE: [(&str, &str); 2] =
    [("root-password", "*"), ("root-login", "without-password")];

pub(super) fn after_any_install(host: &Object) -> [(&str, &str); 6] {
    [
        ("cloud-init", "status: done"),
        ("host-key", host.text("/status/installation/hostKey")),
        ("seed", "root:700 root:600"),
        ("secret-in-seed", "/var/lib/cloud/seed/nocloud-net/user-data"),
        ("secret-elsewhere", ""),
        ("leftovers", ""),
    ]
}
