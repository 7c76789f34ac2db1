use anyhow::Result;
use hetzner_robot::server::ServerApi;
use hetzner_robot::{Credentials, Robot};
use ironherd_api::names::{LEDGER, LEDGER_KEY};
use ironherd_sim::sandbox::{Kind, ROBOT_PASSWORD, ROBOT_USER, Sandbox};
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

use super::{Doctor, own_sandbox};
use crate::herd::sandbox;

/// Writes the ledger of an operator that tried these passwords `hours` ago.
async fn write_ledger(sandbox: &Sandbox, passwords: &[&str], hours: i64) -> Result<()> {
    let then = move || Timestamp::now() - SignedDuration::from_hours(hours);
    let robot = Robot::builder().base_url(sandbox.hetzner().robot_url());
    let robot = robot.isolated().clock(then).build()?;
    for password in passwords {
        let _ = robot.client(Credentials::new(ROBOT_USER, *password)?).list_servers().await;
    }
    // Advance the simulator's clock, so that these failed logins do not block later steps.
    sandbox.hetzner().advance(SignedDuration::from_hours(48).unsigned_abs());
    let data = json!({"stringData": {LEDGER_KEY: serde_json::to_string(&robot.memory(&[]))?}});
    sandbox.apply(Kind::Secret, LEDGER, data).await.map(drop)
}

#[tokio::test]
async fn a_run_costs_one_failed_login_and_none_that_the_ledger_foresees() -> Result<()> {
    let sandbox = own_sandbox().await?;
    sandbox.create_cluster("zq-a").with_login(ROBOT_USER, "wrong-zq-a").await?;
    sandbox.create_cluster("zq-b").with_login(ROBOT_USER, "wrong-zq-b").await?;
    sandbox.create_cluster("zq-c").await?;
    let doctor = Doctor { namespace: None, ..Doctor::of(&sandbox) };
    let run = async |doctor: &Doctor<'_>| {
        let before = sandbox.hetzner().failed_logins();
        let report = doctor.report().await?;
        let passed = report.check("RobotLogins")["passed"].as_u64();
        anyhow::Ok((report, (sandbox.hetzner().failed_logins() - before, passed.unwrap())))
    };

    // Another namespace with another account, and a third in the environment.
    let kubectl = async |line: &str| sandbox.control_plane().kubectl(line.split(' ')).await;
    kubectl("create namespace zq").await?;
    let login =
        "--from-literal=hetzner-robot-user=zq --from-literal=hetzner-robot-password=wrong-zq";
    kubectl(&format!("-n zq create secret generic zq {login}")).await?;
    let (file, metadata) =
        (tempfile::NamedTempFile::new()?, json!({"namespace": "zq", "name": "zq"}));
    let cluster = json!({
        "apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1", "kind": "HetznerCluster",
        "metadata": metadata, "spec": {"hetznerSecretRef": {"name": "zq"}},
    });
    std::fs::write(&file, cluster.to_string())?;
    kubectl(&format!("create -f {}", file.path().display())).await?;
    let variables = vec![("HETZNER_ROBOT_USER", "zq-own"), ("HETZNER_ROBOT_PASSWORD", "wrong-zq")];
    let (report, cost) =
        run(&Doctor { namespace: None, variables, ..Doctor::of(&sandbox) }).await?;
    report
        .has("RobotLogins", "failed", &["LoginRejected", "LoginNotTried"])
        .passes(&["CloudTokens"]);
    assert_eq!((cost, sandbox.hetzner().calls().len()), ((1, 0), 1));

    // The login that is known to work goes first.
    write_ledger(&sandbox, &[ROBOT_PASSWORD], 0).await?;
    assert_eq!(run(&doctor).await?.1, (1, 1));

    // After a recent failure no unknown login is tried, since the operator may add a failure too.
    let all = [ROBOT_PASSWORD, "wrong-zq-a", "wrong-zq-b"];
    write_ledger(&sandbox, &all[..2], 0).await?;
    let (report, cost) = run(&doctor).await?;
    report.has("RobotLogins", "failed", &["LoginKnownRejected", "LoginHeldBack"]);
    assert_eq!(cost, (0, 1));

    // Rejected logins are not sent even when the operator would be due to retry them.
    write_ledger(&sandbox, &all, 3).await?;
    let doctor = Doctor::of(&sandbox);
    assert_eq!(run(&doctor).await?.1, (0, 1));
    doctor.text().await?.exits(3).says("/zq-a-robot").says("so it was not sent");
    Ok(())
}

#[tokio::test]
async fn a_login_that_may_have_failed_is_the_last_and_an_outage_is_no_failure() -> Result<()> {
    let sandbox = sandbox().await?;
    sandbox.hetzner().add_account("zq", "zq-password");
    sandbox.create_cluster("zq-a").with_login("zq", "zq-password").await?;
    sandbox.create_cluster("zq-b").await?;
    let doctor = Doctor::of(&sandbox);

    sandbox.hetzner().lose_next_reply("GET", "/");
    let report = doctor.report().await?;
    report.has("RobotLogins", "notChecked", &["HetznerUnavailable", "LoginNotTried"]);
    assert_eq!(sandbox.hetzner().calls().len(), 1);

    sandbox.hetzner().spend_quota("zq", "GET", "server", usize::MAX);
    doctor.report().await?.passes(&["RobotLogins"]).has(
        "RobotReplies",
        "notChecked",
        &["RateLimited", "NoAccess", "NoSample"],
    );

    sandbox.hetzner().fail_next("GET", "/", usize::MAX, 503);
    sandbox.cloud().fail_next("GET", "/", usize::MAX, 503);
    let report = doctor.report().await?;
    for check in ["RobotLogins", "CloudTokens"] {
        report.has(check, "notChecked", &["HetznerUnavailable"]);
    }
    report.passes(&["Crds", "Keys"]);
    Ok(())
}

#[tokio::test]
async fn a_secret_that_cannot_work_costs_no_login() -> Result<()> {
    let sandbox = sandbox().await?;
    let token = json!({"stringData": {"hcloud-token": "wrong-zq"}});
    sandbox.create_cluster("zq").with_login(ROBOT_USER, "wrong-\nzq").with_secret(token).await?;
    sandbox.delete(Kind::Secret, "zq-rescue-key").await?;
    let doctor = Doctor::of(&sandbox);
    let report = doctor.report().await?;
    report.has("RobotLogins", "failed", &["SecretUnusable"]).has(
        "Keys",
        "failed",
        &["SecretUnusable"],
    );
    report.has("CloudTokens", "failed", &["TokenRejected"]);
    report.has("CloudReplies", "notChecked", &["NoAccess"]);
    doctor.text().await?.says("holds a line break").says("\"zq-rescue-key\" does not exist");
    assert!(sandbox.hetzner().calls().is_empty());
    Ok(())
}
