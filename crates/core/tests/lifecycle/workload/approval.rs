//! Which kubelet serving CSRs are approved, and for which addresses.

use std::sync::Arc;

use ironherd_core::Next;
use ironherd_core::effect::CertificateRequest;

use super::fixture::{CLOUD_IP, Fixture, METAL_IP, assert_judged, content, object, patch, pem};
use crate::prelude::*;

const FOREIGN: &str = "is not the machine's";

fn strings(texts: &[&str]) -> Vec<String> {
    texts.iter().map(|text| text.to_string()).collect()
}

fn submit(fixture: &mut Fixture, name: &str, node: &str, address: &str) {
    let request = fixture.request(node, pem(&content(node, &[address])));
    fixture.workload_view.requests.insert(name.into(), Arc::new(request));
}

#[test]
fn the_signer_the_user_and_the_usages_must_be_a_kubelets() {
    type Case = (&'static str, fn(&mut CertificateRequest), &'static str);
    let cases: [Case; 14] = [
        ("as it is", |_| {}, "approved"),
        (
            "client",
            |it| it.signer = "kubernetes.io/kube-apiserver-client-kubelet".into(),
            "pending",
        ),
        ("another signer", |it| it.signer = "example.org/kubelet-serving".into(), "pending"),
        ("no node", |it| it.user = "system:bootstrap:abcdef".into(), "pending"),
        ("another node", |it| it.user = "system:node:bm-metal-1".into(), "subject"),
        ("no group", |it| it.groups = strings(&["system:authenticated"]), "group"),
        ("for RSA", |it| it.usages.push("key encipherment".into()), "approved"),
        ("client auth", |it| it.usages.push("client auth".into()), "usages"),
        ("cert sign", |it| it.usages.push("cert sign".into()), "usages"),
        ("one usage", |it| it.usages = strings(&["server auth"]), "usages"),
        ("no usage", |it| it.usages.clear(), "usages"),
        ("old", |it| it.created -= minutes(59), "approved"),
        ("too old", |it| it.created -= minutes(60), "over an hour old"),
        ("oversized", |it| it.pem.resize(CertificateRequest::MAX_BYTES + 1, b'\n'), "16384 bytes"),
    ];
    for (case, change, expected) in cases {
        let mut fixture = Fixture::settled();
        let mut request = fixture.request("cloud-1", pem(&content("cloud-1", &[CLOUD_IP])));
        change(&mut request);
        assert_judged(case, &fixture.judge(request), expected);
    }
}

#[test]
fn a_node_gets_its_own_name_and_addresses_only() {
    for (node, names, expected) in [
        ("cloud-1", &[CLOUD_IP][..], "approved"),
        ("cloud-1", &[], "approved"),
        ("bm-metal-1", &[METAL_IP], "approved"),
        ("bm-prod-101", &[METAL_IP], "approved"),
        ("cloud-1", &[CLOUD_IP, METAL_IP], FOREIGN),
        ("cloud-1", &["::ffff:203.0.113.5"], FOREIGN),
        ("bm-metal-1", &["127.0.0.1"], FOREIGN),
        ("cloud-1", &["kubernetes.default"], "DNS name"),
        ("cloud-1", &["*.cloud-1"], "DNS name"),
        ("bm-metal-1", &["metal-1"], "DNS name"),
        ("metal-1", &[METAL_IP], "pending"),
        ("bm-cloud-1", &[CLOUD_IP], "pending"),
        ("bm-other-101", &[METAL_IP], "pending"),
        ("bm-prod-102", &[METAL_IP], "pending"),
        ("bm-prod-0101", &[METAL_IP], "pending"),
    ] {
        let judgement = Fixture::settled().judge_node(node, names);
        assert_judged(&format!("{node} {names:?}"), &judgement, expected);
    }
}

