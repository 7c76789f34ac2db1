//! How a machine's partitions, LVM, btrfs and RAID settings are validated and passed to
//! installimage.

use ironherd_api::hardware::Firmware;

use crate::prelude::*;

fn partitions(rows: &[[&str; 3]]) -> Value {
    let partition =
        |[mount, fs, size]: &[&str; 3]| json!({ "mount": mount, "fileSystem": fs, "size": size });
    json!({ "partitions": rows.iter().map(partition).collect::<Vec<_>>() })
}

/// A layout with `/boot` and the partitions in `rows`. Each of `volumes` is a logical volume's
/// group, mount, file system and size. Each of `subvolumes` is a btrfs volume and a mount.
fn stacked(rows: &[[&str; 3]], volumes: &[[&str; 4]], subvolumes: &[[&str; 2]]) -> Value {
    let mut image = partitions(&[&[["/boot", "ext4", "1G"]], rows].concat());
    let volume = |([vg, mount, fs, size], n): (&[&str; 4], u8)| {
        json!({
            "vg": vg,
            "name": format!("lv{n}"),
            "mount": mount,
            "filesystem": fs,
            "size": size,
        })
    };
    let subvolume = |([volume, mount], n): (&[&str; 2], u8)| {
        json!({
            "volume": volume,
            "subvolume": format!("@{n}"),
            "mount": mount,
        })
    };
    image["logicalVolumeDefinitions"] = volumes.iter().zip(0..).map(volume).collect();
    image["btrfsDefinitions"] = subvolumes.iter().zip(0..).map(subvolume).collect();
    image
}

fn with_uefi() -> World {
    let mut world = World::with_new_host();
    world.server_mut(1).hardware.firmware = Firmware::Uefi;
    world.settle();
    world
}

/// A host whose RAID hints name `count` disks of 476 GiB.
fn with_disks(count: usize) -> World {
    let mut world = World::with_new_host();
    let wwns: Vec<_> = (1..=count).map(|n| format!("eui.00aa00000000000{n}")).collect();
    let numbered =
        |(n, wwn): (usize, &String)| disk(&format!("nvme{n}n1"), wwn, &format!("S{n}"), 512);
    world.server_mut(1).hardware.storage = wwns.iter().enumerate().map(numbered).collect();
    world.set_hints("h-1", json!({ "raid": { "wwn": wwns } }));
    world.settle();
    world
}

