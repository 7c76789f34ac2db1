//! The copies of the credentials in `kube-system`.

use std::collections::BTreeMap;

use ironherd_core::Next;
use ironherd_core::effect::WorkloadSecret;

use super::bench::{Bench, CLOUD_IP, SOURCE, patch};
use crate::prelude::*;

const IN_ORDER: &str = "True TargetClusterSecretReady";

fn copy(bench: &Bench, name: &str) -> Value {
    let data = bench.inside.secrets.get(name).into_iter().flat_map(|it| it.data.expose().clone());
    data.map(|(key, value)| (key, String::from_utf8(value).unwrap())).collect()
}

/// The token, the user and the password in `hcloud`.
fn aliases(bench: &Bench) -> Value {
    let copy = copy(bench, "hcloud");
    json!([copy["token"], copy["robot-user"], copy["robot-password"]])
}

/// Gives the source this token, user and password.
fn set_source(bench: &mut Bench, values: [Option<&str>; 3]) {
    let entries = SOURCE.iter().zip(values).filter_map(|((key, _), value)| Some((*key, value?)));
    bench.secrets.insert("hetzner", entries.collect());
}

fn state(bench: &Bench) -> String {
    bench.condition(TARGET_CLUSTER_SECRET_READY)
}

#[test]
fn both_secrets_get_the_keys_that_caph_gives_them() {
    let mut bench = Bench::new();
    let source = SOURCE.into_iter().chain([("hcloud-ssh-key-name", "not copied")]);
    bench.secrets.insert("hetzner", source.collect());
    let network = json!({
        "spec": {"hcloudNetwork": {"enabled": true}},
        "status": {"networkStatus": {"id": 4711}},
    });
    patch(&mut bench.cluster, network);
    bench.run();

    let mut expected = json!({
        "hcloud-token": "t0ken",
        "hetzner-robot-user": "#ws+user",
        "hetzner-robot-password": "hunter2",
        "network": "4711",
        "apiserver-host": "203.0.113.1",
        "apiserver-port": "443",
    });
    assert_eq!(copy(&bench, "hetzner"), expected);
    let aliases = json!({"token": "t0ken", "robot-user": "#ws+user", "robot-password": "hunter2"});
    json_patch::merge(&mut expected, &aliases);
    assert_eq!(copy(&bench, "hcloud"), expected);
    assert_eq!((bench.inside.secrets.len(), &*state(&bench)), (2, IN_ORDER));
}

#[test]
fn names_that_coincide_give_one_secret_that_settles() {
    let mut bench = Bench::new();
    // The password is under the token's alias.
    let keys =
        json!({"hcloudToken": "a", "hetznerRobotUser": "b", "hetznerRobotPassword": "token"});
    patch(
        &mut bench.cluster,
        json!({"spec": {"hetznerSecretRef": {"name": "hcloud", "key": keys}}}),
    );
    bench.secrets.insert("hcloud", [("a", "1"), ("b", "2"), ("token", "3")].into_iter().collect());
    assert_eq!((bench.run().writes(), bench.run().writes()), (1, 0));
    assert_eq!(aliases(&bench), json!(["1", "2", "3"]));
}

#[test]
fn the_endpoint_may_be_on_the_cluster_alone() {
    let mut bench = Bench::new();
    patch(&mut bench.cluster, json!({"spec": {"controlPlaneEndpoint": {"host": ""}}}));
    let endpoint = json!({"host": "api.example.org", "port": 6443});
    patch(&mut bench.seen.clusters[0], json!({"spec": {"controlPlaneEndpoint": endpoint}}));
    bench.run();
    let copy = copy(&bench, "hetzner");
    assert_eq!([&copy["apiserver-host"], &copy["apiserver-port"]], ["api.example.org", "6443"]);
}

#[test]
fn nothing_is_copied_until_the_network_is_known() {
    let mut bench = Bench::new();
    patch(&mut bench.cluster, json!({"spec": {"hcloudNetwork": {"enabled": true}}}));
    let pass = bench.run();
    assert_eq!((pass.writes(), pass.events, &*state(&bench)), (0, vec![], "False Creating"));
}

