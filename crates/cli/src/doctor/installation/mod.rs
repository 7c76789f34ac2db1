//! Checks Cluster API, the CRDs, the webhooks and leader election.

mod cluster_api;
mod controller;
mod crds;
mod leader;
mod webhook;

use std::collections::BTreeSet;
use std::fmt::Debug;

use anyhow::{Error, Result};
use kube::Api;
use kube::api::ListParams;

use super::findings::Findings;
use super::version::Versions;
use crate::kubernetes::{Kind, Kubernetes, ask, has_status};

/// The default namespaces of ironherd and CAPH.
const OWN_NAMESPACE: &str = "ironherd-system";
const CAPH_NAMESPACE: &str = "caph-system";

pub(super) async fn check(kubernetes: &Kubernetes, versions: &mut Versions, findings: &Findings) {
    (versions.cluster_api, versions.operator, ..) = tokio::join!(
        cluster_api::check(kubernetes, findings),
        leader::check(kubernetes, findings),
        crds::check(kubernetes, findings),
        webhook::check(kubernetes, findings),
    );
}

/// Finds the objects of this name in all namespaces. If listing is forbidden, looks in the
/// operators' default namespaces and the current one, and also returns the Forbidden error. Fails
/// with that error if nothing is found there.
pub(super) async fn find_named<K: Kind + Clone + Debug>(
    kubernetes: &Kubernetes,
    name: &str,
) -> Result<(Vec<K>, Option<Error>)> {
    let named = ListParams::default().fields(&format!("metadata.name={name}"));
    let refusal = match ask(Api::<K>::all(kubernetes.client.clone()).list(&named)).await {
        Err(error) if has_status(&error, |status| status.is_forbidden()) => error,
        listed => return Ok((listed?.items, None)),
    };
    let mut found = Vec::new();
    for namespace in BTreeSet::from([OWN_NAMESPACE, CAPH_NAMESPACE, kubernetes.namespace()]) {
        let api = Api::<K>::namespaced(kubernetes.client.clone(), namespace);
        found.extend(ask(api.get_opt(name)).await.ok().flatten());
    }
    if found.is_empty() { Err(refusal) } else { Ok((found, Some(refusal))) }
}
