#!/bin/bash
# PID 1 of a node, in the namespaces from power-on.sh. It protects the shared kernel from the node,
# and then executes systemd. Arguments: SYSTEM DISK LOGS ADDRESS BOOT_ID
set -euo pipefail

if (($$ != 1)); then
  echo 'boot.sh: this is not a new PID namespace' >&2
  exit 1
fi

system=$1 disk=$2 logs=$3 address=$4 boot_id=$5
root=$disk/root
gateway=192.0.2.1
link=node${address##*.}
pods=10.244.${address##*.}.0/24

bind() {
  mkdir -p "$1" "$root$2"
  mount --bind "$1" "$root$2"
}

# Bind-mounts a fake value over a file in the node's /proc. Arguments: PATH_IN_PROC VALUE
pretend() {
  local file=$disk/proc/${1//\//.}
  echo "$2" >"$file"
  mount --bind "$file" "$root/proc/$1"
}

# A second link stands in for the VLAN, with the values that the install was given.
plug_in_private_link() {
  # shellcheck source=/dev/null
  source "$disk/vlan"
  "${outside[@]}" link delete "$link-private" 2>/dev/null || true
  ip -batch - <<COMMANDS
link add eth1 mtu $IRONHERD_VLAN_MTU type veth peer name $link-private netns /proc/self/fd/9
address add $IRONHERD_VLAN_ADDRESS dev eth1
link set eth1 up
COMMANDS
  if [[ -n $IRONHERD_VLAN_ROUTE ]]; then
    ip route add "$IRONHERD_VLAN_ROUTE" via "$IRONHERD_VLAN_GATEWAY"
  fi
  "${outside[@]}" link set "$link-private" master vswitch up
}

plug_in() {
  local outside=(nsenter --net=/proc/self/fd/9 ip)
  # The kernel may still be taking down the link of the last boot.
  "${outside[@]}" link delete "$link" 2>/dev/null || true
  ip -batch - <<COMMANDS
link set lo up
link add eth0 type veth peer name $link netns /proc/self/fd/9
address add $address/32 dev eth0
link set eth0 up
route add default via $gateway dev eth0 onlink
COMMANDS
  "${outside[@]}" link set "$link" up
  "${outside[@]}" route add "$address" dev "$link" src $gateway table 100
  if [[ -e $disk/vlan ]]; then plug_in_private_link; fi
  exec 9<&-

  # Pods reach Services and other servers, though not the Pods of another node.
  mkdir -p "$root/etc/cni/net.d"
  cat >"$root/etc/cni/net.d/10-bridge.conflist" <<JSON
{"cniVersion": "1.0.0", "name": "bridge", "plugins": [{
  "type": "bridge", "isDefaultGateway": true, "ipMasq": true,
  "ipam": {"type": "host-local", "subnet": "$pods", "dataDir": "/run/cni-addresses"}
}]}
JSON
}

mount_disk() {
  mkdir -p "$root" "$disk"/{changes,work,proc}
  mount -t overlay overlay -o "lowerdir=$system,upperdir=$disk/changes,workdir=$disk/work" "$root"
  # containerd cannot mount its overlays on top of the overlay root.
  bind "$disk/containerd" /var/lib/containerd
  bind "$disk/kubelet" /var/lib/kubelet
  bind "$disk/run" /run
  bind "$logs" /var/log
}

mount_dev() {
  local name minor
  mount -t tmpfs -o mode=755 tmpfs "$root/dev"
  # The kubelet requires /dev/kmsg, so that is a null device here.
  for name in null:3 zero:5 full:7 random:8 urandom:9 kmsg:3 console:3; do
    minor=${name#*:}
    mknod --mode=666 "$root/dev/${name%:*}" c 1 "$minor"
  done
  mknod --mode=666 "$root/dev/tty" c 5 0
  mkdir "$root"/dev/{pts,shm}
  mount -t devpts -o newinstance,ptmxmode=666 devpts "$root/dev/pts"
  ln -s pts/ptmx "$root/dev/ptmx"
}

mount_proc() {
  local path
  mount -t proc proc "$root/proc"
  mount --bind "$root/proc/sys/net" "$root/proc/sys/net"
  for path in sys sysrq-trigger irq bus; do
    if [[ -e $root/proc/$path ]]; then
      mount --rbind "$root/proc/$path" "$root/proc/$path"
      mount -o remount,bind,ro "$root/proc/$path"
    fi
  done
  pretend sys/kernel/random/boot_id "$boot_id"
  pretend swaps 'Filename Type Size Used Priority'
  # The kubelet tries to set these unless they already have these values.
  pretend sys/vm/overcommit_memory 1
  pretend sys/vm/panic_on_oom 0
  pretend sys/kernel/panic 10
  pretend sys/kernel/panic_on_oops 1
  pretend sys/kernel/keys/root_maxkeys 1000000
  pretend sys/kernel/keys/root_maxbytes 25000000
}

# In its cgroup namespace, the node sees its own cgroups as the roots.
mount_sys() {
  local controllers folder
  mount -t sysfs -o ro sysfs "$root/sys"
  mount -t tmpfs -o mode=755 tmpfs "$root/sys/fs/cgroup"
  while IFS=: read -r _ controllers _; do
    [[ -n $controllers ]] || continue
    folder=$root/sys/fs/cgroup/${controllers#name=}
    mkdir "$folder"
    mount -t cgroup -o "$controllers" cgroup "$folder"
  done </proc/self/cgroup
}

mount_disk
plug_in
mount_dev
mount_proc
mount_sys

cd "$root"
pivot_root . mnt
hash -r
umount --lazy /mnt
mount --make-rshared /
exec env --ignore-environment container=other \
  /usr/bin/setpriv --bounding-set=-sys_boot,-sys_time,-sys_module,-sys_rawio,-syslog,-sys_resource,-audit_control \
  /usr/lib/systemd/systemd systemd.unified_cgroup_hierarchy=0 SYSTEMD_CGROUP_ENABLE_LEGACY_FORCE=1
