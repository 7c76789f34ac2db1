#!/bin/bash
# Runs a node until it is killed. Arguments: SYSTEM DISK LOGS ADDRESS BOOT_ID CGROUP…
set -euo pipefail

for cgroup in "${@:6}"; do
  echo $$ >"$cgroup/cgroup.procs"
done
# boot.sh plugs the node into this network.
exec 9</proc/self/ns/net
exec unshare --net --mount --pid --uts --ipc --cgroup --fork --kill-child \
  bash "$(dirname "$0")/boot.sh" "${@:1:5}"
