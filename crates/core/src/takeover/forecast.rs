//! What a takeover would do to each object.

use ironherd_api::cloud_machine::HCloudMachine;
use ironherd_api::cluster::HetznerCluster;
use ironherd_api::host::{HetznerBareMetalHost, ProvisioningState as State};
use ironherd_api::machine::HetznerBareMetalMachine;
use ironherd_api::names::annotation as key;
use jiff::Timestamp;
use kube::Resource;

use super::inherit;
use crate::binding::{consumer, is_leaving, names, provider_id, runs_on};
use crate::observed::{annotation, beside, find, given, is_deleting, name, namespace};
use crate::record;
use crate::standing::{has_failed, in_maintenance, is_retired, state};
use crate::{Observed, cloud_machine, hints, layout};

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

/// Whether it disturbs, and the text.
type Fate = (bool, String);

/// A forecast for each cluster, machine, host and remediation in `seen`.
pub fn forecast(seen: &Observed) -> Vec<Forecast> {
    fn entry(kind: &'static str, object: &impl Resource, (disturbs, text): Fate) -> Forecast {
        Forecast {
            kind,
            namespace: namespace(object).into(),
            name: name(object).into(),
            disturbs,
            text,
        }
    }
    let repair = || (true, "It goes on, so its machine may be rebooted or replaced.".into());
    let clusters =
        seen.hetzner_clusters.iter().map(|it| entry("HetznerCluster", &**it, cluster(it)));
    clusters
        .chain(seen.cloud_machines.iter().map(|it| entry("HCloudMachine", &**it, cloud(it))))
        .chain(seen.machines.iter().map(|it| entry(super::MACHINE_KIND, &**it, machine(it, seen))))
        .chain(seen.hosts.iter().map(|it| entry("HetznerBareMetalHost", &**it, host(it, seen))))
        .chain(
            seen.remediations
                .iter()
                .map(|it| entry("HetznerBareMetalRemediation", &**it, repair())),
        )
        .chain(seen.cloud_remediations.iter().map(|it| entry("HCloudRemediation", &**it, repair())))
        .collect()
}

fn cluster(cluster: &HetznerCluster) -> Fate {
    let text = match is_deleting(cluster) {
        true => "Its deletion goes on.",
        false => "What it has in Hetzner Cloud is kept as its spec says. Its Secrets get a label.",
    };
    (is_deleting(cluster), text.into())
}

fn cloud(machine: &HCloudMachine) -> Fate {
    let boot_state = machine.status.as_ref().and_then(|status| given(&status.boot_state));
    let is_unfinished = given(&machine.spec.image_url).is_some()
        && boot_state
            .is_some_and(|state| state != cloud_machine::RUNNING && state != "BootingToRealOS");
    match given(&machine.spec.provider_id) {
        _ if is_deleting(machine) => (true, "Its server is deleted.".into()),
        Some(_) if is_unfinished => {
            (true, "CAPH's install is not continued. Let it finish, or replace the Machine.".into())
        }
        Some(id) => (false, format!("It keeps running as {id}.")),
        None => (false, "It gets a server.".into()),
    }
}

fn machine(machine: &HetznerBareMetalMachine, seen: &Observed) -> Fate {
    let host = beside(&seen.hosts, machine).find(|host| names(machine, host));
    let refusal = layout::validate(&machine.spec.install_image).err();
    let refusal =
        refusal.map(|refusal| format!(" No install can use its spec: {}", refusal.message));
    let (disturbs, text) = match (provider_id(machine), host) {
        _ if is_leaving(machine) => (host.is_some(), "Its deletion goes on.".into()),
        (Some(_), Some(host)) if in_maintenance(host) => {
            (true, "It is marked for replacement, since its host is in maintenance.".into())
        }
        (Some(id), _) => (false, format!("It keeps running as {id}.")),
        (None, Some(host)) => (false, format!("It waits for host {:?}.", name(host))),
        (None, None) => (refusal.is_none(), "It claims a free host, which is installed.".into()),
    };
    (disturbs, text + &refusal.unwrap_or_default())
}

fn host(stored: &HetznerBareMetalHost, seen: &Observed) -> Fate {
    let mut host = stored.clone();
    record::restore(&mut host);
    let host = &inherit(&host, seen, Timestamp::UNIX_EPOCH).unwrap_or(host);
    let claimant = consumer(host).and_then(|name| find(&seen.machines, host, name));
    let machine = claimant.or_else(|| beside(&seen.machines, host).find(|it| names(it, host)));
    let (disturbs, text) = match machine.filter(|machine| names(machine, host)) {
        _ if state(host) == Some(State::Unknown) => {
            (false, "Its state is unknown, so it is left alone.")
        }
        Some(machine) => claimed(host, machine),
        None if consumer(host).is_some() => (false, "It waits for its machine, which is missing."),
        None => return free(host),
    };
    (disturbs, text.into())
}

fn claimed(host: &HetznerBareMetalHost, machine: &HetznerBareMetalMachine) -> (bool, &'static str) {
    let is_running = runs_on(machine, host) || state(host) == Some(State::Provisioned);
    match state(host) {
        _ if is_leaving(machine) => (true, "It is released, and rebooted into the rescue system."),
        _ if is_running && annotation(host, key::REBOOT).is_some() => {
            (true, "It is adopted, and rebooted because of its reboot annotation.")
        }
        _ if is_running => (false, "It is adopted, with no reboot and no SSH."),
        _ if has_failed(host) => (true, "Its install has failed, so its machine is replaced."),
        Some(State::EnsureProvisioned) => {
            (false, "Its first boot is followed. It is not installed again.")
        }
        _ => (true, "Its install starts again, with a reboot."),
    }
}

fn free(host: &HetznerBareMetalHost) -> Fate {
    let hardware = host.status.as_ref().and_then(|status| status.hardware_details.as_ref());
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
