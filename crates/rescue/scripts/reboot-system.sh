# shellcheck shell=bash
# Arguments: BOOT
require_boot "$1"
reboot_soon
