//! Runs the script that adds the VLAN on copies of the files that installimage writes.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Command;

use tempfile::TempDir;

use super::INSTALL_VLAN;

/// The second interface is the uplink.
const NETPLAN: &str = "network:
  version: 2
  renderer: networkd
  ethernets:
    eno1:
      addresses:
        - 192.168.0.2/24
    enp193s0f0np0:
      addresses:
        - 203.0.113.15/32
      routes:
        - on-link: true
          to: 0.0.0.0/0
          via: 203.0.113.1
";
const INTERFACES: &str = "auto lo
iface lo inet loopback
iface lo inet6 loopback

auto enp193s0f0np0
iface enp193s0f0np0 inet static
  address 203.0.113.15
  gateway 203.0.113.1
";

/// Returns `/etc` after the script has run, if it succeeds.
fn run(file: &str, content: &str, route: &str) -> Option<TempDir> {
    let etc = tempfile::tempdir().unwrap();
    let file = etc.path().join(file);
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, content).unwrap();
    let values =
        [("ID", "4000"), ("ADDRESS", "10.0.1.5/24"), ("MTU", "1400"), ("GATEWAY", "10.0.1.1")];
    let values = values.into_iter().chain([("ROUTE", route)]);
    let mut bash = Command::new("bash");
    bash.args(["-c", INSTALL_VLAN, "add-vlan"]).arg(etc.path());
    bash.envs(values.map(|(name, value)| (format!("IRONHERD_VLAN_{name}"), value)));
    bash.output().unwrap().status.success().then_some(etc)
}

#[test]
fn netplan_gets_a_private_file_of_its_own() {
    let plain = "network:\n  version: 2\n  vlans:\n    vlan4000:\n      id: 4000\n      \
                 link: enp193s0f0np0\n      mtu: 1400\n      addresses: [10.0.1.5/24]\n";
    for (route, rest) in
        [("", ""), ("10.0.0.0/16", "      routes: [{to: 10.0.0.0/16, via: 10.0.1.1}]\n")]
    {
        let etc = run("netplan/01-netcfg.yaml", NETPLAN, route).unwrap();
        let [public, vlan] = ["01-netcfg", "60-ironherd-vlan"]
            .map(|it| etc.path().join(format!("netplan/{it}.yaml")));
        assert_eq!(fs::read_to_string(public).unwrap(), NETPLAN);
        assert_eq!(fs::read_to_string(&vlan).unwrap(), format!("{plain}{rest}"));
        assert_eq!(fs::metadata(vlan).unwrap().permissions().mode() & 0o777, 0o600);
    }
}

#[test]
fn ifupdown_gets_a_stanza_after_the_uplinks() {
    for route in ["", "10.0.0.0/16"] {
        let etc = run("network/interfaces", INTERFACES, route).unwrap();
        let text = fs::read_to_string(etc.path().join("network/interfaces")).unwrap();
        let added = text.strip_prefix(INTERFACES).unwrap();
        assert!(added.contains("ip link add link enp193s0f0np0 name vlan4000 type vlan id 4000\n"));
        assert_eq!(added.contains("ip route"), !route.is_empty());
    }
}

#[test]
fn any_other_network_configuration_is_refused() {
    assert!(run("systemd/network/10-eth0.network", "", "").is_none());
    assert!(run("network/interfaces", "iface lo inet loopback\n", "").is_none());
}
