# shellcheck shell=bash
# Part of an install's or a cleaning's job: functions that check and wipe the disks in the file `disks`.

# One column of lsblk, trimmed.
disk_fact() {
  local fact
  read -r fact <<<"$(lsblk --nodeps --noheadings -o "$2" "/dev/$1")"
  printf '%s' "$fact"
}

disk_names() {
  cut --delimiter='|' --fields=1 disks
}

# Lists a disk's devices from the top of the stack down: volumes and arrays, partitions, the disk.
top_down() {
  lsblk --all --noheadings --raw -o PATH,TYPE "/dev/$1" | tac
}

check_disks() {
  local expected name path below type
  while IFS= read -r expected; do
    name=${expected%%|*}
    if [[ $(disk_fact "$name" TYPE) != disk ||
      "$name|$(disk_fact "$name" WWN)|$(disk_fact "$name" SERIAL)" != "$expected" ]]; then
      fail "$name is not the expected disk, so nothing was written"
    fi
    while read -r path _; do
      while read -r below type; do
        if [[ $type == disk ]] && ! grep -qxF "$below" <(disk_names); then
          fail "$path lies on $below too, so nothing was written"
        fi
      done < <(lsblk --inverse --noheadings --raw -o NAME,TYPE "$path" 2>/dev/null)
    done < <(top_down "$name")
  done <disks
}

# Unmounts, wipes and stops a device. Signatures inside an array are cleared too, or they would
# reappear in the next array.
release() {
  swapoff "$1" || true
  umount --all-targets "$1" || true
  wipefs --all --force "$1" || true
  case $2 in
  disk | part) ;;
  raid* | md | linear) mdadm --stop "$1" ;;
  *) dmsetup remove --retry "$1" ;;
  esac
}

is_blank() {
  [[ $(top_down "$1" | wc --lines) == 1 && -z $(wipefs --noheadings "/dev/$1") ]]
}

# Wipes the disks, with retries, because udev may reassemble an array while it is being stopped.
wipe_disks() {
  local name pause path type
  for name in $(disk_names); do
    for pause in 0 1 2 4 8; do
      while read -r path type; do
        release "$path" "$type" 2>&1 </dev/null || true
      done < <(top_down "$name")
      dd if=/dev/zero of="/dev/$name" bs=1M count=1 conv=fsync status=none ||
        fail "$name cannot be written"
      # Each write makes udev open the partitions, and the kernel does not drop open partitions.
      sleep "$pause"
      await_udev
      blockdev --rereadpt "/dev/$name" 2>&1 || true
      await_udev
      if is_blank "$name"; then continue 2; fi
    done
    fail "$name is still in use, and could not be wiped"
  done
}
