use anyhow::Result;
use ironherd_sim::hetzner::ServerSpec;
use ironherd_sim::sandbox::{Kind, ROBOT_USER, free_address};
use serde_json::{Value, json};

use super::servers::Servers;
use super::{Doctor, add_fleet, add_template};
use crate::herd::sandbox;

#[tokio::test]
async fn each_host_is_tried_on_the_port_of_its_state() -> Result<()> {
    let sandbox = sandbox().await?;
    let hetzner = sandbox.hetzner();
    add_fleet(&sandbox).await?;
    hetzner.register(ROBOT_USER, ServerSpec::new(900_002))?;
    hetzner.add_server(ROBOT_USER, ServerSpec::new(900_003).powered_off())?;
    hetzner.add_server(ROBOT_USER, ServerSpec::new(900_004).without_ipv4())?;
    for number in 900_002..=900_005 {
        sandbox.create_host(&format!("zq-{number}"), number).await?;
    }
    // This server answers on the rescue system's SSH port, but not on the machine's.
    let (address, port) = (sandbox.add_server(900_006)?, free_address()?.port());
    let machine = json!({"spec": {"sshSpec": {"portAfterInstallImage": port}}});
    sandbox.create_machine("zq-worker", "zq").with(machine).await?;
    let claimed = json!({"spec": {"consumerRef": {"name": "zq-worker"}}});
    sandbox.create_host("zq-node", 900_006).with(claimed).await?;
    sandbox
        .patch_status(Kind::Host, "zq-node", json!({"provisioningState": "provisioned"}))
        .await?;
    sandbox.create_host("zq-odd", 900_007).await?;
    let odd = json!({"rescueBoot": {"stage": "zq", "resets": 0, "credentials": {}}});
    sandbox.patch_status(Kind::Host, "zq-odd", odd).await?;

    let doctor = Doctor::of(&sandbox);
    let report = doctor.report().await?;
    report.has("Objects", "failed", &["ObjectUnreadable"]);
    report.has(
        "Servers",
        "failed",
        &["ServerNotInAccount", "ServerWithoutAddress", "ObjectSkipped"],
    );
    report.has(
        "SshPorts",
        "failed",
        &["SshRefused", "SshNoGreeting", "SshNoAddress", "ObjectSkipped"],
    );
    report.has("InstallImages", "notChecked", &["InstallImageUnseen"]);
    assert_eq!(report.check("SshPorts")["passed"], 1);
    doctor.text().await?.exits(3).says(&format!("/zq-node: {address}:{port}")).says("Cure: ");
    Ok(())
}

#[tokio::test]
async fn what_the_templates_name_is_looked_up() -> Result<()> {
    let sandbox = sandbox().await?;
    add_fleet(&sandbox).await?;
    for (architecture, name) in [("arm", "zq-arm"), ("x86", "zq-twin"), ("x86", "zq-twin")] {
        sandbox.cloud().add_snapshot(architecture, &[("caph-image-name", name)]);
    }
    for (index, spec) in [
        json!({"type": "cax11", "imageName": "zq-arm"}),
        json!({"type": "cx23", "imageName": "zq-arm"}),
        json!({"type": "cx23", "imageName": "zq-twin"}),
        json!({"type": "cx23", "imageName": "zq-none", "sshKeys": [{"name": "zq-typo"}]}),
        json!({"type": "zq11", "imageName": "zq-arm"}),
    ]
    .into_iter()
    .enumerate()
    {
        add_template(&sandbox, &format!("zq-{index}"), spec).await?;
    }
    let zip = json!({"spec": {"installImage": {"image": {"path": "/zq.zip"}}}});
    sandbox.create_machine("zq-worker", "zq").with(zip).await?;

    let doctor = Doctor::of(&sandbox);
    let report = doctor.report().await?;
    report.has("Keys", "failed", &["KeyMissing"]).has(
        "ServerTypes",
        "failed",
        &["ServerTypeMissing"],
    );
    let problems = ["ImageArchitecture", "ImageAmbiguous", "ImageMissing", "ImageWithoutType"];
    report.has("CloudImages", "failed", &problems);
    report.has("InstallImages", "failed", &["InstallImageInvalid"]);
    assert_eq!(report.check("CloudImages")["passed"], 2);
    doctor.text().await?.says("/zq-1: \"zq-arm\" for x86").says("/zq-3: \"zq-typo\"");
    Ok(())
}

