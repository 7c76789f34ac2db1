//! Objects that are so large that the operator reads them only in part.

use ironherd_core::lookup::mark_left_out;
use kube::core::ObjectMeta;

use crate::prelude::*;
use crate::world::api::Object;

/// Sets the annotation with which the operator marks a field that it has left out when reading.
/// `None` removes the annotation.
fn leave_out<K: Object>(world: &mut World, name: &str, field: Option<&str>) {
    let mut marked = ObjectMeta::default();
    mark_left_out(&mut marked, &["any".into()].into());
    let key = marked.annotations.unwrap().into_keys().next().unwrap();
    world.annotate::<K>(name, &key, field);
}

#[test]
fn a_host_says_why_it_waits_holds_its_server_and_can_be_deleted() {
    let mut world = World::with_new_host();
    leave_out::<Host>(&mut world, "h-1", Some("spec.status"));
    world.stop_operator_for(seconds(1));
    world.add_hinted_host("twin", 1);
    world.settle();
    world.host("h-1").assert_not(READY, reason::TOO_LARGE, &["spec.status", "h-1"]);
    assert_eq!(world.warnings("h-1"), [reason::TOO_LARGE]);
    world.host("twin").assert_not(READY, reason::DUPLICATE_SERVER_ID, &["h-1"]);
    world.assert_untouched(1);
    world.assert_at_rest();

    leave_out::<Host>(&mut world, "h-1", None);
    world.settle();
    world.assert_state("h-1", State::Available);

    leave_out::<Host>(&mut world, "h-1", Some("metadata.labels"));
    world.add_machine("m-1");
    world.settle();
    world.machine("m-1").assert_not(READY, reason::NO_HOST_AVAILABLE, &["too large"]);
    world.delete::<Host>("h-1");
    world.settle();
    assert!(!world.exists::<Host>("h-1"), "{world}");
}

#[test]
fn a_running_machine_stays_ready_and_can_be_deleted() {
    type Change = fn(&mut World);
    let changes: [Change; 3] = [
        |world| leave_out::<Host>(world, "h-1", Some("spec.status")),
        |world| leave_out::<BareMetalMachine>(world, "m-1", Some("spec.installImage")),
        |world| leave_out::<HetznerCluster>(world, "prod", Some("spec.sshKeys")),
    ];
    for change in changes {
        let mut world = World::with_running_machine();
        let boots = world.server(1).boots;
        change(&mut world);
        world.annotate::<Host>("h-1", annotation::INSPECT, Some(""));
        world.settle();
        assert!(world.machine("m-1").is(READY) && world.host("h-1").is(READY), "{world}");
        assert_eq!(world.server(1).boots, boots);

        world.delete_machine("m-1");
        world.settle();
        assert!(
            !world.exists::<BareMetalMachine>("m-1") && world.server(1).is_in_rescue(),
            "{world}"
        );
    }
}

#[test]
fn nothing_is_installed_from_a_part_of_a_spec() {
    let mut world = World::with_available_host();
    world.add_machine("m-1");
    world.run_until(|world| world.holder("h-1").is_some());
    leave_out::<BareMetalMachine>(&mut world, "m-1", Some("spec.installImage"));
    world.settle();
    world.host("h-1").assert_not(READY, reason::TOO_LARGE, &["spec.installImage", "m-1"]);
    assert!(world.server(1).is_in_rescue() && !world.is_provisioned("m-1"), "{world}");
}
