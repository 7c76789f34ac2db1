//! Condition types and reasons. `docs/conditions.md` says what to do about each reason.

pub mod reason;
#[doc(hidden)]
pub mod table;

use self::table::ConditionType;

/// Defines a constant for each condition type, and the table of all of them.
macro_rules! conditions {
    ($($(#[doc = $meaning:literal])+ $constant:ident = $name:literal on $kinds:literal;)*) => {
        $($(#[doc = $meaning])+ pub const $constant: &str = $name;)*

        const ALL: &[ConditionType] = &[$(ConditionType {
            name: $name,
            kinds: $kinds,
            meaning: concat!($($meaning),+).trim_ascii(),
        },)*];
    };
}

conditions! {
    /// A host is `available` or `provisioned`, a cluster is provisioned, a machine is provisioned
    /// and its server runs, a template's capacity is known, or a remediation has healed its machine.
    READY = "Ready" on "all";
    /// The object or its Cluster is paused, or the object is too large to be read.
    PAUSED = "Paused" on "all";
    /// A cluster's Robot account has the host's server.
    CLUSTER_ASSOCIATED = "ClusterAssociated" on "host";
    /// The Robot login can be read, and Robot has not rejected it.
    ROBOT_CREDENTIALS_AVAILABLE = "RobotCredentialsAvailable" on "host";
    /// The SSH keys that an install needs can be read.
    SSH_KEYS_AVAILABLE = "SSHKeysAvailable" on "host";
    /// The host's hardware is known.
    HARDWARE_INSPECTED = "HardwareInspected" on "host";
    /// The host's root device hints match its disks.
    ROOT_DEVICE_HINTS_VALIDATED = "RootDeviceHintsValidated" on "host";
    /// The server runs the operating system that was installed for its machine.
    PROVISION_SUCCEEDED = "ProvisionSucceeded" on "host";
    /// Present, and `False`, only while other annotations leave no room for the annotation
    /// `record`.
    RECORD_FITS = "RecordFits" on "host";
    /// The host has an address on its cluster's vSwitch. Present only while it needs or holds one.
    PRIVATE_ADDRESS_ASSIGNED = "PrivateAddressAssigned" on "host";
    /// The server's firewall in Robot lets SSH and the vSwitch's traffic through. It is checked only
    /// for a cluster with a vSwitch.
    ROBOT_FIREWALL_OPEN = "RobotFirewallOpen" on "host";
    /// The machine holds a host.
    HOST_ASSOCIATED = "HostAssociated" on "machine";
    /// The machine's server runs the operating system that was installed for it.
    SERVER_AVAILABLE = "ServerAvailable" on "machine, cloud machine";
    /// Present, and `False`, only while the Node and the machine have different provider IDs.
    NODE_MATCHED = "NodeMatched" on "machine";
    /// The Machine is marked for replacement. Present only while its host is in maintenance.
    REPLACEMENT_REQUESTED = "ReplacementRequested" on "machine";
    /// The Hetzner Cloud token can be read, and has not been rejected.
    HCLOUD_TOKEN_AVAILABLE = "HCloudTokenAvailable" on "all that use the token";
    /// The machine has a server with its image. `Unknown` while a new server cannot be read.
    SERVER_CREATED = "ServerCreated" on "cloud machine";
    /// The cluster's private network matches the spec. On a machine it is present, and `False`,
    /// only while the server is not attached to that network.
    NETWORK_READY = "NetworkReady" on "cluster, cloud machine";
    /// The load balancer matches the spec, and has the control plane as its targets.
    LOAD_BALANCER_READY = "LoadBalancerReady" on "cluster";
    /// The placement groups match the spec.
    PLACEMENT_GROUPS_SYNCED = "PlacementGroupsSynced" on "cluster";
    /// The cluster's dedicated servers are on its vSwitch, and those that it has released are not.
    VSWITCH_READY = "VSwitchReady" on "cluster";
    /// The firewall has its rules, and is applied to the cluster's cloud servers.
    FIREWALL_READY = "FirewallReady" on "cluster";
    /// The bastion runs behind its firewall.
    BASTION_READY = "BastionReady" on "cluster";
    /// The workload cluster's API answers.
    TARGET_CLUSTER_READY = "TargetClusterReady" on "cluster";
    /// The workload cluster has the current credentials.
    TARGET_CLUSTER_SECRET_READY = "TargetClusterSecretReady" on "cluster";
    /// The object's resources in Hetzner Cloud are being deleted.
    DELETING = "Deleting" on "cluster, cloud machine";
    /// The latest reboot was sent.
    REBOOT_SENT = "RebootSent" on "remediation";
}
