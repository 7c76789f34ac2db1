//! The `ServerAvailable` condition of a bare-metal machine.

use crate::prelude::*;

type InjectFault = fn(&mut World);

fn power_off(world: &mut World) {
    world.server_mut(1).power_off();
}

fn boot(world: &mut World) {
    let now = world.now;
    world.server_mut(1).boot(now);
}

fn is_robot(effect: &Effect) -> bool {
    matches!(effect, Effect::Robot(..))
}

#[track_caller]
fn assert_shows(world: &World, state: &str, warnings: &[&str]) {
    let machine = world.machine("m-1");
    machine.assert_not(SERVER_AVAILABLE, state, &[]);
    machine.assert_not(READY, state, &[]);
    assert_eq!(world.warnings("m-1"), warnings);
}

const LASTING: [(&str, InjectFault); 6] = [
    (reason::INSTANCE_STOPPED, power_off),
    (reason::INSTANCE_CRASHED, |world| world.server_mut(1).panic()),
    (reason::INSTANCE_IN_RESCUE, |world| {
        let now = world.now;
        world.server_mut(1).boot_rescue(now);
    }),
    (reason::INSTANCE_FAILED, |world| {
        world.server_mut(1).flaws.boots_old_system = true;
        boot(world);
    }),
    (reason::INSTANCE_NOT_FOUND, |world| {
        world.server_mut(1).account = "other";
        power_off(world);
    }),
    (reason::INSTANCE_NOT_FOUND, |world| {
        world.server_mut(1).account = "other";
        world.break_node("m-1", NodeFault::KubeletSilent, FixedBy::Reboot);
    }),
];

#[test]
fn a_lasting_state_gets_one_warning_despite_restarts_and_api_errors_and_ends_with_its_cause() {
    let start = World::with_nodes(0, 1);
    for (state, inject_fault) in LASTING {
        let mut world = start.clone();
        inject_fault(&mut world);
        world.run_for(minutes(5));
        assert_shows(&world, state, &[state]);
        assert!(world.is_provisioned("m-1"));

        world.stop_operator_for(minutes(30));
        world.faults.refuse(is_robot, Fault::Unavailable("maintenance".into()));
        world.run_for(minutes(30));
        assert_shows(&world, state, &[state]);
        world.faults.clear();
        world.run_for(minutes(30));
        assert_shows(&world, state, &[state]);

        world.server_mut(1).account = ACCOUNT;
        world.server_mut(1).flaws.boots_old_system = false;
        boot(&mut world);
        world.run_for(minutes(1));
        world.machine("m-1").assert_all_well();
    }
}

#[test]
fn a_crash_at_any_point_repeats_no_warning() {
    let mut start = World::with_nodes(0, 1);
    power_off(&mut start);
    for mut snapshot in start.at_every_crash_during(|world| world.run_for(minutes(5))) {
        snapshot.run_for(minutes(5));
        snapshot.machine("m-1").assert_not(READY, reason::INSTANCE_STOPPED, &[]);
        assert!(snapshot.warnings("m-1").len() <= 1);
    }
}

#[test]
fn busy_and_then_stopped_gives_one_warning() {
    let mut world = World::with_nodes(0, 1);
    world.server_mut(1).in_process = true;
    power_off(&mut world);
    world.run_for(minutes(10));
    assert_shows(&world, reason::INSTANCE_BUSY, &[]);
    world.server_mut(1).in_process = false;
    world.run_for(minutes(10));
    assert_shows(&world, reason::INSTANCE_STOPPED, &[reason::INSTANCE_STOPPED]);
}

#[test]
fn a_server_that_a_person_powers_on_is_starting_before_it_counts_as_crashed() {
    let mut world = World::with_nodes(0, 1);
    power_off(&mut world);
    world.run_for(minutes(30));
    world.server_mut(1).boot_time = seconds(100);
    boot(&mut world);
    world.restart_operator();
    world.run_for(seconds(90));
    assert_shows(&world, reason::INSTANCE_STARTING, &[reason::INSTANCE_STOPPED]);

    world.server_mut(1).panic();
    world.run_for(minutes(1));
    assert_shows(
        &world,
        reason::INSTANCE_CRASHED,
        &[reason::INSTANCE_STOPPED, reason::INSTANCE_CRASHED],
    );
}

#[test]
fn a_server_that_a_remediation_reboots_is_starting() {
    let mut world = World::with_health_check(reboot_up_to(1, json!({})));
    world.server_mut(1).boot_time = minutes(4);
    world.break_node("m-1", NodeFault::RuntimeStopped, FixedBy::Reboot);
    world.run_for(minutes(8));
    assert_shows(&world, reason::INSTANCE_STARTING, &[]);
}

#[test]
fn a_refused_power_on_is_a_power_error_with_one_warning() {
    let mut world = World::with_health_check(reboot_up_to(3, json!({})));
    let is_reset = |effect: &Effect| matches!(effect, Effect::Robot(_, RobotCall::Reset(..)));
    world.faults.refuse(is_reset, Fault::Refused("the reset has failed".into()));
    power_off(&mut world);
    let mut lagging = world.clone();
    lagging.api.max_lag = seconds(10);
    for mut world in [world, lagging] {
        world.run_for(minutes(19));
        let state = reason::INSTANCE_POWER_ERROR;
        assert_shows(&world, state, &[reason::INSTANCE_STOPPED, state]);
    }
}

