//! The kinds that a sandbox holds, and Cluster API's labels and annotations for them.

use std::fmt;

use kube::core::{ApiResource, GroupVersionKind};
use serde_json::{Value, json};

pub(super) const CLUSTER_NAME_LABEL: &str = "cluster.x-k8s.io/cluster-name";
pub(super) const CONTROL_PLANE_LABEL: &str = "cluster.x-k8s.io/control-plane";
pub(super) const DEPLOYMENT_LABEL: &str = "cluster.x-k8s.io/deployment-name";
/// The annotation that stops a MachineSet from creating Machines.
pub(super) const NO_NEW_MACHINES: &str = "cluster.x-k8s.io/disable-machine-create";
/// The type of the Secrets that belong to a Cluster.
pub(super) const CLUSTER_SECRET: &str = "cluster.x-k8s.io/secret";

/// The kinds that a sandbox holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    /// Cluster API's Cluster.
    Cluster,
    /// Cluster API's Machine.
    Machine,
    /// HetznerCluster.
    HetznerCluster,
    /// HetznerBareMetalMachine.
    BareMetalMachine,
    /// HetznerBareMetalHost.
    Host,
    /// HetznerBareMetalRemediation.
    Remediation,
    /// HetznerBareMetalRemediationTemplate.
    RemediationTemplate,
    /// HCloudMachine.
    CloudMachine,
    /// HCloudMachineTemplate.
    CloudTemplate,
    /// HCloudRemediation.
    CloudRemediation,
    /// Secret.
    Secret,
    /// Event, as the core API shows it.
    Event,
    /// MachineDeployment.
    MachineDeployment,
    /// MachineSet.
    MachineSet,
    /// MachineHealthCheck.
    MachineHealthCheck,
    /// KubeadmControlPlane.
    KubeadmControlPlane,
    /// KubeadmConfig.
    KubeadmConfig,
    /// KubeadmConfigTemplate.
    KubeadmConfigTemplate,
    /// The sandbox's own kind, for a control plane that has no Machines.
    HostedControlPlane,
    /// HetznerBareMetalMachineTemplate.
    BareMetalTemplate,
    /// HCloudRemediationTemplate.
    CloudRemediationTemplate,
    /// ClusterClass.
    ClusterClass,
    /// KubeadmControlPlaneTemplate.
    KubeadmControlPlaneTemplate,
    /// HetznerClusterTemplate.
    HetznerClusterTemplate,
}

impl Kind {
    /// The kinds that the operator reads or writes.
    pub(super) const PROVIDER: [Self; 12] = [
        Self::Cluster,
        Self::Machine,
        Self::HetznerCluster,
        Self::BareMetalMachine,
        Self::Host,
        Self::Remediation,
        Self::RemediationTemplate,
        Self::CloudMachine,
        Self::CloudTemplate,
        Self::CloudRemediation,
        Self::Secret,
        Self::Event,
    ];

    /// Every kind.
    pub fn all() -> impl Iterator<Item = Self> {
        Self::PROVIDER.into_iter().chain([
            Self::MachineDeployment,
            Self::MachineSet,
            Self::MachineHealthCheck,
            Self::KubeadmControlPlane,
            Self::KubeadmConfig,
            Self::KubeadmConfigTemplate,
            Self::HostedControlPlane,
            Self::BareMetalTemplate,
            Self::CloudRemediationTemplate,
            Self::ClusterClass,
            Self::KubeadmControlPlaneTemplate,
            Self::HetznerClusterTemplate,
        ])
    }

    /// The kind that an object or a reference names in its field `kind`.
    pub fn of(object: &Value) -> Option<Self> {
        Self::all().find(|kind| object["kind"] == kind.name())
    }

    /// The kind that is made from this kind of template.
    pub(super) fn instance(self) -> Option<Self> {
        let name = self.name().strip_suffix("Template")?;
        Self::all().find(|kind| kind.name() == name)
    }

    /// A reference to an object of this kind, as Cluster API writes it.
    pub fn reference(self, name: &str) -> Value {
        json!({"apiGroup": self.resource().group, "kind": self.name(), "name": name})
    }

    pub(super) fn resource(self) -> ApiResource {
        let ((group, version), kind) = self.identity();
        ApiResource::from_gvk(&GroupVersionKind::gvk(group, version, kind))
    }

    fn name(self) -> &'static str {
        self.identity().1
    }

    fn identity(self) -> ((&'static str, &'static str), &'static str) {
        const CAPI: (&str, &str) = ("cluster.x-k8s.io", "v1beta2");
        const BOOTSTRAP: (&str, &str) = ("bootstrap.cluster.x-k8s.io", "v1beta2");
        const CONTROL_PLANE: (&str, &str) = ("controlplane.cluster.x-k8s.io", "v1beta2");
        const INFRASTRUCTURE: (&str, &str) = ("infrastructure.cluster.x-k8s.io", "v1beta1");
        match self {
            Self::Cluster => (CAPI, "Cluster"),
            Self::Machine => (CAPI, "Machine"),
            Self::HetznerCluster => (INFRASTRUCTURE, "HetznerCluster"),
            Self::BareMetalMachine => (INFRASTRUCTURE, "HetznerBareMetalMachine"),
            Self::Host => (INFRASTRUCTURE, "HetznerBareMetalHost"),
            Self::Remediation => (INFRASTRUCTURE, "HetznerBareMetalRemediation"),
            Self::RemediationTemplate => (INFRASTRUCTURE, "HetznerBareMetalRemediationTemplate"),
            Self::CloudMachine => (INFRASTRUCTURE, "HCloudMachine"),
            Self::CloudTemplate => (INFRASTRUCTURE, "HCloudMachineTemplate"),
            Self::CloudRemediation => (INFRASTRUCTURE, "HCloudRemediation"),
            Self::Secret => (("", "v1"), "Secret"),
            Self::Event => (("", "v1"), "Event"),
            Self::MachineDeployment => (CAPI, "MachineDeployment"),
            Self::MachineSet => (CAPI, "MachineSet"),
            Self::MachineHealthCheck => (CAPI, "MachineHealthCheck"),
            Self::KubeadmControlPlane => (CONTROL_PLANE, "KubeadmControlPlane"),
            Self::KubeadmConfig => (BOOTSTRAP, "KubeadmConfig"),
            Self::KubeadmConfigTemplate => (BOOTSTRAP, "KubeadmConfigTemplate"),
            Self::HostedControlPlane => (CONTROL_PLANE, "HostedControlPlane"),
            Self::BareMetalTemplate => (INFRASTRUCTURE, "HetznerBareMetalMachineTemplate"),
            Self::CloudRemediationTemplate => (INFRASTRUCTURE, "HCloudRemediationTemplate"),
            Self::ClusterClass => (CAPI, "ClusterClass"),
            Self::KubeadmControlPlaneTemplate => (CONTROL_PLANE, "KubeadmControlPlaneTemplate"),
            Self::HetznerClusterTemplate => (INFRASTRUCTURE, "HetznerClusterTemplate"),
        }
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.name())
    }
}
