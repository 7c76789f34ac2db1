//! The archive that an install reads from standard input.

use std::io;

use ironherd_api::remote::{InstallRequest, RemoteError, TargetDisk};

use crate::script;

const DATA: u32 = 0o600;
const PROGRAM: u32 = 0o700;

pub(crate) fn archive(
    request: &InstallRequest,
    pre_provision: Option<&[u8]>,
) -> Result<Vec<u8>, RemoteError> {
    let disks = request.disks.iter().map(disk_line).collect::<Result<String, _>>()?;
    pack(request, &disks, pre_provision)
        .map_err(|error| RemoteError::Failed(format!("the upload cannot be packed: {error}")))
}

fn pack(
    request: &InstallRequest,
    disks: &str,
    pre_provision: Option<&[u8]>,
) -> io::Result<Vec<u8>> {
    let mut archive = tar::Builder::new(Vec::new());
    let mut add = |name: &str, mode: u32, content: &[u8]| {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(mode);
        header.set_uid(0);
        header.set_gid(0);
        archive.append_data(&mut header, name, content)
    };
    add("autosetup", DATA, autosetup(request).as_bytes())?;
    add("disks", DATA, disks.as_bytes())?;
    add("authorized_keys", DATA, format!("{}\n", request.os_key).as_bytes())?;
    add("user-data", DATA, request.bootstrap_data.expose())?;
    add("meta-data", DATA, meta_data(request).as_bytes())?;
    if let Some(key) = &request.rescue_key {
        add("rescue_keys", DATA, format!("{key}\n").as_bytes())?;
    }
    if let Some(script) = &request.post_install_script {
        add("post-install", PROGRAM, runnable(script.expose()).as_bytes())?;
    }
    if let Some(program) = pre_provision {
        add("pre-provision", PROGRAM, program)?;
    }
    add("stage", PROGRAM, script::INSTALL_STAGE.as_bytes())?;
    add("hook", PROGRAM, script::INSTALL_HOOK.as_bytes())?;
    // The server takes this file as the sign that the upload is whole.
    add("job", DATA, script::INSTALL_JOB.as_bytes())?;
    archive.into_inner()
}

/// installimage's configuration. Every value is a number or a `Word`, so none can be syntax.
fn autosetup(request: &InstallRequest) -> String {
    let layout = &request.layout;
    let drives = request.disks.iter().zip(1..);
    let mut lines: Vec<_> =
        drives.map(|(disk, number)| format!("DRIVE{number} /dev/{}", disk.name)).collect();
    // installimage takes the first line that starts with SWRAID, so the level comes second.
    lines.push(format!("SWRAID {}", u8::from(layout.raid_level.is_some())));
    lines.extend(layout.raid_level.map(|level| format!("SWRAIDLEVEL {level}")));
    lines.push(format!("HOSTNAME {}", request.hostname));
    for part in &layout.partitions {
        lines.push(format!("PART {} {} {}", part.mount, part.file_system, part.size));
    }
    for subvolume in &layout.subvolumes {
        lines.push(format!("SUBVOL {} {} {}", subvolume.volume, subvolume.name, subvolume.mount));
    }
    lines.push(format!("IMAGE {}", layout.image));
    lines.join("\n") + "\n"
}

/// What the disk must report just before the write. A name alone can pass to another disk.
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
    format!("instance-id: \"{}\"\nlocal-hostname: \"{}\"\n", request.id, request.hostname)
}

/// Undoes what editors and YAML do to a script. One that names no interpreter is for bash.
fn runnable(script: &str) -> String {
    let script = script.trim_start_matches('\u{feff}').trim_start().replace("\r\n", "\n");
    if script.starts_with("#!") { script } else { format!("#!/bin/bash\n{script}") }
}

#[cfg(test)]
mod tests {
    use ironherd_api::Redacted;
    use ironherd_api::remote::{Layout, Partition, Subvolume, Word};

    use super::*;

    fn word(text: &str) -> Word {
        text.parse().unwrap()
    }

    fn disk(name: &str, wwn: &str, serial: &str) -> TargetDisk {
        TargetDisk::new(word(name), wwn.into(), serial.into())
    }

    fn request() -> InstallRequest {
        let partitions = [["/boot", "ext4", "1G"], ["btrfs.1", "btrfs", "all"]]
            .map(|[mount, kind, size]| Partition::new(word(mount), word(kind), word(size)));
        let mut layout = Layout::new(word("/images/a.tar"), partitions.into());
        layout.raid_level = Some(0);
        layout.subvolumes = vec![Subvolume::new(word("btrfs.1"), word("@"), word("/"))];
        let disks = vec![disk("sdb", "0x01", "B"), disk("sda", "", "A")];
        let key = "ssh-ed25519 AAAAC3Nz".parse().unwrap();
        InstallRequest::new(word("1e5"), word("bm-a"), disks, layout, key, Redacted::default())
    }

    #[test]
    fn the_configuration_follows_the_layout() {
        assert_eq!(
            autosetup(&request()),
            "DRIVE1 /dev/sdb\nDRIVE2 /dev/sda\nSWRAID 1\nSWRAIDLEVEL 0\nHOSTNAME bm-a\n\
             PART /boot ext4 1G\nPART btrfs.1 btrfs all\nSUBVOL btrfs.1 @ /\nIMAGE /images/a.tar\n"
        );
    }

    #[test]
    fn the_archive_is_for_root_alone_and_ends_with_the_job() {
        let bytes = archive(&request(), Some(b"true")).unwrap();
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
