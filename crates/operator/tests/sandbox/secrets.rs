//! Changes to Secrets take effect at once. No requeue is due during these tests, so only a watch
//! event can trigger a host's reconcile.

use std::collections::BTreeSet;

use anyhow::Result;
use ironherd_api::names::annotation;
use ironherd_sim::hetzner::{ServerSpec, Timing};
use ironherd_sim::sandbox::{ControlPlane, Kind, Object, ROBOT_PASSWORD, Sandbox, Snapshot};
use serde_json::{Value, json};

use crate::scene::{self, CLUSTER, HOST, MACHINE, SERVER, builder, hosts_with};

const CREDENTIALS: &str = "RobotCredentialsAvailable";
const KEYS: &str = "SSHKeysAvailable";

#[tokio::test]
async fn sixty_hosts_with_a_wrong_password_cost_one_login_and_resume_when_it_is_corrected()
-> Result<()> {
    let slow = Timing { reboot: std::time::Duration::from_hours(1), ..Timing::default() };
    let sandbox = builder().timing(slow).flag("--poll-interval=1h").start().await?;
    let hetzner = sandbox.hetzner();
    sandbox.create_cluster(CLUSTER).await?;
    scene::set_password(&sandbox, CLUSTER, "typo").await?;
    scene::add_hosts(&sandbox, 1..=60).await?;
    let all_say_why = |seen: &Snapshot| hosts_with(seen, CREDENTIALS, "CredentialsRejected") == 60;
    let seen = sandbox.wait_until("all say why", all_say_why).await?;
    let message = seen.host(HOST).condition(CREDENTIALS).message;
    assert!(message.contains("prod-robot") && message.contains("robot-password"), "{message}");

    // Neither a restart nor a second, valid account used from the same IP address adds a failed
    // login.
    scene::restart(&sandbox, 60, 0).await?;
    hetzner.add_account("#ws+other", "other-password");
    hetzner.add_server("#ws+other", ServerSpec::new(900))?;
    sandbox.create_cluster("other").with_login("#ws+other", "other-password").await?;
    sandbox.create_host("elsewhere", 900).await?;
    sandbox.wait_for_state("elsewhere", "inspecting").await?;
    assert_eq!(hetzner.failed_logins(), 1);

    scene::set_password(&sandbox, CLUSTER, &format!("{ROBOT_PASSWORD}\r\n")).await?;
    let resets = || (1..=60).map(|server| hetzner.server(server).resets.len()).sum::<usize>();
    let all_move = |seen: &Snapshot| {
        resets() == 40
            && hosts_with(seen, "Ready", "WaitingForQuota") == 20
            && hosts_with(seen, CREDENTIALS, CREDENTIALS) == 61
    };
    sandbox.wait_until("forty boot and twenty are queued", all_move).await?;
    assert_eq!((hetzner.failed_logins(), hetzner.refused_calls()), (1, vec![]));
    Ok(())
}

#[tokio::test]
async fn a_claimed_host_goes_on_as_soon_as_a_missing_key_is_created() -> Result<()> {
    for secret in ["prod-rescue-key", "prod-os-key"] {
        let sandbox = scene::with_host(builder()).await?;
        let data = sandbox.get(Kind::Secret, secret).await?["data"].clone();
        sandbox.delete(Kind::Secret, secret).await?;
        sandbox.wait_until_gone(Kind::Secret, secret).await?;
        sandbox.create_machine(MACHINE, CLUSTER).await?;
        let host = sandbox.wait_for_reason(Kind::Host, HOST, "Ready", "SecretNotFound").await?;
        assert!(host.condition(KEYS).message.contains(secret), "{host:?}");

        sandbox.apply(Kind::Secret, secret, json!({"data": data})).await?;
        scene::provisioned(&sandbox, MACHINE).await?;
    }
    Ok(())
}

