//! The archive that an install or a cleaning reads from standard input.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fs, io};

use ironherd_api::Redacted;
use ironherd_api::remote::{
    CleaningRequest, DiskImage, Download, ImageCommand, InstallRequest, Installer, Layout,
    Partition, RemoteError, TargetDisk, Vlan,
};

use crate::script;

const DATA: u32 = 0o600;
const PROGRAM: u32 = 0o700;

/// The programs and the registry token that the operator is configured with, for every install.
#[derive(Clone, Default)]
pub(crate) struct Programs {
    pub(crate) pre_provision: Option<Arc<[u8]>>,
    pub(crate) image_commands: Option<PathBuf>,
    pub(crate) registry_token: Redacted<String>,
}

type File = (&'static str, u32, Vec<u8>);

pub(crate) fn archive(
    request: &InstallRequest,
    programs: &Programs,
) -> Result<Vec<u8>, RemoteError> {
    let disks = request.disks.iter().chain(&request.wipe).map(disk_line);
    let mut files: Vec<File> = vec![
        ("disks", DATA, disks.collect::<Result<String, _>>()?.into()),
        ("authorized_keys", DATA, format!("{}\n", request.os_key).into()),
        ("user-data", DATA, request.bootstrap_data.expose().clone()),
        ("meta-data", DATA, meta_data(request).into()),
    ];
    files.extend(
        request.rescue_key.iter().map(|key| ("rescue_keys", DATA, format!("{key}\n").into())),
    );
    files.extend(request.vlan.iter().map(|vlan| ("vlan", DATA, vlan_variables(vlan).into())));
    files.extend(programs.pre_provision.iter().map(|it| ("pre-provision", PROGRAM, it.to_vec())));
    files.extend(match &request.installer {
        Installer::Installimage(layout) => for_installimage(request, layout)?,
        Installer::Command(command) => for_command(request, command, programs)?,
        Installer::DiskImage(image) => for_disk_image(request, image)?,
        _ => return Err(RemoteError::Failed("this kind of installer is not known".into())),
    });
    with_job(files, script::INSTALL_JOB)
}

pub(crate) fn cleaning_archive(request: &CleaningRequest) -> Result<Vec<u8>, RemoteError> {
    let disks = request.disks.iter().map(disk_line).collect::<Result<String, _>>()?;
    let erase = request.erases.then(|| ("erase", DATA, Vec::new()));
    with_job([("disks", DATA, disks.into())].into_iter().chain(erase).collect(), script::CLEAN_JOB)
}

fn with_job(mut files: Vec<File>, job: &str) -> Result<Vec<u8>, RemoteError> {
    // This file must come last: the server treats it as proof that the upload is complete.
    files.push(("job", DATA, job.into()));
    pack(&files)
        .map_err(|error| RemoteError::Failed(format!("the upload cannot be packed: {error}")))
}

fn for_installimage(request: &InstallRequest, layout: &Layout) -> Result<Vec<File>, RemoteError> {
    let mut files = vec![
        ("autosetup", DATA, autosetup(request, layout).into()),
        ("stage", PROGRAM, script::INSTALL_STAGE.into()),
        ("hook", PROGRAM, script::INSTALL_HOOK.into()),
    ];
    files.extend(request.vlan.map(|_| ("add-vlan", PROGRAM, script::INSTALL_VLAN.into())));
    if let Some(script) = &request.post_install_script {
        files.push(("post-install", PROGRAM, runnable(script.expose()).into()));
    }
    if let Some(download) = &request.download {
        files.extend(for_download(download)?);
    }
    Ok(files)
}

fn for_download(download: &Download) -> Result<Vec<File>, RemoteError> {
    let digest = download.sha256.iter().map(|digest| ("sha256", DATA, digest.as_str().into()));
    Ok([("download", DATA, curl_config(download)?.into())].into_iter().chain(digest).collect())
}

fn for_disk_image(request: &InstallRequest, image: &DiskImage) -> Result<Vec<File>, RemoteError> {
    let download = request.download.as_ref().filter(|download| download.sha256.is_some());
    let unverified = || RemoteError::Failed("a disk image needs a download with a digest".into());
    let mut files = for_download(download.ok_or_else(unverified)?)?;
    files.push(("disk-image", DATA, Vec::new()));
    files.push(("hostname", DATA, format!("{}\n", request.hostname).into()));
    files.extend(image.ignition.iter().map(|it| ("ignition-version", DATA, it.as_str().into())));
    files.extend(image.has_dhcp.then(|| ("dhcp", DATA, Vec::new())));
    Ok(files)
}

fn for_command(
    request: &InstallRequest,
    command: &ImageCommand,
    programs: &Programs,
) -> Result<Vec<File>, RemoteError> {
    let name = command.name.as_str();
    let folder = programs.image_commands.as_ref().filter(|_| !name.contains('/'));
    let program = folder.map_or(Err(io::ErrorKind::NotFound.into()), |it| fs::read(it.join(name)));
    let program = program.map_err(|error| {
        let text = format!("the operator cannot read imageURLCommand {name}: {error}");
        // A missing program is an error in the machine template, not in the operator.
        match error.kind() {
            io::ErrorKind::NotFound => RemoteError::Failed(text),
            _ => RemoteError::Local(text),
        }
    })?;
    let disks = request.disks.iter();
    let disks: Vec<_> =
        disks.map(|disk| if command.wants_wwns { &disk.wwn } else { disk.name.as_str() }).collect();
    let (url, hostname, disks) = (&command.url, &request.hostname, disks.join(" "));
    Ok(vec![
        ("image-command", PROGRAM, program),
        ("arguments", DATA, format!("{url}\n/root/bootstrap.data\n{hostname}\n{disks}\n").into()),
        ("token", DATA, programs.registry_token.expose().as_str().into()),
    ])
}

fn pack(files: &[File]) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    for (name, mode, content) in files {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(*mode);
        header.set_uid(0);
        header.set_gid(0);
        archive.append_data(&mut header, name, content.as_slice())?;
    }
    archive.into_inner()
}

