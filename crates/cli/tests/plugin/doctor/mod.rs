//! Tests of `doctor`. Those that touch cluster-wide state start their own control plane.

mod hetzner;
mod installation;
mod logins;
mod servers;

use std::collections::BTreeSet;
use std::path::Path;

use anyhow::Result;
use ironherd_sim::sandbox::{CLOUD_TOKEN, ControlPlane, Kind, ROBOT_PASSWORD, ROBOT_USER, Sandbox};
use serde_json::{Value, json};
use tokio::process::Command;

use crate::herd::{Run, command};

/// Part of every name that the tests choose, so that a name leaked into a report can be found.
const MARK: &str = "zq";

/// The settings for a run of `doctor`. All endpoints point at the simulator.
struct Doctor<'a> {
    sandbox: &'a Sandbox,
    kubeconfig: &'a Path,
    robot_url: String,
    cloud_url: String,
    namespace: Option<&'a str>,
    variables: Vec<(&'a str, &'a str)>,
}

impl<'a> Doctor<'a> {
    fn of(sandbox: &'a Sandbox) -> Self {
        Self {
            sandbox,
            kubeconfig: sandbox.control_plane().kubeconfig(),
            robot_url: sandbox.hetzner().robot_url(),
            cloud_url: sandbox.hetzner().cloud_url(),
            namespace: Some(sandbox.namespace()),
            variables: Vec::new(),
        }
    }

    fn command(&self) -> Command {
        let Self { robot_url, cloud_url, .. } = self;
        let port = self.sandbox.hetzner().ssh_port();
        let mut command = command(&format!(
            "doctor --robot-url={robot_url} --hcloud-url={cloud_url} --rescue-ssh-port={port} \
             --ssh-timeout=1m"
        ));
        command.arg("--kubeconfig").arg(self.kubeconfig).envs(self.variables.iter().copied());
        command.args(self.namespace.iter().flat_map(|namespace| ["-n", namespace]));
        command
    }

    async fn text(&self) -> Result<Run> {
        let run = Run::of(&mut self.command()).await?;
        assert_lacks(&run, &[ROBOT_USER, ROBOT_PASSWORD, CLOUD_TOKEN, "wrong-"]);
        Ok(run)
    }

    /// Runs with `-o json`, and asserts that the output leaks no name or address.
    async fn report(&self) -> Result<Report> {
        let run = Run::of(self.command().args(["-o", "json"])).await?;
        let planted =
            [MARK, self.sandbox.namespace(), "sandbox", "127.", "9000", "cx23", "ubuntu", "fsn1"];
        assert_lacks(&run, &planted);
        Ok(Report { code: run.code, data: run.json()? })
    }
}

#[track_caller]
fn assert_lacks(run: &Run, words: &[&str]) {
    for word in words {
        assert!(!run.stdout.contains(word) && !run.stderr.contains(word), "{word}: {run:#?}");
    }
}

struct Report {
    code: Option<i32>,
    data: Value,
}

impl Report {
    fn checks(&self) -> impl Iterator<Item = &Value> {
        self.data["checks"].as_array().into_iter().flatten()
    }

    #[track_caller]
    fn check(&self, name: &str) -> &Value {
        self.checks().find(|check| check["check"] == name).expect(name)
    }

    fn findings(&self, check: &str) -> impl Iterator<Item = &Value> {
        self.check(check)["findings"].as_array().into_iter().flatten()
    }

    /// Asserts that the check has this status and exactly these problems.
    #[track_caller]
    fn has(&self, check: &str, status: &str, problems: &[&str]) -> &Self {
        let found = self.findings(check).filter_map(|it| it["problem"].as_str());
        let (found, wanted) = (BTreeSet::from_iter(found), problems.iter().copied().collect());
        let check = self.check(check);
        assert_eq!((check["status"].as_str(), found), (Some(status), wanted), "{check:#}");
        self
    }

    #[track_caller]
    fn passes(&self, checks: &[&str]) -> &Self {
        checks.iter().for_each(|check| _ = self.has(check, "passed", &[]));
        self
    }
}

async fn own_sandbox() -> Result<Sandbox> {
    let builder = Sandbox::builder("no-operator").control_plane(ControlPlane::start().await?);
    builder.operator_stopped().start().await
}

/// Adds a cluster with a host, a cloud template and a key, and one cloud resource of each kind.
async fn add_fleet(sandbox: &Sandbox) -> Result<()> {
    let keys = json!({"spec": {"sshKeys": {"hcloud": [{"name": "zq-admin"}]}}});
    sandbox.create_cluster("zq").with(keys).await?;
    let key = sandbox.get(Kind::Secret, "zq-os-key").await?.secret_text("ssh-publickey");
    sandbox.hetzner().add_key(ROBOT_USER, "zq-admin", &key)?;
    sandbox.add_server(900_001)?;
    sandbox.hetzner().boot_rescue(900_001);
    sandbox.create_host("zq-rack", 900_001).await?;
    add_template(sandbox, "zq-pool", json!({"type": "cx23", "imageName": "ubuntu-24.04"})).await?;

    let cloud = sandbox.cloud();
    cloud.add_key("zq-admin", &key)?;
    let (server, balancer) =
        (cloud.add_server("zq-node", &[("a", "b")])?, cloud.add_balancer("zq", &[])?);
    let subnet = json!({"type": "cloud", "ip_range": "10.0.0.0/24", "network_zone": "eu-central"});
    let rule =
        json!({"direction": "in", "protocol": "tcp", "port": "22", "source_ips": ["10.0.0.0/8"]});
    let action = |name| format!("/load_balancers/{balancer}/actions/{name}");
    for (path, body) in [
        ("/networks".into(), json!({"name": "zq", "ip_range": "10.0.0.0/16", "subnets": [subnet]})),
        ("/placement_groups".into(), json!({"name": "zq", "type": "spread"})),
        ("/firewalls".into(), json!({"name": "zq", "rules": [rule]})),
        (action("add_target"), json!({"type": "server", "server": {"id": server}})),
        (
            action("add_service"),
            json!({"protocol": "tcp", "listen_port": 443, "destination_port": 6443, "proxyprotocol": false}),
        ),
    ] {
        cloud.call("POST", &path, body)?;
    }
    let is_up = async || Ok(sandbox.hetzner().server(900_001).boot_id);
    sandbox.wait("the server is in rescue", is_up).await.map(drop)
}

async fn add_template(sandbox: &Sandbox, name: &str, spec: Value) -> Result<()> {
    let manifest = json!({"spec": {"template": {"spec": spec}}});
    sandbox.apply(Kind::CloudTemplate, name, manifest).await.map(drop)
}
