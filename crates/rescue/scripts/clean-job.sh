# shellcheck shell=bash
# The detached part of a cleaning. Arguments: BOOT
# Standard output is the log, and standard error is shown in a condition. The file summary is
# written last, and means success.
cd "$IRONHERD_CLEANING" || exit

await_udev
require_rescue_boot "$1"
check_disks

if [[ -e erase ]]; then
  wipe_disks
  head --bytes="$BLOCK" /dev/urandom >mark
  jobs=()
  for name in $(disk_names); do
    report_progress "$name" 0
    erase "/dev/$name" &
    jobs+=($!)
  done
  # Wait for all disks, so that a failure is reported only once nothing writes any more.
  status=0
  for job in "${jobs[@]}"; do wait "$job" || status=$?; done
  ((status == 0)) || exit "$status"
else
  activate_volumes
  # A volume that has just appeared may extend to another disk.
  check_disks
  for name in $(disk_names); do clear_labels "$name"; done
  wipe_disks
  for name in $(disk_names); do echo "$name by clearing signatures" >"$name.done"; done
fi
cat ./*.done >summary.new
mv summary.new summary
