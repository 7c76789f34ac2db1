//! The lifecycle of an HCloudMachine: create a server, follow its state, delete it.

mod create;
mod deadline;
mod install;
mod release;
mod source;
mod template;

use ironherd_api::capi::Machine;
use ironherd_api::cloud_machine::{HCloudMachine, HCloudMachineStatus};
use ironherd_api::cluster::Initialization;
use ironherd_api::conditions::{NETWORK_READY, READY, SERVER_AVAILABLE, SERVER_CREATED, reason};
use ironherd_api::host::Failure;
use ironherd_api::machine::Address;
use ironherd_api::names::cloud_label;
use jiff::Timestamp;
use serde_json::json;

pub(crate) use self::create::PLACEHOLDER_IMAGE;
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
use crate::project::{Project, is_outage, public_addresses};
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
        let has_failed = machine.status.as_ref().is_some_and(|it| it.failure.is_some())
            && draft.provider_id_on_owner().is_none();
        let Some(provider_id) = provider_id.filter(|_| !has_failed) else {
            return provision(draft);
        };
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
    let template = machine.template(cluster);
    if let Some(failure) = machine.status().failure.clone() {
        let notice = machine.handle_failure(owner, &template, &failure, None)?;
        return Err(Stall::new(failure.reason, failure.message).with_notice(notice).into());
    }
    let server = catch(obtain_server(machine, owner, cluster, &template))?;
    // A successor would meet the same obstacle, and an install has a deadline of its own.
    let mark = if server.is_ok() { Mark::None } else { Mark::Skip };
    let _ = machine.tolerate(|machine| machine.mark(owner, mark))?;
    let server = server.inspect_err(|waiting| deadline::hold(machine, waiting))?;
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
        let known = labelled_server(machine, &project)?;
        follow_actions(machine, &project, known.as_ref())?;
        let server = match known {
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
    // Cluster API copies the provider ID only from a machine that is provisioned.
    if machine.provider_id_on_owner().is_some() {
        machine.status().initialization = Some(Initialization::PROVISIONED);
    }
    // A new machine is not to be judged by a time in which its server could not be seen to.
    let is_unseen = |machine: &MachineDraft<'_>| {
        machine.condition(SERVER_CREATED).is_some_and(|it| it.status == "Unknown")
    };
    let look = machine.tolerate(|machine| {
        let (owner, cluster) = (machine.owner()?, machine.cluster()?);
        machine.note_healing(owner);
        machine.clear_stale_verdict(owner)?;
        let is_excused = machine.is_new() && is_unseen(machine);
        let mark = if is_excused { Mark::Skip } else { machine.mark_while_running(owner) };
        let _ = machine.tolerate(|machine| machine.mark(owner, mark))?;
        let project = Project::open(machine, cluster.hetzner)?;
        follow(machine, &project, owner, id)
    })?;
    match &look {
        Err(outage) if machine.is_new() && is_outage(outage) => {
            machine.set(SERVER_CREATED, "Unknown", outage);
            machine.show_trouble(SERVER_AVAILABLE, outage);
        }
        _ => machine.set_true(SERVER_CREATED),
    }
    let look = look.inspect_err(|waiting| deadline::hold(machine, waiting));
    if machine.is_new() {
        look?;
        machine.require_server()?;
        if !machine.is_true(SERVER_AVAILABLE) {
            return stall(reason::INSTANCE_STARTING, "The server has yet to be seen running.");
        }
        machine.note_success(&machine.template(machine.cluster()?))?;
        machine.status().initialization = Some(Initialization::PROVISIONED);
    }
    machine.status().boot_state = Some(RUNNING.into());
    machine.require_server()
}

