//! A fixture for the workload controller: cluster `prod`, with the cloud machine `cloud-1` and the
//! bare-metal machine `metal-1` on server 101.

use std::collections::BTreeMap;
use std::sync::Arc;

use ironherd_core::effect::{
    CertificateRequest, Outcome, Reply, Verdict, WorkloadCall, WorkloadSecret, WorkloadView,
};
use ironherd_core::testing::Harness;
use ironherd_core::{Event, Next, Observed, SecretData, Settings, workload};
use jiff::Timestamp;
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::prelude::*;

pub(super) const CLOUD_IP: &str = "203.0.113.5";
pub(super) const METAL_IP: &str = "203.0.113.12";
pub(super) const SOURCE: [(&str, &str); 3] = [
    ("hcloud-token", "t0ken"),
    ("hetzner-robot-user", "#ws+user"),
    ("hetzner-robot-password", "hunter2"),
];

pub(super) struct Fixture {
    pub(super) cluster: Arc<HetznerCluster>,
    pub(super) seen: Observed,
    pub(super) settings: Settings,
    pub(super) now: Timestamp,
    /// The management cluster's Secrets.
    pub(super) secrets: BTreeMap<&'static str, SecretData>,
    pub(super) workload_view: WorkloadView,
    /// If set, watching the workload cluster returns this instead of `workload_view`.
    pub(super) watch_outcome: Option<Outcome>,
    /// If set, every write to the workload cluster fails with this fault.
    pub(super) refusal: Option<Fault>,
}

/// What one reconcile did.
#[derive(Debug)]
pub(super) struct Pass {
    pub(super) calls: Vec<WorkloadCall>,
    pub(super) events: Vec<Event>,
    pub(super) saves: usize,
    pub(super) next: Next,
}

impl Fixture {
    pub(super) fn new() -> Self {
        let ours = |name| json!({"name": name, "labels": {label::CLUSTER_NAME: "prod"}});
        let addresses = |ip| json!({"addresses": [{"type": "ExternalIP", "address": ip}]});
        let owner = json!({
            "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Cluster", "name": "prod", "uid": "1",
        });
        let mut seen = Observed::default();
        seen.clusters = vec![object(json!({"metadata": {"name": "prod"}, "spec": {}}))];
        seen.cloud_machines = vec![object(json!({
            "metadata": ours("cloud-1"),
            "spec": {"type": "cx23"},
            "status": addresses(CLOUD_IP),
        }))];
        seen.machines = vec![object(json!({
            "metadata": ours("metal-1"),
            "spec": {"providerID": "hrobot://101", "installImage": {"image": {}, "partitions": []}},
            "status": addresses(METAL_IP),
        }))];
        let chosen = json!({"metadata": {"annotations": {annotation::HOST: "default/rack-1"}}});
        patch(&mut seen.machines[0], chosen);
        seen.hosts =
            vec![object(json!({"metadata": {"name": "rack-1"}, "spec": {"serverID": 101}}))];
        Self {
            cluster: object(json!({
                "metadata": {"name": "prod-infra", "ownerReferences": [owner]},
                "spec": {
                    "hetznerSecretRef": {"name": "hetzner"},
                    "controlPlaneEndpoint": {"host": "203.0.113.1", "port": 443},
                },
            })),
            seen,
            settings: Settings::default(),
            now: "2026-01-01T00:00:00Z".parse().unwrap(),
            secrets: BTreeMap::from([
                ("hetzner", SOURCE.into_iter().collect()),
                ("prod-kubeconfig", [("value", "the kubeconfig")].into_iter().collect()),
            ]),
            workload_view: WorkloadView::default(),
            watch_outcome: None,
            refusal: None,
        }
    }

    pub(super) fn settled() -> Self {
        let mut fixture = Self::new();
        fixture.run();
        fixture
    }

    pub(super) fn run(&mut self) -> Pass {
        let mut test = Harness::new(workload::step, (*self.cluster).clone());
        (test.seen, test.settings, test.now) = (self.seen.clone(), self.settings.clone(), self.now);
        test.seen
            .secrets
            .extend(self.secrets.iter().map(|(name, data)| (name.to_string(), Some(data.clone()))));
        let mut calls = Vec::new();
        let wake_at = test.reconcile(|effect| {
            let Effect::Workload(kubeconfig, call) = effect else { panic!("{effect:?}") };
            assert_eq!(kubeconfig.expose(), "the kubeconfig");
            calls.push(call.clone());
            Some(self.perform(call))
        });
        self.cluster = Arc::new(test.object);
        Pass {
            calls,
            events: test.events,
            saves: test.saves,
            next: wake_at.map_or(Next::Idle, Next::WakeAt),
        }
    }

