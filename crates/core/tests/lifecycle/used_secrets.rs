//! The label and the finalizer on users' Secrets.

use std::sync::Arc;

use ironherd_api::machine::MachineTemplateWithStatus;
use ironherd_api::names::Finalizer;
use ironherd_core::lookup::Driven;
use ironherd_core::{Next, Observed, Step};
use k8s_openapi::api::core::v1::Secret;

use crate::prelude::*;
use crate::world::user::key_ref;

const NAMES: [&str; 2] = ["prod-robot", "os-key"];

fn secret(name: &str, mut metadata: Value) -> Secret {
    (metadata["namespace"], metadata["name"]) = ("default".into(), name.into());
    serde_json::from_value(json!({ "metadata": metadata })).unwrap()
}

fn held(name: &str, deleted_at: Option<jiff::Timestamp>) -> Secret {
    let finalizers = [Finalizer::SECRET.name, "example.com/theirs"];
    secret(name, json!({ "finalizers": finalizers, "deletionTimestamp": deleted_at }))
}

fn step<K: Driven>(object: &K, seen: &Observed, world: &World) -> Step<K> {
    K::STEP(object, seen, &world.settings, world.now)
}

fn stays(secret: &Secret, seen: &Observed, world: &World) -> bool {
    let finalizers = step(secret, seen, world).object.metadata.finalizers.unwrap();
    assert_eq!(finalizers.last().unwrap(), "example.com/theirs");
    finalizers.len() == 2
}

/// Runs one step of `object`, and returns its update to the Secret's metadata, if it makes one.
fn update_by<K: Driven>(object: &K, secret: Secret, world: &World) -> Option<Secret> {
    let mut seen = world.observe();
    seen.secrets = NAMES.map(|name| (name.into(), None)).into();
    seen.secret_metadata.insert(secret.name_any(), Arc::new(secret));
    match step(object, &seen, world).next {
        Next::Perform(ref effect)
            if let Effect::Kubernetes(KubernetesCall::UpdateSecret(it)) = &**effect =>
        {
            Some(*it.after.clone())
        }
        _ => None,
    }
}

#[test]
fn a_cluster_labels_and_holds_its_login_and_its_machines_keys_once() {
    let world = World::with_running_machine();
    let cluster = world.get::<HetznerCluster>("prod");
    for name in NAMES {
        let adopted = update_by(&*cluster, secret(name, json!({})), &world).unwrap();
        assert_eq!(adopted.finalizers(), [Finalizer::SECRET.name]);
        assert!(adopted.labels().contains_key(label::MOVE));
        assert_eq!(update_by(&*cluster, adopted, &world), None);
    }
}

#[test]
fn secrets_outlast_their_namespace_until_their_last_user_has_gone_and_no_longer() {
    let mut world = World::with_running_machine();
    let secrets = NAMES.map(|name| held(name, Some(world.now - minutes(60))));
    let staying = |world: &World| {
        let mut seen = world.observe();
        seen.namespace_terminating = true;
        secrets.each_ref().map(|secret| stays(secret, &seen, world))
    };
    assert_eq!(staying(&world), [true, true]);
    world.delete_namespace();
    world.run_until(|world| !world.exists::<BareMetalMachine>("m-1"));
    assert_eq!(staying(&world), [true, false]);
    world.settle();
    assert_eq!(staying(&world), [false, false]);
}

#[test]
fn a_login_stays_for_another_cluster_and_for_a_host_whose_key_is_in_robot() {
    let mut shared = World::with_cluster();
    shared.add_cluster("other", ACCOUNT);
    let login = json!({ "spec": { "hetznerSecretRef": { "name": "prod-robot" } } });
    shared.patch::<HetznerCluster>("other", login);
    let mut booting = World::with_new_host();
    booting.run_until(|world| !world.temporary_keys().is_empty());
    for mut world in [shared, booting] {
        world.force_delete::<HetznerCluster>("prod");
        assert!(stays(&held("prod-robot", None), &world.observe(), &world));
    }
}

#[test]
fn a_secret_that_is_deleted_on_its_own_goes_unless_its_cluster_follows_in_time() {
    let mut world = World::with_running_machine();
    let [login, key] = NAMES.map(|name| held(name, Some(world.now)));
    assert!(!stays(&key, &world.observe(), &world));
    let Next::WakeAt(end) = step(&login, &world.observe(), &world).next else { panic!() };
    assert!(stays(&login, &world.observe(), &world));

    world.now = end;
    assert!(!stays(&login, &world.observe(), &world));
    world.delete::<HetznerCluster>("prod");
    assert!(stays(&login, &world.observe(), &world));
}

#[test]
fn a_host_stops_owning_bootstrap_data_unless_nothing_else_does() {
    let world = World::new();
    let owner = |kind: &str, controller: bool| {
        json!({
            "apiVersion": "v1",
            "kind": kind,
            "name": "a",
            "uid": kind,
            "controller": controller,
        })
    };
    let (config, host) = (owner("KubeadmConfig", true), owner("HetznerBareMetalHost", false));
    let rescue = owner("HetznerBareMetalHost", true);
    for (before, after) in [
        (json!([config, host]), json!([config])),
        (json!([host]), json!([host])),
        (json!([rescue, config]), json!([rescue, config])),
    ] {
        let secret = secret("data", json!({ "ownerReferences": before }));
        let stepped = step(&secret, &world.observe(), &world).object;
        assert_eq!(json!(stepped.owner_references()), after);
    }
}

#[test]
fn the_key_of_a_template_with_no_machine_is_labelled_for_a_move() {
    let world = World::with_cluster();
    let spec =
        json!({ "installImage": { "image": {} }, "sshSpec": { "secretRef": key_ref("os-key") } });
    let template =
        json!({ "metadata": { "name": "idle" }, "spec": { "template": { "spec": spec } } });
    let template: MachineTemplateWithStatus = serde_json::from_value(template).unwrap();
    assert_eq!(step(&template, &world.observe(), &world).next, Next::ReadSecret("os-key".into()));

    let labelled = update_by(&template, secret("os-key", json!({})), &world).unwrap();
    assert!(labelled.labels().contains_key(label::MOVE) && labelled.finalizers().is_empty());
    assert_eq!(update_by(&template, labelled, &world), None);
}
