# shellcheck shell=bash
# Arguments: BOOT ID. Standard input: a tar archive.
require_rescue_boot "$1"

if is_running "$IRONHERD_CLEANING"; then fail "the disks are still being cleaned"; fi
start_job "$IRONHERD_JOB" "$1" "$2"
[[ $(<"$IRONHERD_JOB/id") == "$2" ]] || fail "another install has been started in this boot"
