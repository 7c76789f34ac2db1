//! The way into a system that ironherd has installed.

use std::net::{IpAddr, SocketAddr};

use ironherd_api::conditions::reason;
use ironherd_api::host::{HetznerBareMetalHost, HetznerBareMetalHostStatus};
use ironherd_api::machine::{HetznerBareMetalMachine, SshSpec};
use ironherd_api::remote::{Login, Pinned};

use crate::draft::Draft;
use crate::flow::{Flow, Stall, catch};
use crate::kind::Kind;
use crate::secrets::{self, KeyPair};

/// `None` if the machine forbids logging in, or if its key or the pin is missing.
pub(crate) fn system<K: Kind>(
    draft: &Draft<'_, K>,
    machine: &HetznerBareMetalMachine,
    host: &HetznerBareMetalHost,
) -> Flow<Option<Pinned>> {
    let installation = host.status.as_ref().and_then(|status| status.installation.as_ref());
    let host_key = installation.and_then(|installation| installation.host_key.clone());
    let (Some(host_key), Some(port)) = (host_key, port(machine)) else { return Ok(None) };
    let login = catch(key(draft, machine))?.ok().and_then(|key| login(host, port, key));
    Ok(login.map(|login| Pinned::new(login, host_key)))
}

pub(crate) fn login(host: &HetznerBareMetalHost, port: u16, key: KeyPair) -> Option<Login> {
    Some(Login::new(SocketAddr::new(main_address(host.status.as_ref()?)?, port), key.private))
}

pub(crate) fn main_address(host: &HetznerBareMetalHostStatus) -> Option<IpAddr> {
    host.ipv4.as_ref().or(host.ipv6.as_ref())?.parse().ok()
}

pub(crate) fn key<K: Kind>(
    draft: &Draft<'_, K>,
    machine: &HetznerBareMetalMachine,
) -> Flow<KeyPair> {
    secrets::key_pair(draft, &ssh_spec(machine)?.secret_ref)
}

/// The SSH port, unless the machine forbids logging in.
pub(crate) fn port(machine: &HetznerBareMetalMachine) -> Option<u16> {
    let spec =
        ssh_spec(machine).ok().filter(|spec| spec.no_ssh_after_install_image != Some(true))?;
    spec.port_after_install_image.try_into().ok()
}

fn ssh_spec(machine: &HetznerBareMetalMachine) -> Result<&SshSpec, Stall> {
    let missing = || Stall::new(reason::INVALID_SPEC, "The machine has no spec.sshSpec.");
    machine.spec.ssh_spec.as_ref().ok_or_else(missing)
}
