//! The addresses that a simulator listens on, and the SSH listener for each server.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::fleet::{Fleet, Timing};
use super::ssh;
use super::world::SharedWorld;

/// Where a simulator listens. All of these must be addresses of its network namespace.
#[derive(Clone, Copy, Debug)]
pub struct Addresses {
    /// The address of both HTTP APIs.
    pub apis: Ipv4Addr,
    /// The base address of the servers' network. Servers get the addresses after it.
    pub servers: Ipv4Addr,
    /// The servers' SSH port, or 0 for any that is free.
    pub ssh_port: u16,
    /// A /16 for the load balancers, on which the simulator itself serves nothing.
    pub balancers: Ipv4Addr,
}

impl Addresses {
    pub(super) fn on_loopback() -> Self {
        Self {
            apis: Ipv4Addr::LOCALHOST,
            servers: Ipv4Addr::new(127, rand::random_range(1..=250), rand::random(), 1),
            ssh_port: 0,
            balancers: Ipv4Addr::new(127, 254, 0, 0),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Site {
    pub(super) world: SharedWorld,
    pub(super) timing: Timing,
    pub(super) addresses: Addresses,
    pub(super) runtime: Handle,
    pub(super) stop: CancellationToken,
}

impl Site {
    pub(super) fn next_address(&self, fleet: &Fleet) -> Ipv4Addr {
        Ipv4Addr::from(self.addresses.servers.to_bits() + 1 + fleet.len() as u32)
    }

    pub(super) fn serve_ssh(&self, address: Ipv4Addr, number: u32) -> Result<()> {
        let listener = std::net::TcpListener::bind((address, self.addresses.ssh_port))
            .with_context(|| format!("cannot listen on {address} for server {number}"))?;
        listener.set_nonblocking(true)?;
        let _runtime = self.runtime.enter();
        let sshd = ssh::serve(TcpListener::from_std(listener)?, self.world.clone(), number);
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(sshd));
        Ok(())
    }
}