/// Renders installimage's configuration. Values are numbers or `Word`s, so none needs escaping.
fn autosetup(request: &InstallRequest, layout: &Layout) -> String {
    let fields = |it: &Partition| format!("{} {} {}", it.mount, it.file_system, it.size);
    let drives = request.disks.iter().zip(1..);
    let mut lines: Vec<_> =
        drives.map(|(disk, number)| format!("DRIVE{number} /dev/{}", disk.name)).collect();
    // installimage takes the first line that starts with SWRAID, so the level comes second.
    lines.push(format!("SWRAID {}", u8::from(layout.raid_level.is_some())));
    lines.extend(layout.raid_level.map(|level| format!("SWRAIDLEVEL {level}")));
    lines.push(format!("HOSTNAME {}", request.hostname));
    lines.extend(layout.partitions.iter().map(|part| format!("PART {}", fields(part))));
    for volume in &layout.volumes {
        lines.push(format!("LV {} {} {}", volume.group, volume.name, fields(&volume.content)));
    }
    // Keep all volume groups: the targets are wiped by then, so any that remain are on other disks.
    lines.extend(layout.volumes.first().map(|_| "PRESERVE_VG .*".into()));
    for subvolume in &layout.subvolumes {
        lines.push(format!("SUBVOL {} {} {}", subvolume.volume, subvolume.name, subvolume.mount));
    }
    lines.push(format!("IMAGE {}", layout.image));
    lines.join("\n") + "\n"
}

/// Renders a curl configuration file, which keeps signed URLs and tokens off the command line.
fn curl_config(download: &Download) -> Result<String, RemoteError> {
    let mut config = format!("url = \"{}\"\n", download.url);
    if let Some(token) = download.token.as_ref().map(Redacted::expose) {
        if !token.chars().all(|c| c.is_ascii_alphanumeric() || "-._~+/=".contains(c)) {
            return Err(RemoteError::Failed("the registry's token is malformed".into()));
        }
        config += &format!("header = \"Authorization: Bearer {token}\"\n");
    }
    Ok(config)
}

/// The name, WWN and serial number that the server checks just before it writes to the disk. The
/// name alone is not enough, because it can be reassigned to another disk.
fn disk_line(
    TargetDisk { name, wwn, serial_number, .. }: &TargetDisk,
) -> Result<String, RemoteError> {
    let identity = format!("{wwn}{serial_number}");
    if identity.is_empty() || identity.contains(char::is_control) {
        let fault = format!("{name} has no WWN or serial number by which it can be recognised");
        return Err(RemoteError::Failed(fault));
    }
    Ok(format!("{name}|{wwn}|{serial_number}\n"))
}

/// The quotes keep YAML from reading a value such as `1234e5` as a number.
fn meta_data(request: &InstallRequest) -> String {
    let mut text =
        format!("instance-id: \"{}\"\nlocal-hostname: \"{}\"\n", request.id, request.hostname);
    text.extend(request.vlan.map(|vlan| format!("private_ipv4: \"{}\"\n", vlan.address)));
    text
}

/// The interface on the vSwitch, as shell variables. Values are numbers, so none needs quoting.
fn vlan_variables(Vlan { id, address, prefix_len, route, .. }: &Vlan) -> String {
    let network = route.map(|it| format!("{}/{}", it.network, it.prefix_len)).unwrap_or_default();
    let (gateway, mtu) = (route.map(|it| it.via.to_string()).unwrap_or_default(), Vlan::MTU);
    format!(
        "export IRONHERD_VLAN_ID={id}\n\
         export IRONHERD_VLAN_ADDRESS={address}/{prefix_len}\n\
         export IRONHERD_VLAN_MTU={mtu}\n\
         export IRONHERD_VLAN_ROUTE={network}\n\
         export IRONHERD_VLAN_GATEWAY={gateway}\n"
    )
}

