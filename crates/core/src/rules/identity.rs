//! The names and addresses by which a cluster knows a server. They are the same as CAPH's.

use crate::prelude::*;

/// The prefix of a provisioned node's host name, which is also its server's name in Robot.
pub(crate) const NODE_PREFIX: &str = "bm-";

const LONGEST_JOIN_DELAY: SignedDuration = SignedDuration::from_hours(1);

pub(crate) fn provider_id(cluster: WorkloadCluster<'_>, server: u32) -> String {
    match is_on(cluster.hetzner, key::HROBOT_PROVIDER_ID) {
        true => format!("hrobot://{server}"),
        false => format!("hcloud://bm-{server}"),
    }
}

/// The dedicated server that a provider ID names, in either format.
pub(crate) fn server_in(id: &str) -> Option<u32> {
    id.strip_prefix("hrobot://").or_else(|| id.strip_prefix("hcloud://bm-"))?.parse().ok()
}

/// The cloud server that a provider ID names.
pub(crate) fn cloud_server_in(id: &str) -> Option<u64> {
    id.strip_prefix("hcloud://")?.parse().ok()
}

/// The ID of a cloud machine's server, once it has a provider ID.
pub(crate) fn cloud_server_of(machine: &HCloudMachine) -> Option<u64> {
    cloud_server_in(non_blank(&machine.spec.provider_id)?)
}

pub(crate) fn hostname(
    machine: &HetznerBareMetalMachine,
    cluster: WorkloadCluster<'_>,
    server: u32,
) -> Result<Word, NotReady> {
    let constant =
        is_on(machine, key::CONSTANT_HOSTNAME) || is_on(cluster.capi, key::CONSTANT_HOSTNAME);
    let hostname = match constant {
        true => format!("{NODE_PREFIX}{}-{server}", cluster.name),
        false => format!("{NODE_PREFIX}{}", name(machine)),
    };
    hostname.parse().ok().filter(|_| hostname.len() <= 63).ok_or_else(|| {
        let message = format!("The host name {hostname:?} is longer than a Node's 63 characters.");
        NotReady::new(reason::INVALID_SPEC, message)
    })
}

/// Refuses a host name with a dot. Use it for new machines only: running ones keep their names.
pub(crate) fn require_no_dot(hostname: &str) -> Result<(), NotReady> {
    let Some((short, _)) = hostname.split_once('.') else { return Ok(()) };
    let message = format!(
        "The host name would have a dot, where cloud-init cuts it, so the Node would be called \
         {short:?}. Give the Cluster, its control plane and its MachineDeployments names with no \
         dot."
    );
    Err(NotReady::new(reason::INVALID_SPEC, message))
}

/// How long to delay a first boot, so that the cloud controller manager learns the server's new
/// name. Until then it would delete the server's Node.
pub(crate) fn join_delay(cluster: WorkloadCluster<'_>) -> Result<SignedDuration, NotReady> {
    let text = annotation(cluster.hetzner, key::JOIN_DELAY).filter(|it| !it.is_empty());
    let Some(text) = text else { return Ok(SignedDuration::ZERO) };
    go_duration(text).filter(|delay| *delay <= LONGEST_JOIN_DELAY).ok_or_else(|| {
        let message = format!(
            "The HetznerCluster's annotation {} must be a time with its unit, such as 135s, and at \
             most 1h.",
            key::JOIN_DELAY
        );
        NotReady::new(reason::INVALID_SPEC, message)
    })
}
