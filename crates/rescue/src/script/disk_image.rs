//! Tests the shell functions for whole-disk images on plain files, with fakes of `curl` and `ip`.

use std::fs;
use std::process::Command;

use serde_json::Value;

const MIB: usize = 1 << 20;
const ESP: [u8; 16] = *b"\x28\x73\x2a\xc1\x1f\xf8\xd2\x11\xba\x4b\x00\xa0\xc9\x3e\xc9\x3b";

/// The fake `curl` serves the file `served`, and cuts off as many downloads as `cuts` has lines.
/// The disk is the file `disk`, whose first MiB is wiped. `ip` prints what a rescue system would.
const SETUP: &str = r#"
sleep() { :; }
room() { echo "${room:-100000000}"; }
curl() {
  local output=/dev/stdout
  while (($#)); do
    case $1 in
    --dump-header) printf 'HTTP/1.1 302\r\nContent-Length: 0\r\n\r\nHTTP/2 200\r\n%s: %s\r\n' \
      "${header:-content-length}" "$(stat --format=%s served)" >"$2" ;;
    --output) output=$2 ;;
    esac
    shift
  done
  if [[ -s cuts ]]; then sed -i 1d cuts && head --bytes="${cut:-1500000}" served && echo 'curl: (18) cut off' >&2; return 18; fi
  cat served >"$output"
}
ip() {
  case $* in
  '-4 route'*) echo 'default via 203.0.113.1 dev eth0 onlink' ;;
  '-6 route'*) echo 'default via fe80::1 dev eth0 metric 1024' ;;
  *address*) printf '2: eth0 inet 203.0.113.15/26 scope global\n2: eth0 inet6 2001:db8::2/64 scope global\n' ;;
  *dev*) echo '2: eth0: <UP> mtu 1500\ link/ether 52:54:00:00:00:01 brd ff:ff:ff:ff:ff:ff' ;;
  *) printf '2: eth0: link/ether 52:54:00:00:00:01 brd\n3: eth1: link/ether 86:00:00:00:00:02 brd\n' ;;
  esac
}
serve() { "$@" <raw >served && sha256sum served | cut -d ' ' -f 1 >sha256; }
{ head --bytes=1M /dev/zero && head --bytes=5M < <(yes OLD); } >disk
serve cat
"#;

/// The files of an install on a vSwitch.
const INSTALL: &str = r#"
echo 1e5 >id; echo bm-a >hostname; echo 'ssh-ed25519 AAAA' >authorized_keys; echo 'a: b' >meta-data
printf '{"ignition": {"version": "x"}, "a": "$(b) \\n"}' >user-data
printf 'export IRONHERD_VLAN_%s\n' ID=4000 ADDRESS=10.0.1.5/24 MTU=1400 ROUTE=10.0.0.0/16 GATEWAY=10.0.1.1 >vlan
read_network
resolvers=(185.12.64.1 2a01:4ff:ff00::add:1)
mkdir root
"#;

/// Runs `commands` beside the image `raw`. Returns standard output, or standard error on failure.
fn run(image: &[u8], commands: &str) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("raw"), image).unwrap();
    let functions = super::INSTALL_JOB.strip_suffix(source!("install-job")).unwrap();
    let script = [functions, SETUP, commands].concat();
    let output = Command::new("bash").args(["-c", &script]).current_dir(&folder).output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).trim().to_owned();
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

fn with(mut image: Vec<u8>, offset: usize, bytes: &[u8]) -> Vec<u8> {
    image[offset..][..bytes.len()].copy_from_slice(bytes);
    image
}

/// 4 MiB with boot code for BIOS, whose second MiB is an EFI system partition with `loader`.
fn unpartitioned(loader: &str) -> Vec<u8> {
    let image = with(with(vec![0; 4 * MIB], 0, b"\xeb\x63"), 510, b"\x55\xaa");
    with(image, MIB + 5000, loader.as_bytes())
}

fn gpt(sector: usize, loader: &str) -> Vec<u8> {
    let place = |bytes: usize| (bytes / sector) as u64;
    let image = with(unpartitioned(loader), sector, b"EFI PART");
    let image = with(image, sector + 32, &(place(4 * MIB) - 1).to_le_bytes());
    let image = with(with(image, sector + 72, &2_u64.to_le_bytes()), 2 * sector + 128, &ESP);
    with(image, 2 * sector + 160, &[place(MIB), place(2 * MIB) - 1].map(u64::to_le_bytes).concat())
}

