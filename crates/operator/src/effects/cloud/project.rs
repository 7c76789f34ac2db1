//! The calls of one token, and the lists that they share.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use ironherd_api::names::cloud_label::IMAGE_NAME;
use ironherd_cloud::{Client, CloudApi, Command, Error, ImageFilter};
use ironherd_core::effect::project::{
    Architecture, Balancer, CloudKey, CloudServer, Firewall, Labels, Network, PlacementGroup,
    ServerType,
};
use ironherd_core::effect::{
    BalancerChange, Blueprint, CloudCall, Family, Fault, NewServer, Outcome, Reply,
};

use super::fault::fault;
use super::shared::{Changes, Listing, Shared};
use super::{asked, found};
use crate::effects::unsupported;
use crate::watch::lock;

const SERVER_TYPES_AGE: Duration = Duration::from_hours(1);

type ImageQuestion = (String, Architecture);

pub(super) struct Project {
    client: Client,
    list_age: Duration,
    patience: Duration,
    servers: Shared<CloudServer>,
    balancers: Shared<Balancer>,
    networks: Shared<Network>,
    placement_groups: Shared<PlacementGroup>,
    firewalls: Shared<Firewall>,
    keys: Shared<CloudKey>,
    server_types: Shared<ServerType>,
    images: Mutex<HashMap<ImageQuestion, Arc<Shared<u64>>>>,
}

impl Project {
    pub(super) fn new(client: Client, list_age: Duration, patience: Duration) -> Self {
        Self {
            client,
            list_age,
            patience,
            servers: Shared::new(list_age, list_age),
            balancers: Shared::new(list_age, list_age),
            networks: Shared::new(list_age, list_age),
            placement_groups: Shared::new(list_age, list_age),
            firewalls: Shared::new(list_age, list_age),
            keys: Shared::new(list_age, list_age),
            server_types: Shared::new(SERVER_TYPES_AGE, list_age),
            images: Mutex::default(),
        }
    }

    pub(super) async fn call(&self, call: &CloudCall) -> Outcome {
        let client = &self.client;
        // Asked first, so that nothing is answered from memory for a token that has gone bad.
        if let Some(rejection @ Error::Unauthorized { .. }) = client.refusal() {
            return Err(fault(rejection));
        }
        match call {
            CloudCall::ListServers => {
                let read = listing(client.list_servers(), found::server);
                self.servers.get(read).await.map(Reply::CloudServers)
            }
            CloudCall::ListBalancers => self.balancers().await.map(Reply::Balancers),
            CloudCall::ListNetworks => self.networks().await.map(Reply::Networks),
            CloudCall::ListPlacementGroups => {
                let read = listing(client.list_placement_groups(), found::placement_group);
                self.placement_groups.get(read).await.map(Reply::PlacementGroups)
            }
            CloudCall::ListFirewalls => {
                let read = listing(client.list_firewalls(), found::firewall);
                self.firewalls.get(read).await.map(Reply::Firewalls)
            }
            CloudCall::ListKeys => {
                let read = listing(client.list_ssh_keys(), found::key);
                self.keys.get(read).await.map(Reply::CloudKeys)
            }
            CloudCall::ListServerTypes => self.server_types().await.map(Reply::ServerTypes),
            CloudCall::FindImages(name, architecture) => {
                self.images(name, *architecture).await.map(Reply::Images)
            }
            CloudCall::GetServer(id) => match client.get_server(*id).await {
                Ok(server) => Ok(Reply::CloudServer(Some(found::server(server).into()))),
                Err(Error::NotFound(_)) => Ok(Reply::CloudServer(None)),
                Err(error) => Err(fault(error)),
            },

            CloudCall::CreateServer(server) => self.create_server(server).await,
            CloudCall::Create(new) => self.create(&new.name, &new.labels, &new.blueprint).await,
            CloudCall::Relabel(family, id, name, labels) => {
                let update = client.update(asked::family(*family)?, *id, name, labels);
                done(self.write(&[*family], update).await)
            }
            CloudCall::Delete(family, id) => self.delete(*family, *id).await,
            CloudCall::Power(id, power) => {
                let command = asked::power(*power)?;
                done(self.write(&[Family::Server], client.start(*id, &command)).await)
            }
            CloudCall::EnableRescue(id, key) => {
                done(self.run(Family::Server, *id, Command::EnableRescue(*key)).await)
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
                let command = Command::SetRules(asked::ssh_rules(sources));
                done(self.run(Family::Firewall, *id, command).await)
            }
            CloudCall::ApplyFirewall(id, server) => {
                match self.run(Family::Server, *id, Command::ApplyToServer(*server)).await {
                    Err(Error::Refused(it)) if it.code == "firewall_already_applied" => {
                        Ok(Reply::Done)
                    }
                    applied => done(applied),
                }
            }
            _ => Err(unsupported()),
        }
    }

