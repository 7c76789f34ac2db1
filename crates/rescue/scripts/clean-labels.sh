# shellcheck shell=bash
# Part of the cleaning's job: functions that clear the labels which wipefs does not find.

# Activates the logical volumes on the disks, so that their labels can be reached. LVM is shown no
# other device.
activate_volumes() {
  local name devices
  devices=$(for name in $(disk_names); do top_down "$name"; done | cut --delimiter=' ' --fields=1)
  vgchange --activate y --devices "${devices//$'\n'/,}" 2>&1 9>&- || true
  await_udev
}

# Zeroes a MiB of a device at each of these offsets in GiB that lies within it.
# Arguments: DEVICE BYTES OFFSET...
zero_at() {
  local device=$1 size=$2 offset length
  for offset in "${@:3}"; do
    offset=$((offset << 30))
    length=$((size - offset < 1 << 20 ? size - offset : 1 << 20))
    if ((length > 0)); then
      dd if=/dev/zero of="$device" bs=1M seek="$offset" count="$length" oflag=seek_bytes \
        iflag=count_bytes conv=notrunc,fsync status=none || fail "$device cannot be written"
    fi
  done
}

# Ceph keeps copies of its label at 0, 1, 10, 100 and 1000 GiB of a volume, a partition or a disk.
# LVM keeps its metadata in the first MiB.
clear_labels() {
  local path type size is_read_only
  while read -r path type size is_read_only; do
    if [[ $type == disk ]]; then
      # wipe_disks clears the start. It needs the partition table there to find the table's backup.
      zero_at "$path" "$size" 1 10 100 1000
    elif [[ $is_read_only == 0 ]]; then
      zero_at "$path" "${size:-0}" 0 1 10 100 1000
    fi
  done < <(lsblk --noheadings --raw --bytes -o PATH,TYPE,SIZE,RO "/dev/$1" | tac)
}
