//! The calls to the Hetzner Cloud API.

use std::time::Duration;

use async_trait::async_trait;
use backon::{BackoffBuilder, ExponentialBuilder};
use reqwest::Method;
use serde_json::{Value, json};
use tokio::time::{Instant, sleep};

use crate::{
    Action, Blueprint, Client, Command, Error, Family, Firewall, Image, ImageFilter, Labels,
    LoadBalancer, Network, NewServer, PlacementGroup, Server, ServerType, SshKey, reply, wire,
};

/// The first delay when polling an action. It doubles, because each poll counts towards the rate
/// limit.
const FIRST_PAUSE: Duration = Duration::from_millis(250);

/// Sorts by ID, so that entries created during paging do not shift earlier pages.
const BY_ID: &[(&str, &str)] = &[("sort", "id:asc")];

/// The calls to one project.
#[async_trait]
pub trait CloudApi: Send + Sync {
    /// All servers.
    async fn list_servers(&self) -> Result<Vec<Server>, Error>;
    /// All load balancers.
    async fn list_load_balancers(&self) -> Result<Vec<LoadBalancer>, Error>;
    /// All private networks.
    async fn list_networks(&self) -> Result<Vec<Network>, Error>;
    /// All placement groups.
    async fn list_placement_groups(&self) -> Result<Vec<PlacementGroup>, Error>;
    /// All firewalls.
    async fn list_firewalls(&self) -> Result<Vec<Firewall>, Error>;
    /// All SSH keys.
    async fn list_ssh_keys(&self) -> Result<Vec<SshKey>, Error>;
    /// All types of server.
    async fn list_server_types(&self) -> Result<Vec<ServerType>, Error>;
    /// The available images that match, for an architecture such as `x86`.
    async fn find_images(
        &self,
        filter: ImageFilter<'_>,
        architecture: &str,
    ) -> Result<Vec<Image>, Error>;
    /// One server.
    async fn get_server(&self, id: u64) -> Result<Server, Error>;

    /// Creates a server, and returns its initial state. [`Client::order_server`] also returns its
    /// actions.
    async fn create_server(&self, server: &NewServer) -> Result<Server, Error>;
    /// Creates a resource, and returns its ID with the actions that finish it.
    async fn create(
        &self,
        name: &str,
        labels: &Labels,
        blueprint: &Blueprint,
    ) -> Result<(u64, Vec<Action>), Error>;
    /// Replaces a resource's name and all its labels.
    async fn update(
        &self,
        family: Family,
        id: u64,
        name: &str,
        labels: &Labels,
    ) -> Result<(), Error>;
    /// Deletes a resource. A server or a load balancer is still listed for a moment, and
    /// [`Client::start_deletion`] also returns the action for that.
    async fn delete(&self, family: Family, id: u64) -> Result<(), Error>;
    /// Starts a command on the resource with this ID. Fails if one of its actions has already
    /// failed.
    async fn start(&self, id: u64, command: &Command) -> Result<Vec<Action>, Error>;
    /// Waits until the actions have succeeded. If `patience` runs out, or they cannot be read, the
    /// error is [`Error::OutcomeUnknown`].
    async fn wait(&self, actions: Vec<Action>, patience: Duration) -> Result<(), Error>;
}

#[async_trait]
impl CloudApi for Client {
    async fn list_servers(&self) -> Result<Vec<Server>, Error> {
        self.list("servers", BY_ID).await
    }

    async fn list_load_balancers(&self) -> Result<Vec<LoadBalancer>, Error> {
        self.list("load_balancers", BY_ID).await
    }

    async fn list_networks(&self) -> Result<Vec<Network>, Error> {
        self.list("networks", BY_ID).await
    }

    async fn list_placement_groups(&self) -> Result<Vec<PlacementGroup>, Error> {
        self.list("placement_groups", BY_ID).await
    }

    async fn list_firewalls(&self) -> Result<Vec<Firewall>, Error> {
        self.list("firewalls", BY_ID).await
    }

    async fn list_ssh_keys(&self) -> Result<Vec<SshKey>, Error> {
        self.list("ssh_keys", BY_ID).await
    }

    async fn list_server_types(&self) -> Result<Vec<ServerType>, Error> {
        // This list cannot be sorted.
        self.list("server_types", &[]).await
    }

    async fn find_images(
        &self,
        filter: ImageFilter<'_>,
        architecture: &str,
    ) -> Result<Vec<Image>, Error> {
        let Some((key, value)) = filter.query() else { return Ok(Vec::new()) };
        let query = [(key, &*value), ("architecture", architecture), ("status", "available")];
        // A deprecated image stays usable for months, and is not listed unless asked for.
        self.list("images", &[&query[..], &[("include_deprecated", "true")], BY_ID].concat()).await
    }

