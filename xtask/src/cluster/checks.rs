//! Checks a cluster's objects against the nodes that are really running.

use anyhow::{Context, Result, bail, ensure};
use serde_json::Value;

use super::datacenter::RunningNode;
use super::kubectl::{ensure_true, entries, name, text};

const HOST: &str = "HetznerBareMetalHost";

/// Checks that each running node has one Ready Node and Machine, with its server's provider ID.
pub(super) fn identities(
    running: &[RunningNode],
    nodes: &[Value],
    machines: &[Value],
) -> Result<()> {
    let counts = [running.len(), nodes.len(), machines.len()];
    ensure!(counts == [running.len(); 3], "running nodes, Nodes and Machines differ: {counts:?}");
    for real in running {
        let node = node_of(real, nodes)?;
        let has_id = |object: &Value| text(object, "/spec/providerID") == real.provider_id;
        ensure!(has_id(node), "Node {} is not {}", name(node), real.provider_id);
        let addresses = entries(node, "/status/addresses");
        let has_address = addresses.iter().any(|it| text(it, "/address") == real.address);
        ensure!(has_address, "Node {} lacks the address {}", name(node), real.address);
        ensure_true(node, "Ready")?;
        let is_uninitialized =
            |it| text(it, "/key") == "node.cloudprovider.kubernetes.io/uninitialized";
        let waits = entries(node, "/spec/taints").iter().any(is_uninitialized);
        ensure!(!waits, "Node {} waits for the cloud controller manager", name(node));

        let machine = machines.iter().find(|it| text(it, "/status/nodeRef/name") == name(node));
        let machine = machine.with_context(|| format!("Node {} has no Machine", name(node)))?;
        ensure!(has_id(machine), "Machine {} is not {}", name(machine), real.provider_id);
        ensure_true(machine, "Ready")?;
    }
    Ok(())
}

/// Finds a running node's Node by boot ID, which neither the operator nor the templates control.
pub(super) fn node_of<'a>(real: &RunningNode, nodes: &'a [Value]) -> Result<&'a Value> {
    let node = nodes.iter().find(|it| text(it, "/status/nodeInfo/bootID") == real.boot_id);
    node.with_context(|| format!("no Node reports from this boot of server {}", real.number))
}

pub(super) fn is_control_plane(node: &Value) -> bool {
    !node["metadata"]["labels"]["node-role.kubernetes.io/control-plane"].is_null()
}

/// Checks that etcd's members are exactly these Nodes, and that all are voting members.
pub(super) fn etcd_members(list: &Value, nodes: &[&str]) -> Result<()> {
    let members = entries(list, "/members");
    let voters = members.iter().filter(|it| it["isLearner"] != true);
    let voters = Vec::from_iter(voters.map(|it| text(it, "/name")));
    let is_whole = members.len() == nodes.len() && nodes.iter().all(|it| voters.contains(it));
    ensure!(is_whole, "it has {} members, of which {voters:?} vote", members.len());
    Ok(())
}

/// Checks that ironherd has approved a serving certificate for each Node, and has denied none.
pub(super) fn certificates(nodes: &[Value], requests: &[Value]) -> Result<()> {
    let serving =
        requests.iter().filter(|it| it["spec"]["signerName"] == "kubernetes.io/kubelet-serving");
    for request in serving.clone() {
        if let Ok(denial) = ensure_true(request, "Denied") {
            bail!("{} was denied: {}", name(request), text(denial, "/message"));
        }
    }
    for node in nodes {
        let user = format!("system:node:{}", name(node));
        let is_issued = serving.clone().filter(|it| text(it, "/spec/username") == user).any(|it| {
            ensure_true(it, "Approved").is_ok_and(|it| it["reason"] == "CSRValidationSucceed")
                && !text(it, "/status/certificate").is_empty()
        });
        ensure!(is_issued, "Node {} has no serving certificate", name(node));
    }
    Ok(())
}