/// Returns the hosts that are reconciled because of `change`. To know when the operator has seen
/// the change, this then edits the Secret of the host `marker`, whose events use the same watch.
async fn reconciled_by(
    sandbox: &Sandbox,
    change: impl Future<Output = Result<()>>,
) -> Result<Vec<String>> {
    let start = sandbox.operator().log().len();
    change.await?;
    for (user, reason) in [("a:b", "SecretInvalid"), ("", "SecretKeyMissing")] {
        let data = json!({"stringData": {"robot-user": user}});
        sandbox.patch(Kind::Secret, "marker-robot", data).await?;
        sandbox.wait_for_reason(Kind::Host, "marker", CREDENTIALS, reason).await?;
    }
    let log = sandbox.operator().log();
    let lines = log[start..].lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
    let reconciled: BTreeSet<_> = lines
        .filter(|line| line["message"] == "reconciling")
        .filter_map(|line| line["span"]["object"].as_str().map(String::from))
        .collect();
    Ok(reconciled.into_iter().filter(|name| name.starts_with("rack-")).collect())
}

#[tokio::test]
async fn a_change_of_data_reconciles_exactly_the_hosts_that_read_the_secret() -> Result<()> {
    // rack-1 is claimed in prod, rack-2 is inspected through prod, and rack-3 through other.
    let everywhere = builder().control_plane(ControlPlane::start().await?).flag("--namespace=");
    let sandbox = scene::with_machine(everywhere).await?;
    let via =
        |cluster| json!({"metadata": {"annotations": {annotation::INSPECT_VIA_CLUSTER: cluster}}});
    sandbox.create_cluster("other").await?;
    sandbox.create_cluster("marker").with_login("", "unused").await?;
    sandbox.create_host("marker", 9).with(via("marker")).await?;
    for (server, cluster) in [(2, CLUSTER), (3, "other")] {
        let host = format!("rack-{server}");
        sandbox.add_server(server)?;
        sandbox.create_host(&host, server).with(via(cluster)).await?;
        sandbox.wait_for_state(&host, "invalid").await?;
    }
    // Until a Cluster is provisioned, Cluster API edits it, which reconciles every host.
    for cluster in ["other", "marker"] {
        sandbox.wait_for(Kind::Cluster, cluster, "is provisioned", Object::is_provisioned).await?;
    }
    scene::restart(&sandbox, 4, 1).await?;
    let before = sandbox.hetzner().server(SERVER);

    let patch = async |secret, patch| sandbox.patch(Kind::Secret, secret, patch).await.map(drop);
    let data = || json!({"stringData": {"note": "new"}});
    for (secret, readers) in [
        ("prod-robot", &["rack-1", "rack-2"][..]),
        ("prod-rescue-key", &["rack-1", "rack-2"]),
        ("prod-os-key", &["rack-1"]),
        ("other-robot", &["rack-3"]),
        ("other-os-key", &[]),
    ] {
        let metadata = json!({"metadata": {"labels": {"a": "b"}, "annotations": {"a": "b"}}});
        assert_eq!(reconciled_by(&sandbox, patch(secret, metadata)).await?, [""; 0], "{secret}");
        assert_eq!(reconciled_by(&sandbox, patch(secret, data())).await?, readers, "{secret}");
    }
    let same_name_elsewhere =
        ["-n", "default", "create", "secret", "generic", "prod-robot", "--from-literal=a=b"];
    let same_name_elsewhere =
        async { sandbox.control_plane().kubectl(same_name_elsewhere).await.map(drop) };
    assert_eq!(reconciled_by(&sandbox, same_name_elsewhere).await?, [""; 0]);
    assert_eq!(reconciled_by(&sandbox, sandbox.delete(Kind::Secret, "prod-os-key")).await?, [HOST]);
    assert_eq!(sandbox.hetzner().server(SERVER), before);

    let requests = sandbox.operator_requests()?;
    assert!(!requests.iter().any(|request| request.name == "other-os-key"));
    Ok(())
}

#[tokio::test]
#[should_panic(expected = "has shown a secret")]
async fn the_search_for_leaks_covers_every_channel_and_fails_a_test() {
    let sandbox = scene::with_host(builder()).await.unwrap();
    let shown = sandbox.all_shown();
    let (log, metrics, status, event) =
        ("reconciling", "ironherd_hosts{", "hardwareDetails", "\"note\"");
    for sign in [log, metrics, status, event, "-oBatchMode=yes", "ironherd-inspect"] {
        assert!(shown.contains(sign), "{sign} is not searched");
    }
    sandbox.operator().kill();
    std::fs::write(sandbox.operator().log_file(), ROBOT_PASSWORD).unwrap();
}
