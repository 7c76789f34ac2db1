//! The sandbox on its real control plane, with a script in the operator's place.

use std::time::Duration;

use anyhow::Result;
use serde_json::json;
use tempfile::TempDir;

use super::*;

fn scripted(script: &str) -> Result<(Builder, TempDir)> {
    let folder = tempfile::tempdir()?;
    let binary = folder.path().join("operator");
    write_script(&binary, script);
    Ok((Sandbox::builder(binary), folder))
}

pub(super) async fn without_operator() -> Result<Sandbox> {
    Sandbox::builder("false").operator_stopped().start().await
}

#[tokio::test]
async fn the_operator_gets_its_flags_and_can_be_killed_and_restarted() -> Result<()> {
    let (builder, _folder) = scripted(r#"echo "$* "; exec sleep 600"#)?;
    let sandbox = builder.flag("--log-level=info").start().await?;
    let operator = sandbox.operator();
    sandbox.wait_until("it starts", |_| operator.log().lines().count() == 1).await?;

    operator.kill();
    operator.ensure_not_crashed()?;
    operator.restart_with(&["--inspect=annotated"])?;
    sandbox.wait_until("it restarts", |_| operator.log().lines().count() == 2).await?;

    let log = operator.log();
    let flags: Vec<_> = log.lines().last().unwrap().split(' ').collect();
    for flag in [
        &format!("--namespace={}", sandbox.namespace()),
        &format!("--robot-url={}", sandbox.hetzner().robot_url()),
        "--log-level=info",
        "--inspect=annotated",
    ] {
        assert!(flags.contains(&flag), "{flag} in {flags:?}");
    }
    assert!(!flags.contains(&"--log-level=debug"));
    Ok(())
}

#[tokio::test]
async fn metrics_come_from_the_address_that_the_operator_was_given() -> Result<()> {
    let (builder, _folder) = scripted(r#"echo "$@"; exec sleep 600"#)?;
    let sandbox = builder.start().await?;
    sandbox.wait_until("it starts", |_| sandbox.operator().log().ends_with('\n')).await?;

    let log = sandbox.operator().log();
    let address = log.split(' ').find_map(|flag| flag.strip_prefix("--metrics-bind-address="));
    let listener = tokio::net::TcpListener::bind(address.unwrap()).await?;
    let metrics = axum::Router::new().route("/metrics", axum::routing::get(async || "up 1"));
    tokio::spawn(axum::serve(listener, metrics).into_future());
    assert_eq!(sandbox.operator().metrics().await?, "up 1");
    Ok(())
}

#[tokio::test]
async fn the_operator_is_held_to_its_rbac_rules_and_audited() -> Result<()> {
    let kubectl = Tools::find().await?.kubectl();
    let (builder, _folder) = scripted(&format!(
        r#"for flag; do case $flag in --namespace=*) namespace=$flag ;; esac; done
        "{0}" "$namespace" get hetznerbaremetalhosts
        "{0}" "$namespace" delete pod absent
        exec sleep 600"#,
        kubectl.display()
    ))?;
    let sandbox = builder.start().await?;
    sandbox.create_host("by-the-administrator", 1).await?;

    sandbox.wait_until("it has asked", |_| sandbox.operator_requests().unwrap().len() == 2).await?;
    let requests = sandbox.operator_requests()?;
    let seen: Vec<_> = requests.iter().map(|it| (&*it.resource, it.is_write(), it.code)).collect();
    assert_eq!(seen, [("hetznerbaremetalhosts", false, 200), ("pods", true, 403)]);
    assert!(sandbox.report().await.contains("last forbidden"));
    Ok(())
}

#[tokio::test]
async fn a_crash_ends_a_wait_with_the_objects_and_the_log_but_no_secret() -> Result<()> {
    let (builder, _folder) = scripted("echo last words; exit 1")?;
    let sandbox = builder.start().await?;
    sandbox.create_cluster("prod").await?;
    sandbox.create_host("rack-1", 101).await?;

    let error = sandbox.wait_for_state("rack-1", "available").await.unwrap_err().to_string();
    for part in ["rack-1 is available", "exit status: 1", r#""serverID":101"#, "last words"] {
        assert!(error.contains(part), "{part} in {error}");
    }
    let secret = sandbox.get(Kind::Secret, "prod-robot").await?;
    assert!(!format!("{error}{secret:?}").contains(secret.text("/data/robot-password")));
    Ok(())
}

#[tokio::test]
async fn a_wait_has_a_deadline() -> Result<()> {
    let builder = Sandbox::builder("false").operator_stopped();
    let sandbox = builder.patience(Duration::from_millis(1)).start().await?;
    let error = sandbox.wait_until("pigs fly", |_| false).await.unwrap_err().to_string();
    assert!(error.starts_with("gave up waiting until pigs fly: 1ms have passed"), "{error}");
    Ok(())
}

#[tokio::test]
async fn manifests_can_be_adjusted_but_not_misspelt() -> Result<()> {
    let sandbox = without_operator().await?;
    let paused = json!({"spec": {"paused": true}});
    sandbox.create_cluster("prod").with_login("other", "word").with_owner(paused.clone()).await?;
    assert_eq!(sandbox.get(Kind::Cluster, "prod").await?["spec"]["paused"], true);
    let user = r#"--output=go-template={{index .data "robot-user" | base64decode}}"#;
    assert_eq!(sandbox.kubectl(&["get", "secret", "prod-robot", user]).await?, "other");

    let host = sandbox.create_host("a", 1).with(json!({"spec": {"maintenanceMode": true}})).await?;
    assert_eq!(host["spec"]["maintenanceMode"], true);
    let misspelt = json!({"spec": {"maintenance": true}});
    assert!(sandbox.create_host("b", 2).with(misspelt.clone()).await.is_err());
    assert!(sandbox.patch(Kind::Host, "a", misspelt).await.is_err());
    assert!(sandbox.create_host("c", 3).with_owner(paused).await.is_err());
    Ok(())
}

#[tokio::test]
async fn suggested_hints_are_pasted_from_the_condition() -> Result<()> {
    let sandbox = without_operator().await?;
    sandbox.create_host("a", 1).await?;
    let condition = json!({
        "type": "RootDeviceHintsValidated",
        "status": "False",
        "reason": "Missing",
        "message": r#"Run: kubectl patch hbmh a --type=merge -p '{"spec":{"rootDeviceHints":{"wwn":"0x1"}}}'"#,
        "lastTransitionTime": "2026-01-01T00:00:00Z",
    });
    sandbox.patch_status(Kind::Host, "a", json!({"conditions": [condition]})).await?;
    sandbox.wait_for_condition(Kind::Host, "a", "RootDeviceHintsValidated", false).await?;

    let host = sandbox.paste_suggested_hints("a").await?;
    assert_eq!(host["spec"]["rootDeviceHints"], json!({"wwn": "0x1"}));
    Ok(())
}

#[tokio::test]
async fn events_are_found_by_their_object_and_counted() -> Result<()> {
    use kube::runtime::events::{self, EventType, Recorder};

    let sandbox = without_operator().await?;
    let host = serde_json::from_value(json!({
        "kind": "HetznerBareMetalHost",
        "name": "a",
        "namespace": sandbox.namespace(),
    }))?;
    let recorder = Recorder::new(sandbox.client().clone(), "test".into());
    let event = events::Event {
        type_: EventType::Warning,
        reason: "Hot".into(),
        note: Some("It is hot".into()),
        action: "Measure".into(),
        secondary: None,
    };
    recorder.publish(&event, &host).await?;
    recorder.publish(&event, &host).await?;

    let hot =
        Event { is_warning: true, reason: "Hot".into(), message: "It is hot".into(), count: 2 };
    assert_eq!(sandbox.events(Kind::Host, "a").await?, [hot]);
    assert_eq!(sandbox.events(Kind::Machine, "a").await?, []);
    Ok(())
}
