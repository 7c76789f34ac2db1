//! The validating webhook. Each case is a merge patch to a valid spec and the expected answer, with
//! the field that the denial or warning must name.

use std::sync::Arc;

use ironherd_core::admission::{Request, Verdict, review};

use self::Answer::{Admitted, Denied, Warned};
use crate::prelude::*;

const CLUSTER: &str = "HetznerCluster";
const HOST: &str = "HetznerBareMetalHost";
const MACHINE: &str = "HetznerBareMetalMachine";
const CLOUD: &str = "HCloudMachine";

#[derive(Clone, Copy, Debug)]
enum Answer {
    Admitted,
    Warned(&'static str),
    Denied(&'static str),
}

fn valid_spec(kind: &str) -> Value {
    let keys = json!({"name": "name", "publicKey": "public", "privateKey": "private"});
    match kind.trim_end_matches("Template") {
        CLUSTER => json!({
            "hetznerSecretRef": {},
            "controlPlaneRegions": ["fsn1"],
            "controlPlaneLoadBalancer": {"region": "fsn1"},
        }),
        HOST => json!({"serverID": 7}),
        MACHINE => json!({
            "sshSpec": {"secretRef": {"name": "key", "key": keys}},
            "installImage": {
                "image": {"name": "ubuntu", "url": "https://example.com/a.tar.gz"},
                "partitions": [
                    {"mount": "/boot", "fileSystem": "ext4", "size": "1G"},
                    {"mount": "/", "fileSystem": "ext4", "size": "all"},
                ],
            },
        }),
        CLOUD => json!({"type": "cx23", "imageName": "ubuntu-24.04"}),
        _ => json!({"strategy": {"timeout": "5m"}}),
    }
}

fn object(kind: &str, patches: &[&Value]) -> Value {
    let mut spec = valid_spec(kind);
    patches.iter().for_each(|patch| json_patch::merge(&mut spec, patch));
    let spec = if kind.ends_with("Template") { json!({"template": {"spec": spec}}) } else { spec };
    json!({"kind": kind, "metadata": {"namespace": "a", "name": "one"}, "spec": spec})
}

#[track_caller]
fn expect(request: &Request<'_>, answer: Answer) {
    let Verdict { denials, warnings, .. } = review(request);
    let fields = |sentences: &[String]| -> Vec<_> {
        sentences.iter().map(|it| it.split(' ').next().unwrap().to_owned()).collect()
    };
    let expected = match answer {
        Admitted => (vec![], vec![]),
        Warned(field) => (vec![], vec![format!("spec.{field}")]),
        Denied(field) => (vec![format!("spec.{field}")], vec![]),
    };
    let spec = &request.object["spec"];
    assert_eq!((fields(&denials), fields(&warnings)), expected, "{spec}: {denials:?} {warnings:?}");
}

#[track_caller]
fn creates(kind: &str, cases: &[(Value, Answer)]) {
    for (patch, answer) in cases {
        expect(&Request::new(&object(kind, &[patch])), *answer);
    }
}

#[track_caller]
fn updates(kind: &str, base: Value, cases: &[(Value, Answer)]) {
    let stored = object(kind, &[&base]);
    for (patch, answer) in cases {
        let new = object(kind, &[&base, patch]);
        let mut request = Request::new(&new);
        request.stored = Some(&stored);
        expect(&request, *answer);
    }
}

fn balancer(patch: Value) -> Value {
    json!({"controlPlaneLoadBalancer": patch})
}

fn regions(names: &[&str]) -> Value {
    json!({"controlPlaneRegions": names})
}

fn install(patch: Value) -> Value {
    json!({"installImage": patch})
}

#[test]
fn a_new_cluster() {
    let dedicated = |endpoint: Value| {
        json!({
            "controlPlaneLoadBalancer": null,
            "controlPlaneRegions": null,
            "controlPlaneEndpoint": endpoint,
        })
    };
    let keys = |token: &str, user: &str| {
        json!({
            "hetznerSecretRef": {"key": {"hcloudToken": token, "hetznerRobotUser": user}},
        })
    };
    let check = |check: Value| balancer(json!({"healthCheck": check}));
    let (wrong_regions, wrong_check) =
        (Denied("controlPlaneRegions"), Denied("controlPlaneLoadBalancer.healthCheck"));
    let spread =
        json!({"hcloudNetwork": {"enabled": true}, "controlPlaneRegions": ["fsn1", "ash"]});
    let outside = json!({"hcloudNetwork": {"enabled": true, "subnetCidrBlock": "10.9.0.0/24"}});
    creates(
        CLUSTER,
        &[
            (json!({}), Admitted),
            (regions(&["fsn1", "nbg1", "hel1"]), Admitted),
            (regions(&[]), wrong_regions),
            (regions(&["fsn1", "mars"]), wrong_regions),
            (regions(&["fsn1", "ash"]), wrong_regions),
            (spread, Warned("controlPlaneRegions")),
            (outside, Warned("hcloudNetwork.subnetCidrBlock")),
            (balancer(json!({"region": null})), Denied("controlPlaneLoadBalancer.region")),
            (
                balancer(json!({"extraServices": [{}]})),
                Warned("controlPlaneLoadBalancer.extraServices[0].listenPort"),
            ),
            (dedicated(json!({"host": "api", "port": 6443})), Admitted),
            (dedicated(json!({"host": "", "port": 6443})), Denied("controlPlaneEndpoint")),
            (dedicated(json!({"host": "api", "port": 0})), Denied("controlPlaneEndpoint")),
            (dedicated(Value::Null), Denied("controlPlaneEndpoint")),
            (keys("token", ""), Admitted),
            (keys("", "user"), Admitted),
            (keys("", ""), Denied("hetznerSecretRef.key")),
            (check(json!({"protocol": "https", "path": "/readyz"})), Admitted),
            (check(json!({"path": "/readyz"})), wrong_check),
            (check(json!({"domain": "a"})), wrong_check),
            (check(json!({"response": "ok"})), wrong_check),
            (check(json!({"protocol": "tcp", "statusCodes": ["200"]})), wrong_check),
        ],
    );
}

#[test]
fn an_annotation_waives_the_regions_and_the_endpoint() {
    for (patch, field) in
        [(regions(&[]), "controlPlaneRegions"), (balancer(Value::Null), "controlPlaneEndpoint")]
    {
        for (value, answer) in [("true", Admitted), ("false", Denied(field))] {
            let mut cluster = object(CLUSTER, &[&patch]);
            cluster["metadata"]["annotations"] =
                json!({"capi.syself.com/allow-empty-control-plane-address": value});
            expect(&Request::new(&cluster), answer);
        }
    }
}

#[test]
fn a_changed_cluster() {
    let base = json!({
        "hcloudNetwork": {"enabled": true},
        "controlPlaneLoadBalancer": {"enableProxyProtocol": true},
    });
    let no_keys =
        json!({"hetznerSecretRef": {"key": {"hcloudToken": "", "hetznerRobotPassword": ""}}});
    updates(
        CLUSTER,
        base,
        &[
            (regions(&["hel1"]), Admitted),
            (balancer(json!({"type": "lb21"})), Admitted),
            (regions(&["ash"]), Denied("controlPlaneRegions")),
            (json!({"hcloudNetwork": null}), Denied("hcloudNetwork.enabled")),
            (
                json!({"hcloudNetwork": {"cidrBlock": "10.0.0.0/8"}}),
                Denied("hcloudNetwork.cidrBlock"),
            ),
            (balancer(json!({"enabled": false})), Denied("controlPlaneLoadBalancer.enabled")),
            (balancer(json!({"port": 443})), Denied("controlPlaneLoadBalancer.port")),
            (balancer(json!({"region": "nbg1"})), Denied("controlPlaneLoadBalancer.region")),
            (
                balancer(json!({"enableProxyProtocol": null})),
                Denied("controlPlaneLoadBalancer.enableProxyProtocol"),
            ),
            (
                balancer(json!({"healthCheck": {"path": "/"}})),
                Denied("controlPlaneLoadBalancer.healthCheck"),
            ),
            (no_keys, Denied("hetznerSecretRef.key")),
        ],
    );
    updates(
        CLUSTER,
        json!({}),
        &[
            (regions(&["ash"]), Admitted),
            (balancer(json!({"enableProxyProtocol": true})), Admitted),
        ],
    );
}

#[test]
fn a_server_has_one_host() {
    let other = |namespace: &str, name: &str, server: u32, annotations: Value| {
        let metadata = json!({"namespace": namespace, "name": name, "annotations": annotations});
        serde_json::from_value(json!({"metadata": metadata, "spec": {"serverID": server}})).unwrap()
    };
    let mut typo = World::with_cluster();
    typo.add_host("h-7", 7);
    typo.settle();
    let new = object(HOST, &[]);
    for (other, answer) in [
        (Host::clone(&typo.host("h-7")), Admitted),
        (other("a", "two", 8, json!({})), Admitted),
        (other("a", "two", 7, json!({})), Denied("serverID")),
        (other("b", "one", 7, json!({})), Denied("serverID")),
        (other("a", "one", 7, json!({})), Admitted),
        (other("b", "one", 7, json!({annotation::DELETE_FOR_MOVE: ""})), Admitted),
    ] {
        let hosts = [Arc::<Host>::new(other)];
        let mut request = Request::new(&new);
        request.hosts = Some(&hosts);
        expect(&request, answer);
    }
    expect(&Request::new(&new), Warned("serverID"));
    updates(
        HOST,
        json!({}),
        &[
            (json!({"maintenanceMode": true}), Admitted),
            (json!({"serverID": 8}), Denied("serverID")),
        ],
    );
}

#[test]
fn the_image_of_a_new_machine() {
    let image = |image: Value| install(json!({"image": image}));
    let url = |url: &str| image(json!({"url": url}));
    let path = |path: &str| image(json!({"name": null, "url": null, "path": path}));
    let command = |name: &str, mut image: Value| {
        image["name"] = image.get("name").cloned().unwrap_or(Value::Null);
        install(json!({"imageURLCommand": name, "image": image}))
    };
    creates(
        MACHINE,
        &[
            (json!({}), Admitted),
            (url("oci://example.com/a:1"), Admitted),
            (url("https://example.com/a.txz?signature=1"), Admitted),
            (url("https://example.com/get?file=a.tgz"), Admitted),
            (url("https://example.com/a.iso"), Denied("installImage.image.url")),
            (image(json!({"name": null})), Denied("installImage.image")),
            (image(json!({"url": null})), Denied("installImage.image")),
            (path("/root/ubuntu-amd64-base.tar.gz"), Admitted),
            (path("/root/ubuntu.raw"), Warned("installImage.image.path")),
            (install(json!({"deviceStringType": "wwn"})), Denied("installImage.deviceStringType")),
            (install(json!({"partitions": []})), Warned("installImage.partitions")),
            (json!({"sshSpec": null}), Warned("sshSpec")),
            (command("write.sh", json!({"url": "https://example.com/a.raw"})), Admitted),
            (command("write.sh", json!({"url": "/a.raw"})), Warned("installImage.image.url")),
            (command("write.sh", json!({"url": "a.raw"})), Denied("installImage.image.url")),
            (command("write.sh", json!({"url": null})), Denied("installImage.image.url")),
            (command("write.sh", json!({"name": "a"})), Denied("installImage.image.name")),
            (command("write.sh", json!({"path": "/a"})), Denied("installImage.image.path")),
            (command("a..b", json!({})), Denied("installImage.imageURLCommand")),
            (command("/bin/sh", json!({})), Denied("installImage.imageURLCommand")),
        ],
    );
}

#[test]
fn the_selector_of_a_new_machine() {
    let labels = |labels: Value| json!({"hostSelector": {"matchLabels": labels}});
    let test = |key: &str, operator: &str, values: &[&str]| {
        let test = json!({"key": key, "operator": operator, "values": values});
        json!({"hostSelector": {"matchExpressions": [test]}})
    };
    let (wrong_label, wrong_test) =
        (Denied("hostSelector.matchLabels"), Denied("hostSelector.matchExpressions[0]"));
    creates(
        MACHINE,
        &[
            (labels(json!({"example.com/Rack_1": "a.B-1", "empty": ""})), Admitted),
            (labels(json!({"a b": "1"})), wrong_label),
            (labels(json!({"Example.com/a": "1"})), wrong_label),
            (labels(json!({"a": "-1"})), wrong_label),
            (labels(json!({"a": "1".repeat(64)})), wrong_label),
            (test("a", "NotIn", &["1"]), Admitted),
            (test("a", "near", &["1"]), wrong_test),
            (test("a", "in", &[]), wrong_test),
            (test("a", "gt", &["many"]), wrong_test),
            (test("", "exists", &[]), wrong_test),
        ],
    );
}

#[test]
fn a_changed_machine() {
    let id = |id: Value| json!({"providerID": id});
    updates(
        MACHINE,
        id(json!("hcloud://bm-7")),
        &[
            (json!({"skipCheckDisk": true}), Admitted),
            (install(json!({"swraid": 1})), Denied("installImage.swraid")),
            (
                json!({"sshSpec": {"portAfterInstallImage": 2222}}),
                Denied("sshSpec.portAfterInstallImage"),
            ),
            (
                json!({"hostSelector": {"matchLabels": {"a": ""}}}),
                Denied("hostSelector.matchLabels"),
            ),
            (id(json!("hcloud://bm-8")), Denied("providerID")),
            (id(Value::Null), Denied("providerID")),
        ],
    );
    for lost in [Value::Null, json!("")] {
        updates(MACHINE, id(lost), &[(id(json!("hcloud://bm-7")), Admitted)]);
    }
}

#[test]
fn a_cloud_machine() {
    let from = |url: &str, command: &str| {
        json!({
            "imageName": null,
            "imageURL": url,
            "imageURLCommand": command,
        })
    };
    let both = json!({"imageURL": "oci://a/b", "imageURLCommand": "write.sh"});
    creates(
        CLOUD,
        &[
            (json!({}), Admitted),
            (from("oci://a/b", "write.sh"), Admitted),
            (from("/a.raw", "write.sh"), Warned("imageURL")),
            (from("", ""), Denied("imageName")),
            (both, Denied("imageName")),
            (from("a.raw", "write.sh"), Denied("imageURL")),
            (from("oci://a/b", ""), Denied("imageChecksum")),
            (from("oci://a/b@sha256:0f", ""), Admitted),
            (from("oci://a/b", "Write"), Denied("imageURLCommand")),
            (json!({"imageURLCommand": "write.sh"}), Denied("imageURL")),
        ],
    );
    updates(
        CLOUD,
        json!({}),
        &[
            (json!({"providerID": "hcloud://1", "publicNetwork": {"enableIPv6": false}}), Admitted),
            (json!({"type": "cx33"}), Denied("type")),
            (json!({"imageName": "debian-13"}), Denied("imageName")),
            (json!({"sshKeys": [{"name": "a"}]}), Denied("sshKeys")),
            (json!({"placementGroupName": "a"}), Denied("placementGroupName")),
        ],
    );
    updates(
        CLOUD,
        from("oci://a/b", "write.sh"),
        &[
            (from("oci://a/c", "write.sh"), Denied("imageURL")),
            (from("oci://a/b", "other.sh"), Denied("imageURLCommand")),
        ],
    );
}

#[test]
fn a_new_template() {
    creates("HetznerClusterTemplate", &[(balancer(Value::Null), Admitted)]);
    creates(
        "HetznerBareMetalMachineTemplate",
        &[
            (install(json!({"image": {"name": null, "url": null}, "partitions": []})), Admitted),
            (install(json!({"image": {"name": null}})), Warned("template.spec.installImage.image")),
        ],
    );
    creates(
        "HCloudMachineTemplate",
        &[(json!({"imageName": ""}), Denied("template.spec.imageName"))],
    );
    let slow = |timeout: &str| json!({"strategy": {"timeout": timeout}});
    creates("HCloudRemediation", &[(slow("1d"), Denied("strategy.timeout"))]);
    updates(
        "HetznerBareMetalRemediationTemplate",
        json!({}),
        &[(slow("1h"), Admitted), (slow("1d"), Denied("template.spec.strategy.timeout"))],
    );
}

#[test]
fn a_template_changes_only_in_the_dry_run_of_a_cluster_class() {
    for (kind, patch, field) in [
        ("HetznerClusterTemplate", regions(&["hel1"]), "template.spec.controlPlaneRegions[0]"),
        (
            "HetznerBareMetalMachineTemplate",
            json!({"skipCheckDisk": true}),
            "template.spec.skipCheckDisk",
        ),
        ("HCloudMachineTemplate", json!({"type": "cx33"}), "template.spec.type"),
    ] {
        let (stored, plain) = (object(kind, &[]), object(kind, &[&patch]));
        let mut marked = plain.clone();
        marked["metadata"]["annotations"] = json!({"topology.cluster.x-k8s.io/dry-run": ""});
        let mut labelled = stored.clone();
        labelled["spec"]["template"]["metadata"] = json!({"labels": {"a": "b"}});
        for (new, dry_run, answer) in [
            (&marked, true, Admitted),
            (&marked, false, Denied(field)),
            (&plain, true, Denied(field)),
            (&labelled, false, Denied("template.metadata.labels")),
        ] {
            let mut request = Request::new(new);
            (request.stored, request.dry_run) = (Some(&stored), dry_run);
            expect(&request, answer);
        }
    }
}

#[test]
fn the_empty_values_that_caph_stores_are_no_change() {
    let empty = json!({
        "hostSelector": {},
        "sshSpec": {"noSSHAfterInstallImage": false},
        "installImage": {"image": {"path": ""}},
    });
    let network = json!({"hcloudNetwork": {"enabled": false, "networkZone": "eu-central"}});
    let addresses = json!({"publicNetwork": {"enableIPv4": true, "enableIPv6": true}});
    for (kind, stored) in [(MACHINE, empty), (CLUSTER, network), (CLOUD, addresses)] {
        for kind in [kind, &format!("{kind}Template")] {
            let (stored, manifest) = (object(kind, &[&stored]), object(kind, &[]));
            let mut request = Request::new(&manifest);
            request.stored = Some(&stored);
            expect(&request, Admitted);
        }
    }
}

#[test]
fn an_invalid_stored_field_does_not_block_other_updates() {
    let faulty = json!({
        "controlPlaneRegions": ["fsn1", "ash", "mars"],
        "hcloudNetwork": {"enabled": true},
        "controlPlaneLoadBalancer": {"healthCheck": {"path": "/"}},
    });
    updates(CLUSTER, faulty, &[(json!({"controlPlaneEndpoint": {"host": "api"}}), Admitted)]);
    updates(CLOUD, json!({"imageName": null}), &[(json!({"providerID": "hcloud://1"}), Admitted)]);
    updates(
        MACHINE,
        install(json!({"image": {"url": null}})),
        &[(json!({"providerID": "a"}), Admitted)],
    );
    updates(
        CLOUD,
        json!({"type": 7}),
        &[(json!({}), Admitted), (json!({"type": "cx23"}), Admitted)],
    );
}

#[test]
fn a_private_network() {
    let coupled = |range: &str, mut network: Value| {
        network["enabled"] = json!(true);
        json!({"vSwitch": {"id": 1, "cidrBlock": range}, "hcloudNetwork": network})
    };
    let wrong_range = Denied("vSwitch.cidrBlock");
    creates(
        CLUSTER,
        &[
            (json!({"vSwitch": {"id": 1, "cidrBlock": "10.0.0.0/24"}}), Admitted),
            (json!({"vSwitch": {"id": 1, "cidrBlock": "10.0.1.5/24"}}), wrong_range),
            (json!({"vSwitch": {"id": 1, "cidrBlock": "fd00::/64"}}), wrong_range),
            (coupled("10.0.1.0/24", json!({})), Admitted),
            (coupled("10.0.0.128/25", json!({})), wrong_range),
            (coupled("10.1.0.0/24", json!({})), wrong_range),
            (coupled("10.1.0.0/24", json!({"id": 5})), Admitted),
            (coupled("10.0.1.0/24", json!({"networkZone": "us-east"})), Denied("vSwitch")),
            (json!({"hcloudNetwork": {"id": 5}}), Denied("hcloudNetwork.id")),
        ],
    );
    let address = |text| json!({"privateAddress": text});
    updates(
        HOST,
        json!({}),
        &[(address("10.0.1.5"), Admitted), (address("10.0.1"), Denied("privateAddress"))],
    );
}

#[test]
fn a_vswitch_can_be_corrected_only_until_it_is_used() {
    let base = json!({"vSwitch": {"id": 1, "cidrBlock": "10.0.1.0/24"}});
    let pool = json!({"apiGroup": "a", "kind": "B", "name": "c"});
    for (patch, answer) in [
        (json!({"id": 2}), Denied("vSwitch.id")),
        (json!({"cidrBlock": "10.0.2.0/24"}), Denied("vSwitch.cidrBlock")),
        (json!({"poolRef": pool}), Admitted),
    ] {
        let patch = json!({"vSwitch": patch});
        updates(CLUSTER, base.clone(), &[(patch.clone(), Admitted)]);
        let (mut stored, new) = (object(CLUSTER, &[&base]), object(CLUSTER, &[&base, &patch]));
        stored["status"] = json!({"vSwitch": {"vlan": 4000, "readyServers": [1]}});
        let mut request = Request::new(&new);
        request.stored = Some(&stored);
        expect(&request, answer);
    }
}

#[test]
fn a_firewall_rule() {
    let rule = |patch: Value| {
        let mut rule =
            json!({"direction": "in", "protocol": "tcp", "port": "any", "sourceIPs": ["::/0"]});
        json_patch::merge(&mut rule, &patch);
        json!({"hcloudFirewall": {"rules": [rule]}})
    };
    let (port, sources) =
        (Denied("hcloudFirewall.rules[0].port"), Denied("hcloudFirewall.rules[0].sourceIPs"));
    creates(
        CLUSTER,
        &[
            (rule(json!({})), Admitted),
            (rule(json!({"port": null})), port),
            (rule(json!({"port": "90-80"})), port),
            (rule(json!({"port": 65536})), port),
            (rule(json!({"protocol": "icmp"})), port),
            (rule(json!({"protocol": "sctp"})), Denied("hcloudFirewall.rules[0].protocol")),
            (rule(json!({"direction": "both"})), Denied("hcloudFirewall.rules[0].direction")),
            (rule(json!({"direction": "out"})), sources),
            (rule(json!({"sourceIPs": []})), sources),
            (rule(json!({"sourceIPs": ["192.0.2.1/24"]})), sources),
        ],
    );
}
