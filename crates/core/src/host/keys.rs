//! The user's SSH keys, and the condition `SSHKeysAvailable`.

use super::{HostDraft, association};
use crate::prelude::*;
use crate::rules::cluster_spec;
use crate::rules::hosts::installed;
use crate::rules::secrets::{self, Secret};

/// Reports in conditions whether the Robot login and the SSH keys are usable. Never blocks.
pub(super) fn check_secrets(host: &mut HostDraft<'_>, machine: &HetznerBareMetalMachine) -> Flow {
    let _ = host.best_effort(association::account)?;
    let cluster = host.seen.cluster_of(machine);
    let _ = catch(read(host, |host| {
        installed::key(host, machine)?;
        cluster.map(|cluster| rescue_key(host, cluster)).transpose()
    }))?;
    Ok(())
}

/// Warns early if the rescue key that an install would need is unusable. Never blocks.
pub(super) fn check_rescue_key(host: &mut HostDraft<'_>) -> Flow {
    match association::chosen_cluster(host) {
        Some(cluster) => drop(catch(read(host, |host| rescue_key(host, cluster)))?),
        None => host.unset(SSH_KEYS_AVAILABLE),
    }
    Ok(())
}

/// Reads keys, and shows in `SSHKeysAvailable` whether that worked.
pub(super) fn read<T>(
    host: &mut HostDraft<'_>,
    read: impl FnOnce(&HostDraft<'_>) -> Flow<T>,
) -> Flow<T> {
    let keys =
        catch(read(host))?.map_err(|fault| host.set_false_and_warn(SSH_KEYS_AVAILABLE, fault))?;
    host.set_true(SSH_KEYS_AVAILABLE);
    Ok(keys)
}

pub(super) fn rescue_key(
    host: &HostDraft<'_>,
    cluster: WorkloadCluster<'_>,
) -> Flow<Option<RobotKey>> {
    let Some(reference) = cluster_spec::rescue_key_ref(cluster.hetzner) else {
        return Ok(None);
    };
    let KeyPair { public, fingerprint, .. } = secrets::key_pair(host, reference)?;
    let name = Secret::read(host, &reference.name)?.text(&reference.key.name);
    let name = name.unwrap_or(&reference.name).trim().into();
    Ok(Some(RobotKey { name, fingerprint, key: public }))
}
