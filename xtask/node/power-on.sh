#!/bin/bash
# Runs a node until it is killed. Arguments: SYSTEM DISK LOGS ADDRESS BOOT_ID CGROUP…
set -euo pipefail

for cgroup in "${@:6}"; do
  echo $$ >"$cgroup/cgroup.procs"
done
# Keep the current network namespace open, so that boot.sh can connect the node to it.
exec 9</proc/self/ns/net
exec unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child \
  bash "$(dirname "$0")/boot.sh" "${@:1:5}"
