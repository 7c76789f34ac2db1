//! Gets an address through Cluster API's IPAM contract.

use std::net::Ipv4Addr;

use ironherd_api::cluster::PoolRef;
use ironherd_api::ipam::{AddressClaim, AddressClaimSpec};

use super::HostDraft;
use crate::prelude::*;

/// The claim is named after the server, so that a host which was created again finds it.
pub(super) fn claim_name(host: &HostDraft<'_>, cluster: WorkloadCluster<'_>) -> String {
    format!("{}-{}", cluster.name, host.server())
}

/// Creates the host's claim if it is missing, and waits for its address.
pub(super) fn allocate(
    host: &HostDraft<'_>,
    cluster: WorkloadCluster<'_>,
    pool: &PoolRef,
) -> Flow<Ipv4Addr> {
    let name = claim_name(host, cluster);
    let waiting = || -> Halt {
        let message = format!("Waiting for {} {:?} to give an address.", pool.kind, pool.name);
        host.poll(reason::WAITING_FOR_ADDRESS, message).into()
    };
    let found: Option<Box<Allocation>> =
        host.kubernetes(KubernetesCall::ReadAddressClaim(name.clone()))?;
    let Some(Allocation { claim, address }) = found.map(|it| *it) else {
        let claim = new_claim(&name, cluster, pool);
        host.kubernetes::<()>(KubernetesCall::CreateAddressClaim(Box::new(claim)))?;
        return Err(waiting());
    };
    match address.filter(|it| it.spec.claim_ref.name == name) {
        _ if is_deleting(&claim) => {}
        Some(address) => {
            return address.spec.address.parse().map_err(|_| {
                let message = format!(
                    "The pool's address {:?} is no IPv4 address. Correct the pool, and then delete \
                     the IPAddressClaim {name:?}.",
                    address.spec.address
                );
                host.retry(reason::ADDRESS_INVALID, message).into()
            });
        }
        // A claim cannot be edited, so a corrected `poolRef` needs a new one.
        None if claim.spec.pool_ref != *pool => {
            host.kubernetes::<()>(KubernetesCall::DeleteAddressClaim(name))?;
            return Err(waiting());
        }
        None => {}
    }
    Err(stall(host, &claim).map_or_else(waiting, Halt::from))
}

/// The HetznerCluster owns the claim, and not the host: deleting a host does not stop its server.
fn new_claim(name: &str, cluster: WorkloadCluster<'_>, pool: &PoolRef) -> AddressClaim {
    let mut claim =
        AddressClaim::new(name, AddressClaimSpec::new(cluster.name.into(), pool.clone()));
    claim.metadata.namespace = cluster.hetzner.namespace();
    claim.labels_mut().insert(label::CLUSTER_NAME.into(), cluster.name.into());
    let filter = cluster.hetzner.labels().get_key_value(label::WATCH_FILTER);
    claim.labels_mut().extend(filter.map(|(key, value)| (key.clone(), value.clone())));
    let mut owner = cluster.hetzner.controller_owner_ref(&());
    owner.iter_mut().for_each(|owner| owner.block_owner_deletion = Some(true));
    claim.owner_references_mut().extend(owner);
    claim
}

/// Why the claim gets no address, once that is known or it has taken too long. A provider skips a
/// claim whose pool is missing, without a condition.
fn stall(host: &HostDraft<'_>, claim: &AddressClaim) -> Option<NotReady> {
    let mut conditions = claim.status.iter().flat_map(|status| &status.conditions);
    let refusal = conditions.find(|it| it.type_ == READY && it.status == "False");
    let since = claim.metadata.deletion_timestamp.clone().or(claim.creation_timestamp())?.0;
    let PoolRef { kind, name: pool, .. } = &claim.spec.pool_ref;
    let message = match refusal {
        Some(it) => format!("{kind} {pool:?} gives no address ({}). {}", it.reason, it.message),
        None if host.now < later(since, host.settings.retry_interval()) => return None,
        None => format!(
            "{kind} {pool:?} does not answer the IPAddressClaim {:?}. Check that the pool exists \
             and has a free address, and that its IPAM provider runs.",
            name(claim)
        ),
    };
    Some(host.retry(reason::POOL_UNAVAILABLE, message.trim_end()))
}