/// Removes a byte order mark, leading whitespace and CRLF line ends, which editors and YAML add.
/// Adds a bash shebang if the script has none.
fn runnable(script: &str) -> String {
    let script = script.trim_start_matches('\u{feff}').trim_start().replace("\r\n", "\n");
    if script.starts_with("#!") { script } else { format!("#!/bin/bash\n{script}") }
}

#[cfg(test)]
mod tests {
    use ironherd_api::remote::{Subvolume, Volume, Word};

    use super::*;

    fn word(text: &str) -> Word {
        text.parse().unwrap()
    }

    fn disk(name: &str, wwn: &str, serial: &str) -> TargetDisk {
        TargetDisk::new(word(name), wwn.into(), serial.into())
    }

    fn layout() -> Layout {
        let partitions = [["/boot", "ext4", "1G"], ["btrfs.1", "btrfs", "all"]]
            .map(|[mount, kind, size]| Partition::new(word(mount), word(kind), word(size)));
        let mut layout = Layout::new(word("/images/a.tar"), partitions.into());
        layout.raid_level = Some(0);
        layout.subvolumes = vec![Subvolume::new(word("btrfs.1"), word("@"), word("/"))];
        layout
    }

    fn request() -> InstallRequest {
        let layout = Installer::Installimage(layout());
        let disks = vec![disk("sdb", "0x01", "B"), disk("sda", "", "A")];
        let key = "ssh-ed25519 AAAAC3Nz".parse().unwrap();
        InstallRequest::new(word("1e5"), word("bm-a"), disks, layout, key, Redacted::default())
    }

    #[test]
    fn the_configuration_follows_the_layout() {
        assert_eq!(
            autosetup(&request(), &layout()),
            "DRIVE1 /dev/sdb\nDRIVE2 /dev/sda\nSWRAID 1\nSWRAIDLEVEL 0\nHOSTNAME bm-a\n\
             PART /boot ext4 1G\nPART btrfs.1 btrfs all\nSUBVOL btrfs.1 @ /\nIMAGE /images/a.tar\n"
        );
    }

    #[test]
    fn a_layout_with_lvm_keeps_the_groups_of_other_disks() {
        let mut layout = layout();
        let root = Partition::new(word("/"), word("xfs"), word("all"));
        layout.volumes = vec![Volume::new(word("vg0"), word("root"), root)];
        assert!(
            autosetup(&request(), &layout).contains("\nLV vg0 root / xfs all\nPRESERVE_VG .*\n")
        );
    }

    #[test]
    fn a_registry_cannot_add_an_option_through_its_token() {
        let mut download = Download::new("https://example.com/a?b=%22".parse().unwrap(), None);
        download.token = Some(Redacted::new("a.b=".into()));
        let config =
            "url = \"https://example.com/a?b=%22\"\nheader = \"Authorization: Bearer a.b=\"\n";
        assert_eq!(curl_config(&download).unwrap(), config);
        download.token = Some(Redacted::new("a\"\noutput = /dev/sda".into()));
        assert!(curl_config(&download).is_err());
    }

    #[test]
    fn an_image_command_comes_from_its_folder_alone() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join("install"), "true").unwrap();
        let programs =
            Programs { image_commands: Some(folder.path().into()), ..Programs::default() };
        let files = |name: &str| {
            let command = ImageCommand::new(word(name), "oci://a/b".parse().unwrap(), false);
            for_command(&request(), &command, &programs)
        };
        assert_eq!(
            files("install").unwrap()[1].2,
            b"oci://a/b\n/root/bootstrap.data\nbm-a\nsdb sda\n"
        );
        assert!(files("missing").is_err());
        assert!(files(folder.path().join("install").to_str().unwrap()).is_err());
    }

    #[test]
    fn the_archive_is_for_root_alone_and_ends_with_the_job() {
        let bytes = archive(&request(), &Programs::default()).unwrap();
        let mut archive = tar::Archive::new(bytes.as_slice());
        let headers: Vec<_> =
            archive.entries().unwrap().map(|entry| entry.unwrap().header().clone()).collect();
        assert!(headers.iter().all(|file| file.mode().unwrap() & 0o077 == 0));
        assert_eq!(*headers.last().unwrap().path_bytes(), *b"job");
    }

    #[test]
    fn a_disk_that_cannot_be_checked_again_is_refused() {
        assert_eq!(disk_line(&disk("sda", "", "A 1")).unwrap(), "sda||A 1\n");
        assert!(disk_line(&disk("sda", "", "")).is_err());
        assert!(disk_line(&disk("sda", "0x01", "A\nsdb||B")).is_err());
    }

    #[test]
    fn a_script_runs_however_it_was_saved() {
        for saved in ["echo a\n", "\u{feff}#!/bin/bash\r\necho a\r\n", "\n #!/bin/bash\necho a\n"] {
            assert_eq!(runnable(saved), "#!/bin/bash\necho a\n");
        }
        assert_eq!(runnable("#!/bin/sh\n"), "#!/bin/sh\n");
    }
}
