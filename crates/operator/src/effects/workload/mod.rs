//! Calls to a workload cluster.

mod client;
mod connection;

use std::hash::{BuildHasher, RandomState};
use std::time::Duration;

use anyhow::Result;
use ironherd_api::Redacted;
use ironherd_core::effect::{self, Fault, Outcome, Reply, SecretChange, Verdict, WorkloadCall};
use k8s_openapi::ByteString;
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::core::v1::{Node, Secret};
use kube::api::{ObjectMeta, Patch, PatchParams, PostParams};
use kube::core::Request;
use kube::{Resource, ResourceExt};
use serde_json::json;

use self::client::{connect, fault};
pub(crate) use self::connection::Connection;
use crate::json::Wire;
use crate::kubernetes::{bounded, is_outdated, refused};
use crate::turns::Turns;
use crate::watch::Selection;

const SECRETS_NAMESPACE: &str = "kube-system";
const MANAGER: &str = "ironherd";

const AT_ONCE: usize = 128;
const AT_ONCE_IN_A_CLUSTER: usize = 4;
/// For a turn. A call that gets none says nothing about its cluster.
const PATIENCE: Duration = Duration::from_secs(60);
/// Of the names, provider IDs and conditions of a cluster's Nodes. 5,000 Nodes have about 5 MiB.
const MOST_NODE_BYTES: usize = 16 << 20;
/// About what a name or a condition takes beside its text.
const OVERHEAD_BYTES: usize = 160;

/// Each call makes a connection of its own, since most clusters get none for days.
pub(super) struct Workloads {
    /// By the hash of the kubeconfig.
    turns: Turns<u64>,
    hasher: RandomState,
}

impl Workloads {
    pub(super) fn new() -> Self {
        Self { turns: Turns::new(AT_ONCE, AT_ONCE_IN_A_CLUSTER), hasher: RandomState::new() }
    }

    pub(super) async fn call(&self, kubeconfig: &Redacted<String>, what: &WorkloadCall) -> Outcome {
        let kubeconfig = kubeconfig.expose();
        let cluster = self.hasher.hash_one(kubeconfig);
        let outcome = self.turns.run_within(PATIENCE, cluster, call(kubeconfig, what)).await;
        outcome
            .ok_or_else(|| Fault::Own("too many calls to workload clusters are waiting".into()))?
    }
}

async fn call(kubeconfig: &str, call: &WorkloadCall) -> Outcome {
    let wire = connect(kubeconfig).await?;
    let nodes = || Selection::new(wire.clone(), None);
    let nodes = match call {
        WorkloadCall::ReadNode(name) => nodes().with("metadata.name", name),
        WorkloadCall::ListNodes => nodes(),
        WorkloadCall::WriteSecret(change) => return guarded(write_secret(&wire, change)).await,
        WorkloadCall::Answer(verdict) => return guarded(answer(&wire, verdict)).await,
        WorkloadCall::Follow(_) => {
            return Err(Fault::Own("only the workload controller can watch a cluster".into()));
        }
    };
    let refusal = |_| Fault::Refused("the workload cluster's API does not list Nodes".into());
    bounded(list_nodes(nodes)).await.map_err(refusal)?
}

/// Past any cache, whose answer could be as old as an outage.
async fn list_nodes(selection: Selection<Node>) -> Result<Outcome> {
    let (mut list, mut nodes, mut bytes) = (selection.list(), Vec::new(), 0);
    while let Some(node) = list.next().await? {
        let node = slim(node.0?);
        let conditions =
            node.conditions.iter().map(|(type_, (status, _))| type_.len() + status.len());
        let texts =
            conditions.chain([node.name.len(), node.provider_id.as_ref().map_or(0, String::len)]);
        bytes += texts.map(|length| length + OVERHEAD_BYTES).sum::<usize>();
        if bytes > MOST_NODE_BYTES {
            let why =
                format!("the workload cluster's Nodes have over {} MiB", MOST_NODE_BYTES >> 20);
            return Ok(Err(Fault::Refused(why)));
        }
        nodes.push(node);
    }
    Ok(Ok(Reply::Nodes(nodes)))
}

async fn guarded<T>(write: impl Future<Output = Result<T>>) -> Outcome {
    match bounded(write).await {
        Ok(_) => Ok(Reply::Done),
        Err(error) if refused(&error, |it| is_outdated(it) || it.is_already_exists()) => {
            Err(Fault::Conflict)
        }
        Err(error) => Err(fault(&error)),
    }
}

async fn write_secret(wire: &Wire, change: &SecretChange) -> Result<Secret> {
    let values = change.data.expose().iter();
    let secret = Secret {
        metadata: ObjectMeta {
            name: Some(change.name.clone()),
            resource_version: change.version.clone(),
            ..ObjectMeta::default()
        },
        data: Some(values.map(|(key, value)| (key.clone(), ByteString(value.clone()))).collect()),
        ..Secret::default()
    };
    let secrets = Request::new(Secret::url_path(&(), Some(SECRETS_NAMESPACE)));
    if change.version.is_some() {
        return wire
            .object(secrets.patch(&change.name, &patch_params(), &Patch::Merge(secret))?)
            .await;
    }
    let params = PostParams { field_manager: Some(MANAGER.into()), ..PostParams::default() };
    wire.object(secrets.create(&params, serde_json::to_vec(&secret)?)?).await
}

async fn answer(wire: &Wire, verdict: &Verdict) -> Result<CertificateSigningRequest> {
    // The version keeps a verdict from another request that has taken the name.
    let patch = Patch::Merge(json!({
        "metadata": {"resourceVersion": verdict.version},
        "status": {"conditions": [{
            "type": if verdict.approved { "Approved" } else { "Denied" },
            "status": "True",
            "reason": verdict.reason,
            "message": verdict.message,
        }]},
    }));
    let requests = Request::new(CertificateSigningRequest::url_path(&(), None));
    wire.object(requests.patch_subresource(
        "approval",
        &verdict.request,
        &patch_params(),
        &patch,
    )?)
    .await
}

fn patch_params() -> PatchParams {
    PatchParams { field_manager: Some(MANAGER.into()), ..PatchParams::default() }
}

fn slim(node: Node) -> effect::Node {
    let name = node.name_any();
    let conditions = node.status.and_then(|status| status.conditions).into_iter().flatten();
    let conditions =
        conditions.map(|it| (it.type_, (it.status, it.last_transition_time.map(|since| since.0))));
    let mut slim = effect::Node::new(name, conditions.collect());
    slim.provider_id = node.spec.and_then(|spec| spec.provider_id);
    slim
}

#[cfg(test)]
mod tests;
