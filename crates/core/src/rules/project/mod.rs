//! Calls to a cluster's Hetzner Cloud project, and what their faults mean.
//!
//! A lifecycle reads each list once and sends the changes that follow from it. Their results are
//! seen at the next poll, so a change that has no effect cannot cause a loop.

mod actions;
mod launch;
mod ownership;
mod reporting;

use std::sync::Arc;

use self::actions::{Accepted, await_action, remember_actions};
pub(crate) use self::actions::{Actor, await_actions, failure_of, require_no_action};
pub(crate) use self::launch::public_addresses;
pub(crate) use self::ownership::{Role, creation};
pub(crate) use self::reporting::{finalize_after, is_outage, show_problem, with_condition};
use crate::effect::project::{Balancer, CloudServer, Entry, Firewall, Network, PlacementGroup};
use crate::prelude::*;
use crate::rules::{cluster_spec, secrets};

/// A cluster's Hetzner Cloud project, with the token for it.
pub(crate) struct Project<'a> {
    pub(crate) cluster: &'a HetznerCluster,
    token: Redacted<String>,
}

impl<'a> Project<'a> {
    pub(crate) fn open(
        draft: &mut Draft<'_, impl Kind>,
        cluster: &'a HetznerCluster,
    ) -> Flow<Self> {
        let token = catch(secrets::cloud_token(draft, &cluster.spec.hetzner_secret_ref))?
            .map_err(|fault| draft.set_false_and_warn(HCLOUD_TOKEN_AVAILABLE, fault))?;
        Ok(Self { cluster, token })
    }

    pub(crate) fn effect(&self, call: CloudCall) -> Effect {
        Effect::Cloud(self.token.clone(), call)
    }

    /// Reads from the project. Any fault ends the step.
    pub(crate) fn read<T: FromReply>(
        &self,
        draft: &mut Draft<'_, impl Kind>,
        call: CloudCall,
    ) -> Flow<T> {
        let reply = self.call(draft, call, "read the project")?;
        draft.set_true(HCLOUD_TOKEN_AVAILABLE);
        Ok(reply)
    }

    /// Sends a change, and returns `NotReady` until it is done, unless a server's status shows
    /// that. `what` completes "cannot". It is also the text of an event, and tells changes apart.
    pub(crate) fn change<T: FromReply>(
        &self,
        draft: &mut Draft<'_, impl Actor>,
        call: CloudCall,
        what: &str,
    ) -> Flow<T> {
        let (effect, goes_on) = (self.effect(call.clone()), call.shows_in_status());
        if draft.seen.latest(|sent| *sent == effect).is_none() {
            require_no_action(draft, what)?;
        }
        let Accepted(reply, actions) = self.call(draft, call, what)?;
        remember_actions(draft, &actions, what);
        // Publish the event only once: every later step of the reconcile passes here too.
        if draft.seen.last_effect() == Some(&effect) {
            draft.event(reason::PROJECT_CHANGED, format!("Asked Hetzner Cloud to {what}."));
        }
        draft.requeue_at(draft.next_cloud_poll());
        if actions.is_empty() || goes_on { Ok(reply) } else { Err(await_action(draft, what)) }
    }

    pub(crate) fn delete(
        &self,
        draft: &mut Draft<'_, impl Actor>,
        family: Family,
        entry: &Entry,
    ) -> Flow {
        let what = format!("delete {} {:?}", noun(family), entry.name);
        self.change(draft, CloudCall::Delete(family, entry.id), &what)
    }

    pub(crate) fn servers(&self, draft: &mut Draft<'_, impl Kind>) -> Flow<Arc<[CloudServer]>> {
        self.read(draft, CloudCall::ListServers)
    }

    /// Reads a server by its ID, since a paginated list can miss one. `None` means that it is gone.
    pub(crate) fn get_server(
        &self,
        draft: &mut Draft<'_, impl Kind>,
        id: u64,
    ) -> Flow<Option<CloudServer>> {
        let server: Option<Box<CloudServer>> = self.read(draft, CloudCall::GetServer(id))?;
        Ok(server.map(|server| *server))
    }

