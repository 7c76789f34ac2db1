//! Hands hosts back to CAPH, with the state that it needs to continue without reinstalling.

use ironherd_api::host::ProvisioningState as State;
use ironherd_api::host::phase::{Install, Phase};
use serde_json::{Value, json};

use crate::prelude::*;
use crate::rules::hosts::caph::{self, FATAL, MACHINE_KIND, PERMANENT};
use crate::rules::hosts::duplicates::preferred_duplicate;
use crate::rules::hosts::holders::{Binding, Claim, Holders, is_releasing};
use crate::rules::hosts::retirement::Retirement;
use crate::rules::hosts::retirement::is_retired;

/// Why a host or a cluster cannot be handed back at present.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Obstacle(String);

/// The host with the metadata and the spec that CAPH needs. Its status is left as it is.
///
/// `seen` must hold the clusters, Machines, machines and hosts of its namespace.
pub fn handback(
    host: &HetznerBareMetalHost,
    seen: &Observed,
) -> Result<HetznerBareMetalHost, Obstacle> {
    let machine = machine_on(host, seen)?;
    let is_in_use = machine.is_some_and(|machine| !is_releasing(machine));
    if is_in_use && is_deleting(host) {
        let why = "it is being deleted, so CAPH would reset its Node. Replace its machine first";
        return Err(Obstacle(why.into()));
    } else if is_in_use && is_retired(host) {
        let why = "it is retired, so CAPH would replace its machine. Do that first, or restore it";
        return Err(Obstacle(why.into()));
    }
    // What CAPH or an earlier handback has stored is still current.
    if !caph::has_own_state(host) && host.spec.status.is_some() {
        return Ok(host.clone());
    }
    let status = host.restored_status().into_owned();
    if Phase::of(host) == Phase::Unknown {
        return Err(Obstacle("its state is one that this version does not know".into()));
    } else if status.cleaning.is_some_and(|it| !it.skipped) {
        return Err(Obstacle("its disks are being cleaned, and CAPH would take it as free".into()));
    }

    let mut block = json!({
        "hetznerClusterRef": "",
        "errorCount": 0,
        "errorMessage": "",
        "ipv4": status.ipv4.as_deref().unwrap_or_default(),
        "ipv6": status.ipv6.as_deref().unwrap_or_default(),
    });
    // Prefer CAPH's own copy, which has the prefix lengths that old-style addresses need.
    let theirs = host.spec.status.as_ref().and_then(|caph| caph.get("hardwareDetails"));
    if let Some(hardware) = theirs.cloned().or(status.hardware_details.map(|it| json!(it))) {
        block["hardwareDetails"] = hardware;
    }

    let mut back = host.clone();
    if let Some(machine) = machine {
        let is_running = Binding::of(machine, host) == Binding::Running;
        let has_installed = status.provisioning_state == Some(State::EnsureProvisioned);
        let stage = match Phase::of(host) {
            _ if is_releasing(machine) => "deprovisioning",
            _ if is_running => "provisioned",
            Phase::Provisioned => "provisioned",
            Phase::Provisioning(Install::FirstBoot { .. }) => "ensure-provisioned",
            Phase::Provisioning(Install::Failed(_)) if has_installed => "ensure-provisioned",
            Phase::New(_)
            | Phase::Inspecting { .. }
            | Phase::Invalid(_)
            | Phase::Available
            | Phase::Provisioning(_)
            | Phase::Deprovisioning(_)
            | Phase::Cleaning(_)
            | Phase::Retired
            | Phase::Unknown => "preparing",
        };
        claim(&mut back, &mut block, machine, seen)?;
        block["provisioningState"] = stage.into();
        // CAPH would take the machine's addresses away from a host that has no details.
        if block["hardwareDetails"].is_null() && is_running {
            let addresses = machine.status.iter().flat_map(|status| &status.addresses);
            let ips = addresses.filter(|it| it.type_.ends_with("IP"));
            block["hardwareDetails"]["nics"] = ips.map(|it| json!({ "ip": it.address })).collect();
        }
        if let Some(failure) = status.failure.filter(|_| !is_running) {
            fail(&mut block, FATAL, &failure.message);
        }
    }
    if let Retirement::Yes(cause) = Retirement::of(host) {
        fail(&mut block, PERMANENT, cause);
    }
    back.spec.status = Some(block);
    // Remove the record, which would be out of date by the next takeover.
    back.annotations_mut().remove(key::RECORD);
    Ok(back)
}

/// Why the cluster cannot be handed back: CAPH would drop a field that its network depends on.
pub fn cluster_obstacle(cluster: &HetznerCluster) -> Option<Obstacle> {
    let network = cluster.spec.hcloud_network.as_ref();
    let why = if cluster.spec.v_switch.is_some() {
        "it has a vSwitch, and CAPH would install servers without the VLAN"
    } else if network.is_some_and(|it| it.enabled && it.id.is_some()) {
        "it uses an existing network, and CAPH would create another"
    } else {
        return None;
    };
    Some(Obstacle(why.into()))
}

/// The cluster without the part of its status that CAPH could not decode.
pub fn handback_cluster(cluster: &HetznerCluster) -> HetznerCluster {
    let mut back = cluster.clone();
    back.status.iter_mut().for_each(|status| status.failure_domains.clear());
    back
}

fn machine_on<'a>(
    host: &'a HetznerBareMetalHost,
    seen: &'a Observed,
) -> Result<Option<&'a HetznerBareMetalMachine>, Obstacle> {
    let holders = Holders::of(host, seen);
    match holders.claim {
        Claim::Held(machine) | Claim::Releasing(machine) => Ok(Some(machine)),
        // A replaced manifest may have taken the claim away.
        Claim::None if preferred_duplicate(host, seen).is_some() => Ok(None),
        Claim::None => {
            Ok(holders.staying(Binding::Running).filter(|it| namespace(*it) == namespace(host)))
        }
        Claim::Dangling(claimant) => Err(Obstacle(format!(
            "spec.consumerRef names machine {claimant:?}, which does not exist or names another \
             host"
        ))),
    }
}

fn claim(
    host: &mut HetznerBareMetalHost,
    block: &mut Value,
    machine: &HetznerBareMetalMachine,
    seen: &Observed,
) -> Result<(), Obstacle> {
    let cluster = seen.cluster_of(machine).ok_or_else(|| {
        Obstacle(format!("the cluster of its machine {:?} is missing", name(machine)))
    })?;
    block["hetznerClusterRef"] = name(cluster.hetzner).into();
    block["sshSpec"] = json!(machine.spec.ssh_spec);
    // CAPH releases a host that lacks these fields.
    if !is_releasing(machine) {
        let owner = seen.owner_of(machine);
        let data = owner.and_then(|owner| owner.spec.bootstrap.data_secret_name.as_ref());
        let data = data.ok_or_else(|| {
            Obstacle(format!("its machine {:?} has no Machine with bootstrap data", name(machine)))
        })?;
        block["userData"] = json!({ "namespace": namespace(machine), "name": data });
        block["installImage"] = json!(machine.spec.install_image);
    }

    host.spec.consumer_ref.insert(machine.object_ref(&())).uid = None;
    host.labels_mut().insert(label::CLUSTER_NAME.into(), cluster.name.into());
    host.owner_references_mut().retain(|owner| owner.kind != MACHINE_KIND);
    host.owner_references_mut().extend(machine.controller_owner_ref(&()));
    Ok(())
}

fn fail(block: &mut Value, type_: &str, message: &str) {
    block["errorType"] = type_.into();
    block["errorMessage"] = message.into();
    block["errorCount"] = 1.into();
}
