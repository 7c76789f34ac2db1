# shellcheck shell=bash
# Runs in the rescue guest under UEFI, and gives it two boot entries, the network's first.
set -euo pipefail

# Each is an active load option with a name of one letter and an empty device path.
add() {
  local variable=/sys/firmware/efi/efivars/Boot$1-8be4df61-93ca-11d2-aa0d-00e098032b8c
  printf '\7\0\0\0\1\0\0\0\4\0%s\0\0\0\177\377\4\0' "$2" | dd of="$variable" bs=1K iflag=fullblock status=none
}
add 0010 N
add 0011 D
efibootmgr --quiet --bootorder 0010,0011
