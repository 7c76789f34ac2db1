# shellcheck shell=bash
# Runs in the rescue guest under UEFI, and adds three boot entries. The boot order puts a disk
# before the network.
set -euo pipefail

# Adds an active UEFI load option with a one-letter name and an empty device path.
add() {
  local variable=/sys/firmware/efi/efivars/Boot$1-8be4df61-93ca-11d2-aa0d-00e098032b8c
  printf '\7\0\0\0\1\0\0\0\4\0%s\0\0\0\177\377\4\0' "$2" | dd of="$variable" bs=1K iflag=fullblock status=none
}
add 0010 N
add 0011 D
add 0012 U
efibootmgr --quiet --bootorder 0011,0010

# Fake BootCurrent with a wrapper. QEMU loaded the kernel directly, so the variable is unset, and it
# is read-only.
cat >/usr/local/sbin/efibootmgr <<'SCRIPT'
#!/bin/bash
set -o pipefail
echo 'BootCurrent: 0010'
PATH=/usr/sbin:/usr/bin efibootmgr "$@" | sed '/^BootCurrent/d'
SCRIPT
chmod +x /usr/local/sbin/efibootmgr
