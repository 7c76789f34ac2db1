//! Performs the calls for one Hetzner Cloud token, and caches its lists.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ironherd_api::names::cloud_label::IMAGE_NAME;
use ironherd_cloud::{self as api, Client, CloudApi, Command, Error, ImageFilter};
use ironherd_core::effect::project::{
    Architecture, Balancer, CloudKey, CloudServer, Firewall, Labels, Network, PlacementGroup,
    ServerType,
};
use ironherd_core::effect::{
    BalancerChange, Blueprint, CloudCall, Family, Fault, NewServer, Outcome, Reply, Unfinished,
};

use super::fault::fault;
use super::known_ids::{KnownIds, invalid_reply, require_named};
use super::shared::{Changes, Listing, Shared};
use super::{from_client, to_client};
use crate::lock::lock;

const SERVER_TYPES_AGE: Duration = Duration::from_hours(1);

type ImageQuery = (String, Architecture);

/// The cached, verified list of a resource type that a cluster can own.
struct Owned<T> {
    list: Shared<T>,
    known_ids: KnownIds,
}

impl<T> Owned<T> {
    fn new(family: api::Family, age: Duration) -> Self {
        Self { list: Shared::new(age, age), known_ids: KnownIds::new(family) }
    }

    async fn get<A>(
        &self,
        client: &Client,
        read: impl Future<Output = Result<Vec<A>, Error>>,
        entry: fn(&A) -> &api::Entry,
        convert: fn(A) -> T,
    ) -> Listing<T> {
        let read = async {
            let found = read.await.map_err(fault)?;
            self.known_ids.verify(client, found.iter().map(entry).collect()).await?;
            Ok(found.into_iter().map(convert).collect())
        };
        self.list.get(read).await
    }
}

pub(super) struct Project {
    client: Client,
    list_age: Duration,
    action_timeout: Duration,
    servers: Owned<CloudServer>,
    balancers: Owned<Balancer>,
    networks: Owned<Network>,
    placement_groups: Owned<PlacementGroup>,
    firewalls: Owned<Firewall>,
    keys: Shared<CloudKey>,
    server_types: Shared<ServerType>,
    images: Mutex<HashMap<ImageQuery, Arc<Shared<u64>>>>,
}

impl Project {
    pub(super) fn new(client: Client, list_age: Duration, action_timeout: Duration) -> Self {
        Self {
            client,
            list_age,
            action_timeout,
            servers: Owned::new(api::Family::Server, list_age),
            balancers: Owned::new(api::Family::LoadBalancer, list_age),
            networks: Owned::new(api::Family::Network, list_age),
            placement_groups: Owned::new(api::Family::PlacementGroup, list_age),
            firewalls: Owned::new(api::Family::Firewall, list_age),
            keys: Shared::new(list_age, list_age),
            server_types: Shared::new(SERVER_TYPES_AGE, list_age),
            images: Mutex::default(),
        }
    }

