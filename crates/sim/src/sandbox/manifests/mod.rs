//! The manifests that a user would write for a cluster, a host and a machine.

mod health_check;
pub(super) mod pool;

use anyhow::{Context, Result};
use futures::future::BoxFuture;
use serde_json::{Value, json};
use ssh_key::{LineEnding, PrivateKey, private::Ed25519Keypair};

pub use self::health_check::HealthCheck;
pub(super) use self::pool::Pool;
pub use self::pool::Servers;
use super::{
    Kind, Namespace, Object, ROBOT_PASSWORD, ROBOT_USER, free_address,
    kind::{CLUSTER_NAME_LABEL, CLUSTER_SECRET},
};

/// The image that a machine installs unless told otherwise.
const IMAGE_PATH: &str = "/root/.oldroot/nfs/images/Ubuntu-2404-noble-amd64-base.tar.zst";

/// Objects that are applied when this is awaited. The result is the object of ironherd's own kind,
/// such as the HetznerCluster.
#[must_use = "nothing is created until this is awaited"]
pub struct Manifests<'a> {
    namespace: &'a Namespace,
    /// In the order in which they are applied, each before those that refer to it: Cluster API
    /// waits 30 seconds before it retries a reference to a missing object.
    documents: Result<Vec<Document>>,
}

struct Document {
    role: Role,
    kind: Kind,
    name: String,
    body: Value,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Main,
    Owner,
    Secret,
    Other,
}

impl Document {
    fn new(role: Role, kind: Kind, name: &str, body: Value) -> Self {
        Self { role, kind, name: name.into(), body }
    }
}

impl<'a> Manifests<'a> {
    pub(super) fn cluster(namespace: &'a Namespace, name: &str) -> Self {
        Self { namespace, documents: cluster(name) }
    }

    pub(super) fn host(namespace: &'a Namespace, name: &str, server_id: u32) -> Self {
        let body = json!({"spec": {"serverID": server_id}});
        Self { namespace, documents: Ok(vec![Document::new(Role::Main, Kind::Host, name, body)]) }
    }

    pub(super) fn machine(namespace: &'a Namespace, name: &str, cluster: &str, port: u16) -> Self {
        let spec = dedicated_spec(cluster, port);
        Self { namespace, documents: Ok(machine(name, cluster, Kind::BareMetalMachine, spec)) }
    }

    pub(super) fn cloud_machine(namespace: &'a Namespace, name: &str, cluster: &str) -> Self {
        let documents = machine(name, cluster, Kind::CloudMachine, cloud_spec());
        Self { namespace, documents: Ok(documents) }
    }

    /// Points the Cluster's `controlPlaneRef` at a KubeadmControlPlane of the same name, and gives
    /// its endpoint a free port.
    pub fn under_kubeadm(self) -> Self {
        let name = self.documents.iter().flatten().find(|document| document.role == Role::Owner);
        let reference = name.map(|cluster| Kind::KubeadmControlPlane.reference(&cluster.name));
        match free_address() {
            Ok(address) => self
                .with(json!({"spec": {"controlPlaneEndpoint": {"port": address.port()}}}))
                .with_owner(json!({"spec": {"controlPlaneRef": reference}})),
            Err(error) => Self { documents: Err(error), ..self },
        }
    }

    /// Adjusts the HetznerCluster, host, machine or machine template by a JSON merge patch.
    pub fn with(self, patch: Value) -> Self {
        self.patch(Role::Main, &patch)
    }

    /// Adjusts Cluster API's Cluster, Machine, MachineDeployment or KubeadmControlPlane.
    pub fn with_owner(self, patch: Value) -> Self {
        self.patch(Role::Owner, &patch)
    }

    /// Adjusts a cluster's Robot Secret or a machine's bootstrap Secret. Both use `stringData`.
    pub fn with_secret(self, patch: Value) -> Self {
        self.patch(Role::Secret, &patch)
    }

    /// Gives a cluster another Robot login.
    pub fn with_login(self, user: &str, password: &str) -> Self {
        self.with_secret(json!({"stringData": {"robot-user": user, "robot-password": password}}))
    }

    fn patch(self, role: Role, patch: &Value) -> Self {
        let documents = self.documents.and_then(|mut documents| {
            let target = documents.iter_mut().find(|document| document.role == role);
            let target = target.with_context(|| format!("there is no {role:?} to adjust"))?;
            json_patch::merge(&mut target.body, patch);
            Ok(documents)
        });
        Self { documents, ..self }
    }
}

impl<'a> IntoFuture for Manifests<'a> {
    type Output = Result<Object>;
    type IntoFuture = BoxFuture<'a, Self::Output>;

