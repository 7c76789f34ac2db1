use anyhow::Result;
use ironherd_api::names::{annotation, label};
use ironherd_sim::hetzner::{Disk, DiskHealth, ResetType, Running, ServerSpec};
use ironherd_sim::sandbox::{Kind, ROBOT_USER};
use serde_json::json;

use crate::scene::{self, CLUSTER, HOST, SERVER, builder, keys_in_robot, warnings};

#[tokio::test]
async fn a_bare_server_id_becomes_an_available_host_with_one_reset() -> Result<()> {
    let sandbox = builder().start().await?;
    let disks = [Disk::nvme(SERVER, 0), Disk::sata(SERVER, 1).health(DiskHealth::Failing)];
    let spec = ServerSpec::new(SERVER).uefi().disks(disks.clone()).blank_wwns_for(2);
    sandbox.hetzner().add_server(ROBOT_USER, spec)?;
    sandbox.create_host(HOST, SERVER).await?;
    sandbox.wait_for_reason(Kind::Host, HOST, "ClusterAssociated", "NoCluster").await?;
    sandbox.wait_until("it has warned", |seen| !seen.events(Kind::Host, HOST).is_empty()).await?;
    scene::restart(&sandbox, 1, 0).await?;

    sandbox.create_cluster(CLUSTER).await?;
    let host = sandbox.wait_for_state(HOST, "invalid").await?;
    assert_eq!(host.label(label::INSPECTED_VIA_CLUSTER), Some(CLUSTER));
    let hardware = &host["status"]["hardwareDetails"];
    assert_eq!(hardware["firmware"], "UEFI");
    assert_eq!(hardware["storage"][0]["wwn"], json!(disks[0].wwn));
    assert_eq!(hardware["storage"][1]["health"], "Failed");
    assert!(keys_in_robot(&sandbox).is_empty());

    // Run the command from the condition's message unchanged, with the real kubectl.
    let advice = host.condition("RootDeviceHintsValidated").message;
    let command = shlex::split(advice.split_once(": kubectl ").unwrap().1).unwrap();
    sandbox.control_plane().kubectl(command).await?;
    sandbox.wait_for_state(HOST, "available").await?;
    assert_eq!(sandbox.hetzner().server(SERVER).resets, [ResetType::Sw]);
    assert_eq!(warnings(&sandbox, Kind::Host, HOST).await?, ["NoCluster", "HintsMissing"]);

    let table = sandbox.kubectl(&["get", "hbmh"]).await?;
    assert!(table.contains("STATE") && table.contains("available"), "{table}");
    Ok(())
}

#[tokio::test]
async fn the_cluster_whose_account_has_the_server_inspects_it() -> Result<()> {
    let sandbox = scene::with_cluster(builder()).await?;
    sandbox.hetzner().add_account("#ws+other", "other-password");
    sandbox.create_cluster("other").with_login("#ws+other", "other-password").await?;
    sandbox.hetzner().add_server("#ws+other", ServerSpec::new(202))?;
    for (host, server, cluster) in [(HOST, SERVER, CLUSTER), ("rack-2", 202, "other")] {
        sandbox.create_host(host, server).await?;
        let host = sandbox.wait_for_state(host, "invalid").await?;
        assert_eq!(host.label(label::INSPECTED_VIA_CLUSTER), Some(cluster));
    }

    sandbox.create_host("typo", 999).await?;
    sandbox.wait_for_reason(Kind::Host, "typo", "ClusterAssociated", "ServerNotFound").await?;
    Ok(())
}

#[tokio::test]
async fn the_temporary_key_survives_a_restart() -> Result<()> {
    let sandbox = scene::with_cluster(builder()).await?;
    let reset = sandbox.hetzner().hold_next_reply("POST", "/reset");
    sandbox.create_host(HOST, SERVER).await?;
    reset.reached().await;
    assert_eq!(keys_in_robot(&sandbox).len(), 1);
    sandbox.operator().restart()?;

    sandbox.wait_for_state(HOST, "invalid").await?;
    assert_eq!(sandbox.hetzner().server(SERVER).resets.len(), 1);
    assert!(keys_in_robot(&sandbox).is_empty());
    let secret = sandbox.get(Kind::Secret, &format!("{HOST}-rescue-{SERVER}")).await?;
    assert_eq!(secret.text("/metadata/ownerReferences/0/name"), HOST);
    Ok(())
}

#[tokio::test]
async fn lost_replies_cause_no_second_key_and_no_second_reset() -> Result<()> {
    let sandbox = scene::with_cluster(builder().flag("--poll-interval=50ms")).await?;
    for (method, path) in
        [("POST", "/key"), ("POST", "/boot"), ("POST", "/reset"), ("DELETE", "/key")]
    {
        sandbox.hetzner().lose_next_reply(method, path);
    }
    sandbox.create_host(HOST, SERVER).await?;
    sandbox.wait_for_state(HOST, "invalid").await?;
    assert_eq!(sandbox.hetzner().server(SERVER).resets.len(), 1);
    assert!(keys_in_robot(&sandbox).is_empty());
    Ok(())
}

#[tokio::test]
async fn deleting_a_host_with_its_cluster_and_secret_leaks_no_key() -> Result<()> {
    let sandbox = scene::with_cluster(builder()).await?;
    sandbox.hetzner().change(SERVER, ServerSpec::ignores_rescue);
    sandbox.create_host(HOST, SERVER).await?;
    let is_reset = |_: &_| !sandbox.hetzner().server(SERVER).resets.is_empty();
    sandbox.wait_until("the server is reset", is_reset).await?;

    sandbox.delete(Kind::Secret, "prod-robot").await?;
    sandbox.delete(Kind::Cluster, CLUSTER).await?;
    sandbox.delete(Kind::Host, HOST).await?;
    sandbox.wait_until_gone(Kind::Host, HOST).await?;
    assert!(keys_in_robot(&sandbox).is_empty());
    assert!(!sandbox.hetzner().server(SERVER).rescue_armed);
    assert!(!sandbox.get(Kind::Secret, &format!("{HOST}-rescue-{SERVER}")).await?.exists());
    Ok(())
}

