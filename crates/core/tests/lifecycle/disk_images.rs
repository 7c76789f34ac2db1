//! `image.format: raw`: what is refused, what is sent, and when the first boot is over.

use ironherd_api::remote::{CloudInit, InstallRequest, Installer};

use crate::prelude::*;

const URL: &str = "https://example.com/os.raw.xz?signature=a";
const IGNITION: &str = r#"{"ignition": {"version": "2.3.0"}}"#;

fn digest() -> String {
    "0".repeat(64)
}

/// `m-1` asks for a whole-disk image. `patch` is merged into its spec.
fn with_machine(patch: Value) -> World {
    let mut world = World::with_available_host();
    world.server_mut(1).resets.clear();
    let image = json!({ "format": "raw", "path": null, "url": URL, "checksum": digest() });
    world
        .add_machine_with("m-1", json!({ "installImage": { "image": image, "partitions": null } }));
    world.patch::<BareMetalMachine>("m-1", json!({ "spec": patch }));
    world
}

fn image(patch: Value) -> Value {
    json!({ "installImage": { "image": patch } })
}

fn without_ssh(port: u16) -> World {
    with_machine(
        json!({ "sshSpec": { "noSSHAfterInstallImage": true, "portAfterInstallImage": port } }),
    )
}

fn ignition_of(request: &InstallRequest) -> Option<&str> {
    let Installer::DiskImage(image) = &request.installer else { panic!("{request:?}") };
    image.ignition.as_ref().map(|it| it.as_str())
}

#[test]
fn an_image_from_a_url_or_a_registry_is_installed_once_with_its_digest_whenever_the_operator_crashes()
 {
    let by_digest = format!("oci://example.com/os@sha256:{}", "1".repeat(64));
    for patch in [json!({ "format": " RAW" }), json!({ "url": by_digest, "checksum": null })] {
        for mut world in with_machine(image(patch)).at_every_crash() {
            world.settle();
            let [install] = &world.server(1).installs[..] else { panic!("{world}") };
            let download = install.request.download.as_ref().unwrap();
            assert!(download.url.as_str().starts_with("https://"));
            assert_eq!(download.sha256.as_ref().unwrap().as_str(), digest());
            assert_eq!(
                (ignition_of(&install.request), &install.erased[..]),
                (None, &["OS01".into()][..])
            );
            assert!(
                world.is_provisioned("m-1")
                    && world.status("h-1").installation.unwrap().host_key.is_some()
            );
        }
    }
}

#[test]
fn a_spec_that_cannot_work_claims_no_host() {
    let partitions = json!([{ "mount": "/", "fileSystem": "ext4", "size": "all" }]);
    for (patch, words) in [
        (image(json!({ "checksum": null })), "image.checksum is needed"),
        (
            image(json!({ "checksum": null, "url": "oci://example.com/os:v1" })),
            "image.checksum is needed",
        ),
        (image(json!({ "checksum": "md5:0f" })), "64 hex digits"),
        (image(json!({ "url": null })), "image.url must start with"),
        (image(json!({ "url": "https://example.com/os.QCOW2.xz?a=b" })), "qemu-img convert"),
        (image(json!({ "format": "qcow2" })), "qemu-img convert"),
        (json!({ "installImage": { "swraid": 1 } }), "swraid does not go with"),
        (json!({ "installImage": { "partitions": partitions } }), "partitions does not go with"),
        (json!({ "installImage": { "postInstallScript": "true" } }), "postInstallScript does not"),
    ] {
        let mut world = with_machine(patch);
        world.settle();
        world.machine("m-1").assert_not(READY, reason::INVALID_SPEC, &[words]);
        assert_eq!(world.holder("h-1"), None);
    }
}

#[test]
fn a_host_with_raid_hints_or_of_another_architecture_is_not_claimed() {
    let mut arm = with_machine(image(json!({ "url": "https://example.com/amd64/os-arm64.raw" })));
    arm.settle();
    arm.machine("m-1").assert_not(READY, reason::NO_HOST_AVAILABLE, &["another architecture"]);

    let mut raid = with_machine(json!({}));
    raid.set_hints("h-1", json!({ "raid": { "wwn": [OS_WWN, DATA_WWN] } }));
    raid.settle();
    raid.machine("m-1").assert_not(READY, reason::NO_HOST_AVAILABLE, &["hints for RAID"]);
}

