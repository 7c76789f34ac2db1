//! Objects to start a test from. All are in the namespace `default`.
//!
//! A function that takes JSON panics if that does not fit the object's type.

use std::sync::Arc;

use ironherd_api::names;
use k8s_openapi::serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::Harness;
use crate::host;
use crate::prelude::*;

/// The time at which the virtual clock starts.
pub const START: Timestamp = Timestamp::constant(1_767_225_600, 0);
/// The `serverID` of every host.
pub const SERVER: u32 = 1;
/// The name of the machine, of its Machine and of its Node.
pub const MACHINE: &str = "worker";

/// An object of any kind with this name and spec.
pub fn object<K: DeserializeOwned>(name: &str, spec: Value) -> K {
    parse(manifest(name, spec))
}

/// The Cluster `prod` with its HetznerCluster, Robot login and kubeconfig.
pub fn surroundings() -> Observed {
    let login = [("hetzner-robot-user", "user"), ("hetzner-robot-password", "password")];
    let secrets = [("hetzner", &login[..]), ("prod-kubeconfig", &[("value", "unused")])];
    let secrets = secrets.map(|(name, data)| (name.into(), Some(data.iter().copied().collect())));
    let cluster = json!({"infrastructureRef": reference("HetznerCluster", "prod")});
    let hetzner = json!({"hetznerSecretRef": {"name": "hetzner"}});
    Observed {
        clusters: vec![Arc::new(object("prod", cluster))],
        hetzner_clusters: vec![Arc::new(object("prod", hetzner))],
        secrets: secrets.into(),
        ..Observed::default()
    }
}

/// A host that was just created, with a `serverID` and nothing else.
pub fn new_host() -> Harness<HetznerBareMetalHost> {
    Harness::new(host::step, object("host", json!({"serverID": SERVER})))
}

/// A new remediation with this strategy. Its machine runs on `seen.hosts[0]`, and has failed its
/// health check because its Node has `condition` with the status `True`.
pub fn remediation(strategy: Value, condition: &str) -> Harness<HetznerBareMetalRemediation> {
    let api = "cluster.x-k8s.io/v1beta2";
    let owner = json!([{"apiVersion": api, "kind": "Machine", "name": MACHINE, "uid": ""}]);
    let mut remediation = manifest(MACHINE, json!({"strategy": strategy}));
    remediation["metadata"]["ownerReferences"] = owner;
    let mut harness = Harness::new(crate::remediation::step, parse(remediation));

    let failed = json!({
        "type": "HealthCheckSucceeded", "status": "False", "reason": "UnhealthyNode",
        "lastTransitionTime": START,
        "message": format!("Condition {condition} on Node is reporting status True"),
    });
    let infra = reference("HetznerBareMetalMachine", MACHINE);
    let mut owner = manifest(MACHINE, json!({"clusterName": "prod", "infrastructureRef": infra}));
    owner["status"] = json!({"nodeRef": {"name": MACHINE}, "conditions": [failed]});
    let machine =
        json!({"providerID": format!("hrobot://{SERVER}"), "installImage": {"image": {}}});
    let mut host = manifest("host", json!({"serverID": SERVER, "consumerRef": {"name": MACHINE}}));
    host["status"] = json!({"provisioningState": "provisioned"});

    harness.seen.owners.push(Arc::new(parse(owner)));
    harness.seen.machines.push(Arc::new(object(MACHINE, machine)));
    harness.seen.hosts.push(Arc::new(parse(host)));
    harness.server.node.conditions.insert(condition.into(), ("True".into(), Some(START)));
    harness
}

fn manifest(name: &str, spec: Value) -> Value {
    let metadata = json!({"namespace": "default", "name": name, "creationTimestamp": START});
    json!({"metadata": metadata, "spec": spec})
}

fn reference(kind: &str, name: &str) -> Value {
    json!({"apiGroup": names::GROUP, "kind": kind, "name": name})
}

pub(super) fn parse<T: DeserializeOwned>(json: Value) -> T {
    serde_json::from_value(json).unwrap_or_else(|error| panic!("the fixture is not valid: {error}"))
}
