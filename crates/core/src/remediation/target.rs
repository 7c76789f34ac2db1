//! The objects that a remediation acts on, and whether their server can be rebooted.

use ironherd_api::host::phase::{Install, Phase};

use super::{created, trigger};
use crate::prelude::*;
use crate::rules::health_check::marks::{self, KEPT_NOTICE, OUR_MARK, is_kept_on_failure};
use crate::rules::health_check::remediation_record::Remediated;
use crate::rules::health_check::strategy::{Plan, Remediation};
use crate::rules::hosts::holders::{host_of, provider_id};
use crate::rules::hosts::{has_failed, in_maintenance, provisioned_at};
use crate::rules::identity::cloud_server_of;
use crate::rules::infra_machine;

pub(super) struct Target<'a> {
    pub(super) owner: &'a Machine,
    pub(super) plan: Plan<'a>,
    pub(super) host: Option<&'a HetznerBareMetalHost>,
    machine: Option<&'a HetznerBareMetalMachine>,
    pub(super) cloud_machine: Option<&'a HCloudMachine>,
}

pub(super) enum Case<'a> {
    /// No reboot can help, and the host is not at fault. The text completes "because".
    NotRebootable(&'static str),
    InMaintenance,
    Running(Server<'a>),
}

/// A server that has been provisioned.
pub(super) struct Server<'a> {
    pub(super) identity: Identity<'a>,
    pub(super) cluster: WorkloadCluster<'a>,
    pub(super) owner: &'a Machine,
    pub(super) plan: Plan<'a>,
}

#[derive(Clone, Copy)]
pub(super) enum Identity<'a> {
    Dedicated(&'a HetznerBareMetalMachine, &'a HetznerBareMetalHost),
    /// With the ID of its server.
    Cloud(&'a HCloudMachine, u64),
}

/// A provisioned server, or the text for [`Case::NotRebootable`].
type FoundServer<'a> = Flow<Result<Identity<'a>, &'static str>>;

const GIVEN_UP: &str = "its provisioning has failed";

impl<'a> Target<'a> {
    pub(super) fn find<R: Remediation>(remediation: &Draft<'a, R>, plan: Plan<'a>) -> Flow<Self> {
        let seen = remediation.seen;
        let Some(owner) = seen.owner_of(remediation.before) else {
            return not_ready(reason::WAITING_FOR_OWNER, "No Machine owns this remediation.");
        };
        let reference = &owner.spec.infrastructure_ref;
        let kind = reference.kind.as_str();
        if kind != R::MACHINE_KIND {
            let message = format!(
                "This kind of remediation is not for a {kind}. Check the health check's selector."
            );
            return not_ready(reason::UNSUPPORTED, message);
        }
        let (machine, cloud_machine) = match is_in_cloud(owner) {
            true => (None, find(&seen.cloud_machines, owner, &reference.name)),
            false => (find(&seen.machines, owner, &reference.name), None),
        };
        let host = machine.and_then(|machine| host_of(machine, seen));
        let infrastructure = machine.map(Resource::meta).or(cloud_machine.map(Resource::meta));
        if is_deleting(owner) || infrastructure.is_some_and(|it| it.deletion_timestamp.is_some()) {
            return not_ready(reason::DELETING, "The Machine is being deleted.");
        }
        let all = [Some(owner.meta()), infrastructure, host.map(Resource::meta)];
        let mut annotations = all.into_iter().filter_map(|it| it?.annotations.as_ref());
        if annotations.any(|it| it.contains_key(key::PAUSED)) {
            return not_ready(reason::PAUSED, "The Machine, or its machine or host, is paused.");
        }
        if let Some(why) = (machine.and_then(oversize::error))
            .or_else(|| cloud_machine.and_then(oversize::error))
            .or_else(|| host.and_then(oversize::error))
        {
            return Err(why.into());
        }
        if annotation(owner, key::SKIP_REMEDIATION).is_some_and(|value| value != OUR_MARK) {
            return not_ready(reason::PAUSED, "The Machine is annotated to skip remediation.");
        }
        Ok(Self { owner, plan, host, machine, cloud_machine })
    }

    /// Whether a move has created the machine, as a provider ID in its first generation shows. Its
    /// Machine has then lost its status, and may have a running Node without a `nodeRef`.
    pub(super) fn was_moved(&self) -> bool {
        let dedicated = self.machine.map(|it| (it.metadata.generation, &it.spec.provider_id));
        let cloud = self.cloud_machine.map(|it| (it.metadata.generation, &it.spec.provider_id));
        matches!(dedicated.or(cloud), Some((Some(1), id)) if non_blank(id).is_some())
    }