fn follow(machine: &mut MachineDraft<'_>, project: &Project<'_>, owner: &Machine, id: u64) -> Flow {
    machine.remind_at(machine.next_cloud_sync());
    let listed = project.servers(machine)?.iter().find(|it| it.entry.id == id).cloned();
    let is_at_work = follow_actions(machine, project, listed.as_ref())?;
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
    machine.status().failure_domain = Some(server.location.clone()).filter(|it| !it.is_empty());
    let is_new = machine.is_new();
    if !is_at_work {
        let joined = machine.tolerate(|machine| join_network(machine, project, &server))?;
        match joined {
            Ok(()) => machine.unset(NETWORK_READY),
            Err(trouble) => {
                machine.show_trouble(NETWORK_READY, &trouble);
                if is_new {
                    return Err(trouble.into());
                }
            }
        }
    }
    if install::is_blank(&server) {
        install::leave_rescue(machine, project, owner, &server)?;
    }
    machine.status().install = None;
    let has_stopped =
        [reason::INSTANCE_STOPPED, reason::INSTANCE_FAILED].map(|it| machine.shows(it));
    project.show_server(machine, SERVER_AVAILABLE, &server, is_new && has_stopped == [None; 2])?;
    if project.owns(&server.entry) {
        let _ = machine.tolerate(|machine| project.mark(machine, Family::Server, &server.entry))?;
    }
    if is_at_work && machine.is_true(SERVER_AVAILABLE) { machine.await_actions() } else { Ok(()) }
}

/// Returns whether an action is at work. A server whose creation has failed is of no use.
fn follow_actions(
    machine: &mut MachineDraft<'_>,
    project: &Project<'_>,
    server: Option<&CloudServer>,
) -> Flow<bool> {
    let is_at_work = project.follow_actions(machine, server)?;
    match machine.failure_of("create_server").filter(|_| machine.is_new()) {
        Some(why) => {
            let message = format!("{why} The machine must be replaced.");
            Err(machine.fail(Stall::new(reason::CREATION_FAILED, message)))
        }
        None => Ok(is_at_work),
    }
}

/// Puts a server back into the cluster's network, whatever has kept it out.
fn join_network(
    machine: &mut MachineDraft<'_>,
    project: &Project<'_>,
    server: &CloudServer,
) -> Flow {
    let known = project.cluster.status.as_ref().and_then(|it| it.network_status.as_ref());
    if known.is_some_and(|network| server.private_ips.contains_key(&network.id))
        || ServerState::of_cloud(server).passes_by_itself()
        || !project.owns(&server.entry)
    {
        return Ok(());
    }
    create::network(machine, project)?
        .map_or(Ok(()), |id| project.join_network(machine, server, id))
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
    let listed = project.servers(machine)?.iter().find(is_own).cloned();
    let install = machine.before.status.as_ref().and_then(|status| status.install.as_ref());
    match (listed, install.and_then(|install| install.server_id)) {
        (None, Some(id)) => Ok(unlisted_server(machine, project, id)?.filter(|it| is_own(&it))),
        (listed, _) => Ok(listed),
    }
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

impl<'a> MachineDraft<'a> {
    /// Whether it has yet to be provisioned.
    fn is_new(&self) -> bool {
        self.object.status.as_ref().is_none_or(|status| status.initialization.is_none())
    }

    fn template(&self, cluster: WorkloadCluster<'a>) -> Template<'a> {
        let spec = &self.before.spec;
        let image = json!([spec.image_url, spec.image_url_command]);
        Template::of(self.before, &image, cluster.hetzner, self.seen)
    }

    /// Gives the machine up.
    fn fail(&mut self, why: Stall) -> Halt {
        self.status().failure = Some(Failure::new(why.reason.to_string(), why.message.clone()));
        self.status().install = None;
        self.set_false(SERVER_AVAILABLE, &Stall::new(reason::INSTANCE_FAILED, &why.message));
        self.set_false(READY, &why);
        self.complain(SERVER_CREATED, why);
        Halt::Again
    }

    fn status(&mut self) -> &mut HCloudMachineStatus {
        self.object.status.get_or_insert_default()
    }
}
