//! The manifests of a MachineDeployment and of a KubeadmControlPlane, with their templates.

use anyhow::Result;
use serde_json::{Value, json};

use super::{Document, Manifests, Role, cloud_spec, cluster_secret, dedicated_spec};
use crate::sandbox::{Kind, Namespace, authority::Authority, kind::DEPLOYMENT_LABEL};

/// The name suffixes of the Secrets that an external etcd needs. Any key pair will do.
pub(in crate::sandbox) const ETCD_SECRETS: [&str; 2] = ["etcd", "apiserver-etcd-client"];
const VERSION: &str = "v1.34.1";

/// What Machines run on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Servers {
    /// Dedicated servers, each with a HetznerBareMetalHost.
    Dedicated,
    /// Hetzner Cloud.
    Cloud,
}

/// Machines from one template, which has the pool's name.
pub(in crate::sandbox) struct Pool<'a> {
    pub(in crate::sandbox) name: &'a str,
    pub(in crate::sandbox) cluster: &'a str,
    pub(in crate::sandbox) servers: Servers,
    pub(in crate::sandbox) replicas: usize,
    pub(in crate::sandbox) ssh_port: u16,
}

impl Pool<'_> {
    pub(in crate::sandbox) fn as_workers<'a>(&self, namespace: &'a Namespace) -> Manifests<'a> {
        let Self { name, cluster, replicas, .. } = *self;
        let (template, labels) = (self.template(), json!({DEPLOYMENT_LABEL: name}));
        let bootstrap = json!({"spec": {"template": {"spec": kubeadm_config()}}});
        let deployment = json!({"spec": {
            "clusterName": cluster,
            "replicas": replicas,
            "selector": {"matchLabels": labels},
            "template": {"metadata": {"labels": labels}, "spec": {
                "clusterName": cluster,
                "version": VERSION,
                "bootstrap": {"configRef": Kind::KubeadmConfigTemplate.reference(name)},
                "infrastructureRef": template.kind.reference(name),
            }},
        }});
        let documents = vec![
            template,
            Document::new(Role::Other, Kind::KubeadmConfigTemplate, name, bootstrap),
            Document::new(Role::Owner, Kind::MachineDeployment, name, deployment),
        ];
        Manifests { namespace, documents: Ok(documents) }
    }

    pub(in crate::sandbox) fn as_control_plane<'a>(
        &self,
        namespace: &'a Namespace,
    ) -> Manifests<'a> {
        Manifests { namespace, documents: self.control_plane() }
    }

    fn control_plane(&self) -> Result<Vec<Document>> {
        let Self { name, cluster, replicas, .. } = *self;
        let mut documents = Vec::new();
        for purpose in ETCD_SECRETS {
            let secret = cluster_secret(cluster, Authority::generate()?.0.as_secret_data());
            let name = format!("{cluster}-{purpose}");
            documents.push(Document::new(Role::Other, Kind::Secret, &name, secret));
        }
        let mut config = kubeadm_config();
        config["clusterConfiguration"] = external_etcd();
        let template = self.template();
        let control_plane = json!({"spec": {
            "replicas": replicas,
            "version": VERSION,
            "machineTemplate": {"spec": {"infrastructureRef": template.kind.reference(name)}},
            "kubeadmConfigSpec": config,
        }});
        let owner = Document::new(Role::Owner, Kind::KubeadmControlPlane, name, control_plane);
        documents.extend([template, owner]);
        Ok(documents)
    }

    pub(super) fn template(&self) -> Document {
        let (kind, machine) = match self.servers {
            Servers::Dedicated => {
                (Kind::BareMetalTemplate, dedicated_spec(self.cluster, self.ssh_port))
            }
            Servers::Cloud => (Kind::CloudTemplate, cloud_spec()),
        };
        Document::new(Role::Main, kind, self.name, json!({"spec": {"template": machine}}))
    }
}

/// A `clusterConfiguration` with an external etcd. With a managed etcd, KubeadmControlPlane would
/// try to connect to its members, which do not run.
pub(in crate::sandbox) fn external_etcd() -> Value {
    json!({"etcd": {"external": {
        "endpoints": ["https://127.0.0.1:2379"],
        "caFile": "/etc/kubernetes/pki/etcd/ca.crt",
        "certFile": "/etc/kubernetes/pki/apiserver-etcd-client.crt",
        "keyFile": "/etc/kubernetes/pki/apiserver-etcd-client.key",
    }}})
}

/// A kubeadm config with a fake join token, which the leak check searches for.
fn kubeadm_config() -> Value {
    json!({"preKubeadmCommands": ["echo join-token-of-kubeadm"]})
}
