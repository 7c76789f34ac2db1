# shellcheck shell=bash
# Arguments: BOOT
require_rescue_boot "$1"

# The pause lets the answer arrive.
setsid --fork bash -c 'sleep 2; sync; reboot || reboot --force' </dev/null &>/dev/null
