//! The lifecycle of an HCloudMachine: create a server, follow its state, delete it.

mod create;
mod install;
mod release;
mod source;
mod template;

use ironherd_api::capi::Machine;
use ironherd_api::cloud_machine::{HCloudMachine, HCloudMachineStatus};
use ironherd_api::cluster::Initialization;
use ironherd_api::conditions::{SERVER_AVAILABLE, SERVER_CREATED, reason};
use ironherd_api::machine::Address;
use ironherd_api::names::cloud_label;
use jiff::Timestamp;
use serde_json::json;

pub(crate) use self::source::source;
pub use self::template::step as template_step;
use crate::back_off::Template;
use crate::binding::cloud_server_in;
use crate::draft::Draft;
use crate::effect::project::CloudServer;
use crate::effect::{CloudCall, Family};
use crate::flow::{Flow, Halt, Stall, catch, invalid, stall};
use crate::infra_machine::{self, kubelet_runs};
use crate::marks::Mark;
use crate::observed::{WorkloadCluster, given, is_deleting, name};
use crate::project::{Project, public_addresses};
use crate::server_state::ServerState;
use crate::{Observed, Settings, Step, identity};

/// The last of CAPH's boot states.
pub(crate) const RUNNING: &str = "OperatingSystemRunning";

type MachineDraft<'a> = Draft<'a, HCloudMachine>;

/// Decides what happens next to a cloud machine.
///
/// `seen` must hold its owner and that one's remediation, and the clusters of its namespace. Once it
/// has failed, also the Machines there.
pub fn step(
    machine: &HCloudMachine,
    seen: &Observed,
    settings: &Settings,
    now: Timestamp,
) -> Step<HCloudMachine> {
    Draft::new(machine, seen, settings, now).run(seen.cluster_name_of(machine), |draft| {
        let provider_id = given(&machine.spec.provider_id).or(draft.provider_id_on_owner());
        if is_deleting(machine) {
            return release::release(draft, provider_id.and_then(cloud_server_in));
        }
        let Some(provider_id) = provider_id else { return provision(draft) };
        let Some(id) = cloud_server_in(provider_id) else {
            let fault = invalid("providerID", "must be hcloud:// and the ID of a server");
            return Err(draft.complain(SERVER_CREATED, fault));
        };
        draft.object.spec.provider_id = Some(provider_id.into());
        stay(draft, id)
    })
}

/// Ends with the provider ID, after which nothing is ever created or installed for the machine.
fn provision(machine: &mut MachineDraft<'_>) -> Flow {
    let (owner, cluster) = (machine.owner()?, machine.cluster()?);
    let spec = &machine.before.spec;
    let image = json!([spec.image_url, spec.image_url_command]);
    let template = Template::of(machine.before, &image, cluster.hetzner, machine.seen);
    if let Some(failure) = machine.status().failure.clone() {
        let notice = machine.handle_failure(owner, &template, &failure, None)?;
        return Err(Stall::new(failure.reason, failure.message).with_notice(notice).into());
    }
    let server = catch(obtain_server(machine, owner, cluster, &template))?;
    // A successor would meet the same obstacle, and an install has a deadline of its own.
    let mark = if server.is_ok() { Mark::None } else { Mark::Skip };
    let _ = machine.tolerate(|machine| machine.mark(owner, mark))?;
    let server = server?;
    machine.note_success(&template)?;
    machine.object.spec.provider_id = Some(format!("hcloud://{}", server.entry.id));
    machine.show_server(ServerState::Starting);
    Err(Halt::Again)
}

/// The machine's server, once it has its image.
fn obtain_server(
    machine: &mut MachineDraft<'_>,
    owner: &Machine,
    cluster: WorkloadCluster<'_>,
    template: &Template<'_>,
) -> Flow<CloudServer> {
    let bootstrap = infra_machine::await_bootstrap(owner, cluster)?;
    let project = Project::open(machine, cluster.hetzner)?;
    Ok(machine.part(SERVER_CREATED, |machine| {
        let server = match labelled_server(machine, &project)? {
            Some(server) => server,
            None => {
                identity::require_no_dot(name(machine.before))?;
                template.await_next_try(machine.now)?;
                create::create(machine, &project, owner, bootstrap)?
            }
        };
        machine.add_finalizer();
        if ServerState::of_cloud(&server) == ServerState::Deleting {
            return Err(machine.await_cloud(reason::CREATING, "A server of that name is going."));
        } else if install::is_blank(&server) {
            install::install(machine, &project, &server, bootstrap)?;
        }
        Ok(server)
    })??)
}

