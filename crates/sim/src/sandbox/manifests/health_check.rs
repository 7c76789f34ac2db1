//! The manifests of a MachineHealthCheck and its remediation template.

use std::time::Duration;

use serde_json::{Value, json};

use super::{Document, Manifests, Pool, Role, Servers};
use crate::sandbox::{
    Kind, Namespace,
    kind::{CLUSTER_NAME_LABEL, DEPLOYMENT_LABEL, NO_NEW_MACHINES},
};

/// The name of the check and the MachineSet for Machines that a test has created one by one.
const SINGLES: &str = "singles";

/// A MachineHealthCheck with its remediation template.
///
/// By default, it checks the Machines that a test has created one by one. A MachineSet adopts them,
/// and deletes one whose remediation has failed, but creates no replacement.
#[derive(Clone)]
#[must_use]
pub struct HealthCheck {
    name: String,
    /// The labels of the Machines, if they have an owner.
    selector: Option<Value>,
    template: Kind,
    strategy: Value,
    unhealthy: Vec<(String, String, Duration)>,
    max_unhealthy_percent: usize,
    startup_timeout: Duration,
}

impl HealthCheck {
    /// Requests remediation with this `strategy` as soon as `Ready` is `False` or `Unknown`.
    pub fn new(strategy: Value) -> Self {
        let this = Self {
            name: SINGLES.into(),
            selector: None,
            template: Kind::RemediationTemplate,
            strategy,
            unhealthy: Vec::new(),
            max_unhealthy_percent: 100,
            startup_timeout: Duration::from_mins(10),
        };
        let at_once = Duration::ZERO;
        this.unhealthy_if("Ready", "False", at_once).unhealthy_if("Ready", "Unknown", at_once)
    }

    /// Checks the Machines of the MachineDeployment `pool` instead, and uses `pool` as its name.
    pub fn of_pool(self, pool: &str) -> Self {
        Self { name: pool.into(), selector: Some(json!({DEPLOYMENT_LABEL: pool})), ..self }
    }

    /// Uses an HCloudRemediationTemplate, for cloud machines.
    pub fn in_cloud(self) -> Self {
        Self { template: Kind::CloudRemediationTemplate, ..self }
    }

    /// Adds an entry to `unhealthyNodeConditions`, or changes its timeout.
    pub fn unhealthy_if(mut self, type_: &str, status: &str, timeout: Duration) -> Self {
        self.unhealthy.retain(|known| known.0 != type_ || known.1 != status);
        self.unhealthy.push((type_.into(), status.into(), timeout));
        self
    }

    /// Sets `triggerIf.unhealthyLessThanOrEqualTo`, which is rounded down.
    pub fn up_to_percent(self, max_unhealthy_percent: usize) -> Self {
        Self { max_unhealthy_percent, ..self }
    }

    /// Sets `nodeStartupTimeoutSeconds`. Cluster API refuses less than 30.
    pub fn startup_timeout(self, startup_timeout: Duration) -> Self {
        Self { startup_timeout, ..self }
    }

    pub(in crate::sandbox) fn manifests<'a>(
        self,
        namespace: &'a Namespace,
        cluster: &str,
        ssh_port: u16,
    ) -> Manifests<'a> {
        let Self { name, selector, template, .. } = &self;
        let mut documents = if selector.is_none() { adopter(cluster, ssh_port) } else { vec![] };
        let conditions = self.unhealthy.iter().map(|(type_, status, timeout)| {
            json!({"type": type_, "status": status, "timeoutSeconds": timeout.as_secs()})
        });
        let version = template.resource().api_version;
        let check = json!({"spec": {
            "clusterName": cluster,
            "selector": {
                "matchLabels": selector.clone().unwrap_or(json!({CLUSTER_NAME_LABEL: cluster})),
            },
            "checks": {
                "nodeStartupTimeoutSeconds": self.startup_timeout.as_secs(),
                "unhealthyNodeConditions": Value::from_iter(conditions),
            },
            "remediation": {
                "templateRef": {"apiVersion": version, "kind": template.to_string(), "name": name},
                "triggerIf": {"unhealthyLessThanOrEqualTo": format!("{}%", self.max_unhealthy_percent)},
            },
        }});
        let request = json!({"spec": {"template": {"spec": {"strategy": self.strategy}}}});
        documents.push(Document::new(Role::Main, *template, name, request));
        documents.push(Document::new(Role::Owner, Kind::MachineHealthCheck, name, check));
        Manifests { namespace, documents: Ok(documents) }
    }
}

/// A MachineSet that adopts the cluster's Machines. Remediation needs an owner to delete a Machine.
fn adopter(cluster: &str, ssh_port: u16) -> Vec<Document> {
    let pool =
        Pool { name: SINGLES, cluster, servers: Servers::Dedicated, replicas: 100, ssh_port };
    let template = Document { role: Role::Other, ..pool.template() };
    let labels = json!({CLUSTER_NAME_LABEL: cluster});
    let bootstrap = json!({"spec": {"template": {"spec": {"format": "cloud-config"}}}});
    let set = json!({
        "metadata": {"annotations": {NO_NEW_MACHINES: "true"}},
        "spec": {
            "clusterName": cluster,
            "replicas": pool.replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {
                "clusterName": cluster,
                "bootstrap": {"configRef": Kind::KubeadmConfigTemplate.reference(SINGLES)},
                "infrastructureRef": template.kind.reference(SINGLES),
            }},
        },
    });
    vec![
        template,
        Document::new(Role::Other, Kind::KubeadmConfigTemplate, SINGLES, bootstrap),
        Document::new(Role::Other, Kind::MachineSet, SINGLES, set),
    ]
}
