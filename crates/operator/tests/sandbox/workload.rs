//! What the operator does in a workload cluster, which is a real API server here. No requeue is due
//! during these tests, so only a watch event can trigger a reconcile.

use std::net::{Ipv4Addr, SocketAddr};
use std::sync::Arc;

use anyhow::{Context, Result};
use base64::prelude::*;
use ironherd_api::names::annotation;
use ironherd_sim::sandbox::{ControlPlane, Kind, ROBOT_PASSWORD, Sandbox, Snapshot, eventually};
use rcgen::{CertificateParams, DistinguishedName, DnType, KeyPair};
use serde_json::{Value, json};
use tokio::io::copy_bidirectional;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;

use crate::scene::{self, CLUSTER, HOST, MACHINE, builder};

const REACHED: &str = "TargetClusterReady";
const COPIED: &str = "TargetClusterSecretReady";

/// Returns the admin kubeconfig, with its credentials inline instead of in files.
async fn kubeconfig(workload: &ControlPlane) -> Result<Value> {
    let text = workload.kubectl(["config", "view", "--raw", "--flatten", "-ojson"]).await?;
    Ok(serde_json::from_str(&text)?)
}

async fn set_kubeconfig(sandbox: &Sandbox, cluster: &str, kubeconfig: &Value) -> Result<()> {
    let secret = json!({"stringData": {"value": kubeconfig.to_string()}});
    sandbox.apply(Kind::Secret, &format!("{cluster}-kubeconfig"), secret).await.map(drop)
}

/// Runs kubectl in `kube-system`.
async fn kubectl(workload: &ControlPlane, words: &str) -> Result<String> {
    workload.kubectl(["--namespace=kube-system"].into_iter().chain(words.split(' '))).await
}

/// Gets an object in `kube-system`, or `null` if it does not exist.
async fn get(workload: &ControlPlane, object: &str) -> Result<Value> {
    let text = kubectl(workload, &format!("get {object} --ignore-not-found -ojson")).await?;
    Ok(if text.is_empty() { Value::Null } else { serde_json::from_str(&text)? })
}

async fn copy_with_password(
    workload: &ControlPlane,
    secret: &str,
    password: &str,
) -> Result<Value> {
    eventually(&format!("Secret {secret} has the password"), async || {
        let copy = get(workload, &format!("secret/{secret}")).await?;
        Ok(Some(copy).filter(|it| it["data"]["robot-password"] == BASE64_STANDARD.encode(password)))
    })
    .await
}

/// Creates a CertificateSigningRequest for a serving certificate, as the kubelet of `node` would.
async fn create_csr(
    sandbox: &Sandbox,
    workload: &ControlPlane,
    name: &str,
    node: &str,
    addresses: &[&str],
) -> Result<()> {
    let user = format!("system:node:{node}");
    let names: Vec<_> = [node].iter().chain(addresses).map(|name| name.to_string()).collect();
    let mut content = CertificateParams::new(names)?;
    content.distinguished_name = DistinguishedName::new();
    content.distinguished_name.push(DnType::OrganizationName, "system:nodes");
    content.distinguished_name.push(DnType::CommonName, &*user);
    let manifest = json!({
        "apiVersion": "certificates.k8s.io/v1",
        "kind": "CertificateSigningRequest",
        "metadata": {"name": name},
        "spec": {
            "signerName": "kubernetes.io/kubelet-serving",
            "usages": ["digital signature", "server auth"],
            "request": BASE64_STANDARD
                .encode(content.serialize_request(&KeyPair::generate()?)?.pem()?),
        },
    });
    let file = sandbox.operator().temp_dir().join("request.json");
    std::fs::write(&file, manifest.to_string())?;
    let file = file.to_str().context("the path")?;
    let create =
        ["create", "--validate=false", "--as", &user, "--as-group=system:nodes", "-f", file];
    workload.kubectl(create).await.map(drop)
}

