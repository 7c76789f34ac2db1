#!/bin/bash
# Prints the provider ID of this cloud server, whose instance ID is its ID in Hetzner's API.
set -euo pipefail

server=$(cloud-init query v1.instance_id)
if [[ ! $server =~ ^[0-9]+$ ]]; then
  echo "provider-id: $server is not the ID of a Hetzner Cloud server" >&2
  exit 1
fi
echo "hcloud://$server"
