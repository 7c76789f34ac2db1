//! An outage of the Cloud API, or a wrong answer from it, harms no machine and does not count
//! against any timeout.

use super::prelude::*;

const FAULTS: [InjectFault; 3] = [
    |world| world.faults.refuse(is_cloud, outage()),
    |world| {
        world.faults.refuse(|it| is_cloud(it) && !it.only_reads(), Fault::Unknown("500".into()))
    },
    |world| world.project.hides_contents = true,
];

fn last_for_hours(world: &mut World, fault: InjectFault) {
    fault(world);
    world.run_for(minutes(100));
    world.faults.clear();
    world.project.hides_contents = false;
}

#[test]
fn an_outage_at_any_point_does_not_fail_reboot_or_duplicate_a_new_machine() {
    for spec in [json!({}), with_image_url()] {
        let mut new = World::with_cloud_cluster(json!({}));
        new.start_nodes();
        new.add_health_check(reboot_up_to(0, json!({})));
        new.add_cloud_machine("c-1", spec);
        for (age, fault) in [0, 55, 110, 165].into_iter().flat_map(|age| FAULTS.map(|it| (age, it)))
        {
            let mut world = new.clone();
            world.run_for(seconds(age));
            last_for_hours(&mut world, fault);
            world.run_for(minutes(15));

            world.get::<CloudMachine>("c-1").assert_all_well();
            assert_eq!((world.project.orders.len(), world.warnings("c-1")), (1, vec![]));
        }
    }
}

#[test]
fn a_reboot_that_never_arrived_does_not_count() {
    let mut world = World::with_cloud_machine();
    world.add_health_check(reboot_up_to(1, json!({})));
    world.break_node("c-1", NodeFault::RuntimeStopped, FixedBy::Reboot);
    last_for_hours(&mut world, FAULTS[1]);
    world.run_past_remediation();

    world.get::<CloudMachine>("c-1").assert_all_well();
}

#[test]
fn a_reboot_whose_reply_is_lost_is_not_repeated() {
    let mut world = World::with_cloud_machine();
    world.add_health_check(reboot_up_to(1, json!({})));
    world.break_node("c-1", NodeFault::RuntimeStopped, FixedBy::Nothing);
    let mut trial = world.clone();
    trial.run_until(|world| !power_actions(world).is_empty());
    let is_reboot = |it: &Effect| matches!(it, Effect::Cloud(_, CloudCall::Power(..)));
    world.faults.lost_reply = trial.journal.effects.iter().position(is_reboot);
    world.run_past_remediation();

    assert_eq!(
        (power_actions(&world), world.exists::<Machine>("c-1")),
        (vec![Power::Reboot], false)
    );
}

#[test]
fn empty_lists_make_no_second_balancer_or_network() {
    let endpoint = json!({ "controlPlaneEndpoint": { "host": "api.example.com" } });
    let mut world = World::with_cloud_cluster(endpoint);
    world.journal = Default::default();
    world.project.hides_contents = true;
    world.sync();

    assert_eq!((world.cloud_changes().len(), world.warnings("prod")), (0, vec![]));
}

#[test]
fn empty_lists_do_not_make_a_deletion_leak() {
    let mut world = World::with_cloud_cluster(json!({}));
    world.add_cloud_machine("c-1", with_image_url());
    world.run_for(seconds(0));
    world.delete_machine("c-1");
    world.delete::<HetznerCluster>("prod");
    last_for_hours(&mut world, FAULTS[2]);
    world.sync();

    assert_eq!(world.project.names(), NONE);
}

#[test]
fn an_outage_does_not_use_up_the_hour_that_deletion_waits_for_a_protected_resource() {
    let mut world = World::with_cloud_cluster(json!({}));
    world.project.networks.values_mut().for_each(|network| network.entry.is_protected = true);
    world.delete_cluster("prod");
    last_for_hours(&mut world, FAULTS[0]);
    world.run_for(minutes(50));

    world.cloud_cluster().assert_not(READY, reason::CLOUD_REFUSED, &["protected"]);
}
