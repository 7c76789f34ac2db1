//! The server's name in Robot, which is the only state that two management clusters share.
//!
//! A provisioned server is called `bm-…`. If this host did not set that name, the server may be in
//! use elsewhere, so it is reset only when a person requests an inspection.

use super::draft::HostDraft;
use super::wait::Awaited;
use super::{association, guards};
use crate::prelude::*;
use crate::rules::hosts::holders::Binding;
use crate::rules::identity::{self, NODE_PREFIX};
use crate::rules::robot::Account;

pub(super) fn check(host: &HostDraft<'_>, server: &Server) -> Result<(), NotReady> {
    let name = &server.name;
    if !name.starts_with(NODE_PREFIX) || host.status().own_server_name.as_ref() == Some(name) {
        return Ok(());
    }
    let message = format!(
        "Robot lists the server as {name:?}, the name of a provisioned node, so it may be in use \
         elsewhere. If it is not, have it rebooted and inspected once no machine holds the host: \
         {}",
        guards::inspect_command(host)
    );
    Err(NotReady::new(reason::POSSIBLY_IN_USE, message))
}

/// Accepts the server's current name as this host's, because a person has requested an inspection.
pub(super) fn accept_current(host: &mut HostDraft<'_>, account: &Account<'_>) -> Flow {
    let name = association::locate(host, account)?.name;
    host.status_mut().own_server_name = name.starts_with(NODE_PREFIX).then_some(name);
    Ok(())
}

/// Restores a lost `status.ownServerName` from the machine that runs on the server.
pub(super) fn restore(host: &mut HostDraft<'_>, machine: &HetznerBareMetalMachine) {
    if host.status().own_server_name.is_none()
        && Binding::of(machine, host.before) == Binding::Running
        && let Some(cluster) = host.seen.cluster_of(machine)
    {
        let hostname = identity::hostname(machine, cluster, host.server());
        host.status_mut().own_server_name = hostname.ok().map(|name| name.to_string());
    }
}

/// Renames the server to the host name. The cloud controller manager finds it by that name too.
pub(super) fn mark_in_use(host: &mut HostDraft<'_>, account: &Account<'_>, hostname: &str) -> Flow {
    let server = association::locate(host, account)?;
    host.status_mut().own_server_name = Some(hostname.into());
    if server.name == hostname {
        return Ok(());
    }
    rename(host, account, hostname)?.map_err(|why| {
        let message =
            format!("Robot does not rename the server: {why}. The machine must be replaced.");
        host.give_up(reason::INSTALL_FAILED, message)
    })
}

/// Removes the `bm-` prefix from the server's name. If Robot refuses, the host is still freed.
pub(super) fn mark_free(host: &mut HostDraft<'_>, account: &Account<'_>) -> Flow {
    let name = association::locate(host, account)?.name;
    let plain = name.trim_start_matches(NODE_PREFIX);
    if plain == name || rename(host, account, plain)?.is_ok() {
        host.status_mut().own_server_name = None;
    }
    Ok(())
}

/// Renames the server. The inner error is a refusal that has lasted until the deadline.
fn rename(host: &mut HostDraft<'_>, account: &Account<'_>, name: &str) -> Flow<Result<(), String>> {
    let result = match host.try_robot(account, RobotCall::Rename(host.server(), name.into()))? {
        Ok(()) => Ok(()),
        Err(Fault::Refused(why))
            if host.is_overdue(Awaited::RENAME, host.settings.boot_timeout) =>
        {
            Err(why)
        }
        Err(fault) => return Err(host.on_fault(account, fault)),
    };
    host.stop_waiting(Awaited::RENAME);
    Ok(result)
}
