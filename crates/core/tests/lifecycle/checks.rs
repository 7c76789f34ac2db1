//! The disk checks before an install, and the annotation that wipes disks.

use ironherd_api::hardware::DiskHealth;
use ironherd_api::remote::{DiskContent, InstallProgress, InstallStep, RemoteError};

use crate::prelude::*;

/// An available host with two disks. `fill` sets the contents of the root disk and the other disk.
fn with_contents(fill: impl FnOnce(&mut DiskContent, &mut DiskContent)) -> World {
    let mut world = World::with_available_host();
    let [mut hinted, mut other] = [DiskContent::default(), DiskContent::default()];
    (hinted.name, other.name) = ("nvme0n1".into(), "nvme1n1".into());
    fill(&mut hinted, &mut other);
    world.server_mut(1).contents = vec![hinted, other];
    world
}

fn claimed(mut world: World, spec: Value) -> World {
    world.add_machine_with("m-1", spec);
    world.settle();
    world
}

fn by_command() -> Value {
    json!({
        "installImage": { "imageURLCommand": "install", "image": { "url": "oci://example.com/a" } },
    })
}

fn with_lvm() -> Value {
    let volume =
        json!({ "vg": "vg0", "name": "root", "mount": "/", "filesystem": "ext4", "size": "all" });
    let partitions = json!([
        { "mount": "/boot", "fileSystem": "ext4", "size": "1G" },
        { "mount": "lvm", "fileSystem": "vg0", "size": "all" },
    ]);
    json!({ "installImage": { "partitions": partitions, "logicalVolumeDefinitions": [volume] } })
}

#[test]
fn what_would_boot_or_break_on_another_disk_stops_every_kind_of_install() {
    type Fill = fn(&mut DiskContent, &mut DiskContent);
    let cases: [(Fill, _); 3] = [
        (|_, other| other.is_bootable = true, "could boot"),
        (|a, b| (a.arrays, b.arrays) = (vec!["md".into()], vec!["md".into()]), "RAID array"),
        (|a, b| (a.volume_groups, b.volume_groups) = (vec!["db".into()], vec!["db".into()]), "db"),
    ];
    for (fill, cause) in cases {
        for spec in [json!({}), by_command()] {
            let mut world = claimed(with_contents(fill), spec);
            let words = [cause, DATA_WWN, annotation::WIPE_DISK];
            world.machine("m-1").assert_not(READY, reason::OTHER_SYSTEM_FOUND, &words);
            assert!(world.server(1).installs.is_empty());

            world.delete_machine("m-1");
            world.settle();
            world.host("h-1").assert_not(READY, reason::RETIRED, &words);
        }
    }
}

#[test]
fn data_on_another_disk_and_a_system_on_the_hinted_one_are_no_obstacle() {
    let world = with_contents(|hinted, other| {
        (hinted.is_bootable, hinted.volume_groups) = (true, vec!["vg0".into()]);
        (other.arrays, other.volume_groups) = (vec!["md".into()], vec!["ceph".into()]);
    });
    assert_eq!(claimed(world, with_lvm()).server(1).installs[0].erased, ["OS01"]);
}

#[test]
fn a_volume_group_whose_name_contains_the_layouts_group_name_stops_the_install() {
    let beside = |group: &str| {
        claimed(with_contents(|_, other| other.volume_groups = vec![group.into()]), with_lvm())
    };
    for group in ["vg0", "vg01", "data-vg0"] {
        let world = beside(group);
        let words = [group, "the layout uses"];
        world.machine("m-1").assert_not(READY, reason::OTHER_SYSTEM_FOUND, &words);
        assert!(world.server(1).installs.is_empty());
    }
    assert!(beside("vg").is_provisioned("m-1"));
}

#[test]
fn of_all_install_steps_only_a_failed_wipe_retires_the_host() {
    use InstallStep::*;
    for step in [Preparing, Downloading, Wiping, Installing] {
        let mut world = World::with_available_host();
        let failure = InstallProgress::Failed(step, "nvme0n1 cannot be written".into());
        world.server_mut(1).flaws.installer = Some(failure);
        let mut world = claimed(world, json!({}));
        world.machine("m-1").assert_not(READY, reason::INSTALL_FAILED, &["cannot be written"]);

        world.delete_machine("m-1");
        world.settle();
        world.assert_state("h-1", if step == Wiping { State::Retired } else { State::Available });
    }
}

#[test]
fn a_disk_survey_retires_the_host_only_if_it_hangs_until_its_deadline() {
    let failing_with = |error| {
        let mut world = World::with_available_host();
        let is_survey = |it: &Effect| matches!(it, Effect::Ssh(SshCall::Survey(..)));
        world.faults.refuse(is_survey, Fault::Remote(error));
        world.add_machine("m-1");
        world.run_for(minutes(5));
        world
    };
    let mut hanging = failing_with(RemoteError::DisksHang);
    let mut recovered = hanging.clone();
    recovered.faults.clear();
    recovered.settle();
    assert!(recovered.is_provisioned("m-1") && !recovered.is_retired("h-1"));

    hanging.settle();
    hanging.machine("m-1").assert_not(READY, reason::DISK_CHECK_FAILED, &["hangs"]);
    assert!(hanging.is_retired("h-1") && hanging.server(1).installs.is_empty());

    let mut garbled = failing_with(RemoteError::Failed("malformed".into()));
    garbled.settle();
    garbled.machine("m-1").assert_not(READY, reason::INSTALL_FAILED, &["malformed"]);
    assert!(!garbled.is_retired("h-1"));
}