/// Nothing that is missing or that fails takes the readiness away, since the node runs without us.
/// Only the state of its server does.
fn stay(machine: &mut MachineDraft<'_>, id: u64) -> Flow {
    machine.add_finalizer();
    machine.set_true(SERVER_CREATED);
    // Cluster API copies the provider ID only from a machine that is provisioned.
    if machine.provider_id_on_owner().is_some() {
        machine.status().initialization = Some(Initialization::PROVISIONED);
    }
    let look = machine.tolerate(|machine| {
        let (owner, cluster) = (machine.owner()?, machine.cluster()?);
        machine.note_healing(owner);
        machine.clear_stale_verdict(owner)?;
        let _ = machine.tolerate(|it| it.mark(owner, it.mark_while_running(owner)))?;
        let project = Project::open(machine, cluster.hetzner)?;
        follow(machine, &project, owner, id)
    })?;
    if machine.status().initialization.is_none() {
        look?;
        machine.require_server()?;
        if !machine.is_true(SERVER_AVAILABLE) {
            return stall(reason::INSTANCE_STARTING, "The server has yet to be seen running.");
        }
        machine.status().initialization = Some(Initialization::PROVISIONED);
    }
    machine.status().boot_state = Some(RUNNING.into());
    machine.require_server()
}

fn follow(machine: &mut MachineDraft<'_>, project: &Project<'_>, owner: &Machine, id: u64) -> Flow {
    machine.remind_at(machine.next_cloud_sync());
    let listed = project.servers(machine)?.iter().find(|it| it.entry.id == id).cloned();
    let server = match (listed, kubelet_runs(owner)) {
        (Some(server), _) => Some(server),
        // Not even "not found" counts against a Node: the project may be the wrong one.
        (None, Some(true)) => {
            machine.show_server(ServerState::Running);
            return Ok(());
        }
        (None, None) => return Ok(()),
        (None, Some(false)) if machine.shows(reason::INSTANCE_NOT_FOUND).is_some() => None,
        (None, Some(false)) => unlisted_server(machine, project, id)?,
    };
    let Some(server) = server else {
        machine.show_server(ServerState::NotFound);
        return Ok(());
    };

    let public = public_addresses(&server).map(|it| Address::new("ExternalIP", it.to_string()));
    let private = server.private_ips.values().map(|it| Address::new("InternalIP", it.to_string()));
    machine.status().addresses = public.chain(private).collect();
    machine.status().failure_domain = Some(server.location.clone());
    if install::is_blank(&server) {
        install::leave_rescue(machine, project, owner, &server)?;
    }
    machine.status().install = None;
    let is_new = machine.status().initialization.is_none();
    project.show_server(machine, SERVER_AVAILABLE, &server, is_new)?;
    if project.owns(&server.entry) {
        let _ = machine.tolerate(|machine| project.mark(machine, Family::Server, &server.entry))?;
    }
    Ok(())
}

/// The server that was created for the machine, even if a crash has lost the reply.
fn labelled_server(
    machine: &mut MachineDraft<'_>,
    project: &Project<'_>,
) -> Flow<Option<CloudServer>> {
    let own_name = name(machine.before);
    let is_own = |server: &&CloudServer| {
        let label = server.entry.labels.get(cloud_label::MACHINE);
        project.owns(&server.entry) && label.is_some_and(|label| label == own_name)
    };
    Ok(project.servers(machine)?.iter().find(is_own).cloned())
}

/// A list can miss a server that moves between its pages. `None` is definite.
fn unlisted_server(
    machine: &mut MachineDraft<'_>,
    project: &Project<'_>,
    id: u64,
) -> Flow<Option<CloudServer>> {
    let server: Option<Box<CloudServer>> = project.read(machine, CloudCall::GetServer(id))?;
    Ok(server.map(|server| *server))
}

impl MachineDraft<'_> {
    fn status(&mut self) -> &mut HCloudMachineStatus {
        self.object.status.get_or_insert_default()
    }
}
