#!/bin/bash
# installimage runs this last, inside the new system. The result is a line on standard output.
set -euo pipefail

staged=/.ironherd-install
seed=/var/lib/cloud/seed/nocloud-net
host_key=/etc/ssh/ssh_host_ed25519_key

say() {
  printf '\nironherd-hook-%s: %s\n' "$1" "$2"
}

trap 'say failed "the new system could not be set up: $BASH_COMMAND"' ERR
trap 'rm -rf "$staged" /post-install' EXIT

if [[ -e $staged/vlan ]]; then
  # shellcheck source=/dev/null
  source "$staged/vlan"
  if ! "$staged/add-vlan" /etc; then
    say failed "the VLAN cannot be added: the image must use netplan or ifupdown, as Ubuntu and Debian do"
    exit 1
  fi
fi

# The user's script comes before the rest, since it may install cloud-init or replace the host keys.
if [[ -e $staged/post-install ]]; then
  # As under CAPH, a shell script is run by Bash, and the status of its last command does not count.
  if [[ $(head -n 1 "$staged/post-install") =~ [/\ ](ba)?sh(\ |$) ]]; then
    sed -i -E '1s,([/ ])sh( |$),\1bash\2,' "$staged/post-install"
    printf '\n\nexit 0\n' >>"$staged/post-install"
  fi
  status=0
  "$staged/post-install" </dev/null >"$staged/log" 2>&1 || status=$?
  sed 's/^/post-install: /' "$staged/log"
  if ((status != 0)); then
    say failed "postInstallScript exited with status $status"
    exit 1
  fi
fi

mkdir -p "$seed" /etc/cloud/cloud.cfg.d /etc/ironherd
chmod 700 "$seed"
install --mode=600 "$staged/user-data" "$staged/meta-data" "$seed/"

cat >/etc/cloud/cloud.cfg.d/99-ironherd.cfg <<'CONFIG'
datasource_list: [NoCloud, None]
# The host key is pinned.
ssh_deletekeys: false
# installimage has configured the network, and a second configuration would break it.
network: {config: disabled}
CONFIG

# Cluster API's success file is in /run, so a reboot could remove it before the operator sees it.
# These units keep a permanent copy.
units=/etc/systemd/system
mkdir -p "$units/paths.target.wants"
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
ln -sf ../ironherd-bootstrapped.path "$units/paths.target.wants/"

# installimage regenerates only the host key types that the image already has.
if [[ ! -e $host_key ]]; then
  ssh-keygen -q -t ed25519 -N '' -f "$host_key"
fi
public_key=$(ssh-keygen -y -f "$host_key")

install --mode=644 "$staged/id" /etc/ironherd/install-id
say host-key "$public_key"
