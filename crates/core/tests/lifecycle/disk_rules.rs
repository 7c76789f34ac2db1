//! Root device hints that select disks by a rule.

use ironherd_api::hardware::{Disk, DiskHealth};

use crate::prelude::*;

fn nvme(serial: &str, gigabytes: i64) -> Disk {
    disk(&serial.to_lowercase(), &format!("eui.{serial}"), serial, gigabytes)
}

fn changed(mut disk: Disk, change: impl FnOnce(&mut Disk)) -> Disk {
    change(&mut disk);
    disk
}

fn inspected(disks: Vec<Disk>, hints: Value) -> World {
    let mut world = World::with_cluster();
    world.server_mut(1).hardware.storage = disks;
    world.add_host("h-1", 1);
    world.set_hints("h-1", hints);
    world.settle();
    world
}

fn mixed_disks() -> Vec<Disk> {
    let sata =
        |disk: &mut Disk| (disk.transport, disk.model) = ("sata".into(), "Big Data 9".into());
    vec![
        changed(changed(nvme("HDD", 4000), sata), |it| it.rota = true),
        changed(nvme("SSD", 480), sata),
        nvme("BIG", 1920),
        nvme("B", 512),
        nvme("A", 512),
        changed(nvme("BAD", 256), |it| it.health = DiskHealth::Failed),
        changed(nvme("STICK", 16), |it| it.transport = "usb".into()),
        changed(nvme("BLANK", 128), |it| it.serial_number.clear()),
    ]
}

/// Three equal disks, of which the rule has selected `A` and `B`.
fn with_raid() -> World {
    let world = inspected(
        ["A", "B", "DATA"].map(|it| nvme(it, 512)).into(),
        json!({ "rule": { "count": 2, "maxSizeGB": 999 } }),
    );
    assert_eq!(world.status("h-1").root_disks, ["A", "B"]);
    world
}

fn inspect_with(world: &mut World, disks: &[(&str, i64)]) {
    world.server_mut(1).hardware.storage =
        disks.iter().map(|(serial, size)| nvme(serial, *size)).collect();
    world.request_inspection("h-1");
    world.settle();
}

#[test]
fn a_rule_selects_the_smallest_healthy_disks_that_match() {
    for (rule, expected) in [
        (json!({}), vec!["SSD"]),
        (json!({ "transport": " NVMe", "maxSizeGB": 999, "count": 2 }), vec!["A", "B"]),
        (json!({ "transport": "nvme", "count": 3 }), vec!["A", "B", "BIG"]),
        (json!({ "rotational": true }), vec!["HDD"]),
        (json!({ "rotational": false, "minSizeGB": 513 }), vec!["BIG"]),
        (json!({ "minSizeGB": 512, "maxSizeGB": 512, "transport": "" }), vec!["A"]),
        (json!({ "model": "big_DATA ", "count": 2 }), vec!["SSD", "HDD"]),
        (json!({ "transport": "usb" }), vec!["STICK"]),
    ] {
        let mut world = inspected(mixed_disks(), json!({ "rule": rule }));
        assert_eq!(world.status("h-1").root_disks, expected, "{rule}");
        if expected != ["STICK"] {
            let swraid = usize::from(expected.len() > 1);
            world.add_machine_with("m-1", json!({ "installImage": { "swraid": swraid } }));
            world.settle();
            assert_eq!(world.server(1).installs[0].erased, expected, "{rule}");
        }
    }
}

