use ironherd_api::host::HetznerBareMetalHost as Host;
use ironherd_api::names::{Finalizer, label};
use ironherd_core::lookup::left_out;
use k8s_openapi::api::core::v1::Node;
use kube::ResourceExt;
use serde_json::json;

use super::*;

fn host() -> Value {
    json!({
        "metadata": {
            "namespace": "a", "name": "rack-1", "resourceVersion": "7",
            "labels": {label::CLUSTER_NAME: "prod"}, "finalizers": [Finalizer::HOST.name],
        },
        "spec": {"serverID": 1, "consumerRef": {"name": "worker"}, "status": {"ipv4": "192.0.2.1"}},
        "status": {"provisioningState": "provisioned", "hardwareDetails": {"ramGB": 64}},
    })
}

fn with(pointer: &str, more: Value) -> Value {
    let (mut host, path) = (host(), pointer.split('/').skip(1));
    match (path.fold(&mut host, |it, key| &mut it[key]), more) {
        (Value::Array(list), Value::Array(more)) => drop(list.splice(..0, more)),
        (place, more) => json_patch::merge(place, &more),
    }
    host
}

fn many(item: Value) -> Value {
    vec![item; MOST_VALUES].into()
}

fn many_keys() -> Value {
    (0..MOST_VALUES).map(|n| (format!("k{n}"), "")).collect()
}

fn read<K: Resource + DeserializeOwned>(object: &Value) -> K {
    decode(&object.to_string()).unwrap().0.unwrap()
}

#[test]
fn whatever_is_huge_a_host_keeps_its_server_its_claim_and_its_finalizer() {
    let nested = |levels, inner| (0..levels).fold(inner, |inner, _| json!({"a": inner}));
    let tree =
        (0..3).fold(json!(1), |inner, _| (0..40).map(|n| (n.to_string(), inner.clone())).collect());
    for (pointer, more, field) in [
        ("/spec/status/junk", many(json!({"a": 1})), "spec.status"),
        ("/spec/status", many_keys(), "spec.status"),
        ("/spec/status", nested(200, json!(1)), "spec.status"),
        ("/spec/status", nested(20, many(json!(0))), "spec.status"),
        ("/spec/status", tree, "spec.status"),
        ("/spec/rootDeviceHints/raid/wwn", many(json!("0x1")), "spec.rootDeviceHints"),
        ("/status/hardwareDetails/nics", many(json!({})), "status.hardwareDetails"),
        ("/metadata/labels", many_keys(), "metadata.labels"),
        ("/metadata/annotations", many_keys(), "metadata.annotations"),
        ("/metadata/finalizers", many(json!("example.com/a")), "metadata.finalizers"),
    ] {
        let host: Host = read(&with(pointer, more));
        assert_eq!(left_out(&host).collect::<Vec<_>>(), [field]);
        assert!(weigh(&json!(host).to_string(), usize::MAX) < MOST_VALUES + 100, "{field}");
        assert_eq!((host.spec.server_id, ironherd_core::consumer(&host)), (1, Some("worker")));
        assert_eq!(host.labels()[label::CLUSTER_NAME], "prod");
        assert_eq!(host.finalizers(), [Finalizer::HOST.name]);
        assert_eq!(json!(host.status)["provisioningState"], "provisioned");
    }
}

#[test]
fn managed_fields_do_not_count() {
    let fields = with("/metadata/managedFields", json!([{"fieldsV1": many_keys()}]));
    assert_eq!(read::<Host>(&fields), serde_json::from_value(host()).unwrap());
}

#[test]
fn the_largest_real_host_is_whole() {
    let disk = json!({
        "name": "sda", "wwn": "0x1", "serialNumber": "1", "sizeBytes": 1, "sizeGB": 1,
        "vendor": "a", "model": "a", "hctl": "a", "rota": true, "transport": "sata",
    });
    let nic = json!({"name": "a", "model": "a", "mac": "a", "ip": "a", "speedMbps": 1});
    let hardware = json!({"storage": vec![disk; 256], "nics": vec![nic; 256]});
    let mut host = with("/status/hardwareDetails", hardware.clone());
    host["spec"]["status"]["hardwareDetails"] = hardware;
    assert_eq!(Abridged::new(&host.to_string()).unwrap().left_out, BTreeSet::new());
}

#[test]
fn a_node_with_endless_conditions_is_still_ready() {
    let mut conditions = vec![json!({"type": "Other", "status": "False"}); MOST_VALUES];
    conditions.push(json!({"type": "Ready", "status": "True"}));
    let node: Node = read(&json!({"metadata": {}, "status": {"conditions": conditions}}));
    assert_eq!(json!(node.status)["conditions"], json!([{"type": "Ready", "status": "True"}]));
}

#[test]
fn an_unreadable_object_keeps_its_name() {
    let odd = decode::<Host>(&with("/spec/serverID", json!("one")).to_string()).unwrap();
    assert!(odd.0.is_err() && odd.name_any() == "rack-1");
}

#[test]
fn mutants_of_an_object() {
    let sample = with("/metadata/managedFields", json!([{"fieldsV1": {"f:é": {}}}]));
    ironherd_mutants::check(&[sample.to_string()], |bytes| {
        let text = String::from_utf8_lossy(bytes);
        let _ = decode::<Host>(&text);
        if let Ok((_, weight)) = fit(text.trim(), 80, &[], &mut BTreeSet::new()) {
            assert!(weight <= 80, "{text}");
        }
    });
}