    async fn balancers(&self) -> Listing<Balancer> {
        self.balancers.get(listing(self.client.list_load_balancers(), found::balancer)).await
    }

    async fn networks(&self) -> Listing<Network> {
        self.networks.get(listing(self.client.list_networks(), found::network)).await
    }

    async fn server_types(&self) -> Listing<ServerType> {
        let read = async {
            let types = self.client.list_server_types().await.map_err(fault)?;
            Ok(types.into_iter().filter_map(found::server_type).collect())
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
            let (mut ids, architecture) = (BTreeSet::new(), asked::architecture(architecture)?);
            for filter in [ImageFilter::Name(name), ImageFilter::Label(IMAGE_NAME, name)] {
                let images = self.client.find_images(filter, architecture).await.map_err(fault)?;
                ids.extend(images.iter().map(|image| image.entry.id));
            }
            Ok(ids.into_iter().collect())
        };
        shared.get(read).await
    }

    async fn create_server(&self, server: &NewServer) -> Outcome {
        let affected: &[_] = match server.placement_group {
            Some(_) => &[Family::Server, Family::PlacementGroup],
            None => &[Family::Server],
        };
        let created = self.write(affected, self.client.create_server(&asked::server(server))).await;
        Ok(Reply::CloudServer(Some(found::server(created.map_err(fault)?).into())))
    }

    pub(super) async fn create(&self, name: &str, labels: &Labels, what: &Blueprint) -> Outcome {
        let (family, blueprint) = asked::blueprint(what)?;
        let create = async {
            let (id, actions) = self.client.create(name, labels, &blueprint).await?;
            self.client.wait(actions, self.patience).await.map(|()| Reply::Created(id))
        };
        self.write(&[family], create).await.map_err(fault)
    }

    async fn delete(&self, family: Family, id: u64) -> Outcome {
        let affected: &[_] = match family {
            Family::Server => &[Family::Server, Family::Balancer, Family::PlacementGroup],
            Family::Network => &[Family::Network, Family::Server, Family::Balancer],
            _ => &[family],
        };
        match self.write(affected, self.client.delete(asked::family(family)?, id)).await {
            Err(Error::NotFound(_)) => Ok(Reply::Done),
            deleted => done(deleted),
        }
    }

    async fn change_balancer(&self, id: u64, change: &BalancerChange) -> Outcome {
        let changed = self.run(Family::Balancer, id, asked::balancer_change(change)?).await;
        let is_there = async {
            let balancers = self.balancers().await?;
            Ok(found::shows(balancers.iter().find(|it| it.entry.id == id), change))
        };
        done_if_there(changed, is_there).await
    }

    /// Starts a command, and waits for its actions.
    async fn run(&self, affected: Family, id: u64, command: Command) -> Result<(), Error> {
        let run = async {
            let actions = self.client.start(id, &command).await?;
            self.client.wait(actions, self.patience).await
        };
        self.write(&[affected], run).await
    }

    /// Even a refused write outdates the lists, since the refusal may come from what they lack.
    async fn write<T>(
        &self,
        affected: &[Family],
        write: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        if let Some(refusal) = self.client.refusal() {
            return Err(refusal);
        }
        let lists: [(Family, &Changes); 5] = [
            (Family::Server, &self.servers.changes),
            (Family::Balancer, &self.balancers.changes),
            (Family::Network, &self.networks.changes),
            (Family::PlacementGroup, &self.placement_groups.changes),
            (Family::Firewall, &self.firewalls.changes),
        ];
        let _under_way = lists.map(|(family, it)| affected.contains(&family).then(|| it.begin()));
        write.await
    }
}

async fn listing<A, B>(
    read: impl Future<Output = Result<Vec<A>, Error>>,
    convert: fn(A) -> B,
) -> Listing<B> {
    Ok(read.await.map_err(fault)?.into_iter().map(convert).collect())
}

fn done<T>(result: Result<T, Error>) -> Outcome {
    result.map(|_| Reply::Done).map_err(fault)
}

/// The API's codes for a repeated change are undocumented or mean other things too, so a refusal
/// is checked against the list, which the caller would ask for next anyway.
async fn done_if_there(
    result: Result<(), Error>,
    is_there: impl Future<Output = Result<bool, Fault>>,
) -> Outcome {
    let is_refused =
        matches!(result, Err(Error::Refused(_) | Error::NotFound(_) | Error::NameTaken(_)));
    if is_refused && is_there.await? { Ok(Reply::Done) } else { done(result) }
}
