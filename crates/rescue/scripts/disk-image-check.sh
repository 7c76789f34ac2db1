# shellcheck shell=bash
# Part of the install's job: functions that refuse a whole-disk image which cannot boot here. They
# read the image's first MiB from the file `start`.

refuse() {
  fail "the image $1, so nothing was written"
}

# Prints a little-endian number. Arguments: OFFSET BYTES
number_at() {
  od -A n -t "u$2" -j "$1" -N "$2" start | tr -d ' '
}

hex_at() {
  od -A n -v -t x1 -j "$1" -N "$2" start | tr -d ' \n'
}

# A GPT is in the second sector, so its place shows the sector size. Prints nothing for an MBR.
gpt_sector_size() {
  local size
  for size in 512 4096; do
    if [[ $(hex_at "$size" 8) == 4546492050415254 ]]; then echo "$size" && return; fi
  done
}

# Prints a line for each partition: whether it is an EFI system partition, its start and its end.
# The unit is sectors.
partitions() {
  local sector type first last count
  sector=$(gpt_sector_size)
  if [[ -n $sector ]]; then
    while read -r type _ _ _ first last _; do
      [[ $type =~ ^0+$ ]] || echo "$(yes_or_no test "$type" = 11d2f81fc12a7328) $((16#$first)) $((16#$last + 1))"
    done < <(od -A n -v -t x8 -w128 -j $(($(number_at $((sector + 72)) 8) * sector)) -N 16384 start)
  else
    while read -r _ type first count; do
      ((type % 256 == 0)) || echo "$(yes_or_no test $((type % 256)) = 239) $first $((first + count))"
    done < <(od -A n -v -t u4 -w16 -j 446 -N 64 start)
  fi
}

# Checks the image against the server. Arguments: DISK_BYTES SECTOR_SIZE FIRMWARE ARCHITECTURE
check_disk_image() {
  local pause
  for pause in 0 4 16; do
    sleep "$pause"
    if (check_contents "$@") 2>refusal; then return; fi
    read_error >/dev/null || fail "$(<refusal)"
  done
  refuse "cannot be read ($(read_error))"
}

check_contents() {
  local sector end
  image_part 0 "$MIB" >start
  if [[ $(hex_at 0 4) == 514649fb ]]; then
    refuse "is a qcow2 file; convert it with qemu-img convert -O raw"
  elif (($(stat --format=%s start) < MIB)) || [[ $(hex_at 510 2) != 55aa || -z $(partitions) ]]; then
    refuse "is no disk image with a partition table"
  fi
  sector=$(gpt_sector_size)
  [[ ${sector:-512} == "$2" ]] || refuse "is for sectors of ${sector:-512} bytes, and the disk's have $2"
  if [[ -n $sector ]]; then
    end=$(($(number_at $((sector + 32)) 8) + 1))
  else
    end=$(partitions | cut -d ' ' -f 3 | sort -n | tail -n 1)
  fi
  ((end > 0 && end <= $1 / $2)) || refuse "has $((end * $2)) bytes, and the disk only $1"

  if [[ $3 == uefi ]]; then
    check_efi_loader "$2" "$4"
  elif [[ $(hex_at 0 440) =~ ^0+$ ]]; then
    refuse "has no boot code for BIOS, which the server boots with; it may be for UEFI or for Arm"
  fi
}

# No boot entry is made for the system, so the firmware needs a loader at its default path.
# Arguments: SECTOR_SIZE ARCHITECTURE
check_efi_loader() {
  local first end loaders wanted=BOOTX64
  [[ $2 != aarch64 ]] || wanted=BOOTAA64
  read -r _ first end < <(partitions | grep '^yes') ||
    refuse "has no EFI system partition, and the server boots with UEFI"
  # FAT stores a name as eight and three characters.
  loaders=$(image_part $((first * $1)) $(((end - first) * $1)) | grep -aozE 'BOOT(X64 |AA64)EFI' | tr '\0' '\n' || true)
  if [[ -z $loaders ]]; then
    refuse "has no EFI/BOOT/$wanted.EFI"
  elif [[ $loaders != *$wanted* ]]; then
    refuse "is for another architecture than the server's $2"
  fi
}