/// Returns the object's kind and name if it should have been deleted with its Cluster. The user's
/// own objects, free hosts and their Secrets may remain.
pub(super) fn leftover(object: &Value) -> Option<String> {
    let kind = text(object, "/kind");
    let may_stay = match kind {
        HOST => {
            object["spec"]["consumerRef"].is_null()
                && matches!(text(object, "/status/provisioningState"), "available" | "retired")
        }
        // A free host waits in the rescue system, and keeps the SSH key for it.
        "Secret" if text(object, "/metadata/ownerReferences/0/kind") == HOST => {
            name(object).contains("-rescue-")
        }
        "Secret" if name(object).starts_with("ironherd-retired-") => true,
        "Secret" => matches!(name(object), "hcloud" | "robot-ssh"),
        // Cluster API makes the Cluster an owner of all other templates.
        _ => kind.ends_with("RemediationTemplate"),
    };
    (!may_stay).then(|| format!("{kind} {}", name(object)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn sound() -> Value {
        let ready = json!([{"type": "Ready", "status": "True"}]);
        json!({
            "node": {
                "metadata": {"name": "a"},
                "spec": {"providerID": "hrobot://1", "taints": [{"key": "other"}]},
                "status": {
                    "nodeInfo": {"bootID": "boot"},
                    "addresses": [{"address": "203.0.113.2"}],
                    "conditions": ready,
                },
            },
            "machine": {
                "spec": {"providerID": "hrobot://1"},
                "status": {"nodeRef": {"name": "a"}, "conditions": ready},
            },
            "request": {
                "spec": {"signerName": "kubernetes.io/kubelet-serving", "username": "system:node:a"},
                "status": {
                    "certificate": "issued",
                    "conditions": [{"type": "Approved", "status": "True", "reason": "CSRValidationSucceed"}],
                },
            },
        })
    }

    fn check(all: &Value) -> Result<()> {
        let running = RunningNode {
            number: 1,
            provider_id: "hrobot://1".into(),
            address: "203.0.113.2".into(),
            boot_id: "boot".into(),
        };
        let nodes = [all["node"].clone()];
        identities(&[running], &nodes, &[all["machine"].clone()])?;
        certificates(&nodes, &[all["request"].clone()])
    }

    #[test]
    fn each_wrong_value_fails_a_check() {
        check(&sound()).unwrap();
        for (pointer, wrong) in [
            ("/node/spec/providerID", "hrobot://2"),
            ("/node/spec/taints/0/key", "node.cloudprovider.kubernetes.io/uninitialized"),
            ("/node/status/nodeInfo/bootID", "an earlier boot"),
            ("/node/status/addresses/0/address", "203.0.113.3"),
            ("/node/status/conditions/0/status", "Unknown"),
            ("/machine/spec/providerID", "hcloud://1"),
            ("/machine/status/nodeRef/name", "b"),
            ("/machine/status/conditions/0/status", "False"),
            ("/request/spec/signerName", "kubernetes.io/kube-apiserver-client-kubelet"),
            ("/request/spec/username", "system:node:b"),
            ("/request/status/certificate", ""),
            ("/request/status/conditions/0/type", "Denied"),
            ("/request/status/conditions/0/reason", "KubectlApprove"),
        ] {
            let mut all = sound();
            *all.pointer_mut(pointer).unwrap() = json!(wrong);
            assert!(check(&all).is_err(), "{pointer}");
        }
    }

    #[test]
    fn only_free_hosts_and_the_users_own_objects_may_stay() {
        let host = |consumer, state| json!({"kind": HOST, "spec": {"consumerRef": consumer}, "status": {"provisioningState": state}});
        let secret = |name, owner| json!({"kind": "Secret", "metadata": {"name": name, "ownerReferences": [{"kind": owner}]}});
        for (object, may_stay) in [
            (host(Value::Null, "retired"), true),
            (host(Value::Null, "deprovisioning"), false),
            (host(json!({"name": "a"}), "available"), false),
            (secret("a-rescue-1", HOST), true),
            (secret("ironherd-retired-1", ""), true),
            (secret("a-bootstrap", HOST), false),
            (secret("a-kubeconfig", "KubeadmControlPlane"), false),
            (json!({"kind": "HCloudRemediationTemplate"}), true),
            (json!({"kind": "HCloudRemediation"}), false),
        ] {
            assert_eq!(leftover(&object).is_none(), may_stay, "{object}");
        }
    }

    #[test]
    fn etcd_is_whole_only_if_the_control_plane_and_nobody_else_votes() {
        let check = |members| etcd_members(&json!({"members": members}), &["a", "b"]);
        check(json!([{"name": "b"}, {"name": "a"}])).unwrap();
        for wrong in [
            json!([{"name": "a"}]),
            json!([{"name": "a"}, {"name": "c"}]),
            json!([{"name": "a"}, {"name": "b", "isLearner": true}]),
            json!([{"name": "a"}, {"name": "b"}, {"isLearner": true}]),
        ] {
            assert!(check(wrong.clone()).is_err(), "{wrong}");
        }
    }

    #[test]
    fn a_node_that_outlives_its_server_fails_the_check() {
        assert!(identities(&[], &[sound()["node"].clone()], &[]).is_err());
    }
}
