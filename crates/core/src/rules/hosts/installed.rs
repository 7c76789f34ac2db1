//! SSH access to a machine's installed system.

use std::net::{IpAddr, SocketAddr};

use ironherd_api::host::HetznerBareMetalHostStatus;
use ironherd_api::machine::SshSpec;

use crate::prelude::*;
use crate::rules::secrets;

/// The ID of an install that CAPH has made.
pub(crate) const INHERITED: &str = "caph";

/// The login and host key of the system. `None` if SSH is forbidden, or either key is missing.
pub(crate) fn system(
    draft: &Draft<'_, impl Kind>,
    machine: &HetznerBareMetalMachine,
    host: &HetznerBareMetalHost,
) -> Flow<Option<Pinned>> {
    let (Some(installation), Some(port)) = (&host.status().installation, port(machine)) else {
        return Ok(None);
    };
    let login = catch(key(draft, machine))?.ok().and_then(|key| login(host, port, key));
    let Some(login) = login else { return Ok(None) };
    let host_key = match &installation.host_key {
        // CAPH pins no host key, so trust the one presented. No command to it carries a secret.
        None if installation.id.as_str() == INHERITED => {
            let greeting = draft.ssh::<Greeting>(SshCall::Greet(login.clone()))?.ok();
            greeting.filter(|it| !it.in_rescue).map(|it| it.host_key)
        }
        pinned => pinned.clone(),
    };
    Ok(host_key.map(|host_key| Pinned::new(login, host_key)))
}

pub(crate) fn login(host: &HetznerBareMetalHost, port: u16, key: KeyPair) -> Option<Login> {
    Some(Login::new(SocketAddr::new(main_address(host.status())?, port), key.private))
}

pub(crate) fn main_address(host: &HetznerBareMetalHostStatus) -> Option<IpAddr> {
    host.ipv4.as_ref().or(host.ipv6.as_ref())?.parse().ok()
}

pub(crate) fn key(
    draft: &Draft<'_, impl Kind>,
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

fn ssh_spec(machine: &HetznerBareMetalMachine) -> Result<&SshSpec, NotReady> {
    let missing = || NotReady::new(reason::INVALID_SPEC, "The machine has no spec.sshSpec.");
    machine.spec.ssh_spec.as_ref().ok_or_else(missing)
}
