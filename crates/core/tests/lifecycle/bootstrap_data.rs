//! Formats of bootstrap data, and the installs that can deliver each.

use crate::prelude::*;
use crate::world::user::BOOTSTRAP_DATA;

const IGNITION: &str = r#"{"ignition": {"version": "3.4.0"}}"#;

fn spec(has_command: bool, has_ssh: bool) -> Value {
    let mut spec = json!({ "sshSpec": { "noSSHAfterInstallImage": !has_ssh } });
    if has_command {
        spec["installImage"] =
            json!({ "imageURLCommand": "flatcar", "image": { "url": "oci://example.com/a" } });
    }
    spec
}

fn with_data(spec: Value, data: &[(&str, &str)]) -> World {
    let mut world = World::with_available_host();
    world.add_machine_with("m-1", spec);
    world.set_secret("bootstrap", data);
    world.settle();
    world
}

#[test]
fn a_custom_installer_accepts_any_bootstrap_format() {
    for (value, format) in [(IGNITION, "ignition"), ("version: v1alpha1", "talos")] {
        let world = with_data(spec(true, false), &[("value", value), ("format", format)]);

        assert!(world.is_provisioned("m-1"), "{world}");
        assert_eq!(world.server(1).installs[0].request.bootstrap_data.expose(), value.as_bytes());
    }
}

#[test]
fn ignition_claims_no_host_where_cloud_init_is_needed() {
    let secrets: [&[_]; 3] = [
        &[("value", IGNITION), ("format", "ignition")],
        &[("value", IGNITION), ("format", "Ignition\n")],
        &[("value", IGNITION)],
    ];
    for (has_command, has_ssh) in [(false, true), (false, false), (true, true)] {
        for secret in secrets {
            let world = with_data(spec(has_command, has_ssh), secret);

            let words = ["imageURLCommand", "noSSHAfterInstallImage", "cloud-config"];
            world.machine("m-1").assert_not(READY, reason::SECRET_INVALID, &words);
            assert_eq!(world.holder("h-1"), None);
        }
    }
}

#[test]
fn a_machine_claims_its_host_once_it_has_data() {
    let mut world = with_data(json!({}), &[("format", "cloud-config")]);
    world.machine("m-1").assert_not(READY, reason::SECRET_KEY_MISSING, &["value"]);
    assert_eq!(world.holder("h-1"), None);

    world.set_secret("bootstrap", &[("value", BOOTSTRAP_DATA)]);
    world.settle();
    assert!(world.is_provisioned("m-1"));
}

#[test]
fn a_ready_node_proves_the_bootstrap_without_the_sentinel_file() {
    let mut world = World::with_available_host();
    world.start_nodes();
    world.server_mut(1).flaws.joins_without_sentinel = true;
    world.add_machine("m-1");
    world.run_for(minutes(3));

    assert!(world.is_provisioned("m-1"), "{world}");
}
