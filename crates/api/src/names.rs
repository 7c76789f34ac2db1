//! Labels, annotations and finalizers.

/// The API group of ironherd's kinds.
pub const GROUP: &str = "infrastructure.cluster.x-k8s.io";

/// The leader election Lease. CAPH uses the same name, so the two never act at once.
pub const LEASE: &str = "hetzner.cluster.x-k8s.io";

/// The Secret in which the operator stores failed Robot logins and quota usage.
pub const LEDGER: &str = "ironherd-robot-ledger";

/// The data key of the [`LEDGER`].
pub const LEDGER_KEY: &str = "memory.json";

/// Label keys.
pub mod label {
    /// On a host: the Cluster whose Robot credentials are used for it while it is unclaimed.
    pub const INSPECTED_VIA_CLUSTER: &str =
        "hetznerbaremetalhost.infrastructure.cluster.x-k8s.io/inspected-via-cluster";
    /// On a host: its server's location, such as `fsn1`.
    pub const LOCATION: &str = "hetznerbaremetalhost.infrastructure.cluster.x-k8s.io/location";
    /// On a host: its server's datacenter, such as `fsn1-dc14`.
    pub const DATACENTER: &str = "hetznerbaremetalhost.infrastructure.cluster.x-k8s.io/datacenter";
    /// On a host: Hetzner's name for its server's model, such as `AX41-NVMe`.
    pub const PRODUCT: &str = "hetznerbaremetalhost.infrastructure.cluster.x-k8s.io/product";
    /// On a host: its architecture as Kubernetes names it, such as `amd64`.
    pub const ARCH: &str = "hetznerbaremetalhost.infrastructure.cluster.x-k8s.io/arch";
    /// On a host: the number of its logical processors.
    pub const THREADS: &str = "hetznerbaremetalhost.infrastructure.cluster.x-k8s.io/threads";
    /// On a host: the memory that its server was sold with, such as `64`.
    pub const RAM_GB: &str = "hetznerbaremetalhost.infrastructure.cluster.x-k8s.io/ram-gb";
    /// The Cluster that an object belongs to. A host has it while it is claimed.
    pub const CLUSTER_NAME: &str = "cluster.x-k8s.io/cluster-name";
    /// On a Machine: it is part of the control plane.
    pub const CONTROL_PLANE: &str = "cluster.x-k8s.io/control-plane";
    /// On a machine: the MachineSet that it belongs to.
    pub const MACHINE_SET: &str = "cluster.x-k8s.io/set-name";
    /// On a machine: the MachineDeployment that it belongs to.
    pub const MACHINE_DEPLOYMENT: &str = "cluster.x-k8s.io/deployment-name";
    /// Compared with `--watch-filter`.
    pub const WATCH_FILTER: &str = "cluster.x-k8s.io/watch-filter";

    /// On a Secret: `clusterctl move` takes it along.
    pub const MOVE: &str = "clusterctl.cluster.x-k8s.io/move";

    pub(crate) const CONTRACT: &str = "cluster.x-k8s.io/v1beta2";
    pub(crate) const CLUSTERCTL: &str = "clusterctl.cluster.x-k8s.io";
}