#[test]
fn a_short_reboot_or_an_unhealthy_node_leaves_the_server_available() {
    let start = World::with_nodes(0, 1);
    let injections: [InjectFault; 4] = [
        boot,
        |world| world.break_node("m-1", NodeFault::KubeletSilent, FixedBy::Nothing),
        |world| world.break_node("m-1", NodeFault::RuntimeStopped, FixedBy::Nothing),
        |world| world.break_node("m-1", NodeFault::NodeDeleted, FixedBy::Nothing),
    ];
    for inject_fault in injections {
        let mut world = start.clone();
        inject_fault(&mut world);
        world.run_for(minutes(30));
        world.machine("m-1").assert_all_well();
        assert_eq!(world.warnings("m-1"), [""; 0]);
    }
}

#[test]
fn a_healthy_node_costs_no_call_and_no_write() {
    let mut world = World::with_health_check(reboot_up_to(1, json!({})));
    world.journal = Default::default();
    world.restart_operator();
    world.run_for(minutes(120));
    assert_eq!((world.journal.effects, world.journal.writes), (vec![], 0));
}

#[test]
fn a_robot_error_does_not_make_the_server_unavailable() {
    let start = World::with_nodes(0, 1);
    let later = start.now + minutes(600);
    let is_probe = |effect: &Effect| matches!(effect, Effect::Robot(_, RobotCall::Probe(_)));
    for calls in [is_robot, is_probe] {
        for fault in [
            Fault::Unauthorized(later),
            Fault::Throttled(later),
            Fault::Unavailable("maintenance".into()),
            Fault::Unknown("no reply".into()),
        ] {
            let mut world = start.clone();
            world.faults.refuse(calls, fault);
            power_off(&mut world);
            world.run_for(minutes(20));
            assert!(world.machine("m-1").is(SERVER_AVAILABLE), "{world}");
            world.faults.clear();
            world.run_for(minutes(11));
            world.machine("m-1").assert_not(READY, reason::INSTANCE_STOPPED, &[]);
        }
    }
}

fn in_first_boot() -> World {
    let mut world = World::with_available_host();
    world.start_nodes();
    world.add_machine("m-1");
    world.run_until(|world| world.state("h-1") == Some(State::EnsureProvisioned));
    world.run_for(seconds(5));
    world
}

#[test]
fn provisioning_is_starting_and_warns_of_nothing_however_slow() {
    let mut world = World::with_available_host();
    world.start_nodes();
    world.server_mut(1).boot_time = minutes(9);
    world.add_machine("m-1");
    world.run_for(minutes(8));
    world.machine("m-1").assert_not(SERVER_AVAILABLE, reason::INSTANCE_STARTING, &[]);
    world.run_for(minutes(5));
    world.machine("m-1").assert_all_well();
    assert_eq!(world.warnings("m-1"), [""; 0]);
}

fn seen_during_first_boot((state, inject_fault): (&str, InjectFault)) -> World {
    let mut world = in_first_boot();
    inject_fault(&mut world);
    world.run_for(minutes(5));
    world.restart_operator();
    world.run_for(minutes(4));
    assert_shows(&world, state, &[state]);
    world
}

#[test]
fn a_server_that_stops_during_provisioning_says_so_until_it_is_powered_on() {
    let mut world = seen_during_first_boot(LASTING[0]);
    world.run_for(minutes(20));
    world.machine("m-1").assert_all_well();
    assert_eq!(world.warnings("m-1"), [reason::INSTANCE_STOPPED]);
}

#[test]
fn a_server_that_goes_during_provisioning_says_so_until_it_is_given_up() {
    let mut world = seen_during_first_boot(LASTING[4]);
    world.run_for(minutes(21));
    world.machine("m-1").assert_not(SERVER_AVAILABLE, reason::INSTANCE_FAILED, &[]);
    assert_eq!(world.warnings("m-1"), [reason::INSTANCE_NOT_FOUND, reason::INSTANCE_FAILED]);
}

#[test]
fn a_server_that_stops_before_its_node_has_joined_says_so() {
    let mut world = in_first_boot();
    world.break_node("m-1", NodeFault::KubeletSilent, FixedBy::Nothing);
    world.run_until(|world| world.is_provisioned("m-1"));
    power_off(&mut world);
    world.run_for(minutes(5));
    assert_shows(&world, reason::INSTANCE_STOPPED, &[reason::INSTANCE_STOPPED]);
}

#[test]
fn a_node_with_the_other_format_of_provider_id_is_reported_with_both() {
    let mut world = World::with_running_machine();
    world.start_nodes();
    world.break_node("m-1", NodeFault::KubeletSilent, FixedBy::Nothing);
    world.add_stray_node("bm-m-1", "hrobot://1");
    world.run_for(minutes(30));

    let words = ["hrobot://1", "hcloud://bm-1"];
    world.machine("m-1").assert_not(NODE_MATCHED, reason::PROVIDER_ID_MISMATCH, &words);
    assert_eq!(world.warnings("m-1"), [reason::PROVIDER_ID_MISMATCH]);
    assert_eq!(world.machine("m-1").spec.provider_id.as_deref(), Some("hcloud://bm-1"));
}
