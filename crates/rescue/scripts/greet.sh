# shellcheck shell=bash
section boot-id
boot_id
section rescue
yes_or_no in_rescue