/// Annotation keys.
pub mod annotation {
    /// On a host: the name of the Cluster that is to inspect it.
    pub const INSPECT_VIA_CLUSTER: &str =
        "hetznerbaremetalhost.infrastructure.cluster.x-k8s.io/get-hardwaredetails-via-wl-cluster";
    /// On a host: inspect it now. Removed when the inspection has ended.
    pub const INSPECT: &str = "hetznerbaremetalhost.infrastructure.cluster.x-k8s.io/inspect";
    /// On a host: a [`HostRecord`](crate::host::HostRecord) as JSON, written by the operator.
    pub const RECORD: &str = "hetznerbaremetalhost.infrastructure.cluster.x-k8s.io/record";
    /// On a host: the disks to wipe before its next install, or `all`. Removed after that.
    pub const WIPE_DISK: &str = "capi.syself.com/wipe-disk";
    /// On a host: ignore a failing or slow disk, both for joining the pool and for an install.
    pub const IGNORE_CHECK_DISK: &str = "capi.syself.com/ignore-check-disk";
    /// On a provisioned host: reboot it. Removed once it is back.
    pub const REBOOT: &str = "capi.syself.com/reboot";
    /// On a host: it is retired.
    pub const PERMANENT_ERROR: &str = "capi.syself.com/permanent-error";
    /// On a retired host: why it was retired.
    pub const RETIREMENT_CAUSE: &str =
        "hetznerbaremetalhost.infrastructure.cluster.x-k8s.io/retirement-cause";
    /// On a host: a [`Reservation`](crate::host::Reservation) as JSON, written by the operator.
    pub const RESERVATION: &str = "hetznerbaremetalhost.infrastructure.cluster.x-k8s.io/reserved";
    /// On a remediation: the part of its status that must survive a move, as JSON.
    pub const REMEDIATION_RECORD: &str = "infrastructure.cluster.x-k8s.io/remediation-record";
    /// On a machine: a [`RemediationHistory`](crate::remediation::RemediationHistory) as JSON.
    pub const REMEDIATION_HISTORY: &str = "infrastructure.cluster.x-k8s.io/remediation-history";
    /// On a Cluster or a machine: `true` keeps the server of a machine that fails to join as it is.
    pub const KEEP_ON_FAILURE: &str = "infrastructure.cluster.x-k8s.io/keep-on-failure";
    /// On a HetznerCluster: the minimum time, such as `135s`, between renaming a dedicated server
    /// and its first boot. It must be longer than the cloud controller manager caches Robot's
    /// server list.
    pub const JOIN_DELAY: &str = "infrastructure.cluster.x-k8s.io/join-delay";
    /// On a HetznerCluster: the numbers of the servers that it has added to its vSwitch, separated
    /// by commas. Written by the operator.
    pub const VSWITCH_MEMBERS: &str = "infrastructure.cluster.x-k8s.io/vswitch-members";
    /// On a provisioned machine: its address on the vSwitch. Written by the operator.
    pub const PRIVATE_ADDRESS: &str = "infrastructure.cluster.x-k8s.io/private-address";
    /// On a machine: the host that it has chosen, as `<namespace>/<name>`.
    pub const HOST: &str = "infrastructure.cluster.x-k8s.io/HetznerBareMetalHost";
    /// On a machine: its own UID and its chosen host's UID at the time of provisioning, as
    /// `<machine>/<host>`.
    pub const CHOICE_UIDS: &str =
        "hetznerbaremetalhost.infrastructure.cluster.x-k8s.io/choice-uids";
    /// On a HetznerCluster: `true` gives new machines `hrobot://` provider IDs.
    pub const HROBOT_PROVIDER_ID: &str = "capi.syself.com/use-hrobot-provider-id-for-baremetal";
    /// On all control plane machines: `true` allows enabling the PROXY protocol on the load
    /// balancer's existing API service.
    pub const PROXY_PROTOCOL: &str = "capi.syself.com/proxy-protocol-for-controlplane-loadbalancer";
    /// On all control plane machines: `true` allows switching the load balancer's existing API
    /// service to an HTTP health check.
    pub const HTTP_HEALTH_CHECK: &str =
        "capi.syself.com/http-health-check-for-controlplane-loadbalancer";
    /// On a Cluster or a machine: `true` names the node after its server, not its machine.
    pub const CONSTANT_HOSTNAME: &str = "capi.syself.com/constant-bare-metal-hostname";
    /// On a Namespace: `true` stops the reconciliation of all objects in it.
    pub const SKIP_NAMESPACE: &str = "capi.syself.com/skip-namespace";
    /// On a Machine: its health check, and so any remediation, leaves it alone.
    pub const SKIP_REMEDIATION: &str = "cluster.x-k8s.io/skip-remediation";
    /// On any object: pauses its reconciliation, including deletion.
    pub const PAUSED: &str = "cluster.x-k8s.io/paused";
    /// On a HetznerCluster: another system manages it.
    pub const MANAGED_BY: &str = "cluster.x-k8s.io/managed-by";
    /// On a Machine: asks its health check to replace it.
    pub const REMEDIATE_MACHINE: &str = "cluster.x-k8s.io/remediate-machine";
    /// On any object: `clusterctl move` has copied it and is about to delete it.
    pub const DELETE_FOR_MOVE: &str = "clusterctl.cluster.x-k8s.io/delete-for-move";
}

/// The keys of labels in Hetzner Cloud.
pub mod cloud_label {
    /// Followed by a HetznerCluster's name, with the value `owned`: that cluster owns the resource.
    pub const CLUSTER_PREFIX: &str = "caph-cluster-";
    /// The namespace of the owning HetznerCluster. Without it, a cluster of any namespace matches.
    pub const NAMESPACE: &str = "ironherd-namespace";
    /// On a load balancer: it existed before the cluster, and is not deleted with it.
    pub const ADOPTED: &str = "ironherd-adopted";
    /// On a server: the name of its HCloudMachine.
    pub const MACHINE: &str = "machine.caph-name";
    /// On a server: `control_plane`, `worker` or `bastion`.
    pub const ROLE: &str = "machine_type";
    /// On a server: its `imageURL` is not installed yet. Only servers with this label are
    /// installed.
    pub const BLANK: &str = "ironherd-awaits-install";
    /// On a snapshot: the name by which `imageName` refers to it.
    pub const IMAGE_NAME: &str = "caph-image-name";
}

/// The finalizer of one kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finalizer {
    /// The name that is written.
    pub name: &'static str,
    /// An older name, which is replaced with `name` wherever it is found.
    pub deprecated: &'static str,
}

impl Finalizer {
    /// On a HetznerCluster.
    pub const CLUSTER: Self = Self {
        name: "infrastructure.cluster.x-k8s.io/hetznercluster",
        deprecated: "hetznercluster.infrastructure.cluster.x-k8s.io",
    };
    /// On a Secret with credentials or an SSH key, while a cluster, machine or host uses it.
    pub const SECRET: Self = Self {
        name: "infrastructure.cluster.x-k8s.io/caph-secret",
        deprecated: "hetznercluster.infrastructure.cluster.x-k8s.io/secret",
    };
    /// On an HCloudMachine.
    pub const CLOUD_MACHINE: Self = Self {
        name: "infrastructure.cluster.x-k8s.io/hcloudmachine",
        deprecated: "hcloudmachine.infrastructure.cluster.x-k8s.io",
    };
    /// On a HetznerBareMetalHost.
    pub const HOST: Self = Self {
        name: "infrastructure.cluster.x-k8s.io/hetznerbaremetalhost",
        deprecated: "hetznerbaremetalhost.infrastructure.cluster.x-k8s.io",
    };
    /// On a HetznerBareMetalMachine.
    pub const MACHINE: Self = Self {
        name: "infrastructure.cluster.x-k8s.io/hetznerbaremetalmachine",
        deprecated: "hetznerbaremetalmachine.infrastructure.cluster.x-k8s.io",
    };
}