    pub(super) async fn call(&self, call: &CloudCall) -> Outcome {
        let client = &self.client;
        // Checked first, so that a rejected token gets no answers from the cache.
        if let Some(rejection @ Error::Unauthorized { .. }) = client.refusal() {
            return Err(fault(rejection));
        }
        match call {
            CloudCall::ListServers => {
                let read = client.list_servers();
                let list = self.servers.get(client, read, |it| &it.entry, from_client::server);
                list.await.map(Reply::CloudServers)
            }
            CloudCall::ListBalancers => self.balancers().await.map(Reply::Balancers),
            CloudCall::ListNetworks => self.networks().await.map(Reply::Networks),
            CloudCall::ListPlacementGroups => {
                let (groups, read) = (&self.placement_groups, client.list_placement_groups());
                let list = groups.get(client, read, |it| &it.entry, from_client::placement_group);
                list.await.map(Reply::PlacementGroups)
            }
            CloudCall::ListFirewalls => {
                let read = client.list_firewalls();
                let list = self.firewalls.get(client, read, |it| &it.entry, from_client::firewall);
                list.await.map(Reply::Firewalls)
            }
            CloudCall::ListKeys => self.keys().await.map(Reply::CloudKeys),
            CloudCall::ListServerTypes => self.server_types().await.map(Reply::ServerTypes),
            CloudCall::FindImages(name, architecture) => {
                self.images(name, *architecture).await.map(Reply::Images)
            }
            CloudCall::GetServer(id) => {
                let server = if_found(client.get_server(*id).await)?;
                server.iter().try_for_each(|it| require_named(&it.entry))?;
                Ok(Reply::CloudServer(server.map(|it| from_client::server(it).into())))
            }
            CloudCall::Exists(family, id) => client
                .exists(to_client::family(*family), *id)
                .await
                .map(Reply::Exists)
                .map_err(fault),
            CloudCall::GetAction(id) => {
                Ok(Reply::Action(if_found(client.get_action(*id).await)?.map(from_client::action)))
            }
            CloudCall::LatestActions(server) => {
                let actions = client.latest_actions(*server).await.map_err(fault)?;
                Ok(Reply::Actions(actions.into_iter().map(from_client::action).collect()))
            }

            CloudCall::CreateServer(server) => self.create_server(server).await,
            CloudCall::Create(new) => self.create(&new.name, &new.labels, &new.blueprint).await,
            CloudCall::Relabel(family, id, name, labels) => {
                let update = client.update(to_client::family(*family), *id, name, labels);
                self.write(&[*family], update).await.map(|()| Reply::Done).map_err(fault)
            }
            CloudCall::Delete(family, id) => self.delete(*family, *id).await,
            CloudCall::Power(id, power) => {
                let command = to_client::power(*power);
                let started = self.write(&[Family::Server], client.start(*id, &command)).await;
                Ok(accepted(Reply::Done, &started.map_err(fault)?))
            }
            CloudCall::EnableRescue(id, key) => {
                self.run(Family::Server, *id, Command::EnableRescue(*key)).await.map_err(fault)
            }
            CloudCall::JoinNetwork(id, network) => {
                let joined = self.run(Family::Server, *id, Command::JoinNetwork(*network)).await;
                done_if_code("server_already_attached", joined)
            }
            CloudCall::ChangeBalancer(id, change) => self.change_balancer(*id, change).await,
            CloudCall::AddSubnet(id, range, zone) => {
                let added =
                    self.run(Family::Network, *id, Command::AddSubnet(*range, zone.clone()));
                let has_it = |it: &Network| it.entry.id == *id && it.subnets.contains(range);
                let is_there = async { Ok(self.networks().await?.iter().any(has_it)) };
                done_if_there(added.await, is_there).await
            }
            CloudCall::AdmitSsh(id, sources) => {
                let command = Command::SetRules(to_client::ssh_rules(sources));
                self.run(Family::Firewall, *id, command).await.map_err(fault)
            }
            CloudCall::ApplyFirewall(id, server) => {
                let applied = self.run(Family::Server, *id, Command::ApplyToServer(*server)).await;
                done_if_code("firewall_already_applied", applied)
            }
            CloudCall::RemoveFirewall(id, server) => {
                let removed = self.run(Family::Server, *id, Command::RemoveFromServer(*server));
                done_if_code("firewall_already_removed", removed.await)
            }
            CloudCall::SetRules(id, rules) => {
                let command = Command::SetRules(to_client::rules(rules));
                self.run(Family::Firewall, *id, command).await.map_err(fault)
            }
            CloudCall::CoupleVSwitch(id, vswitch, range) => {
                let added =
                    self.run(Family::Network, *id, Command::AddVSwitchSubnet(*vswitch, *range));
                let has_it =
                    |it: &Network| it.entry.id == *id && it.vswitches.get(vswitch) == Some(range);
                let is_there = async { Ok(self.networks().await?.iter().any(has_it)) };
                done_if_there(added.await, is_there).await
            }
        }
    }

