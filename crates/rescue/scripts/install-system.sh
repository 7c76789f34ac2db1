# shellcheck shell=bash
# Part of installimage's hook and of the install's job: functions that add files to a new system.
# Each takes the system's root folder, and reads the install's files from the current folder.

add_seed() {
  local seed=$1/var/lib/cloud/seed/nocloud-net
  mkdir -p "$seed" "$1/etc/cloud/cloud.cfg.d"
  chmod 700 "$seed"
  install --mode=600 user-data meta-data "$seed/"
  cat >"$1/etc/cloud/cloud.cfg.d/99-ironherd.cfg" <<'CONFIG'
datasource_list: [NoCloud, None]
# The host key is pinned.
ssh_deletekeys: false
CONFIG
  if [[ -e network-config ]]; then
    install --mode=600 network-config "$seed/"
  else
    cat >>"$1/etc/cloud/cloud.cfg.d/99-ironherd.cfg" <<'CONFIG'
# installimage has configured the network, and a second configuration would break it.
network: {config: disabled}
CONFIG
  fi
}

# Adds the install's ID, and units that copy Cluster API's success file. That file is in /run, so a
# reboot could remove it before the operator sees it.
add_markers() {
  local units=$1/etc/systemd/system
  mkdir -p "$units/paths.target.wants" "$1/etc/ironherd"
  cat >"$units/ironherd-bootstrapped.path" <<'UNIT'
[Unit]
ConditionPathExists=!/etc/ironherd/bootstrapped
[Path]
PathExists=/run/cluster-api/bootstrap-success.complete
UNIT
  cat >"$units/ironherd-bootstrapped.service" <<'UNIT'
[Service]
Type=oneshot
RemainAfterExit=yes
ExecStart=/bin/touch /etc/ironherd/bootstrapped
UNIT
  ln -sf /etc/systemd/system/ironherd-bootstrapped.path "$units/paths.target.wants/"
  rm -f "$1/etc/ironherd/bootstrapped"
  install --mode=644 id "$1/etc/ironherd/install-id"
}

# Prints the public half of the system's ed25519 host key, which it makes if there is none.
host_key() {
  local key=$1/etc/ssh/ssh_host_ed25519_key
  mkdir -p "${key%/*}"
  [[ -e $key ]] || ssh-keygen -q -t ed25519 -N '' -C '' -f "$key"
  ssh-keygen -y -f "$key"
}
