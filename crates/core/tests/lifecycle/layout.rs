//! From a machine's spec to what the installer is given.

use ironherd_api::hardware::Firmware;

use crate::prelude::*;

fn partitions(rows: &[[&str; 3]]) -> Value {
    let partition =
        |[mount, fs, size]: &[&str; 3]| json!({ "mount": mount, "fileSystem": fs, "size": size });
    json!({ "partitions": rows.iter().map(partition).collect::<Vec<_>>() })
}

fn install(world: &World, image: Value) -> World {
    let mut world = world.clone();
    world.add_machine_with("m-1", json!({ "installImage": image }));
    world.run_for(seconds(0));
    world
}

fn installed_partitions(world: &World) -> Vec<String> {
    let partitions = world.server(1).installs[0].layout().partitions.iter();
    partitions.map(|it| format!("{} {} {}", it.mount, it.file_system, it.size)).collect()
}

#[test]
fn values_are_written_anew_in_the_installers_spelling() {
    let rows = [["swap", "Swap", " 08 g"], [" /var ", "XFS", "20gib"], ["/", "ext4", "ALL"]];
    let world = install(&World::with_available_host(), partitions(&rows));

    assert_eq!(installed_partitions(&world), ["swap swap 8G", "/var xfs 20GiB", "/ ext4 all"]);
}

#[test]
fn the_root_may_be_a_btrfs_subvolume() {
    let mut image = partitions(&[["/boot", "ext4", "1G"], ["btrfs.1", "btrfs", "all"]]);
    image["btrfsDefinitions"] = json!([{ "volume": "btrfs.1", "subvolume": "@", "mount": "/" }]);
    let world = install(&World::with_available_host(), image);

    assert_eq!(world.server(1).installs[0].layout().subvolumes[0].name.as_str(), "@");
}

#[test]
fn a_uefi_server_gets_exactly_one_efi_partition() {
    let mut world = World::with_new_host();
    world.server_mut(1).hardware.firmware = Firmware::Uefi;
    world.settle();

    let added = install(&world, partitions(&[["/", "ext4", "all"]]));
    assert_eq!(installed_partitions(&added), ["/boot/efi esp 512M", "/ ext4 all"]);
    let given = install(&world, partitions(&[["/boot/efi", "esp", "1G"], ["/", "ext4", "all"]]));
    assert_eq!(installed_partitions(&given), ["/boot/efi esp 1G", "/ ext4 all"]);
}

#[test]
fn a_faulty_layout_claims_no_host_and_names_the_field() {
    use reason::INVALID_SPEC;
    let path = |path: &str| json!({ "image": { "path": path } });
    let cases = [
        (path(""), INVALID_SPEC, "image.path"),
        (path("images/a.tar.gz"), INVALID_SPEC, "absolute"),
        (path("/a.tar.gz\nDRIVE2 /dev/sdb"), INVALID_SPEC, "image.path"),
        (path("/$(id).tar.gz"), INVALID_SPEC, "image.path"),
        (partitions(&[]), INVALID_SPEC, "mount something at /"),
        (partitions(&[["/a b", "ext4", "1G"]]), INVALID_SPEC, "partitions[0].mount"),
        (partitions(&[["boot", "ext4", "1G"]]), INVALID_SPEC, "partitions[0].mount"),
        (partitions(&[["/", "zfs", "1G"]]), INVALID_SPEC, "partitions[0].fileSystem"),
        (partitions(&[["/", "ext4", "1.5G"]]), INVALID_SPEC, "partitions[0].size"),
        (partitions(&[["/", "ext4", "0G"]]), INVALID_SPEC, "partitions[0].size"),
        (partitions(&[["/", "ext4", "1+1"]]), INVALID_SPEC, "partitions[0].size"),
        (
            partitions(&[["/", "ext4", "all"], ["/a", "ext4", "1G"]]),
            INVALID_SPEC,
            "only on the last",
        ),
        (json!({ "swraid": 1, "swraidLevel": 3 }), INVALID_SPEC, "swraidLevel"),
        (partitions(&[["/", "ext4", "2G"], ["lvm", "vg0", "all"]]), INVALID_SPEC, "lvm partition"),
        (json!({ "image": { "url": "https://example.com/a.tgz" } }), INVALID_SPEC, "image.name"),
        (json!({ "imageURLCommand": "install" }), INVALID_SPEC, "image.url"),
    ];
    let world = World::with_available_host();
    for (image, reason, field) in cases {
        let world = install(&world, image);
        world.machine("m-1").assert_not(READY, reason, &[field]);
        assert_eq!(world.holder("h-1"), None);
    }
}

#[test]
fn a_host_is_claimed_only_for_a_raid_level_that_its_hints_can_carry() {
    let single = World::with_available_host();
    let mut pair = single.clone();
    pair.set_hints("h-1", json!({ "raid": { "wwn": [OS_WWN, DATA_WWN] } }));
    let raid = |level: u8| json!({ "swraid": 1, "swraidLevel": level });

    for (world, image) in [(&single, raid(1)), (&pair, raid(5)), (&pair, json!({ "swraid": 0 }))] {
        let machine = install(world, image).machine("m-1");
        machine.assert_not(READY, reason::NO_HOST_AVAILABLE, &["do not suit swraid"]);
    }
    assert_eq!(install(&pair, raid(0)).server(1).installs[0].layout().raid_level, Some(0));
}

#[test]
fn an_arm_server_with_no_cpu_details_takes_an_arm_image_only() {
    let mut world = World::with_new_host();
    world.server_mut(1).hardware.cpu = Default::default();
    world.server_mut(1).hardware.cpu.arch = "aarch64".into();
    world.settle();

    let machine = install(&world, json!({})).machine("m-1");
    machine.assert_not(READY, reason::NO_HOST_AVAILABLE, &["another architecture"]);
    let arm = json!({ "image": { "path": "/root/images/Ubuntu-2404-noble-arm64-base.tar.zst" } });
    assert_eq!(install(&world, arm).server(1).installs.len(), 1);
}

#[test]
fn a_machine_that_could_never_become_a_node_claims_no_host() {
    let long_name = "m".repeat(61);
    let cases = [
        (long_name.as_str(), json!({}), "63 characters"),
        ("m-1", json!({ "sshSpec": null }), "spec.sshSpec"),
        ("m-1", json!({ "sshSpec": { "portAfterInstallImage": 70_000 } }), "spec.sshSpec"),
    ];
    for (name, spec, fault) in cases {
        let mut world = World::with_available_host();
        world.add_machine_with(name, spec);
        world.settle();

        world.machine(name).assert_not(READY, reason::INVALID_SPEC, &[fault]);
        assert_eq!(world.holder("h-1"), None);
    }
}
