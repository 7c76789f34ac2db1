//! The finalizer on the Secret with a host's rescue key.

use ironherd_api::names::Finalizer;
use ironherd_core::lookup::{Driven, has_lifecycle};
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::Resource;

use crate::prelude::*;

/// The Secret as ironherd 0.1 creates it, with no finalizer.
fn secret_without_finalizer(world: &World) -> Secret {
    let owner = world.host("h-1").controller_owner_ref(&());
    let metadata =
        json!({ "namespace": "default", "name": "h-1-rescue-1", "ownerReferences": [owner] });
    serde_json::from_value(json!({ "metadata": metadata })).unwrap()
}

fn deleted_secret(world: &World) -> Secret {
    let mut secret = secret_without_finalizer(world);
    secret.finalizers_mut().push(Finalizer::SECRET.name.into());
    secret.metadata.deletion_timestamp = Some(Time(world.now));
    secret
}

fn step(secret: &Secret, world: &World, after: jiff::SignedDuration) -> Secret {
    assert!(has_lifecycle(secret));
    Secret::STEP(secret, &world.observe(), &world.settings, world.now + after).object
}

#[test]
fn a_secret_without_the_finalizer_gets_it_once() {
    let world = World::with_available_host();
    let held = step(&secret_without_finalizer(&world), &world, seconds(0));
    assert_eq!(held.finalizers(), [Finalizer::SECRET.name]);
    assert!(!has_lifecycle(&held));
}

#[test]
fn the_finalizer_stays_while_the_host_is_claimed_or_being_deleted() {
    let mut deleting = World::with_available_host();
    deleting.delete::<Host>("h-1");
    for world in [World::with_running_machine(), deleting] {
        let secret = deleted_secret(&world);
        assert_eq!(step(&secret, &world, minutes(600)), secret);
    }
}

#[test]
fn the_finalizer_goes_soon_if_the_host_is_free_and_at_once_if_it_is_gone_or_recreated() {
    let mut world = World::with_available_host();
    let secret = deleted_secret(&world);
    assert_eq!(step(&secret, &world, seconds(1)), secret);
    assert!(step(&secret, &world, minutes(3)).finalizers().is_empty());

    world.force_delete::<Host>("h-1");
    assert!(step(&secret, &world, seconds(0)).finalizers().is_empty());
    world.add_host("h-1", 1);
    assert!(step(&secret, &world, seconds(0)).finalizers().is_empty());
}
