#!/bin/bash
# Builds the nodes' system, packages and image layers. Arguments: OUT KUBERNETES_VERSION DOWNLOADS
#   root      A node's system: Debian, with the files of `system`
#   packages  A signed repository with kubelet, kubeadm and kubectl
#   layers    The layers of the images
#   kubectl   For the test itself
set -euo pipefail
umask 022

out=$1 version=$2 downloads=$3
here=$(dirname "$0")
root=$out/root
work=$out/work

make_root() {
  # The files are hard links into the download cache, so replace them and never edit them in place.
  cp --archive --link "$downloads/root" "$root"
  cp --recursive --remove-destination "$here/system/." "$root"
  rm -f "$root"/etc/{machine-id,hostname,apt/sources.list} "$root"/etc/apt/sources.list.d/*
  rm "$root"/etc/systemd/system/multi-user.target.wants/{containerd,etcd}.service
  touch "$root/etc/machine-id"
  ln -s ../journal-text.service "$root/etc/systemd/system/multi-user.target.wants"
  mkdir -p "$root/opt/cni"
  ln -s /usr/lib/cni "$root/opt/cni/bin"

  # Nodes share the host's kernel, so they must not touch its swap, devices or consoles.
  ln -sf /usr/bin/true "$root/usr/sbin/swapoff"
  for unit in systemd-binfmt.service proc-sys-fs-binfmt_misc.{automount,mount} \
    systemd-udevd.service systemd-pstore.service systemd-journald-audit.socket \
    sys-kernel-{config,debug,tracing}.mount sys-fs-fuse-connections.mount dev-hugepages.mount \
    {getty,timers,swap}.target console-getty.service ldconfig.service e2scrub_reap.service; do
    ln -sf /dev/null "$root/etc/systemd/system/$unit"
  done
}

make_packages() {
  local name tree
  mkdir "$out/packages"
  for name in kubelet kubeadm kubectl; do
    tree=$work/packages/$name
    install -D "$downloads/bin/$name" "$tree/usr/bin/$name"
    if [[ -d $here/packages/$name ]]; then
      mkdir -p "$tree/usr/lib/systemd"
      cp --recursive "$here/packages/$name" "$tree/usr/lib/systemd/system"
    fi
    mkdir "$tree/DEBIAN"
    printf '%s\n' "Package: $name" "Version: $version-1.1" 'Architecture: amd64' \
      'Maintainer: ironherd' "Description: $name for the cluster tier" >"$tree/DEBIAN/control"
    dpkg-deb -Znone --build "$tree" "$out/packages/$name.deb" >/dev/null
    {
      cat "$tree/DEBIAN/control"
      printf 'Filename: %s\nSize: %s\nSHA256: %s\n\n' "$name.deb" \
        "$(stat --format=%s "$out/packages/$name.deb")" "$(digest "$out/packages/$name.deb")"
    } >>"$out/packages/Packages"
  done
}

digest() {
  sha256sum "$1" | cut -d' ' -f1
}

sign_packages() (
  cd "$out/packages"
  GNUPGHOME=$(mktemp -d)
  export GNUPGHOME
  trap 'gpgconf --kill all; rm -rf "$GNUPGHOME"' EXIT
  gpg --quiet --batch --passphrase '' --quick-generate-key 'ironherd cluster tier' ed25519 sign never
  gpg --quiet --armor --export >Release.key
  printf 'Date: %s\nSHA256:\n %s %s Packages\n' "$(date -Ru)" "$(digest Packages)" \
    "$(stat --format=%s Packages)" | gpg --quiet --clearsign >InRelease
)

# Copies programs of the root into a layer, with the libraries that they load.
# Arguments: LAYER PATH…
take() {
  local layer=$work/layers/$1 loaded
  shift
  mkdir -p "$layer/usr/"{bin,sbin,lib,lib64}
  loaded=$(for file; do chroot "$root" ldd "$file" 2>/dev/null || true; done |
    sed -nE 's|.*\s(/\S+) \(.*|\1|p' | sort --unique)
  # shellcheck disable=SC2086 # One library to a word.
  for file in "$@" $loaded; do
    install -D "$root$(chroot "$root" realpath "$file")" "$layer/usr${file#/usr}"
  done
}

make_layers() {
  local name layers=$work/layers
  mkdir -p "$out/layers" "$layers"
  cp --recursive "$here/images/." "$layers"

  take base /usr/bin/busybox /usr/lib/x86_64-linux-gnu/lib{resolv.so.2,pthread.so.0,dl.so.2}
  for name in sh sed grep; do ln -s busybox "$layers/base/usr/bin/$name"; done
  for name in bin sbin lib lib64; do ln -s "usr/$name" "$layers/base/$name"; done
  mkdir -p "$layers/base/usr/local/bin"
  for name in manager usr/local/bin/kube-{controller-manager,scheduler}; do
    ln -s /usr/bin/without-election "$layers/base/$name"
  done

  take pause /usr/bin/catatonit
  take etcd /usr/bin/etcd
  mapfile -t extensions < <(cd "$root" && printf '/%s\n' usr/lib/x86_64-linux-gnu/xtables/*.so)
  take kube-proxy /usr/sbin/{xtables-nft-multi,conntrack} "${extensions[@]}"
  for name in ip{,6}tables{,-save,-restore}; do
    ln -s xtables-nft-multi "$layers/kube-proxy/usr/sbin/$name"
  done
  for name in kube-{apiserver,controller-manager,scheduler,proxy} coredns; do
    install -D "$downloads/bin/$name" "$layers/$name/usr/bin/$name"
  done

  for name in "$layers"/*; do
    tar --create --owner=0 --group=0 --directory="$name" --file="$out/layers/${name##*/}.tar" .
  done
  ln "$downloads/operator.tar" "$out/layers/debian.tar"
}

make_root
make_packages
sign_packages
make_layers
ln "$downloads/bin/kubectl" "$out"
rm -r "$work"
