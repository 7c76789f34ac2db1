//! Tests the install job's shell functions that write to no disk, in a temporary folder.

use std::process::Command;

/// Shell setup for each test. It points `IRONHERD_IMAGES` at the folder `stock`.
const SETUP: &str = r#"
IRONHERD_IMAGES=$PWD/stock
mkdir -p stock root/etc
touch root/etc/fstab
pack() { tar --create --directory=root .; }
"#;

/// A fake `efibootmgr` that keeps its state in the files `current`, `order` and `entries`. Like the
/// real tool, it rejects a boot number that has no entry.
const EFIBOOTMGR: &str = r#"
efibootmgr() {
  if [[ ${1:-} == --bootorder ]]; then
    for entry in ${2//,/ }; do grep -q "^Boot$entry" entries || return 8; done
    echo "$2" >order
    return
  fi
  sed 's/^/BootCurrent: /' current
  sed 's/^/BootOrder: /' order
  cat entries
}
printf '%s\n' 'Boot0001* debian	HD(1,GPT,0f)/File(\EFI\debian\shimx64.efi)' \
  'Boot0002* UEFI: IP4 Intel I210	PciRoot(0x0)/MAC(525400123456,0)/IPv4(0.0.0.0)' \
  'Boot000A* UEFI: PXE IP4 Intel I219' 'Boot0004* UEFI OS	HD(1,GPT,0e)' >entries
"#;

/// Runs `commands` in bash. Returns standard output, or standard error on failure, with the
/// temporary folder's path removed.
fn run(commands: &str) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let folder = &folder.path().canonicalize().unwrap();
    let functions = concat!(with_prelude!("install-image"), source!("install-boot-order"));
    let script = [functions, SETUP, EFIBOOTMGR, commands].concat();
    let output = Command::new("bash").args(["-c", &script]).current_dir(folder).output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).trim().replace(folder.to_str().unwrap(), "");
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

/// Writes the output of the command `content` to the file `name`, and returns the image path that
/// installimage would get.
fn prepared(name: &str, content: &str) -> Result<String, String> {
    run(&format!(
        r#"{{ {content}; }} >{name}
        path=$(prepare_image "$PWD/{name}")
        cmp "$path" {name} && echo "$path""#
    ))
}

#[test]
fn the_suffix_follows_from_the_first_bytes() {
    for (start, suffix) in [
        (r"\x1f\x8b\x08", "tar.gz"),
        ("BZh91AY", "tar.bz2"),
        (r"\xfd7zXZ\0\0", "tar.xz"),
        (r"\x28\xb5\x2f\xfd\x04", "tar.zst"),
        // pzstd output starts with a skippable frame.
        (r"\x50\x2a\x4d\x18\x04", "tar.zst"),
        ("./etc/", "tar"),
    ] {
        assert_eq!(run(&format!("printf '{start}' >file; suffix_for file")).unwrap(), suffix);
    }
}

#[test]
fn an_archive_is_handed_over_under_the_suffix_of_its_content() {
    for (name, content, expected) in [
        ("a-1.2-amd64-b.tar.gz", "pack | gzip", "/a-1.2-amd64-b.tar.gz"),
        ("a-1.2-amd64-b.tar.zst", "pack | gzip", "/renamed/a-1.2-amd64-b.tar.gz"),
        ("a-amd64-b.tbz2", "pack | gzip", "/renamed/a-amd64-b.tar.gz"),
        ("a-amd64-b.tar.gz", "pack", "/renamed/a-amd64-b.tar"),
        ("a-amd64-b.tgz", "tar --create --directory=root etc", "/renamed/a-amd64-b.tar"),
        ("stock/a-amd64-b.tar.zst", "pack | gzip", "/renamed/a-amd64-b.tar.gz"),
    ] {
        assert_eq!(prepared(name, content).as_deref(), Ok(expected));
    }
}

#[test]
fn a_link_among_the_stock_images_is_followed() {
    let path = run(r"printf '\x28\xb5\x2f\xfd' >stock/Ubuntu-2404-noble-amd64-base.tar.zst
        ln -s Ubuntu-2404-noble-amd64-base.tar.zst stock/Ubuntu-noble-latest-amd64-base.tar.gz
        prepare_image $PWD/root/../stock/Ubuntu-noble-latest-amd64-base.tar.gz");
    assert_eq!(path.as_deref(), Ok("/stock/Ubuntu-2404-noble-amd64-base.tar.zst"));
}

#[test]
fn what_installimage_could_not_unpack_is_refused() {
    for (content, fault) in [
        ("seq 9999 | sed 's/^/<p>Not found/'", "no whole tar archive"),
        ("pack | gzip >whole; head -c -20 whole", "no whole tar archive"),
        ("head -c 99999 /dev/zero | gzip", "no root file system"),
        ("pack >inner.tar; tar --create --gzip inner.tar", "no root file system"),
        ("tar --create root", "no root file system"),
    ] {
        let refusal = prepared("a-amd64-b.tar.gz", content).unwrap_err();
        assert!(refusal.contains(fault) && refusal.contains("nothing was written"), "{refusal}");
    }
}

#[test]
fn the_error_for_a_missing_image_lists_similar_stock_images() {
    let refusal = run("cd stock
        touch {Debian-1300-trixie,Ubuntu-2204-jammy,Ubuntu-2404-noble}-{amd64,arm64}-base.tar.zst{,.sig}
        prepare_image $PWD/ubuntu-2404-noble-amd64-base.tar.gz");
    let nearest = "the nearest are Ubuntu-2404-noble-amd64-base.tar.zst \
        Ubuntu-2404-noble-arm64-base.tar.zst Ubuntu-2204-jammy-amd64-base.tar.zst \
        Ubuntu-2204-jammy-arm64-base.tar.zst";
    assert!(refusal.as_ref().unwrap_err().ends_with(nearest), "{refusal:?}");
    assert!(run("rmdir stock; prepare_image /a.tar").unwrap_err().ends_with("nothing was written"));
}

#[test]
fn the_boot_order_that_is_left_starts_with_the_entry_of_the_rescue_boot() {
    for (current, before, after_install, expected) in [
        ("0002", "0004,0002", "0002,0004", "0002,0004"),
        ("0002", "0004,0002", "0004,0002", "0002,0004"),
        ("0002", "0002,0004", "0001,0002,0004", "0002,0001,0004"),
        ("000A", "0002,000A,0004", "0001", "000A,0001"),
        ("0002", "0002,0004", "0009,0004,0002", "0002,0004"),
        // The firmware reports no current entry, or an entry that does not exist.
        ("", "0004,000A,0002", "0004,000A,0002", "000A,0004,0002"),
        ("0009", "0004,0002", "0001,0004,0002", "0002,0001,0004"),
        ("", "0004,0001", "0001,0004", "0004,0001"),
    ] {
        let left = run(&format!(
            r#"printf '%s' '{current}' | grep . >current || true
            echo {before} >order
            network=$(entry_of_this_boot)
            echo {after_install} >order
            put_first "$network"
            cat order"#
        ));
        assert_eq!(left.as_deref(), Ok(expected), "{current}: {before}, then {after_install}");
    }
}

#[test]
fn a_server_with_a_bios_has_no_boot_order_to_keep() {
    let commands = r#"efibootmgr() { [[ ${1:-} != --bootorder ]] || echo written; return 2; }
        network=$(entry_of_this_boot) first=$(first_in_boot_order)
        put_first "$network""#;
    assert_eq!(run(commands).as_deref(), Ok(""));
}
