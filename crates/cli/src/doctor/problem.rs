//! Everything that can be found, with its cure. A report that is shared has these texts and no other.

use serde::Serialize;

/// From the best to the worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) enum Status {
    Passed,
    Warning,
    NotChecked,
    Failed,
}

macro_rules! problems {
    ($($problem:ident: $status:ident, $summary:literal, $cure:literal;)+) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
        pub(super) enum Problem {
            $($problem,)+
        }

        impl Problem {
            pub(super) fn status(self) -> Status {
                match self {
                    $(Self::$problem => Status::$status,)+
                }
            }

            pub(super) fn summary(self) -> &'static str {
                match self {
                    $(Self::$problem => $summary,)+
                }
            }

            pub(super) fn cure(self) -> &'static str {
                match self {
                    $(Self::$problem => $cure,)+
                }
            }
        }
    };
}

problems! {
    // The management cluster
    ApiServerUnavailable: NotChecked, "The management cluster cannot be asked.",
        "Give --kubeconfig and --context of one that `kubectl version` reaches.";
    Forbidden: NotChecked, "You lack a right that the check needs.",
        "Run it as a user who has that right.";
    ApiServerError: NotChecked, "The API server has failed a request.",
        "Mend what has failed under Cluster API and CRDs, if anything, and run it again.";
    ClusterApiMissing: Failed, "Cluster API is not installed.",
        "Install it with `clusterctl init`, of version 1.11 or later.";
    ClusterApiContract: Failed, "Cluster API does not serve Clusters and Machines as v1beta2.",
        "Bring it to a version with the contract v1beta2, 1.11 or later, with `clusterctl upgrade`.";
    ControllerDown: Failed, "The controller's Deployment has no replica that is available.",
        "Scale it up, or read the events and logs of its Pods.";
    ControllerDegraded: Warning, "Some replicas of the controller are not available.",
        "Wait for its rollout, or read the events and logs of its Pods.";
    ControllerNotFound: NotChecked, "No Deployment of Cluster API's controller was found.",
        "Unless it runs outside this cluster, install it with `clusterctl init`.";
    CrdMissing: Failed, "A CRD is missing, or not in service.",
        "Install the provider with `clusterctl init`, or apply deploy/crds with --server-side.";
    CrdDiffers: Failed, "A CRD is CAPH's, or of another release than this plugin.",
        "Use the plugin of the operator's release, and apply that release's CRDs with --server-side.";
    WebhookMissing: Failed, "A webhook is not registered, so frozen fields can be changed.",
        "Install the provider with `clusterctl init`, or apply deploy/webhooks.yaml.";
    WebhookUntrusted: Failed, "A webhook has no caBundle, so the API server does not trust it.",
        "Check that cert-manager and its cainjector run, and that the webhook's Certificate is ready.";
    WebhookUnreachable: Failed, "The API server cannot call the webhook, so it refuses new specs.",
        "Check that the operator's Pods are ready, that their Certificate is, and that the API \
         server may reach their port 9443.";
    WebhookBypassed: Failed, "An invalid template has passed a dry run.",
        "Restore the rules, selectors and failure policy in deploy/webhooks.yaml.";
    OtherWebhookFails: Failed, "Another webhook for these kinds cannot be called.",
        "If CAPH has left it behind, delete its configuration. Otherwise mend its server.";
    DryRunRefused: NotChecked, "The dry run was refused before the webhook had judged it.",
        "Name a namespace with -n in which you may create HCloudMachineTemplates.";
    NoLeader: Failed, "No operator renews the Lease, so nothing acts.",
        "Start the operator, or read its log. One with --leader-elect=false is not noticed.";
    CaphLeads: Failed, "CAPH holds the Lease, so ironherd does not act.",
        "Stop CAPH, as docs/migration.md says.";
    SeveralLeaders: Warning, "Operators lead in more than one namespace.",
        "Stop all but one, unless each has a --namespace of its own.";
    ObjectUnreadable: Failed, "An object does not fit ironherd's types, and is left alone.",
        "Correct the field that is named.";
    ObjectSkipped: NotChecked, "An object that cannot be read was left out.",
        "Correct it, and run it again.";

    // Credentials
    SecretUnusable: Failed, "A Secret is missing, or a value in it is missing or malformed.",
        "Create or correct it. docs/secrets.md says what it must hold.";
    SecretUnread: NotChecked, "A Secret could not be read.",
        "Run it as a user who may get the Secret.";
    VariableUnusable: Failed, "The credentials in the environment are malformed.",
        "Correct the variables, or unset them.";
    NoRobotLogin: NotChecked, "There is no Robot login.",
        "For dedicated servers, put one into a cluster's Secret, or set HETZNER_ROBOT_USER and \
         HETZNER_ROBOT_PASSWORD.";
    NoCloudToken: NotChecked, "There is no Cloud token.",
        "For cloud servers or a load balancer, put one into a cluster's Secret, or set HCLOUD_TOKEN.";
    LoginRejected: Failed, "Robot rejects the login.",
        "Use that of a webservice user, from Robot's settings. Correct it before the next run: \
         three failed logins block this address for ten minutes, also for an operator behind it.";
    LoginKnownRejected: Failed, "Robot has rejected the login from the operator, so it was not sent.",
        "Put the login of a webservice user into the Secret. If you have changed the password in \
         Robot to fit, the operator finds that out within six hours.";
    LoginNotTried: NotChecked, "The login was not sent, since another has failed or may have.",
        "Mend that one and run it again, or name this one's namespace with -n.";
    LoginHeldBack: NotChecked, "The login was not sent, since one of the operator's has failed of late.",
        "Correct the logins that have failed, and run it again in an hour.";
    LedgerUnread: Warning, "The operator's ledger of rejected logins could not be read.",
        "Run it as a user who may get that Secret, to spare Robot a login that is known to fail.";
    TokenRejected: Failed, "Hetzner Cloud rejects the token.",
        "Make a new one with Read & Write, in the project's security settings.";
    NoAccess: NotChecked, "The account or project that this needs could not be read.",
        "Mend what is said of the logins, the tokens and the replies, and run it again.";

    // Hetzner's replies
    HetznerUnavailable: NotChecked, "Hetzner's API is down, or not in reach from here.",
        "Check this computer's network and proxy, and Hetzner's status page. Then run it again.";
    RateLimited: NotChecked, "A quota is spent, or Hetzner has turned the request away.",
        "Run it again later. If it stays so, find out what else uses these credentials.";
    RequestRefused: Failed, "Hetzner refuses a request that ironherd makes.",
        "Upgrade ironherd. If that does not help, file a bug with the output of -o json.";
    ReplyUnreadable: Failed, "A reply, or an entry of it, cannot be decoded.",
        "Check that no proxy answers in Hetzner's place. If none does, upgrade ironherd, or file \
         a bug with the output of -o json.";
    FieldMissing: Failed, "A reply lacks a field that ironherd relies on.",
        "Upgrade ironherd. If that does not help, file a bug with the output of -o json.";
    FieldUnreadable: Failed, "A reply has a field in a form that ironherd does not read.",
        "Upgrade ironherd. If that does not help, file a bug with the output of -o json.";
    NoSample: NotChecked, "The account or project has nothing to show this reply's fields on.",
        "Run it again once a host has been inspected, or the cluster has such a thing.";
    NoHostKeys: Warning, "Robot has recorded a rescue boot without its host keys.",
        "Ask Hetzner's support for them. Until then, the first key that is seen is trusted.";

    // Hosts
    ServerNotInAccount: Failed, "The server is in no Robot account that its host can use.",
        "Check spec.serverID, and which account the credentials belong to.";
    ServerWithoutAddress: Failed, "Robot lists no address for the server.",
        "Order one in Robot, or wait until the server is delivered.";
    HostWithoutLogin: NotChecked, "No cluster lends the host a Robot login.",
        "Create a cluster with one in its namespace, and check which cluster the host names.";
    SshRefused: Failed, "The SSH port refuses connections from where this command runs.",
        "Check that sshd listens there, and the machine's portAfterInstallImage. If a firewall \
         admits only the operator, run this from its network.";
    SshSilent: Failed, "The SSH port does not answer from where this command runs.",
        "Check in Robot that the server is on, and that its firewall admits the operator. If it \
         admits only the operator, run this from its network.";
    SshNoGreeting: Failed, "The port accepts connections from here, but no SSH server greets.",
        "Check that the server has not hung, and that nothing else has the port.";
    SshOutOfService: Warning, "A host that is retired or in maintenance does not answer SSH from here.",
        "Check the server and its firewall before the host returns to the pool.";
    SshBooting: NotChecked, "The server is booting, and does not answer SSH yet.",
        "Run it again in a few minutes.";
    SshNoRoute: NotChecked, "This computer cannot open a connection to the server's address.",
        "Run it from the operator's network. A server without IPv4 needs IPv6.";
    SshNoAddress: NotChecked, "The server's address is not known.",
        "Mend what is said of the servers in Robot, and run it again.";
    SshNoPort: NotChecked, "The host's machine names no SSH port to log in to, or is missing.",
        "Nothing, if the machine has noSSHAfterInstallImage. Otherwise see `kubectl herd hosts`.";

    // What the templates name
    KeyMissing: Failed, "The Cloud project lacks an SSH key.",
        "Add it to the project, or correct its name. Check that the token is the right project's.";
    ServerTypeMissing: Failed, "Hetzner Cloud has no such server type.",
        "Replace the template by one with a type that it has, or delete it if it is unused.";
    ServerTypeWithdrawn: Failed, "The server type cannot be ordered in the cluster's locations.",
        "Replace the template by one with a type that can, or delete it if it is unused.";
    ServerTypeDeprecated: Warning, "Hetzner has announced the end of the server type.",
        "Move to another type before then. Servers that exist keep running.";
    ServerTypeScarce: Warning, "The server type is sold out or not offered in some locations.",
        "Use another type or location, or expect machines there to wait.";
    ImageMissing: Failed, "The Cloud project has no such image.",
        "Correct imageName, or give a snapshot the label caph-image-name with that value.";
    ImageArchitecture: Failed, "The image exists only for another architecture than the server type's.",
        "Use a server type of the image's architecture, or build the image for this one.";
    ImageAmbiguous: Failed, "Several images have the name.",
        "Leave the label caph-image-name on one of them.";
    ImageWithdrawn: Failed, "The image can no longer be ordered.",
        "Replace the template by one with a newer image, or delete it if it is unused.";
    ImageDeprecated: Warning, "Hetzner has announced the end of the image.",
        "Move to a newer image before then. Servers that exist keep running.";
    ImageWithoutType: NotChecked, "An image is looked up for its server type, which is not known.",
        "Mend what is said of the server types, and run it again.";
    TooManyImages: NotChecked, "The project's templates name more images than one run looks up.",
        "Delete the templates that are unused, or name one namespace with -n.";
    ProjectUnknown: NotChecked, "No cluster uses the template, so its project is not known.",
        "Refer to it from a cluster, or delete it.";
    InstallImageInvalid: Failed, "No server can be installed with this installImage.",
        "Replace the template by one in which the field that is named is correct.";
    InstallImageUnseen: NotChecked, "The installImage is valid, but only a server can see the image.",
        "Look for its path in a rescue system, or fetch its URL from there.";

    NothingToCheck: NotChecked, "No object calls for this check.",
        "Nothing, unless you expected some. Then check --context and -n.";
}