fn mbr(type_: u32) -> Vec<u8> {
    with(unpartitioned("BOOTX64 EFI"), 446, &[0, type_, 2048, 6144].map(u32::to_le_bytes).concat())
}

#[test]
fn an_image_that_cannot_boot_on_the_server_is_refused() {
    let x86 = || gpt(512, "BOOTX64 EFI");
    for (image, server, refusal) in [
        (x86(), "4194304 512 bios x86_64", None),
        (x86(), "4194304 512 uefi x86_64", None),
        (mbr(0xef), "4194304 512 uefi x86_64", None),
        (gpt(4096, "BOOTAA64EFI"), "8000000 4096 uefi aarch64", None),
        (with(x86(), 0, b"QFI\xfb"), "4194304 512 bios x86_64", Some("is a qcow2 file")),
        (unpartitioned(""), "4194304 512 bios x86_64", Some("no disk image with a partition")),
        (b"<html>".into(), "4194304 512 bios x86_64", Some("no disk image with a partition")),
        (x86(), "4193792 512 bios x86_64", Some("has 4194304 bytes, and the disk only 4193792")),
        (mbr(0x83), "4193792 512 bios x86_64", Some("has 4194304 bytes")),
        (x86(), "8000000 4096 uefi x86_64", Some("for sectors of 512 bytes")),
        (gpt(4096, ""), "8000000 512 bios x86_64", Some("for sectors of 4096 bytes")),
        (with(x86(), 0, &[0; 2]), "4194304 512 bios x86_64", Some("no boot code for BIOS")),
        (mbr(0x83), "4194304 512 uefi x86_64", Some("no EFI system partition")),
        (gpt(512, ""), "4194304 512 uefi x86_64", Some("no EFI/BOOT/BOOTX64.EFI")),
        (x86(), "4194304 512 uefi aarch64", Some("another architecture than the server's aarch64")),
    ] {
        for room in ["room=100000000", "room=0"] {
            let said =
                run(&image, &format!("{room}; fetch_disk_image; check_disk_image {server}")).err();
            match (refusal, said) {
                (Some(cause), Some(said)) if said.contains(cause) => {
                    assert!(said.ends_with("so nothing was written"), "{said}");
                }
                (refusal, said) => assert_eq!(said.as_deref(), refusal, "{server}"),
            }
        }
    }
}

const CHECK: &str = "fetch_disk_image; check_disk_image 8000000 512 bios x86_64";

#[test]
fn any_compression_is_written_whole_from_memory_or_from_the_stream_with_no_old_data_in_it() {
    let image = with(mbr(0x83), 8192, b"a partition in the first MiB");
    for program in ["cat", "gzip", "bzip2", "xz", "zstd"] {
        for (setting, source) in [
            ("", "memory"),
            ("room=0", "stream"),
            ("header=x", "memory"),
            ("header=x cut=9; seq 3 >cuts", "memory"),
            ("header=x room=9", "stream"),
        ] {
            let commands = format!(
                "{setting}\nserve {program}; {CHECK}; if [[ -e image ]]; then echo memory; else echo stream; fi
                write_disk_image disk; cmp --bytes=8K disk /dev/zero; cmp --ignore-initial=8K --bytes=4088K raw disk
                make_bootable disk; cmp --bytes=4M raw disk"
            );
            assert_eq!(run(&image, &commands).as_deref(), Ok(source), "{program} {setting}");
        }
    }
}

