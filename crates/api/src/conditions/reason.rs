//! Reasons of conditions and events. A condition that is `True` has its type as its reason.

use super::table::{Class, Reason};

/// Defines a constant for each reason, and the table of all of them.
///
/// An entry has its meaning as a doc comment, then its name, optionally `=>` what a person should
/// do, and optionally `@` the page of the manual that says more.
macro_rules! reasons {
    ($($class:ident {$(
        $(#[doc = $meaning:literal])+
        $constant:ident = $name:literal $(=> $advice:literal)? $(@ $page:literal)?;
    )*})*) => {
        $($($(#[doc = $meaning])+ pub const $constant: &str = $name;)*)*

        pub(super) const ALL: &[Reason] = &[$($(Reason {
            name: $name,
            class: Class::$class,
            meaning: concat!($($meaning),+).trim_ascii(),
            advice: concat!($($advice)?),
            page: concat!($($page)?),
        },)*)*];
    };
}

reasons! {
    NeedsAction {
        /// The manifest asks for something that ironherd cannot do.
        UNSUPPORTED = "Unsupported"
            => "Correct the field that the message names.";
        /// The HetznerCluster has no control plane endpoint.
        ENDPOINT_MISSING = "EndpointMissing"
            => "Set `controlPlaneEndpoint`.";
        /// The namespace has no cluster.
        NO_CLUSTER = "NoCluster"
            => "Create a Cluster with a HetznerCluster in the host's namespace.";
        /// The cluster that is named does not exist.
        CLUSTER_NOT_FOUND = "ClusterNotFound"
            => "Create the cluster that the message names, or correct the annotation.";
        /// None of the Robot accounts that were tried has the server.
        SERVER_NOT_FOUND = "ServerNotFound"
            => "Check `spec.serverID`, and which account the credentials belong to.";
        /// A Secret does not exist.
        SECRET_NOT_FOUND = "SecretNotFound"
            => "Create or correct the Secret and key that the message names.";
        /// A Secret lacks a key, or its value is empty.
        SECRET_KEY_MISSING = "SecretKeyMissing"
            => "Create or correct the Secret and key that the message names.";
        /// A value in a Secret cannot be used.
        SECRET_INVALID = "SecretInvalid"
            => "Create or correct the Secret and key that the message names.";
        /// The vSwitch does not exist or is cancelled, or a server cannot join it.
        VSWITCH_FAILED = "VSwitchFailed"
            => "Check `spec.vSwitch.id`, and remove the cause that Robot gives." @ "networking.md";
        /// The host has no private address, or one that is outside the vSwitch's range.
        ADDRESS_INVALID = "AddressInvalid"
            => "Correct `spec.privateAddress`, or the cluster's pool." @ "networking.md";
        /// Another server has the same private address, or may still use it.
        ADDRESS_IN_USE = "AddressInUse"
            => "Use another address, or free this one as the message says." @ "networking.md";
        /// The pool is empty or missing, or its provider does not run.
        POOL_UNAVAILABLE = "PoolUnavailable"
            => "Create or enlarge the pool, or correct `spec.vSwitch.poolRef`." @ "networking.md";
        /// The server's firewall in Robot would drop traffic that the cluster needs.
        BLOCKED_BY_FIREWALL = "BlockedByFirewall"
            => "Add the rule that the message names in Robot." @ "networking.md";
        /// Hetzner Cloud has refused a request.
        CLOUD_REFUSED = "CloudRefused"
            => "Remove the cause that Hetzner Cloud gives, such as a limit or a protection.";
        /// Hetzner Cloud has accepted the order for a server, and then failed to create it.
        CREATION_FAILED = "CreationFailed"
            => "Correct the cause in the message, and replace the Machine.";
        /// The project lacks something that the spec names.
        NOT_IN_PROJECT = "NotInProject"
            => "Add what the message names to the project, or correct the spec.";
        /// A resource that the cluster does not own conflicts with one that it needs.
        OWNED_BY_OTHERS = "OwnedByOthers"
            => "Rename or relabel that resource, or use another name.";
        /// The control plane endpoint is an address that the load balancer does not have.
        ENDPOINT_MISMATCH = "EndpointMismatch"
            => "Check that the token is the right project's. If the load balancer was deleted, \
                the cluster needs a new endpoint.";
        /// The host's other annotations leave no room for its record.
        ANNOTATIONS_TOO_LARGE = "AnnotationsTooLarge"
            => "Remove annotations from the host, until 16 of their 256 KiB are free.";
        /// Another host object has the same server ID and takes precedence.
        DUPLICATE_SERVER_ID = "DuplicateServerID"
            => "Delete one of the two hosts.";
        /// The host is in maintenance mode.
        IN_MAINTENANCE = "InMaintenance"
            => "Turn `spec.maintenanceMode` off when the work is done.";
        /// The host carries the annotation of a retired host.
        RETIRED = "Retired"
            => "Remove the annotation `capi.syself.com/permanent-error` once the server is \
                repaired.";
        /// A machine still refers to the host or its server.
        IN_USE = "InUse"
            => "Delete the machine that the message names, if the server is really free.";
        /// The server's name in Robot is that of a provisioned node, so it may be in use elsewhere.
        POSSIBLY_IN_USE = "PossiblyInUse"
            => "Run the command in the message, if the server may be rebooted.";
        /// The inspection waits for an annotation.
        WAITING_FOR_ANNOTATION = "WaitingForAnnotation"
            => "Run the command in the message, if the server may be rebooted.";
        /// The server has no address.
        NO_ADDRESS = "NoAddress"
            => "Order an IPv4 or IPv6 address, then annotate the host with `inspect`.";
        /// Robot offers no way to restart the server that needs no technician.
        NO_RESET = "NoReset"
            => "Look at the server in Robot, then annotate the host with `inspect`.";
        /// The server did not reach the rescue system.
        RESCUE_NOT_REACHED = "RescueNotReached"
            => "Look at the server in Robot, then annotate the host with `inspect`.";
        /// Robot reports the rescue system's host keys in a format that ironherd cannot read.
        HOST_KEY_UNREADABLE = "HostKeyUnreadable"
            => "Report the message. The server is not reset, and continues once ironherd can \
                read the keys.";
        /// The hardware could not be read.
        INSPECTION_FAILED = "InspectionFailed"
            => "Look at the server in Robot, then annotate the host with `inspect`.";
        /// The host has no root device hints.
        HINTS_MISSING = "HintsMissing"
            => "Set hints. `kubectl herd disks` lists the disks, and suggests some."
            @ "hosts.md#root-device-hints";
        /// The root device hints do not match the disks.
        HINTS_INVALID = "HintsInvalid"
            => "Set hints. `kubectl herd disks` lists the disks, and suggests some."
            @ "hosts.md#root-device-hints";
        /// The machine that the host's `spec.consumerRef` names does not exist.
        MACHINE_NOT_FOUND = "MachineNotFound"
            => "Restore the machine, or remove the host's `spec.consumerRef` to release the \
                server.";
        /// The object's spec is wrong.
        INVALID_SPEC = "InvalidSpec"
            => "Correct the field that the message names.";
        /// The object, or one that it needs, is too large to be read whole.
        TOO_LARGE = "TooLarge"
            => "Shorten or remove the field that the message names, or delete the object."
            @ "operator.md#objects-that-are-too-large";
        /// No host is free for the machine.
        NO_HOST_AVAILABLE = "NoHostAvailable"
            => "Add a host, or fix one of the hosts that the message counts.";
        /// The host that the machine holds is gone.
        HOST_NOT_FOUND = "HostNotFound"
            => "Restore the host of the machine's server. If it was lost before the machine was \
                provisioned, delete the Machine.";
        /// A hinted disk is failing, or reads too slowly.
        DISK_CHECK_FAILED = "DiskCheckFailed"
            => "Have the disk replaced, hint another, or waive the check."
            @ "installs.md#checks-before-the-first-write";
        /// Another disk holds a system, or something that the install would damage.
        OTHER_SYSTEM_FOUND = "OtherSystemFound"
            => "Name the disk in the annotation `wipe-disk` if it may be erased, then end the \
                retirement."
            @ "installs.md#wiping-other-disks";
        /// The annotation `wipe-disk` does not match the disks.
        WIPE_INVALID = "WipeInvalid"
            => "Correct the annotation `wipe-disk`. The message lists the disks.";
        /// The install has failed.
        INSTALL_FAILED = "InstallFailed"
            => "Correct the cause in the message, and replace the Machine.";
        /// The disks of a released host could not be cleaned.
        CLEANING_FAILED = "CleaningFailed"
            => "Annotate the host with `inspect` to try again, or set `spec.cleaning` to `None` to \
                return it to the pool as it is."
            @ "fleet.md#cleaning";
        /// No inspected host matches the machine template, so its capacity is unknown.
        NO_HOST_MATCHES = "NoHostMatches"
            => "Add a host, or correct the template's `hostSelector`."
            @ "fleet.md#scaling-from-zero";
        /// The installed system did not come up.
        FIRST_BOOT_FAILED = "FirstBootFailed"
            => "Correct the cause in the message, and replace the Machine.";
        /// Installs from the machine's template keep failing, so the next one waits.
        INSTALL_BACK_OFF = "InstallBackOff"
            => "Correct the template. The message gives the last failure, and when the next try \
                comes."
            @ "hosts.md#failed-installs";
        /// The machine has failed to join, and the annotation `keep-on-failure` preserves its
        /// server.
        KEPT_ON_FAILURE = "KeptOnFailure"
            => "Look at the server, then delete the Machine or remove the annotation \
                `keep-on-failure`.";
        /// The Node and the machine have provider IDs in different formats.
        PROVIDER_ID_MISMATCH = "ProviderIDMismatch"
            => "Give the cloud controller and the HetznerCluster the same format, and replace \
                the Machine."
            @ "hosts.md#claim-and-install";
        /// Hetzner does not know the server's state, or reports one that ironherd does not know.
        INSTANCE_UNKNOWN = "InstanceUnknown"
            => "Ask Hetzner's support to look at the server.";
        /// The server is off.
        INSTANCE_STOPPED = "InstanceStopped"
            => "A remediation reboots the server. With no health check, do that at Hetzner.";
        /// The server does not run the machine's system, and will not recover by itself.
        INSTANCE_FAILED = "InstanceFailed"
            => "A remediation reboots the server. With no health check, do that at Hetzner.";
        /// The server runs the rescue system.
        INSTANCE_IN_RESCUE = "InstanceInRescue"
            => "A remediation reboots the server. With no health check, do that at Hetzner.";
        /// The server has power, but neither its Node nor SSH answers.
        INSTANCE_CRASHED = "InstanceCrashed"
            => "A remediation reboots the server. With no health check, do that at Hetzner.";
        /// The server's power cannot be controlled.
        INSTANCE_POWER_ERROR = "InstancePowerError"
            => "Ask Hetzner's support to look at the server.";
        /// Hetzner does not know the server, and its Node is down.
        INSTANCE_NOT_FOUND = "InstanceNotFound"
            => "Check the credentials. If the server is gone, delete the Machine and the host.";
        /// The workload cluster's API does not answer.
        WORKLOAD_CLUSTER_UNREACHABLE = "WorkloadClusterUnreachable"
            => "Restore the connection to the workload cluster's API, or its kubeconfig Secret.";
        /// The unhealthy condition cleared long ago, but the health check has not deleted the
        /// remediation.
        NOT_WITHDRAWN = "NotWithdrawn"
            => "Look at the Node for a second fault, then delete the remediation. The health \
                check creates a new one.";
    }

    Rejected {
        /// Hetzner has rejected the login or the token.
        CREDENTIALS_REJECTED = "CredentialsRejected"
            => "Correct the Secret. For Robot it must hold a webservice user, not the account's \
                login.";
    }

    OperatorFault {
        /// The operator cannot work, for example because its `TMPDIR` is full.
        OPERATOR_ERROR = "OperatorError"
            => "Fix the cause in the message, in the operator's Pod or its network. The object \
                then continues by itself.";
    }

    Outage {
        /// A call to Hetzner waits until the time in the message, for quota or to avoid a login
        /// block.
        WAITING_FOR_QUOTA = "WaitingForQuota";
        /// A call to Robot has failed and will be retried.
        ROBOT_ERROR = "RobotError";
        /// A call to Hetzner Cloud has failed and will be retried.
        CLOUD_ERROR = "CloudError";
        /// A call to the management cluster has failed and will be retried.
        KUBERNETES_ERROR = "KubernetesError";
    }

    Progress {
        /// Servers are joining or leaving the vSwitch.
        WAITING_FOR_VSWITCH = "WaitingForVSwitch";
        /// The host has asked the pool for an address.
        WAITING_FOR_ADDRESS = "WaitingForAddress";
        /// Neither the object nor its Cluster is paused.
        NOT_PAUSED = "NotPaused";
        /// The object, or an object that it depends on, is paused.
        PAUSED = "Paused";
        /// The object is being deleted.
        DELETING = "Deleting";
        /// Cluster API has not set an owner reference on the object yet.
        WAITING_FOR_OWNER = "WaitingForOwner";
        /// A resource in Hetzner Cloud is being created.
        CREATING = "Creating";
        /// The workload cluster does not answer yet, or a load balancer change waits for an
        /// annotation on the machines.
        WAITING_FOR_CONTROL_PLANE = "WaitingForControlPlane"
            @ "cloud.md#the-load-balancer";
        /// The operator has changed another object, and waits to see that change.
        SAVING = "Saving";
        /// The server is on its way into the rescue system.
        BOOTING_RESCUE = "BootingRescue";
        /// The hardware is being read.
        READING_HARDWARE = "ReadingHardware";
        /// The Cluster's infrastructure is not yet provisioned.
        WAITING_FOR_CLUSTER = "WaitingForCluster";
        /// There is no bootstrap data yet.
        WAITING_FOR_BOOTSTRAP_DATA = "WaitingForBootstrapData";
        /// The machine is claiming or releasing a host.
        CLAIMING = "Claiming";
        /// The host is being prepared for the install.
        PREPARING = "Preparing";
        /// The installer is running. A machine also shows it just before and after that.
        INSTALLING = "Installing";
        /// The installed system is booting.
        BOOTING_SYSTEM = "BootingSystem";
        /// The host is being released into the pool.
        DEPROVISIONING = "Deprovisioning";
        /// The disks of a released host are being cleaned.
        CLEANING = "Cleaning"
            @ "fleet.md#cleaning";
        /// The machine waits for the host of its predecessor, which had `reuseHost`.
        WAITING_FOR_RESERVED_HOST = "WaitingForReservedHost"
            @ "fleet.md#upgrades-with-no-spare-host";
        /// The server is starting.
        INSTANCE_STARTING = "InstanceStarting";
        /// Hetzner is working on the server.
        INSTANCE_BUSY = "InstanceBusy";
        /// The server is shutting down.
        INSTANCE_STOPPING = "InstanceStopping";
        /// The server is being deleted.
        INSTANCE_DELETING = "InstanceDeleting";
        /// The health check has not reported its finding yet.
        WAITING_FOR_TRIGGER = "WaitingForTrigger"
            @ "remediation.md#reboots";
        /// The machine is still being provisioned, or its Node is given time to join.
        WAITING_FOR_PROVISIONING = "WaitingForProvisioning"
            @ "remediation.md#reboots";
        /// The next step is delayed, for example while other Nodes come back from an outage.
        SETTLING = "Settling"
            @ "remediation.md#reboots";
        /// The machine waits for another machine to be rebooted, given a host or replaced first.
        WAITING_FOR_TURN = "WaitingForTurn";
        /// The server was rebooted, and has some time to recover.
        REBOOTED = "Rebooted";
        /// The cloud machine is being replaced.
        MACHINE_REPLACED = "MachineReplaced";
        /// The machine is being replaced, and its host returns to the pool.
        HOST_REUSED = "HostReused";
        /// The machine is being replaced, and its host leaves the pool.
        HOST_RETIRED = "HostRetired";
    }

    Event {
        /// The API server refuses to store the object, so nothing is done for it.
        SAVE_REFUSED = "SaveRefused";
        /// The health check's finding cannot be read, so the host is reused and not retired.
        TRIGGER_UNREADABLE = "TriggerUnreadable"
            => "Check the host's hardware.";
        /// The operator has cleared an outdated health check failure from a Machine that has
        /// recovered.
        RECOVERED = "Recovered"
            @ "remediation.md#stale-verdicts";
        /// A server has not come back from a reboot that an annotation requested.
        REBOOT_FAILED = "RebootFailed"
            => "Look at the server in Robot."
            @ "hosts.md#reboots-and-maintenance";
        /// The host has become `available`.
        STATE_CHANGED = "StateChanged";
        /// The server was reset through Robot.
        SERVER_RESET = "ServerReset";
        /// A hinted disk is past its rated life, and is still used.
        DISK_WORN = "DiskWorn"
            @ "installs.md#checks-before-the-first-write";
        /// The hinted disks were cleaned.
        DISKS_CLEANED = "DisksCleaned";
        /// A host's disks are not cleaned, because it is retired, or it or its namespace was deleted.
        CLEANING_SKIPPED = "CleaningSkipped"
            => "Erase the disks from the rescue system, before you give the server back."
            @ "fleet.md#cleaning";
        /// The machine runs, but cloud-init has logged warnings, or the bootstrap could not be checked.
        FIRST_BOOT_DEGRADED = "FirstBootDegraded";
        /// A resource in Hetzner Cloud was created, changed or deleted.
        PROJECT_CHANGED = "ProjectChanged";
        /// Hetzner Cloud has accepted a call, and one of its actions has failed later.
        CLOUD_ACTION_FAILED = "CloudActionFailed"
            @ "cloud.md#actions";
        /// A deletion has left a resource in Hetzner Cloud, which may cost money.
        LEFT_IN_PROJECT = "LeftInProject"
            => "Delete it in Hetzner's console.";
        /// A kubelet's request for a serving certificate was approved.
        CERTIFICATE_APPROVED = "CertificateApproved"
            @ "workload.md";
        /// A kubelet's request for a serving certificate was denied.
        CERTIFICATE_DENIED = "CertificateDenied"
            @ "workload.md";
        /// A claimed host's state was read from CAPH's `spec.status`.
        TAKEN_OVER = "TakenOver"
            @ "migration.md";
        /// A host was deleted while Robot could not be reached, so its temporary key is still
        /// there.
        KEY_LEFT_IN_ROBOT = "KeyLeftInRobot"
            => "Delete the key `ironherd-temporary-<serverID>-…` in Robot. It opens nothing.";
    }
}
