//! The addresses in the network that `network.sh` sets up. None is routed on the internet.

use std::net::Ipv4Addr;

use ironherd_sim::hetzner::Addresses;

/// The nodes' router, which also serves packages, images and the simulator's APIs.
pub(super) const GATEWAY: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
/// The names that a node's `/etc/hosts` gives to the gateway.
pub(super) const MIRRORED_NAMES: [&str; 3] = ["pkgs.k8s.io", "registry.k8s.io", "registry.test"];

/// The simulated Robot behind TLS, for a client that has Robot's host name built in.
pub(super) const ROBOT: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 2);
pub(super) const ROBOT_NAME: &str = "robot-ws.your-server.de";

/// The first address for the user-provided load balancers of clusters with only dedicated servers.
pub(super) const OWN_BALANCERS: Ipv4Addr = Ipv4Addr::new(198, 19, 0, 1);
pub(super) const MANAGEMENT: Ipv4Addr = Ipv4Addr::new(203, 0, 113, 250);

/// In this range, Robot and a simulated server's own interface report the same address.
pub(super) const SIMULATOR: Addresses = Addresses {
    apis: GATEWAY,
    servers: Ipv4Addr::new(203, 0, 113, 1),
    ssh_port: 22,
    balancers: Ipv4Addr::new(198, 18, 0, 0),
};