#[test]
fn only_a_living_machine_of_that_very_cluster_counts() {
    let owner = json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2", "kind": "Machine", "name": "theirs", "uid": "2",
    });
    for change in [
        json!({"metadata": {"labels": {label::CLUSTER_NAME: "other"}}}),
        json!({"metadata": {"labels": null}}),
        json!({"metadata": {"ownerReferences": [owner]}}),
        json!({"metadata": {"namespace": "other"}}),
        json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z"}}),
        json!({"status": null}),
        json!({"status": {"addresses": [{"type": "Hostname", "address": CLOUD_IP}]}}),
    ] {
        let mut fixture = Fixture::settled();
        let theirs = json!({"metadata": {"name": "theirs"}, "spec": {"clusterName": "other"}});
        fixture.seen.owners = vec![object(theirs)];
        patch(&mut fixture.seen.cloud_machines[0], change.clone());
        patch(&mut fixture.seen.machines[0], change.clone());
        for (node, ip) in
            [("cloud-1", CLOUD_IP), ("bm-metal-1", METAL_IP), ("bm-prod-101", METAL_IP)]
        {
            assert_eq!(fixture.judge_node(node, &[ip]), "pending", "{node} {change}");
        }
    }
}

#[test]
fn addresses_count_as_caph_has_written_them() {
    let mut fixture = Fixture::settled();
    let addresses = ["203.0.113.12/26", "2001:DB8:0::2/64"];
    let addresses = addresses.map(|address| json!({"type": "InternalIP", "address": address}));
    let old =
        json!({"spec": {"providerID": "hcloud://bm-101"}, "status": {"addresses": addresses}});
    patch(&mut fixture.seen.machines[0], old);
    assert_eq!(fixture.judge_node("bm-prod-101", &[METAL_IP, "2001:db8::2"]), "approved");
    assert_judged("a neighbour", &fixture.judge_node("bm-prod-101", &["203.0.113.13"]), FOREIGN);
}

#[test]
fn a_dedicated_server_gets_the_addresses_that_the_cloud_controller_manager_reports() {
    let listed = json!({"status": {"ipv4": "203.0.113.20", "ipv6": "2001:db8:0:7::2"}});
    for (server, address, expected) in [
        (101, "2001:db8:0:7::1", "approved"),
        (101, "2001:db8:0:7::2", "approved"),
        (101, "203.0.113.20", "approved"),
        (101, "2001:db8:0:7::3", FOREIGN),
        (101, "2001:db8:0:7::", FOREIGN),
        (101, "2001:db8:0:6::1", FOREIGN),
        (101, "203.0.113.21", FOREIGN),
        (102, "2001:db8:0:7::1", FOREIGN),
    ] {
        let mut fixture = Fixture::settled();
        patch(&mut fixture.seen.hosts[0], listed.clone());
        patch(&mut fixture.seen.hosts[0], json!({"spec": {"serverID": server}}));
        assert_judged(address, &fixture.judge_node("bm-prod-101", &[METAL_IP, address]), expected);
        assert_judged("in the cloud", &fixture.judge_node("cloud-1", &[address]), FOREIGN);
    }
}

#[test]
fn an_address_on_a_vswitch_counts_once_its_own_host_declares_it() {
    let declared = json!({"spec": {"additionalAddresses": ["typo", "192.0.2.12/24"]}});
    for (host, address, expected) in [
        (json!({}), "192.0.2.12", "approved"),
        (json!({}), "192.0.2.13", "192.0.2.13 is not the machine's"),
        (json!({"spec": {"additionalAddresses": null}}), "192.0.2.12", "additionalAddresses"),
        (json!({"metadata": {"name": "rack-2"}}), "192.0.2.12", FOREIGN),
        (json!({"metadata": {"namespace": "other"}}), "192.0.2.12", FOREIGN),
        (json!({"spec": {"serverID": 102}}), "192.0.2.12", FOREIGN),
    ] {
        let mut fixture = Fixture::settled();
        patch(&mut fixture.seen.hosts[0], declared.clone());
        patch(&mut fixture.seen.hosts[0], host.clone());
        for node in ["bm-metal-1", "bm-prod-101"] {
            assert_judged(
                &host.to_string(),
                &fixture.judge_node(node, &[METAL_IP, address]),
                expected,
            );
        }
        assert_judged("in the cloud", &fixture.judge_node("cloud-1", &[address]), FOREIGN);
    }
}

