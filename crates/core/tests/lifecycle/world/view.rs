//! Helpers that read the world's state and assert on it.

use std::fmt;
use std::sync::Arc;

use ironherd_api::conditions::READY;
use ironherd_api::host::{HetznerBareMetalHostStatus, ProvisioningState};
use ironherd_core::{Observed, consumer};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;
use serde_json::json;

use super::api::{Object, key};
use super::server::Server;
use super::{
    BareMetalMachine, CloudMachine, CloudRemediation, HetznerCluster, Host, Remediation, World,
};

impl World {
    #[track_caller]
    pub(crate) fn get<K: Object>(&self, name: &str) -> Arc<K> {
        let Some(object) = self.api.get(&key(name)) else { panic!("no {name}:\n{self}") };
        object
    }

    pub(crate) fn exists<K: Object>(&self, name: &str) -> bool {
        self.api.get::<K>(&key(name)).is_some()
    }

    pub(crate) fn host(&self, name: &str) -> Arc<Host> {
        self.get(name)
    }

    pub(crate) fn machine(&self, name: &str) -> Arc<BareMetalMachine> {
        self.get(name)
    }

    pub(crate) fn server(&self, number: u32) -> &Server {
        &self.robot.servers[&number]
    }

    pub(crate) fn status(&self, host: &str) -> HetznerBareMetalHostStatus {
        self.host(host).status.clone().unwrap_or_default()
    }

    pub(crate) fn state(&self, host: &str) -> Option<ProvisioningState> {
        self.host(host).status.as_ref()?.provisioning_state
    }

    pub(crate) fn holder(&self, host: &str) -> Option<String> {
        consumer(&self.host(host)).map(Into::into)
    }

    pub(crate) fn is_provisioned(&self, machine: &str) -> bool {
        let machine = self.machine(machine);
        let initialization = machine.status.as_ref().and_then(|status| status.initialization);
        initialization.is_some_and(|it| it.provisioned) && machine.spec.provider_id.is_some()
    }

    /// Every object, as the kubectl plugin would list them.
    pub(crate) fn observe(&self) -> Observed {
        let mut seen = Observed::default();
        seen.clusters = self.api.list();
        seen.hetzner_clusters = self.api.list();
        seen.owners = self.api.list();
        seen.deployments = self.api.list();
        seen.machines = self.api.list();
        seen.hosts = self.api.list();
        seen.remediations = self.api.list();
        seen.cloud_machines = self.api.list();
        seen.cloud_remediations = self.api.list();
        seen
    }

    /// The reasons of the Warning events about an object.
    pub(crate) fn warnings(&self, name: &str) -> Vec<&str> {
        let about = key(name);
        let events = self.journal.events.iter();
        let warnings = events.filter(|(key, event)| *key == about && event.warning);
        warnings.map(|(_, event)| event.reason.as_str()).collect()
    }

    /// The names of the temporary keys that Robot holds.
    pub(crate) fn temporary_keys(&self) -> Vec<&str> {
        let names = self.robot.keys.values().map(String::as_str);
        names.filter(|name| name.starts_with("ironherd-")).collect()
    }

    /// The private keys that the operator keeps in Secrets.
    pub(crate) fn kept_keys(&self) -> Vec<String> {
        let secrets = self.api.secrets.values();
        let keys = secrets.filter_map(|secret| secret.expose().get("ssh-privatekey"));
        keys.map(|key| String::from_utf8(key.clone()).unwrap()).collect()
    }

    #[track_caller]
    pub(crate) fn assert_state(&self, host: &str, state: ProvisioningState) {
        assert_eq!(self.state(host), Some(state), "\n{self}");
    }

    #[track_caller]
    pub(crate) fn assert_nothing_left_in_robot(&self) {
        assert_eq!(self.temporary_keys(), [""; 0], "\n{self}");
        assert!(!self.robot.servers.values().any(Server::is_armed), "rescue is armed:\n{self}");
    }

    #[track_caller]
    pub(crate) fn assert_untouched(&self, server: u32) {
        assert_eq!(self.server(server).boots, 0, "\n{self}");
        self.assert_nothing_left_in_robot();
    }

    /// Asserts that a restart 90 minutes later causes no write, no event and no effect.
    #[track_caller]
    pub(crate) fn assert_at_rest(&mut self) {
        let before = std::mem::take(&mut self.journal);
        self.stop_operator_for(super::minutes(90));
        self.settle();
        let added = std::mem::replace(&mut self.journal, before);
        assert_eq!((added.writes, added.events, added.effects), (0, vec![], vec![]), "\n{self}");
    }
}

pub(crate) trait Conditions: Object {
    fn conditions(&self) -> Vec<Condition> {
        self.stored_conditions().to_vec()
    }

    fn condition(&self, type_: &str) -> Option<Condition> {
        self.conditions().into_iter().find(|condition| condition.type_ == type_)
    }

    fn is(&self, type_: &str) -> bool {
        self.condition(type_).is_some_and(|condition| condition.status == "True")
    }

    /// Asserts that the condition is `False` for `reason`, with all `words` in its message.
    #[track_caller]
    fn assert_not(&self, type_: &str, reason: &str, words: &[&str]) {
        let holds = self.condition(type_).is_some_and(|condition| {
            (condition.status.as_str(), condition.reason.as_str()) == ("False", reason)
                && words.iter().all(|word| condition.message.contains(word))
        });
        assert!(holds, "wanted {type_}=False, {reason}, {words:?} in {:#?}", self.conditions());
    }

    /// Asserts that the object is ready, and that every condition but `Paused` is `True`.
    #[track_caller]
    fn assert_all_well(&self) {
        let conditions = self.conditions();
        let is_well = |it: &Condition| (it.status == "True") != (it.type_ == "Paused");
        assert!(self.is(READY) && conditions.iter().all(is_well), "{conditions:#?}");
    }
}

impl<K: Object> Conditions for K {}

/// A summary of the world, for the messages of failed assertions.
impl fmt::Display for World {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fn list<K: Object>(world: &World, f: &mut fmt::Formatter<'_>) -> fmt::Result {
            world.api.list::<K>().iter().try_for_each(|object| {
                let state = json!(**object)["status"]["provisioningState"].take();
                let ready = object.condition(READY).map(|ready| (ready.reason, ready.message));
                writeln!(f, "{} {} {state} {ready:?}", K::kind(&()), object.name_any())
            })
        }
        writeln!(f, "at {}, after {} writes", self.now, self.journal.writes)?;
        list::<HetznerCluster>(self, f)?;
        list::<BareMetalMachine>(self, f)?;
        list::<Host>(self, f)?;
        list::<Remediation>(self, f)?;
        list::<CloudMachine>(self, f)?;
        list::<CloudRemediation>(self, f)?;
        let effects = &self.journal.effects;
        let latest = &effects[effects.len().saturating_sub(8)..];
        latest.iter().try_for_each(|effect| writeln!(f, "  {:.130}", format!("{effect:?}")))
    }
}
