use std::fs;

use anyhow::Result;
use ironherd_api::names::LEASE;
use ironherd_sim::sandbox::{
    CLOUD_TOKEN, ROBOT_PASSWORD, ROBOT_USER, Sandbox, eventually, free_address, workspace_root,
};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::servers::{Servers, kubeconfig};
use super::{Doctor, Report, add_fleet, own_sandbox};
use crate::herd::sandbox;

const OF_HETZNER: &[&str] = &[
    "RobotLogins",
    "RobotReplies",
    "Servers",
    "SshPorts",
    "CloudTokens",
    "CloudReplies",
    "Keys",
    "ServerTypes",
    "CloudImages",
];

async fn kubectl(sandbox: &Sandbox, line: &str) -> Result<()> {
    sandbox.kubectl(&Vec::from_iter(line.split(' '))).await.map(drop)
}

async fn apply(sandbox: &Sandbox, manifest: &Value, flags: &[&str]) -> Result<()> {
    let file = tempfile::NamedTempFile::new()?;
    fs::write(&file, manifest.to_string())?;
    let path = file.path().to_string_lossy();
    sandbox.kubectl(&[&["apply", "--server-side", "-f", &path], flags].concat()).await.map(drop)
}

async fn add_controller(
    sandbox: &Sandbox,
    provider: &str,
    version: &str,
    available: u8,
) -> Result<()> {
    let labels = json!({"cluster.x-k8s.io/provider": provider});
    let container = json!({"name": "manager", "image": format!("zq.example/zq:{version}-zq")});
    let deployment = json!({
        "apiVersion": "apps/v1", "kind": "Deployment",
        "metadata": {"name": format!("zq-{provider}"), "labels": labels},
        "spec": {
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {"containers": [container]}},
        },
        "status": {"replicas": 1, "readyReplicas": available, "availableReplicas": available},
    });
    apply(sandbox, &deployment, &[]).await?;
    apply(sandbox, &deployment, &["--subresource=status"]).await
}

async fn add_lease(sandbox: &Sandbox, holder: &str) -> Result<()> {
    let now = format!("{:.6}", Timestamp::now());
    let lease = json!({
        "apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": LEASE},
        "spec": {"holderIdentity": holder, "leaseDurationSeconds": 3600, "renewTime": now},
    });
    apply(sandbox, &lease, &[]).await
}

/// Reruns `doctor` until it reports `problem`, since the API server applies changes with a delay.
async fn report_with(doctor: &Doctor<'_>, check: &str, problem: &str) -> Result<Report> {
    eventually(problem, async || {
        let report = doctor.report().await?;
        let is_found = report.findings(check).any(|finding| finding["problem"] == problem);
        Ok(is_found.then_some(report))
    })
    .await
}

#[tokio::test]
async fn a_sound_installation_passes_by_reads_alone_and_each_missing_part_fails() -> Result<()> {
    let (sandbox, mut servers) = (own_sandbox().await?, Servers::default());
    add_fleet(&sandbox).await?;
    let doctor = Doctor { namespace: None, ..Doctor::of(&sandbox) };
    let report = doctor.report().await?;
    report.has("Webhook", "failed", &["WebhookMissing", "WebhookBypassed"]);
    report.has("Leader", "failed", &["NoLeader"]).passes(OF_HETZNER);
    assert_eq!(report.code, Some(3));

    let webhooks = workspace_root().join("deploy/webhooks.yaml");
    sandbox.kubectl(&["create", "-f", &webhooks.to_string_lossy()]).await?;
    let injection = "cert-manager.io/inject-ca-from=zq/webhook";
    kubectl(&sandbox, &format!("annotate validatingwebhookconfiguration ironherd {injection}"))
        .await?;
    let webhook = sandbox.control_plane().route_webhooks("zq").await?;
    add_controller(&sandbox, "cluster-api", "v1.13.5", 0).await?;
    add_lease(&sandbox, "zq_00000000-0000-0000-0000-000000000000").await?;
    let report = report_with(&doctor, "Webhook", "WebhookUnreachable").await?;
    report.has("ClusterApi", "failed", &["ControllerDown"]).has("Leader", "failed", &["CaphLeads"]);

    servers.webhook(&webhook).await?;
    add_controller(&sandbox, "cluster-api", "v1.13.5", 1).await?;
    add_controller(&sandbox, "infrastructure-ironherd", "v0.1.7", 1).await?;
    add_lease(&sandbox, "zq_0123456789abcdef").await?;
    let (recorded, requests) = servers.record(&sandbox).await?;
    let recorded = Doctor { kubeconfig: recorded.path(), namespace: None, ..Doctor::of(&sandbox) };
    eventually("all is sound", async || Ok((doctor.report().await?.code == Some(0)).then_some(())))
        .await?;
    let report = recorded.report().await?;
    report.passes(&["ClusterApi", "Crds", "Webhook", "Leader", "Objects"]).passes(OF_HETZNER);
    report.has("InstallImages", "notChecked", &["NothingToCheck"]);
    let versions = &report.data["versions"];
    assert_eq!([&versions["operator"], &versions["clusterAPI"]], ["0.1.7", "1.13.5"]);
    assert!(versions["kubernetes"].as_str().is_some_and(|it| it.starts_with("1.")), "{versions}");
    doctor.text().await?.exits(0).says("14 passed").says("from where this command runs");

    let writes: Vec<_> =
        requests.lock().unwrap().extract_if(.., |it| !it.starts_with("GET ")).collect();
    assert!(matches!(&writes[..], [only] if only.contains("dryRun=All")), "{writes:?}");
    assert!(sandbox.hetzner().calls().iter().all(|call| call.method == "GET"));
    assert!(sandbox.cloud().requests().iter().all(|request| request.method == "GET"));
    let server = sandbox.hetzner().server(900_001);
    assert_eq!((server.ssh_logins, sandbox.hetzner().failed_logins()), (0, 0));

    sandbox.stop_controllers();
    let group = "infrastructure.cluster.x-k8s.io";
    kubectl(&sandbox, &format!("label crd hetznerclusters.{group} cluster.x-k8s.io/v1beta2-"))
        .await?;
    let crds = format!("hcloudmachines.{group} machines.cluster.x-k8s.io");
    kubectl(&sandbox, &format!("delete crd {crds}")).await?;
    let report = report_with(&doctor, "ClusterApi", "ClusterApiContract").await?;
    report
        .has("Crds", "failed", &["CrdMissing", "CrdDiffers"])
        .passes(&["RobotLogins", "SshPorts"]);
    report.has("ServerTypes", "notChecked", &["ApiServerError"]);
    Ok(())
}

