//! Image sources, and that no field of a manifest can inject shell or installimage syntax.

use ironherd_api::remote::{Download, InstallRequest, Installer};

use crate::prelude::*;
use crate::world::Random;

fn ordered(world: &World, image: Value) -> World {
    let mut world = world.clone();
    world.add_machine_with("m-1", json!({ "installImage": image }));
    world.run_for(seconds(0));
    world
}

fn request(world: &World) -> &InstallRequest {
    &world.server(1).installs[0].request
}

#[test]
fn a_download_is_named_for_installimage_and_keeps_its_checksum() {
    let (url, digest) = ("https://example.com/a.tar.zst?signature=x.tgz", "ab".repeat(32));
    for checksum in [format!("sha256:{digest}"), format!(" {}  a.tar.zst\n", digest.to_uppercase())]
    {
        let image =
            json!({ "url": url, "name": "Ubuntu-2404-noble-amd64-own", "checksum": checksum });
        let world = ordered(&World::with_available_host(), json!({ "image": image }));

        let expected = Download::new(url.parse().unwrap(), Some(digest.parse().unwrap()));
        assert_eq!(request(&world).download, Some(expected));
        let path = world.server(1).installs[0].layout().image.as_str();
        assert_eq!(path, format!("{}/Ubuntu-2404-noble-amd64-own.tar.zst", Download::FOLDER));
    }
}

#[test]
fn an_image_is_found_where_caph_finds_it() {
    let world = World::with_available_host();
    let in_query = json!({ "url": "https://example.com/get?file=a.tar.xz", "name": "a-amd64-b" });
    let downloaded = ordered(&world, json!({ "image": in_query }));
    assert!(downloaded.server(1).installs[0].layout().image.as_str().ends_with("b.tar.xz"));

    let nameless = json!({ "url": "https://example.com/a.tgz", "path": "/a-amd64-b.tar" });
    assert_eq!(request(&ordered(&world, json!({ "image": nameless }))).download, None);
}

#[test]
fn a_name_gives_the_architecture_or_else_gets_that_of_the_server() {
    let mut arm = World::with_new_host();
    arm.server_mut(1).hardware.cpu.arch = "aarch64".into();
    arm.settle();
    let x86 = World::with_available_host();
    let saved_as = |world: &World, name: &str| {
        let image = json!({ "url": "https://example.com/a.tgz", "name": name });
        let world = ordered(world, json!({ "image": image }));
        let path = world.server(1).installs.first()?.layout().image.to_string();
        Some(path.strip_prefix(Download::FOLDER)?.to_owned())
    };
    for name in
        ["ubuntu-2404-noble-amd64-base", "a-1-64-b", "a-1-32-b", "a-1-i386-b", "a-arm64-64-b"]
    {
        assert_eq!(saved_as(&x86, name), Some(format!("/{name}.tgz")));
        assert_eq!(saved_as(&arm, name), None, "{name}");
    }
    assert_eq!(saved_as(&x86, "ubuntu-2404").unwrap(), "/ubuntu-2404-amd64-image.tgz");
    assert_eq!(saved_as(&arm, "ubuntu-2404").unwrap(), "/ubuntu-2404-arm64-image.tgz");
    assert_eq!(saved_as(&arm, "a-1-arm64").unwrap(), "/a-1-arm64-arm64-image.tgz");
    assert_eq!(saved_as(&x86, "a-1-arm64"), None);
    assert!(saved_as(&x86, &"a".repeat(200)).is_some());
    assert_eq!(saved_as(&x86, &"a-64-".repeat(41)), None);
}

#[test]
fn an_unavailable_registry_is_retried_and_a_refusal_retires_no_host() {
    let image =
        json!({ "image": { "url": "oci://example.com/os:v1", "name": "Debian-1215-x-amd64-y" } });
    let is_lookup = |it: &Effect| matches!(it, Effect::ResolveImage(_));
    let (mut away, mut refusing) = (World::with_available_host(), World::with_available_host());
    away.faults.refuse(is_lookup, Fault::Unavailable("no answer".into()));
    refusing.faults.refuse(is_lookup, Fault::Refused("404".into()));

    let mut world = ordered(&away, image.clone());
    world.faults.clear();
    world.settle();
    assert_eq!(
        request(&world).download.as_ref().unwrap().url.as_str(),
        "https://example.com/os:v1"
    );

    let mut world = ordered(&refusing, image);
    world.settle();
    world.machine("m-1").assert_not(READY, reason::INSTALL_FAILED, &["404"]);
    assert!(!world.is_retired("h-1") && world.server(1).installs.is_empty());
}

#[test]
fn an_image_command_installs_once_and_its_host_key_is_pinned_at_the_first_login() {
    let image =
        json!({ "imageURLCommand": "own.sh", "image": { "url": "file:///a" }, "partitions": [] });
    for mut world in ordered(&World::with_available_host(), image).at_every_crash() {
        world.settle();
        assert!(world.is_provisioned("m-1"), "{world}");
        assert!(world.status("h-1").installation.unwrap().host_key.is_some());
        assert_eq!(world.server(1).installs.len(), 1);
    }
}

#[test]
fn a_host_is_offered_only_if_the_sizes_fit_its_disks() {
    let mut pair = World::with_available_host();
    pair.set_hints("h-1", json!({ "raid": { "wwn": [OS_WWN, DATA_WWN] } }));
    // The smaller disk has 476 GiB.
    for (level, size, fits) in
        [(1, "470G", true), (1, "480G", false), (0, "940G", true), (0, "1T", false)]
    {
        let partitions = [["/boot", "1G"], ["/", size]]
            .map(|[mount, size]| json!({ "mount": mount, "fileSystem": "ext4", "size": size }));
        let world =
            ordered(&pair, json!({ "swraid": 1, "swraidLevel": level, "partitions": partitions }));
        assert_eq!(world.holder("h-1").is_some(), fits, "{level} {size}:\n{world}");
    }
}