    async fn balancers(&self) -> Listing<Balancer> {
        let read = self.client.list_load_balancers();
        self.balancers.get(&self.client, read, |it| &it.entry, from_client::balancer).await
    }

    async fn networks(&self) -> Listing<Network> {
        let read = self.client.list_networks();
        self.networks.get(&self.client, read, |it| &it.entry, from_client::network).await
    }

    async fn keys(&self) -> Listing<CloudKey> {
        let read = async {
            let keys = self.client.list_ssh_keys().await.map_err(fault)?;
            Ok(keys.into_iter().map(from_client::key).collect())
        };
        self.keys.get(read).await
    }

    async fn server_types(&self) -> Listing<ServerType> {
        let read = async {
            let types = self.client.list_server_types().await.map_err(fault)?;
            let types: Arc<[_]> = types.into_iter().filter_map(from_client::server_type).collect();
            if types.is_empty() {
                Err(invalid_reply("there are no server types"))
            } else {
                Ok(types)
            }
        };
        self.server_types.get(read).await
    }

    async fn images(&self, name: &str, architecture: Architecture) -> Listing<u64> {
        let shared = {
            let mut images = lock(&self.images);
            images.retain(|_, shared| Arc::strong_count(shared) > 1 || !shared.is_stale());
            let new = || Arc::new(Shared::new(self.list_age, self.list_age));
            images.entry((name.into(), architecture)).or_insert_with(new).clone()
        };
        let read = async {
            let (mut images, architecture) = (Vec::new(), to_client::architecture(architecture));
            for filter in [ImageFilter::Name(name), ImageFilter::Label(IMAGE_NAME, name)] {
                images.extend(self.client.find_images(filter, architecture).await.map_err(fault)?);
            }
            // Prefer images that are not deprecated. CAPH does not see deprecated ones, so they
            // must not make a name ambiguous.
            if images.iter().any(|image| image.deprecation.is_none()) {
                images.retain(|image| image.deprecation.is_none());
            }
            let ids = BTreeSet::from_iter(images.iter().map(|image| image.entry.id));
            Ok(ids.into_iter().collect())
        };
        shared.get(read).await
    }

    async fn create_server(&self, server: &NewServer) -> Outcome {
        let affected: &[_] = match server.placement_group {
            Some(_) => &[Family::Server, Family::PlacementGroup],
            None => &[Family::Server],
        };
        let ordered =
            self.write(affected, self.client.order_server(&to_client::server(server))).await;
        let (server, actions) = ordered.map_err(fault)?;
        Ok(accepted(Reply::CloudServer(Some(from_client::server(server).into())), &actions))
    }

    pub(super) async fn create(&self, name: &str, labels: &Labels, what: &Blueprint) -> Outcome {
        let (family, blueprint) = to_client::blueprint(what);
        let create = async {
            let (id, actions) = self.client.create(name, labels, &blueprint).await?;
            // A failed creation can leave a resource behind, so the core gets the ID and the
            // actions instead of an error.
            let finished = self.finish(Reply::Created(id), &actions).await;
            Ok(finished.unwrap_or_else(|_| accepted(Reply::Created(id), &actions)))
        };
        self.write(&[family], create).await.map_err(fault)
    }

