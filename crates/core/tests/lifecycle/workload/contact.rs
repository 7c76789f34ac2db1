//! When the duty runs, and what it says of the way to the workload cluster.

use ironherd_core::Next;
use ironherd_core::effect::{Reply, WorkloadCall};

use super::bench::{Bench, CLOUD_IP, patch};
use crate::prelude::*;

fn conditions(bench: &Bench) -> [String; 2] {
    [TARGET_CLUSTER_READY, TARGET_CLUSTER_SECRET_READY].map(|type_| bench.condition(type_))
}

fn annotate(bench: &mut Bench, key: &str) {
    patch(&mut bench.cluster, json!({"metadata": {"annotations": {key: ""}}}));
}

fn refused() -> Fault {
    Fault::Unknown("connection refused".into())
}

#[test]
fn it_does_nothing_where_it_has_no_business() {
    fn deleted() -> Value {
        let finalizers = ["infrastructure.cluster.x-k8s.io/hetznercluster"];
        json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": finalizers}})
    }
    let cases: [fn(&mut Bench); 9] = [
        |it| annotate(it, annotation::PAUSED),
        |it| annotate(it, annotation::DELETE_FOR_MOVE),
        |it| annotate(it, annotation::MANAGED_BY),
        |it| patch(&mut it.seen.clusters[0], json!({"spec": {"paused": true}})),
        |it| patch(&mut it.seen.clusters[0], deleted()),
        |it| patch(&mut it.cluster, deleted()),
        |it| it.seen.clusters.clear(),
        |it| it.seen.namespace_skipped = true,
        |it| it.settings.watch_filter = Some("blue".into()),
    ];
    for (case, arrange) in cases.into_iter().enumerate() {
        let mut bench = Bench::new();
        arrange(&mut bench);
        let pass = bench.run();
        let did = (pass.calls, pass.events, pass.saves, pass.next);
        assert_eq!(did, (vec![], vec![], 0, Next::Idle), "case {case}");
    }
}

#[test]
fn it_changes_nothing_but_its_two_conditions() {
    let mut bench = Bench::new();
    let ready = json!({"type": READY, "status": "False", "reason": "CloudError", "message": "",
        "lastTransitionTime": "2025-01-01T00:00:00Z"});
    patch(&mut bench.cluster, json!({"status": {"conditions": [ready]}}));
    let before = bench.cluster.clone();

    assert_eq!(bench.run().saves, 1);
    assert_eq!(conditions(&bench), ["True TargetClusterReady", "True TargetClusterSecretReady"]);
    let mut after = (*bench.cluster).clone();
    after.status.as_mut().unwrap().conditions.retain(|it| !it.type_.starts_with("TargetCluster"));
    assert_eq!(after, *before);
}

#[test]
fn a_control_plane_that_has_yet_to_come_up_causes_no_warning() {
    let waiting = ["False WaitingForControlPlane", "Unknown WaitingForControlPlane"];
    let mut bench = Bench::new();
    let kubeconfig = bench.secrets.remove("prod-kubeconfig").unwrap();
    let pass = bench.run();
    assert_eq!((pass.calls, pass.events), (vec![], vec![]));
    assert_eq!(conditions(&bench), waiting);

    bench.secrets.insert("prod-kubeconfig", kubeconfig);
    bench.contact = Some(Err(refused()));
    assert_eq!(bench.run().events, []);
    assert_eq!(conditions(&bench), waiting);

    // The Cluster still does not say that it is initialized.
    bench.contact = None;
    assert_eq!(bench.run().writes(), 2);
}

#[test]
fn an_outage_costs_one_warning_and_one_write() {
    let mut bench = Bench::settled();
    let initialized = json!({"status": {"initialization": {"controlPlaneInitialized": true}}});
    patch(&mut bench.seen.clusters[0], initialized);
    bench.contact = Some(Err(refused()));
    let pass = bench.run();
    assert_eq!((pass.warnings(), pass.saves), (vec!["WorkloadClusterUnreachable"], 1));
    assert!(pass.events[0].message.contains("connection refused"));
    let unreachable = ["False WorkloadClusterUnreachable", "Unknown WorkloadClusterUnreachable"];
    assert_eq!(conditions(&bench), unreachable);

    bench.now += minutes(10);
    let pass = bench.run();
    assert_eq!((pass.events, pass.saves), (vec![], 0));

    bench.contact = None;
    assert_eq!(bench.run().writes(), 0);
    assert_eq!(conditions(&bench), ["True TargetClusterReady", "True TargetClusterSecretReady"]);
}

#[test]
fn a_restart_over_a_settled_cluster_writes_nothing() {
    let mut bench = Bench::settled();
    for contact in [Some(Ok(Reply::WorkloadView(None))), None] {
        (bench.contact, bench.now) = (contact, bench.now + minutes(10));
        let pass = bench.run();
        assert_eq!((pass.writes(), pass.saves, pass.events, pass.next), (0, 0, vec![], Next::Idle));
    }
}

#[test]
fn what_is_turned_off_is_not_watched_or_reported() {
    // Whether it copies and approves; how many Secrets and signers it watches; its conditions.
    for (copies, approves, watched, reported) in [
        (true, true, Some((2, 1)), [true, true]),
        (false, true, Some((0, 1)), [true, false]),
        (true, false, Some((2, 0)), [true, true]),
        (false, false, None, [false, false]),
    ] {
        let mut bench = Bench::settled();
        bench.inside.secrets.clear();
        let spec = json!({"skipCreatingHetznerSecretInWorkloadCluster": !copies});
        patch(&mut bench.cluster, json!({"spec": spec}));
        bench.settings.approves_certificates = approves;

        let interest = bench.run().calls.first().map(|call| match call {
            WorkloadCall::Follow(it) => (it.secrets.len(), it.signer.iter().len()),
            other => panic!("{other:?}"),
        });
        assert_eq!(interest, watched);
        assert_eq!(conditions(&bench).map(|condition| !condition.is_empty()), reported);
        assert_eq!(bench.inside.secrets.is_empty(), !copies);
        let judgement = bench.judge_node("cloud-1", &[CLOUD_IP]);
        assert_eq!(judgement, if approves { "approved" } else { "pending" });
    }
}