#[tokio::test]
async fn a_host_that_must_leave_its_key_behind_warns_of_it() -> Result<()> {
    let sandbox = scene::with_cluster(builder().flag("--release-timeout=1s")).await?;
    sandbox.hetzner().change(SERVER, ServerSpec::never_boots);
    sandbox.create_host(HOST, SERVER).await?;
    let is_reset = |_: &_| !sandbox.hetzner().server(SERVER).resets.is_empty();
    sandbox.wait_until("the server is reset", is_reset).await?;

    sandbox.hetzner().fail_next("DELETE", "/key", usize::MAX, 503);
    sandbox.kubectl(&["delete", "hbmh", HOST, "--timeout=90s"]).await?;
    assert!(warnings(&sandbox, Kind::Host, HOST).await?.contains(&"KeyLeftInRobot".into()));
    assert_eq!(keys_in_robot(&sandbox).len(), 1);
    Ok(())
}

#[tokio::test]
async fn a_server_with_a_wrong_host_key_fails_inspection_and_gets_only_the_greeting() -> Result<()>
{
    let sandbox = builder().flag("--boot-timeout=1s").flag("--poll-interval=50ms");
    let sandbox = scene::with_cluster(sandbox).await?;
    sandbox.hetzner().change(SERVER, ServerSpec::wrong_host_keys);
    sandbox.create_host(HOST, SERVER).await?;

    let host = sandbox.wait_for_state(HOST, "invalid").await?;
    assert_eq!(host.condition("HardwareInspected").reason, "RescueNotReached");
    let server = sandbox.hetzner().server(SERVER);
    assert_eq!(server.resets.len(), 3);
    let mut commands: Vec<_> = server.commands.iter().map(|command| &command.name).collect();
    commands.dedup();
    assert_eq!(commands, ["greet"]);
    assert!(keys_in_robot(&sandbox).is_empty());
    Ok(())
}

#[tokio::test]
async fn the_inspect_annotation_detects_a_swapped_disk() -> Result<()> {
    let sandbox = scene::with_host(builder()).await?;
    sandbox.hetzner().swap_disk(SERVER, 0, Disk::nvme(SERVER, 9));
    sandbox.annotate(Kind::Host, HOST, annotation::INSPECT, Some("")).await?;

    let host = sandbox.wait_for_state(HOST, "invalid").await?;
    let hints = host.condition("RootDeviceHintsValidated");
    assert!(hints.message.contains(&Disk::nvme(SERVER, 9).serial), "{hints:?}");
    assert_eq!(host.annotation(annotation::INSPECT), None);
    assert_eq!(sandbox.hetzner().server(SERVER).resets.len(), 2);
    Ok(())
}

#[tokio::test]
async fn a_second_host_for_a_server_waits_until_the_first_is_deleted() -> Result<()> {
    let sandbox = scene::with_host(builder()).await?;
    sandbox.create_host("twin", SERVER).await?;
    sandbox.wait_for_reason(Kind::Host, "twin", "Ready", "DuplicateServerID").await?;
    assert_eq!(sandbox.hetzner().server(SERVER).resets.len(), 1);

    sandbox.delete(Kind::Host, HOST).await?;
    sandbox.wait_for_condition(Kind::Host, "twin", "HardwareInspected", true).await?;
    Ok(())
}

#[tokio::test]
async fn with_inspect_annotated_a_host_waits_for_an_annotation() -> Result<()> {
    let sandbox = scene::with_cluster(builder().flag("--inspect=annotated")).await?;
    sandbox.create_host(HOST, SERVER).await?;
    sandbox.wait_for_reason(Kind::Host, HOST, "Ready", "WaitingForAnnotation").await?;
    assert_eq!(sandbox.hetzner().server(SERVER).running, Running::Foreign);

    sandbox.annotate(Kind::Host, HOST, annotation::INSPECT_VIA_CLUSTER, Some(CLUSTER)).await?;
    sandbox.wait_for_state(HOST, "invalid").await?;
    Ok(())
}

#[tokio::test]
async fn a_users_secret_with_the_rescue_secrets_name_is_not_overwritten() -> Result<()> {
    let sandbox = scene::with_cluster(builder()).await?;
    let name = format!("{HOST}-rescue-{SERVER}");
    let theirs = sandbox.apply(Kind::Secret, &name, json!({"stringData": {"a": "b"}})).await?;
    sandbox.create_host(HOST, SERVER).await?;

    sandbox.wait_for_reason(Kind::Host, HOST, "Ready", "KubernetesError").await?;
    assert_eq!(sandbox.get(Kind::Secret, &name).await?, theirs);
    assert!(sandbox.hetzner().server(SERVER).resets.is_empty());
    Ok(())
}

#[tokio::test]
async fn a_server_without_an_address_is_refused_before_any_reboot() -> Result<()> {
    let sandbox = scene::with_cluster(builder()).await?;
    sandbox.hetzner().change(SERVER, ServerSpec::without_ipv4);
    sandbox.create_host(HOST, SERVER).await?;
    sandbox.wait_for_reason(Kind::Host, HOST, "Ready", "NoAddress").await?;
    assert!(sandbox.hetzner().server(SERVER).resets.is_empty());
    Ok(())
}
