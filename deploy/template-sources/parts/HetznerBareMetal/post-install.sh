#!/bin/bash
# Adds what the stock image lacks for its first boot. containerd needs AppArmor's parser.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive

apt-get -o Acquire::Retries=5 update
apt-get -o Acquire::Retries=5 install --yes apparmor ca-certificates cloud-init curl