#[test]
fn bootstrap_data_for_neither_cloud_init_nor_a_known_ignition_claims_no_host() {
    for (data, words) in [
        ("version: v1alpha1\nmachine: {}", "imageURLCommand"),
        (r#"{"ignition": {"version": "3.3.0\", \"a"}}"#, "version 2 or 3"),
    ] {
        let mut world = with_machine(json!({}));
        world.set_secret("bootstrap", &[("value", data)]);
        world.settle();
        world.machine("m-1").assert_not(READY, reason::SECRET_INVALID, &[words]);
        assert_eq!(world.holder("h-1"), None);
    }
}

#[test]
fn without_cloud_init_the_first_boot_ends_with_the_success_file_or_fails_at_its_deadline() {
    let mut world = with_machine(json!({}));
    world.set_secret("bootstrap", &[("value", IGNITION), ("format", "ignition")]);
    world.server_mut(1).flaws.cloud_init = Some((CloudInit::Absent, false));
    world.run_for(minutes(10));
    let request = &world.server(1).installs[0].request;
    assert_eq!(
        (ignition_of(request), &request.bootstrap_data.expose()[..]),
        (Some("2.3.0"), IGNITION.as_bytes())
    );
    assert!(!world.is_provisioned("m-1"));

    let mut late = world.clone();
    late.run_until(|world| world.status("h-1").failure.is_some());
    late.host("h-1").assert_not(READY, reason::FIRST_BOOT_FAILED, &["bootstrap-success.complete"]);
    world.server_mut(1).flaws.cloud_init = Some((CloudInit::Absent, true));
    world.settle();
    assert!(world.is_provisioned("m-1") && world.server(1).resets.is_empty());
}

#[test]
fn without_ssh_the_first_boot_ends_when_the_rescue_system_has_gone_and_the_port_answers() {
    for (port, has_sshd) in [(22, true), (10250, false)] {
        let mut start = without_ssh(port);
        start.server_mut(1).flaws.closes_ssh_port = !has_sshd;
        start.server_mut(1).boot_time = minutes(3);
        let began = start.now;
        for mut world in start.at_every_crash() {
            world.run_until(|world| world.is_provisioned("m-1"));
            assert!(world.now > began + minutes(3) && !world.server(1).is_in_rescue(), "\n{world}");
            world.settle();
            assert_eq!((world.server(1).resets.len(), world.kept_keys()), (0, vec![]), "\n{world}");
        }
    }
}

#[test]
fn the_rescue_systems_own_port_does_not_count_and_a_closed_port_fails_the_first_boot() {
    let mut world = without_ssh(22);
    world.server_mut(1).flaws.stays_in_rescue = true;
    world.run_for(minutes(8));
    world.host("h-1").assert_not(READY, reason::BOOTING_SYSTEM, &["rescue system still answers"]);
    world.settle();
    assert!(world.is_provisioned("m-1") && world.server(1).resets.len() == 1, "\n{world}");

    let mut world = without_ssh(50000);
    world.run_until(|world| world.status("h-1").failure.is_some());
    world.host("h-1").assert_not(READY, reason::FIRST_BOOT_FAILED, &["port 50000 does not answer"]);
}

#[test]
fn a_ready_node_is_not_reset_because_a_firewall_hides_its_port() {
    let mut world = without_ssh(50000);
    world.start_nodes();
    world.server_mut(1).flaws.closes_ssh_port = true;
    world.run_for(minutes(15));
    assert!(world.is_provisioned("m-1") && world.server(1).resets.is_empty(), "\n{world}");
}

#[test]
fn a_reboot_a_remediation_and_a_release_need_no_ssh() {
    let mut world = without_ssh(10250);
    world.server_mut(1).flaws.closes_ssh_port = true;
    world.start_nodes();
    world.add_health_check(reboot_up_to(1, json!({})));
    world.run_for(minutes(5));
    world.journal.effects.clear();

    world.annotate::<Host>("h-1", annotation::REBOOT, Some(""));
    world.run_for(minutes(15));
    assert!(!world.host("h-1").annotations().contains_key(annotation::REBOOT));
    world.break_node("m-1", NodeFault::KubeletSilent, FixedBy::Reboot);
    world.run_for(minutes(30));
    assert!(world.is_provisioned("m-1") && world.server(1).resets.len() == 2, "\n{world}");
    assert!(!world.journal.effects.iter().any(|it| matches!(it, Effect::Ssh(_))));
    world.delete_machine("m-1");
    world.run_for(minutes(5));
    world.assert_state("h-1", State::Available);
}

#[test]
fn a_cloud_machine_writes_its_image_url_with_no_command() {
    let mut world = World::with_cloud_cluster(json!({}));
    world.add_cloud_machine("c-1", json!({ "imageName": null, "imageURL": URL }));
    world.sync();
    world.get::<CloudMachine>("c-1").assert_not(
        READY,
        reason::INVALID_SPEC,
        &["imageChecksum is needed"],
    );
    assert!(world.project.servers.is_empty());

    let spec =
        json!({ "imageName": null, "imageURL": "oci://example.com/os", "imageChecksum": digest() });
    world.set_secret("bootstrap", &[("value", IGNITION)]);
    world.add_cloud_machine("c-2", spec);
    world.sync();
    let id = world.cloud_id("c-2").unwrap();
    let request = &world.server(id as u32).installs[0].request;
    assert_eq!((request.id.to_string(), ignition_of(request)), (id.to_string(), Some("2.3.0")));
    assert!(matches!(&request.installer, Installer::DiskImage(image) if image.has_dhcp));
    assert_eq!(request.download.as_ref().unwrap().url.as_str(), "https://example.com/os");
}
