# shellcheck shell=bash
# Functions for a job that runs detached, at most once in a boot. Each takes the job's folder.

# Unpacks the tar archive on standard input, and runs its file `job`. Arguments: FOLDER BOOT ID
start_job() {
  upload=$(mktemp -d "$1.XXXXXX")
  trap 'rm -rf "$upload"' EXIT
  tar --extract --touch --file=- --directory="$upload"
  # tar accepts an archive that is cut off between two files, so check for the last file.
  [[ -s $upload/job ]] || fail "the upload is incomplete"
  echo "$3" >"$upload/id"

  # The job inherits the lock, so a held lock means that the job is still running.
  exec 9>"$upload/lock"
  flock 9

  # Only one rename can succeed in a boot, however many uploads race.
  if mv --no-target-directory "$upload" "$1" 2>/dev/null; then
    setsid --fork bash "$1/job" "$2" </dev/null >"$1/log" 2>"$1/error"
  fi
}

is_running() {
  [[ -e $1/lock ]] && ! flock --nonblock --shared "$1/lock" true
}