    /// Decides whether a reboot can help. Waits while the machine is being provisioned.
    pub(super) fn case(
        &self,
        remediation: &Draft<'a, impl Remediation>,
        has_had_node: bool,
    ) -> Flow<Case<'a>> {
        let Self { owner, plan, .. } = *self;
        if self.host.is_some_and(in_maintenance) {
            return Ok(Case::InMaintenance);
        }
        if (!has_had_node || self.has_failed()) && self.is_kept(remediation.seen) {
            return not_ready(reason::KEPT_ON_FAILURE, KEPT_NOTICE);
        }
        // Wait for the machine to count its failure and to annotate its Machine.
        if self.has_failed() && !has_annotation(owner, key::REMEDIATE_MACHINE) {
            return not_ready(reason::SAVING, "Waiting for the machine to report its failure.");
        } else if self.has_failed() {
            return Ok(Case::NotRebootable(GIVEN_UP));
        }
        let found =
            if is_in_cloud(owner) { self.cloud_server()? } else { self.dedicated_server()? };
        let (identity, provisioned) = match found {
            Ok(it @ Identity::Dedicated(_, host)) => (it, provisioned_at(host)),
            Ok(it @ Identity::Cloud(machine, _)) => {
                (it, infra_machine::provisioned_at(machine, SERVER_CREATED))
            }
            Err(why) => return Ok(Case::NotRebootable(why)),
        };
        // If the health check fired during the install, give the Node time to join. A move restarts
        // that timer, so skip this if the remediation has already seen a Node or sent a reboot.
        let is_past_install =
            trigger::names_a_node(remediation) || remediation.status().retry_count > 0;
        let provisioned =
            provisioned.filter(|time| created(remediation) < *time && !is_past_install);
        let grace = plan.timeout.max(remediation.settings.boot_timeout);
        if let Some(until) = provisioned.map(|time| later(time, grace))
            && remediation.now < until
        {
            let message =
                format!("The install has just ended. Its Node has until {until} to be Ready.");
            return wait_until(until, reason::WAITING_FOR_PROVISIONING, message);
        }
        match remediation.seen.cluster_named(owner, &owner.spec.cluster_name) {
            Some(cluster) => Ok(Case::Running(Server { identity, cluster, owner, plan })),
            None => not_ready(reason::CLUSTER_NOT_FOUND, "The machine's cluster is missing."),
        }
    }

    fn dedicated_server(&self) -> FoundServer<'a> {
        let (Some(machine), Some(host)) = (self.machine, self.host) else {
            if self.waits_for_host() {
                let message = "The machine has no host yet. Its conditions say why.";
                return not_ready(reason::WAITING_FOR_PROVISIONING, message);
            }
            return Ok(Err("it has no host"));
        };
        if self.is_marked() {
            let message = "The annotation remediate-machine is about to be removed.";
            return not_ready(reason::SAVING, message);
        }
        // Nothing is installed yet, and the host would wait for its server for ever.
        if matches!(Phase::of(host), Phase::Provisioning(Install::Preparing(_)))
            && host.has_reason(READY, reason::SERVER_NOT_FOUND)
        {
            return Ok(Err("Robot no longer knows its server"));
        }
        if Phase::of(host) != Phase::Provisioned || provider_id(machine).is_none() {
            let message = "The machine is not provisioned yet. Its conditions say why.";
            return not_ready(reason::WAITING_FOR_PROVISIONING, message);
        }
        Ok(Ok(Identity::Dedicated(machine, host)))
    }

    fn cloud_server(&self) -> FoundServer<'a> {
        let Some(machine) = self.cloud_machine else { return Ok(Err("it has no HCloudMachine")) };
        if self.is_marked() {
            return Ok(Err(GIVEN_UP));
        }
        // Wait instead of replacing it: a new machine would be blocked in the same way.
        let Some(id) = cloud_server_of(machine) else {
            let message = "The HCloudMachine is not provisioned yet. Its conditions say why.";
            return not_ready(reason::WAITING_FOR_PROVISIONING, message);
        };
        if machine.is_unknown(SERVER_CREATED) {
            let message = "The HCloudMachine is new, and waits for Hetzner Cloud to answer.";
            return not_ready(reason::WAITING_FOR_PROVISIONING, message);
        }
        Ok(Ok(Identity::Cloud(machine, id)))
    }

    /// Whether the machine only waits for a host, as a replacement would too. It is false for a bad
    /// spec or missing bootstrap data, which a replacement can have corrected.
    fn waits_for_host(&self) -> bool {
        let of_template = [reason::INVALID_SPEC, reason::WAITING_FOR_BOOTSTRAP_DATA];
        annotation(self.owner, key::REMEDIATE_MACHINE).is_none()
            && self.machine.is_some_and(|machine| {
                provider_id(machine).is_none()
                    && machine.condition(READY).is_none_or(|it| !of_template.contains(&&*it.reason))
            })
    }

    /// Whether `keep-on-failure` applies. A user's `remediate-machine` annotation overrules it.
    fn is_kept(&self, seen: &Observed) -> bool {
        let has_server = self.host.is_some() || self.cloud_machine.is_some();
        !marks::is_marked_by_user(self.owner)
            && has_server
            && (self.machine.is_some_and(|it| is_kept_on_failure(it, seen))
                || self.cloud_machine.is_some_and(|it| is_kept_on_failure(it, seen)))
    }

    fn has_failed(&self) -> bool {
        self.host.is_some_and(has_failed)
            || self.cloud_machine.is_some_and(|it| it.status().failure.is_some())
    }

    fn is_marked(&self) -> bool {
        annotation(self.owner, key::REMEDIATE_MACHINE) == Some(OUR_MARK)
    }
}

impl Server<'_> {
    pub(super) fn is_cooling_down(&self, remediation: &Draft<'_, impl Remediation>) -> bool {
        let history = match self.identity {
            Identity::Dedicated(machine, _) => machine.history(),
            Identity::Cloud(machine, _) => machine.history(),
        };
        // The machine may not have noticed yet that the last remediation was deleted.
        let has_just_healed =
            history.rebooted_by.is_some() && history.rebooted_by != remediation.before.meta().uid;
        let ends = history.last_remediated_at.map(|healed| later(healed.0, self.plan.cooldown));
        remediation.status().retry_count == 0
            && self.plan.cooldown.is_positive()
            && (has_just_healed || ends.is_some_and(|ends| created(remediation) < ends))
    }
}

fn is_in_cloud(owner: &Machine) -> bool {
    owner.spec.infrastructure_ref.kind == HCloudRemediation::MACHINE_KIND
}
