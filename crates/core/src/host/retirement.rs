//! Retires a host: because of an annotation, or because it fails to boot what other hosts boot.

use ironherd_api::host::{FailedBoots, ProvisioningState as State};
use md5::{Digest, Md5};

use super::{HostDraft, access, address, rescue_boot};
use crate::prelude::*;
use crate::rules::hosts::holders::provider_id;
use crate::rules::hosts::retirement::{NO_CAUSE, Retirement, is_retired, retire};
use crate::rules::secrets::Secret;

/// The key of the cause, in the Secret that remembers a retirement.
const CAUSE: &str = "cause";

/// The failed boots that retire a host. One slow or unlucky boot must not be enough.
const MAX_FAILED_BOOTS: i32 = 3;

/// Another machine proves that the image boots only if it is at most this much older than the first
/// failed one. The image behind the name may have changed since.
const SAME_ROLLOUT: SignedDuration = SignedDuration::from_mins(10);

/// Keeps the copies of a retirement in sync with its annotation: one in the status, and one in a
/// Secret that outlives the host object. Returns `Some` if the host must be saved first.
pub(super) fn sync_copies(host: &mut HostDraft<'_>) -> Flow<Option<Progress>> {
    let name = format!("ironherd-retired-{}", host.server());
    let cause = match Retirement::of(host.before) {
        Retirement::No => None,
        Retirement::Yes(cause) => {
            host.status_mut().retirement_cause = Some(cause.into());
            if host.secret(&name)?.is_none() {
                let call = KubernetesCall::KeepSecret(name, [(CAUSE, cause)].into_iter().collect());
                let _ = host.best_effort(|host| host.kubernetes::<()>(call))?;
            }
            return Ok(None);
        }
        Retirement::Lifted => {
            if let Some(data) = host.secret(&name)? {
                host.kubernetes::<()>(KubernetesCall::DeleteSecret(name, data.clone()))?;
            }
            // Save this while the record is still there, or a crash would look like a replace.
            return Ok(host.status_mut().retirement_cause.take().map(|_| Progress::Advanced));
        }
        Retirement::Dropped(cause) => Some(cause),
        // Without a cluster the host can be neither inspected nor claimed, so skip the Secret.
        Retirement::Unknown
            if is_deleting(host.before) || host.seen.workload_clusters(host.before).is_empty() =>
        {
            None
        }
        Retirement::Unknown => {
            host.secret(&name)?.map(|it| Secret::new(&name, it).text(CAUSE).unwrap_or(NO_CAUSE))
        }
    };
    Ok(cause.map(|cause| {
        retire(&mut host.object, cause, host.now);
        Progress::Advanced
    }))
}

/// Keeps a retired host out of the pool, with its disks as they are, until a person returns it.
pub(super) fn advance(host: &mut HostDraft<'_>) -> Flow<Progress> {
    if is_retired(host.before) {
        access::destroy(host)?;
        address::give_back_if_unused(host)?;
        return Err(notice(host).into());
    }
    // The server was repaired, so forget everything about its hardware.
    let status = host.status_mut();
    (status.hardware_details, status.failure, status.failed_boots) = (None, None, None);
    status.installation = None;
    host.object.spec.status = None;
    remove_annotation(&mut host.object, key::RETIREMENT_CAUSE);
    host.unset(HARDWARE_INSPECTED);
    host.unset(ROOT_DEVICE_HINTS_VALIDATED);
    host.set_state(None);
    Ok(Progress::Advanced)
}

pub(super) fn cancel_boot_and_enter(host: &mut HostDraft<'_>) -> Flow<Progress> {
    rescue_boot::cancel(host)?;
    Ok(enter(host))
}

/// Enters `retired`. It needs no effect, so the state is saved together with the end of a boot.
pub(super) fn enter(host: &mut HostDraft<'_>) -> Progress {
    let retired = notice(host);
    host.warn(&retired);
    host.enter(State::Retired, reason::RETIRED, retired.message);
    Progress::Advanced
}

fn notice(host: &HostDraft<'_>) -> NotReady {
    let cause = annotation(host.before, key::RETIREMENT_CAUSE).unwrap_or(NO_CAUSE);
    let (namespace, name, key) = (namespace(host.before), name(host.before), key::PERMANENT_ERROR);
    let message = format!(
        "The host is retired: {cause}. Once it is repaired, have it inspected and returned to the \
         pool: kubectl -n {namespace} annotate hbmh {name} {key}-"
    );
    NotReady::new(reason::RETIRED, message)
}

/// Counts an install whose system never came up.
pub(super) fn count_failed_boot(host: &mut HostDraft<'_>, machine: &HetznerBareMetalMachine) {
    let image = &machine.spec.install_image;
    let digest = hex::encode(Md5::digest(serde_json::to_vec(image).unwrap_or_default()));
    let fresh =
        FailedBoots::new(digest, machine.creation_timestamp().unwrap_or(api_time(host.now)));
    let streak = &mut host.status_mut().failed_boots;
    streak.take_if(|streak| streak.image_digest != fresh.image_digest);
    let streak = streak.get_or_insert(fresh);
    streak.count = streak.count.saturating_add(1);
    let (count, since) = (streak.count, streak.since.0);

    // Retire only if other hosts boot the image. A broken template must not empty the pool.
    let boots_elsewhere = in_namespace(&host.seen.machines, host.before).any(|other| {
        let created = other.metadata.creation_timestamp.as_ref();
        provider_id(other).is_some()
            && other.spec.install_image == *image
            && other.spec.ssh_spec == machine.spec.ssh_spec
            && group_of(other) == group_of(machine)
            && created.is_some_and(|created| since < later(created.0, SAME_ROLLOUT))
    });
    if count >= MAX_FAILED_BOOTS && boots_elsewhere {
        let cause = format!("it has failed {count} times to boot an image that other hosts boot");
        retire(&mut host.object, &cause, host.now);
    }
}

/// The labels shared by machines that have the same bootstrap data, apart from their tokens.
fn group_of(machine: &HetznerBareMetalMachine) -> [Option<&str>; 3] {
    [label::CLUSTER_NAME, label::CONTROL_PLANE, label::MACHINE_SET].map(|it| label_of(machine, it))
}
