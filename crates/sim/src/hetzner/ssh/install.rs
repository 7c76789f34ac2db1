//! Simulates an install: runs the checks of the install script and of installimage, and records
//! which disks they would erase.

use anyhow::{Context, Result, bail, ensure};
use jiff::Timestamp;
use ssh_key::PublicKey;

use super::clean;
use super::output::{Failure, section};
use super::upload::{Upload, check_disks};
use crate::hetzner::fleet::{
    Bootstrap, Install, InstallOutcome, Installation, Server, new_host_key,
};

const IMAGE_FOLDERS: [&str; 3] =
    ["/root/.oldroot/nfs/images/", "/root/.oldroot/nfs/install/../images/", "/root/images/"];
/// The file names of the available image and its symlinks, with `{}` for the architecture.
const IMAGES: [&str; 3] = [
    "Ubuntu-2404-noble-{}-base.tar.zst",
    "Ubuntu-noble-latest-{}-base.tar.zst",
    "Ubuntu-noble-latest-{}-base.tar.gz",
];

pub(super) fn start(
    server: &mut Server,
    boot_id: &str,
    id: &str,
    archive: &[u8],
    now: Timestamp,
) -> Result<(), Failure> {
    match of_boot(server, boot_id) {
        _ if clean::is_running(server, boot_id, now) => {
            Err(Failure::new(1, "the disks are still being cleaned"))
        }
        Some(install) if install.id == id => Ok(()),
        Some(_) => Err(Failure::new(1, "another install has been started in this boot")),
        None => Upload::unpack(archive)
            .and_then(|upload| run(server, boot_id, id, &upload, now))
            .map_err(|error| Failure::new(1, format!("{error:#}"))),
    }
}

pub(super) fn status(server: &Server, boot_id: &str, id: &str) -> String {
    let install = of_boot(server, boot_id).filter(|install| install.id == id);
    let (state, error, host_key) = match install.map(|install| &install.outcome) {
        None | Some(InstallOutcome::Interrupted) => ("absent", "", ""),
        Some(InstallOutcome::Running) => ("running", "", ""),
        Some(InstallOutcome::Failed(error)) => ("failed", error.as_str(), ""),
        Some(InstallOutcome::Finished { host_key }) => ("finished", "", host_key.as_str()),
    };
    let by_command = install.is_some_and(|install| install.image_command.is_some());
    let host_key = if by_command && state == "finished" { "unknown" } else { host_key };
    let has_begun = install.is_some_and(|install| !install.disks_written.is_empty());
    let has_step = has_begun && matches!(state, "running" | "failed");
    let step = section("step", if has_step { "install" } else { "" });
    [section("state", state), step, section("error", error), section("host-key", host_key)].concat()
}

pub(super) fn of_boot<'a>(server: &'a Server, boot_id: &str) -> Option<&'a Install> {
    server.history.installs.last().filter(|install| install.boot_id == boot_id)
}

/// Starts an install. Fails only if the upload is incomplete: [`status`] reports later errors.
fn run(
    server: &mut Server,
    boot_id: &str,
    id: &str,
    upload: &Upload,
    now: Timestamp,
) -> Result<()> {
    let arguments = upload.bytes("image-command").ok().map(|_| upload.text("arguments"));
    let image_command = arguments.transpose()?.map(|it| it.lines().map(String::from).collect());
    let disk_image = upload.bytes("disk-image").ok().map(|_| upload.text("sha256")).transpose()?;
    let mut install = Install {
        id: id.into(),
        boot_id: boot_id.into(),
        autosetup: if image_command.is_some() || disk_image.is_some() {
            String::new()
        } else {
            upload.text("autosetup")?
        },
        image_command,
        disk_image,
        authorized_keys: upload.text("authorized_keys")?,
        user_data: upload.bytes("user-data")?.into(),
        meta_data: upload.text("meta-data")?,
        vlan: upload.text("vlan").ok(),
        post_install: upload.text("post-install").ok(),
        pre_provision: upload.bytes("pre-provision").ok().map(Vec::from),
        disks_written: Vec::new(),
        outcome: InstallOutcome::Running,
    };
    let expected_disks = upload.text("disks")?;
    if let (Some(boot), Ok(keys)) = (server.boot_mut(), upload.text("rescue_keys")) {
        boot.authorized_keys.extend(public_keys(&keys));
    }
    let checked = check_disks(server, &expected_disks).and_then(|_| match &install.image_command {
        None if install.disk_image.is_some() => {
            let serial = expected_disks.lines().next().and_then(|line| line.rsplit('|').next());
            Ok(Vec::from_iter(serial.map(String::from)))
        }
        Some(arguments) => commanded_disks(server, arguments),
        None => validate(server, &Autosetup(&install.autosetup)),
    });
    match checked {
        Ok(disks) => {
            install.disks_written = disks.clone();
            let installation = Installation {
                id: id.into(),
                host_key: new_host_key(),
                authorized_keys: public_keys(&install.authorized_keys),
                disks,
                bootstrap: Bootstrap::NotStarted,
            };
            server.begin_install(installation, now);
        }
        Err(error) => install.outcome = InstallOutcome::Failed(format!("ERROR: {error}")),
    }
    server.history.installs.push(install);
    Ok(())
}

