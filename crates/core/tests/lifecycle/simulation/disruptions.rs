//! Random disruptions by users and hardware. Each `with_*` function applies one.

use std::fmt::Debug;
use std::sync::Arc;

use ironherd_api::hardware::Disk;

use crate::prelude::*;
use crate::world::api::Object;
use crate::world::project::TOKEN;

pub(super) const SERVERS: [u32; 3] = [1, 2, 3];
/// The MachineDeployment of the scenarios that have one.
pub(super) const POOL: &str = "pool";

type Disruption<T> = (&'static str, fn(&mut World, &T));

const TO_HOST: &[Disruption<str>] = &[
    // Skips a host that has just lost its finalizer to `kubectl replace`: it would be gone before
    // the operator could clean up.
    ("delete", |world, host| {
        if !world.host(host).finalizers().is_empty() {
            world.delete::<Host>(host);
        }
    }),
    ("begin maintenance of", |world, host| world.set_maintenance(host, true)),
    ("end maintenance of", |world, host| world.set_maintenance(host, false)),
    ("inspect", |world, host| world.request_inspection(host)),
    ("reboot", |world, host| world.annotate::<Host>(host, annotation::REBOOT, Some(""))),
    ("retire", |world, host| world.annotate::<Host>(host, annotation::PERMANENT_ERROR, Some(""))),
    ("restore", |world, host| world.annotate::<Host>(host, annotation::PERMANENT_ERROR, None)),
    ("drop the status of", |world, host| world.lose_status::<Host>(host)),
];

/// These change which disks may be erased, or make the host forget its past.
const TO_HOST_MANIFEST: &[Disruption<str>] = &[
    ("replace", |world, host| world.replace_host(host, false)),
    ("replace by force", |world, host| world.replace_host(host, true)),
    ("restore an old backup of", |world, host| world.restore_free_host(host)),
    ("hint the other disk of", |world, host| world.set_hints(host, json!({ "wwn": DATA_WWN }))),
    ("remove the hints of", |world, host| world.set_hints(host, Value::Null)),
    ("wipe", |world, host| world.annotate::<Host>(host, annotation::WIPE_DISK, Some(DATA_WWN))),
];

const TO_SERVER: &[Disruption<u32>] = &[
    ("kill", |world, &server| world.server_mut(server).flaws.dead = true),
    ("repair", |world, &server| world.server_mut(server).flaws.dead = false),
    ("slow down", |world, &server| world.server_mut(server).boot_time = seconds(150)),
    ("power off", |world, &server| world.server_mut(server).power_off()),
    ("swap the disk names of", |world, &server| {
        world.server_mut(server).flaws.swaps_disk_names = true;
    }),
    ("reboot", |world, &server| {
        let now = world.now;
        world.server_mut(server).boot(now);
    }),
];

const TO_SERVER_ID: &[Disruption<u32>] = &[("add a second host for", |world, &server| {
    let name = new_name(world, "twin");
    world.add_hinted_host(&name, server);
})];

/// A new system disk is larger than the data disk, so a rule that drifts takes the data disk.
const TO_DISKS: &[Disruption<u32>] = &[
    ("swap the system disk of", |world, &server| {
        let (now, serial) = (world.now, new_name(world, "OS"));
        world.server_mut(server).change_disks(now, |disks| {
            disks.retain(is_data_disk);
            disks.push(disk("", &format!("eui.{serial}"), &serial, 3840));
        });
    }),
    ("fit and fill a data disk in", |world, &server| {
        let (now, serial) = (world.now, new_name(world, "DATA"));
        let mut filled = disk("", &format!("eui.{serial}"), &serial, 3840);
        filled.formatted = true;
        world.server_mut(server).change_disks(now, |disks| disks.push(filled));
    }),
    ("pull the system disk of", |world, &server| {
        let now = world.now;
        world.server_mut(server).change_disks(now, |disks| disks.retain(is_data_disk));
    }),
];

const TO_HOST_SPEC: &[Disruption<str>] = &[
    ("stop cleaning", |world, host| world.set_cleaning(host, "None")),
    ("erase", |world, host| world.set_cleaning(host, "Erase")),
    ("give a rule to", |world, host| world.set_hints(host, json!({ "rule": { "count": 1 } }))),
];

/// The fixed addresses overlap each other and the pool.
const TO_ADDRESS: &[Disruption<str>] = &[
    ("fix the address .5 of", |world, host| world.set_private_address(host, "10.0.1.5")),
    ("fix the address .101 of", |world, host| world.set_private_address(host, "10.0.1.101")),
    ("free the address of", |world, host| world.set_private_address(host, "")),
    ("replace", |world, host| world.replace_host(host, false)),
];

const TO_NETWORK: &[Disruption<()>] = &[
    ("stall the pool", |world, ()| world.ipam.is_stalled = true),
    ("resume the pool", |world, ()| world.ipam.is_stalled = false),
    // clusterctl refuses to move an object that is being deleted.
    ("move", |world, ()| {
        if !has_deleted::<Machine>(world) && !has_deleted::<Host>(world) {
            world.move_at_once();
        }
    }),
    ("empty the vSwitch", |world, ()| {
        SERVERS.into_iter().for_each(|server| world.robot.vswitch.set_member(server, false));
    }),
];

const TO_CLUSTER: &[Disruption<()>] = &[
    ("drop every status", |world, ()| world.lose_all_status()),
    ("pause", |world, ()| world.pause_cluster("prod", true)),
    ("resume", |world, ()| world.pause_cluster("prod", false)),
];

const TO_ACCOUNT: &[Disruption<()>] = &[
    ("break the password", |world, ()| world.set_login("prod", ACCOUNT, "typo")),
    ("mend the password", |world, ()| world.set_login("prod", ACCOUNT, PASSWORD)),
    ("rotate the key", |world, ()| world.set_os_key(2)),
    ("spend the quota", |world, ()| world.robot.quota_spent_until = Some(world.now + minutes(5))),
];

const TO_NODE: &[Disruption<str>] = &[
    ("silence", |world, node| world.break_node(node, NodeFault::KubeletSilent, FixedBy::Reboot)),
    ("stop the runtime of", |world, node| {
        world.break_node(node, NodeFault::RuntimeStopped, FixedBy::Reboot)
    }),
    ("fail a disk of", |world, node| {
        world.break_node(node, NodeFault::Reports("DisksFailure"), FixedBy::Nothing)
    }),
    ("cure", |world, node| world.fix_node(node)),
];

const TO_PROJECT: &[Disruption<()>] = &[
    ("break the token", |world, ()| world.set_token("typo")),
    ("mend the token", |world, ()| world.set_token(TOKEN)),
    ("remove the targets", |world, ()| world.project.balancer().targets.clear()),
];

const TO_CLOUD_SERVER: &[Disruption<u64>] = &[
    ("power off", |world, &id| world.set_server_status(id, "off")),
    ("delete", |world, &id| world.set_server_status(id, "gone")),
];

pub(super) fn with_hosts(world: &mut World) {
    match world.random.below(12) {
        0..3 => {
            let name = new_name(world, "m");
            world.trace(format_args!("add {name}"));
            world.add_machine(&name);
        }
        3..5 => delete_a_machine(world),
        5..8 => {
            if let Some(host) = any::<Host>(world) {
                apply_one(world, &[TO_HOST, TO_HOST_MANIFEST].concat(), &host.name_any());
            }
        }
        8..10 => {
            let server = world.random.pick(&SERVERS);
            apply_one(world, &[TO_SERVER, TO_SERVER_ID].concat(), &server);
        }
        10 => apply_one(world, TO_ACCOUNT, &()),
        _ => apply_one(world, TO_CLUSTER, &()),
    }
}

/// Disrupts a MachineDeployment and its servers, and leaves the hosts' manifests as they are.
pub(super) fn with_fleet(world: &mut World) {
    let server = world.random.pick(&SERVERS);
    match (world.random.below(14), any::<Host>(world)) {
        (0..3, _) => {
            let name = new_name(world, "m");
            world.trace(format_args!("add {name} to the pool"));
            world.add_member(POOL, &name);
        }
        (3..7, _) => delete_a_machine(world),
        (7, _) => {
            let replicas = world.random.below(4);
            world.trace(format_args!("scale the pool to {replicas}"));
            world.set_replicas(POOL, replicas);
        }
        (8..10, Some(host)) => apply_one(world, TO_HOST, &host.name_any()),
        (10, _) => apply_one(world, TO_DISKS, &server),
        (11..13, _) => apply_one(world, TO_SERVER, &server),
        _ => apply_one(world, &[TO_CLUSTER, TO_ACCOUNT].concat(), &()),
    }
}

/// Like [`with_fleet`], and also edits and replaces the hosts' manifests.
pub(super) fn with_fleet_and_hosts(world: &mut World) {
    match (world.random.below(6), any::<Host>(world)) {
        (0, Some(host)) => apply_one(world, TO_HOST_SPEC, &host.name_any()),
        (1..3, _) => with_hosts(world),
        _ => with_fleet(world),
    }
}

/// Like [`with_fleet`], and also disrupts the hosts' addresses, their pool and the vSwitch.
pub(super) fn with_vswitch(world: &mut World) {
    match (world.random.below(5), any::<Host>(world)) {
        (0, Some(host)) => apply_one(world, TO_ADDRESS, &host.name_any()),
        (1, _) => apply_one(world, TO_NETWORK, &()),
        _ => with_fleet(world),
    }
}

pub(super) fn with_nodes(world: &mut World) {
    match (world.random.below(2), any::<BareMetalMachine>(world)) {
        (0, Some(machine)) if machine.spec.provider_id.is_some() => {
            apply_one(world, TO_NODE, &machine.name_any());
        }
        _ => with_hosts(world),
    }
}

pub(super) fn with_project(world: &mut World) {
    let servers = Vec::from_iter(world.project.servers.keys().copied());
    match world.random.below(8) {
        role @ 0..3 => {
            let name = new_name(world, "c");
            world.trace(format_args!("add {name}"));
            match role {
                0 => world.add_cloud_control_plane(&name),
                1 => world.add_cloud_machine(&name, json!({})),
                _ => {
                    let spec = json!({
                        "imageName": null,
                        "imageURL": "oci://example.com/os",
                        "imageURLCommand": "flash",
                    });
                    world.add_cloud_machine(&name, spec);
                }
            }
        }
        3..5 => delete_a_machine(world),
        5 if !servers.is_empty() => {
            let server = world.random.pick(&servers);
            apply_one(world, TO_CLOUD_SERVER, &server);
        }
        6 => apply_one(world, TO_PROJECT, &()),
        _ => apply_one(world, TO_CLUSTER, &()),
    }
}

fn is_data_disk(disk: &Disk) -> bool {
    !disk.serial_number.starts_with("OS")
}

fn delete_a_machine(world: &mut World) {
    if let Some(owner) = any::<Machine>(world) {
        world.trace(format_args!("delete {}", owner.name_any()));
        world.delete_machine(&owner.name_any());
    }
}

fn apply_one<T: Debug + ?Sized>(world: &mut World, choices: &[Disruption<T>], to: &T) {
    let (what, action) = world.random.pick(choices);
    world.trace(format_args!("{what} {to:?}"));
    action(world, to);
}

/// Picks a random object that is not being deleted.
fn any<K: Object>(world: &mut World) -> Option<Arc<K>> {
    let mut all = world.api.list::<K>();
    all.retain(|object| object.meta().deletion_timestamp.is_none());
    (!all.is_empty()).then(|| world.random.pick(&all))
}

fn has_deleted<K: Object>(world: &World) -> bool {
    world.api.list::<K>().iter().any(|object| object.meta().deletion_timestamp.is_some())
}

fn new_name(world: &World, stem: &str) -> String {
    format!("{stem}-at-{}", world.faults.trace.len())
}
