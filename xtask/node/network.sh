#!/bin/bash
# Sets up the test's network namespace, which routes between the nodes and has no outside access.
set -euo pipefail

if [[ -n $(ip -oneline link show up) ]]; then
  echo 'network.sh: this is not a new network namespace' >&2
  exit 1
fi

echo 1 >/proc/sys/net/ipv4/ip_forward
# Table 100 has a route to each running node. Every other server or load balancer address is local.
# The bridge stands in for vSwitches and cloud networks, since not every kernel has VLAN devices.
# Port 22 is always local, because the simulator serves SSH.
ip -batch - <<'COMMANDS'
link set lo up
address add 192.0.2.1/32 dev lo
route add local 192.0.2.0/24 dev lo
route add local 203.0.113.0/24 dev lo
route add local 198.18.0.0/15 dev lo
link add vswitch mtu 1400 type bridge
address add 10.0.0.1/24 dev vswitch
address add 10.0.1.1/24 dev vswitch
link set vswitch up
rule add priority 10 ipproto tcp dport 22 lookup local
rule add priority 20 lookup 100
rule add priority 30 lookup local
rule delete priority 0
COMMANDS
