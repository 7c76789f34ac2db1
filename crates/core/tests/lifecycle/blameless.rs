//! A fault in the operator or in Robot never causes an extra reset, install or retirement.

use ironherd_api::remote::RemoteError;

use crate::prelude::*;

type Trouble = (fn(&Effect) -> bool, Fault);

fn is_ssh(effect: &Effect) -> bool {
    matches!(effect, Effect::Ssh(_))
}

fn is_ssh_read(effect: &Effect) -> bool {
    is_ssh(effect) && effect.only_reads()
}

fn is_robots(effect: &Effect) -> bool {
    matches!(effect, Effect::Robot(..) | Effect::WithdrawKey(_))
}

fn is_reset(effect: &Effect) -> bool {
    matches!(effect, Effect::Robot(_, RobotCall::Reset(..)))
}

fn full_disk() -> Fault {
    RemoteError::Local("cannot write to TMPDIR".into()).into()
}

fn troubles() -> [Trouble; 6] {
    [
        (is_ssh, full_disk()),
        (|it| is_ssh(it) && !it.only_reads(), full_disk()),
        (|it| is_robots(it) && !it.only_reads(), Fault::Own("its Lease may have run out".into())),
        (is_robots, Fault::Unavailable("Robot is down".into())),
        (|it| is_robots(it) && !it.only_reads() && !is_reset(it), Fault::Unknown("cut".into())),
        (is_reset, Fault::ApiFailed("502".into())),
    ]
}

/// What the operator has done to server 1, and what has become of its host and machine.
fn impact(world: &World) -> impl PartialEq + std::fmt::Debug + use<> {
    let server = world.server(1);
    let host = (world.state("h-1"), world.status("h-1").failure, world.is_retired("h-1"));
    let is_marked = world.exists::<Machine>("m-1")
        && world.machine_annotation("m-1", annotation::REMEDIATE_MACHINE).is_some();
    (server.resets.clone(), server.boots, server.installs.len(), host, is_marked)
}

/// Starts each fault at each effect in turn, for longer than every timeout, and asserts the same
/// result as without the fault. Does the same with two lost connections at each read-only SSH call.
fn assert_costs_nothing(start: World) {
    assert_none_costs_anything(start, &troubles());
}

fn assert_none_costs_anything(mut start: World, troubles: &[Trouble]) {
    (start.settings.install_timeout, start.settings.first_boot_timeout) = (minutes(5), minutes(5));
    start.settings.boot_timeout = minutes(3);
    let mut plain = start.clone();
    plain.run_for(minutes(20));
    let changes = |pair: &(usize, &Effect)| plain.journal.effects[pair.0 - 1] != *pair.1;
    let effects = plain.journal.effects.iter().enumerate().skip(start.journal.effects.len().max(1));
    for (number, effect) in effects.filter(changes).take(40) {
        for (strikes, fault) in troubles.iter().filter(|(strikes, _)| strikes(effect)) {
            let mut world = start.clone();
            world.faults.refuse(*strikes, fault.clone());
            world.faults.refusals_among = Some(number..usize::MAX);
            world.run_for(minutes(40));
            world.faults.clear();
            world.run_for(minutes(20));
            assert_eq!(impact(&world), impact(&plain), "{fault:?} from {effect:?} on:\n{world}");
        }
        if is_ssh_read(effect) {
            let mut world = start.clone();
            world.faults.refuse(is_ssh_read, Fault::Remote(RemoteError::Unreachable));
            world.faults.refusals_among = Some(number..number + 2);
            world.run_for(minutes(20));
            assert_eq!(impact(&world), impact(&plain), "{effect:?} is lost twice:\n{world}");
        }
    }
}

#[test]
fn during_an_inspection() {
    assert_costs_nothing(World::with_new_host());
}

#[test]
fn during_an_install() {
    let mut world = World::with_available_host();
    world.add_machine("m-1");
    assert_costs_nothing(world);
}

#[test]
fn during_a_release() {
    let mut world = World::with_running_machine();
    world.delete_machine("m-1");
    assert_none_costs_anything(world.clone(), &[(is_ssh, full_disk())]);

    // Outlasts the faults. After this timeout, the reboot would be a Ctrl+Alt+Del through Robot.
    world.settings.release_timeout = minutes(60);
    assert_costs_nothing(world);
}

#[test]
fn during_a_reboot_on_request() {
    let mut world = World::with_running_machine();
    world.annotate::<Host>("h-1", annotation::REBOOT, Some(""));
    assert_costs_nothing(world);
}

#[test]
fn during_the_repair_of_a_running_node() {
    let mut world = World::with_health_check(reboot_up_to(1, json!({ "onExhaustion": "Retire" })));
    world.break_node("m-1", NodeFault::Reports("DisksFailure"), FixedBy::Reboot);
    assert_costs_nothing(world);
}

#[test]
fn during_the_repair_of_a_hung_server() {
    let mut world = World::with_health_check(reboot_up_to(1, json!({ "onExhaustion": "Retire" })));
    world.server_mut(1).panic();
    assert_costs_nothing(world);
}

