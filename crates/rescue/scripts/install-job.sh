# shellcheck shell=bash
# The detached part of an install. Arguments: BOOT
# Standard output is the log. Standard error reaches a condition, so it gets no user's output.
# The file host-key is written last, and means success.
cd "$IRONHERD_JOB" || exit
trap 'rm -f user-data post-install download token arguments /root/bootstrap.data' EXIT
umask 022

step() {
  echo "$1" >step
}

fetch_image() {
  mkdir -p "${1%/*}"
  curl --disable --config download --output "$1" --silent --show-error --fail --location --globoff \
    --proto '=http,https' --retry 5 --retry-all-errors --connect-timeout 30 \
    --speed-limit 1024 --speed-time 60 || fail "the image cannot be downloaded, so nothing was written"
  if [[ -e sha256 ]]; then
    [[ $(sha256sum <"$1") == "$(<sha256)  -" ]] ||
      fail "the image does not have its checksum, so nothing was written"
  else
    tar --list --file="$1" &>/dev/null || fail "the download is no whole archive, so nothing was written"
  fi
}

boot_order() {
  efibootmgr 2>/dev/null | sed -n 's/^BootOrder: //p' || true
}

# Most errors are marked, in one of the two logs. Others are the last words before it gave up.
installer_errors() {
  local marked
  marked=$(grep -ah ERROR /root/debug.txt log | grep -av '^post-install: ' || true)
  if [[ -n $marked ]]; then
    echo "$marked"
  else
    sed -E '/=> FAILED|cleaning up/Q' /root/debug.txt | tail -n 3
  fi
}

# installimage ignores a failure of its hook, so the hook says how it ended.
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
    cd /root && exec "$IRONHERD_JOB/image-command" "${arguments[@]}"
  ) 2>&1 9>&- || status=$?
  if ((status != 0)); then
    fail "imageURLCommand exited with status $status; see $IRONHERD_JOB/log in the rescue system"
  elif [[ $(grep -av '^[[:space:]]*$' log | tail -n 1) != *IMAGE_URL_DONE* ]]; then
    fail "imageURLCommand did not end with IMAGE_URL_DONE; see $IRONHERD_JOB/log in the rescue system"
  fi
  echo unknown >host-key.new
}

if [[ -e rescue_keys ]]; then
  { echo && cat rescue_keys; } >>/root/.ssh/authorized_keys
fi
# Its output stays out of the log, which is searched for the installer's errors and verdict.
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
  [[ -f $image ]] || fail "the rescue system has no image $image, so nothing was written"
fi

await_udev
require_rescue_boot "$1"
check_disks
# A failure in this step takes the host out of the pool, so it holds nothing but the wipe.
step wipe
wipe_disks

order=$(boot_order)
step install
# The rescue system can be reached only while the network comes first.
restore_boot_order() {
  [[ -z $order || $(boot_order) == "$order" ]] || efibootmgr --bootorder "$order"
}
status=0
(if [[ -e autosetup ]]; then run_installimage; else run_image_command; fi) &
wait $! || status=$?
restore_boot_order || fail "the installer has changed the EFI boot order, which cannot be restored"
((status == 0)) || exit "$status"
mv host-key.new host-key
