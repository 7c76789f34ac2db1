#!/bin/bash
# Usage: provider-id <cluster name>
# Prints the provider ID of this dedicated server, whose host name ends in its number.
set -euo pipefail

host=$(uname -n)
server=$(grep -oE '[0-9]+$' <<<"$host" || true)
if [[ $host != "bm-$1-$server" ]]; then
  echo "provider-id: $host is not bm-$1-<server>:" \
    "the Cluster needs capi.syself.com/constant-bare-metal-hostname" >&2
  exit 1
fi
echo "hrobot://$server"
