# shellcheck shell=bash
# Arguments: BOOT
require_rescue_boot "$1"

if [[ ! -e $IRONHERD_CLEANING ]]; then
  state=absent
elif is_running "$IRONHERD_CLEANING"; then
  state=running
elif [[ -e $IRONHERD_CLEANING/summary ]]; then
  state=finished
else
  state=failed
fi

section state
echo "$state"
section percent
if [[ $state == running ]]; then cat "$IRONHERD_CLEANING"/*.percent 2>/dev/null || true; fi
# Indented, so that no line is mistaken for a section heading.
section error
if [[ $state == failed ]]; then tail --bytes=16384 "$IRONHERD_CLEANING/error" | sed 's/^/ /'; fi
section summary
if [[ $state == finished ]]; then cat "$IRONHERD_CLEANING/summary"; fi
