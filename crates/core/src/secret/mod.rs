//! The metadata of users' Secrets: a label for `clusterctl move`, and a finalizer that keeps
//! credentials and keys until the last object that needs them has gone.
//!
//! A cluster adds both. The Secret's own lifecycle removes the finalizer, so that this works even
//! if those objects were deleted by force.

pub(crate) mod rescue_key;

use std::iter;

use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;

use crate::prelude::*;
use crate::rules::secret_metadata::{is_held, is_ours, named_by, os_key};

/// Whether a Secret has anything that its lifecycle may have to change.
pub fn has_lifecycle(secret: &impl Resource) -> bool {
    match rescue_key::host_of(secret) {
        Some(_) => rescue_key::is_unsettled(secret),
        None => is_held(secret) || is_stray_bootstrap_data(secret),
    }
}

/// Decides what happens next to the metadata of a Secret.
///
/// If it has our finalizer, `seen` must hold the clusters of its namespace and, unless one of them
/// names it, the machines and hosts there.
pub(crate) fn step(
    secret: &Secret,
    seen: &Observed,
    settings: &Settings,
    now: Timestamp,
) -> Step<Secret> {
    let (mut object, mut next) = (secret.clone(), Next::Idle);
    if seen.namespace_skipped {
        return Step::new(object, Vec::new(), next);
    } else if let Some(host) = rescue_key::host_of(secret) {
        return rescue_key::step(secret, host, seen, settings, now);
    }
    if is_stray_bootstrap_data(secret) {
        object.owner_references_mut().retain(|owner| !is_caphs_host(owner));
    }
    match hold(secret, seen, settings) {
        Hold::Yes => {}
        Hold::Until(end) if now < end => next = Next::WakeAt(end),
        _ => object.metadata.finalizers.iter_mut().for_each(|all| all.retain(|it| !is_ours(it))),
    }
    Step::new(object, Vec::new(), next)
}

/// Whether a Secret keeps its finalizer.
enum Hold {
    Yes,
    Until(Timestamp),
    No,
}

/// How long to keep the finalizer. A Secret deleted on its own is released, so it can be recreated.
fn hold(secret: &Secret, seen: &Observed, settings: &Settings) -> Hold {
    let own_name = name(secret);
    let clusters = || in_namespace(&seen.hetzner_clusters, secret);
    // A host needs the login to take its temporary key out of Robot, even after its cluster.
    let mut boots =
        in_namespace(&seen.hosts, secret).filter_map(|it| it.status().rescue_boot.as_ref());
    let is_login = clusters().any(|it| it.spec.hetzner_secret_ref.name == own_name)
        || boots.any(|boot| boot.credentials.name == own_name);
    let is_used = is_login
        || clusters().any(|it| named_by(it, iter::empty()).contains(own_name))
        || in_namespace(&seen.machines, secret).any(|it| os_key(&it.spec) == Some(own_name));
    let is_teardown = seen.namespace_terminating
        || clusters().any(is_deleting)
        || in_namespace(&seen.clusters, secret).any(is_deleting);
    match &secret.metadata.deletion_timestamp {
        _ if !is_used => Hold::No,
        None => Hold::Yes,
        Some(_) if is_teardown => Hold::Yes,
        // Wait: `kubectl delete -f` may delete the cluster next, whose cleanup needs this Secret.
        Some(since) if is_login => Hold::Until(later(since.0, settings.retry_interval())),
        Some(_) => Hold::No,
    }
}

/// Whether CAPH has added a host as an owner of bootstrap data, which then outlives its Machine.
fn is_stray_bootstrap_data(secret: &impl Resource) -> bool {
    let owners = secret.owner_references();
    owners.iter().any(is_caphs_host) && !owners.iter().all(is_caphs_host)
}

/// Whether CAPH has added this host as an owner. ironherd only adds it as the controller.
fn is_caphs_host(owner: &OwnerReference) -> bool {
    owner.kind == "HetznerBareMetalHost" && owner.controller != Some(true)
}
