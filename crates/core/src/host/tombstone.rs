//! Remembering a retirement outside the host's annotations, which a replaced manifest loses.
//!
//! A person who ends a retirement removes one annotation. A replace removes the record too, and a
//! forced one the status, so a Secret that the host does not own holds the cause.

use ironherd_api::host::ProvisioningState as State;
use ironherd_api::names::annotation as key;

use super::HostDraft;
use super::retirement::NO_CAUSE;
use crate::effect::KubernetesCall;
use crate::flow::{Flow, Halt};
use crate::observed::{annotation, is_deleting};
use crate::record;
use crate::secrets::Secret;
use crate::standing::{is_retired, retire};

const CAUSE: &str = "cause";

pub(super) fn keep(host: &mut HostDraft<'_>) -> Flow {
    let name = format!("ironherd-retired-{}", host.server());
    if is_retired(host.before) {
        let cause = annotation(host.before, key::RETIREMENT_CAUSE).unwrap_or(NO_CAUSE);
        host.status().retirement_cause = Some(cause.into());
        if host.secret(&name)?.is_none() {
            let call = KubernetesCall::KeepSecret(name, [(CAUSE, cause)].into_iter().collect());
            let _ = host.tolerate(|host| host.kubernetes::<()>(call))?;
        }
        return Ok(());
    }

    let has_record = record::read(host.before).is_some();
    let cause = match host.status().retirement_cause.clone() {
        Some(_) if has_record => return forget(host, name),
        None if has_record && host.state() == Some(State::Retired) => return forget(host, name),
        None if has_record || host.state().is_some() || is_deleting(host.before) => None,
        // Without a cluster it can be neither inspected nor claimed.
        None if host.seen.workload_clusters(host.before).is_empty() => None,
        None => host
            .secret(&name)?
            .map(|it| Secret::new(&name, it).text(CAUSE).unwrap_or(NO_CAUSE).into()),
        known => known,
    };
    cause.map_or(Ok(()), |cause: String| {
        retire(&mut host.object, &cause, host.now);
        Err(Halt::Again)
    })
}

fn forget(host: &mut HostDraft<'_>, name: String) -> Flow {
    if let Some(data) = host.secret(&name)? {
        host.kubernetes::<()>(KubernetesCall::DeleteSecret(name, data.clone()))?;
    }
    // This is stored while the record is still there, or a crash would look like a replace.
    host.status().retirement_cause.take().map_or(Ok(()), |_| Err(Halt::Again))
}
