//! Copying the Hetzner credentials into the workload cluster's `kube-system` namespace.

use std::collections::BTreeMap;

use ironherd_core::Next;
use ironherd_core::effect::WorkloadSecret;

use super::fixture::{CLOUD_IP, Fixture, SOURCE, patch};
use crate::prelude::*;

const IN_ORDER: &str = "True TargetClusterSecretReady";

fn copy(fixture: &Fixture, name: &str) -> Value {
    let data =
        fixture.workload_view.secrets.get(name).into_iter().flat_map(|it| it.data.expose().clone());
    data.map(|(key, value)| (key, String::from_utf8(value).unwrap())).collect()
}

/// The token, the user and the password in the workload cluster's `hcloud` Secret.
fn aliases(fixture: &Fixture) -> Value {
    let copy = copy(fixture, "hcloud");
    json!([copy["token"], copy["robot-user"], copy["robot-password"]])
}

/// Sets the token, the user and the password in the management cluster's Secret.
fn set_source(fixture: &mut Fixture, values: [Option<&str>; 3]) {
    let entries = SOURCE.iter().zip(values).filter_map(|((key, _), value)| Some((*key, value?)));
    fixture.secrets.insert("hetzner", entries.collect());
}

fn state(fixture: &Fixture) -> String {
    fixture.condition(TARGET_CLUSTER_SECRET_READY)
}

#[test]
fn both_secrets_get_the_keys_that_caph_gives_them() {
    let mut fixture = Fixture::new();
    let source = SOURCE.into_iter().chain([("hcloud-ssh-key-name", "not copied")]);
    fixture.secrets.insert("hetzner", source.collect());
    let network = json!({
        "spec": {"hcloudNetwork": {"enabled": true}},
        "status": {"networkStatus": {"id": 4711}},
    });
    patch(&mut fixture.cluster, network);
    fixture.run();

    let mut expected = json!({
        "hcloud-token": "t0ken",
        "hetzner-robot-user": "#ws+user",
        "hetzner-robot-password": "hunter2",
        "network": "4711",
        "apiserver-host": "203.0.113.1",
        "apiserver-port": "443",
    });
    assert_eq!(copy(&fixture, "hetzner"), expected);
    let aliases = json!({"token": "t0ken", "robot-user": "#ws+user", "robot-password": "hunter2"});
    json_patch::merge(&mut expected, &aliases);
    assert_eq!(copy(&fixture, "hcloud"), expected);
    assert_eq!((fixture.workload_view.secrets.len(), &*state(&fixture)), (2, IN_ORDER));
}

#[test]
fn a_source_named_hcloud_gives_one_copy_that_is_written_once() {
    let mut fixture = Fixture::new();
    // The password's key is `token`, which the copy also uses as an alias for the Cloud token.
    let keys =
        json!({"hcloudToken": "a", "hetznerRobotUser": "b", "hetznerRobotPassword": "token"});
    patch(
        &mut fixture.cluster,
        json!({"spec": {"hetznerSecretRef": {"name": "hcloud", "key": keys}}}),
    );
    fixture
        .secrets
        .insert("hcloud", [("a", "1"), ("b", "2"), ("token", "3")].into_iter().collect());
    assert_eq!((fixture.run().writes(), fixture.run().writes()), (1, 0));
    assert_eq!(aliases(&fixture), json!(["1", "2", "3"]));
}

#[test]
fn the_endpoint_may_be_on_the_cluster_alone() {
    let mut fixture = Fixture::new();
    patch(&mut fixture.cluster, json!({"spec": {"controlPlaneEndpoint": {"host": ""}}}));
    let endpoint = json!({"host": "api.example.org", "port": 6443});
    patch(&mut fixture.seen.clusters[0], json!({"spec": {"controlPlaneEndpoint": endpoint}}));
    fixture.run();
    let copy = copy(&fixture, "hetzner");
    assert_eq!([&copy["apiserver-host"], &copy["apiserver-port"]], ["api.example.org", "6443"]);
}

#[test]
fn nothing_is_copied_until_the_network_is_known() {
    let mut fixture = Fixture::new();
    patch(&mut fixture.cluster, json!({"spec": {"hcloudNetwork": {"enabled": true}}}));
    let pass = fixture.run();
    assert_eq!((pass.writes(), pass.events, &*state(&fixture)), (0, vec![], "False Creating"));
}

