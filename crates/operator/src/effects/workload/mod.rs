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
use crate::json::StreamingClient;
use crate::kubernetes::{is_outdated, refused, with_timeout};
use crate::limiter::FairLimiter;
use crate::watch::Selection;

const SECRETS_NAMESPACE: &str = "kube-system";
const MANAGER: &str = "ironherd";

const AT_ONCE: usize = 128;
const AT_ONCE_IN_A_CLUSTER: usize = 4;
/// How long a call may queue. A timeout here is the operator's fault, not the cluster's.
const QUEUE_TIMEOUT: Duration = Duration::from_secs(60);
/// The memory limit for the names, provider IDs and conditions of a cluster's Nodes. 5,000 Nodes
/// take about 5 MiB.
const MAX_NODE_BYTES: usize = 16 << 20;
/// The estimated memory that a name or a condition takes in addition to its text.
const OVERHEAD_BYTES: usize = 160;

/// Makes calls to workload clusters. Each opens its own connection, since most clusters get no call
/// for days.
pub(super) struct Workloads {
    /// Limits concurrent calls per cluster, keyed by the hash of the kubeconfig.
    limiter: FairLimiter<u64>,
    hasher: RandomState,
}

impl Workloads {
    pub(super) fn new() -> Self {
        Self {
            limiter: FairLimiter::new(AT_ONCE, AT_ONCE_IN_A_CLUSTER),
            hasher: RandomState::new(),
        }
    }

    pub(super) async fn call(&self, kubeconfig: &Redacted<String>, what: &WorkloadCall) -> Outcome {
        let kubeconfig = kubeconfig.expose();
        let cluster = self.hasher.hash_one(kubeconfig);
        let outcome = self.limiter.run_within(QUEUE_TIMEOUT, cluster, call(kubeconfig, what)).await;
        outcome
            .ok_or_else(|| Fault::Own("too many calls to workload clusters are waiting".into()))?
    }
}

async fn call(kubeconfig: &str, call: &WorkloadCall) -> Outcome {
    let streaming = connect(kubeconfig).await?;
    let nodes = || Selection::new(streaming.clone(), None);
    let nodes = match call {
        WorkloadCall::ReadNode(name) => nodes().with("metadata.name", name),
        WorkloadCall::ListNodes => nodes(),
        WorkloadCall::WriteSecret(change) => {
            return guarded(write_secret(&streaming, change)).await;
        }
        WorkloadCall::Answer(verdict) => return guarded(answer(&streaming, verdict)).await,
        WorkloadCall::Follow(_) => {
            return Err(Fault::Own("only the workload controller can watch a cluster".into()));
        }
    };
    let refusal = |_| Fault::Refused("the workload cluster's API does not list Nodes".into());
    with_timeout(list_nodes(nodes)).await.map_err(refusal)?
}

/// Lists Nodes with a consistent read, because a cache could be stale after an outage.
async fn list_nodes(selection: Selection<Node>) -> Result<Outcome> {
    let (mut list, mut nodes, mut bytes) = (selection.list(), Vec::new(), 0);
    while let Some(node) = list.next().await? {
        let node = slim(node.0?);
        let conditions =
            node.conditions.iter().map(|(type_, (status, _))| type_.len() + status.len());
        let texts =
            conditions.chain([node.name.len(), node.provider_id.as_ref().map_or(0, String::len)]);
        bytes += texts.map(|length| length + OVERHEAD_BYTES).sum::<usize>();
        if bytes > MAX_NODE_BYTES {
            let why =
                format!("the workload cluster's Nodes have over {} MiB", MAX_NODE_BYTES >> 20);
            return Ok(Err(Fault::Refused(why)));
        }
        nodes.push(node);
    }
    Ok(Ok(Reply::Nodes(nodes)))
}

async fn guarded<T>(write: impl Future<Output = Result<T>>) -> Outcome {
    match with_timeout(write).await {
        Ok(_) => Ok(Reply::Done),
        Err(error) if refused(&error, |it| is_outdated(it) || it.is_already_exists()) => {
            Err(Fault::Conflict)
        }
        Err(error) => Err(fault(&error)),
    }
}

async fn write_secret(streaming: &StreamingClient, change: &SecretChange) -> Result<Secret> {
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
        return streaming
            .object(secrets.patch(&change.name, &patch_params(), &Patch::Merge(secret))?)
            .await;
    }
    let params = PostParams { field_manager: Some(MANAGER.into()), ..PostParams::default() };
    streaming.object(secrets.create(&params, serde_json::to_vec(&secret)?)?).await
}

async fn answer(
    streaming: &StreamingClient,
    verdict: &Verdict,
) -> Result<CertificateSigningRequest> {
    // The resource version keeps the verdict from applying to a newer request of the same name.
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
    streaming
        .object(requests.patch_subresource(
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
