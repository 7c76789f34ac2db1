//! An API that is down or answers garbage costs nothing, and uses up no deadline.

use super::prelude::*;

const FAULTS: [Mishap; 3] = [
    |world| world.faults.refuse(is_cloud, outage()),
    |world| {
        world.faults.refuse(|it| is_cloud(it) && !it.only_reads(), Fault::Unknown("500".into()))
    },
    |world| world.project.hides_contents = true,
];

fn last_for_hours(world: &mut World, fault: Mishap) {
    fault(world);
    world.run_for(minutes(100));
    world.faults.clear();
    world.project.hides_contents = false;
}

#[test]
fn a_new_machine_is_neither_failed_nor_rebooted_nor_doubled_wherever_it_strikes() {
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
    world.afflict("c-1", Ailment::RuntimeStopped, Cure::Reboot);
    last_for_hours(&mut world, FAULTS[1]);
    world.run_out();

    world.get::<CloudMachine>("c-1").assert_all_well();
}

#[test]
fn a_reboot_whose_reply_is_lost_is_not_repeated() {
    let mut world = World::with_cloud_machine();
    world.add_health_check(reboot_up_to(1, json!({})));
    world.afflict("c-1", Ailment::RuntimeStopped, Cure::None);
    let mut trial = world.clone();
    trial.run_until(|world| !buttons(world).is_empty());
    let is_reboot = |it: &Effect| matches!(it, Effect::Cloud(_, CloudCall::Power(..)));
    world.faults.lost_reply = trial.journal.effects.iter().position(is_reboot);
    world.run_out();

    assert_eq!((buttons(&world), world.exists::<Owner>("c-1")), (vec![Power::Reboot], false));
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
fn a_person_gets_the_hour_also_after_an_outage() {
    let mut world = World::with_cloud_cluster(json!({}));
    world.project.networks.values_mut().for_each(|network| network.entry.is_protected = true);
    world.delete_cluster("prod");
    last_for_hours(&mut world, FAULTS[0]);
    world.run_for(minutes(50));

    world.cloud_cluster().assert_not(READY, reason::CLOUD_REFUSED, &["protected"]);
}
