#!/bin/bash
# Usage: use-private-address <range> <file>...
# Replaces PRIVATE_IPV4 in kubeadm's files with this cloud server's address in the range.
set -euo pipefail

# The interface can appear a little after the server has booted.
for _ in $(seq 60); do
  address=$(ip -oneline -4 address show to "$1" | awk -F '[ /]+' 'NR == 1 { print $4 }')
  if [[ -n $address ]]; then
    shift
    exec sed -i "s/PRIVATE_IPV4/$address/g" "$@"
  fi
  sleep 2
done
echo "use-private-address: the server has no address in $1" >&2
exit 1
