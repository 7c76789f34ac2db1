//! Removes ironherd's finalizer from the Secrets from which CAPH would never remove it.

use anyhow::{Context, Result};
use ironherd_api::cluster::HetznerCluster;
use ironherd_api::names::Finalizer;
use ironherd_core::Observed;
use k8s_openapi::api::core::v1::Secret;
use kube::api::{ListParams, PartialObjectMeta, Patch, PatchParams};
use kube::core::Status;
use kube::{Api, ResourceExt};
use serde_json::json;

use super::path;
use crate::kubernetes::{FIELD_MANAGER, Kubernetes, ask, has_status};
use crate::output;

pub(super) type HeldSecret = PartialObjectMeta<Secret>;

/// Finds the Secrets that have the finalizer and that no HetznerCluster references, such as OS SSH
/// keys. CAPH itself removes the finalizer from the referenced ones.
pub(super) async fn to_release(
    kubernetes: &Kubernetes,
    seen: &Observed,
) -> Result<Vec<HeldSecret>> {
    let api: Api<Secret> = match &kubernetes.chosen_namespace {
        Some(namespace) => Api::namespaced(kubernetes.client.clone(), namespace),
        None => Api::all(kubernetes.client.clone()),
    };
    let mut secrets = match ask(api.list_metadata(&ListParams::default())).await {
        Err(error) if has_status(&error, Status::is_forbidden) => {
            let finalizer = Finalizer::SECRET.name;
            output::warn(format_args!(
                "remove the finalizer {finalizer} from your OS keys: {error:#}"
            ));
            Vec::new()
        }
        listed => listed.context("cannot list the Secrets")?.items,
    };
    secrets.retain(|secret| {
        secret.finalizers().iter().any(|it| it == Finalizer::SECRET.name)
            && !seen.hetzner_clusters.iter().any(|cluster| names(cluster, secret))
    });
    Ok(secrets)
}

fn names(cluster: &HetznerCluster, secret: &HeldSecret) -> bool {
    let keys = cluster.spec.ssh_keys.as_ref();
    let rescue_key = keys.and_then(|keys| Some(&keys.robot_rescue_secret_ref.as_ref()?.name));
    let name = secret.name_any();
    cluster.namespace() == secret.namespace()
        && (cluster.spec.hetzner_secret_ref.name == name || rescue_key == Some(&name))
}

pub(super) async fn release(
    kubernetes: &Kubernetes,
    secret: &HeldSecret,
    dry_run: bool,
) -> Result<()> {
    let others: Vec<_> =
        secret.finalizers().iter().filter(|it| *it != Finalizer::SECRET.name).collect();
    let patch = Patch::Merge(
        json!({"metadata": {"resourceVersion": secret.resource_version(), "finalizers": others}}),
    );
    let params =
        PatchParams { dry_run, field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
    let api = Api::<Secret>::namespaced(
        kubernetes.client.clone(),
        &secret.namespace().unwrap_or_default(),
    );
    let written = ask(api.patch_metadata(&secret.name_any(), &params, &patch)).await;
    written.map(drop).with_context(|| format!("cannot write Secret {}", path(secret)))
}
