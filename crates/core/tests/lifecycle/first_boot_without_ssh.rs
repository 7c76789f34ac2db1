//! The first boot of an installed system that works, but whose SSH port is closed.

use crate::prelude::*;

fn with_closed_port() -> World {
    let mut world = World::with_available_host();
    world.start_nodes();
    world.server_mut(1).flaws.closes_ssh_port = true;
    world.server_mut(1).resets.clear();
    world.add_machine("m-1");
    world
}

#[test]
fn a_ready_node_proves_the_first_boot_and_the_warning_gives_the_ssh_error() {
    let mut world = with_closed_port();
    world.run_for(minutes(4));
    assert!(world.is_provisioned("m-1"), "{world}");
    assert_eq!(world.server(1).resets, []);
    let (_, warning) = world.journal.events.iter().rfind(|(_, it)| it.warning).unwrap();
    assert_eq!(warning.reason, reason::FIRST_BOOT_DEGRADED);
    assert!(warning.message.contains("SSH on port 22 fails"), "{warning:?}");
}

#[test]
fn a_node_that_has_joined_but_is_not_ready_is_waited_for_and_not_reset() {
    let mut world = with_closed_port();
    world.break_node("m-1", NodeFault::RuntimeStopped, FixedBy::Nothing);
    world.run_for(minutes(15));
    assert!(!world.is_provisioned("m-1"));
    world.fix_node("m-1");
    world.run_for(minutes(1));
    assert!(world.is_provisioned("m-1") && world.server(1).resets.is_empty(), "{world}");
}

#[test]
fn only_a_node_with_this_servers_id_that_has_reported_since_the_install_counts() {
    for (provider_id, minutes_later, is_proof) in
        [("hrobot://1", 1, true), ("hcloud://bm-1", -1, false), ("hrobot://2", 1, false)]
    {
        let mut world = with_closed_port();
        world.break_node("m-1", NodeFault::KubeletSilent, FixedBy::Nothing);
        let ready = ("True".into(), Some(world.now + minutes(minutes_later)));
        world.add_stray_node("any-name", provider_id).conditions.insert("Ready".into(), ready);
        world.run_for(minutes(5));
        world.host("h-1").assert_not(READY, reason::BOOTING_SYSTEM, &["SSH on port 22 fails"]);
        world.run_for(minutes(10));
        let outcome = (world.is_provisioned("m-1"), world.server(1).resets.is_empty());
        assert_eq!(outcome, (is_proof, is_proof), "{provider_id}");
    }
}

#[test]
fn a_reboot_that_is_asked_for_is_one_reset() {
    let mut world = with_closed_port();
    world.run_for(minutes(4));
    world.annotate::<Host>("h-1", annotation::REBOOT, Some(""));
    world.run_past_remediation();
    assert_eq!(world.server(1).resets.len(), 1);
    assert!(!world.warnings("h-1").contains(&reason::REBOOT_FAILED));
}

#[test]
fn a_spent_quota_for_the_server_list_holds_up_no_reset_into_the_installed_system() {
    let mut world = World::with_running_machine();
    world.server_mut(1).resets.clear();
    world.server_mut(1).panic();
    let is_list = |it: &Effect| {
        matches!(it, Effect::Robot(_, RobotCall::FindServer(_) | RobotCall::CheckAccess(_)))
    };
    world.faults.refuse(is_list, Fault::Throttled(world.now + minutes(60)));
    world.annotate::<Host>("h-1", annotation::REBOOT, Some(""));
    world.run_for(minutes(1));
    assert_eq!(world.server(1).resets.len(), 1);
}

#[test]
fn an_outage_of_the_workload_clusters_api_gets_one_more_boot_timeout_before_a_reset() {
    let mut world = with_closed_port();
    world.initialize_control_plane();
    world.cut_off_workload(true);
    world.run_for(minutes(19));
    world.host("h-1").assert_not(READY, reason::WORKLOAD_CLUSTER_UNREACHABLE, &[]);
    let mut lasting = world.clone();
    lasting.run_for(minutes(3));
    assert_eq!(lasting.server(1).resets.len(), 1);

    world.cut_off_workload(false);
    world.run_for(minutes(3));
    assert!(world.is_provisioned("m-1") && world.server(1).resets.is_empty(), "{world}");
}

#[test]
fn a_silent_server_that_is_to_be_kept_is_not_reset() {
    let mut world = with_closed_port();
    world.break_node("m-1", NodeFault::KubeletSilent, FixedBy::Nothing);
    world.annotate::<BareMetalMachine>("m-1", annotation::KEEP_ON_FAILURE, Some("true"));
    world.run_past_remediation();
    world.machine("m-1").assert_not(READY, reason::FIRST_BOOT_FAILED, &["SSH on port 22", "kept"]);
    assert_eq!(world.server(1).resets, []);
}
