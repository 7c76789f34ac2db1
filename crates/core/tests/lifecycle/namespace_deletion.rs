//! Deleting the namespace: all objects are deleted at once, and no Secret can be created any more.

use crate::prelude::*;

#[track_caller]
fn assert_released(world: &mut World) {
    world.settle();
    assert!(!world.exists::<Host>("h-1") && !world.exists::<HetznerCluster>("prod"), "{world}");
    assert!(world.server(1).is_in_rescue(), "{world}");
    assert_eq!(world.server(1).name, "m-1");
    world.assert_nothing_left_in_robot();
}

#[test]
fn a_running_server_gets_kubeadm_reset_and_is_renamed_and_booted_into_rescue() {
    let mut world = World::with_running_machine();
    let boots = world.server(1).boots;
    world.delete_namespace();
    assert_released(&mut world);
    assert!(world.server(1).kubeadm_reset.is_some());
    assert_eq!(world.server(1).boots, boots + 1);
}

#[test]
fn a_server_that_is_being_installed_or_released_ends_in_rescue() {
    let mut installing = World::with_available_host();
    installing.add_machine("m-1");
    installing.run_until(|world| world.state("h-1") == Some(State::ImageInstalling));
    let mut releasing = World::with_running_machine();
    releasing.delete_machine("m-1");
    releasing.run_until(|world| !world.temporary_keys().is_empty());
    for mut world in [installing, releasing] {
        world.delete_namespace();
        assert_released(&mut world);
    }
}

#[test]
fn a_crash_leaves_no_key_in_robot() {
    let mut start = World::with_running_machine();
    start.settings.boot_timeout = minutes(1);
    start.delete_namespace();
    for mut world in start.at_every_crash() {
        assert_released(&mut world);
    }
}
