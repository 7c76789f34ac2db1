//! What a HetznerBareMetalMachineTemplate reports for scaling from zero.

use ironherd_api::machine::MachineTemplateWithStatus;
use ironherd_core::machine::template_step;

use crate::prelude::*;

/// A claimed host with few threads, one with little memory, an Arm host and one not yet inspected.
fn mixed_hosts() -> World {
    let mut world = World::with_cluster();
    for (server, arch, threads, memory) in
        [(1, "x86_64", 12, 125), (2, "x86_64", 32, 63), (3, "aarch64", 8, 31)]
    {
        world.add_pool([server]);
        let hardware = &mut world.server_mut(server).hardware;
        (hardware.cpu.arch, hardware.cpu.threads, hardware.ram_gb) = (arch.into(), threads, memory);
    }
    world.add_host("h-4", 4);
    world.add_machine_with(
        "m-1",
        json!({ "hostSelector": { "matchLabels": { label::THREADS: "12" } } }),
    );
    world.settle();
    world
}

fn status(world: &World, image: &str, labels: Value) -> Value {
    let partitions = json!([{ "mount": "/", "fileSystem": "ext4", "size": "9G" }]);
    let spec = json!({
        "installImage": { "image": { "path": format!("/{image}.tar.zst") }, "partitions": partitions },
        "hostSelector": { "matchLabels": labels },
    });
    let template = json!({
        "metadata": { "name": "pool", "namespace": "default" },
        "spec": { "template": { "spec": spec } },
        "status": { "capacity": { "cpu": "99" } },
    });
    let template: MachineTemplateWithStatus = serde_json::from_value(template).unwrap();
    json!(template_step(&template, &world.observe(), &world.settings, world.now).object.status)
}

#[test]
fn a_template_reports_the_least_of_all_hosts_that_match() {
    let world = mixed_hosts();
    for (image, labels, cpu, memory, architecture) in [
        ("Ubuntu-2404-amd64-base", json!({}), "12", "63Gi", json!("amd64")),
        ("Ubuntu-2404-amd64-base", json!({ label::RAM_GB: "128" }), "12", "125Gi", json!("amd64")),
        ("Ubuntu-2404-arm64-base", json!({}), "8", "31Gi", json!("arm64")),
        ("Ubuntu-2404", json!({}), "8", "31Gi", Value::Null),
    ] {
        let status = status(&world, image, labels);
        assert_eq!(status["capacity"], json!({ "cpu": cpu, "memory": memory }), "{image}");
        assert_eq!(status["nodeInfo"]["architecture"], architecture, "{image}");
    }
}

#[test]
fn with_no_host_a_template_reports_no_capacity_and_says_why() {
    let status = status(&mixed_hosts(), "Ubuntu-2404-amd64-base", json!({ "rack": "9" }));
    assert_eq!(status["capacity"], Value::Null);
    assert!(status["conditions"].to_string().contains(reason::NO_HOST_MATCHES), "{status}");
}
