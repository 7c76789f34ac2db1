//! When the workload controller runs, and how it reports its connection to the workload cluster.

use ironherd_core::Next;
use ironherd_core::effect::{Reply, WorkloadCall};

use super::fixture::{CLOUD_IP, Fixture, patch};
use crate::prelude::*;

fn conditions(fixture: &Fixture) -> [String; 2] {
    [TARGET_CLUSTER_READY, TARGET_CLUSTER_SECRET_READY].map(|type_| fixture.condition(type_))
}

fn annotate(fixture: &mut Fixture, key: &str) {
    patch(&mut fixture.cluster, json!({"metadata": {"annotations": {key: ""}}}));
}

fn refused() -> Fault {
    Fault::Unknown("connection refused".into())
}

#[test]
fn paused_deleted_and_unmanaged_clusters_are_skipped() {
    fn deleted() -> Value {
        let finalizers = ["infrastructure.cluster.x-k8s.io/hetznercluster"];
        json!({"metadata": {"deletionTimestamp": "2026-01-01T00:00:00Z", "finalizers": finalizers}})
    }
    let cases: [fn(&mut Fixture); 9] = [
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
        let mut fixture = Fixture::new();
        arrange(&mut fixture);
        let pass = fixture.run();
        let did = (pass.calls, pass.events, pass.saves, pass.next);
        assert_eq!(did, (vec![], vec![], 0, Next::Idle), "case {case}");
    }
}

#[test]
fn the_controller_changes_only_its_two_conditions() {
    let mut fixture = Fixture::new();
    let ready = json!({"type": READY, "status": "False", "reason": "CloudError", "message": "",
        "lastTransitionTime": "2025-01-01T00:00:00Z"});
    patch(&mut fixture.cluster, json!({"status": {"conditions": [ready]}}));
    let before = fixture.cluster.clone();

    assert_eq!(fixture.run().saves, 1);
    assert_eq!(conditions(&fixture), ["True TargetClusterReady", "True TargetClusterSecretReady"]);
    let mut after = (*fixture.cluster).clone();
    after.status.as_mut().unwrap().conditions.retain(|it| !it.type_.starts_with("TargetCluster"));
    assert_eq!(after, *before);
}

#[test]
fn a_control_plane_that_has_yet_to_come_up_causes_no_warning() {
    let waiting = ["False WaitingForControlPlane", "Unknown WaitingForControlPlane"];
    let mut fixture = Fixture::new();
    let kubeconfig = fixture.secrets.remove("prod-kubeconfig").unwrap();
    let pass = fixture.run();
    assert_eq!((pass.calls, pass.events), (vec![], vec![]));
    assert_eq!(conditions(&fixture), waiting);

    fixture.secrets.insert("prod-kubeconfig", kubeconfig);
    fixture.watch_outcome = Some(Err(refused()));
    assert_eq!(fixture.run().events, []);
    assert_eq!(conditions(&fixture), waiting);

    // The API server now answers, although the Cluster is not yet marked as initialized.
    fixture.watch_outcome = None;
    assert_eq!(fixture.run().writes(), 2);
}

#[test]
fn an_outage_costs_one_warning_and_one_write() {
    let mut fixture = Fixture::settled();
    let initialized = json!({"status": {"initialization": {"controlPlaneInitialized": true}}});
    patch(&mut fixture.seen.clusters[0], initialized);
    fixture.watch_outcome = Some(Err(refused()));
    let pass = fixture.run();
    assert_eq!((pass.warnings(), pass.saves), (vec!["WorkloadClusterUnreachable"], 1));
    assert!(pass.events[0].message.contains("connection refused"));
    let unreachable = ["False WorkloadClusterUnreachable", "Unknown WorkloadClusterUnreachable"];
    assert_eq!(conditions(&fixture), unreachable);

    fixture.now += minutes(10);
    let pass = fixture.run();
    assert_eq!((pass.events, pass.saves), (vec![], 0));

    fixture.watch_outcome = None;
    assert_eq!(fixture.run().writes(), 0);
    assert_eq!(conditions(&fixture), ["True TargetClusterReady", "True TargetClusterSecretReady"]);
}

#[test]
fn a_restart_over_a_settled_cluster_writes_nothing() {
    let mut fixture = Fixture::settled();
    for watch_outcome in [Some(Ok(Reply::WorkloadView(None))), None] {
        (fixture.watch_outcome, fixture.now) = (watch_outcome, fixture.now + minutes(10));
        let pass = fixture.run();
        assert_eq!((pass.writes(), pass.saves, pass.events, pass.next), (0, 0, vec![], Next::Idle));
    }
}

#[test]
fn what_is_turned_off_is_not_watched_or_reported() {
    // Columns: copies Secrets, approves CSRs, Secrets and signers watched, conditions set.
    for (copies, approves, watched, reported) in [
        (true, true, Some((2, 1)), [true, true]),
        (false, true, Some((0, 1)), [true, false]),
        (true, false, Some((2, 0)), [true, true]),
        (false, false, None, [false, false]),
    ] {
        let mut fixture = Fixture::settled();
        fixture.workload_view.secrets.clear();
        let spec = json!({"skipCreatingHetznerSecretInWorkloadCluster": !copies});
        patch(&mut fixture.cluster, json!({"spec": spec}));
        fixture.settings.approves_certificates = approves;

        let interest = fixture.run().calls.first().map(|call| match call {
            WorkloadCall::Follow(it) => (it.secrets.len(), it.signer.iter().len()),
            other => panic!("{other:?}"),
        });
        assert_eq!(interest, watched);
        assert_eq!(conditions(&fixture).map(|condition| !condition.is_empty()), reported);
        assert_eq!(fixture.workload_view.secrets.is_empty(), !copies);
        let judgement = fixture.judge_node("cloud-1", &[CLOUD_IP]);
        assert_eq!(judgement, if approves { "approved" } else { "pending" });
    }
}