    pub(crate) fn balancers(&self, draft: &mut Draft<'_, impl Kind>) -> Flow<Arc<[Balancer]>> {
        self.read(draft, CloudCall::ListBalancers)
    }

    pub(crate) fn networks(&self, draft: &mut Draft<'_, impl Kind>) -> Flow<Arc<[Network]>> {
        self.read(draft, CloudCall::ListNetworks)
    }

    /// The cluster's network, if there is one.
    pub(crate) fn network(&self, draft: &mut Draft<'_, impl Kind>) -> Flow<Option<Network>> {
        let all = self.networks(draft)?;
        Ok(match cluster_spec::existing_network(self.cluster) {
            Some(id) => all.iter().find(|it| it.entry.id == id).cloned(),
            None => self.only_own(Family::Network, &all, |it| &it.entry)?.cloned(),
        })
    }

    /// The firewall of the cluster's nodes, if there is one.
    pub(crate) fn firewall(&self, draft: &mut Draft<'_, impl Kind>) -> Flow<Option<Firewall>> {
        let all: Arc<[Firewall]> = self.read(draft, CloudCall::ListFirewalls)?;
        let is_it = |it: &&Firewall| self.surely_owns(&it.entry) && Role::Node.is_on(&it.entry);
        Ok(all.iter().find(is_it).cloned())
    }

    /// Confirms that a resource that a list lacks is gone. If it exists, the list is unreliable.
    pub(crate) fn require_gone(
        &self,
        draft: &mut Draft<'_, impl Kind>,
        family: Family,
        id: u64,
    ) -> Flow {
        if self.read(draft, CloudCall::Exists(family, id))? {
            let message =
                format!("Hetzner Cloud's list lacks {} {id}, which exists.", noun(family));
            return Err(draft.await_cloud(reason::CLOUD_ERROR, message));
        }
        Ok(())
    }

    /// The cluster's placement groups.
    pub(crate) fn groups(&self, draft: &mut Draft<'_, impl Kind>) -> Flow<Vec<PlacementGroup>> {
        let groups: Arc<[PlacementGroup]> = self.read(draft, CloudCall::ListPlacementGroups)?;
        Ok(groups.iter().filter(|group| self.owns(&group.entry)).cloned().collect())
    }

    fn call<T: FromReply>(
        &self,
        draft: &mut Draft<'_, impl Kind>,
        call: CloudCall,
        what: &str,
    ) -> Flow<T> {
        draft.call(self.effect(call))?.map_err(|fault| match fault {
            Fault::Unauthorized(probe_at) => {
                let secret = &self.cluster.spec.hetzner_secret_ref;
                let (key, name) = (secrets::cloud_token_key(secret), &secret.name);
                let message = format!(
                    "Hetzner Cloud rejects the token in key {key:?} of Secret {name:?}. Correcting \
                     the Secret takes effect at once."
                );
                let rejection =
                    NotReady::new(reason::CREDENTIALS_REJECTED, message).until(probe_at);
                draft.set_false_and_warn(HCLOUD_TOKEN_AVAILABLE, rejection)
            }
            Fault::Throttled(until) => {
                let time = api_time(until).0;
                let message = format!("Waiting until about {time} for the project's rate limit.");
                NotReady::new(reason::WAITING_FOR_QUOTA, message).until(until).into()
            }
            Fault::Own(_) => draft.operator_error(&fault).into(),
            Fault::Conflict => {
                let message = format!("Cannot {what}: something else in the project has the name.");
                draft.await_user(reason::OWNED_BY_OTHERS, message)
            }
            Fault::Refused(why) => {
                draft.await_user(reason::CLOUD_REFUSED, format!("Cannot {what}: {why}."))
            }
            _ => {
                let message = format!("Cannot {what} at present, and will try again: {fault}.");
                draft.await_cloud(reason::CLOUD_ERROR, message)
            }
        })
    }
}

fn noun(family: Family) -> &'static str {
    match family {
        Family::Server => "server",
        Family::Balancer => "load balancer",
        Family::Network => "network",
        Family::PlacementGroup => "placement group",
        Family::Firewall => "firewall",
    }
}
