//! The finalizer on the Secret with a host's rescue key.
//!
//! A foreground deletion of the host has the garbage collector delete that Secret at once, while an
//! install may still need it. The host removes both when it is done. This module covers the rest.

use ironherd_api::names::Finalizer;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;

use crate::prelude::*;
use crate::rules::hosts::holders::consumer;

/// The host that a Secret was made for, if it is such a Secret.
pub(crate) fn host_of(secret: &impl Resource) -> Option<&OwnerReference> {
    let mut owners = secret.owner_references().iter();
    owners.find(|owner| owner.kind == "HetznerBareMetalHost" && owner.controller == Some(true))
}

/// Whether [`step`] may have to add or to remove the finalizer.
pub(crate) fn is_unsettled(secret: &impl Resource) -> bool {
    is_deleting(secret) == secret.finalizers().iter().any(|it| it == Finalizer::SECRET.name)
}

/// Adds or removes the finalizer. `seen` must hold the host that `owner` names.
pub(crate) fn step(
    secret: &Secret,
    owner: &OwnerReference,
    seen: &Observed,
    settings: &Settings,
    now: Timestamp,
) -> Step<Secret> {
    let (mut object, mut next) = (secret.clone(), Next::Idle);
    let host = find(&seen.hosts, secret, &owner.name);
    let host = host.filter(|host| host.metadata.uid.as_ref() == Some(&owner.uid));
    match (host, &secret.metadata.deletion_timestamp) {
        // ironherd 0.1 has created this Secret without the finalizer.
        (Some(_), None) if is_unsettled(secret) => {
            object.finalizers_mut().push(Finalizer::SECRET.name.into());
        }
        (_, None) => {}
        (Some(host), Some(_)) if is_deleting(host) || consumer(host).is_some() => {}
        // The host's own deletion may not be in the cache yet.
        (Some(_), Some(since)) if now < later(since.0, settings.retry_interval()) => {
            next = Next::WakeAt(later(since.0, settings.retry_interval()));
        }
        (_, Some(_)) => object.finalizers_mut().retain(|it| it != Finalizer::SECRET.name),
    }
    Step::new(object, Vec::new(), next)
}