#[test]
fn a_change_is_copied_without_its_line_ending() {
    let mut fixture = Fixture::settled();
    set_source(&mut fixture, [Some("new\n"), Some("#ws+other\r\n"), Some("pass word \n")]);
    assert_eq!(fixture.run().writes(), 2);
    assert_eq!(aliases(&fixture), json!(["new", "#ws+other", "pass word "]));
}

#[test]
fn a_deleted_or_edited_copy_is_repaired_and_other_keys_stay() {
    let mut fixture = Fixture::settled();
    let (hetzner, mut hcloud) = (copy(&fixture, "hetzner"), copy(&fixture, "hcloud"));
    let edited = [("token", "stale"), ("theirs", "kept")].into_iter().collect();
    fixture.workload_view.secrets =
        BTreeMap::from([("hcloud".into(), WorkloadSecret::new("9".into(), edited))]);
    fixture.run();
    hcloud["theirs"] = "kept".into();
    assert_eq!((copy(&fixture, "hetzner"), copy(&fixture, "hcloud")), (hetzner, hcloud));
}

#[test]
fn a_cluster_may_lack_the_token_or_the_login() {
    for (source, expected) in [
        ([Some("t"), None, None], json!(["t", "", ""])),
        ([Some("t"), Some(""), Some("")], json!(["t", "", ""])),
        ([None, Some("u"), Some("p")], json!([null, "u", "p"])),
    ] {
        let mut fixture = Fixture::new();
        set_source(&mut fixture, source);
        assert_eq!(fixture.run().events, []);
        assert_eq!((aliases(&fixture), &*state(&fixture)), (expected, IN_ORDER));
        assert_eq!(fixture.run().writes(), 0);
    }
}

#[test]
fn what_the_source_lacks_stays_in_the_copy() {
    let (missing, invalid) = ("False SecretKeyMissing", "False SecretInvalid");
    for (source, expected, condition) in [
        ([None, None, None], ["t0ken", "#ws+user", "hunter2"], missing),
        ([Some(" "), Some(""), Some("\n")], ["t0ken", "#ws+user", "hunter2"], missing),
        ([None, Some("u"), Some("p")], ["t0ken", "u", "p"], IN_ORDER),
        ([Some("t"), None, None], ["t", "#ws+user", "hunter2"], IN_ORDER),
        ([Some("two words"), Some("u"), Some("p")], ["t0ken", "u", "p"], invalid),
        // A user without a password is not copied.
        ([Some("t"), Some("u"), None], ["t", "#ws+user", "hunter2"], missing),
        ([Some("t"), Some("a:b"), Some("p")], ["t", "#ws+user", "hunter2"], invalid),
    ] {
        let mut fixture = Fixture::settled();
        set_source(&mut fixture, source);
        let warnings = fixture.run().warnings().len() + fixture.run().warnings().len();
        assert_eq!(
            (aliases(&fixture), &*state(&fixture)),
            (json!(expected), condition),
            "{source:?}"
        );
        assert_eq!(warnings, usize::from(condition != IN_ORDER), "{source:?}");
    }
}

#[test]
fn a_missing_source_touches_no_copy_and_stops_no_approval() {
    let mut fixture = Fixture::settled();
    fixture.secrets.remove("hetzner");
    let pass = fixture.run();
    assert_eq!((pass.writes(), pass.warnings()), (0, vec!["SecretNotFound"]));
    assert_eq!(fixture.judge_node("cloud-1", &[CLOUD_IP]), "approved");
}

#[test]
fn a_refused_write_is_reported_once_and_repeated() {
    let mut fixture = Fixture::new();
    fixture.refusal = Some(Fault::Refused("its API answers 403 Forbidden".into()));
    let pass = fixture.run();
    assert_eq!(pass.warnings(), ["KubernetesError"]);
    assert_eq!(pass.next, Next::WakeAt(fixture.now + seconds(30)));
    let told = format!("{pass:?} {:?}", fixture.cluster);
    assert!(SOURCE.iter().all(|(_, value)| !told.contains(value)), "{told}");

    fixture.now += seconds(30);
    let pass = fixture.run();
    assert_eq!((pass.writes(), pass.saves, pass.events), (2, 0, vec![]));
    fixture.refusal = None;
    fixture.run();
    assert_eq!(state(&fixture), IN_ORDER);
}

#[test]
fn a_write_conflict_is_retried_without_an_event() {
    let mut fixture = Fixture::settled();
    fixture.workload_view.secrets.clear();
    fixture.refusal = Some(Fault::Conflict);
    let pass = fixture.run();
    assert_eq!((pass.saves, pass.events), (0, vec![]));
    assert_eq!(pass.next, Next::WakeAt(fixture.now + seconds(2)));
}
