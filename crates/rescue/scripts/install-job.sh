# shellcheck shell=bash
# The detached part of an install. Arguments: BOOT
# Standard output is the log. Standard error reaches a condition, so it gets no user's output.
# The file host-key is written last, and means success.
cd "$IRONHERD_JOB" || exit
trap 'rm -f user-data post-install' EXIT
umask 022

# One column of lsblk, trimmed.
disk_fact() {
  local fact
  read -r fact <<<"$(lsblk --nodeps --noheadings -o "$2" "/dev/$1")"
  printf '%s' "$fact"
}

check_disks() {
  local expected name
  while IFS= read -r expected; do
    name=${expected%%|*}
    if [[ $(disk_fact "$name" TYPE) != disk ||
      "$name|$(disk_fact "$name" WWN)|$(disk_fact "$name" SERIAL)" != "$expected" ]]; then
      fail "$name is not the expected disk, so nothing was written"
    fi
  done <disks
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

if [[ -e rescue_keys ]]; then
  { echo && cat rescue_keys; } >>/root/.ssh/authorized_keys
fi
if [[ -e pre-provision ]]; then
  (cd /root && exec "$IRONHERD_JOB/pre-provision") 2>&1 9>&- ||
    fail "the pre-provision command exited with status $?; see $IRONHERD_JOB/log in the rescue system"
fi

[[ -x $IRONHERD_INSTALLER ]] || fail "the rescue system has no $IRONHERD_INSTALLER"
# installimage would prefer this file to the hook that it is given.
rm -f /root/post-install
cp stage /post-mount

await_udev
require_rescue_boot "$1"
check_disks
status=0
TERM=xterm "$IRONHERD_INSTALLER" -a -t no -c "$IRONHERD_JOB/autosetup" \
  -K "$IRONHERD_JOB/authorized_keys" -x "$IRONHERD_JOB/hook" 2>&1 9>&- || status=$?

# installimage ignores a failure of its hook, so the hook says how it ended.
hook_says() {
  sed -n "s/^ironherd-hook-$1: //p" log
}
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
mv host-key.new host-key
