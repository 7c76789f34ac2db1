//! Which requests for a kubelet's serving certificate are approved.
//!
//! Whoever holds such a certificate can pose as the addresses in it to anything that trusts the
//! cluster's CA. So a node gets one only for what the management cluster knows to be its own.

use std::collections::BTreeSet;

use super::pkcs10::{self, GROUP, USER_PREFIX, quote};
use super::{ClusterDraft, Workload, machines};
use crate::prelude::*;

pub(super) const SIGNER: &str = "kubernetes.io/kubelet-serving";

/// Older requests are denied. A kubelet that still wants a certificate has asked again by then.
const MAX_AGE: SignedDuration = SignedDuration::from_hours(1);
/// How many requests one reconcile answers.
const BATCH: usize = 50;

enum Decision {
    Approve,
    Deny(String),
    TooOld,
    /// Leave it pending until its machine is known, or until this time.
    Wait(Timestamp),
}

/// Approves or denies the pending requests. Returns `NotReady` if an answer cannot be written.
pub(super) fn answer(draft: &mut ClusterDraft<'_>, workload: &Workload<'_>) -> Flow {
    let mut requests: Vec<_> = workload.view.requests.iter().collect();
    // Start at a random one, so that requests whose answers are refused cannot fill every batch.
    draft.seen.rotate(&mut requests);
    let (mut answers, mut failure) = (0, None);
    for (request_name, request) in requests {
        let Some(node) = requesting_node(request) else { continue };
        if answers == BATCH {
            draft.requeue_at(later(draft.now, draft.settings.poll_interval));
            break;
        }
        let (approved, reason, message) = match decide(draft, name(workload.owner), node, request) {
            Decision::Wait(deadline) => {
                draft.requeue_at(deadline);
                continue;
            }
            // The reasons are CAPH's.
            Decision::Approve => (true, "CSRValidationSucceed", "It matches the machine.".into()),
            Decision::Deny(why) => (false, "CSRValidationFailed", why),
            Decision::TooOld => {
                let why = "It is over an hour old, as happens if no machine has the node's name.";
                (false, "CSRTooOld", why.into())
            }
        };
        let (request, version) = (request_name.clone(), request.version.clone());
        let verdict = Verdict { request, version, approved, reason, message };
        answers += 1;
        match workload.write(draft, WorkloadCall::Answer(verdict.clone()))? {
            Ok(()) => announce(draft, node, &verdict),
            // It has changed or gone, which the watch is about to show.
            Err(Fault::Conflict) => {}
            Err(fault @ Fault::Refused(_)) => failure = Some(fault),
            // Stop here: the next request would run into the same error.
            Err(fault) => return Err(answer_failed(draft, &fault).into()),
        }
    }
    failure.map_or(Ok(()), |fault| Err(answer_failed(draft, &fault).into()))
}

/// The node that has made the request, if it is for a kubelet's serving certificate.
fn requesting_node(request: &CertificateRequest) -> Option<&str> {
    request.user.strip_prefix(USER_PREFIX).filter(|_| request.signer == SIGNER)
}

/// Decides on one request. Cheap checks come first, so a pending request costs no signature check.
fn decide(
    draft: &ClusterDraft<'_>,
    cluster: &str,
    node: &str,
    request: &CertificateRequest,
) -> Decision {
    let deadline = later(request.created, MAX_AGE);
    if let Err(why) = check_envelope(request) {
        return Decision::Deny(why);
    } else if draft.now >= deadline {
        return Decision::TooOld;
    }
    let Some(machines) = machines::addresses_of(draft.seen, draft.before, cluster, node) else {
        return Decision::Wait(deadline);
    };
    let wanted = match pkcs10::requested_addresses(&request.pem, node) {
        Ok(addresses) => addresses,
        Err(why) => return Decision::Deny(why),
    };
    // All addresses must be those of one machine, even if several machines match the node's name.
    let foreign = machines.iter().map(|own| wanted.difference(own).next());
    match foreign.min().flatten() {
        None => Decision::Approve,
        Some(address) => Decision::Deny(format!(
            "The address {address} is not the machine's. If it is a dedicated server's, list it in \
             the host's spec.additionalAddresses."
        )),
    }
}

fn check_envelope(request: &CertificateRequest) -> Result<(), String> {
    if request.pem.len() > CertificateRequest::MAX_BYTES {
        return Err(format!("It is over {} bytes long.", CertificateRequest::MAX_BYTES));
    }
    if !request.groups.iter().any(|group| group == GROUP) {
        return Err(format!("Its user is not in the group {GROUP}."));
    }
    // A kubelet asks for key encipherment only with an RSA key.
    let usages = request.usages.iter().map(String::as_str);
    let usages: BTreeSet<_> = usages.filter(|usage| *usage != "key encipherment").collect();
    if usages != ["digital signature", "server auth"].into() {
        let allowed = "digital signature, server auth and, if need be, key encipherment";
        return Err(format!("Its usages must be {allowed}."));
    }
    Ok(())
}

fn announce(draft: &mut ClusterDraft<'_>, node: &str, verdict: &Verdict) {
    let subject = format!("Request {} of node {}", quote(&verdict.request), quote(node));
    if verdict.approved {
        draft.event(reason::CERTIFICATE_APPROVED, format!("{subject} is approved."));
    } else {
        let message = format!("{subject} is denied. {}", verdict.message);
        draft.warn(&NotReady::new(reason::CERTIFICATE_DENIED, message));
    }
}

fn answer_failed(draft: &ClusterDraft<'_>, fault: &Fault) -> NotReady {
    let message = format!("A request for a certificate cannot be answered: {fault}.");
    draft.retry(reason::KUBERNETES_ERROR, message)
}
