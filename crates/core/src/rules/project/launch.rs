//! Resolves the type, image and keys that a spec names, and creates and starts a cloud server.

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv6Addr};
use std::sync::Arc;

use ironherd_api::cluster::CloudSshKey;

use super::{Actor, Project, Role, show_problem};
use crate::effect::project::{CloudKey, CloudServer, ServerType};
use crate::prelude::*;
use crate::rules::secrets::Secret;
use crate::rules::server_state::{ServerState, show_cloud_state};

impl Project<'_> {
    /// A server to create with this type and image, and the cluster's labels.
    pub(crate) fn new_server(
        &self,
        draft: &mut Draft<'_, impl Kind>,
        role: Role,
        type_: &str,
        image: &str,
    ) -> Flow<NewServer> {
        let type_ = self.server_type(draft, type_)?;
        let image = image.trim();
        let found: Arc<[u64]> =
            self.read(draft, CloudCall::FindImages(image.into(), type_.architecture))?;
        let &[image] = &*found else {
            let (count, type_, label) = (found.len(), &type_.name, cloud_label::IMAGE_NAME);
            let message = format!(
                "The project has {count} images for the type {type_} with {image:?} as their name \
                 or their label {label}. It must have one."
            );
            return Err(draft.await_user(reason::NOT_IN_PROJECT, message));
        };
        let mut labels = self.labels();
        labels.insert(cloud_label::ROLE.into(), role.label().into());
        Ok(NewServer { labels, type_: type_.name, image, ..NewServer::default() })
    }

    /// Creates a server that the caller has not found. If the name is taken, someone else owns it.
    pub(crate) fn create_server(
        &self,
        draft: &mut Draft<'_, impl Actor>,
        server: NewServer,
    ) -> Flow<CloudServer> {
        let name = &server.name;
        if self.servers(draft)?.iter().any(|other| other.entry.name == *name) {
            let message = format!("The project has a server {name:?} with another owner's labels.");
            return Err(draft.await_user(reason::OWNED_BY_OTHERS, message));
        }
        let what = format!("create server {name:?}");
        let call = CloudCall::CreateServer(Box::new(server));
        let created: Option<Box<CloudServer>> =
            catch(self.change(draft, call, &what))?.map_err(|why| {
                // Retry a refusal slowly. A sold-out type fails a whole pool, which would use up
                // the rate limit.
                let slowly = next_multiple(draft.now, draft.settings.sync_period.saturating_mul(5));
                if why.reason == reason::CLOUD_REFUSED { why.until(slowly) } else { why }
            })?;
        let unnamed = || draft.await_cloud(reason::CREATING, "The server is being created.");
        created.map(|server| *server).ok_or_else(unnamed)
    }

    /// Attaches a server to a network, and returns `NotReady` until a later poll shows that.
    pub(crate) fn join_network(
        &self,
        draft: &mut Draft<'_, impl Actor>,
        server: &CloudServer,
        network: u64,
    ) -> Flow {
        if server.private_ips.contains_key(&network) {
            return Ok(());
        }
        let what = format!("attach server {:?} to the network", server.entry.name);
        self.change::<()>(draft, CloudCall::JoinNetwork(server.entry.id, network), &what)?;
        Err(draft.await_cloud(reason::CREATING, "The server is joining the network."))
    }

    /// Reports a server's state in a condition. Powers it on if it `is_new` and still off.
    pub(crate) fn show_server(
        &self,
        draft: &mut Draft<'_, impl Actor>,
        type_: &'static str,
        server: &CloudServer,
        is_new: bool,
    ) -> Flow {
        let mut state = ServerState::of_cloud(server);
        if state == ServerState::Stopped && is_new && self.owns(&server.entry) {
            let call = CloudCall::Power(server.entry.id, Power::On);
            match draft.best_effort(|it| self.change::<()>(it, call, "power the server on"))? {
                Err(trouble) if trouble.reason != reason::CREATING => {
                    show_problem(draft, type_, &trouble);
                    return Ok(());
                }
                _ => state = ServerState::Starting,
            }
        }
        show_cloud_state(draft, type_, state);
        Ok(())
    }

    pub(crate) fn server_type(
        &self,
        draft: &mut Draft<'_, impl Kind>,
        name: &str,
    ) -> Flow<ServerType> {
        let types: Arc<[ServerType]> = self.read(draft, CloudCall::ListServerTypes)?;
        let found = types.iter().find(|it| it.name.eq_ignore_ascii_case(name.trim()));
        let message = || format!("Hetzner Cloud has no server type {name:?}.");
        found.cloned().ok_or_else(|| draft.await_user(reason::NOT_IN_PROJECT, message()))
    }

    /// The IDs of the keys in `own` (or the cluster's, if it is empty), plus the one in the Secret.
    pub(crate) fn ssh_keys(
        &self,
        draft: &mut Draft<'_, impl Kind>,
        own: &[CloudSshKey],
    ) -> Flow<Vec<u64>> {
        let (spec, reference) = (&self.cluster.spec, &self.cluster.spec.hetzner_secret_ref);
        let listed = match (own, &spec.ssh_keys) {
            ([], Some(keys)) => &keys.hcloud,
            _ => own,
        };
        let in_secret = Secret::read(draft, &reference.name)?.text(&reference.key.ssh_key).ok();
        let in_secret = in_secret.map(|name| (name.trim().to_owned(), true));
        let names = listed.iter().map(|key| (key.name.trim().to_owned(), false)).chain(in_secret);

        let keys = self.keys(draft)?;
        let ids = names.map(|(name, is_in_secret)| {
            keys.iter().find(|key| key.name == name).map(|key| key.id).ok_or_else(|| {
                let which = match is_in_secret {
                    true => format!("with the name in Secret {:?}", reference.name),
                    false => format!("{name:?}"),
                };
                let message = format!("The project has no SSH key {which}.");
                draft.await_user(reason::NOT_IN_PROJECT, message)
            })
        });
        Ok(ids.collect::<Flow<BTreeSet<_>>>()?.into_iter().collect())
    }

    pub(crate) fn keys(&self, draft: &mut Draft<'_, impl Kind>) -> Flow<Arc<[CloudKey]>> {
        self.read(draft, CloudCall::ListKeys)
    }
}

/// A server's public addresses. Hetzner's images use the first address of the IPv6 network.
pub(crate) fn public_addresses(server: &CloudServer) -> impl Iterator<Item = IpAddr> + use<> {
    let ipv6 = server.ipv6_net.map(|network| Ipv6Addr::from_bits(network.to_bits() | 1));
    server.ipv4.map(IpAddr::V4).into_iter().chain(ipv6.map(IpAddr::V6))
}