/// Inserts special characters at a random position in each string field in turn.
#[test]
fn no_field_can_add_a_directive_or_reach_a_shell() {
    const SYNTAX: [&str; 14] = [
        "\nDRIVE2 /dev/sdb",
        "\r",
        " ",
        "\t",
        "$(id)",
        "`id`",
        ";",
        "|",
        "&",
        "\"",
        "'",
        "\\",
        "*",
        "\0",
    ];
    let with_layout = json!({
        "image": {
            "url": "https://example.com/a.tgz",
            "name": "Debian-1215-amd64-x",
            "checksum": "a".repeat(64),
        },
        "partitions": [
            { "mount": "/boot", "fileSystem": "ext4", "size": "1G" },
            { "mount": "btrfs.1", "fileSystem": "btrfs", "size": "9G" },
            { "mount": "lvm", "fileSystem": "vg0", "size": "all" },
        ],
        "logicalVolumeDefinitions": [{
            "vg": "vg0",
            "name": "a",
            "mount": "/a",
            "filesystem": "xfs",
            "size": "all",
        }],
        "btrfsDefinitions": [{ "volume": "btrfs.1", "subvolume": "@", "mount": "/" }],
    });
    let with_command = json!({
        "imageURLCommand": "own",
        "deviceStringType": "wwn",
        "image": { "url": "oci://a/b" },
    });
    let world = World::with_available_host();
    let (mut random, mut accepted, mut refused) = (Random::seeded(5), 0, 0);
    for valid in
        [with_layout, with_command, json!({ "image": { "path": "/a/Debian-1215-amd64-x.tar" } })]
    {
        assert_eq!(ordered(&world, valid.clone()).server(1).installs.len(), 1);
        for (pointer, syntax) in
            text_fields(&valid, "").iter().flat_map(|it| SYNTAX.map(|syntax| (it, syntax)))
        {
            let mut image = valid.clone();
            let Some(Value::String(text)) = image.pointer_mut(pointer) else { unreachable!() };
            text.insert_str(random.below(text.len() + 1), syntax);
            let world = ordered(&world, image);
            match world.server(1).installs.first() {
                Some(install) => {
                    assert_inert(&install.request);
                    accepted += 1;
                }
                None => {
                    world.machine("m-1").assert_not(
                        READY,
                        reason::INVALID_SPEC,
                        &["spec.installImage."],
                    );
                    refused += 1;
                }
            }
        }
    }
    assert!(accepted > 10 && refused > 200, "{accepted} accepted, {refused} refused");
}

fn text_fields(value: &Value, pointer: &str) -> Vec<String> {
    let below = |(key, inner): (String, &Value)| text_fields(inner, &format!("{pointer}/{key}"));
    match value {
        Value::Object(map) => {
            map.iter().map(|(key, it)| (key.clone(), it)).flat_map(below).collect()
        }
        Value::Array(all) => {
            all.iter().zip(0..).map(|(it, n)| (n.to_string(), it)).flat_map(below).collect()
        }
        _ => vec![pointer.into()],
    }
}

/// Asserts that no value can inject syntax. Words are passed to a shell unquoted, and a URL is
/// written inside quotes and on a line of its own.
fn assert_inert(request: &InstallRequest) {
    let mut urls = Vec::from_iter(request.download.as_ref().map(|download| &download.url));
    let mut words = Vec::from_iter(request.download.as_ref().and_then(|it| it.sha256.as_ref()));
    match &request.installer {
        Installer::Installimage(layout) => {
            let parts = layout.partitions.iter().chain(layout.volumes.iter().map(|it| &it.content));
            words.extend(parts.flat_map(|it| [&it.mount, &it.file_system, &it.size]));
            words.extend(layout.volumes.iter().flat_map(|it| [&it.group, &it.name]));
            words.extend(layout.subvolumes.iter().flat_map(|it| [&it.volume, &it.name, &it.mount]));
            words.push(&layout.image);
        }
        Installer::Command(command) => {
            words.push(&command.name);
            urls.push(&command.url);
        }
        other => panic!("{other:?}"),
    }
    for word in words.iter().map(|word| word.as_str()) {
        assert!(word.chars().all(|c| c.is_ascii_alphanumeric() || "./_-@".contains(c)), "{word:?}");
    }
    for url in urls.iter().map(|url| url.as_str()) {
        assert!(!url.contains(|c: char| c <= ' ' || "\"\\".contains(c)), "{url:?}");
    }
}

#[test]
fn an_ubuntu_is_saved_with_the_version_that_gets_it_a_network() {
    for (name, saved_as) in [
        ("ubuntu-22.04", "/ubuntu-2204-amd64-image.tgz"),
        ("Ubuntu-24.04.3-amd64-k8s", "/Ubuntu-2404-amd64-k8s.tgz"),
        ("ubuntu-noble", "/Ubuntu-2404-ubuntu-noble-amd64-image.tgz"),
        ("ubuntu", "/Ubuntu-2404-ubuntu-amd64-image.tgz"),
    ] {
        let image = json!({ "url": "https://example.com/a.tgz", "name": name });
        let world = ordered(&World::with_available_host(), json!({ "image": image }));
        assert!(world.server(1).installs[0].layout().image.as_str().ends_with(saved_as), "{name}");
    }
}
