# shellcheck shell=bash
# Runs in the rescue guest, and lays the NVMe disks out as a UEFI install on RAID 1 does.
set -euo pipefail

for disk in /dev/nvme[01]n1; do
  printf '%s\n' 'label: gpt' 'size=256M, type=uefi' 'size=512M, type=raid' 'size=2G, type=raid' |
    sfdisk --quiet "$disk"
done
udevadm settle

mirror() {
  mdadm --create "/dev/md$1" --run --quiet --level=1 --raid-devices=2 --assume-clean \
    --metadata="$2" /dev/nvme[01]n1p"$(($1 + 1))"
}
mirror 0 1.0
mirror 1 1.2
mirror 2 1.2
mkfs.vfat /dev/md0
mkfs.ext4 -q /dev/md1
mkfs.ext4 -q /dev/md2
udevadm trigger --settle --subsystem-match=block
