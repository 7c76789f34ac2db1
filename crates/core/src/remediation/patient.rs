//! The objects that a request is about, and whether its server is one to reboot.

use ironherd_api::capi::Machine;
use ironherd_api::conditions::{PROVISION_SUCCEEDED, READY, reason};
use ironherd_api::host::{HetznerBareMetalHost, ProvisioningState};
use ironherd_api::machine::HetznerBareMetalMachine;
use ironherd_api::names::annotation as key;

use super::{Plan, RequestDraft, trigger};
use crate::Observed;
use crate::binding::{self, OUR_MARK, consumer, in_maintenance, names, provider_id};
use crate::draft::later;
use crate::flow::{Flow, Stall, stall};
use crate::kind::Kind;
use crate::observed::{WorkloadCluster, annotation, beside, find, is_deleting, name};

pub(super) struct Patient<'a> {
    pub(super) owner: &'a Machine,
    pub(super) host: Option<&'a HetznerBareMetalHost>,
    machine: Option<&'a HetznerBareMetalMachine>,
}

pub(super) enum Case<'a> {
    /// No reboot can help, and the host is not at fault. The text completes "because".
    Blameless(&'static str),
    Running(Server<'a>),
}

/// A server that has been provisioned.
pub(super) struct Server<'a> {
    pub(super) machine: &'a HetznerBareMetalMachine,
    pub(super) host: &'a HetznerBareMetalHost,
    pub(super) cluster: WorkloadCluster<'a>,
}

impl<'a> Patient<'a> {
    pub(super) fn find(seen: &'a Observed, owner: Option<&'a Machine>) -> Flow<Self> {
        let Some(owner) = owner else {
            return stall(reason::WAITING_FOR_OWNER, "No Machine owns this request.");
        };
        let reference = &owner.spec.infrastructure_ref;
        if reference.kind != "HetznerBareMetalMachine" {
            let message =
                "The Machine is not a dedicated server. Check the health check's selector.";
            return stall(reason::UNSUPPORTED, message);
        }
        let machine = find(&seen.machines, owner, &reference.name);
        let host = machine.and_then(|machine| {
            let mut hosts = beside(&seen.hosts, owner);
            hosts.find(|host| consumer(host) == Some(name(machine)) && names(machine, host))
        });
        if is_deleting(owner) || machine.is_some_and(is_deleting) {
            return stall(reason::DELETING, "The Machine is being deleted.");
        }
        let pauses = [
            annotation(owner, key::PAUSED),
            machine.and_then(|machine| annotation(machine, key::PAUSED)),
            host.and_then(|host| annotation(host, key::PAUSED)),
        ];
        if pauses.iter().any(Option::is_some) {
            return stall(reason::PAUSED, "The Machine, or its machine or host, is paused.");
        }
        Ok(Self { owner, machine, host })
    }

    pub(super) fn node_name(&self) -> Option<&'a str> {
        let node = self.owner.status.as_ref()?.node_ref.as_ref()?;
        Some(node.name.as_str()).filter(|name| !name.is_empty())
    }

    /// Stalls while the machine is still on its way.
    pub(super) fn case(&self, request: &RequestDraft<'a>, plan: &Plan<'_>) -> Flow<Case<'a>> {
        let (Some(machine), Some(host)) = (self.machine, self.host) else {
            return Ok(Case::Blameless("it has no host"));
        };
        if in_maintenance(host) {
            return Ok(Case::Blameless("its host is in maintenance"));
        }
        if host.status.as_ref().is_some_and(|status| status.failure.is_some())
            || annotation(self.owner, key::REMEDIATE_MACHINE) == Some(OUR_MARK)
        {
            return Ok(Case::Blameless("ironherd has given it up"));
        }
        // Nothing is installed yet, and the host would wait for its server for ever.
        if binding::state(host) == Some(ProvisioningState::Preparing)
            && host.condition(READY).is_some_and(|ready| ready.reason == reason::SERVER_NOT_FOUND)
        {
            return Ok(Case::Blameless("Robot no longer knows its server"));
        }
        if binding::state(host) != Some(ProvisioningState::Provisioned)
            || provider_id(machine).is_none()
        {
            let message = "The machine is being provisioned, which has deadlines of its own.";
            return stall(reason::WAITING_FOR_PROVISIONING, message);
        }
        // A start-up timeout that has fired during the install stays, and says nothing of the Node.
        let provisioned = host.condition(PROVISION_SUCCEEDED).map(|it| it.last_transition_time.0);
        let provisioned = provisioned.filter(|time| request.created() <= *time);
        let grace = plan.timeout.max(request.settings.boot_timeout);
        let readings = trigger::readings(request, self.owner);
        let is_about_startup = readings.iter().any(|it| it.reason == trigger::STARTUP_TIMEOUT);
        if let Some(until) = provisioned.map(|time| later(time, grace))
            && request.now < until
            && (is_about_startup || self.node_name().is_none())
        {
            let message =
                format!("The install has just ended. Its Node has until {until} to be Ready.");
            return Err(Stall::new(reason::WAITING_FOR_PROVISIONING, message).until(until).into());
        }
        match request.seen.cluster_of(machine) {
            Some(cluster) => Ok(Case::Running(Server { machine, host, cluster })),
            None => stall(reason::CLUSTER_NOT_FOUND, "The machine's cluster is missing."),
        }
    }
}

impl Server<'_> {
    pub(super) fn is_cooling_down(&self, request: &mut RequestDraft<'_>, plan: &Plan<'_>) -> bool {
        let Some(status) = &self.machine.status else { return false };
        // The machine may not have noticed yet that the last request was withdrawn.
        let has_just_healed =
            status.rebooted_by.is_some() && status.rebooted_by != request.before.metadata.uid;
        let healed = status.last_remediated_at.as_ref().map(|time| time.0);
        let ends = healed.map(|healed| later(healed, plan.cooldown));
        request.status().retry_count == 0
            && plan.cooldown.is_positive()
            && (has_just_healed || ends.is_some_and(|ends| request.created() < ends))
    }
}
