//! Where one simulator's servers stand: a loopback network with an SSH server on each address.

use std::net::Ipv4Addr;

use anyhow::{Context, Result};
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::fleet::{Fleet, Timing};
use super::ssh;
use super::world::SharedWorld;

#[derive(Clone)]
pub(crate) struct Site {
    pub(super) world: SharedWorld,
    pub(super) timing: Timing,
    /// The first address of the network. The servers follow it.
    pub(super) network: Ipv4Addr,
    pub(super) ssh_port: u16,
    pub(super) runtime: Handle,
    pub(super) stop: CancellationToken,
}

impl Site {
    pub(super) fn next_address(&self, fleet: &Fleet) -> Ipv4Addr {
        Ipv4Addr::from(self.network.to_bits() + 1 + fleet.len() as u32)
    }

    pub(super) fn serve_ssh(&self, address: Ipv4Addr, number: u32) -> Result<()> {
        let listener = std::net::TcpListener::bind((address, self.ssh_port))
            .with_context(|| format!("cannot listen on {address} for server {number}"))?;
        listener.set_nonblocking(true)?;
        let _runtime = self.runtime.enter();
        let sshd = ssh::serve(TcpListener::from_std(listener)?, self.world.clone(), number);
        tokio::spawn(self.stop.clone().run_until_cancelled_owned(sshd));
        Ok(())
    }
}
