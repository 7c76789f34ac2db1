//! Every problem that `doctor` can report, with its fix. JSON and YAML output has no other prose.

use serde::Serialize;

/// Ordered from best to worst.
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
    ApiServerUnavailable: NotChecked, "The management cluster cannot be reached.",
        "Pass a --kubeconfig and --context with which `kubectl version` works.";
    Forbidden: NotChecked, "You lack an RBAC permission that the check needs.",
        "Run doctor as a user who has that permission.";
    ApiServerError: NotChecked, "A request to the API server failed.",
        "Fix any failures of the Cluster API and CRDs checks, then run doctor again.";
    ClusterApiMissing: Failed, "Cluster API is not installed.",
        "Install it with `clusterctl init`, of version 1.11 or later.";
    ClusterApiContract: Failed, "Cluster API does not serve Clusters and Machines as v1beta2.",
        "Upgrade it to 1.11 or later, which has the v1beta2 contract, with `clusterctl upgrade`.";
    ControllerDown: Failed, "The controller's Deployment has no available replica.",
        "Scale it up, or read the events and logs of its Pods.";
    ControllerDegraded: Warning, "Some replicas of the controller are not available.",
        "Wait for its rollout, or read the events and logs of its Pods.";
    ControllerNotFound: NotChecked, "No Deployment of Cluster API's controller was found.",
        "Unless it runs outside this cluster, install it with `clusterctl init`.";
    CrdMissing: Failed, "A CRD is missing, not established, or being deleted.",
        "Install the provider with `clusterctl init`, or apply deploy/crds with --server-side.";
    CrdDiffers: Failed, "A CRD comes from CAPH, or from a different release than this plugin.",
        "Use the plugin of the operator's release, and apply that release's CRDs with \
         --server-side.";
    WebhookMissing: Failed, "A webhook is not registered, so immutable fields can be changed.",
        "Install the provider with `clusterctl init`, or apply deploy/webhooks.yaml.";
    WebhookUntrusted: Failed, "A webhook has no caBundle, so the API server does not trust it.",
        "Check that cert-manager and its cainjector run, and that the webhook's Certificate is \
         ready.";
    WebhookUnreachable: Failed, "The API server cannot call the webhook, so it refuses new specs.",
        "Check that the operator's Pods and their Certificate are ready, and that the API server \
         can reach the Pods on port 9443.";
    WebhookBypassed: Failed, "An invalid template has passed a dry run.",
        "Restore the rules, selectors and failure policy in deploy/webhooks.yaml.";
    OtherWebhookFails: Failed, "Another webhook for these kinds cannot be called.",
        "If CAPH has left it behind, delete its configuration. Otherwise fix its server.";
    DryRunRefused: NotChecked, "The dry run was refused before the webhook could check it.",
        "Name a namespace with -n in which you may create HCloudMachineTemplates.";
    NoLeader: Failed, "No operator renews the Lease, so nothing is reconciled.",
        "Start the operator, or read its log. An operator with --leader-elect=false is not \
         detected.";
    CaphLeads: Failed, "CAPH holds the Lease, so ironherd does not act.",
        "Stop CAPH, as docs/migration.md says.";
    SeveralLeaders: Warning, "Operators hold a leader Lease in more than one namespace.",
        "Stop all but one, unless each has a --namespace of its own.";
    ObjectUnreadable: Failed, "An object cannot be decoded, so ironherd does not reconcile it.",
        "Correct the field that is named.";
    ObjectSkipped: NotChecked, "An object that cannot be read was left out.",
        "Correct the object, then run doctor again.";

    // Credentials
    SecretUnusable: Failed, "A Secret is missing, or a value in it is missing or malformed.",
        "Create or correct it. docs/secrets.md says what it must hold.";
    SecretUnread: NotChecked, "A Secret could not be read.",
        "Run doctor as a user who may get the Secret.";
    VariableUnusable: Failed, "The credentials in the environment are malformed.",
        "Correct the variables, or unset them.";
    NoRobotLogin: NotChecked, "There is no Robot login.",
        "For dedicated servers, put one into a cluster's Secret, or set HETZNER_ROBOT_USER and \
         HETZNER_ROBOT_PASSWORD.";
    NoCloudToken: NotChecked, "There is no Cloud token.",
        "For cloud servers or a load balancer, put one into a cluster's Secret, or set \
         HCLOUD_TOKEN.";
    LoginRejected: Failed, "Robot rejects the login.",
        "Use the login of a webservice user, from Robot's settings. Correct it before the next \
         run: three failed logins block this IP address for ten minutes, including an operator \
         that shares it.";
    LoginKnownRejected: Failed, "Robot already rejected this login, so it was not sent.",
        "Put the login of a webservice user into the Secret. If you changed the password in Robot \
         to match the Secret, the operator notices within six hours.";
    LoginNotTried: NotChecked, "The login was not tried: another one failed, or may have failed.",
        "Fix the other login and run doctor again, or select this login's namespace with -n.";
    LoginHeldBack: NotChecked, "The login was not tried: the operator had a recent failed login.",
        "Correct the logins that have failed, and run doctor again in an hour.";
    LedgerUnread: Warning, "The operator's ledger of rejected logins could not be read.",
        "Run doctor as a user who may get the ledger's Secret, so that it skips rejected logins.";
    TokenRejected: Failed, "Hetzner Cloud rejects the token.",
        "Make a new one with Read & Write, in the project's security settings.";
    NoAccess: NotChecked, "The account or project that this check needs could not be read.",
        "Fix the findings about logins, tokens and replies, then run doctor again.";

    // Hetzner's replies
    HetznerUnavailable: NotChecked, "Hetzner's API is down, or unreachable from here.",
        "Check this computer's network and proxy, and Hetzner's status page. Then try again.";
    RateLimited: NotChecked, "A rate limit is exceeded, or Hetzner denied the request.",
        "Try again later. If it persists, find out what else uses these credentials.";
    RequestRefused: Failed, "Hetzner refuses a request that ironherd makes.",
        "Upgrade ironherd. If that does not help, file a bug with the output of -o json.";
    ReplyUnreadable: Failed, "A reply, or an entry of it, cannot be decoded.",
        "Check that no proxy answers in Hetzner's place. If none does, upgrade ironherd, or file \
         a bug with the output of -o json.";
    FieldMissing: Failed, "A reply lacks a field that ironherd relies on.",
        "Upgrade ironherd. If that does not help, file a bug with the output of -o json.";
    FieldUnreadable: Failed, "A reply has a field in a form that ironherd does not read.",
        "Upgrade ironherd. If that does not help, file a bug with the output of -o json.";
    NoSample: NotChecked, "The account or project has no resource to check this reply against.",
        "Run doctor again once a host has been inspected, or a resource of this kind exists.";
    NoHostKeys: Warning, "Robot has recorded a rescue boot without its host keys.",
        "Ask Hetzner's support for them. Until then, the first key that is seen is trusted.";

    // Hosts
    ServerNotInAccount: Failed, "The server is in no Robot account that its host can use.",
        "Check spec.serverID, and which account the credentials belong to.";
    ServerWithoutAddress: Failed, "Robot lists no address for the server.",
        "Order one in Robot, or wait until the server is delivered.";
    HostWithoutLogin: NotChecked, "No cluster provides a Robot login for the host.",
        "Create a cluster with a Robot login in the host's namespace, and check which cluster the \
         host names.";
    SshRefused: Failed, "The SSH port refuses connections from where this command runs.",
        "Check that sshd listens there, and the machine's portAfterInstallImage. If a firewall \
         admits only the operator, run this from its network.";
    SshSilent: Failed, "The SSH port does not answer from where this command runs.",
        "Check in Robot that the server is on, and that its firewall admits the operator. If it \
         admits only the operator, run this from its network.";
    SshNoGreeting: Failed, "The port accepts connections from here, but sends no SSH banner.",
        "Check that the server has not hung, and that nothing else listens on the port.";
    SshOutOfService: Warning, "A host that is retired or in maintenance does not answer SSH from here.",
        "Check the server and its firewall before the host returns to the pool.";
    SshBooting: NotChecked, "The server is booting, and does not answer SSH yet.",
        "Run doctor again in a few minutes.";
    SshNoRoute: NotChecked, "This computer cannot open a connection to the server's address.",
        "Run doctor from the operator's network. A server without IPv4 needs IPv6.";
    SshNoAddress: NotChecked, "The server's address is not known.",
        "Fix the findings about the servers in Robot, then run doctor again.";
    SshNoPort: NotChecked, "The host's machine names no SSH port to log in to, or is missing.",
        "Nothing, if the machine has noSSHAfterInstallImage. Otherwise see `kubectl herd hosts`.";

    // What the templates name
    KeyMissing: Failed, "The Cloud project lacks an SSH key.",
        "Add it to the project, or correct its name. Check that the token is the right project's.";
    ServerTypeMissing: Failed, "Hetzner Cloud has no such server type.",
        "Replace the template with one that names an existing type, or delete it if it is unused.";
    ServerTypeWithdrawn: Failed, "The server type cannot be ordered in the cluster's locations.",
        "Replace the template with one that names an available type, or delete it if it is unused.";
    ServerTypeDeprecated: Warning, "Hetzner has deprecated the server type.",
        "Move to another type before it is withdrawn. Existing servers keep running.";
    ServerTypeScarce: Warning, "The server type is sold out or not offered in some locations.",
        "Use another type or location, or expect machines there to wait.";
    ImageMissing: Failed, "The Cloud project has no such image.",
        "Correct imageName, or give a snapshot the label caph-image-name with that value.";
    ImageArchitecture: Failed, "The image does not exist for the server type's architecture.",
        "Use a server type of the image's architecture, or build the image for this one.";
    ImageAmbiguous: Failed, "Several images match the name.",
        "Keep the label caph-image-name on only one of them.";
    ImageWithdrawn: Failed, "The image can no longer be ordered.",
        "Replace the template by one with a newer image, or delete it if it is unused.";
    ImageDeprecated: Warning, "Hetzner has deprecated the image.",
        "Move to a newer image before it is withdrawn. Existing servers keep running.";
    ImageWithoutType: NotChecked, "The image was not looked up: its server type is not known.",
        "Fix the findings about server types, then run doctor again.";
    TooManyImages: NotChecked, "The project's templates name more images than one run looks up.",
        "Delete the templates that are unused, or name one namespace with -n.";
    ProjectUnknown: NotChecked, "No cluster uses the template, so its project is not known.",
        "Refer to it from a cluster, or delete it.";
    InstallImageInvalid: Failed, "No server can be installed with this installImage.",
        "Replace the template with one that corrects the named field.";
    InstallImageUnseen: NotChecked, "The installImage is valid, but only a server can see the image.",
        "Look for its path in a rescue system, or fetch its URL from there.";

    NothingToCheck: NotChecked, "No object needs this check.",
        "None needed. If you expected objects here, check --context and -n.";
}
