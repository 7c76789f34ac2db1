//! What must hold once the faults stop.

use std::collections::HashMap;
use std::mem;

use ironherd_api::conditions::table::Reason;
use ironherd_core::{chosen_host, provisioned_server};

use super::disruptions::SERVERS;
use crate::prelude::*;
use crate::world::api::Object;
use crate::world::project::TOKEN;

/// Stops injecting faults, and lets the operator recover. Dead servers and users' edits to hosts
/// are not undone.
pub(super) fn end_faults(world: &mut World) {
    world.trace("the faults stop");
    world.faults.chaos = None;
    world.ipam.is_stalled = false;
    world.pause_cluster("prod", false);
    // This also restores the Robot login, which is in the same Secret.
    world.set_token(TOKEN);
    world.run_for(minutes(50));
}

/// Asserts that each object is ready or waits for a user, and that a restart changes nothing.
pub(super) fn require_rest(world: &mut World) {
    require_explained::<HetznerCluster>(world);
    require_explained::<Host>(world);
    require_explained::<BareMetalMachine>(world);
    require_explained::<CloudMachine>(world);
    require_explained::<Remediation>(world);
    require_explained::<CloudRemediation>(world);
    require_no_idle_pair(world);
    require_own_systems(world);
    require_running_on_vswitch(world);

    let earlier = mem::take(&mut world.journal);
    world.restart_operator();
    world.run_for(minutes(11));
    let mut added = mem::replace(&mut world.journal, earlier);
    added.effects.retain(|effect| !effect.only_reads());
    assert_eq!((added.writes, added.events, added.effects), (0, vec![], vec![]), "\n{world}");
}

/// Asserts that everything can be deleted, and that nothing is left behind at Hetzner.
pub(super) fn require_clean_deletion(world: &mut World) {
    world.trace("all is deleted");
    delete_all::<Machine>(world);
    delete_all::<Host>(world);
    world.run_until(|it| it.api.list::<Machine>().is_empty() && it.api.list::<Host>().is_empty());
    world.delete_cluster("prod");
    world.run_until(|world| !world.exists::<HetznerCluster>("prod"));

    assert_eq!(world.vswitch_members(), [0; 0], "\n{world}");
    assert_eq!(world.project.names(), [""; 0], "\n{world}");
    let left = world.journal.events.iter().filter(|(_, it)| it.reason == reason::KEY_LEFT_IN_ROBOT);
    let warnings: String = left.map(|(_, event)| event.message.as_str()).collect();
    world.forget_keys(|fingerprint| warnings.contains(fingerprint));
    world.assert_nothing_left_in_robot();
}

/// Asserts that no rule has drifted to the data disk, and that a whole cleaning lies between any
/// two installs on a server. A retired host is not cleaned, so it skips the second check then.
pub(super) fn require_data_kept_and_keys_gone(world: &World) {
    for (number, server) in &world.robot.servers {
        let has_retired = world.journal.events.iter().any(|(host, event)| {
            host.name == format!("h-{number}") && event.message.starts_with("The host is retired")
        });
        let written = server.installs.iter().map(|it| &it.erased);
        let mut written = written.chain(server.cleanings.iter().map(|it| &it.disks)).flatten();
        assert!(written.all(|serial| serial.starts_with("OS")), "the data disk is lost:\n{world}");
        for earlier in 1..server.installs.len() {
            let mut cleanings = server.cleanings.iter().filter(|it| it.after_installs == earlier);
            let is_cleaned = cleanings.any(|it| !it.is_interrupted);
            assert!(is_cleaned || has_retired, "install {earlier} was not cleaned:\n{world}");
        }
    }
}

fn require_explained<K: Object>(world: &World) {
    for object in world.api.list::<K>() {
        let is_explained = object.condition(READY).is_some_and(|ready| {
            ready.status == "True"
                || Reason::named(&ready.reason).unwrap().class.needs_person()
                || is_held_host(&*object)
                || awaits_stuck_machine(world, &object.name_any(), &ready.reason)
        });
        assert!(is_explained, "{} has not settled:\n{world}", object.name_any());
    }
}

/// Whether the object is a host whose deletion waits for the machine that has claimed it.
fn is_held_host(object: &impl Object) -> bool {
    object.meta().deletion_timestamp.is_some() && json!(object)["spec"]["consumerRef"].is_object()
}

/// Whether a remediation waits for a machine that is not ready. The machine's own reason is checked
/// separately.
fn awaits_stuck_machine(world: &World, name: &str, reason: &str) -> bool {
    reason == reason::WAITING_FOR_PROVISIONING
        && world.exists::<BareMetalMachine>(name)
        && !world.get::<BareMetalMachine>(name).is(READY)
}

fn require_no_idle_pair(world: &World) {
    let waits = |machine: &BareMetalMachine| {
        machine.condition(READY).is_some_and(|ready| ready.reason == reason::NO_HOST_AVAILABLE)
    };
    let machines = world.api.list::<BareMetalMachine>();
    let is_free = |host: &Host| {
        host.is(READY)
            && machines.iter().all(|machine| chosen_host(machine) != Some(&host.name_any()))
            && host.spec.consumer_ref.is_none()
            && !host.annotations().contains_key(annotation::INSPECT)
    };
    let is_needed = machines.iter().any(|machine| waits(machine));
    let is_offered = world.api.list::<Host>().iter().any(|host| is_free(host));
    assert!(!(is_needed && is_offered), "a machine waits beside a free host:\n{world}");
}

fn require_own_systems(world: &World) {
    let mut servers = HashMap::new();
    // Skips deleted cloud servers: one that is deleted before its first boot may be recreated.
    let exists =
        |number| SERVERS.contains(&number) || world.project.servers.contains_key(&number.into());
    for (number, server) in world.robot.servers.iter().filter(|(number, _)| exists(**number)) {
        for name in server.installs.iter().map(|install| install.request.hostname.as_str()) {
            let first = *servers.entry(name).or_insert(number);
            assert_eq!(first, number, "{name} was installed on two servers:\n{world}");
        }
    }
    for machine in world.api.list::<BareMetalMachine>() {
        if let Some(server) = provisioned_server(&machine) {
            let hostname = &world.server(server).installs.last().unwrap().request.hostname;
            assert_eq!(hostname.as_str(), format!("bm-{}", machine.name_any()), "\n{world}");
        }
    }
}

/// Asserts that each running machine is on the vSwitch, and publishes the address that it has.
fn require_running_on_vswitch(world: &World) {
    for machine in world.api.list::<BareMetalMachine>() {
        let Some(server) = provisioned_server(&machine) else { continue };
        let Some(address) = world.installed_address(server) else { continue };
        assert!(world.is_on_vswitch(server), "server {server} is not on the vSwitch:\n{world}");
        assert_eq!(json!(machine.status)["addresses"][0]["address"], json!(address), "\n{world}");
    }
}

fn delete_all<K: Object>(world: &mut World) {
    for object in world.api.list::<K>() {
        world.delete::<K>(&object.name_any());
    }
}