    async fn delete(&self, family: Family, id: u64) -> Outcome {
        let (known_ids, affected): (_, &[_]) = match family {
            Family::Server => (
                &self.servers.known_ids,
                &[Family::Server, Family::Balancer, Family::PlacementGroup],
            ),
            Family::Network => {
                (&self.networks.known_ids, &[Family::Network, Family::Server, Family::Balancer])
            }
            Family::Balancer => (&self.balancers.known_ids, &[Family::Balancer]),
            Family::PlacementGroup => (&self.placement_groups.known_ids, &[Family::PlacementGroup]),
            _ => (&self.firewalls.known_ids, &[Family::Firewall]),
        };
        let asked = to_client::family(family);
        let delete = async {
            let actions = self.client.start_deletion(asked, id).await?;
            known_ids.forget(id);
            match family {
                Family::Server => Ok(accepted(Reply::Done, &actions)),
                _ => self.finish(Reply::Done, &actions).await,
            }
        };
        Ok(if_found(self.write(affected, delete).await)?.unwrap_or(Reply::Done))
    }

    async fn change_balancer(&self, id: u64, change: &BalancerChange) -> Outcome {
        let changed = self.run(Family::Balancer, id, to_client::balancer_change(change)).await;
        let is_there = async {
            let balancers = self.balancers().await?;
            Ok(from_client::is_applied(balancers.iter().find(|it| it.entry.id == id), change))
        };
        done_if_there(changed, is_there).await
    }

    /// Starts a command, and waits for its actions.
    async fn run(&self, affected: Family, id: u64, command: Command) -> Result<Reply, Error> {
        let run = async { self.finish(Reply::Done, &self.client.start(id, &command).await?).await };
        self.write(&[affected], run).await
    }

    /// Waits for the actions. Those that time out or cannot be read are returned for the core to
    /// poll.
    async fn finish(&self, reply: Reply, actions: &[api::Action]) -> Result<Reply, Error> {
        match self.client.wait(actions.to_vec(), self.action_timeout).await {
            Err(Error::OutcomeUnknown(_)) => Ok(accepted(reply, actions)),
            ended => ended.map(|()| reply),
        }
    }

    /// Runs a write and invalidates the `affected` lists. It does so even if the write is refused,
    /// because a stale list may be the reason.
    async fn write<T>(
        &self,
        affected: &[Family],
        write: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        if let Some(refusal) = self.client.refusal() {
            return Err(refusal);
        }
        let lists: [(Family, &Changes); 5] = [
            (Family::Server, &self.servers.list.changes),
            (Family::Balancer, &self.balancers.list.changes),
            (Family::Network, &self.networks.list.changes),
            (Family::PlacementGroup, &self.placement_groups.list.changes),
            (Family::Firewall, &self.firewalls.list.changes),
        ];
        let _under_way = lists.map(|(family, it)| affected.contains(&family).then(|| it.begin()));
        write.await
    }
}

/// Adds the actions that have not succeeded yet to the reply, if there are any.
fn accepted(reply: Reply, actions: &[api::Action]) -> Reply {
    let open = actions.iter().filter(|it| it.outcome != Some(Ok(())));
    match Vec::from_iter(open.map(|it| it.id)) {
        none if none.is_empty() => reply,
        open => Reply::Unfinished(Unfinished::new(reply.into(), open)),
    }
}

fn if_found<T>(result: Result<T, Error>) -> Result<Option<T>, Fault> {
    match result {
        Err(Error::NotFound(_)) => Ok(None),
        result => result.map(Some).map_err(fault),
    }
}

/// Treats the API error `code`, which means that the change was already made, as success.
fn done_if_code(code: &str, result: Result<Reply, Error>) -> Outcome {
    match result {
        Err(Error::Refused(error)) if error.code == code => Ok(Reply::Done),
        result => result.map_err(fault),
    }
}

/// Treats a refused change as success if the list shows that it is already applied. The API's error
/// codes for a repeated change are undocumented or ambiguous, and the caller would fetch the list
/// next anyway.
async fn done_if_there(
    result: Result<Reply, Error>,
    is_there: impl Future<Output = Result<bool, Fault>>,
) -> Outcome {
    let is_refused =
        matches!(result, Err(Error::Refused(_) | Error::NotFound(_) | Error::NameTaken(_)));
    if is_refused && is_there.await? { Ok(Reply::Done) } else { result.map_err(fault) }
}
