#!/bin/sh
# Runs a command in a new network namespace that has nothing but loopback.
# Cluster API's managers listen on every interface, so the sandbox starts them only there.
set -eu

inside='ip link set lo up && exec "$@"'
PATH=$PATH:/usr/sbin:/sbin
if [ "$(id -u)" -eq 0 ]; then
  exec unshare --net sh -c "$inside" sh "$@"
fi
exec unshare --net --map-current-user --keep-caps sh -c "$inside" sh "$@"
