//! Tests the cleaning's shell functions on a plain file, with fakes of the tools for disks.

use std::process::Command;

/// The disk is the file `$disk`, full of `SECRET`. The fakes log their destructive commands to
/// `calls`, and erase the file unless `lies` is set. Their output has the real tools' format.
const SETUP: &str = r#"
disk=$PWD/$name
head --bytes=1301000 < <(yes SECRET) >"$disk"
truncate --size=%512 "$disk"
head --bytes=4096 /dev/urandom >mark
touch calls
SAMPLES=4
await_udev() { :; }
sleep() { :; }
blockdev() { [[ $1 == --flushbufs ]] || stat --format=%s "$2"; }
scramble() { [[ -n ${lies:-} ]] || shred --iterations=1 --exact "$disk"; }
blkdiscard() {
  [[ -z ${broken:-} ]] || return 1
  dd if=/dev/zero of="$7" seek="$4" count="$6" oflag=seek_bytes iflag=count_bytes conv=notrunc status=none
}
nvme() {
  case $1 in
  id-ctrl) printf 'oacs      : %s\nnn        : %s\nfna       : %s\n' "$oacs" "${nn:-32}" "$fna" ;;
  list-ns) for id in $(seq "$namespaces"); do echo "[   0]:0x$id"; done ;;
  format) echo "format ${2##*/} $3" >>calls && scramble ;;
  esac
}
hdparm() {
  case $1 in
  -I) printf '\t   *\tSANITIZE feature set\n\t%b\n' "$feature" ;;
  --yes*) echo "$2" >>calls && touch busy && scramble ;;
  *) if rm busy 2>/dev/null; then
    printf '    State:    SD2 Sanitize operation In Process\n    Progress: 0x8000 (50%%)\n'
  else
    printf '    State:    SD0 Sanitize Idle\n    Last Sanitize Operation Completed Without Error\n'
  fi ;;
  esac
}
"#;

/// Runs `commands` in bash. Returns standard output, or standard error on failure.
fn run(variables: &str, commands: &str) -> Result<String, String> {
    let folder = tempfile::tempdir().unwrap();
    let functions = concat!(with_prelude!("clean-erase"), source!("clean-labels"));
    let script = [functions, variables, SETUP, commands].join("\n");
    let output = Command::new("bash").args(["-c", &script]).current_dir(&folder).output().unwrap();
    let text = |bytes| String::from_utf8_lossy(bytes).trim().replace('\n', "; ");
    if output.status.success() { Ok(text(&output.stdout)) } else { Err(text(&output.stderr)) }
}

/// Erases the disk, checks that its data is gone, and returns the commands and the summary.
fn erased(variables: &str) -> Result<String, String> {
    let commands = r#"
        size=$(stat --format=%s "$disk")
        erase "$disk" >/dev/null
        if grep -q SECRET "$disk"; then fail "the data is still there"; fi
        [[ $(stat --format=%s "$disk") == "$size" && $(<"$name.percent") == 100 ]]
        cat calls "$name.done""#;
    run(variables, commands)
}

#[test]
fn an_nvme_disk_is_formatted_only_if_that_spares_other_namespaces() {
    let crypto = "format nvme0n1 --ses=2; nvme0n1 by nvme-crypto-erase";
    let secure = "format nvme0n1 --ses=1; nvme0n1 by nvme-secure-erase";
    let overwritten = "nvme0n1 by overwrite";
    for (controller, expected) in [
        ("oacs=0x5f fna=0x4 namespaces=2", crypto),
        ("oacs=0x5f fna=0 namespaces=2", secure),
        ("oacs=0x5f fna=0x7 namespaces=1", crypto),
        ("oacs=0x17 fna=0x1 nn=1 namespaces=0", secure),
        ("oacs=0x5f fna=0x5 namespaces=2", overwritten),
        ("oacs=0x5f fna=0x6 namespaces=2", overwritten),
        ("oacs=0x5f fna=0x2 namespaces=0", overwritten),
        ("oacs=0x5 fna=0x4 namespaces=1", overwritten),
        ("oacs=0x5f fna= namespaces=1", overwritten),
    ] {
        let result = erased(&format!("name=nvme0n1 {controller}"));
        assert_eq!(result.as_deref(), Ok(expected), "{controller}");
    }
}

#[test]
fn a_sata_disk_is_sanitized_if_it_offers_that() {
    for (feature, expected) in [
        (
            r"   *\tCRYPTO_SCRAMBLE_EXT command",
            "--sanitize-crypto-scramble; sda by ata-crypto-scramble",
        ),
        (r"   *\tBLOCK_ERASE_EXT command", "--sanitize-block-erase; sda by ata-block-erase"),
        (r"   *\tOVERWRITE_EXT command", "sda by overwrite"),
    ] {
        assert_eq!(erased(&format!("name=sda feature='{feature}'")).as_deref(), Ok(expected));
    }
}

#[test]
fn a_disk_that_only_claims_to_be_erased_is_overwritten_or_reported() {
    let liar = "name=nvme0n1 oacs=0x2 fna=0x4 lies=1";
    let expected = "format nvme0n1 --ses=2; format nvme0n1 --ses=1; nvme0n1 by overwrite";
    assert_eq!(erased(liar).as_deref(), Ok(expected));
    let error = erased(&format!("{liar} broken=1")).unwrap_err();
    assert!(error.ends_with("overwrite has not erased nvme0n1"), "{error}");
}

#[test]
fn labels_are_cleared_at_the_offsets_that_lie_within_a_device() {
    let commands = r#"
        size=$(((10 << 30) + 4096))
        truncate --size="$size" "$disk"
        put() { echo LABEL | dd of="$disk" seek="$1" oflag=seek_bytes conv=notrunc status=none; }
        get() { dd if="$disk" skip="$1" count=5 iflag=skip_bytes,count_bytes status=none | tr -d '\0'; }
        for gib in 0 1 2 10; do put $((gib << 30)); done
        zero_at "$disk" "$size" 0 1 10 100 1000
        for gib in 0 1 2 10; do echo "$gib:$(get $((gib << 30)))"; done
        [[ $(stat --format=%s "$disk") == "$size" ]]"#;
    assert_eq!(run("name=sda", commands).as_deref(), Ok("0:; 1:; 2:LABEL; 10:"));
}
