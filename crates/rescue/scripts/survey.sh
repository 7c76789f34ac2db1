# shellcheck shell=bash
# Reads what is on the disks, and writes to none. Arguments: BOOT, then the disks to time.
require_rescue_boot "$1"
shift
await_udev

section lsblk
lsblk --json -o NAME,PATH,TYPE,FSTYPE,UUID
section pvs
pvs --readonly --reportformat json -o pv_name,vg_name 2>/dev/null || true

for name in "$@"; do
  section "read $name"
  timeout --signal=INT 3 dd if="/dev/$name" of=/dev/null bs=1M count=256 iflag=direct 2>&1 || true
done

# Lists the boot files on a file system. It uses a read-only loop device, because a plain read-only
# mount may still write by replaying the journal.
list_boot_files() {
  local folder options
  folder=$(mktemp -d)
  for options in ro,loop,norecovery ro,loop; do
    if timeout 20 mount -o "$options" "$1" "$folder" 2>/dev/null; then
      (cd "$folder" && ls -d -- EFI/*/*.[eE][fF][iI] {,boot/}{grub,grub2,vmlinuz*} 2>/dev/null) || true
      umount "$folder"
      break
    fi
  done
  rmdir "$folder"
}

while read -r name type; do
  [[ $type == disk && " $* " != *" $name "* ]] || continue
  section "boot-code $name"
  head --bytes=440 "/dev/$name" | tr -d '\0' | wc --bytes || true
  section "boot-files $name"
  while read -r path file_system; do
    case $file_system in ext[234] | xfs | btrfs | vfat) list_boot_files "$path" ;; esac
  done < <(lsblk --noheadings --raw -o PATH,FSTYPE "/dev/$name")
done < <(lsblk --nodeps --noheadings --raw -o NAME,TYPE)
