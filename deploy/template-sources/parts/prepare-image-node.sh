#!/bin/bash
# Usage: prepare-node <cluster name> <Kubernetes version>
# Makes an image that has Kubernetes in it ready for kubeadm. It downloads nothing.
set -euo pipefail

have=$(kubeadm version --output=short)
if [[ $have != "v$(tr -d v <<<"$2")" ]]; then
  echo "prepare-node: the image has Kubernetes $have, and the machine asks for $2" >&2
  exit 1
fi
provider_id=$(/usr/local/sbin/provider-id "$1")
echo "KUBELET_EXTRA_ARGS=--provider-id=$provider_id" >/etc/default/kubelet