#[tokio::test]
async fn what_is_forbidden_is_not_checked_and_stops_nothing_else() -> Result<()> {
    let sandbox = sandbox().await?;
    add_fleet(&sandbox).await?;
    let user = sandbox.namespace();
    let limited = kubeconfig(&sandbox, |it| {
        it["users"][0]["user"]["as"] = user.into();
        it["contexts"][0]["context"]["namespace"] = user.into();
    })?;
    let doctor = Doctor { kubeconfig: limited.path(), namespace: None, ..Doctor::of(&sandbox) };
    let report = doctor.report().await?;
    assert!(report.checks().all(|check| check["status"] == "notChecked"), "{:#}", report.data);
    assert!(sandbox.hetzner().calls().is_empty());

    let grant = async |name: &str, resource: &str| {
        kubectl(&sandbox, &format!("create role {name} --verb=get,list --resource={resource}"))
            .await?;
        kubectl(&sandbox, &format!("create rolebinding {name} --role={name} --user={user}")).await
    };
    grant("objects", "hetznerclusters,hetznerbaremetalhosts").await?;
    let report = report_with(&doctor, "RobotLogins", "SecretUnread").await?;
    report.has("CloudTokens", "notChecked", &["Forbidden", "SecretUnread"]);
    grant("secrets", "secrets").await?;
    let report = report_with(&doctor, "RobotLogins", "LedgerUnread").await?;
    report.has("SshPorts", "notChecked", &["Forbidden"]).has(
        "Leader",
        "notChecked",
        &["Forbidden"],
    );
    report.has("Webhook", "notChecked", &["Forbidden", "DryRunRefused"]);
    assert_eq!((&report.check("SshPorts")["passed"], report.code), (&json!(1), Some(0)));
    Ok(())
}

#[tokio::test]
async fn without_a_cluster_the_environments_credentials_are_checked() -> Result<()> {
    let sandbox = sandbox().await?;
    let closed = format!("http://{}", free_address()?);
    let dead = kubeconfig(&sandbox, |it| it["clusters"][0]["cluster"] = json!({"server": closed}))?;
    let variables = vec![
        ("HETZNER_ROBOT_USER", ROBOT_USER),
        ("HETZNER_ROBOT_PASSWORD", ROBOT_PASSWORD),
        ("HCLOUD_TOKEN", CLOUD_TOKEN),
    ];
    let report =
        Doctor { kubeconfig: dead.path(), variables, ..Doctor::of(&sandbox) }.report().await?;
    report.has("Crds", "notChecked", &["ApiServerUnavailable"]);
    assert_eq!(["RobotLogins", "CloudTokens"].map(|it| &report.check(it)["passed"]), [1, 1]);
    assert_eq!(report.code, Some(1));
    Ok(())
}
