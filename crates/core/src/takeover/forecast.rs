//! What a takeover would do to each object.

use ironherd_api::host::phase::{Install, Phase};
use kube::core::ObjectMeta;

use crate::prelude::*;
use crate::rules::hosts::caph::{self, MACHINE_KIND};
use crate::rules::hosts::holders::{Binding, Claim, Holders, is_releasing, provider_id};
use crate::rules::hosts::retirement::is_retired;
use crate::rules::hosts::{has_failed, in_maintenance, record};
use crate::rules::install::{hints, layout};

/// What a takeover would do to one object.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Forecast {
    /// Its kind.
    pub kind: &'static str,
    /// Its namespace.
    pub namespace: String,
    /// Its name.
    pub name: String,
    /// Whether a server may be rebooted, installed or deleted.
    pub disturbs: bool,
    /// What would happen.
    pub text: String,
}

/// The fields `disturbs` and `text` of a [`Forecast`].
type Prediction = (bool, String);

/// A forecast for each cluster, machine, host and remediation in `seen`.
pub fn forecast(seen: &Observed) -> Vec<Forecast> {
    let mut all = Vec::new();
    let mut add = |kind, object: &ObjectMeta, (disturbs, text): Prediction| {
        let [namespace, name] =
            [&object.namespace, &object.name].map(|it| it.clone().unwrap_or_default());
        all.push(Forecast { kind, namespace, name, disturbs, text });
    };
    let repair = || (true, "It goes on, so its machine may be rebooted or replaced.".into());
    seen.hetzner_clusters.iter().for_each(|it| add("HetznerCluster", it.meta(), cluster(it)));
    seen.cloud_machines.iter().for_each(|it| add("HCloudMachine", it.meta(), cloud(it)));
    seen.machines.iter().for_each(|it| add(MACHINE_KIND, it.meta(), machine(it, seen)));
    seen.hosts.iter().for_each(|it| add("HetznerBareMetalHost", it.meta(), host(it, seen)));
    seen.remediations.iter().for_each(|it| add("HetznerBareMetalRemediation", it.meta(), repair()));
    seen.cloud_remediations.iter().for_each(|it| add("HCloudRemediation", it.meta(), repair()));
    all
}

fn cluster(cluster: &HetznerCluster) -> Prediction {
    let text = match is_deleting(cluster) {
        true => "Its deletion goes on.",
        false => "What it has in Hetzner Cloud is kept as its spec says. Its Secrets get a label.",
    };
    (is_deleting(cluster), text.into())
}

fn cloud(machine: &HCloudMachine) -> Prediction {
    let boot_state = non_blank(&machine.status().boot_state);
    let is_unfinished = non_blank(&machine.spec.image_url).is_some()
        && boot_state.is_some_and(|state| state != caph::RUNNING && state != "BootingToRealOS");
    match non_blank(&machine.spec.provider_id) {
        _ if is_deleting(machine) => (true, "Its server is deleted.".into()),
        Some(_) if is_unfinished => {
            (true, "CAPH's install is not continued. Let it finish, or replace the Machine.".into())
        }
        Some(id) => (false, format!("It keeps running as {id}.")),
        None => (false, "It gets a server.".into()),
    }
}

fn machine(machine: &HetznerBareMetalMachine, seen: &Observed) -> Prediction {
    let host =
        in_namespace(&seen.hosts, machine).find(|host| Binding::of(machine, host) != Binding::None);
    let refusal = layout::validate(&machine.spec.install_image).err();
    let refusal =
        refusal.map(|refusal| format!(" No install can use its spec: {}", refusal.message));
    let (disturbs, text) = match (provider_id(machine), host) {
        _ if is_releasing(machine) => (host.is_some(), "Its deletion goes on.".into()),
        (Some(_), Some(host)) if in_maintenance(host) => {
            (true, "It is marked for replacement, since its host is in maintenance.".into())
        }
        (Some(id), _) => (false, format!("It keeps running as {id}.")),
        (None, Some(host)) => (false, format!("It waits for host {:?}.", name(host))),
        (None, None) => (refusal.is_none(), "It claims a free host, which is installed.".into()),
    };
    (disturbs, text + &refusal.unwrap_or_default())
}

fn host(stored: &HetznerBareMetalHost, seen: &Observed) -> Prediction {
    let mut host = stored.clone();
    record::restore(&mut host);
    let host = &caph::adopt(&host, seen, Timestamp::UNIX_EPOCH).unwrap_or(host);
    let holders = Holders::of(host, seen);
    let mut nearby = holders.bound(Binding::Chosen).filter(|it| namespace(*it) == namespace(host));
    let (disturbs, text) = match holders.claimant().or_else(|| nearby.next()) {
        _ if Phase::of(host) == Phase::Unknown => {
            (false, "Its state is unknown, so it is left alone.")
        }
        _ if matches!(holders.claim, Claim::Dangling(_)) => {
            (false, "It waits for its machine, which is missing.")
        }
        Some(machine) => claimed(host, machine),
        None => return free(host),
    };
    (disturbs, text.into())
}

fn claimed(host: &HetznerBareMetalHost, machine: &HetznerBareMetalMachine) -> (bool, &'static str) {
    let phase = Phase::of(host);
    let is_running = Binding::of(machine, host) == Binding::Running || phase == Phase::Provisioned;
    match phase {
        _ if is_releasing(machine) => {
            (true, "It is released, and rebooted into the rescue system.")
        }
        _ if is_running && has_annotation(host, key::REBOOT) => {
            (true, "It is adopted, and rebooted because of its reboot annotation.")
        }
        _ if is_running => (false, "It is adopted, with no reboot and no SSH."),
        _ if has_failed(host) => (true, "Its install has failed, so its machine is replaced."),
        Phase::Provisioning(Install::FirstBoot { .. }) => {
            (false, "Its first boot is followed. It is not installed again.")
        }
        Phase::New(_)
        | Phase::Inspecting { .. }
        | Phase::Invalid(_)
        | Phase::Available
        | Phase::Provisioning(_)
        | Phase::Provisioned
        | Phase::Deprovisioning(_)
        | Phase::Cleaning(_)
        | Phase::Retired
        | Phase::Unknown => (true, "Its install starts again, with a reboot."),
    }
}

fn free(host: &HetznerBareMetalHost) -> Prediction {
    let hardware = host.status().hardware_details.as_ref();
    let (disturbs, text) = match hardware.map(|it| hints::resolve(host, &it.storage)) {
        _ if is_deleting(host) => (false, "Its deletion goes on."),
        _ if is_retired(host) => (false, "It stays retired."),
        Some(Err(fault)) => {
            return (false, format!("It is invalid, with no reboot. {}", fault.message));
        }
        Some(Ok(_)) => (false, "It is validated from its hardware details, with no reboot."),
        None if in_maintenance(host) => (false, "It is inspected once its maintenance ends."),
        None => (true, "It is rebooted for an inspection, unless --inspect=annotated is set."),
    };
    let wipe = annotation(host, key::WIPE_DISK).map(|it| format!(" Its next install wipes: {it}."));
    (disturbs, format!("{text}{}", wipe.unwrap_or_default()))
}