fn each(list: &mut Value, change: impl Fn(&mut serde_json::Map<String, Value>)) {
    list.as_array_mut().into_iter().flatten().filter_map(Value::as_object_mut).for_each(change);
}

#[tokio::test]
async fn a_reply_that_decodes_but_lacks_something_fails() -> Result<()> {
    let (sandbox, mut servers) = (sandbox().await?, Servers::default());
    add_fleet(&sandbox).await?;
    let robot = servers.rewrite(sandbox.hetzner().robot_url(), |path, reply| match path {
        "/server" => drop(reply[0]["server"].as_object_mut().unwrap().remove("server_name")),
        "/key" => *reply = json!({"zq": "zq"}),
        "/boot/900001/rescue/last" => reply["rescue"]["boot_time"] = json!("zq"),
        _ => {}
    });
    let robot_url = robot.await?;
    let cloud = servers.rewrite(sandbox.hetzner().cloud_url(), |_, reply| {
        let end = json!({"unavailable_after": "2999-01-01T00:00:00+00:00"});
        let offers = json!([{"name": "fsn1", "deprecation": end}]);
        each(&mut reply["servers"], |it| drop(it.remove("rescue_enabled")));
        each(&mut reply["images"], |it| drop(it.insert("deprecation".into(), end.clone())));
        each(&mut reply["server_types"], |it| drop(it.insert("locations".into(), offers.clone())));
    });
    let doctor = Doctor { robot_url, cloud_url: cloud.await?, ..Doctor::of(&sandbox) };

    let report = doctor.report().await?;
    report.has("RobotReplies", "failed", &["FieldMissing", "FieldUnreadable", "ReplyUnreadable"]);
    report.has("CloudReplies", "failed", &["FieldMissing"]).passes(&["RobotLogins", "SshPorts"]);
    report.has("ServerTypes", "warning", &["ServerTypeDeprecated"]);
    report.has("CloudImages", "warning", &["ImageDeprecated"]);
    let facts = |it: &Value| json!([it["request"], it["field"], it["found"]]);
    let all = report.findings("RobotReplies").chain(report.findings("CloudReplies"));
    let expected = json!([
        ["/key", null, null],
        ["/server", "server_name", "nothing"],
        ["/boot/{number}/rescue/last", "boot_time", "string"],
        ["/servers", "rescue_enabled", "nothing"],
    ]);
    assert_eq!(Value::from_iter(all.map(facts)), expected);
    Ok(())
}

#[tokio::test]
async fn a_large_fleet_costs_as_few_requests_as_a_small_one() -> Result<()> {
    let sandbox = sandbox().await?;
    add_fleet(&sandbox).await?;
    let doctor = Doctor::of(&sandbox);
    let requests = || (sandbox.hetzner().calls().len(), sandbox.cloud().requests().len());
    doctor.report().await?;
    assert_eq!(requests(), (5, 11));

    for number in 900_002..900_072 {
        sandbox.add_server(number)?;
        sandbox.create_host(&format!("zq-{number}"), number).await?;
        sandbox.cloud().add_server(&format!("zq-{number}"), &[])?;
    }
    for name in ["zq-a", "zq-b"] {
        sandbox.create_cluster(name).await?;
        sandbox.create_cloud_machine(name, name).await?;
    }
    let report = doctor.report().await?;
    report.passes(&["RobotReplies", "CloudReplies", "SshPorts"]);
    assert_eq!((&report.check("SshPorts")["passed"], requests()), (&json!(71), (10, 22)));
    Ok(())
}