    fn into_future(self) -> Self::IntoFuture {
        Box::pin(async move {
            let mut main = Object::default();
            for Document { role, kind, name, body } in self.documents? {
                let applied = self.namespace.apply(kind, &name, body).await?;
                if role == Role::Main {
                    main = applied;
                }
            }
            Ok(main)
        })
    }
}

fn cluster(name: &str) -> Result<Vec<Document>> {
    let (robot, rescue_key) = (format!("{name}-robot"), format!("{name}-rescue-key"));
    let login = json!({"stringData": {"robot-user": ROBOT_USER, "robot-password": ROBOT_PASSWORD}});
    let owner = json!({"spec": {"infrastructureRef": Kind::HetznerCluster.reference(name)}});
    let main = json!({"spec": {
        "controlPlaneEndpoint": {"host": "127.0.0.1", "port": 6443},
        "controlPlaneLoadBalancer": {"enabled": false},
        "controlPlaneRegions": ["fsn1"],
        "hetznerSecretRef": {
            "name": robot,
            "key": {"hetznerRobotUser": "robot-user", "hetznerRobotPassword": "robot-password"},
        },
        "sshKeys": {"robotRescueSecretRef": key_reference(&rescue_key)},
    }});
    Ok(vec![
        Document::new(Role::Secret, Kind::Secret, &robot, login),
        key_secret(&rescue_key)?,
        key_secret(&os_key(name))?,
        Document::new(Role::Main, Kind::HetznerCluster, name, main),
        Document::new(Role::Owner, Kind::Cluster, name, owner),
    ])
}

fn machine(name: &str, cluster: &str, kind: Kind, main: Value) -> Vec<Document> {
    let bootstrap = format!("{name}-bootstrap");
    let data = bootstrap_secret(cluster, name);
    let owner = json!({"spec": {
        "clusterName": cluster,
        "bootstrap": {"dataSecretName": bootstrap},
        "infrastructureRef": kind.reference(name),
    }});
    vec![
        Document::new(Role::Secret, Kind::Secret, &bootstrap, data),
        Document::new(Role::Main, kind, name, main),
        Document::new(Role::Owner, Kind::Machine, name, owner),
    ]
}

pub(super) fn bootstrap_secret(cluster: &str, machine: &str) -> Value {
    cluster_secret(cluster, json!({"format": "cloud-config", "value": bootstrap_data(machine)}))
}

/// A Secret with the cluster name label, without which Cluster API's cache ignores it.
fn cluster_secret(cluster: &str, data: Value) -> Value {
    let metadata = json!({"labels": {CLUSTER_NAME_LABEL: cluster}});
    json!({"metadata": metadata, "type": CLUSTER_SECRET, "stringData": data})
}

/// Applies the Secret `<cluster>-<purpose>`.
pub(super) async fn add_cluster_secret(
    namespace: &Namespace,
    cluster: &str,
    purpose: &str,
    data: Value,
) -> Result<()> {
    let name = format!("{cluster}-{purpose}");
    namespace.apply(Kind::Secret, &name, cluster_secret(cluster, data)).await.map(drop)
}

fn cloud_spec() -> Value {
    json!({"spec": {"type": "cx23", "imageName": "ubuntu-24.04"}})
}

fn dedicated_spec(cluster: &str, ssh_port: u16) -> Value {
    json!({"spec": {
        "installImage": {
            "image": {"path": IMAGE_PATH},
            "partitions": [
                {"mount": "/boot", "fileSystem": "ext4", "size": "1024M"},
                {"mount": "/", "fileSystem": "ext4", "size": "all"},
            ],
        },
        "sshSpec": {"secretRef": key_reference(&os_key(cluster)), "portAfterInstallImage": ssh_port},
    }})
}

/// The bootstrap data of the machine of that name. It holds `join-token-of-<machine>`, which
/// stands for the secret in real data.
pub fn bootstrap_data(machine: &str) -> String {
    format!("#cloud-config\nruncmd:\n  - kubeadm join --token join-token-of-{machine}\n")
}

fn os_key(cluster: &str) -> String {
    format!("{cluster}-os-key")
}

fn key_reference(secret: &str) -> Value {
    let key = json!({"name": "sshkey-name", "publicKey": "ssh-publickey", "privateKey": "ssh-privatekey"});
    json!({"name": secret, "key": key})
}

fn key_secret(name: &str) -> Result<Document> {
    Ok(Document::new(Role::Other, Kind::Secret, name, json!({"stringData": key_data(name)?})))
}

/// Generates an SSH key, and returns the data of its Secret. `name` is the key's name in Robot.
pub(super) fn key_data(name: &str) -> Result<Value> {
    let key = PrivateKey::from(Ed25519Keypair::from_seed(&rand::random()));
    Ok(json!({
        "sshkey-name": name,
        "ssh-publickey": key.public_key().to_openssh()?,
        "ssh-privatekey": *key.to_openssh(LineEnding::LF)?,
    }))
}
