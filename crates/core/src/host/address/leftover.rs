//! The address of a host that is deleted while its old system may still run. A Secret outlives the
//! host, and keeps other servers from that address.

use std::net::Ipv4Addr;

use ironherd_api::host::phase::Phase;

use crate::host::HostDraft;
use crate::prelude::*;
use crate::rules::secrets::Secret;

/// The key of the server's number in the Secret.
const SERVER: &str = "serverID";

/// Writes the Secret, unless the system is known to have stopped.
pub(in crate::host) fn remember(host: &mut HostDraft<'_>, phase: &Phase) -> Flow {
    let has_stopped = matches!(phase, Phase::Cleaning(_))
        || Timer::AddressUnused.start_in(host.object.timers()).is_some();
    let held = host.status().private_address.as_ref();
    let name = held.and_then(|held| Some(secret_name(held.vswitch_id, held.address?)));
    let Some(name) = name.filter(|_| !has_stopped && !host.seen.namespace_terminating) else {
        return Ok(());
    };
    let server = host.server().to_string();
    host.kubernetes(KubernetesCall::KeepSecret(name, [(SERVER, &*server)].into_iter().collect()))
}

/// Fails if another server may still use the address. The same server may take it again.
pub(super) fn require_none(host: &HostDraft<'_>, vswitch: u32, address: Ipv4Addr) -> Flow {
    let name = secret_name(vswitch, address);
    let Some(data) = host.secret(&name)? else { return Ok(()) };
    let server = Secret::new(&name, data).text(SERVER).unwrap_or("unknown");
    if server == host.server().to_string() {
        return Ok(());
    }
    let message = format!(
        "The server {server} may still use the address {address}, since its host was deleted before \
         its release had ended. Once that server is off or reinstalled, delete the Secret {name:?}."
    );
    not_ready(reason::ADDRESS_IN_USE, message)
}

/// Deletes the Secret that an earlier host of this server has left. The host holds the address now.
pub(super) fn forget(host: &mut HostDraft<'_>, vswitch: u32, address: Ipv4Addr) -> Flow {
    let name = secret_name(vswitch, address);
    match host.secret(&name)? {
        Some(data) => host.kubernetes(KubernetesCall::DeleteSecret(name, data.clone())),
        None => Ok(()),
    }
}

fn secret_name(vswitch: u32, address: Ipv4Addr) -> String {
    format!("ironherd-address-{vswitch}-{address}")
}