    async fn get_server(&self, id: u64) -> Result<Server, Error> {
        let server =
            |body: &Value| wire::at::<Server>(body, "/server").filter(|it| it.entry.id == id);
        self.read(&path(Family::Server, id), &[], server).await
    }

    async fn create_server(&self, server: &NewServer) -> Result<Server, Error> {
        Ok(self.order_server(server).await?.0)
    }

    async fn create(
        &self,
        name: &str,
        labels: &Labels,
        blueprint: &Blueprint,
    ) -> Result<(u64, Vec<Action>), Error> {
        let (family, body) = blueprint.request(name, labels);
        let created =
            |body: &Value| Some((body[family.key()]["id"].as_u64()?, self.actions(body)?));
        self.write(Method::POST, &format!("{}s", family.key()), &body, created).await
    }

    async fn update(
        &self,
        family: Family,
        id: u64,
        name: &str,
        labels: &Labels,
    ) -> Result<(), Error> {
        let (path, body) = (path(family, id), json!({"name": name, "labels": labels}));
        self.write(Method::PUT, &path, &body, |body| body.is_object().then_some(())).await
    }

    async fn delete(&self, family: Family, id: u64) -> Result<(), Error> {
        self.start_deletion(family, id).await.map(drop)
    }

    async fn start(&self, id: u64, command: &Command) -> Result<Vec<Action>, Error> {
        let (family, name, body) = command.request();
        let path = format!("{}/actions/{name}", path(family, id));
        // Unlike a create, a command's reply must have `action` or `actions`. For a firewall the
        // list may be empty.
        let started =
            |body: &Value| body.get("action").or(body.get("actions")).and(self.actions(body));
        unfailed(self.write(Method::POST, &path, &body, started).await?)
    }

    async fn wait(&self, actions: Vec<Action>, patience: Duration) -> Result<(), Error> {
        let began = Instant::now();
        let pauses = ExponentialBuilder::new().with_min_delay(FIRST_PAUSE).without_max_delay();
        let mut pauses = pauses.without_max_times().build();
        for mut action in unfailed(actions)? {
            while action.outcome.is_none() {
                let left = patience.saturating_sub(began.elapsed());
                if left.is_zero() {
                    return Err(Error::OutcomeUnknown("its action is still running".into()));
                }
                sleep(pauses.next().map_or(left, |pause| pause.min(left))).await;
                let unknown = |error| Error::OutcomeUnknown(format!("for its action, {error}"));
                action = self.get_action(action.id).await.map_err(unknown)?;
            }
            action.outcome.transpose().map_err(Error::ActionFailed)?;
        }
        Ok(())
    }
}

impl Client {
    /// Creates a server. Returns its initial state, with the actions that create it, start it and
    /// attach it to its network. Any of them can still fail.
    pub async fn order_server(&self, server: &NewServer) -> Result<(Server, Vec<Action>), Error> {
        let ordered = |body: &Value| Some((wire::at(body, "/server")?, self.actions(body)?));
        self.write(Method::POST, "servers", &server.body(), ordered).await
    }

    /// Deletes a resource, and returns the action that finishes this, if there is one.
    pub async fn start_deletion(&self, family: Family, id: u64) -> Result<Vec<Action>, Error> {
        let path = path(family, id);
        let actions = self.write(Method::DELETE, &path, &Value::Null, |body| self.actions(body));
        unfailed(actions.await?)
    }

    /// Whether the project has the resource. Only the API's own "not found" is `false`.
    pub async fn exists(&self, family: Family, id: u64) -> Result<bool, Error> {
        let is_it = |body: &Value| (body[family.key()]["id"] == id).then_some(true);
        match self.read(&path(family, id), &[], is_it).await {
            Err(Error::NotFound(_)) => Ok(false),
            found => found,
        }
    }

    /// One action.
    pub async fn get_action(&self, id: u64) -> Result<Action, Error> {
        let action = |body: &Value| reply::action(&body["action"], &self.token);
        self.read(&format!("actions/{id}"), &[], |body| action(body).filter(|it| it.id == id)).await
    }

    /// A server's latest actions, the newest first.
    pub async fn latest_actions(&self, server: u64) -> Result<Vec<Action>, Error> {
        let path = format!("{}/actions", path(Family::Server, server));
        let actions = |body: &Value| body["actions"].as_array().and(self.actions(body));
        self.read(&path, &[("sort", "id:desc"), ("per_page", "10")], actions).await
    }

    fn actions(&self, body: &Value) -> Option<Vec<Action>> {
        reply::actions(body, &self.token)
    }
}

fn path(family: Family, id: u64) -> String {
    format!("{}s/{id}", family.key())
}

fn unfailed(actions: Vec<Action>) -> Result<Vec<Action>, Error> {
    match actions.iter().find_map(|action| action.outcome.clone()?.err()) {
        Some(error) => Err(Error::ActionFailed(error)),
        None => Ok(actions),
    }
}