async fn await_csr_decision(workload: &ControlPlane, request: &str) -> Result<[String; 2]> {
    eventually(&format!("{request} is answered"), async || {
        let request = get(workload, &format!("csr/{request}")).await?;
        let text = |field| Some(request["status"]["conditions"][0][field].as_str()?.to_owned());
        Ok(text("type").zip(text("reason")).map(Into::into))
    })
    .await
}

#[tokio::test]
async fn credentials_are_kept_in_sync_and_kubelet_csrs_are_approved_or_denied() -> Result<()> {
    let (sandbox, workload) = tokio::try_join!(scene::with_host(builder()), ControlPlane::empty())?;
    sandbox
        .wait_for_reason(Kind::HetznerCluster, CLUSTER, REACHED, "WaitingForControlPlane")
        .await?;
    kubectl(&workload, "create secret generic hcloud --from-literal=theirs=kept").await?;
    kubectl(&workload, "label secret hcloud theirs=kept").await?;
    set_kubeconfig(&sandbox, CLUSTER, &kubeconfig(&workload).await?).await?;
    let cluster = sandbox.wait_for_condition(Kind::HetznerCluster, CLUSTER, COPIED, true).await?;
    assert!(cluster.condition(REACHED).is_true() && cluster.condition("Ready").is_true());
    copy_with_password(&workload, "prod-robot", ROBOT_PASSWORD).await?;

    // The kubelet creates its CSR before its machine exists, and includes a vSwitch address.
    let allow = "--clusterrole=system:node-bootstrapper --group=system:nodes";
    kubectl(&workload, &format!("create clusterrolebinding kubelets {allow}")).await?;
    let declared = json!({"spec": {"additionalAddresses": ["192.0.2.12"]}});
    let host = sandbox.patch(Kind::Host, HOST, declared).await?;
    let (node, main) = (format!("bm-{MACHINE}"), host.text("/status/hardwareDetails/nics/0/ip"));
    create_csr(&sandbox, &workload, "stranger", "bm-stranger", &[main]).await?;
    create_csr(&sandbox, &workload, "early", &node, &[main, "192.0.2.12"]).await?;
    sandbox.create_machine(MACHINE, CLUSTER).await?;
    assert_eq!(await_csr_decision(&workload, "early").await?, ["Approved", "CSRValidationSucceed"]);
    create_csr(&sandbox, &workload, "greedy?x#y", &node, &[main, "192.0.2.13"]).await?;
    assert_eq!(
        await_csr_decision(&workload, "greedy?x#y").await?,
        ["Denied", "CSRValidationFailed"]
    );
    assert_eq!(get(&workload, "csr/stranger").await?["status"], json!({}));
    let has_both_events = |seen: &Snapshot| {
        let events = seen.events(Kind::HetznerCluster, CLUSTER).into_iter();
        let mut reasons: Vec<_> = events.map(|event| event.reason).collect();
        reasons.sort();
        reasons == ["CertificateApproved", "CertificateDenied"]
    };
    sandbox.wait_until("each answer is one event", has_both_events).await?;

    scene::set_password(&sandbox, CLUSTER, "rotated").await?;
    copy_with_password(&workload, "prod-robot", "rotated").await?;
    copy_with_password(&workload, "hcloud", "rotated").await?;
    kubectl(&workload, "delete secret prod-robot").await?;
    copy_with_password(&workload, "prod-robot", "rotated").await?;
    kubectl(&workload, r#"patch secret hcloud -p {"stringData":{"robot-password":"x"}}"#).await?;
    let copy = copy_with_password(&workload, "hcloud", "rotated").await?;
    assert_eq!(copy["data"]["theirs"], BASE64_STANDARD.encode("kept"));
    assert_eq!(copy["metadata"]["labels"], json!({"theirs": "kept"}));

    // Neither the HetznerCluster's reconciler nor its workload cluster task has written to the
    // HetznerCluster since it reported the Secret as copied.
    assert_eq!(sandbox.get(Kind::HetznerCluster, CLUSTER).await?["metadata"], cluster["metadata"]);
    assert!(!sandbox.operator().log().contains("rotated"));
    Ok(())
}

/// A TCP relay to an API server. Until it is opened, it accepts connections but forwards nothing.
struct Relay {
    kubeconfig: Value,
    is_open: watch::Sender<bool>,
}

impl Relay {
    async fn to(workload: &ControlPlane) -> Result<Arc<Self>> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let mut kubeconfig = kubeconfig(workload).await?;
        let server = &mut kubeconfig["clusters"][0]["cluster"]["server"];
        let target = server.as_str().and_then(|url| url.strip_prefix("https://"));
        let target: SocketAddr = target.context("the server")?.parse()?;
        *server = format!("https://{}:{}", target.ip(), listener.local_addr()?.port()).into();
        let this = Arc::new(Self { kubeconfig, is_open: watch::Sender::new(false) });
        let relay = this.clone();
        tokio::spawn(async move {
            while let Ok((mut near, _)) = listener.accept().await {
                let mut is_open = relay.is_open.subscribe();
                tokio::spawn(async move {
                    is_open.wait_for(|is_open| *is_open).await?;
                    copy_bidirectional(&mut near, &mut TcpStream::connect(target).await?).await?;
                    anyhow::Ok(())
                });
            }
        });
        Ok(this)
    }

    async fn wait_until_in_use(&self, sandbox: &Sandbox, expected: bool) -> Result<()> {
        let is_as_expected = |_: &Snapshot| (self.is_open.receiver_count() > 0) == expected;
        sandbox
            .wait_until(&format!("the relay is in use: {expected}"), is_as_expected)
            .await
            .map(drop)
    }
}

