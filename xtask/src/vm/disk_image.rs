//! The scenarios with whole-disk images.

use std::fs;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use ironherd_api::names::annotation::JOIN_DELAY;
use ironherd_sim::sandbox::{Kind, NVME_WWNS, Object};
use serde_json::{Value, json};

use super::bench::{Bench, CLUSTER};
use super::scenarios::{IMAGES, after_any_install};
use super::systems::sha256;
use super::{guest_file, registry, vswitch};

const DEBIAN: &str = "ifupdown.raw.zst";
/// The same system with netplan added, as Ubuntu's and Debian's cloud images have it.
const DEBIAN_WITH_NETPLAN: &str = "netplan.raw.zst";
/// The same system as [`DEBIAN`], for installimage.
const DEBIAN_ARCHIVE: &str = "Debian-1200-bookworm-amd64-timed.tar.zst";
const FLATCAR: &str = "flatcar.bin.xz";
/// Sets `$disk` to the hinted disk.
const FIND_DISK: &str = "disk=$(lsblk -dnpo NAME,SERIAL | awk '$2 == \"NVME1\" { print $1 }')";
/// Takes up the rescue system's memory, so that an image is written as it is downloaded.
const FILL_MEMORY: &str =
    "fallocate --length=$(($(df -B1 --output=avail /root | tail -n 1) - 300000000)) /root/ballast";

/// Installs the same system with installimage and as a whole disk, and compares their times.
pub(super) async fn under_bios(bench: &mut Bench) -> Result<()> {
    bench.add_host(json!({"wwn": NVME_WWNS[0]})).await?;
    // Poll as often as the operator does by default, since a slower poll adds to each time.
    bench.sandbox.operator().restart_with(&["--poll-interval=2s"])?;
    let archive = json!({
        "image": {"path": format!("{IMAGES}/{DEBIAN_ARCHIVE}")},
        "partitions": [{"mount": "/", "fileSystem": "ext4", "size": "all"}],
    });
    let whole_disk = image(bench, DEBIAN)?;

    // The speed of a shared machine drifts, so the whole disk is timed before and after the archive.
    let (_, before) = provision(bench, "first", &whole_disk).await?;
    release(bench, "first").await?;
    let (_, installimage) = provision(bench, "archive", &archive).await?;
    release(bench, "archive").await?;
    let (host, after) = provision(bench, "image", &whole_disk).await?;
    let percent = 100.0 * ((before + after) / 2).div_duration_f64(installimage);
    bench.say(&format!(
        "{before:.0?} and {after:.0?} are on average {percent:.0}% of installimage's {installimage:.0?}"
    ));
    expect_debian(bench, &host, "bios").await?;
    release(bench, "image").await
}

/// Streams the image, kills the operator in the middle of the write, and uses a vSwitch. Then it
/// does a plain install of the image with netplan.
pub(super) async fn under_uefi(bench: &mut Bench) -> Result<()> {
    bench.add_host(json!({"wwn": NVME_WWNS[0]})).await?;
    vswitch::connect(bench).await?;
    bench.in_rescue(&fs::read_to_string(guest_file("boot-entries.sh"))?, &[]).await?;
    bench.in_rescue(FILL_MEMORY, &[]).await?;
    bench.add_machine("image", &image(bench, DEBIAN)?).await?;

    let job = "cd /root/.ironherd-install";
    let is_streaming = format!(
        "until ({job} && test -s held-back) 2>/dev/null; do sleep 1; done; {job}; test ! -e image"
    );
    bench.in_rescue(&is_streaming, &[]).await?;
    bench.sandbox.operator().kill();
    let is_unbootable = format!("{FIND_DISK}; cmp --bytes=1M $disk /dev/zero");
    bench.in_rescue(&is_unbootable, &[]).await?;
    bench.in_rescue("efibootmgr --bootorder 0012,0011,0010", &[]).await?;
    bench.await_job().await?;
    let left = bench.in_rescue("efibootmgr", &[]).await?;
    ensure!(left.contains("BootOrder: 0010,0012,0011"), "the network is not first: {left}");
    bench.sandbox.operator().restart()?;

    let host = bench.await_machine("image").await?;
    ensure!(host["status"]["installation"]["starts"] == 1, "the install has started again");
    expect_debian(bench, &host, "uefi").await?;
    bench.expect_installed(&[("vlans", "uplink0.4007:1400")]).await?;
    vswitch::await_echo(bench).await?;
    release(bench, "image").await?;

    let (host, _) = provision(bench, "netplan", &image(bench, DEBIAN_WITH_NETPLAN)?).await?;
    let own = [("vlans", "vlan4007:1400"), ("route", "default via 203.0.113.2 dev uplink0")];
    bench.expect_installed(&[&after_any_install(&host)[..], &own].concat()).await?;
    vswitch::await_echo(bench).await
}