#[test]
fn two_machines_of_one_name_do_not_pool_their_addresses() {
    let mut fixture = Fixture::settled();
    patch(&mut fixture.seen.cloud_machines[0], json!({"metadata": {"name": "bm-metal-1"}}));
    assert_eq!(fixture.judge_node("bm-metal-1", &[METAL_IP]), "approved");
    assert_judged("both", &fixture.judge_node("bm-metal-1", &[METAL_IP, CLOUD_IP]), FOREIGN);
}

#[test]
fn a_request_waits_an_hour_for_its_machine() {
    let mut fixture = Fixture::settled();
    let machines = std::mem::take(&mut fixture.seen.cloud_machines);
    submit(&mut fixture, "early", "cloud-1", CLOUD_IP);
    submit(&mut fixture, "stranger", "cloud-2", CLOUD_IP);
    let pass = fixture.run();
    assert_eq!((pass.writes(), pass.next), (0, Next::WakeAt(fixture.now + minutes(60))));

    fixture.seen.cloud_machines = machines;
    let answers = |fixture: &mut Fixture| -> Vec<_> {
        fixture.run().verdicts().iter().map(|it| format!("{} {}", it.request, it.reason)).collect()
    };
    assert_eq!(answers(&mut fixture), ["early CSRValidationSucceed"]);
    fixture.now += minutes(60);
    assert_eq!(answers(&mut fixture), ["stranger CSRTooOld"]);
}

#[test]
fn each_answer_is_one_event() {
    let mut fixture = Fixture::settled();
    submit(&mut fixture, "a", "cloud-1", CLOUD_IP);
    submit(&mut fixture, "b\nforged", "cloud-1", METAL_IP);
    submit(&mut fixture, "c", "bm-metal-1", METAL_IP);
    let pass = fixture.run();
    let events: Vec<_> = pass.events.iter().map(|it| (it.warning, &*it.reason)).collect();
    let (approved, denied) = ((false, "CertificateApproved"), (true, "CertificateDenied"));
    assert_eq!(events, [approved, denied, approved]);
    let start = r#"Request "b\nforged" of node "cloud-1" is denied. The address 203.0.113.12 "#;
    assert!(pass.events[1].message.starts_with(start), "{pass:?}");
    assert_eq!((pass.saves, pass.next), (0, Next::Idle));
}

#[test]
fn a_flood_is_answered_in_batches() {
    let mut fixture = Fixture::settled();
    let request = Arc::new(fixture.request("cloud-1", "garbage"));
    fixture.workload_view.requests =
        (0..230).map(|n| (format!("csr-{n}"), request.clone())).collect();
    let mut batches = vec![];
    loop {
        let pass = fixture.run();
        batches.push(pass.writes());
        if pass.next == Next::Idle {
            break;
        }
    }
    assert_eq!(batches, [50, 50, 50, 50, 30]);
}

#[test]
fn a_failed_approval_publishes_no_approval_event() {
    for (fault, tries, warnings) in [
        (Fault::Conflict, 2, &[][..]),
        (Fault::Refused("forbidden".into()), 2, &["KubernetesError"]),
        (Fault::Unknown("no answer".into()), 1, &["KubernetesError"]),
    ] {
        let mut fixture = Fixture::settled();
        submit(&mut fixture, "a", "cloud-1", CLOUD_IP);
        submit(&mut fixture, "b", "bm-metal-1", METAL_IP);
        fixture.refusal = Some(fault);
        let pass = fixture.run();
        let reasons: Vec<_> = pass.events.iter().map(|event| &*event.reason).collect();
        assert_eq!((pass.writes(), &*reasons), (tries, warnings));
        assert_eq!(pass.next == Next::Idle, warnings.is_empty());
        assert_eq!(fixture.run().events, []);

        fixture.refusal = None;
        assert_eq!(fixture.run().events.len(), 2);
        assert_eq!(fixture.condition(TARGET_CLUSTER_READY), "True TargetClusterReady");
    }
}
