# shellcheck shell=bash
# Arguments: BOOT ID
require_rescue_boot "$1"

if [[ ! -e $IRONHERD_JOB/id || $(<"$IRONHERD_JOB/id") != "$2" ]]; then
  state=absent
elif is_running "$IRONHERD_JOB"; then
  state=running
elif [[ -e $IRONHERD_JOB/host-key ]]; then
  state=finished
else
  state=failed
fi

section state
echo "$state"
section step
if [[ $state == running || $state == failed ]]; then cat "$IRONHERD_JOB/step" 2>/dev/null || true; fi
# Indented, so that no line is mistaken for a section heading.
section output
if [[ $state == failed ]]; then head --bytes=16384 /root/output.json 2>/dev/null | sed 's/^/ /' || true; fi
section error
if [[ $state == failed ]]; then tail --bytes=16384 "$IRONHERD_JOB/error" | sed 's/^/ /'; fi
section host-key
if [[ $state == finished ]]; then cat "$IRONHERD_JOB/host-key"; fi