/// Writes the stand-in for Flatcar from a registry, and then images that must not boot over it.
pub(super) async fn with_faults(bench: &mut Bench) -> Result<()> {
    bench.add_host(json!({"wwn": NVME_WWNS[0]})).await?;
    // The delay keeps the guest in its rescue system after the install.
    bench.sandbox.annotate(Kind::HetznerCluster, CLUSTER, JOIN_DELAY, Some("30m")).await?;
    let data = json!({"stringData": {"value": r#"{"ignition": {"version": "2.3.0"}}"#, "format": "ignition"}});
    let mut flatcar = image(bench, FLATCAR)?;
    flatcar["image"]["url"] = json!(registry::publish(bench, FLATCAR).await?);
    flatcar["image"]["checksum"] = Value::Null;
    let spec = json!({"spec": {"installImage": flatcar, "skipCheckDisk": true}});
    bench.sandbox.create_machine("flatcar", CLUSTER).with(spec).with_secret(data).await?;
    let is_done =
        |host: &Object| host.condition("Ready").message.starts_with("The install is done");
    let host =
        bench.await_host(|host| is_done(host) || host["status"]["failure"].is_object()).await?;
    ensure!(is_done(&host), "{}", host.condition("Ready").message);
    let read = "mount -o ro LABEL=OEM /mnt; stat --format=%a /mnt/config.ign; jq -r .ignition.version /mnt/config.ign; umount /mnt";
    let found = bench.in_rescue(read, &[]).await?;
    ensure!(found == "600\n2.3.0\n", "the OEM partition has {found:?}");
    release(bench, "flatcar").await?;

    let mut corrupt = image(bench, FLATCAR)?;
    corrupt["image"]["checksum"] = json!(sha256(b"another image"));
    // With `--force`, it also lists a GPT's backup that is left alone.
    let signatures = format!("{FIND_DISK}; wipefs --force --noheadings --output TYPE $disk");
    for (name, setup, spec, cause, table) in [
        ("in-memory", "true", &corrupt, "its checksum, so nothing was written", "gpt\ngpt\nPMBR\n"),
        ("unsuited", "true", &image(bench, FLATCAR)?, "the bootstrap data is for cloud-init", ""),
        ("streamed", FILL_MEMORY, &corrupt, "its checksum, so the disk is left unbootable", ""),
    ] {
        bench.in_rescue(setup, &[]).await?;
        bench.add_machine(name, spec).await?;
        bench.expect_failure(name, "InstallFailed", cause).await?;
        release(bench, name).await?;
        let found = bench.in_rescue(&signatures, &[]).await?;
        ensure!(found == table, "after {name}, the disk has the signatures {found:?}");
    }
    Ok(())
}

/// The spec for an image that the rescue system's own HTTP server has.
fn image(bench: &Bench, file: &str) -> Result<Value> {
    let (url, checksum) =
        (format!("http://127.0.0.1:8080/{file}"), sha256(&fs::read(bench.images().join(file))?));
    Ok(
        json!({"image": {"format": "raw", "path": null, "url": url, "checksum": checksum}, "partitions": null}),
    )
}

/// Returns the provisioned host, and the time since the machine's creation.
async fn provision(bench: &mut Bench, name: &str, spec: &Value) -> Result<(Object, Duration)> {
    let began = Instant::now();
    bench.add_machine(name, spec).await?;
    Ok((bench.await_machine(name).await?, began.elapsed()))
}

async fn release(bench: &mut Bench, name: &str) -> Result<()> {
    bench.sandbox.delete(Kind::Machine, name).await?;
    bench.await_state("available").await?;
    bench.await_rescue().await
}

async fn expect_debian(bench: &mut Bench, host: &Object, firmware: &str) -> Result<()> {
    let own = [
        ("firmware", firmware),
        // The firmware's menu has an entry. shim's fallback would add one for Debian.
        ("boot-entries", if firmware == "uefi" { "UiApp" } else { "" }),
        ("hostname", "bm-image"),
        ("root-gib", "8"),
        ("gpt", "No problems"),
        ("route", "default via 203.0.113.2 dev uplink0"),
        ("volumes", "theirs/data"),
    ];
    bench.expect_installed(&[&after_any_install(host)[..], &own].concat()).await
}
