#!/bin/bash
# Fetches all that the cluster tier needs from the package managers. Arguments: OUT KUBERNETES_VERSION
#   root          Debian 13 for the nodes
#   operator.tar  What deploy/Dockerfile puts around the operator
#   bin           Kubernetes and CoreDNS, from conda-forge
set -euo pipefail

out=$1
node=(
  systemd-sysv dbus procps kmod mount iproute2 iptables ca-certificates curl cloud-init
  containerd runc conntrack containernetworking-plugins
)
for_images=(busybox-static catatonit etcd-server)

debian() {
  mmdebstrap --architectures=amd64 --dpkgopt=force-unsafe-io \
    --dpkgopt='path-exclude=/usr/share/doc/*' \
    --dpkgopt='path-exclude=/usr/share/man/*' \
    --dpkgopt='path-exclude=/usr/share/locale/*' "$@"
}

micromamba create --yes --quiet --override-channels --channel conda-forge \
  --root-prefix "$out/conda/root" --prefix "$out/conda/environment" \
  "kubernetes-server=$2" "kubernetes-client=$2" coredns=1.8.4
mkdir "$out/bin"
cp --dereference "$out"/conda/environment/bin/{kube*,coredns} "$out/bin"
rm -r "$out/conda"

debian --variant=apt --include="${node[*]} ${for_images[*]}" trixie "$out/root"

# shellcheck disable=SC2016 # mmdebstrap gives its hooks the tree as $1.
debian --variant=essential --include=ca-certificates,openssh-client \
  --customize-hook='echo ironherd:x:65532: >>"$1/etc/group"' \
  --customize-hook='echo ironherd:x:65532:65532::/nonexistent:/usr/sbin/nologin >>"$1/etc/passwd"' \
  --skip=output/dev trixie "$out/operator.tar"
