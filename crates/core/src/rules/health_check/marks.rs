//! Marks: the annotations that a machine sets on its Machine to steer the health check.
//!
//! Ours have the value `ironherd`, and are removed when their cause ends. A user's are left alone.

use crate::prelude::*;
use crate::rules::health_check::finding::failed_check;
use crate::rules::health_check::remediation_record::RemediationView;

pub(crate) const OUR_MARK: &str = "ironherd";

pub(crate) const KEPT_NOTICE: &str = "The server is kept as it is until the Machine is deleted, or \
    the annotation infrastructure.cluster.x-k8s.io/keep-on-failure is removed.";

/// What a machine wants of the health check.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Mark {
    None,
    /// `remediate-machine`: replace the Machine, for a fault that is not the host's.
    Replace,
    /// `skip-remediation`, set once the check has failed and no remediation can help. Otherwise the
    /// Machine counts towards the threshold, and the check stops at the first with a remediation.
    Skip,
}

/// Sets this mark and removes our other one. A Machine that is being deleted is left alone.
pub(crate) fn set(machine: &Draft<'_, impl Kind>, owner: &Machine, mark: Mark) -> Flow {
    let is_failing =
        failed_check(owner).is_some() || RemediationView::of(owner, machine.seen).is_some();
    let skips = mark == Mark::Skip && is_failing && !is_marked_by_user(owner);
    let wanted = [(key::REMEDIATE_MACHINE, mark == Mark::Replace), (key::SKIP_REMEDIATION, skips)];
    let is_wrong = |&(key, is_wanted): &(&str, bool)| match annotation(owner, key) {
        None => is_wanted,
        Some(value) => value == OUR_MARK && !is_wanted,
    };
    if is_deleting(owner) || !wanted.iter().any(is_wrong) {
        return Ok(());
    }
    machine.kubernetes(KubernetesCall::UpdateMachine(Update::new(owner, |owner| {
        for (key, is_wanted) in wanted.into_iter().filter(is_wrong) {
            match is_wanted {
                true => set_annotation(owner, key, OUR_MARK),
                false => remove_annotation(owner, key),
            }
        }
    })))
}

/// The mark for a provisioned machine: `Skip` if it has no Node and has `keep-on-failure`.
pub(crate) fn while_running(machine: &Draft<'_, impl Kind>, owner: &Machine) -> Mark {
    let is_kept = node_ref(owner).is_none() && is_kept_on_failure(machine.before, machine.seen);
    if is_kept { Mark::Skip } else { Mark::None }
}

/// The other Machines of the same MachineDeployment or control plane, which share a health check.
pub(crate) fn peers<'a>(
    owner: &'a Machine,
    seen: &'a Observed,
) -> impl Iterator<Item = &'a Machine> {
    fn pool(it: &Machine) -> (&str, bool, Option<&String>) {
        let labels = it.labels();
        let group = labels.get(label::MACHINE_DEPLOYMENT).or(labels.get(label::MACHINE_SET));
        (&it.spec.cluster_name, is_control_plane(it), group)
    }
    in_namespace(&seen.owners, owner).filter(move |other| {
        name(*other) != name(owner)
            && pool(other) == pool(owner)
            && annotation(*other, key::PAUSED).is_none()
            && annotation(*other, key::SKIP_REMEDIATION).is_none_or(|it| it == OUR_MARK)
    })
}

/// Whether the user wants the machine's server left as it is if it fails to join.
pub(crate) fn is_kept_on_failure(machine: &impl Resource, seen: &Observed) -> bool {
    is_on(machine, key::KEEP_ON_FAILURE)
        || seen.cluster_of(machine).is_some_and(|it| is_on(it.capi, key::KEEP_ON_FAILURE))
}

/// Whether a person, and not ironherd, has marked the Machine for replacement.
pub(crate) fn is_marked_by_user(owner: &Machine) -> bool {
    annotation(owner, key::REMEDIATE_MACHINE).is_some_and(|value| value != OUR_MARK)
}

/// Like [`set`], but a failure only schedules a retry.
pub(crate) fn try_set(machine: &mut Draft<'_, impl Kind>, owner: &Machine, mark: Mark) -> Flow {
    machine.best_effort(|machine| set(machine, owner, mark)).map(drop)
}
