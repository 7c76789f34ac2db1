# shellcheck shell=bash
# Part of the install's job: functions that give a written whole-disk image its bootstrap data.

# Adds what the operator needs to log in to the system in $1, and to know it.
add_access() {
  # The image's own host keys would be the same on every server.
  rm -f "$1"/etc/ssh/ssh_host_*
  host_key "$1" >host-key.new
  install --directory --mode=700 "$1/root/.ssh"
  install --mode=600 authorized_keys "$1/root/.ssh/"
  add_markers "$1"
}

configure_cloud_init() {
  local renderer=other
  [[ ! -e $1/usr/sbin/netplan && ! -L $1/usr/sbin/netplan ]] || renderer=netplan
  network_config "$renderer" >network-config
  # Ubuntu's installer leaves files that turn cloud-init off, or that override the seed's network.
  rm -f "$1"/etc/cloud/{cloud-init.disabled,cloud.cfg.d/*{installer,subiquity}*.cfg}
  add_seed "$1"
  # Where both are installed, cloud-init may prefer ifupdown, which gets no route from netplan's form.
  if [[ $renderer == netplan ]]; then
    echo 'system_info: {network: {renderers: [netplan]}}' >>"$1/etc/cloud/cloud.cfg.d/99-ironherd.cfg"
  fi
  add_access "$1"
}

data_url() {
  printf 'data:;base64,%s' "$(base64 --wrap=0 "$1")"
}

# Prints an Ignition config with the files below $1, which includes the user's config unchanged. It
# has that config's version, since Ignition combines only configs of one major version.
ignition_config() {
  local version include=merge fields='"overwrite": true' path files=() links=()
  version=$(<ignition-version)
  [[ $version != 2.* ]] || include=append fields='"filesystem": "root"'
  while read -r path; do
    if [[ -L $1$path ]]; then
      links+=("{$fields, \"path\": \"$path\", \"target\": \"$(readlink "$1$path")\"}")
    else
      files+=("{$fields, \"path\": \"$path\", \"mode\": $((8#$(stat --format=%a "$1$path"))),
        \"contents\": {\"source\": \"$(data_url "$1$path")\"}}")
    fi
  done < <(find "$1" ! -type d -printf '/%P\n' | sort)
  local IFS=,
  cat <<CONFIG
{
  "ignition": {"version": "$version", "config": {"$include": [{"source": "$(data_url user-data)"}]}},
  "storage": {"files": [${files[*]}], "links": [${links[*]}]}
}
CONFIG
}

# Writes config.ign to Flatcar's OEM partition, which is mounted at $1.
configure_ignition() {
  add_access system
  add_networkd_units system
  install --mode=644 hostname system/etc/
  (umask 077 && ignition_config system >"$1/config.ign")
  rm -r system
}

# Makes shim, in a mounted EFI system partition, start GRUB itself. Its fallback program would put
# the disk first in the boot order, and the server could never boot the rescue system again.
# Arguments: FOLDER ARCHITECTURE
bypass_shim_fallback() {
  local fallback grub suffix=x64.efi
  [[ $2 != aarch64 ]] || suffix=aa64.efi
  fallback=$(find "$1" -ipath "$1/efi/boot/fb$suffix" -print -quit)
  grub=$(find "$1" -ipath "$1/efi/*/grub$suffix" ! -ipath "$1/efi/boot/*" -print -quit)
  [[ -n $fallback ]] || return 0
  if [[ -z $(find "${fallback%/*}" -iname "grub$suffix") ]]; then
    [[ -n $grub ]] || fail "the image's shim would change the boot order, and has no GRUB to start instead"
    cp "$grub" "${fallback%/*}/"
  fi
  rm "$fallback"
}

# Mounts the EFI system partitions by their offsets, since the disk $1 has no partition table yet.
keep_boot_order() {
  local sector is_esp first end
  sector=$(blockdev --getss "$1")
  mkdir -p mount
  while read -r is_esp first end; do
    [[ $is_esp == yes ]] || continue
    mount -o "loop,offset=$((first * sector)),sizelimit=$(((end - first) * sector))" "$1" mount
    bypass_shim_fallback mount "$(uname -m)"
    umount mount
  done < <(partitions)
}

# Mounts the partition of the disk $1 that takes the bootstrap data, and writes that.
configure_disk_image() {
  local path type
  mkdir -p mount
  while read -r path type; do
    [[ $type == part ]] || continue
    if [[ -e ignition-version ]]; then
      [[ $(blkid --probe --match-tag LABEL --output value "$path") == OEM ]] || continue
      mount "$path" mount
      configure_ignition mount
    else
      [[ $(blkid --probe --match-tag TYPE --output value "$path") =~ ^(ext[234]|xfs|btrfs)$ ]] || continue
      mount "$path" mount
      if [[ -e mount/etc/cloud/cloud.cfg ]]; then configure_cloud_init mount; fi
    fi
    umount mount
    [[ ! -e host-key.new ]] || return 0
  done < <(lsblk --noheadings --raw -o PATH,TYPE "$1")
  if [[ -e ignition-version ]]; then
    fail "the bootstrap data is for Ignition, and the image has no file system labelled OEM, as Flatcar's has"
  fi
  fail "the bootstrap data is for cloud-init, and none of the image's partitions has /etc/cloud/cloud.cfg"
}
