//! Leaving the pool: by an annotation, or for failing to boot what other hosts boot.

use ironherd_api::conditions::{HARDWARE_INSPECTED, ROOT_DEVICE_HINTS_VALIDATED, reason};
use ironherd_api::host::{FailedBoots, ProvisioningState as State};
use ironherd_api::machine::HetznerBareMetalMachine;
use ironherd_api::names::{annotation as key, label};
use jiff::SignedDuration;
use kube::ResourceExt;
use md5::{Digest, Md5};

use super::{HostDraft, access, rescue_boot};
use crate::binding::provider_id;
use crate::draft::{later, stored};
use crate::flow::{Flow, Halt, Stall};
use crate::observed::{annotation, beside, name, namespace};
use crate::standing::retire;

pub(super) const NO_CAUSE: &str = "it is annotated so";

/// One slow or unlucky boot must not cost a server.
const MAX_FAILED_BOOTS: i32 = 3;

/// A machine that is older than the first failed one by more than this proves nothing: what is
/// behind the image's name may have changed since.
const SAME_ROLLOUT: SignedDuration = SignedDuration::from_mins(10);

/// Keeps a free host out of the pool. Its disks stay as they are.
pub(super) fn rest(host: &mut HostDraft<'_>) -> Flow {
    if host.state() != Some(State::Retired) {
        rescue_boot::abandon(host)?;
        return Err(begin(host));
    }
    access::destroy(host)?;
    Err(notice(host).into())
}

/// It asks for no effect, so the state is stored together with the end of the boot before it.
pub(super) fn begin(host: &mut HostDraft<'_>) -> Halt {
    let retired = notice(host);
    host.warn(&retired);
    host.set_state(Some(State::Retired));
    host.report(&retired);
    Halt::Again
}

fn notice(host: &HostDraft<'_>) -> Stall {
    let cause = annotation(&host.object, key::RETIREMENT_CAUSE).unwrap_or(NO_CAUSE);
    let message = format!(
        "The host is retired: {cause}. Once it is repaired, have it inspected and returned to the \
         pool: kubectl -n {} annotate hbmh {} {}-",
        namespace(host.before),
        name(host.before),
        key::PERMANENT_ERROR
    );
    Stall::new(reason::RETIRED, message)
}

/// A person has removed the annotation. Nothing that was known of the hardware holds any more.
pub(super) fn end(host: &mut HostDraft<'_>) -> Flow {
    let status = host.status();
    (status.hardware_details, status.failure, status.failed_boots) = (None, None, None);
    status.installation = None;
    host.object.spec.status = None;
    host.drop_annotation(key::RETIREMENT_CAUSE);
    host.unset(HARDWARE_INSPECTED);
    host.unset(ROOT_DEVICE_HINTS_VALIDATED);
    host.set_state(None);
    Err(Halt::Again)
}

/// Counts an install whose system never came up.
pub(super) fn count_failed_boot(host: &mut HostDraft<'_>, machine: &HetznerBareMetalMachine) {
    let image = &machine.spec.install_image;
    let digest = Md5::digest(serde_json::to_vec(image).unwrap_or_default());
    let digest: String = digest.iter().map(|byte| format!("{byte:02x}")).collect();
    let fresh = FailedBoots::new(digest, machine.creation_timestamp().unwrap_or(stored(host.now)));
    let streak = &mut host.status().failed_boots;
    streak.take_if(|streak| streak.image_digest != fresh.image_digest);
    let streak = streak.get_or_insert(fresh);
    streak.count = streak.count.saturating_add(1);
    let (count, since) = (streak.count, streak.since.0);

    // A fault that all hosts share is the template's, and must not empty the pool.
    let boots_elsewhere = beside(&host.seen.machines, host.before).any(|other| {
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

/// Machines of one group have the same bootstrap data, apart from their tokens.
fn group_of(machine: &HetznerBareMetalMachine) -> [Option<&String>; 3] {
    [label::CLUSTER_NAME, label::CONTROL_PLANE, label::MACHINE_SET]
        .map(|key| machine.labels().get(key))
}