    fn perform(&mut self, call: &WorkloadCall) -> Outcome {
        match (call, &self.refusal) {
            (WorkloadCall::Follow(_), _) => {
                let view = Reply::WorkloadView(Some(Arc::new(self.workload_view.clone())));
                return self.watch_outcome.clone().unwrap_or(Ok(view));
            }
            (_, Some(fault)) => return Err(fault.clone()),
            (WorkloadCall::WriteSecret(change), _) => {
                let old = self.workload_view.secrets.remove(&change.name);
                assert_eq!(change.version.as_ref(), old.as_ref().map(|old| &old.version));
                let (version, old) = old.map(|old| (old.version, old.data)).unwrap_or_default();
                let data = old.expose().clone().into_iter().chain(change.data.expose().clone());
                let new = WorkloadSecret::new(version + "+", data.collect());
                self.workload_view.secrets.insert(change.name.clone(), new);
            }
            (WorkloadCall::Answer(verdict), _) => {
                let request = self.workload_view.requests.remove(&verdict.request).unwrap();
                assert_eq!(verdict.version, request.version);
            }
            _ => panic!("{call:?}"),
        }
        Ok(Reply::Done)
    }

    /// The HetznerCluster's condition as `<status> <reason>`, or an empty string if it is not set.
    pub(super) fn condition(&self, type_: &str) -> String {
        let mut conditions = self.cluster.status.iter().flat_map(|status| &status.conditions);
        let condition = conditions.find(|it| it.type_ == type_);
        condition.map(|it| format!("{} {}", it.status, it.reason)).unwrap_or_default()
    }

    /// Wraps a PKCS #10 request in the CSR that the node's kubelet would create now.
    pub(super) fn request(&self, node: &str, pem: impl Into<Vec<u8>>) -> CertificateRequest {
        let mut request = CertificateRequest::default();
        request.version = "7".into();
        request.created = self.now;
        request.signer = "kubernetes.io/kubelet-serving".into();
        request.user = format!("system:node:{node}");
        request.groups = vec!["system:nodes".into(), "system:authenticated".into()];
        request.usages = vec!["digital signature".into(), "server auth".into()];
        request.pem = pem.into();
        request
    }

    /// Submits a CSR and reconciles. Returns `approved`, `pending` or `denied: <message>`.
    pub(super) fn judge(&mut self, request: CertificateRequest) -> String {
        self.workload_view.requests = [("csr-1".into(), Arc::new(request))].into();
        match self.run().verdicts()[..] {
            [] => "pending".into(),
            [verdict] if verdict.approved => "approved".into(),
            [verdict] => format!("denied: {}", verdict.message),
            _ => panic!("it is answered twice"),
        }
    }

    /// Like [`Self::judge`], for a kubelet's CSR for its node name and the additional `names`.
    pub(super) fn judge_node(&mut self, node: &str, names: &[&str]) -> String {
        self.judge(self.request(node, pem(&content(node, names))))
    }
}

impl Pass {
    pub(super) fn verdicts(&self) -> Vec<&Verdict> {
        let verdicts = self.calls.iter().filter_map(|call| match call {
            WorkloadCall::Answer(verdict) => Some(verdict),
            _ => None,
        });
        verdicts.collect()
    }

    pub(super) fn writes(&self) -> usize {
        self.calls.iter().filter(|call| !matches!(call, WorkloadCall::Follow(_))).count()
    }

    pub(super) fn warnings(&self) -> Vec<&str> {
        self.events.iter().filter(|event| event.warning).map(|event| &*event.reason).collect()
    }
}

/// What a kubelet puts into its request.
pub(super) fn content(node: &str, names: &[&str]) -> CertificateParams {
    let names: Vec<_> = [node].iter().chain(names).map(|name| name.to_string()).collect();
    let mut content = CertificateParams::new(names).unwrap();
    content.distinguished_name = DistinguishedName::new();
    content.distinguished_name.push(DnType::OrganizationName, "system:nodes");
    content.distinguished_name.push(DnType::CommonName, format!("system:node:{node}"));
    content
}

pub(super) fn pem(content: &CertificateParams) -> String {
    content.serialize_request(&KeyPair::generate().unwrap()).unwrap().pem().unwrap()
}

pub(super) fn object<K: DeserializeOwned>(mut manifest: Value) -> Arc<K> {
    manifest["metadata"]["namespace"] = "default".into();
    Arc::new(serde_json::from_value(manifest).unwrap())
}

/// Applies a JSON merge patch.
pub(super) fn patch<K: Serialize + DeserializeOwned>(object: &mut Arc<K>, patch: Value) {
    let mut manifest = serde_json::to_value(&**object).unwrap();
    json_patch::merge(&mut manifest, &patch);
    *object = Arc::new(serde_json::from_value(manifest).unwrap());
}

#[track_caller]
pub(super) fn assert_judged(case: &str, judgement: &str, expected: &str) {
    let is_right = match expected {
        "approved" | "pending" => judgement == expected,
        why => judgement.starts_with("denied: ") && judgement.contains(why),
    };
    assert!(is_right, "{case}: {judgement:?}, but expected {expected:?}");
}
