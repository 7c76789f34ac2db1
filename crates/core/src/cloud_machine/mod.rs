//! The lifecycle of an HCloudMachine: create a server, follow its state, delete it.

mod create;
mod deadline;
mod install;
mod release;
mod template;

use ironherd_api::cluster::Initialization;
use ironherd_api::machine::Address;
use serde_json::json;

use self::install::Blank;
pub use self::template::step as template_step;
use crate::effect::project::CloudServer;
use crate::prelude::*;
use crate::rules::health_check::back_off::{self, InstallTemplate};
use crate::rules::health_check::marks::{self, Mark};
use crate::rules::health_check::{remediation_record, stale};
use crate::rules::hosts::caph;
use crate::rules::identity::{self, cloud_server_in};
use crate::rules::infra_machine::{self, kubelet_runs, provisioned_at};
use crate::rules::install::Installable;
use crate::rules::project::{
    Project, await_actions, failure_of, is_outage, public_addresses, show_problem, with_condition,
};
use crate::rules::server_state::{ServerState, require_server, show_server, shows};

type MachineDraft<'a> = Draft<'a, HCloudMachine>;

/// Decides what happens next to a cloud machine.
///
/// `seen` must hold its Machine and that Machine's remediation, and the clusters of its namespace.
/// Once it has failed, also the Machines there.
pub fn step(
    machine: &HCloudMachine,
    seen: &Observed,
    settings: &Settings,
    now: Timestamp,
) -> Step<HCloudMachine> {
    Draft::new(machine, seen, settings, now).run(seen.cluster_name_of(machine), |draft| {
        let provider_id =
            non_blank(&machine.spec.provider_id).or(infra_machine::provider_id_on_owner(draft));
        if is_deleting(machine) {
            return release::release(draft, provider_id.and_then(cloud_server_in));
        }
        let has_failed = machine.status().failure.is_some()
            && infra_machine::provider_id_on_owner(draft).is_none();
        let Some(provider_id) = provider_id.filter(|_| !has_failed) else {
            return provision(draft);
        };
        let Some(id) = cloud_server_in(provider_id) else {
            let fault = invalid("providerID", "must be hcloud:// and the ID of a server");
            return Err(draft.set_false_and_warn(SERVER_CREATED, fault));
        };
        draft.object.spec.provider_id = Some(provider_id.into());
        stay_provisioned(draft, id)
    })
}

/// Creates and installs the server, then sets the provider ID. Neither happens again after that.
fn provision(machine: &mut MachineDraft<'_>) -> Flow<Progress> {
    let (owner, cluster) = (infra_machine::owner(machine)?, infra_machine::cluster(machine)?);
    let template = machine.template(cluster);
    if let Some(failure) = machine.status().failure.clone() {
        let notice = back_off::handle_failure(machine, owner, &template, &failure, None)?;
        return Err(NotReady::from(failure).with_notice(notice).into());
    }
    let server = catch(find_or_create_server(machine, owner, cluster, &template))?;
    // Skip remediation while waiting: a replacement would wait too, and installs have a deadline.
    let mark = if server.is_ok() { Mark::None } else { Mark::Skip };
    marks::try_set(machine, owner, mark)?;
    let server = server.inspect_err(|waiting| deadline::pause(machine, waiting))?;
    machine.object.spec.provider_id = Some(format!("hcloud://{}", server.entry.id));
    show_server(machine, ServerState::Starting);
    infra_machine::set_provisioned(machine, SERVER_CREATED);
    Ok(Progress::Advanced)
}

/// Finds or creates the machine's server, and returns it once it has its image.
fn find_or_create_server(
    machine: &mut MachineDraft<'_>,
    owner: &Machine,
    cluster: WorkloadCluster<'_>,
    template: &InstallTemplate<'_>,
) -> Flow<CloudServer> {
    let bootstrap = infra_machine::await_bootstrap(owner, cluster)?;
    let project = Project::open(machine, cluster.hetzner)?;
    let server = with_condition(machine, SERVER_CREATED, |machine| {
        let known = labelled_server(machine, &project)?;
        poll_actions(machine, &project, known.as_ref())?;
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
            return Err(machine.await_cloud(reason::CREATING, "The old server is being deleted."));
        } else if let Some(blank) = Blank::of(&project, &server) {
            install::advance(machine, &blank, bootstrap)?;
        }
        Ok(server)
    })?;
    server.map_err(Halt::from)
}

/// Maintains a machine that has a provider ID. Only the state of its server makes it unready: the
/// Node keeps running even if other objects are missing or calls fail.
fn stay_provisioned(machine: &mut MachineDraft<'_>, id: u64) -> Flow<Progress> {
    machine.add_finalizer();
    // Cluster API copies the provider ID only from a machine that is provisioned.
    if infra_machine::provider_id_on_owner(machine).is_some() {
        machine.status_mut().initialization = Some(Initialization::PROVISIONED);
    }
    let synced = machine.best_effort(|machine| {
        let (owner, cluster) = (infra_machine::owner(machine)?, infra_machine::cluster(machine)?);
        remediation_record::track_cooldown(machine, owner);
        stale::clear_if_stale(machine, owner)?;
        // Skip remediation of a new machine while Hetzner Cloud cannot be reached.
        let is_excused = machine.is_new() && machine.object.is_unknown(SERVER_CREATED);
        let mark = if is_excused { Mark::Skip } else { marks::while_running(machine, owner) };
        marks::try_set(machine, owner, mark)?;
        let project = Project::open(machine, cluster.hetzner)?;
        sync_server(machine, &project, owner, id)
    })?;
    match &synced {
        Err(outage) if machine.is_new() && is_outage(outage) => {
            machine.set(SERVER_CREATED, "Unknown", outage);
            show_problem(machine, SERVER_AVAILABLE, outage);
        }
        _ => infra_machine::set_provisioned(machine, SERVER_CREATED),
    }
    let synced = synced.inspect_err(|waiting| deadline::pause(machine, waiting));
    if machine.is_new() {
        synced?;
        require_server(machine)?;
        if !machine.object.is_true(SERVER_AVAILABLE) {
            return not_ready(reason::INSTANCE_STARTING, "The server is not running yet.");
        }
        back_off::note_success(machine, &machine.template(infra_machine::cluster(machine)?))?;
        machine.status_mut().initialization = Some(Initialization::PROVISIONED);
    }
    machine.status_mut().boot_state = Some(caph::RUNNING.into());
    require_server(machine).map(|()| Progress::Ready)
}

