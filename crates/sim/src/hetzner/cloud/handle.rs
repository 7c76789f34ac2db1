//! A test's handle on a project: sets it up, injects faults and inspects what happened.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::catalog::Image;
use super::session::Session;
use super::{Access, Balancer, Contents, Labels, Outage, Request, Resource, Server, Target};
use crate::hetzner::faults::Fault;
use crate::hetzner::projects::state::State;
use crate::hetzner::site::Site;
use crate::hetzner::{Hold, Key};

/// A project in Hetzner Cloud. Calls through this handle do not appear in [`Self::requests`].
///
/// A method panics if it is given an ID that the project lacks, as that is a mistake in the test.
#[derive(Clone)]
pub struct Project {
    site: Site,
    index: usize,
}

impl Project {
    pub(in crate::hetzner) fn add_to(site: &Site, token: &str) -> Self {
        let index = {
            let projects = &mut site.world.lock().cloud.projects;
            projects.push(State::new(projects.len()));
            projects.len() - 1
        };
        let project = Self { site: site.clone(), index };
        project.set_token(token, Access::ReadWrite);
        project
    }
}

/// Test setup, and changes that the client under test is not told about.
impl Project {
    /// Adds a token, or changes what it may do.
    pub fn set_token(&self, token: &str, access: Access) {
        self.site.world.lock().cloud.tokens.insert(token.into(), (self.index, access));
    }

    /// Sets how long new actions take. The default is 100 ms.
    pub fn set_action_time(&self, time: Duration) {
        self.with(|project, _| project.action_time = time);
    }

    /// Stores a public key, and returns its ID.
    pub fn add_key(&self, name: &str, openssh: &str) -> Result<u64> {
        self.with(|project, now| {
            let key = Key::parse(name, openssh, now)?;
            ensure!(!project.keys.values().any(|it| it.clashes_with(&key)), "{name} is stored");
            let id = project.new_id();
            project.keys.insert(id, key);
            Ok(id)
        })
    }

    /// Adds a snapshot for `x86` or `arm`, and returns its ID.
    pub fn add_snapshot(&self, architecture: &str, labels: &[(&str, &str)]) -> u64 {
        self.with(|project, _| {
            let (id, labels) = (project.new_id(), owned(labels));
            project.images.push(Image {
                id,
                name: None,
                is_deprecated: false,
                architecture: architecture.into(),
                labels,
            });
            id
        })
    }

    /// Marks an image as deprecated. The API then lists it only with `include_deprecated`.
    pub fn deprecate_image(&self, id: u64) {
        self.with(|project, _| {
            project
                .images
                .iter_mut()
                .filter(|it| it.id == id)
                .for_each(|it| it.is_deprecated = true);
        });
    }

    /// Adds a running `cx23` in `fsn1`, and returns its ID.
    pub fn add_server(&self, name: &str, labels: &[(&str, &str)]) -> Result<u64> {
        self.add("server", name, labels, json!({"server_type": "cx23", "image": "ubuntu-24.04"}))
    }

    /// Adds an `lb11` in `fsn1` without services or targets, and returns its ID.
    pub fn add_balancer(&self, name: &str, labels: &[(&str, &str)]) -> Result<u64> {
        self.add("load_balancer", name, labels, json!({"load_balancer_type": "lb11"}))
    }

    /// Makes any API call, such as `POST` to `/networks`, and returns the reply. The call ignores
    /// resource locks, and its actions finish at once.
    pub fn call(&self, method: &str, path: &str, body: Value) -> Result<Value> {
        ensure!(path.starts_with('/'), "the path {path} does not start with a slash");
        let request =
            Request { method: method.into(), path: path.into(), body, ..Request::default() };
        let world = &mut *self.site.world.lock();
        let mut session = Session {
            project: &mut world.cloud.projects[self.index],
            fleet: &mut world.servers,
            site: &self.site,
            now: world.now,
            is_from_test: true,
        };
        let answer = session.route(&request);
        Ok(answer.map_err(|it| anyhow!("{method} {path}: {}: {}", it.code, it.message))?.1)
    }

    /// Changes a load balancer in any way, without the API's checks.
    #[track_caller]
    pub fn change_balancer(&self, id: u64, change: impl FnOnce(&mut Resource<Balancer>)) {
        let found = self.with(|project, _| project.contents.balancers.get_mut(&id).map(change));
        assert!(found.is_some(), "no load balancer has the ID {id}");
    }

    /// Makes the API report `status` for a server. `None` restores the real status.
    #[track_caller]
    pub fn force_status(&self, id: u64, status: Option<&str>) {
        let force = |server: &mut Resource<Server>| server.forced_status = status.map(String::from);
        let found = self.with(|project, _| project.contents.servers.get_mut(&id).map(force));
        assert!(found.is_some(), "no cloud server has the ID {id}");
    }

