//! `spec.cleaning`: what a release does to the hinted disks.

use ironherd_api::remote::{DiskContent, RemoteError};

use crate::prelude::*;

type Change = fn(&mut World);

/// `m-1` has just been deleted from `h-1`, whose disks take ten minutes to erase.
fn releasing() -> World {
    let mut world = World::with_running_machine();
    world.set_cleaning("h-1", "Erase");
    world.server_mut(1).cleaning_time = minutes(10);
    world.delete_machine("m-1");
    world
}

fn erasing() -> World {
    let mut world = releasing();
    world.run_until(|world| !world.server(1).cleanings.is_empty());
    world.run_for(minutes(1));
    world
}

#[track_caller]
fn assert_cleaned(world: &World, attempts: usize) {
    world.assert_state("h-1", State::Available);
    let cleanings = &world.server(1).cleanings;
    assert_eq!(cleanings.len(), attempts, "\n{world}");
    assert!(!cleanings[attempts - 1].is_interrupted && world.status("h-1").cleaning.is_none());
}

fn reboot(world: &mut World) {
    let now = world.now;
    world.server_mut(1).boot(now);
}

#[test]
fn only_the_hinted_disk_is_cleaned_and_only_as_the_host_asks() {
    for (mode, expected) in [("None", None), ("Quick", Some(false)), ("Erase", Some(true))] {
        let mut world = World::with_new_host();
        world.set_cleaning("h-1", mode);
        world.server_mut(1).flaws.swaps_disk_names = true;
        world.add_machine("m-1");
        world.settle();
        assert!(world.server(1).cleanings.is_empty());

        let boots = world.server(1).boots;
        world.delete_machine("m-1");
        world.settle();
        let done = world.server(1).cleanings.iter().map(|it| (it.erases, it.disks.join(" ")));
        assert_eq!(Vec::from_iter(done), Vec::from_iter(expected.map(|it| (it, "OS01".into()))));
        assert_eq!(world.server(1).boots, boots + 1);
        world.host("h-1").assert_all_well();
        world.assert_at_rest();
    }
}

#[test]
fn the_machine_is_gone_while_the_host_shows_its_progress_and_cannot_be_claimed() {
    let mut world = erasing();
    assert!(!world.exists::<Machine>("m-1"));
    world.add_machine("m-2");
    world.run_for(minutes(5));
    world.host("h-1").assert_not(READY, reason::CLEANING, &["Erasing the disks: 5", "% done"]);
    world.machine("m-2").assert_not(READY, reason::NO_HOST_AVAILABLE, &["1 being cleaned"]);
    world.settle();
    assert!(world.is_provisioned("m-2"));
}

#[test]
fn a_crash_at_any_point_leads_to_one_whole_cleaning() {
    let mut world = releasing();
    world.server_mut(1).cleaning_time = seconds(30);
    for mut world in world.at_every_crash() {
        world.settle();
        assert_cleaned(&world, 1);
    }
}

#[test]
fn a_move_a_lost_status_or_a_fault_of_the_operator_does_not_disturb_the_job() {
    let events: [Change; 4] = [
        World::move_at_once,
        World::lose_all_status,
        |world| world.stop_operator_for(minutes(100 * 60)),
        |world| {
            world.faults.refuse(|it| matches!(it, Effect::Ssh(_)), Fault::Own("no TMPDIR".into()));
            world.run_for(minutes(60));
            world.faults.clear();
        },
    ];
    for event in events {
        let mut world = erasing();
        let boots = world.server(1).boots;
        event(&mut world);
        world.settle();
        assert_cleaned(&world, 1);
        assert_eq!(world.server(1).boots, boots);
    }
}