#[test]
fn when_too_few_match_the_message_says_which_test_each_disk_has_failed() {
    let cases: [(Value, &[&str]); 3] = [
        (
            json!({ "rotational": false, "minSizeGB": 500, "maxSizeGB": 999, "count": 3 }),
            &[
                "rule finds 2 of 3",
                "hdd has rotational: true",
                "ssd has 480 GB, less than minSizeGB 500",
                "big has 1920 GB, more than maxSizeGB 999",
                "; a matches",
                "stick has transport usb",
            ],
        ),
        (
            json!({ "transport": "nvme", "maxSizeGB": 300 }),
            &[
                "ssd has transport sata, not nvme",
                "bad fails its SMART check",
                "blank has no serial",
            ],
        ),
        (json!({ "model": "Other" }), &["big has model \"SimDisk\", not \"Other\""]),
    ];
    for (rule, words) in cases {
        let world = inspected(mixed_disks(), json!({ "rule": rule }));
        world.host("h-1").assert_not(READY, reason::HINTS_INVALID, words);
        assert_eq!(world.status("h-1").root_disks, [""; 0]);
    }
    let world = inspected(mixed_disks(), json!({ "rule": {}, "serialNumber": "A" }));
    world.host("h-1").assert_not(READY, reason::HINTS_INVALID, &["serialNumber and rule"]);
}

#[test]
fn a_smaller_disk_that_is_added_or_a_selected_one_that_fails_changes_nothing() {
    let mut world = with_raid();
    inspect_with(&mut world, &[("NEW", 128), ("DATA", 512), ("B", 512), ("A", 512)]);
    assert_eq!(world.status("h-1").root_disks, ["A", "B"]);

    world.server_mut(1).hardware.storage[3].health = DiskHealth::Failed;
    world.request_inspection("h-1");
    world.settle();
    world.host("h-1").assert_not(READY, reason::DISK_CHECK_FAILED, &["serial \"A\""]);
    assert_eq!(world.status("h-1").root_disks, ["A", "B"]);
}

#[test]
fn after_a_swap_the_rule_keeps_what_remains_and_takes_only_a_new_disk() {
    let interludes: [fn(&mut World); 5] = [
        |_| {},
        World::move_to_new_management_cluster,
        |world| world.replace_host("h-1", false),
        |world| {
            world.annotate::<Host>("h-1", annotation::PERMANENT_ERROR, Some(""));
            world.settle();
            world.annotate::<Host>("h-1", annotation::PERMANENT_ERROR, None);
        },
        |world| {
            let hints = json!(world.host("h-1").spec.root_device_hints);
            world.set_hints("h-1", Value::Null);
            world.settle();
            world.set_hints("h-1", hints);
        },
    ];
    for interlude in interludes {
        let mut world = with_raid();
        inspect_with(&mut world, &[("B", 512), ("DATA", 512)]);
        interlude(&mut world);
        world.settle();
        let words = ["data is not new to the host", "the selected disk A is missing"];
        world.host("h-1").assert_not(READY, reason::HINTS_INVALID, &words);
        assert_eq!(world.status("h-1").root_disks, ["A", "B"]);

        inspect_with(&mut world, &[("DATA", 512), ("NEW", 960), ("B", 512)]);
        assert_eq!(world.status("h-1").root_disks, ["B", "NEW"]);
        world.assert_state("h-1", State::Available);
    }
}

#[test]
fn a_disk_that_was_added_earlier_or_was_away_for_a_while_is_not_new() {
    let mut world = with_raid();
    inspect_with(&mut world, &[("A", 512), ("B", 512), ("ADDED", 512)]);
    inspect_with(&mut world, &[("B", 512), ("ADDED", 512), ("DATA", 512)]);
    world.host("h-1").assert_not(
        READY,
        reason::HINTS_INVALID,
        &["added is not new", "data is not new"],
    );
}

#[test]
fn a_rule_that_is_widened_for_a_larger_replacement_still_spares_the_data_disk() {
    let mut world = with_raid();
    inspect_with(&mut world, &[("B", 512), ("DATA", 512), ("NEW", 1024)]);
    world.set_hints("h-1", json!({ "rule": { "count": 2, "maxSizeGB": 1000 } }));
    world.settle();
    world.assert_state("h-1", State::Invalid);
    world.set_hints("h-1", json!({ "rule": { "count": 2 } }));
    world.settle();
    assert_eq!(world.status("h-1").root_disks, ["B", "NEW"]);
}

