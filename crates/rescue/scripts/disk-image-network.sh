# shellcheck shell=bash
# Part of the install's job: functions that give a whole-disk image the rescue system's network.
# The interface is matched by its MAC, since its name differs between systems.

# Sets mac, addresses, gateway4, gateway6, resolvers and other_macs.
read_network() {
  local link port
  link=$({ ip -4 route show default && ip -6 route show default; } | word_after dev)
  [[ -n $link ]] || fail "the rescue system has no default route, so nothing was written"
  mac=$(ip -oneline link show dev "$link" | word_after link/ether)
  gateway4=$(ip -4 route show default dev "$link" | word_after via)
  gateway6=$(ip -6 route show default dev "$link" | word_after via)
  # Hetzner does not let a server reach its neighbours directly, so IPv4 gets a /32.
  mapfile -t addresses < <(ip -oneline address show dev "$link" scope global |
    awk '{ if ($3 == "inet") sub(/(\/.*)?$/, "/32", $4); print $4 }')
  mapfile -t resolvers < <(upstream_resolvers </etc/resolv.conf)
  other_macs=()
  if [[ -e dhcp ]]; then
    for port in $(ip -oneline link show | grep -o 'link/ether [^ ]*' | cut -d ' ' -f 2); do
      [[ $port == "$mac" ]] || other_macs+=("$port")
    done
  fi
  # shellcheck source=/dev/null
  if [[ -e vlan ]]; then source ./vlan; fi
}

# Prints the name servers of a resolv.conf that are not local, or else Hetzner's.
upstream_resolvers() {
  awk '$1 == "nameserver" && $2 !~ /^(127\.|::1$)/ { print $2; found = 1 }
    END { if (!found) print "185.12.64.1\n185.12.64.2\n2a01:4ff:ff00::add:1" }'
}

word_after() {
  awk -v word="$1" '{ for (i = 1; i < NF; i++) if ($i == word && !found++) print $(i + 1) }'
}

yaml_list() {
  local IFS=,
  set -- "${@/#/\"}"
  echo "[${*/%/\"}]"
}

# Prints cloud-init's network configuration. Arguments: RENDERER, which is netplan or other.
network_config() {
  local port vlan=uplink0.${IRONHERD_VLAN_ID:-}
  cat <<CONFIG
version: 2
ethernets:
  uplink0:
    match: {macaddress: "$mac"}
    set-name: uplink0
    addresses: $(yaml_list "${addresses[@]}")
    nameservers: {addresses: $(yaml_list "${resolvers[@]}")}
CONFIG
  if [[ $1 == netplan ]]; then
    vlan=vlan${IRONHERD_VLAN_ID:-}
    echo '    routes:'
    [[ -z $gateway4 ]] || echo "      - {to: 0.0.0.0/0, via: $gateway4, on-link: true}"
    [[ -z $gateway6 ]] || echo "      - {to: \"::/0\", via: \"$gateway6\", on-link: true}"
  else
    # cloud-init drops on-link for ifupdown, which adds it to a gateway by itself. It also makes a
    # VLAN only if its name has a dot.
    [[ -z $gateway4 ]] || echo "    gateway4: $gateway4"
    [[ -z $gateway6 ]] || echo "    gateway6: \"$gateway6\""
  fi
  for port in "${!other_macs[@]}"; do
    echo "  private$port: {match: {macaddress: \"${other_macs[port]}\"}, set-name: private$port, dhcp4: true}"
  done
  [[ -e vlan ]] || return 0
  cat <<CONFIG
vlans:
  $vlan:
    id: $IRONHERD_VLAN_ID
    link: uplink0
    mtu: $IRONHERD_VLAN_MTU
    addresses: [$IRONHERD_VLAN_ADDRESS]
CONFIG
  [[ -z $IRONHERD_VLAN_ROUTE ]] || echo "    routes: [{to: $IRONHERD_VLAN_ROUTE, via: $IRONHERD_VLAN_GATEWAY}]"
}

# Writes systemd-networkd's files below the root folder $1. Flatcar uses DHCP on other ports anyway.
add_networkd_units() {
  local folder=$1/etc/systemd/network gateway
  mkdir -p "$folder"
  {
    # A VLAN has the same MAC, but another type.
    printf '[Match]\nMACAddress=%s\nType=ether\n[Network]\n' "$mac"
    printf 'Address=%s\n' "${addresses[@]}"
    printf 'DNS=%s\n' "${resolvers[@]}"
    [[ ! -e vlan ]] || echo "VLAN=vlan$IRONHERD_VLAN_ID"
    for gateway in $gateway4 $gateway6; do printf '[Route]\nGateway=%s\nGatewayOnLink=yes\n' "$gateway"; done
  } >"$folder/10-uplink.network"
  [[ -e vlan ]] || return 0
  printf '[NetDev]\nName=vlan%s\nKind=vlan\nMTUBytes=%s\n[VLAN]\nId=%s\n' \
    "$IRONHERD_VLAN_ID" "$IRONHERD_VLAN_MTU" "$IRONHERD_VLAN_ID" >"$folder/05-vlan.netdev"
  {
    printf '[Match]\nName=vlan%s\n[Network]\nAddress=%s\n' "$IRONHERD_VLAN_ID" "$IRONHERD_VLAN_ADDRESS"
    [[ -z $IRONHERD_VLAN_ROUTE ]] ||
      printf '[Route]\nDestination=%s\nGateway=%s\n' "$IRONHERD_VLAN_ROUTE" "$IRONHERD_VLAN_GATEWAY"
  } >"$folder/05-vlan.network"
}
