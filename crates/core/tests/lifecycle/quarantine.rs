//! Hosts that fail to boot what was installed on them.

use crate::prelude::*;

/// Runs a machine until it is provisioned or has failed, deletes it, and returns its host's name.
fn try_machine(world: &mut World, name: &str) -> &'static str {
    world.add_machine(name);
    world.settle();
    let host = ["h-1", "h-2"].into_iter().find(|host| world.holder(host).as_deref() == Some(name));
    world.delete_machine(name);
    world.settle();
    host.unwrap_or("none")
}

fn failed_boots(world: &World, host: &str) -> i32 {
    world.status(host).failed_boots.map_or(0, |streak| streak.count)
}

/// `h-1` has failed to boot once, and `h-2` never has.
fn after_one_failure() -> World {
    let mut world = World::with_available_host();
    world.server_mut(1).flaws.boots_old_system = true;
    try_machine(&mut world, "first");
    world.add_pool([2]);
    world.settle();
    assert_eq!(failed_boots(&world, "h-1"), 1);
    world
}

#[test]
fn clean_hosts_are_preferred() {
    let mut world = after_one_failure();
    for attempt in 0..6 {
        assert_eq!(try_machine(&mut world, &format!("m-{attempt}")), "h-2");
    }
}

#[test]
fn a_host_that_fails_three_times_to_boot_what_another_boots_is_retired() {
    let mut world = after_one_failure();
    world.add_machine("healthy");
    world.settle();
    assert_eq!(try_machine(&mut world, "second"), "h-1");
    world.assert_state("h-1", State::Available);
    assert_eq!(try_machine(&mut world, "third"), "h-1");
    world.host("h-1").assert_not(READY, reason::RETIRED, &["3 times"]);
    assert_eq!(try_machine(&mut world, "fourth"), "none");

    world.annotate::<Host>("h-1", annotation::PERMANENT_ERROR, None);
    world.settle();
    world.assert_state("h-1", State::Available);
    assert_eq!(failed_boots(&world, "h-1"), 0);
}

#[test]
fn an_image_that_boots_nowhere_retires_no_host() {
    let mut world = after_one_failure();
    world.server_mut(2).flaws.boots_old_system = true;
    for attempt in 0..7 {
        try_machine(&mut world, &format!("m-{attempt}"));
    }
    for host in ["h-1", "h-2"] {
        assert_eq!(failed_boots(&world, host), 4);
        world.assert_state(host, State::Available);
    }
}

#[test]
fn a_good_boot_ends_the_streak() {
    let mut world = after_one_failure();
    world.set_maintenance("h-2", true);
    world.server_mut(1).flaws.boots_old_system = false;
    assert_eq!(try_machine(&mut world, "second"), "h-1");
    assert_eq!(failed_boots(&world, "h-1"), 0);
}

#[test]
fn a_system_that_boots_and_then_fails_does_not_count() {
    use ironherd_api::remote::CloudInit;
    for end in [CloudInit::Failed, CloudInit::Running] {
        let mut world = World::with_available_host();
        world.server_mut(1).flaws.cloud_init = Some((end, false));
        assert_eq!(try_machine(&mut world, "m-1"), "h-1");
        assert_eq!(failed_boots(&world, "h-1"), 0);
    }
}

#[test]
fn a_replacement_by_remediation_does_not_count_as_a_failed_boot() {
    let mut world = World::with_nodes(0, 2);
    world.add_health_check(reboot_up_to(1, json!({})));
    for (broken, next) in [("m-1", "a"), ("a", "b"), ("b", "c"), ("c", "d")] {
        world.break_node(broken, NodeFault::KubeletSilent, FixedBy::Nothing);
        world.run_until(|world| world.state("h-1") == Some(State::Available));
        assert_eq!(failed_boots(&world, "h-1"), 0);
        world.add_machine(next);
        world.run_for(minutes(3));
        assert!(world.is_provisioned(next) && !world.is_retired("h-1"), "{world}");
    }
}

#[test]
fn a_machine_of_another_set_does_not_prove_that_the_host_is_at_fault() {
    let mut world = after_one_failure();
    world.add_machine("other");
    world.patch::<BareMetalMachine>(
        "other",
        json!({ "metadata": { "labels": { label::MACHINE_SET: "b" } } }),
    );
    world.settle();
    for name in ["second", "third", "fourth"] {
        assert_eq!(try_machine(&mut world, name), "h-1");
    }
    world.assert_state("h-1", State::Available);
}
