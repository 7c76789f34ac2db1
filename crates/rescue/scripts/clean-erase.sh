# shellcheck shell=bash
# Part of the cleaning's job: functions that destroy the data on a disk. Each takes the disk's path.

# How many blocks, spread evenly over the disk, are marked before an erase and read after it.
SAMPLES=256
BLOCK=4096

# Writes how far the disk has come, in percent. A rename keeps a reader from seeing half a file.
report_progress() {
  echo "$2" >"${1##*/}.percent.new"
  mv "${1##*/}.percent.new" "${1##*/}.percent"
}

sample_blocks() {
  local last sample
  last=$(($(blockdev --getsize64 "$1") / BLOCK - 1))
  for ((sample = 0; sample < SAMPLES; sample++)); do
    echo $((last * sample / (SAMPLES - 1)))
  done
}

write_marks() {
  local block
  for block in $(sample_blocks "$1"); do
    dd if=mark of="$1" bs="$BLOCK" seek="$block" conv=notrunc status=none || return
  done
  sync "$1"
}

# Whether no mark is left. What a block holds in its place differs from one disk to another.
is_erased() {
  local block
  blockdev --flushbufs "$1" || return
  for block in $(sample_blocks "$1"); do
    dd if="$1" of="${1##*/}.sample" bs="$BLOCK" skip="$block" count=1 status=none || return
    if cmp --silent mark "${1##*/}.sample"; then return 1; fi
  done
}

# The methods that the disk offers, the fastest first.
erase_methods() {
  if [[ ${1##*/} == nvme* ]]; then nvme_methods "$1"; else ata_methods "$1"; fi
  echo overwrite
}

nvme_methods() {
  local controller commands attributes
  controller=$(nvme id-ctrl "$1") || return 0
  commands=$(sed -n 's/^oacs *: //p' <<<"$controller")
  attributes=$(sed -n 's/^fna *: //p' <<<"$controller")
  [[ "$commands $attributes" =~ ^(0|0x[0-9a-f]+)\ (0|0x[0-9a-f]+)$ ]] || return 0
  # Bit 1 of oacs offers the format command.
  ((commands & 2)) || return 0
  # With bit 0 or 1 of fna, that command erases all namespaces, and each of those is another disk.
  if ((attributes & 3)) && ! grep -q '^nn *: 1$' <<<"$controller"; then
    [[ $(nvme list-ns --all "$1" | grep -c '^\[') == 1 ]] || return 0
  fi
  if ((attributes & 4)); then echo nvme-crypto-erase; fi
  echo nvme-secure-erase
}

# ATA's older secure erase is left out: it sets a password, and a failure leaves the disk locked.
ata_methods() {
  local features
  features=$(hdparm -I "$1") || return 0
  if grep -q '\*[[:space:]]*CRYPTO_SCRAMBLE_EXT' <<<"$features"; then echo ata-crypto-scramble; fi
  if grep -q '\*[[:space:]]*BLOCK_ERASE_EXT' <<<"$features"; then echo ata-block-erase; fi
}

# Arguments: DISK METHOD
erase_by() {
  case $2 in
  # Address the namespace itself: /dev/nvme0 need not be the controller of /dev/nvme0n1.
  nvme-crypto-erase) nvme format "$1" --ses=2 --force ;;
  nvme-secure-erase) nvme format "$1" --ses=1 --force ;;
  ata-*) sanitize "$1" "${2#ata-}" ;;
  overwrite) overwrite "$1" ;;
  esac
}

sanitize() {
  local status
  hdparm --yes-i-know-what-i-am-doing "--sanitize-$2" "$1" || return
  while status=$(hdparm --sanitize-status "$1") && [[ $status == *'In Process'* ]]; do
    report_progress "$1" "$(sed -n 's/.*(\([0-9]*\)%).*/\1/p' <<<"$status")"
    sleep 2
  done
  [[ $status == *'Completed Without Error'* ]]
}

# Writes zeros in a hundred parts. The kernel leaves that to the disk, if it has a command for it.
overwrite() {
  local size part offset
  size=$(blockdev --getsize64 "$1") || return
  part=$(((size / 100 / BLOCK + 1) * BLOCK))
  for ((offset = 0; offset < size; offset += part)); do
    report_progress "$1" $((offset * 100 / size))
    blkdiscard --zeroout --force --offset "$offset" \
      --length $((size - offset < part ? size - offset : part)) "$1" || return
  done
}

# Tries each method until one has removed the marks. The tools' output goes to the log.
erase() {
  local method
  for method in $(erase_methods "$1" 2>/dev/null); do
    write_marks "$1" || fail "${1##*/} cannot be written"
    if erase_by "$1" "$method" 2>&1 && await_udev && is_erased "$1"; then
      report_progress "$1" 100
      echo "${1##*/} by $method" >"${1##*/}.done"
      return
    fi
    echo "$method has not erased ${1##*/}" >&2
  done
  return 1
}
