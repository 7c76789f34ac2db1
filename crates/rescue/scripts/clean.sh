# shellcheck shell=bash
# Arguments: BOOT. Standard input: a tar archive.
require_rescue_boot "$1"

[[ ! -e $IRONHERD_JOB ]] || fail "an install has been started in this boot"
start_job "$IRONHERD_CLEANING" "$1" cleaning
