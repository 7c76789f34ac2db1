//! Connects the simulated Robot to a server that runs outside the simulator, such as a QEMU guest.

use std::net::SocketAddrV4;

use anyhow::Result;
use ssh_key::{PrivateKey, PublicKey};

use super::world::SharedWorld;
use super::{ServerSpec, Simulator};

/// Tells its owner what an external server should boot. The owner serves that server's SSH.
pub(crate) struct Wiring {
    world: SharedWorld,
    number: u32,
    pub(crate) ssh: SocketAddrV4,
}

/// A boot that the external server should perform.
pub(crate) struct BootOrder {
    pub(crate) id: String,
    pub(crate) source: BootSource,
}

pub(crate) enum BootSource {
    Disk,
    Rescue { host_key: Box<PrivateKey>, authorized_keys: Vec<PublicKey> },
}

impl Simulator {
    /// Adds a server that is off, and has no simulated SSH server.
    pub(crate) fn wire_server(&self, user: &str, number: u32) -> Result<Wiring> {
        let address = self.register(user, ServerSpec::new(number).powered_off())?;
        let ssh = SocketAddrV4::new(address, self.ssh_port());
        Ok(Wiring { world: self.world.clone(), number, ssh })
    }
}

impl Wiring {
    /// The boot that should be running, or `None` while the server is off or being reset.
    pub(crate) fn order(&self) -> Option<BootOrder> {
        let mut world = self.world.lock();
        let boot = world.server(self.number).boot()?;
        let source = if boot.is_rescue() {
            BootSource::Rescue {
                host_key: Box::new(boot.host_key.clone()),
                authorized_keys: boot.authorized_keys.clone(),
            }
        } else {
            BootSource::Disk
        };
        Some(BootOrder { id: boot.id.clone(), source })
    }

    /// Reports that the system has rebooted by itself.
    pub(crate) fn rebooted(&self) {
        let mut world = self.world.lock();
        let now = world.now;
        world.server(self.number).restart(now);
    }
}