/// Parses an `authorized_keys` file. Like sshd, skips the lines that it cannot read.
fn public_keys(file: &str) -> Vec<PublicKey> {
    file.lines().filter_map(|line| line.parse().ok()).collect()
}

/// The serial numbers of the disks that an image command's last argument names.
fn commanded_disks(server: &Server, arguments: &[String]) -> Result<Vec<String>> {
    let [_url, _bootstrap_data, _hostname, wanted] = arguments else {
        bail!("the image command takes four arguments");
    };
    let disks = server.named_disks();
    let serial = |wanted: &str| {
        let found =
            disks.iter().find(|(name, it)| name == wanted || it.wwn.as_deref() == Some(wanted));
        Ok(found.with_context(|| format!("{wanted} is not a disk"))?.1.serial.clone())
    };
    wanted.split(' ').map(serial).collect()
}

/// Checks the configuration as installimage does, and returns the serial numbers of what it erases.
fn validate(server: &Server, config: &Autosetup<'_>) -> Result<Vec<String>> {
    ensure!(config.value("HOSTNAME").is_some(), "No value for HOSTNAME");
    check_image(server, config.value("IMAGE").context("No value for IMAGE")?)?;
    ensure!(config.lines("PART").next().is_some(), "The config has no partitions");
    let has_esp = config.lines("PART").any(|part| part.starts_with(&["/boot/efi", "esp"]));
    ensure!(has_esp || !server.spec.uefi, "ESP missing or multiple ESP found");

    let disks = server.named_disks();
    let mut serials = Vec::new();
    for path in (1..).map_while(|number| config.value(&format!("DRIVE{number}"))) {
        let (_, disk) = (disks.iter())
            .find(|(name, _)| path.strip_prefix("/dev/") == Some(name))
            .with_context(|| format!("{path} is not a valid drive"))?;
        ensure!(!serials.contains(&disk.serial), "{path} is listed twice");
        serials.push(disk.serial.clone());
    }
    ensure!(!serials.is_empty(), "No value for DRIVE1");
    match config.value("SWRAID").unwrap_or("0") {
        "0" => serials.truncate(1),
        "1" => {
            let level = config.value("SWRAIDLEVEL").unwrap_or("1");
            let needed = match level {
                "0" | "1" | "10" => 2,
                "5" => 3,
                "6" => 4,
                _ => bail!("Value for SWRAIDLEVEL is not correct"),
            };
            ensure!(serials.len() >= needed, "Not enough drives for RAID level {level}");
        }
        _ => bail!("Value for SWRAID is not correct"),
    }
    Ok(serials)
}

fn check_image(server: &Server, path: &str) -> Result<()> {
    let name = IMAGE_FOLDERS.iter().find_map(|folder| path.strip_prefix(folder));
    let is_for = |arch: &&str| IMAGES.iter().any(|it| Some(&*it.replace("{}", arch)) == name);
    let Some(arch) = ["amd64", "arm64"].into_iter().find(is_for) else {
        bail!("The image {path} does not exist");
    };
    ensure!((arch == "arm64") == server.spec.arm, "The image {path} is for another architecture");
    Ok(())
}

struct Autosetup<'a>(&'a str);

impl<'a> Autosetup<'a> {
    /// The fields of each line that starts with `keyword`. As in installimage, `SWRAID` also finds
    /// a `SWRAIDLEVEL` line.
    fn lines(&self, keyword: &str) -> impl Iterator<Item = Vec<&'a str>> {
        let lines = self.0.lines().filter(move |line| line.starts_with(keyword));
        lines.map(|line| line.split_whitespace().skip(1).collect())
    }

    fn value(&self, keyword: &str) -> Option<&'a str> {
        self.lines(keyword).next()?.first().copied()
    }
}