#[test]
fn an_operator_error_is_reported_once_and_pauses_the_boot_timeout() {
    let mut world = World::with_new_host();
    world.server_mut(1).flaws.dead = true;
    world.run_until(|world| world.server(1).boots == 1);
    world.run_for(minutes(4));
    world.faults.refuse(is_ssh, full_disk());
    world.run_for(minutes(1));
    world.host("h-1").assert_not(READY, reason::OPERATOR_ERROR, &["TMPDIR"]);

    let writes = world.journal.writes;
    world.run_for(minutes(60));
    assert_eq!(world.journal.writes, writes);

    world.faults.clear();
    world.run_for(minutes(5));
    assert_eq!(world.server(1).resets.len(), 1, "six of its ten minutes were left");
    world.run_for(minutes(5));
    assert_eq!(world.server(1).resets.len(), 2);
}

#[test]
fn a_lost_connection_after_operator_downtime_does_not_fail_the_install() {
    let mut world = World::with_available_host();
    world.add_machine("m-1");
    world.run_until(|world| world.state("h-1") == Some(State::ImageInstalling));
    world.stop_operator_for(minutes(60));
    let next = world.journal.effects.len();
    world.faults.refuse(is_ssh_read, Fault::Remote(RemoteError::Unreachable));
    world.faults.refusals_among = Some(next..next + 2);
    world.settle();
    world.machine("m-1").assert_all_well();
}

#[test]
fn a_local_ssh_error_is_not_reported_as_a_crashed_server() {
    let mut world = World::with_health_check(reboot_up_to(1, json!({})));
    world.faults.refuse(is_ssh, full_disk());
    world.break_node("m-1", NodeFault::KubeletSilent, FixedBy::Reboot);
    world.run_past_remediation();
    assert!(world.machine("m-1").is(SERVER_AVAILABLE), "{world}");
    world.get::<Remediation>("m-1").assert_not(READY, reason::OPERATOR_ERROR, &["TMPDIR"]);
}

fn fill_annotations(world: &mut World) {
    let others = json!({ annotation::RECORD: null, "example.com/notes": "x".repeat(261_500) });
    world.patch::<Host>("h-1", json!({ "metadata": { "annotations": others } }));
}

#[test]
fn no_server_is_reset_for_a_record_that_would_not_fit() {
    let mut world = World::with_new_host();
    fill_annotations(&mut world);
    world.settle();
    world.host("h-1").assert_not(READY, reason::ANNOTATIONS_TOO_LARGE, &["256 KiB"]);
    assert_eq!(world.warnings("h-1"), [reason::ANNOTATIONS_TOO_LARGE]);
    world.assert_untouched(1);

    world.annotate::<Host>("h-1", "example.com/notes", None);
    world.settle();
    assert_eq!(world.server(1).resets.len(), 1);
    assert!(world.host("h-1").condition(RECORD_FITS).is_none());
}

#[test]
fn a_host_just_under_the_annotation_size_limit_is_provisioned() {
    let mut world = World::with_new_host();
    world.annotate::<Host>("h-1", "example.com/notes", Some(&"x".repeat((240 << 10) - 200)));
    world.set_hints("h-1", json!({ "wwn": OS_WWN }));
    world.add_machine("m-1");
    world.settle();
    world.host("h-1").assert_all_well();
    assert!(world.is_provisioned("m-1"));
}

#[test]
fn a_refused_rescue_activation_times_out_even_if_robot_is_unavailable_in_between() {
    let is_arming = |it: &Effect| matches!(it, Effect::Robot(_, RobotCall::ArmRescue(..)));
    let mut world = World::with_new_host();
    for _ in 0..3 {
        for fault in [Fault::Refused("failed".into()), Fault::Unavailable("paused".into())] {
            world.faults.clear();
            world.faults.refuse(is_arming, fault);
            world.run_for(minutes(3));
        }
    }
    world.host("h-1").assert_not(READY, reason::RESCUE_NOT_REACHED, &["failed"]);
}

#[test]
fn a_free_host_whose_record_no_longer_fits_is_not_claimed_and_can_be_deleted() {
    let mut world = World::with_available_host();
    fill_annotations(&mut world);
    world.add_machine("m-1");
    world.settle();
    world.machine("m-1").assert_not(READY, reason::NO_HOST_AVAILABLE, &["annotations"]);

    world.delete::<Host>("h-1");
    world.settle();
    assert!(!world.exists::<Host>("h-1"));
}

#[test]
fn a_running_machine_stays_while_its_hosts_record_does_not_fit() {
    let mut world = World::with_running_machine();
    fill_annotations(&mut world);
    world.settle();
    world.host("h-1").assert_not(RECORD_FITS, reason::ANNOTATIONS_TOO_LARGE, &[]);
    world.machine("m-1").assert_all_well();
    world.assert_at_rest();
}
