#!/bin/bash
# Adds the interface on the vSwitch to the network configuration that installimage has written.
# Arguments: ETC. It takes the values from the variables IRONHERD_VLAN_*.
set -euo pipefail

# A name such as enp193s0f0np0.4000 would be too long for Linux.
name=vlan$IRONHERD_VLAN_ID
netplan=$1/netplan/01-netcfg.yaml
interfaces=$1/network/interfaces

# Prints the first interface that has a gateway, or else the first. Arguments: FILE PATTERN FIELD
uplink() {
  awk -v pattern="$2" -v field="$3" '
    $0 ~ pattern && $field != "lo" { current = $field; sub(/:$/, "", current); if (!first) first = current }
    current && /gateway|via:/ { first = current; exit }
    END { print first; exit !first }' "$1"
}

for_netplan() {
  cat <<CONFIG
network:
  version: 2
  vlans:
    $name:
      id: $IRONHERD_VLAN_ID
      link: $1
      mtu: $IRONHERD_VLAN_MTU
      addresses: [$IRONHERD_VLAN_ADDRESS]
CONFIG
  if [[ -n $IRONHERD_VLAN_ROUTE ]]; then
    echo "      routes: [{to: $IRONHERD_VLAN_ROUTE, via: $IRONHERD_VLAN_GATEWAY}]"
  fi
}

# It uses ip, because ifupdown needs another package for a VLAN with such a name.
for_ifupdown() {
  cat <<CONFIG

auto $name
iface $name inet static
  address $IRONHERD_VLAN_ADDRESS
  mtu $IRONHERD_VLAN_MTU
  pre-up test -e /sys/class/net/$name || ip link add link $1 name $name type vlan id $IRONHERD_VLAN_ID
  post-down ip link delete $name
CONFIG
  if [[ -n $IRONHERD_VLAN_ROUTE ]]; then
    echo "  post-up ip route replace $IRONHERD_VLAN_ROUTE via $IRONHERD_VLAN_GATEWAY dev $name"
  fi
}

if [[ -e $netplan ]]; then
  link=$(uplink "$netplan" '^    [^ ]+:$' 1)
  # netplan warns about a file that others can read.
  (umask 077 && for_netplan "$link" >"$1/netplan/60-ironherd-vlan.yaml")
else
  link=$(uplink "$interfaces" '^iface ' 2)
  for_ifupdown "$link" >>"$interfaces"
fi