#[test]
fn an_image_that_is_corrupt_or_cut_off_never_gets_its_first_mib_onto_the_disk() {
    let corrupt = "printf X | dd of=served bs=1 seek=3000000 conv=notrunc status=none";
    let swap = "cp raw served; printf X | dd of=raw bs=1 seek=9 conv=notrunc status=none";
    for (commands, expected) in [
        (format!("{corrupt}; {CHECK}"), "does not have its checksum, so nothing was written"),
        (format!("room=0; {corrupt}; {CHECK}"), "does not have its checksum, so the disk is left"),
        (format!("room=0; {CHECK}; seq 3 >cuts"), "cannot be downloaded or written"),
        (format!("room=0; {swap}; {CHECK}; serve cat"), "has changed since it was checked"),
        (
            format!("header=x; {corrupt}; {CHECK}"),
            "does not have its checksum, so nothing was written",
        ),
        (format!("room=0 cut=9; seq 4 >cuts; {CHECK}"), "cannot be read (curl: (18) cut off)"),
        (format!("header=x; seq 6 >cuts; {CHECK}"), "cannot be downloaded, so nothing was written"),
        (format!(": >served; {CHECK}"), "cannot be downloaded, so nothing was written"),
    ] {
        let is_wiped = "cmp --bytes=1M disk /dev/zero";
        let script =
            format!("trap '{is_wiped} && echo wiped >&2' EXIT; {commands}; write_disk_image disk");
        let said = run(&mbr(0x83), &script).unwrap_err();
        assert!(said.contains(expected) && said.ends_with("wiped"), "{said}");
    }
    let retried = format!(
        "room=0 cut=9; seq 3 >cuts; {CHECK}; seq 2 >cuts; write_disk_image disk; make_bootable disk; cmp --bytes=4M raw disk"
    );
    assert_eq!(run(&mbr(0x83), &retried), Ok(String::new()));
}

#[test]
fn cloud_init_gets_a_seed_with_the_network_and_the_system_a_host_key_of_its_own() {
    let old_keys = "mkdir -p root/etc/ssh; touch root/etc/ssh/ssh_host_{rsa,ed25519}_key";
    let netplan = "touch dhcp; read_network; resolvers=(::1); mkdir -p root/usr/sbin; touch root/usr/sbin/netplan";
    let seed = "root/var/lib/cloud/seed/nocloud-net";
    let configured = |setup: &str| -> Value {
        let commands = format!(
            "{INSTALL}{old_keys}; {setup}\nconfigure_cloud_init root; cmp user-data {seed}/user-data
            cmp authorized_keys root/root/.ssh/authorized_keys; test ! -e root/etc/ssh/ssh_host_rsa_key
            ssh-keygen -y -f root/etc/ssh/ssh_host_ed25519_key | cmp - host-key.new
            cat {seed}/network-config"
        );
        serde_saphyr::from_str(&run(&[], &commands).unwrap()).unwrap()
    };
    let mut expected = serde_json::json!({
        "version": 2,
        "ethernets": {"uplink0": {
            "match": {"macaddress": "52:54:00:00:00:01"},
            "set-name": "uplink0",
            "addresses": ["203.0.113.15/32", "2001:db8::2/64"],
            "nameservers": {"addresses": ["185.12.64.1", "2a01:4ff:ff00::add:1"]},
            "gateway4": "203.0.113.1",
            "gateway6": "fe80::1",
        }},
        "vlans": {"uplink0.4000": {
            "id": 4000,
            "link": "uplink0",
            "mtu": 1400,
            "addresses": ["10.0.1.5/24"],
            "routes": [{"to": "10.0.0.0/16", "via": "10.0.1.1"}],
        }},
    });
    assert_eq!(configured(""), expected);

    let config = configured(netplan);
    assert_eq!(config["vlans"]["vlan4000"], expected["vlans"]["uplink0.4000"].take());
    let route = serde_json::json!({"to": "0.0.0.0/0", "via": "203.0.113.1", "on-link": true});
    assert_eq!(config["ethernets"]["uplink0"]["routes"][0], route);
    assert_eq!(config["ethernets"]["private0"]["match"]["macaddress"], "86:00:00:00:00:02");
}

#[test]
fn cloud_init_must_use_netplan_where_the_network_is_written_for_it() {
    for (program, renderers) in [("netplan", serde_json::json!(["netplan"])), ("ifup", Value::Null)]
    {
        let commands = format!(
            "{INSTALL}mkdir -p root/usr/sbin; touch root/usr/sbin/{program}
            configure_cloud_init root; cat root/etc/cloud/cloud.cfg.d/99-ironherd.cfg"
        );
        let config: Value = serde_saphyr::from_str(&run(&[], &commands).unwrap()).unwrap();
        assert_eq!(config["system_info"]["network"]["renderers"], renderers);
    }
}

