//! The annotation that reboots a running server, and maintenance mode.

use ironherd_api::remote::RemoteError;

use crate::prelude::*;

fn asked_to_reboot() -> World {
    let mut world = World::with_running_machine();
    world.annotate::<Host>("h-1", annotation::REBOOT, Some(r#"{"type":"hw"}"#));
    world
}

fn is_asked(world: &World) -> bool {
    world.host("h-1").annotations().contains_key(annotation::REBOOT)
}

#[test]
fn the_annotation_costs_one_reboot_whatever_crashes_or_is_lost() {
    for (point, mut world) in asked_to_reboot().at_every_crash().enumerate() {
        if point % 2 == 1 {
            world.lose_all_status();
        }
        world.settle();

        assert_eq!((world.server(1).boots, is_asked(&world)), (3, false), "{point}:\n{world}");
        world.host("h-1").assert_all_well();
        world.assert_at_rest();
    }
}

#[test]
fn a_reboot_escalates_from_ssh_through_the_resets_and_then_gives_up() {
    let mut world = asked_to_reboot();
    world.run_until(|world| world.server(1).boots == 3);
    world.server_mut(1).flaws.dead = true;
    world.run_for(minutes(9));
    assert_eq!(world.server(1).resets[1..], []);

    world.settle();
    assert_eq!(world.server(1).resets[1..], [ResetType::Software, ResetType::Hardware]);
    assert_eq!((world.warnings("h-1"), is_asked(&world)), (vec![reason::REBOOT_FAILED], false));
}

#[test]
fn a_server_that_refuses_the_login_is_reset_once() {
    let mut world = asked_to_reboot();
    world.faults.refuse(|it| matches!(it, Effect::Ssh(_)), Fault::Remote(RemoteError::Denied));
    world.settle();

    assert_eq!((world.server(1).resets.len(), is_asked(&world)), (2, false));
}

#[test]
fn an_annotation_from_before_the_install_does_not_reboot_the_new_node() {
    let mut world = World::with_available_host();
    world.annotate::<Host>("h-1", annotation::REBOOT, Some(""));
    world.add_machine("m-1");
    world.settle();

    assert_eq!((world.server(1).boots, is_asked(&world)), (2, false));
}

#[test]
fn maintenance_has_the_machine_replaced_and_allows_no_reboot() {
    let mut world = asked_to_reboot();
    world.set_maintenance("h-1", true);
    world.settle();

    assert!(world.get::<Machine>("m-1").annotations().contains_key(annotation::REMEDIATE_MACHINE));
    assert_eq!(world.server(1).boots, 2);
}

#[test]
fn a_release_reboots_over_ssh_and_resets_only_a_server_that_does_not_obey() {
    for (ignores_reboot, resets) in [(false, &[][..]), (true, &[ResetType::Software])] {
        let mut world = World::with_running_machine();
        world.server_mut(1).flaws.ignores_reboot = ignores_reboot;
        world.delete_machine("m-1");
        world.settle();

        assert_eq!(world.server(1).resets[1..], *resets, "{world}");
        assert!(world.server(1).is_in_rescue() && world.status("h-1").installation.is_none());
        world.host("h-1").assert_all_well();
    }
}

#[test]
fn a_failed_first_boot_in_maintenance_waits_without_further_writes() {
    let mut world = World::with_available_host();
    world.add_machine("m-1");
    world.run_until(|world| world.server(1).boots == 2);
    world.server_mut(1).flaws.dead = true;
    world.set_maintenance("h-1", true);
    world.run_for(minutes(30));
    let writes = world.journal.writes;
    world.run_for(minutes(30));
    world.host("h-1").assert_not(READY, reason::IN_MAINTENANCE, &[]);
    assert_eq!(world.journal.writes, writes);

    world.server_mut(1).flaws.dead = false;
    world.restart_operator();
    world.run_for(minutes(30));
    assert_eq!(world.journal.writes, writes);
    world.set_maintenance("h-1", false);
    world.settle();
    assert_eq!(world.state("h-1"), Some(State::Provisioned));
}
