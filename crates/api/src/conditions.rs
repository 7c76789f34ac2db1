//! Condition types and reasons. `docs/conditions.md` says what to do about each reason.

macro_rules! names {
    ($($(#[$doc:meta])* $constant:ident = $text:literal,)*) => {
        $($(#[$doc])* pub const $constant: &str = $text;)*
    };
}

names! {
    /// The summary of an object's other conditions.
    READY = "Ready",
    /// The object or its Cluster is paused.
    PAUSED = "Paused",
    /// A cluster's Robot account knows the host's server.
    CLUSTER_ASSOCIATED = "ClusterAssociated",
    /// The Robot login can be read, and Robot has not rejected it.
    ROBOT_CREDENTIALS_AVAILABLE = "RobotCredentialsAvailable",
    /// The SSH keys that an install needs can be read.
    SSH_KEYS_AVAILABLE = "SSHKeysAvailable",
    /// The host's hardware is known.
    HARDWARE_INSPECTED = "HardwareInspected",
    /// The host's hints name disks that it has.
    ROOT_DEVICE_HINTS_VALIDATED = "RootDeviceHintsValidated",
    /// The claimed host runs its machine's system.
    PROVISION_SUCCEEDED = "ProvisionSucceeded",
    /// Present, and `False`, only while the host's annotations leave no room for its record.
    RECORD_FITS = "RecordFits",
    /// The machine holds a host.
    HOST_ASSOCIATED = "HostAssociated",
    /// The machine's server runs the machine's system.
    SERVER_AVAILABLE = "ServerAvailable",
    /// The latest reboot of a remediation has left.
    REBOOT_SENT = "RebootSent",
    /// Present, and `False`, only while the machine's Node has another provider ID than it.
    NODE_MATCHED = "NodeMatched",
    /// Present only while the machine's host is in maintenance: its Machine is marked for
    /// replacement.
    REPLACEMENT_REQUESTED = "ReplacementRequested",
    /// The Hetzner Cloud token can be read, and has not been rejected.
    HCLOUD_TOKEN_AVAILABLE = "HCloudTokenAvailable",
    /// The cloud machine has a server.
    SERVER_CREATED = "ServerCreated",
    /// The cluster's private network is as its spec says. On a machine: its server is in it.
    NETWORK_READY = "NetworkReady",
    /// The cluster's load balancer is as its spec says, with the control plane as its targets.
    LOAD_BALANCER_READY = "LoadBalancerReady",
    /// The cluster's placement groups exist.
    PLACEMENT_GROUPS_SYNCED = "PlacementGroupsSynced",
    /// The cluster's bastion runs behind its firewall.
    BASTION_READY = "BastionReady",
    /// What a deleted object has in Hetzner Cloud is being removed.
    DELETING = "Deleting",
    /// The workload cluster's API answers.
    TARGET_CLUSTER_READY = "TargetClusterReady",
    /// The workload cluster has the current credentials.
    TARGET_CLUSTER_SECRET_READY = "TargetClusterSecretReady",
}

/// Reasons of conditions and events. A condition that is `True` has its type as its reason.
pub mod reason {
    names! {
        /// Nothing is paused.
        NOT_PAUSED = "NotPaused",
        /// The object or the cluster that it needs is paused.
        PAUSED = "Paused",
        /// The object is being deleted.
        DELETING = "Deleting",
        /// Cluster API has not yet made itself the owner.
        WAITING_FOR_OWNER = "WaitingForOwner",
        /// The manifest asks for something that ironherd cannot do.
        UNSUPPORTED = "Unsupported",
        /// The HetznerCluster has no control plane endpoint.
        ENDPOINT_MISSING = "EndpointMissing",

        /// The namespace has no cluster.
        NO_CLUSTER = "NoCluster",
        /// The cluster that is named does not exist.
        CLUSTER_NOT_FOUND = "ClusterNotFound",
        /// No Robot account that was tried knows the server.
        SERVER_NOT_FOUND = "ServerNotFound",
        /// A Secret does not exist.
        SECRET_NOT_FOUND = "SecretNotFound",
        /// A Secret lacks a key, or its value is empty.
        SECRET_KEY_MISSING = "SecretKeyMissing",
        /// A value in a Secret cannot be used.
        SECRET_INVALID = "SecretInvalid",
        /// Hetzner has rejected the login or the token.
        CREDENTIALS_REJECTED = "CredentialsRejected",
        /// A call to Hetzner has to wait, for quota or to avoid a login block.
        WAITING_FOR_QUOTA = "WaitingForQuota",
        /// A call to Robot has failed and will be repeated.
        ROBOT_ERROR = "RobotError",
        /// A call to Hetzner Cloud has failed and will be repeated.
        CLOUD_ERROR = "CloudError",
        /// Hetzner Cloud has refused a request.
        CLOUD_REFUSED = "CloudRefused",
        /// Hetzner Cloud has accepted the order for a server, and then failed to create it.
        CREATION_FAILED = "CreationFailed",
        /// The project lacks something that the spec names.
        NOT_IN_PROJECT = "NotInProject",
        /// Something in the project is in the way, and is not the cluster's to change.
        OWNED_BY_OTHERS = "OwnedByOthers",
        /// Something that is needed is being created.
        CREATING = "Creating",
        /// The control plane endpoint is an address that the load balancer does not have.
        ENDPOINT_MISMATCH = "EndpointMismatch",
        /// The control plane has yet to answer, or to allow a change to the load balancer.
        WAITING_FOR_CONTROL_PLANE = "WaitingForControlPlane",
        /// A call to the management cluster has failed and will be repeated.
        KUBERNETES_ERROR = "KubernetesError",
        /// The operator itself cannot do its work, as with a full `TMPDIR`.
        OPERATOR_ERROR = "OperatorError",
        /// The API server has refused to store the object.
        SAVE_REFUSED = "SaveRefused",
        /// The host's other annotations leave no room for its record.
        ANNOTATIONS_TOO_LARGE = "AnnotationsTooLarge",

        /// A change to another object has yet to be seen.
        SAVING = "Saving",

        /// Another host object has the same server ID and takes precedence.
        DUPLICATE_SERVER_ID = "DuplicateServerID",
        /// The host is in maintenance mode.
        IN_MAINTENANCE = "InMaintenance",
        /// The host carries the annotation of a retired host.
        RETIRED = "Retired",
        /// A machine names the host or its server.
        IN_USE = "InUse",
        /// The server's name in Robot is that of a provisioned node.
        POSSIBLY_IN_USE = "PossiblyInUse",
        /// The inspection waits for an annotation.
        WAITING_FOR_ANNOTATION = "WaitingForAnnotation",
        /// The server is on its way into the rescue system.
        BOOTING_RESCUE = "BootingRescue",
        /// The hardware is being read.
        READING_HARDWARE = "ReadingHardware",
        /// The server has no address.
        NO_ADDRESS = "NoAddress",
        /// Robot offers no way to restart the server that needs no technician.
        NO_RESET = "NoReset",
        /// The server did not reach the rescue system.
        RESCUE_NOT_REACHED = "RescueNotReached",
        /// Robot gives the rescue system's host keys in a form that cannot be read.
        HOST_KEY_UNREADABLE = "HostKeyUnreadable",
        /// The hardware could not be read.
        INSPECTION_FAILED = "InspectionFailed",
        /// The host has no root device hints.
        HINTS_MISSING = "HintsMissing",
        /// The root device hints do not name the right disks.
        HINTS_INVALID = "HintsInvalid",

        /// The machine that holds the host does not exist.
        MACHINE_NOT_FOUND = "MachineNotFound",
        /// The Cluster's infrastructure is not yet provisioned.
        WAITING_FOR_CLUSTER = "WaitingForCluster",
        /// There is no bootstrap data yet.
        WAITING_FOR_BOOTSTRAP_DATA = "WaitingForBootstrapData",
        /// The object's spec is wrong.
        INVALID_SPEC = "InvalidSpec",
        /// The object, or one that it needs, is too large to be read whole.
        TOO_LARGE = "TooLarge",
        /// No host is free for the machine.
        NO_HOST_AVAILABLE = "NoHostAvailable",
        /// The machine is claiming a host, or giving it up.
        CLAIMING = "Claiming",
        /// The host that the machine holds is gone.
        HOST_NOT_FOUND = "HostNotFound",
        /// The host is being made ready for the install.
        PREPARING = "Preparing",
        /// A hinted disk is failing, or reads too slowly.
        DISK_CHECK_FAILED = "DiskCheckFailed",
        /// Another disk holds a system, or something that the install would damage.
        OTHER_SYSTEM_FOUND = "OtherSystemFound",
        /// The request to wipe disks does not name the right ones.
        WIPE_INVALID = "WipeInvalid",
        /// The installer is running.
        INSTALLING = "Installing",
        /// The install has failed.
        INSTALL_FAILED = "InstallFailed",
        /// The installed system is booting.
        BOOTING_SYSTEM = "BootingSystem",
        /// The installed system did not come up.
        FIRST_BOOT_FAILED = "FirstBootFailed",
        /// Installs from the machine's template keep failing, so the next one waits.
        INSTALL_BACK_OFF = "InstallBackOff",
        /// The machine has failed to join, and an annotation keeps its server as it is.
        KEPT_ON_FAILURE = "KeptOnFailure",
        /// The host is on its way back to the pool.
        DEPROVISIONING = "Deprovisioning",

        /// The Node and the machine name their server in different formats.
        PROVIDER_ID_MISMATCH = "ProviderIDMismatch",
        /// The server is on its way up.
        INSTANCE_STARTING = "InstanceStarting",
        /// Hetzner is at work on the server.
        INSTANCE_BUSY = "InstanceBusy",
        /// The server is shutting down.
        INSTANCE_STOPPING = "InstanceStopping",
        /// The server is being deleted.
        INSTANCE_DELETING = "InstanceDeleting",
        /// Hetzner does not know what state the server is in, or names one that is new.
        INSTANCE_UNKNOWN = "InstanceUnknown",
        /// The server is off.
        INSTANCE_STOPPED = "InstanceStopped",
        /// The server does not run the machine's system, and will not by itself.
        INSTANCE_FAILED = "InstanceFailed",
        /// The server runs the rescue system.
        INSTANCE_IN_RESCUE = "InstanceInRescue",
        /// The server has power, but neither its Node nor SSH answers.
        INSTANCE_CRASHED = "InstanceCrashed",
        /// The server's power cannot be controlled.
        INSTANCE_POWER_ERROR = "InstancePowerError",
        /// Hetzner does not know the server, and its Node is down.
        INSTANCE_NOT_FOUND = "InstanceNotFound",

        /// The health check has yet to say what it has found.
        WAITING_FOR_TRIGGER = "WaitingForTrigger",
        /// The machine is still being provisioned, or its Node is given time to join.
        WAITING_FOR_PROVISIONING = "WaitingForProvisioning",
        /// The workload cluster's API does not answer.
        WORKLOAD_CLUSTER_UNREACHABLE = "WorkloadClusterUnreachable",
        /// Other Nodes are just coming back.
        SETTLING = "Settling",
        /// Other machines go first: for a reboot, for a host, or for a replacement.
        WAITING_FOR_TURN = "WaitingForTurn",
        /// The server was rebooted, and is given its time.
        REBOOTED = "Rebooted",
        /// The trigger has long cleared, but the health check keeps its request.
        NOT_WITHDRAWN = "NotWithdrawn",
        /// The cloud machine is being replaced.
        MACHINE_REPLACED = "MachineReplaced",
        /// The machine is being replaced, and its host returns to the pool.
        HOST_REUSED = "HostReused",
        /// The machine is being replaced, and its host leaves the pool.
        HOST_RETIRED = "HostRetired",

        /// Event: what the health check has found cannot be read, so the host is not retired.
        TRIGGER_UNREADABLE = "TriggerUnreadable",
        /// Event: a health check's verdict on a Machine that has recovered was taken back.
        RECOVERED = "Recovered",
        /// Event: a server has not come back from a reboot that was asked for.
        REBOOT_FAILED = "RebootFailed",
        /// Event: the host has changed its state.
        STATE_CHANGED = "StateChanged",
        /// Event: the server was reset through Robot.
        SERVER_RESET = "ServerReset",
        /// Event: a hinted disk is past its rated life, and is used all the same.
        DISK_WORN = "DiskWorn",
        /// Event: the first boot counts as a success, but something is amiss.
        FIRST_BOOT_DEGRADED = "FirstBootDegraded",
        /// Event: something in the Hetzner Cloud project was created, changed or deleted.
        PROJECT_CHANGED = "ProjectChanged",
        /// Event: Hetzner Cloud has accepted a call, and one of its actions has failed later.
        CLOUD_ACTION_FAILED = "CloudActionFailed",
        /// Event: a deletion has left something in the Hetzner Cloud project.
        LEFT_IN_PROJECT = "LeftInProject",
        /// Event: a kubelet's request for a serving certificate was approved.
        CERTIFICATE_APPROVED = "CertificateApproved",
        /// Event: a kubelet's request for a serving certificate was denied.
        CERTIFICATE_DENIED = "CertificateDenied",
        /// Event: the host's state was read from what CAPH has stored.
        TAKEN_OVER = "TakenOver",
        /// Event: a temporary key could not be removed from Robot.
        KEY_LEFT_IN_ROBOT = "KeyLeftInRobot",
    }
}