#[test]
fn a_cleaning_that_a_reboot_interrupts_starts_over_until_the_third_time() {
    let mut world = erasing();
    for attempt in 2..=3 {
        reboot(&mut world);
        world.run_until(|world| world.server(1).cleanings.len() == attempt);
        let mut undisturbed = world.clone();
        undisturbed.settle();
        assert_cleaned(&undisturbed, attempt);
    }
    world.server_mut(1).power_off();
    world.settle();
    world.host("h-1").assert_not(READY, reason::CLEANING_FAILED, &["rescue system is lost"]);
}

#[test]
fn a_failed_cleaning_keeps_the_host_out_of_the_pool_until_a_person_decides() {
    let causes: [(Change, &str); 4] = [
        (|world| world.server_mut(1).flaws.fails_cleaning = true, "sda cannot be written"),
        (|world| world.server_mut(1).flaws.drops_jobs = true, "does not start: tar is missing"),
        (|world| world.settings.erase_timeout = minutes(5), "still running at its deadline"),
        (
            |world| {
                world.server_mut(1).contents = Vec::from_iter(["nvme0n1", "nvme1n1"].map(|name| {
                    let mut disk = DiskContent::default();
                    (disk.name, disk.volume_groups) = (name.into(), vec!["vg0".into()]);
                    disk
                }));
            },
            "share the volume group \"vg0\" with nvme1n1, so nothing was written",
        ),
    ];
    for (cause, words) in causes {
        let mut world = releasing();
        cause(&mut world);
        world.settle();
        world.assert_state("h-1", State::Cleaning);
        world.host("h-1").assert_not(READY, reason::CLEANING_FAILED, &[words]);
        world.assert_at_rest();
        let attempts = world.server(1).cleanings.len();

        let mut given_up = world.clone();
        given_up.set_cleaning("h-1", "None");
        given_up.settle();
        given_up.assert_state("h-1", State::Available);
        assert_eq!(given_up.server(1).cleanings.len(), attempts);

        world.settings.erase_timeout = minutes(60);
        (world.server_mut(1).flaws, world.server_mut(1).contents) = Default::default();
        world.request_inspection("h-1");
        world.settle();
        assert_cleaned(&world, attempts + 1);
    }
}

#[test]
fn a_host_shows_its_cleaning_while_the_disk_check_is_repeated() {
    let mut world = releasing();
    let is_survey = |it: &Effect| matches!(it, Effect::Ssh(SshCall::Survey(..)));
    world.faults.refuse(is_survey, Fault::Remote(RemoteError::DisksHang));
    world.run_for(minutes(5));
    world.host("h-1").assert_not(READY, reason::CLEANING, &["Checking the disks"]);

    world.faults.clear();
    world.settle();
    assert_cleaned(&world, 1);
}

#[test]
fn a_retired_host_keeps_its_disks_even_when_it_returns() {
    let mut world = releasing();
    world.annotate::<Host>("h-1", annotation::PERMANENT_ERROR, Some(""));
    world.settle();
    world.assert_state("h-1", State::Retired);
    world.annotate::<Host>("h-1", annotation::PERMANENT_ERROR, None);
    world.settle();
    world.assert_state("h-1", State::Available);
    assert!(world.server(1).cleanings.is_empty());
}

#[test]
fn a_retired_host_keeps_its_disks_if_it_is_restored_before_its_release_has_ended() {
    let mut world = releasing();
    world.annotate::<Host>("h-1", annotation::PERMANENT_ERROR, Some(""));
    world.set_maintenance("h-1", true);
    world.settle();
    world.assert_state("h-1", State::Deprovisioning);
    assert!(world.warnings("h-1").contains(&reason::CLEANING_SKIPPED));

    world.move_at_once();
    world.settle();
    world.annotate::<Host>("h-1", annotation::PERMANENT_ERROR, None);
    world.set_maintenance("h-1", false);
    world.settle();
    world.assert_state("h-1", State::Available);
    assert!(world.server(1).cleanings.is_empty());

    world.add_machine("m-2");
    world.settle();
    world.delete_machine("m-2");
    world.settle();
    assert_cleaned(&world, 1);
}

