# shellcheck shell=bash
# Arguments: BOOT
require_rescue_boot "$1"
reboot_soon