    /// Turns deletion protection on or off for a server, a load balancer or a network.
    #[track_caller]
    pub fn protect(&self, id: u64, is_protected: bool) {
        let found = self.with(|State { contents: all, .. }, _| {
            (all.servers.get_mut(&id).map(|it| &mut it.is_protected))
                .or(all.balancers.get_mut(&id).map(|it| &mut it.is_protected))
                .or(all.networks.get_mut(&id).map(|it| &mut it.is_protected))
                .map(|flag| *flag = is_protected)
        });
        assert!(found.is_some(), "nothing that can be protected has the ID {id}");
    }

    fn add(&self, kind: &str, name: &str, labels: &[(&str, &str)], mut body: Value) -> Result<u64> {
        json_patch::merge(
            &mut body,
            &json!({"name": name, "labels": owned(labels), "location": "fsn1"}),
        );
        let reply = self.call("POST", &format!("/{kind}s"), body)?;
        reply[kind]["id"].as_u64().context("the reply has no ID")
    }

    fn with<T>(&self, work: impl FnOnce(&mut State, Timestamp) -> T) -> T {
        let world = &mut *self.site.world.lock();
        work(&mut world.cloud.projects[self.index], world.now)
    }
}

/// Fault injection for the API.
///
/// A `path` omits `/v1` and matches as a prefix: `/servers` matches `/servers/1/actions/reset`, and
/// `/` matches every path. The `method` `*` matches every method.
impl Project {
    /// Uses up `calls` of the rate limit's 3600 calls, as another client would. The limit refills
    /// by one call per second.
    pub fn spend_rate_limit(&self, calls: u16) {
        self.with(|project, now| project.rate_limit.spend(calls, now));
    }

    /// Answers the next `times` matching requests with the usual error of this status, without
    /// applying them.
    pub fn fail_next(&self, method: &str, path: &str, times: usize, status: u16) {
        self.add_fault(method, path, Fault::Status { status, times });
    }

    /// Makes the next action fail with this error code and have no effect.
    pub fn fail_next_action(&self, code: &str) {
        self.fail_action("*", code);
    }

    /// Makes the next action with this command, such as `attach_to_network`, fail with this error
    /// code. A server whose `create_server` fails disappears.
    pub fn fail_action(&self, command: &str, code: &str) {
        self.with(|project, _| project.failing_actions.push((command.into(), code.into())));
    }

    /// Fixes the rate limit headers of every reply: `remaining` calls are left, and the limit is
    /// full again after `until_full`.
    pub fn pin_rate_limit(&self, remaining: u16, until_full: Duration) {
        self.with(|project, _| project.rate_limit.pinned = Some((remaining, until_full)));
    }

    /// Breaks the API for all requests with this method, until [`Self::end_outage`].
    pub fn begin_outage(&self, method: &str, outage: Outage) {
        self.with(|project, _| project.outage = Some((method.into(), outage)));
    }

    /// Ends the outage, so that the API answers normally.
    pub fn end_outage(&self) {
        self.with(|project, _| project.outage = None);
    }

    /// Applies the next matching request, then cuts its connection.
    pub fn lose_next_reply(&self, method: &str, path: &str) {
        self.add_fault(method, path, Fault::LoseReply);
    }

    /// Applies the next matching request, then holds its reply.
    pub fn hold_next_reply(&self, method: &str, path: &str) -> Hold {
        let (hold, held) = Hold::new();
        self.add_fault(method, path, Fault::HoldReply(held));
        hold
    }

    fn add_fault(&self, method: &str, path: &str, fault: Fault) {
        self.with(|project, _| project.faults.add(method, path, fault));
    }
}

/// Inspecting what happened.
impl Project {
    /// A copy of the project's current servers, load balancers, networks, placement groups and
    /// firewalls.
    pub fn contents(&self) -> Contents {
        self.with(|project, _| project.contents.clone())
    }

    /// The server of that name.
    pub fn server(&self, name: &str) -> Option<Resource<Server>> {
        self.contents().servers.into_values().find(|server| server.name == name)
    }

    /// The load balancers, oldest first.
    pub fn balancers(&self) -> Vec<Resource<Balancer>> {
        self.contents().balancers.into_values().collect()
    }

    /// Every set of targets that a load balancer has had, starting with the empty set. The history
    /// stays readable after the load balancer is deleted.
    #[track_caller]
    pub fn target_history(&self, id: u64) -> Vec<Vec<Target>> {
        let history = self.with(|project, _| project.target_history.get(&id).cloned());
        history.unwrap_or_else(|| panic!("no load balancer has had the ID {id}"))
    }

    /// The requests made with any of this project's tokens, oldest first.
    pub fn requests(&self) -> Vec<Request> {
        let cloud = &self.site.world.lock().cloud;
        let is_ours =
            |it: &&Request| cloud.tokens.get(&it.token).is_some_and(|it| it.0 == self.index);
        cloud.requests.iter().filter(is_ours).cloned().collect()
    }
}

fn owned(labels: &[(&str, &str)]) -> Labels {
    labels.iter().map(|&(key, value)| (key.into(), value.into())).collect()
}
