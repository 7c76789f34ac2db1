//! Capacity for scaling from zero.

use super::prelude::*;

fn with_template(type_: &str, owner: &str) -> World {
    let mut world = World::with_cluster();
    world.set_token(TOKEN);
    let owner = json!({
        "apiVersion": "cluster.x-k8s.io/v1beta2",
        "kind": owner,
        "name": "prod",
        "uid": "1",
    });
    let spec = json!({ "template": { "spec": { "type": type_ } } });
    world.create::<CloudTemplate>(
        "pool",
        json!({ "metadata": { "ownerReferences": [owner] }, "spec": spec }),
    );
    world.sync();
    world
}

#[test]
fn a_template_reports_capacity_and_architecture_and_then_is_idle() {
    for (type_, cpu, memory, architecture) in
        [("cx23", "2", "4G", "amd64"), ("cax21", "4", "8G", "arm64")]
    {
        let mut world = with_template(type_, "Cluster");

        let status = json!(world.get::<CloudTemplate>("pool").status);
        assert_eq!(status["capacity"], json!({ "cpu": cpu, "memory": memory }));
        assert_eq!(
            status["nodeInfo"],
            json!({ "architecture": architecture, "operatingSystem": "linux" })
        );
        world.assert_at_rest();
    }
}

#[test]
fn an_unknown_type_is_named_until_it_is_corrected() {
    let mut world = with_template("cx0", "Cluster");
    world.get::<CloudTemplate>("pool").assert_not(READY, reason::NOT_IN_PROJECT, &["cx0"]);
    assert_eq!(world.warnings("pool"), [reason::NOT_IN_PROJECT]);

    for (type_, cpu) in [("cx23", "2"), ("cax21", "4")] {
        let spec = json!({ "template": { "spec": { "type": type_ } } });
        world.patch::<CloudTemplate>("pool", json!({ "spec": spec }));
        world.settle();
        assert_eq!(json!(world.get::<CloudTemplate>("pool").status)["capacity"]["cpu"], cpu);
    }
}

#[test]
fn a_template_of_a_cluster_class_causes_no_api_call() {
    let world = with_template("cx23", "ClusterClass");

    assert_eq!(json!(world.get::<CloudTemplate>("pool").status)["ownerType"], "ClusterClass");
    assert_eq!(world.journal.effects, []);
}
