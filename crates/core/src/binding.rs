//! How hosts, machines and servers name each other.

use ironherd_api::conditions::{CLUSTER_ASSOCIATED, reason};
use ironherd_api::host::{HetznerBareMetalHost, Holder, ProvisioningState};
use ironherd_api::machine::HetznerBareMetalMachine;
use ironherd_api::names::annotation as key;

use crate::Observed;
use crate::kind::Kind;
use crate::observed::{annotation, beside, given, is_deleting, name, namespace};
use crate::record;
use crate::standing::state;

/// The host, in its own namespace, that a machine has chosen.
pub fn chosen_host(machine: &HetznerBareMetalMachine) -> Option<&str> {
    annotation(machine, key::HOST)?.rsplit('/').next().filter(|name| !name.is_empty())
}

/// The server that a machine's provider ID names, in either format.
pub fn provisioned_server(machine: &HetznerBareMetalMachine) -> Option<u32> {
    server_in(provider_id(machine)?)
}

pub(crate) fn server_in(id: &str) -> Option<u32> {
    id.strip_prefix("hrobot://").or_else(|| id.strip_prefix("hcloud://bm-"))?.parse().ok()
}

/// The cloud server that a provider ID names.
pub(crate) fn cloud_server_in(id: &str) -> Option<u64> {
    id.strip_prefix("hcloud://")?.parse().ok()
}

/// The machine, in its own namespace, that has claimed a host.
pub fn consumer(host: &HetznerBareMetalHost) -> Option<&str> {
    host.spec.consumer_ref.as_ref()?.name.as_deref().filter(|name| !name.is_empty())
}

pub(crate) fn provider_id(machine: &HetznerBareMetalMachine) -> Option<&str> {
    given(&machine.spec.provider_id)
}

/// Whether the machine was provisioned on the host's server, through whichever host object.
pub(crate) fn runs_on(machine: &HetznerBareMetalMachine, host: &HetznerBareMetalHost) -> bool {
    provisioned_server(machine) == Some(host.spec.server_id)
}

/// The machine that a host remembers serving, whatever has happened to `spec.consumerRef`.
pub fn holder(host: &HetznerBareMetalHost) -> Option<&Holder> {
    host.status.as_ref()?.holder.as_ref()
}

pub(crate) fn is_holder(machine: &HetznerBareMetalMachine, host: &HetznerBareMetalHost) -> bool {
    let is_it = |holder: &Holder| machine.metadata.uid.as_ref() == Some(&holder.uid);
    match holder(host) {
        Some(holder) => is_it(holder),
        // The host may not have rebuilt a lost status yet.
        None => {
            record::instead_of_status(host).and_then(|it| it.holder).is_some_and(|it| is_it(&it))
        }
    }
}

pub(crate) fn names(machine: &HetznerBareMetalMachine, host: &HetznerBareMetalHost) -> bool {
    runs_on(machine, host)
        || is_holder(machine, host)
        || namespace(machine) == namespace(host) && chosen_host(machine) == Some(name(host))
}

/// The host that names the machine, and that the machine names.
pub(crate) fn host_of<'a>(
    machine: &HetznerBareMetalMachine,
    seen: &'a Observed,
) -> Option<&'a HetznerBareMetalHost> {
    beside(&seen.hosts, machine)
        .find(|host| consumer(host) == Some(name(machine)) && names(machine, host))
}

/// Whether the machine is giving up its server. One that is deleted for a move lives on elsewhere.
pub(crate) fn is_leaving(machine: &HetznerBareMetalMachine) -> bool {
    is_deleting(machine) && annotation(machine, key::DELETE_FOR_MOVE).is_none()
}

/// The other host object that takes precedence on the same server, if there is one.
pub(crate) fn senior_twin<'a>(
    host: &HetznerBareMetalHost,
    seen: &'a Observed,
) -> Option<&'a HetznerBareMetalHost> {
    let id = |host| (namespace(host), name(host));
    let twins = seen.hosts.iter().map(AsRef::as_ref).filter(|twin: &&HetznerBareMetalHost| {
        twin.spec.server_id == host.spec.server_id && id(*twin) != id(host)
    });
    twins.min_by_key(|twin| rank(twin)).filter(|twin| rank(twin) < rank(host))
}

/// Whether Robot has said that the host's account lacks its server, on which it has never acted.
/// Its `serverID` is then most likely a typo, and may be somebody else's.
pub(crate) fn is_mistaken(host: &HetznerBareMetalHost) -> bool {
    let is_refused = host.condition(CLUSTER_ASSOCIATED).is_some_and(|associated| {
        associated.status == "False" && associated.reason == reason::SERVER_NOT_FOUND
    });
    is_refused && !has_acted(host)
}

fn has_acted(host: &HetznerBareMetalHost) -> bool {
    state(host) == Some(ProvisioningState::Provisioned)
        || record::instead_of_status(host).is_some_and(|it| it.hardware_details.is_some())
        || host.status.as_ref().is_some_and(|status| {
            status.hardware_details.is_some()
                || status.installation.is_some()
                || status.rescue_boot.is_some()
        })
}

/// The lowest wins: any host before a mistaken one; a claimed host, and of two the one that has
/// installed; one that has acted on the server; the oldest; the name.
fn rank(host: &HetznerBareMetalHost) -> impl Ord {
    let claimed = consumer(host).is_some();
    let installed = state(host) == Some(ProvisioningState::Provisioned)
        || host.status.as_ref().is_some_and(|status| status.installation.is_some());
    let created = host.metadata.creation_timestamp.as_ref().map(|time| time.0);
    (
        is_mistaken(host),
        !claimed,
        !installed,
        !has_acted(host),
        created,
        name(host),
        namespace(host),
    )
}