#[tokio::test]
async fn an_unresponsive_cluster_blocks_nothing_and_unused_connections_are_closed() -> Result<()> {
    let sandbox = scene::with_cluster(builder().flag("--hetznercluster-concurrency=1")).await?;
    // As after `clusterctl move`, the clusters are their own management cluster.
    let workload = sandbox.control_plane();
    let (direct, relay) = (kubeconfig(workload).await?, Relay::to(workload).await?);
    let skip = json!({"spec": {"skipCreatingHetznerSecretInWorkloadCluster": true}});
    sandbox.create_cluster("silent").with(skip).await?;
    let waiting = "WaitingForControlPlane";
    let before = sandbox.wait_for_reason(Kind::HetznerCluster, "silent", REACHED, waiting).await?;
    set_kubeconfig(&sandbox, "silent", &relay.kubeconfig).await?;
    relay.wait_until_in_use(&sandbox, true).await?;

    // While the connection attempt still hangs, another cluster is reconciled and the silent
    // cluster is provisioned.
    set_kubeconfig(&sandbox, CLUSTER, &direct).await?;
    sandbox.patch_status(Kind::HetznerCluster, "silent", json!({"initialization": null})).await?;
    sandbox.wait_for_condition(Kind::HetznerCluster, CLUSTER, COPIED, true).await?;
    let silent = sandbox
        .wait_for(Kind::HetznerCluster, "silent", "is provisioned", |it| it.is_provisioned());
    assert_eq!(silent.await?.condition(REACHED).message, before.condition(REACHED).message);

    relay.is_open.send_replace(true);
    sandbox.wait_for_condition(Kind::HetznerCluster, "silent", REACHED, true).await?;
    assert_eq!(get(workload, "secret/silent-robot").await?, Value::Null);
    for (paused, in_use) in [(Some(""), false), (None, true)] {
        sandbox.annotate(Kind::HetznerCluster, "silent", annotation::PAUSED, paused).await?;
        relay.wait_until_in_use(&sandbox, in_use).await?;
    }
    for (kubeconfig, in_use) in [(&direct, false), (&relay.kubeconfig, true)] {
        set_kubeconfig(&sandbox, "silent", kubeconfig).await?;
        relay.wait_until_in_use(&sandbox, in_use).await?;
    }
    sandbox.delete(Kind::Cluster, "silent").await?;
    relay.wait_until_in_use(&sandbox, false).await
}
