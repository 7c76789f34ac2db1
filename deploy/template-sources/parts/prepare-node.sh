#!/bin/bash
# Usage: prepare-node <cluster name> <Kubernetes version>
# Makes Ubuntu ready for kubeadm, on amd64 or arm64.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive

fail() {
  echo "prepare-node: $1" >&2
  exit 1
}

# Ubuntu's own updates may hold apt's locks during the first boot.
retry() {
  for _ in $(seq 20); do
    "$@" && return
    sleep 6
  done
  fail "gave up on: $*"
}

[[ $2 =~ ^v?[0-9]+\.[0-9]+\.[0-9]+$ ]] || fail "$2 is not a version such as v1.34.1"
version=$(tr -d v <<<"$2")
minor=$(cut -d. -f1,2 <<<"$version")
provider_id=$(/usr/local/sbin/provider-id "$1")

swapoff --all
sed -i -E '/^[^#]\S*\s+\S+\s+swap\s/d' /etc/fstab
systemctl restart systemd-modules-load systemd-sysctl

repository=https://pkgs.k8s.io/core:/stable:/v$minor/deb
key=/etc/apt/keyrings/kubernetes.asc
retry curl --fail --silent --show-error --location --max-time 60 --output "$key" "$repository/Release.key"
chmod 644 "$key"
echo "deb [signed-by=$key] $repository/ /" >/etc/apt/sources.list.d/kubernetes.list

retry apt-get update --error-on=any
retry apt-get install --yes -o Dpkg::Options::=--force-confold \
  containerd conntrack "kubelet=$version-*" "kubeadm=$version-*" "kubectl=$version-*"
retry apt-mark hold containerd kubelet kubeadm kubectl

echo "KUBELET_EXTRA_ARGS=--provider-id=$provider_id" >/etc/default/kubelet
systemctl enable containerd kubelet
systemctl restart containerd