#[test]
fn the_annotation_has_a_disk_wiped_once_and_never_under_a_running_machine() {
    for request in [format!(" {} {OS_WWN}\n", DATA_WWN.to_uppercase()), "all".into()] {
        let mut world = with_contents(|_, other| other.is_bootable = true);
        world.annotate::<Host>("h-1", annotation::WIPE_DISK, Some(&request));
        let mut world = claimed(world, json!({}));
        assert_eq!(world.server(1).installs[0].erased, ["OS01", "DATA02"]);
        assert!(!world.host("h-1").annotations().contains_key(annotation::WIPE_DISK));

        world.annotate::<Host>("h-1", annotation::WIPE_DISK, Some(&request));
        world.settle();
        world.assert_at_rest();
        assert_eq!(world.server(1).installs.len(), 1);
    }
}

#[test]
fn a_wipe_that_names_no_disk_waits_for_its_correction() {
    let mut world = World::with_available_host();
    world.annotate::<Host>("h-1", annotation::WIPE_DISK, Some("eui.typo"));
    let mut world = claimed(world, json!({}));
    world.machine("m-1").assert_not(READY, reason::WIPE_INVALID, &["eui.typo", DATA_WWN]);

    world.annotate::<Host>("h-1", annotation::WIPE_DISK, None);
    world.settle();
    assert_eq!(world.server(1).installs[0].erased, ["OS01"]);
}

#[test]
fn a_slow_disk_retires_the_host_unless_the_check_is_skipped() {
    let slow = with_contents(|hinted, _| hinted.read_speed = Some(39_999));
    let world = claimed(slow.clone(), json!({}));
    world.machine("m-1").assert_not(READY, reason::DISK_CHECK_FAILED, &["39999 KiB/s", OS_WWN]);
    assert!(world.is_retired("h-1") && world.server(1).installs.is_empty());

    let mut ignored = slow.clone();
    ignored.annotate::<Host>("h-1", annotation::IGNORE_CHECK_DISK, Some(""));
    for world in [claimed(ignored, json!({})), claimed(slow, json!({ "skipCheckDisk": true }))] {
        assert!(world.is_provisioned("m-1"));
        assert_eq!(world.warnings("h-1"), [reason::DISK_CHECK_FAILED]);
    }
}

#[test]
fn a_failing_disk_keeps_the_host_from_the_pool_only_if_it_is_hinted() {
    let mut world = World::with_new_host();
    world.server_mut(1).hardware.storage[0].health = DiskHealth::Failed;
    world.settle();
    world.assert_state("h-1", State::Invalid);
    world.host("h-1").assert_not(READY, reason::DISK_CHECK_FAILED, &["SMART", OS_WWN]);

    assert_eq!(claimed(world.clone(), json!({})).holder("h-1"), None);
    let mut ignored = world.clone();
    ignored.annotate::<Host>("h-1", annotation::IGNORE_CHECK_DISK, Some(""));
    assert!(claimed(ignored, json!({})).is_provisioned("m-1"));

    world.set_hints("h-1", json!({ "wwn": DATA_WWN }));
    world.settle();
    world.assert_state("h-1", State::Available);
}

#[test]
fn a_disk_that_has_failed_since_the_inspection_is_not_installed() {
    let mut world = World::with_available_host();
    world.server_mut(1).hardware.storage[0].health = DiskHealth::Failed;
    let world = claimed(world, by_command());
    assert!(world.is_retired("h-1") && world.server(1).installs.is_empty());
}

fn set_smart(world: &mut World, server: u32, health: DiskHealth, figures: Value) {
    let disk = &mut world.server_mut(server).hardware.storage[0];
    (disk.health, disk.smart) = (health, serde_json::from_value(figures).unwrap());
}

#[test]
fn a_worn_disk_is_used_with_one_warning_that_gives_its_figures() {
    let mut world = World::with_new_host();
    set_smart(&mut world, 1, DiskHealth::Worn, json!({ "percentageUsed": 117, "mediaErrors": 0 }));
    world.settle();
    world.assert_state("h-1", State::Available);

    let world = claimed(world, json!({}));
    assert!(world.is_provisioned("m-1"));
    assert_eq!(world.warnings("h-1"), [reason::DISK_WORN]);
    let conditions = world.status("h-1").conditions;
    let hints = conditions.iter().find(|it| it.type_ == ROOT_DEVICE_HINTS_VALIDATED).unwrap();
    assert!(hints.status == "True" && hints.message.contains("117% used, 0 media errors"));
}

#[test]
fn a_machine_that_skips_the_check_takes_a_failing_disk_if_no_other_is_free() {
    let mut world = World::with_new_host();
    set_smart(&mut world, 1, DiskHealth::Failed, json!({ "availableSpare": 3 }));
    world.settle();
    world.host("h-1").assert_not(READY, reason::DISK_CHECK_FAILED, &["3% spare"]);
    let skipping = json!({ "skipCheckDisk": true });

    let mut alone = claimed(world.clone(), skipping.clone());
    assert!(alone.is_provisioned("m-1"), "{alone}");
    alone.delete_machine("m-1");
    alone.settle();
    alone.assert_state("h-1", State::Invalid);

    world.add_pool([2]);
    world.settle();
    assert_eq!(claimed(world, skipping).holder("h-1"), None);
}