#[test]
fn the_settings_of_ubuntus_installer_do_not_override_the_seed() {
    let theirs =
        "{90-installer-network,99-installer,00-subiquity-disable-cloudinit-networking}.cfg";
    let commands = format!(
        "{INSTALL}mkdir -p root/etc/cloud/cloud.cfg.d
        (cd root/etc/cloud; touch cloud-init.disabled cloud.cfg.d/{theirs} cloud.cfg.d/05_logging.cfg)
        configure_cloud_init root; find root/etc/cloud -type f -empty -printf '%f '"
    );
    assert_eq!(run(&[], &commands).as_deref(), Ok("05_logging.cfg"));
}

#[test]
fn ignition_gets_the_users_config_unchanged_inside_one_of_the_same_version() {
    for (version, include, filesystem) in
        [("2.3.0", "append", Some("root")), ("3.3.0", "merge", None)]
    {
        let configure =
            format!("{INSTALL}echo {version} >ignition-version; configure_ignition root");
        let config = run(&[], &format!("{configure}; cat root/config.ign")).unwrap();
        let config: Value = serde_json::from_str(&config).unwrap();
        let decode = |source: &Value| {
            let encoded = source.as_str().unwrap().strip_prefix("data:;base64,").unwrap();
            run(encoded.as_bytes(), "base64 --decode raw").unwrap()
        };
        assert_eq!(config["ignition"]["version"], version);
        let users = decode(&config["ignition"]["config"][include][0]["source"]);
        assert_eq!(users, r#"{"ignition": {"version": "x"}, "a": "$(b) \n"}"#);

        let files = config["storage"]["files"].as_array().unwrap();
        for (path, mode, content) in [
            ("/etc/hostname", 0o644, "bm-a"),
            ("/etc/ironherd/install-id", 0o644, "1e5"),
            ("/etc/ssh/ssh_host_ed25519_key", 0o600, "OPENSSH PRIVATE KEY"),
            ("/root/.ssh/authorized_keys", 0o600, "ssh-ed25519 AAAA"),
            ("/etc/systemd/network/10-uplink.network", 0o644, "MACAddress=52:54:00:00:00:01"),
            ("/etc/systemd/network/05-vlan.network", 0o644, "Address=10.0.1.5/24"),
        ] {
            let file = files.iter().find(|file| file["path"] == path).unwrap();
            assert_eq!(
                (file["mode"].as_u64(), file["filesystem"].as_str()),
                (Some(mode), filesystem)
            );
            assert!(decode(&file["contents"]["source"]).contains(content), "{path}");
        }
        // Ignition's validator knows version 3 only.
        if filesystem.is_none() {
            let validate = format!("{configure}; ignition-validate root/config.ign 2>&1");
            assert_eq!(run(&[], &validate), Ok(String::new()));
        }
    }
}

#[test]
fn shim_loses_the_fallback_that_would_put_the_disk_first_in_the_boot_order() {
    for (files, left) in [
        ("BOOT/{BOOTX64.EFI,fbx64.efi} ubuntu/grubx64.efi", Ok("BOOTX64.EFI grubx64.efi")),
        ("BOOT/{BOOTX64.EFI,FBX64.EFI,grubx64.efi}", Ok("BOOTX64.EFI grubx64.efi")),
        ("BOOT/BOOTX64.EFI ubuntu/grubx64.efi", Ok("BOOTX64.EFI")),
        ("BOOT/{BOOTX64.EFI,fbx64.efi}", Err(())),
        ("BOOT/fb{ia32,x64}.efi ubuntu/grub{ia32,x64}.efi", Ok("fbia32.efi grubx64.efi")),
        ("BOOT/{fbx64,grubia32}.efi ubuntu/grubia32.efi", Err(())),
    ] {
        let commands = format!(
            "mkdir -p esp/EFI/{{BOOT,ubuntu}}; (cd esp/EFI; touch {files})
            bypass_shim_fallback esp x86_64; cd esp/EFI/BOOT; echo *"
        );
        assert_eq!(run(&[], &commands).as_deref().map_err(drop), left, "{files}");
    }
}

#[test]
fn a_local_resolver_of_the_rescue_system_is_not_passed_on() {
    let resolvers =
        |file: &str| run(file.as_bytes(), "upstream_resolvers <raw | sed -n 1p").unwrap();
    assert_eq!(resolvers("nameserver ::1\nnameserver 192.0.2.1\n"), "192.0.2.1");
    assert_eq!(resolvers("# a\nnameserver 127.0.0.53\n"), "185.12.64.1");
}
