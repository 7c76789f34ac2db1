# shellcheck shell=bash
# Runs in the rescue guest, and fills the disks as an earlier user might. Arguments: [old-system]
set -euo pipefail
udevadm settle

# Someone else's volume group, on the SATA disk.
vgcreate --quiet theirs /dev/sda
lvcreate --quiet --yes --size 16M --name data theirs
head --bytes=4M /dev/urandom >/dev/theirs/data

# LVM over RAID 1 on both NVMe disks, each with GRUB's boot sector.
if [[ ${1-} == old-system ]]; then
  for disk in /dev/nvme[01]n1; do
    echo 'size=512M, type=fd, bootable' | sfdisk --quiet "$disk"
    dd if=/usr/lib/grub/i386-pc/boot.img of="$disk" bs=440 count=1 conv=notrunc status=none
  done
  udevadm settle
  mdadm --create /dev/md0 --run --quiet --level=1 --raid-devices=2 --assume-clean /dev/nvme[01]n1p1
  vgcreate --quiet old /dev/md0
  lvcreate --quiet --yes --size 64M --name root old
  mkfs.ext4 -q /dev/old/root
fi
sync
