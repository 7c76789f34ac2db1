# shellcheck shell=bash
# Arguments: BOOT ID. Standard input: a tar archive.
require_rescue_boot "$1"

upload=$(mktemp -d "$IRONHERD_JOB.XXXXXX")
trap 'rm -rf "$upload"' EXIT
tar --extract --touch --file=- --directory="$upload"
# tar accepts an archive that is cut off between two files, so check for the last file.
[[ -s $upload/job ]] || fail "the upload is incomplete"
echo "$2" >"$upload/id"

# The job inherits the lock, so a held lock means that the job is still running.
exec 9>"$upload/lock"
flock 9

# Only one rename can succeed in a boot, however many uploads race.
if mv --no-target-directory "$upload" "$IRONHERD_JOB" 2>/dev/null; then
  setsid --fork bash "$IRONHERD_JOB/job" "$1" </dev/null >"$IRONHERD_JOB/log" 2>"$IRONHERD_JOB/error"
elif [[ $(<"$IRONHERD_JOB/id") != "$2" ]]; then
  fail "another install has been started in this boot"
fi