#[test]
fn an_older_duplicate_does_not_take_a_server_that_is_being_cleaned() {
    let mut world = World::with_available_host();
    world.set_maintenance("h-1", true);
    world.add_pool([2]);
    world.set_cleaning("h-2", "Erase");
    world.server_mut(2).cleaning_time = minutes(10);
    world.add_machine("m-1");
    world.settle();
    world.delete_machine("m-1");
    world.run_until(|world| !world.server(2).cleanings.is_empty());

    world.patch::<Host>("h-1", json!({ "spec": { "serverID": 2, "maintenanceMode": false } }));
    world.run_for(minutes(1));
    world.host("h-1").assert_not(READY, reason::DUPLICATE_SERVER_ID, &["default/h-2"]);
}

#[test]
fn a_job_that_runs_is_followed_to_its_end_even_if_the_host_no_longer_asks_for_it() {
    let mut world = erasing();
    world.set_cleaning("h-1", "None");
    world.run_for(minutes(5));
    world.assert_state("h-1", State::Cleaning);
    world.settle();
    assert_cleaned(&world, 1);
}

#[test]
fn a_cleaning_waits_for_valid_hints_and_for_the_end_of_a_maintenance() {
    let mut world = releasing();
    world.set_hints("h-1", json!({ "wwn": "typo" }));
    world.settle();
    world.host("h-1").assert_not(READY, reason::HINTS_INVALID, &["cleaned as soon as"]);
    world.assert_at_rest();
    world.set_maintenance("h-1", true);
    world.set_hints("h-1", json!({ "wwn": OS_WWN }));
    world.settle();
    world.host("h-1").assert_not(READY, reason::IN_MAINTENANCE, &[]);
    assert!(world.server(1).cleanings.is_empty());

    world.set_maintenance("h-1", false);
    world.settle();
    assert_cleaned(&world, 1);
}

#[test]
fn a_host_that_is_deleted_with_its_machine_stays_until_it_is_cleaned() {
    let mut world = releasing();
    world.delete::<Host>("h-1");
    world.run_for(minutes(9));
    assert!(world.exists::<Host>("h-1") && !world.exists::<Machine>("m-1"));
    world.settle();
    assert!(!world.exists::<Host>("h-1"));
    assert_eq!((world.server(1).cleanings.len(), world.warnings("h-1")), (1, vec![]));
}

#[test]
fn a_deletion_that_cannot_wait_for_the_cleaning_warns() {
    let obstacles: [Change; 3] = [
        |world| world.set_hints("h-1", Value::Null),
        |world| world.server_mut(1).flaws.dead = true,
        World::delete_namespace,
    ];
    for obstacle in obstacles {
        let mut world = releasing();
        world.delete::<Host>("h-1");
        obstacle(&mut world);
        world.settle();
        assert!(!world.exists::<Host>("h-1") && world.server(1).cleanings.is_empty());
        assert!(world.warnings("h-1").contains(&reason::CLEANING_SKIPPED), "\n{world}");
    }
}

#[test]
fn a_running_host_that_is_deleted_without_a_release_warns() {
    let mut world = World::with_running_machine();
    world.set_cleaning("h-1", "Erase");
    world.delete::<Host>("h-1");
    world.settle();
    world.patch::<BareMetalMachine>("m-1", json!({ "metadata": { "finalizers": null } }));
    world.delete::<BareMetalMachine>("m-1");
    world.settle();
    assert!(!world.exists::<Host>("h-1"));
    assert!(world.warnings("h-1").contains(&reason::CLEANING_SKIPPED), "\n{world}");
}

#[test]
fn a_host_that_is_being_cleaned_is_not_handed_back_to_caph() {
    let world = erasing();
    let refusal = ironherd_core::takeover::handback(&world.host("h-1"), &world.observe());
    assert!(refusal.unwrap_err().to_string().contains("being cleaned"));
}
