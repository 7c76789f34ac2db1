#!/bin/bash
# Usage: provider-id <cluster name>
# Prints the provider ID of this dedicated server, whose host name ends in its number.
set -euo pipefail

host=$(uname -n)
server=$(grep -oE '[0-9]+$' <<<"$host" || true)
if [[ $host == "bm-$1-$server" ]]; then
  echo "hrobot://$server"
  exit
fi

if [[ $host != bm-* ]]; then
  cause="cloud-init has not set the host name that ironherd gave it"
elif [[ $1 == *.* ]]; then
  cause="the cluster's name has a dot, at which cloud-init cuts a host name"
else
  cause="the Cluster needs capi.syself.com/constant-bare-metal-hostname"
fi
echo "provider-id: $host is not bm-$1-<server>: $cause" >&2
exit 1
