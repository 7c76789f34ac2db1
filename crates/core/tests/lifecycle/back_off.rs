//! Installs back off when a machine template's first boot fails on every host.

use ironherd_api::remote::{CloudInit, InstallProgress, InstallStep};

use crate::prelude::*;

fn with_failing_template() -> World {
    let mut world = World::with_cluster();
    world.add_pool([1, 2]);
    world.settle();
    world.start_nodes();
    world.add_health_check(reboot_up_to(1, json!({})));
    set_cloud_init(&mut world, Some((CloudInit::Failed, false)));
    world
}

fn set_cloud_init(world: &mut World, ending: Option<(CloudInit, bool)>) {
    [1, 2].into_iter().for_each(|server| world.server_mut(server).flaws.cloud_init = ending);
}

/// Runs one machine until it is replaced. Returns how many minutes it waited for a host, and which
/// host it got.
fn fail(world: &mut World, name: &str, is_control_plane: bool) -> (i64, &'static str) {
    let held = |world: &World| {
        ["h-1", "h-2"].into_iter().find(|host| world.holder(host).as_deref() == Some(name))
    };
    let created = world.now;
    world.add_machine(name);
    if is_control_plane {
        world.join_control_plane(name);
    }
    world.run_until(|world| held(world).is_some());
    let outcome =
        ((world.now.duration_since(created) + seconds(59)).as_mins(), held(world).unwrap());
    world.run_until(|world| !world.exists::<Machine>(name));
    outcome
}

fn failed_twice() -> World {
    let mut world = with_failing_template();
    fail(&mut world, "first", false);
    fail(&mut world, "second", false);
    world
}

#[test]
fn installs_wait_longer_and_longer_and_take_the_hosts_in_turn() {
    for (is_control_plane, expected) in
        [(false, [0, 0, 2, 4, 8, 16, 30, 30]), (true, [0, 0, 2, 4, 5, 5, 5, 5])]
    {
        let mut world = with_failing_template();
        let tries = [0, 1, 2, 3, 4, 5, 6, 7]
            .map(|it| fail(&mut world, &format!("m-{it}"), is_control_plane));
        assert_eq!(tries.map(|it| it.0), expected);
        assert!(tries.windows(2).all(|pair| pair[0].1 != pair[1].1), "{tries:?}");
        assert!(!world.is_retired("h-1") && !world.is_retired("h-2"));
    }
}

#[test]
fn a_machine_in_back_off_reports_the_failure_of_the_last_deleted_machine() {
    let mut world = failed_twice();
    world.add_machine("third");
    world.run_for(seconds(30));
    let words = ["2 installs in a row", "\"second\"", "connection refused"];
    world.machine("third").assert_not(READY, reason::INSTALL_BACK_OFF, &words);
    assert_eq!(world.warnings("third"), [reason::INSTALL_BACK_OFF]);
}

#[test]
fn a_corrected_template_does_not_wait() {
    let mut world = failed_twice();
    set_cloud_init(&mut world, None);
    world.add_machine("corrected");
    let next_set = json!({ "metadata": { "labels": { label::MACHINE_SET: "next" } } });
    world.patch::<Machine>("corrected", next_set);
    world.run_for(seconds(80));
    assert!(world.is_provisioned("corrected"), "{world}");
}

#[test]
fn a_success_ends_the_back_off() {
    let mut world = failed_twice();
    set_cloud_init(&mut world, None);
    world.add_machine("lucky");
    world.run_until(|world| world.is_provisioned("lucky"));
    assert_eq!(world.get::<HetznerCluster>("prod").status.as_ref().unwrap().failing_templates, []);
}

#[test]
fn a_failure_counts_once_wherever_the_operator_crashes() {
    let mut start = with_failing_template();
    start.add_machine("m-1");
    start.run_until(|world| {
        world.api.list::<Host>().iter().any(|it| json!(**it)["status"]["failure"].is_object())
    });
    for mut world in start.at_every_crash_during(|world| world.run_for(seconds(10))) {
        world.run_for(minutes(5));
        let cluster = world.get::<HetznerCluster>("prod");
        assert_eq!(cluster.status.as_ref().unwrap().failing_templates[0].failures, 1);
    }
}

#[test]
fn a_failed_server_is_kept_as_it_is_until_the_annotation_goes() {
    let annotations: [fn(&mut World, Option<&str>); 2] = [
        |world, value| world.annotate::<Cluster>("prod", annotation::KEEP_ON_FAILURE, value),
        |world, value| {
            world.annotate::<BareMetalMachine>("m-1", annotation::KEEP_ON_FAILURE, value)
        },
    ];
    for annotate in annotations {
        let mut world = with_failing_template();
        let boots = |world: &World| world.server(1).boots + world.server(2).boots;
        let before = boots(&world);
        world.add_machine("m-1");
        annotate(&mut world, Some("true"));
        world.run_for(minutes(120));
        let words = ["connection refused", "keep-on-failure"];
        world.machine("m-1").assert_not(READY, reason::FIRST_BOOT_FAILED, &words);
        assert_eq!(boots(&world), before + 1);

        annotate(&mut world, None);
        world.run_until(|world| !world.exists::<Machine>("m-1"));
    }
}

#[test]
fn a_cloud_server_whose_node_never_joins_is_kept_too() {
    let mut world = World::with_cloud_machine();
    world.add_health_check(reboot_up_to(1, json!({})));
    world.annotate::<Cluster>("prod", annotation::KEEP_ON_FAILURE, Some("true"));
    world.break_node("silent", NodeFault::KubeletSilent, FixedBy::Nothing);
    world.add_cloud_machine("silent", json!({}));
    world.run_for(minutes(120));
    let request = world.get::<CloudRemediation>("silent");
    request.assert_not(READY, reason::KEPT_ON_FAILURE, &["keep-on-failure"]);
    assert_eq!(request.status.as_ref().unwrap().retry_count, 0);
}

#[test]
fn the_annotation_does_not_keep_a_machine_that_has_joined_from_being_repaired() {
    let mut world = World::with_health_check(reboot_up_to(1, json!({})));
    world.annotate::<Cluster>("prod", annotation::KEEP_ON_FAILURE, Some("true"));
    world.break_node("m-1", NodeFault::KubeletSilent, FixedBy::Reboot);
    world.run_past_remediation();
    assert_eq!(
        (world.reboots("m-1").len(), world.remediation_result(1)),
        (1, RemediationResult::Kept)
    );
}

#[test]
fn a_failing_cloud_install_backs_off_before_a_server_is_ordered() {
    let mut world = World::with_cloud_machine();
    world.add_health_check(reboot_up_to(1, json!({})));
    let spec = json!({
        "imageName": null,
        "imageURL": "oci://example.com/os",
        "imageURLCommand": "flash",
    });
    for name in ["first", "second"] {
        world.add_cloud_machine(name, spec.clone());
        world.run_until(|world| world.project.names().iter().any(|it| it.contains(name)));
        let (_, server) = world.robot.servers.iter_mut().next_back().unwrap();
        server.flaws.installer =
            Some(InstallProgress::Failed(InstallStep::Installing, "no".into()));
        world.run_until(|world| {
            world.machine_annotation(name, annotation::REMEDIATE_MACHINE).is_some()
        });
    }
    world.add_cloud_machine("third", spec);
    world.run_for(minutes(1));
    world.get::<CloudMachine>("third").assert_not(READY, reason::INSTALL_BACK_OFF, &["second"]);
    assert!(!world.project.names().iter().any(|it| it.contains("third")));
}
