# shellcheck shell=bash
# The detached part of an install. Arguments: BOOT
# Standard output is the log. Standard error is shown in a condition, so the output of user scripts
# must not go there. The file host-key is written last, and means success.
cd "$IRONHERD_JOB" || exit
trap 'rm -rf system user-data post-install download token arguments /root/bootstrap.data' EXIT
umask 022

step() {
  echo "$1" >step
}

# Prints the lines marked ERROR in installimage's two logs, or else its last lines before it failed.
installer_errors() {
  local marked
  marked=$(grep -ah ERROR /root/debug.txt log | grep -av '^post-install: ' || true)
  if [[ -n $marked ]]; then
    echo "$marked"
  else
    sed -E '/=> FAILED|cleaning up/Q' /root/debug.txt | tail -n 3
  fi
}

# Prints a result that the hook has logged. installimage ignores the hook's exit status.
hook_says() {
  sed -n "s/^ironherd-hook-$1: //p" log
}

run_installimage() {
  local status=0
  # installimage would prefer this file to the hook that it is given.
  rm -f /root/post-install
  cp stage /post-mount
  TERM=xterm "$IRONHERD_INSTALLER" -a -t no -c "$IRONHERD_JOB/autosetup" \
    -K "$IRONHERD_JOB/authorized_keys" -x "$IRONHERD_JOB/hook" 2>&1 9>&- || status=$?
  if [[ -n $(hook_says failed) ]]; then
    fail "$(hook_says failed)"
  elif ((status != 0)); then
    installer_errors >&2 || true
    fail "installimage exited with status $status"
  elif [[ -z $(hook_says host-key) ]]; then
    installer_errors >&2 || true
    fail "installimage ended without running its hook"
  fi
  hook_says host-key >host-key.new
}

run_image_command() {
  local arguments status=0
  mapfile -t arguments <arguments
  install --mode=600 user-data /root/bootstrap.data
  (
    IRONHERD_INSTALL_ID=$(<id) IRONHERD_OS_KEY=$(<authorized_keys) OCI_REGISTRY_AUTH_TOKEN=$(<token)
    export IRONHERD_INSTALL_ID IRONHERD_OS_KEY OCI_REGISTRY_AUTH_TOKEN
    # shellcheck source=/dev/null
    if [[ -e vlan ]]; then source ./vlan; fi
    cd /root && exec "$IRONHERD_JOB/image-command" "${arguments[@]}"
  ) 2>&1 9>&- || status=$?
  # As under CAPH, only the command's last line of output decides whether it succeeded.
  [[ $(grep -av '^[[:space:]]*$' log | tail -n 1) == *IMAGE_URL_DONE* ]] ||
    fail "imageURLCommand exited with status $status, and did not end with IMAGE_URL_DONE; see $IRONHERD_JOB/log in the rescue system"
  echo unknown >host-key.new
}

run_disk_image() {
  # Old data beyond the image's end would lie in the partition that grows. Not every disk can discard.
  blkdiscard --force "$disk" &>/dev/null || true
  write_disk_image "$disk"
  if [[ $firmware == uefi ]]; then keep_boot_order "$disk"; fi
  make_bootable "$disk"
  fit_partition_table "$disk"
  configure_disk_image "$disk"
}

if [[ -e rescue_keys ]]; then
  { echo && cat rescue_keys; } >>/root/.ssh/authorized_keys
fi
# The pre-provision command gets its own log, because the main log is searched for the installer's
# errors and result.
if [[ -e pre-provision ]]; then
  output=$IRONHERD_JOB/pre-provision.log
  (cd /root && exec "$IRONHERD_JOB/pre-provision") &>"$output" 9>&- ||
    fail "the pre-provision command exited with status $?; see $output in the rescue system"
fi

if [[ -e autosetup ]]; then
  [[ -x $IRONHERD_INSTALLER ]] || fail "the rescue system has no $IRONHERD_INSTALLER"
  image=$(sed -n 's/^IMAGE //p' autosetup)
  if [[ -e download ]]; then
    step download
    fetch_image "$image"
  fi
  image=$(prepare_image "$image")
  sed -i "s|^IMAGE .*|IMAGE $image|" autosetup
  installer=run_installimage
elif [[ -e disk-image ]]; then
  step download
  read_network
  fetch_disk_image
  installer=run_disk_image
else
  installer=run_image_command
fi

await_udev
require_rescue_boot "$1"
check_disks
if [[ -e disk-image ]]; then
  disk=/dev/$(disk_names | sed -n 1p)
  if [[ -d /sys/firmware/efi ]]; then firmware=uefi; else firmware=bios; fi
  check_disk_image "$(blockdev --getsize64 "$disk")" "$(blockdev --getss "$disk")" "$firmware" "$(uname -m)"
fi
# A failure in this step takes the host out of the pool, so the step contains only the wipe.
step wipe
wipe_disks

network=$(entry_of_this_boot) first_before=$(first_in_boot_order)
step install
status=0
("$installer") &
wait $! || status=$?
# An image that could not be configured must not boot. It might put its disk first in the boot order.
if ((status != 0)) && [[ -e disk-image ]]; then
  make_unbootable "$disk" || true
fi
# If the firmware refuses the change, an unchanged first entry is fine: it has booted the rescue
# system before.
put_first "$network" || [[ $(first_in_boot_order) == "$first_before" ]] ||
  fail "the installer has changed the EFI boot order, and the network cannot be put first again"
((status == 0)) || exit "$status"
mv host-key.new host-key