#[test]
fn a_change_is_copied_without_its_line_ending() {
    let mut bench = Bench::settled();
    set_source(&mut bench, [Some("new\n"), Some("#ws+other\r\n"), Some("pass word \n")]);
    assert_eq!(bench.run().writes(), 2);
    assert_eq!(aliases(&bench), json!(["new", "#ws+other", "pass word "]));
}

#[test]
fn a_deleted_or_edited_copy_is_repaired_and_other_keys_stay() {
    let mut bench = Bench::settled();
    let (hetzner, mut hcloud) = (copy(&bench, "hetzner"), copy(&bench, "hcloud"));
    let edited = [("token", "stale"), ("theirs", "kept")].into_iter().collect();
    bench.inside.secrets =
        BTreeMap::from([("hcloud".into(), WorkloadSecret::new("9".into(), edited))]);
    bench.run();
    hcloud["theirs"] = "kept".into();
    assert_eq!((copy(&bench, "hetzner"), copy(&bench, "hcloud")), (hetzner, hcloud));
}

#[test]
fn a_cluster_may_lack_the_token_or_the_login() {
    for (source, expected) in [
        ([Some("t"), None, None], json!(["t", "", ""])),
        ([Some("t"), Some(""), Some("")], json!(["t", "", ""])),
        ([None, Some("u"), Some("p")], json!([null, "u", "p"])),
    ] {
        let mut bench = Bench::new();
        set_source(&mut bench, source);
        assert_eq!(bench.run().events, []);
        assert_eq!((aliases(&bench), &*state(&bench)), (expected, IN_ORDER));
        assert_eq!(bench.run().writes(), 0);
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
        // Half a login is not copied.
        ([Some("t"), Some("u"), None], ["t", "#ws+user", "hunter2"], missing),
        ([Some("t"), Some("a:b"), Some("p")], ["t", "#ws+user", "hunter2"], invalid),
    ] {
        let mut bench = Bench::settled();
        set_source(&mut bench, source);
        let warnings = bench.run().warnings().len() + bench.run().warnings().len();
        assert_eq!((aliases(&bench), &*state(&bench)), (json!(expected), condition), "{source:?}");
        assert_eq!(warnings, usize::from(condition != IN_ORDER), "{source:?}");
    }
}

#[test]
fn a_missing_source_touches_no_copy_and_stops_no_approval() {
    let mut bench = Bench::settled();
    bench.secrets.remove("hetzner");
    let pass = bench.run();
    assert_eq!((pass.writes(), pass.warnings()), (0, vec!["SecretNotFound"]));
    assert_eq!(bench.judge_node("cloud-1", &[CLOUD_IP]), "approved");
}

#[test]
fn a_refused_write_is_reported_once_and_repeated() {
    let mut bench = Bench::new();
    bench.refusal = Some(Fault::Refused("its API answers 403 Forbidden".into()));
    let pass = bench.run();
    assert_eq!(pass.warnings(), ["KubernetesError"]);
    assert_eq!(pass.next, Next::WakeAt(bench.now + seconds(30)));
    let told = format!("{pass:?} {:?}", bench.cluster);
    assert!(SOURCE.iter().all(|(_, value)| !told.contains(value)), "{told}");

    bench.now += seconds(30);
    let pass = bench.run();
    assert_eq!((pass.writes(), pass.saves, pass.events), (2, 0, vec![]));
    bench.refusal = None;
    bench.run();
    assert_eq!(state(&bench), IN_ORDER);
}

#[test]
fn a_write_that_loses_a_race_is_no_news() {
    let mut bench = Bench::settled();
    bench.inside.secrets.clear();
    bench.refusal = Some(Fault::Conflict);
    let pass = bench.run();
    assert_eq!((pass.saves, pass.events), (0, vec![]));
    assert_eq!(pass.next, Next::WakeAt(bench.now + seconds(2)));
}
