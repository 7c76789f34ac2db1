//! Which Secrets a cluster uses, and the label and the finalizer that it puts on them.

use std::collections::BTreeSet;

use ironherd_api::machine::HetznerBareMetalMachineSpec;
use ironherd_api::names::Finalizer;
use k8s_openapi::api::core::v1::Secret;

use crate::prelude::*;

/// The Secrets that a cluster and these machines of it name.
pub(crate) fn named_by<'a>(
    cluster: &'a HetznerCluster,
    machines: impl Iterator<Item = &'a HetznerBareMetalMachine>,
) -> BTreeSet<&'a str> {
    let spec = &cluster.spec;
    let rescue_key = spec.ssh_keys.as_ref().and_then(|it| it.robot_rescue_secret_ref.as_ref());
    let own = rescue_key.map(|key| &*key.name).into_iter().chain([&*spec.hetzner_secret_ref.name]);
    own.chain(machines.filter_map(|it| os_key(&it.spec))).collect()
}

/// Adds the move label and the finalizer. Removes CAPH's owner reference, or the Secret would be
/// garbage collected with its cluster while free hosts still need it.
pub(crate) fn adopt(secret: &mut Secret) {
    make_movable(secret);
    remove_owners(secret, "HetznerCluster");
    // The API server refuses a new finalizer on an object that is being deleted.
    if !is_deleting(secret) && !is_held(secret) {
        secret.finalizers_mut().push(Finalizer::SECRET.name.into());
    }
}

pub(crate) fn os_key(spec: &HetznerBareMetalMachineSpec) -> Option<&str> {
    Some(&spec.ssh_spec.as_ref()?.secret_ref.name)
}

pub(crate) fn make_movable(secret: &mut Secret) {
    secret.labels_mut().entry(label::MOVE.into()).or_default();
}

pub(crate) fn is_held(secret: &impl Resource) -> bool {
    secret.finalizers().iter().any(|it| is_ours(it))
}

pub(crate) fn is_ours(finalizer: &str) -> bool {
    [Finalizer::SECRET.name, Finalizer::SECRET.deprecated].contains(&finalizer)
}
