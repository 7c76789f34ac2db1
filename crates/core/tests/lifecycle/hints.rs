//! Validation of root device hints against the inspected disks.

use ironherd_api::hardware::{Disk, DiskHealth};

use crate::prelude::*;

const ZEROS: &str = "0x0000000000000000";

fn inspected(disks: Vec<Disk>) -> World {
    let mut world = World::with_cluster();
    world.server_mut(1).hardware.storage = disks;
    world.add_host("h-1", 1);
    world.settle();
    world
}

fn mixed_disks() -> World {
    inspected(vec![
        disk("sda", "0x5000c500aa000001", "SATA01", 4000),
        disk("sdb", ZEROS, "FAKE0001", 960),
        disk("sdc", ZEROS, "FAKE0002", 960),
        disk("sdd", "", "NOWWN", 480),
        disk("nvme0n1", OS_WWN, "OS01", 512),
    ])
}

/// Applies the `kubectl patch` that the condition's message suggests.
fn apply_suggested_patch(world: &mut World) {
    let message = world.host("h-1").condition(ROOT_DEVICE_HINTS_VALIDATED).unwrap().message;
    let (_, patch) =
        message.split_once("kubectl -n default patch hbmh h-1 --type=merge -p ").unwrap();
    world.patch::<Host>("h-1", serde_json::from_str(patch.trim_matches('\'')).unwrap());
    world.settle();
}

#[test]
fn without_hints_a_host_is_invalid_and_offers_a_hint_that_works() {
    let mut world = World::with_cluster();
    world.add_host("h-1", 1);
    world.add_machine("m-1");
    world.settle();

    world.assert_state("h-1", State::Invalid);
    let words = [OS_WWN, "OS01", "512 GB", DATA_WWN, "DATA02", "1920 GB", "SimDisk"];
    world.host("h-1").assert_not(ROOT_DEVICE_HINTS_VALIDATED, reason::HINTS_MISSING, &words);
    world.machine("m-1").assert_not(READY, reason::NO_HOST_AVAILABLE, &["1 invalid"]);
    assert_eq!(world.warnings("h-1"), [reason::HINTS_MISSING]);

    apply_suggested_patch(&mut world);
    assert_eq!(world.server(1).installs[0].erased, ["OS01"]);
}

#[test]
fn the_offered_hint_replaces_wrong_ones_and_avoids_failing_or_ambiguous_disks() {
    let mut failing = disk("sda", "0x5000c500aa000001", "SATA01", 100);
    failing.health = DiskHealth::Failed;
    let twins = [disk("sdb", ZEROS, "FAKE0001", 200), disk("sdc", ZEROS, "FAKE0002", 300)];
    let mut world = inspected([failing].into_iter().chain(twins).collect());
    world.set_hints("h-1", json!({ "wwn": ZEROS, "raid": { "wwn": ["a", "b"] } }));
    world.settle();
    apply_suggested_patch(&mut world);

    assert_eq!(
        json!(world.host("h-1").spec.root_device_hints),
        json!({ "serialNumber": "FAKE0001" })
    );
    world.assert_state("h-1", State::Available);
}

#[test]
fn edits_move_a_free_host_between_available_and_invalid_with_no_effect() {
    let mut world = World::with_available_host();
    world.journal.effects.clear();
    for (wwn, state) in
        [("0xdead", State::Invalid), (DATA_WWN, State::Available), ("", State::Invalid)]
    {
        world.set_hints("h-1", json!({ "wwn": wwn }));
        world.settle();
        world.assert_state("h-1", state);
    }
    assert_eq!(world.journal.effects, []);
}

