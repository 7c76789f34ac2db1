# shellcheck shell=bash
# Goes in front of every script that runs in the rescue or the installed system.
set -euo pipefail
export LC_ALL=C

# The rescue system's root is in memory, so these folders last for one boot.
export IRONHERD_JOB=/root/.ironherd-install
export IRONHERD_CLEANING=/root/.ironherd-clean
export IRONHERD_INSTALLER=/root/.oldroot/nfs/install/installimage
export IRONHERD_IMAGES=/root/.oldroot/nfs/images

section() {
  printf '\n### %s\n' "$1"
}

yes_or_no() {
  if "$@"; then echo yes; else echo no; fi
}

fail() {
  echo "$1" >&2
  exit 1
}

boot_id() {
  cat /proc/sys/kernel/random/boot_id
}

# Whether this is the rescue system. The host name cannot tell, because installimage changes it.
in_rescue() {
  [[ -d /root/.oldroot/nfs ]]
}

require_boot() {
  [[ $(boot_id) == "$1" ]] || exit 90
}

require_rescue_boot() {
  in_rescue || exit 90
  require_boot "$1"
}

# Reboots after a short delay, so that the SSH command can return first.
reboot_soon() {
  setsid --fork bash -c 'sleep 0.5; reboot || reboot --force' </dev/null &>/dev/null
}

# A disk has no WWN until udev has seen it. Callers check what they read afterwards.
await_udev() {
  udevadm settle --timeout=15 || true
}
