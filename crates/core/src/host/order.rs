//! What a machine wants installed, gathered from its spec and its Secrets.

use ironherd_api::Redacted;
use ironherd_api::conditions::{SSH_KEYS_AVAILABLE, reason};
use ironherd_api::machine::HetznerBareMetalMachine;
use ironherd_api::remote::Word;

use super::{HostDraft, association};
use crate::effect::RobotKey;
use crate::flow::{Flow, catch, stall};
use crate::key_pair::KeyPair;
use crate::observed::WorkloadCluster;
use crate::secrets::{self, Secret};
use crate::{bootstrap, identity, installed, layout};

pub(super) struct Order {
    pub(super) hostname: Word,
    pub(super) recipe: layout::Recipe,
    pub(super) skips_disk_check: bool,
    pub(super) os_key: KeyPair,
    pub(super) rescue_key: Option<RobotKey>,
    pub(super) bootstrap_data: Redacted<Vec<u8>>,
    pub(super) post_install_script: Option<Redacted<String>>,
}

impl Order {
    pub(super) fn gather(
        host: &mut HostDraft<'_>,
        machine: &HetznerBareMetalMachine,
    ) -> Flow<Self> {
        let Some(cluster) = host.seen.cluster_of(machine) else {
            return stall(reason::CLUSTER_NOT_FOUND, "The machine's cluster is missing.");
        };
        let (os_key, rescue_key) = showing_keys(host, |host| {
            Ok((installed::key(host, machine)?, rescue_key(host, cluster)?))
        })?;
        let script = machine.spec.install_image.post_install_script.clone();
        Ok(Self {
            hostname: identity::hostname(machine, cluster, host.server())?,
            recipe: layout::validate(&machine.spec.install_image)?,
            skips_disk_check: machine.spec.skip_check_disk == Some(true),
            os_key,
            rescue_key,
            bootstrap_data: Redacted::new(bootstrap::data(host, machine)?.to_vec()),
            post_install_script: script
                .filter(|script| !script.trim().is_empty())
                .map(Redacted::new),
        })
    }
}

/// Shows whether the Secrets that a later step may need are in order. It holds nothing up.
pub(super) fn check_secrets(host: &mut HostDraft<'_>, machine: &HetznerBareMetalMachine) -> Flow {
    let _ = host.tolerate(association::account)?;
    let cluster = host.seen.cluster_of(machine);
    let _ = catch(showing_keys(host, |host| {
        installed::key(host, machine)?;
        cluster.map(|cluster| rescue_key(host, cluster)).transpose()
    }))?;
    Ok(())
}

/// Warns early about a key that a claim would need. It holds no inspection up.
pub(super) fn check_rescue_key(host: &mut HostDraft<'_>) -> Flow {
    match association::chosen_cluster(host) {
        Some(cluster) => drop(catch(showing_keys(host, |host| rescue_key(host, cluster)))?),
        None => host.unset(SSH_KEYS_AVAILABLE),
    }
    Ok(())
}

/// Reads keys, and shows in `SSHKeysAvailable` whether that worked.
pub(super) fn showing_keys<T>(
    host: &mut HostDraft<'_>,
    read: impl FnOnce(&HostDraft<'_>) -> Flow<T>,
) -> Flow<T> {
    let keys = catch(read(host))?.map_err(|fault| host.complain(SSH_KEYS_AVAILABLE, fault))?;
    host.set_true(SSH_KEYS_AVAILABLE);
    Ok(keys)
}

fn rescue_key(host: &HostDraft<'_>, cluster: WorkloadCluster<'_>) -> Flow<Option<RobotKey>> {
    let keys = cluster.hetzner.spec.ssh_keys.as_ref();
    let reference = keys.and_then(|keys| keys.robot_rescue_secret_ref.as_ref());
    let Some(reference) = reference.filter(|reference| !reference.name.is_empty()) else {
        return Ok(None);
    };
    let KeyPair { public, fingerprint, .. } = secrets::key_pair(host, reference)?;
    let name = Secret::read(host, &reference.name)?.text(&reference.key.name);
    let name = name.unwrap_or(&reference.name).trim().into();
    Ok(Some(RobotKey { name, fingerprint, key: public }))
}
