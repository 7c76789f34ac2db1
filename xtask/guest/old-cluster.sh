# shellcheck shell=bash
# Runs in the rescue guest, and fills both NVMe disks as a cluster might. Arguments: KEY
set -euo pipefail
udevadm settle

# Writes the key at these offsets, in MiB, of a device.
plant() {
  for offset in "${@:2}"; do
    echo "$key" | dd of="$1" bs=1M seek="$offset" conv=notrunc,fsync status=none
  done
}
key=$1

# The first disk has a volume with Ceph's labels, whose group is not active. The second has them on
# a partition.
for disk in /dev/nvme[01]n1; do
  printf 'label: gpt\nsize=3G\n' | sfdisk --quiet "$disk"
done
udevadm settle
vgcreate --quiet ceph /dev/nvme0n1p1
lvcreate --quiet --yes --size 2G --name osd ceph
plant /dev/ceph/osd 0 1024
plant /dev/nvme1n1p1 0 1024
vgchange --quiet --activate n ceph
sync