/// Brings the status up to date with the server, and finishes what is left of its setup.
fn sync_server(
    machine: &mut MachineDraft<'_>,
    project: &Project<'_>,
    owner: &Machine,
    id: u64,
) -> Flow {
    machine.requeue_at(machine.next_cloud_sync());
    let listed = project.servers(machine)?.iter().find(|it| it.entry.id == id).cloned();
    let is_busy = poll_actions(machine, project, listed.as_ref())?;
    let server = match (listed, kubelet_runs(owner)) {
        (Some(server), _) => Some(server),
        // A running Node overrules even "not found": the project may be the wrong one.
        (None, Some(true)) => {
            show_server(machine, ServerState::Running);
            return Ok(());
        }
        (None, None) => return Ok(()),
        (None, Some(false)) if shows(machine, reason::INSTANCE_NOT_FOUND) => None,
        (None, Some(false)) => project.get_server(machine, id)?,
    };
    let Some(server) = server else {
        show_server(machine, ServerState::NotFound);
        return Ok(());
    };

    let public = public_addresses(&server).map(|it| Address::new("ExternalIP", it.to_string()));
    let private = server.private_ips.values().map(|it| Address::new("InternalIP", it.to_string()));
    machine.status_mut().addresses = public.chain(private).collect();
    machine.status_mut().failure_domain = Some(server.location.clone()).filter(|it| !it.is_empty());
    if !is_busy {
        let joined = machine.best_effort(|machine| join_network(machine, project, &server))?;
        match &joined {
            Ok(()) => machine.unset(NETWORK_READY),
            Err(why) => show_problem(machine, NETWORK_READY, why),
        }
        if machine.is_new() {
            joined?;
        }
    }
    if let Some(blank) = Blank::of(project, &server) {
        install::leave_rescue(machine, &blank, owner)?;
    }
    machine.status_mut().install = None;
    let stopped = [reason::INSTANCE_STOPPED, reason::INSTANCE_FAILED];
    let may_start = machine.is_new() && !stopped.iter().any(|it| shows(machine, it));
    // Wait before powering on: with a lost status and a stale Machine, any machine looks new.
    let since = provisioned_at(machine.before, SERVER_CREATED).unwrap_or(machine.now);
    let is_early = machine.now < later(since, machine.settings.retry_interval());
    if may_start && is_early && ServerState::of_cloud(&server) == ServerState::Stopped {
        return Err(machine.await_cloud(reason::INSTANCE_STARTING, "The server is still off."));
    }
    project.show_server(machine, SERVER_AVAILABLE, &server, may_start)?;
    if project.owns(&server.entry) {
        let _ = machine.best_effort(|it| project.mark(it, Family::Server, &server.entry))?;
    }
    let is_available = machine.object.is_true(SERVER_AVAILABLE);
    if is_busy && is_available { await_actions(machine) } else { Ok(()) }
}

/// Returns whether an action is running. Fails a new machine if its server's creation has failed.
fn poll_actions(
    machine: &mut MachineDraft<'_>,
    project: &Project<'_>,
    server: Option<&CloudServer>,
) -> Flow<bool> {
    let is_busy = project.poll_actions(machine, server)?;
    let failure = failure_of(machine, "create_server").filter(|_| machine.is_new());
    let Some(why) = failure else { return Ok(is_busy) };
    let message = format!("{why} The machine must be replaced.");
    Err(HCloudMachine::give_up(machine, NotReady::new(reason::CREATION_FAILED, message)))
}

/// Attaches the server to the cluster's network, if it is not in it.
fn join_network(
    machine: &mut MachineDraft<'_>,
    project: &Project<'_>,
    server: &CloudServer,
) -> Flow {
    let known = project.cluster.status().network_status.as_ref();
    if known.is_some_and(|network| server.private_ips.contains_key(&network.id))
        || ServerState::of_cloud(server).is_transient()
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
    let install = machine.before.status().install.as_ref();
    match (listed, install.and_then(|install| install.server_id)) {
        (None, Some(id)) => Ok(project.get_server(machine, id)?.filter(|it| is_own(&it))),
        (listed, _) => Ok(listed),
    }
}

impl<'a> MachineDraft<'a> {
    /// Whether the machine has never been provisioned.
    fn is_new(&self) -> bool {
        self.status().initialization.is_none()
    }

    fn template(&self, cluster: WorkloadCluster<'a>) -> InstallTemplate<'a> {
        let spec = &self.before.spec;
        let image = json!([spec.image_url, spec.image_url_command]);
        InstallTemplate::of(self.before, &image, cluster.hetzner, self.seen)
    }
}
