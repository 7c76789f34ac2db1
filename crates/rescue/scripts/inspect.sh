# shellcheck shell=bash
# Arguments: BOOT
require_rescue_boot "$1"
await_udev

section lscpu
lscpu --json || true
section lsblk
lsblk --json --bytes \
  -o NAME,PATH,TYPE,SIZE,ROTA,RO,RM,TRAN,VENDOR,MODEL,SERIAL,WWN,HCTL,PTTYPE,FSTYPE,MOUNTPOINTS
section ip-addr
ip -json addr
section meminfo
grep '^MemTotal:' /proc/meminfo || true
section firmware
if [[ -d /sys/firmware/efi ]]; then echo uefi; else echo bios; fi

for interface in /sys/class/net/*; do
  section "speed ${interface##*/}"
  cat "$interface/speed" 2>/dev/null || true
done

# smartctl's exit status is ignored: it is a bit mask of findings, which its JSON also has.
lsblk --nodeps --noheadings --raw -o NAME,TYPE | while read -r name type; do
  if [[ $type == disk ]]; then
    section "smartctl $name"
    timeout --kill-after=1 10 smartctl --json -a "/dev/$name" </dev/null || true
  fi
done