#[test]
fn an_edited_rule_keeps_the_disks_that_still_match() {
    let mut world = inspected(mixed_disks(), json!({ "rule": { "transport": "nvme" } }));
    for (rule, expected) in [
        (json!({ "count": 1 }), vec!["A"]),
        (json!({ "count": 2 }), vec!["A", "SSD"]),
        (json!({ "minSizeGB": 1000 }), vec!["BIG"]),
    ] {
        world.set_hints("h-1", json!({ "rule": rule }));
        world.settle();
        assert_eq!(world.status("h-1").root_disks, expected, "{rule}");
    }
}

#[test]
fn a_rule_that_follows_a_wwn_keeps_that_disk_among_equals() {
    let mut world = inspected(vec![nvme("A", 512), nvme("B", 512)], json!({ "wwn": "eui.B" }));
    assert_eq!(world.status("h-1").root_disks, ["B"]);
    // A merge patch leaves the WWN in place, so the hints are invalid for a while.
    world.set_hints("h-1", json!({ "wwn": "eui.B", "rule": {} }));
    world.settle();
    world.set_hints("h-1", json!({ "rule": {} }));
    world.settle();
    assert_eq!(world.status("h-1").root_disks, ["B"]);
    world.assert_at_rest();
}

#[test]
fn a_disk_that_was_fitted_and_filled_in_service_never_replaces_a_selected_one() {
    let mut world = with_raid();
    world.set_cleaning("h-1", "Erase");
    world.add_machine_with("m-1", json!({ "installImage": { "swraid": 1 } }));
    world.settle();
    let filled = changed(nvme("CEPH", 512), |it| it.formatted = true);
    world.server_mut(1).hardware.storage[0] = filled;
    world.delete_machine("m-1");
    world.settle();
    world.host("h-1").assert_not(READY, reason::HINTS_INVALID, &["ceph is not blank"]);
    assert!(!world.host("h-1").condition(READY).unwrap().message.contains("kubectl"));
    assert!(world.server(1).cleanings.is_empty());
}

/// A machine runs on the disk `B`, and `A` holds data. The hints become a rule that cannot be
/// resolved yet, since the stored hardware has no transports, like CAPH's.
fn with_unresolved_rule() -> World {
    let disks = ["A", "B"].map(|it| changed(nvme(it, 512), |it| it.transport.clear()));
    let mut world = inspected(disks.into(), json!({ "wwn": "eui.B" }));
    world.add_machine("m-1");
    world.settle();
    world.server_mut(1).hardware.storage =
        ["A", "B"].map(|it| changed(nvme(it, 512), |it| it.formatted = true)).into();
    world.set_hints("h-1", json!({ "rule": { "transport": "nvme" } }));
    world.set_cleaning("h-1", "Erase");
    world.settle();
    world
}

#[test]
fn a_rule_that_is_first_resolved_at_a_release_keeps_the_earlier_disk_over_a_move() {
    let mut world = with_unresolved_rule();
    world.move_at_once();
    world.settle();
    world.delete_machine("m-1");
    world.settle();
    assert_eq!(world.server(1).cleanings[0].disks, ["B"]);
}

#[test]
fn a_rule_that_is_first_resolved_at_a_release_takes_no_data_disk_for_a_lost_one() {
    let losses: [fn(&mut Vec<Disk>); 2] =
        [|disks| disks.truncate(1), |disks| disks[1].health = DiskHealth::Failed];
    for lose in losses {
        let mut world = with_unresolved_rule();
        lose(&mut world.server_mut(1).hardware.storage);
        world.delete_machine("m-1");
        world.settle();
        world.host("h-1").assert_not(READY, reason::HINTS_INVALID, &["a is not blank"]);
        assert!(world.server(1).cleanings.is_empty());
    }
}