#[test]
fn a_disk_is_found_however_its_id_was_pasted() {
    let cases = [
        (json!({ "wwn": "0x5000c500aa000001" }), vec!["SATA01"]),
        (json!({ "wwn": "0X5000C500AA000001" }), vec!["SATA01"]),
        (json!({ "wwn": " 0x5000c500aa000001\n" }), vec!["SATA01"]),
        (json!({ "wwn": "5000c500aa000001" }), vec!["SATA01"]),
        (json!({ "wwn": "wwn-0x5000c500aa000001" }), vec!["SATA01"]),
        (json!({ "wwn": "naa.5000C500AA000001" }), vec!["SATA01"]),
        (json!({ "wwn": "/dev/disk/by-id/wwn-0x5000c500aa000001" }), vec!["SATA01"]),
        (json!({ "wwn": "nvme-eui.00aa000000000001" }), vec!["OS01"]),
        (json!({ "wwn": OS_WWN, "serialNumber": "", "raid": {} }), vec!["OS01"]),
        (json!({ "serialNumber": " fake0002 " }), vec!["FAKE0002"]),
        (json!({ "serialNumber": "NOWWN" }), vec!["NOWWN"]),
        (json!({ "raid": { "wwn": [OS_WWN, "naa.5000c500aa000001"] } }), vec!["OS01", "SATA01"]),
        (
            json!({ "raid": { "serialNumbers": ["FAKE0001", "FAKE0002"] } }),
            vec!["FAKE0001", "FAKE0002"],
        ),
    ];
    let inspected = mixed_disks();
    for (hints, erased) in cases {
        let mut world = inspected.clone();
        world.set_hints("h-1", hints.clone());
        world.add_machine_with("m-1", json!({ "installImage": { "swraid": erased.len() - 1 } }));
        world.run_for(seconds(0));

        let install = world.server(1).installs.first();
        assert_eq!(install.unwrap_or_else(|| panic!("{hints}\n{world}")).erased, erased);
    }
}

#[test]
fn wrong_hints_are_refused_with_the_cause() {
    let cases = [
        (json!({ "wwn": "0x5000c500aa000009" }), "no disk \"0x5000c500aa000009\""),
        (json!({ "wwn": "0x5000c500aa00000" }), "no disk"),
        (json!({ "wwn": "0x" }), "no disk"),
        (json!({ "wwn": "eui. 00aa000000000001" }), "no disk"),
        (json!({ "wwn": "wwn-0x5000c500aa000001-part1" }), "no disk"),
        (json!({ "wwn": "/dev/sda" }), "no disk"),
        (json!({ "wwn": ZEROS }), "matches 2 disks; select by serialNumber"),
        (json!({ "wwn": OS_WWN, "serialNumber": "OS01" }), "give only one"),
        (json!({ "wwn": OS_WWN, "raid": { "wwn": [OS_WWN, ZEROS] } }), "give only one"),
        (json!({ "raid": { "wwn": [OS_WWN] } }), "two or more"),
        (json!({ "raid": { "wwn": [OS_WWN, ""] } }), "no disk \"\""),
        (json!({ "raid": { "wwn": [OS_WWN, "EUI.00AA000000000001"] } }), "nvme0n1 twice"),
        (json!({ "raid": { "wwn": [OS_WWN, ZEROS] } }), "select by raid.serialNumbers"),
        (json!({ "raid": { "serialNumbers": ["OS01", "GONE"] } }), "no disk \"GONE\""),
    ];
    let mut world = mixed_disks();
    for (hints, cause) in cases {
        world.set_hints("h-1", hints);
        world.settle();

        let words = [cause, "SATA01"];
        world.host("h-1").assert_not(ROOT_DEVICE_HINTS_VALIDATED, reason::HINTS_INVALID, &words);
        world.assert_state("h-1", State::Invalid);
    }
}

#[test]
fn a_huge_hint_still_gives_a_condition_that_the_api_server_accepts() {
    let mut world = World::with_available_host();
    world.set_hints("h-1", json!({ "wwn": "é".repeat(40_000) }));
    world.settle();

    let conditions = world.host("h-1").conditions();
    assert!(conditions.iter().all(|condition| condition.message.len() <= 32_768));
    world.assert_state("h-1", State::Invalid);
}

#[test]
fn a_server_without_disks_says_so() {
    let world = inspected(Vec::new());

    world.host("h-1").assert_not(READY, reason::HINTS_MISSING, &["shows no disk"]);
}

#[test]
fn the_offered_hint_is_never_a_usb_stick() {
    let mut stick = disk("sdb", "", "STICK", 16);
    stick.transport = "usb".into();
    let world = inspected(vec![stick, disk("sda", OS_WWN, "OS01", 512)]);
    world.host("h-1").assert_not(READY, reason::HINTS_MISSING, &["To have sda erased"]);
}