fn raid(level: u8, root: &str) -> Value {
    let mut image = stacked(&[["/", "ext4", root]], &[], &[]);
    (image["swraid"], image["swraidLevel"]) = (1.into(), level.into());
    image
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
fn values_are_normalized_for_installimage() {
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
    let world = with_uefi();

    let added = install(&world, partitions(&[["/", "ext4", "all"]]));
    assert_eq!(installed_partitions(&added), ["/boot/efi esp 512M", "/ ext4 all"]);
    let given = install(&world, partitions(&[["/boot/efi", "esp", "1G"], ["/", "ext4", "all"]]));
    assert_eq!(installed_partitions(&given), ["/boot/efi esp 1G", "/ ext4 all"]);
}

#[test]
fn a_layout_with_no_place_for_an_efi_partition_goes_to_bios_servers_only() {
    let root_third =
        |size| partitions(&[["swap", "swap", "4G"], ["/var", "xfs", "9G"], ["/", "ext4", size]]);
    let taken = partitions(&[["/boot/efi", "ext4", "1G"], ["/", "ext4", "all"]]);
    for image in [root_third("all"), taken] {
        let world = install(&with_uefi(), image.clone());
        world.machine("m-1").assert_not(READY, reason::NO_HOST_AVAILABLE, &["with UEFI"]);
        assert_eq!(install(&World::with_available_host(), image).server(1).installs.len(), 1);
    }
    let world = install(&with_uefi(), root_third("9G"));
    assert_eq!(installed_partitions(&world)[2..], ["/ ext4 9G", "/boot/efi esp 512M"]);
}

#[test]
fn what_installimage_would_refuse_after_the_wipe_claims_no_host() {
    const ROOT: [&str; 3] = ["/", "ext4", "9G"];
    const GROUP: [&str; 3] = ["lvm", "vg0", "9G"];
    const BTRFS: [&str; 3] = ["btrfs.1", "btrfs", "9G"];
    let groups = |a, b| {
        let volumes = [[a, "/", "xfs", "all"], [b, "/a", "xfs", "all"]];
        stacked(&[["lvm", a, "9G"], ["lvm", b, "9G"]], &volumes, &[])
    };
    let cases = [
        (partitions(&[["/boot/efi", "esp", "255M"], ROOT]), "256M or more"),
        (partitions(&[ROOT, ["/boot/efi", "esp", "all"]]), "a fixed size"),
        (partitions(&[["/efi", "esp", "1G"], ROOT]), "at /boot/efi only"),
        (partitions(&[["/boot", "ext4", "199M"], ROOT]), "/boot 200M"),
        (partitions(&[["/", "ext4", "1499M"]]), "/ 1500M"),
        (partitions(&[ROOT, ["/a", "none", "1G"]]), "the mount none"),
        (partitions(&[ROOT, ["btrfs.", "btrfs", "1G"]]), "partitions[1].mount"),
        (stacked(&[GROUP], &[["vg0", "/", "ext4", "1G"]], &[]), "/ 1500M"),
        (stacked(&[ROOT, GROUP], &[["vg0", "/boot/efi", "esp", "1G"]], &[]), "outside LVM"),
        (stacked(&[ROOT, GROUP], &[["vg0", "btrfs.1", "btrfs", "1G"]], &[]), "outside LVM"),
        (stacked(&[ROOT, GROUP], &[["vg0", "swap", "swap", "1G"]; 2], &[]), "twice"),
        (stacked(&[ROOT, BTRFS], &[], &[]), "each volume in btrfsDefinitions"),
        (stacked(&[BTRFS], &[], &[["btrfs.1", "/"], ["btrfs.2", "/a"]]), "each volume in"),
        (stacked(&[ROOT, BTRFS], &[], &[["btrfs.1", "srv"]]), "absolute path"),
        (stacked(&[BTRFS, BTRFS], &[], &[["btrfs.1", "/"]]), "twice"),
        (stacked(&[["btrfs.1", "ext4", "9G"]], &[], &[["btrfs.1", "/"]]), "file system btrfs"),
        (groups("vg01", "vg0"), "whose name contains"),
        (groups("vg-0", "vg.0"), "whose name contains"),
    ];
    let world = World::with_available_host();
    for (image, fault) in cases {
        let world = install(&world, image);
        world.machine("m-1").assert_not(READY, reason::INVALID_SPEC, &[fault]);
        assert_eq!(world.holder("h-1"), None);
    }

    let least = [["/boot/efi", "esp", "256M"], ["/boot", "ext4", "200M"], ["/", "ext4", "1500M"]];
    let spare = [ROOT, ["swap", "swap", "1G"], ["swap", "swap", "1G"], ["none", "none", "1G"]];
    let spanning = stacked(&[GROUP, GROUP], &[["vg0", "/", "xfs", "all"]], &[]);
    for image in [partitions(&least), partitions(&spare), spanning, groups("vg0", "vg01")] {
        assert_eq!(install(&world, image.clone()).server(1).installs.len(), 1, "{image}");
    }
}

#[test]
fn each_raid_level_offers_the_space_of_its_data_disks() {
    for (level, count, fitting, too_large) in [
        (5, 3, "940G", "960G"),
        (5, 4, "1420G", "1440G"),
        (6, 4, "940G", "960G"),
        (10, 2, "470G", "480G"),
        (10, 4, "940G", "960G"),
    ] {
        let host = with_disks(count);
        let world = install(&host, raid(level, fitting));
        let installed = &world.server(1).installs[0];
        assert_eq!((installed.layout().raid_level, installed.erased.len()), (Some(level), count));

        let machine = install(&host, raid(level, too_large)).machine("m-1");
        machine.assert_not(READY, reason::NO_HOST_AVAILABLE, &["too small"]);
    }
    let machine = install(&with_disks(3), raid(6, "9G")).machine("m-1");
    machine.assert_not(READY, reason::NO_HOST_AVAILABLE, &["do not suit swraid"]);
}

#[test]
fn a_striped_root_needs_its_least_size_on_each_disk() {
    let pair = with_disks(2);
    let machine = install(&pair, raid(0, "2G")).machine("m-1");
    machine.assert_not(READY, reason::NO_HOST_AVAILABLE, &["less than 1500M"]);
    for image in [raid(0, "3000M"), raid(1, "2G")] {
        assert_eq!(install(&pair, image).server(1).installs.len(), 1);
    }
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
        (path("/Debian-12-amd64-base.qcow2"), INVALID_SPEC, "image.path must end in"),
        (path("/a-amd64-b/Debian-12-amd64.tar"), INVALID_SPEC, "image.path must have -amd64-"),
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
        (
            json!({ "image": { "url": "https://example.com/a.tgz", "path": null } }),
            INVALID_SPEC,
            "image.name",
        ),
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

#[test]
fn an_unsupported_file_system_or_an_overfull_volume_group_is_refused_before_the_wipe() {
    let on = |world: &World, name: &str, mut image: Value| {
        image["image"] = json!({ "path": format!("/images/{name}-amd64-base.tar.gz") });
        install(world, image).server(1).installs.len() == 1
    };
    let (bios, uefi) = (World::with_available_host(), with_uefi());
    let root = |file_system| partitions(&[["/", file_system, "all"]]);
    for (name, file_system, is_installed) in [
        ("Rocky-95", "btrfs", false),
        ("Rocky-95", "xfs", true),
        ("Ubuntu-2004", "xfs", false),
        ("Ubuntu-latest", "xfs", true),
        ("Debian-1013", "xfs", false),
        ("Debian-1215", "xfs", true),
        ("debian-12.5", "xfs", true),
        ("debian-bookworm", "xfs", false),
        ("Debian-bookworm-latest", "xfs", false),
    ] {
        assert_eq!(on(&bios, name, root(file_system)), is_installed, "{name} {file_system}");
    }
    assert!(on(&bios, "Alma-810", root("ext4")) && on(&uefi, "Alma-810", root("ext4")));
    for (size, fits) in [("4G", true), ("6G", false)] {
        let volumes = [["vg0", "/", "ext4", "5G"], ["vg0", "/var", "ext4", size]];
        assert_eq!(
            on(&bios, "Debian-1215", stacked(&[["lvm", "vg0", "10G"]], &volumes, &[])),
            fits
        );
    }
}

#[test]
fn a_symlinked_stock_image_is_validated_as_the_release_that_it_points_to() {
    let world = with_uefi();
    for (name, takes_xfs) in [
        ("Ubuntu-noble-latest", true),
        ("Ubuntu-resolute-latest", true),
        ("Ubuntu-2404-latest", true),
        ("Ubuntu-focal-latest", false),
        ("Ubuntu-2004-focal", false),
        ("Debian-bookworm-latest", true),
        ("Debian-12-latest", true),
        ("Debian-stable", true),
        ("Debian-buster-latest", false),
        ("Debian-106-buster", false),
        ("Rocky-8-latest", true),
    ] {
        for folder in ["/root/.oldroot/nfs/install/../images", "/root/images"] {
            let mut image = partitions(&[["/", "xfs", "all"]]);
            image["image"] = json!({ "path": format!("{folder}/{name}-amd64-base.tar.gz") });
            assert_eq!(install(&world, image).holder("h-1").is_some(), takes_xfs, "{name}");
        }
    }
}
