//! Helpers that set up and read Hetzner Cloud clusters and machines, as a user would.

use ironherd_api::capi::condition::API_SERVER_POD_HEALTHY;
use ironherd_core::effect::project::{CloudServer, Target};
use ironherd_core::effect::{CloudCall, Effect, RobotKey};
use md5::{Digest, Md5};
use serde_json::{Value, json};

use super::project::TOKEN;
use super::user::{ACCOUNT, BOOTSTRAP_DATA, PASSWORD, key_ref, merge};
use super::{CloudMachine, Cluster, HetznerCluster, World, keys, minutes};

impl World {
    /// A world with cluster `prod`, not yet reconciled, whose spec asks for a load balancer, a
    /// network and the placement group `spread`. `more` is merged into the spec.
    pub(crate) fn with_new_cloud_cluster(more: Value) -> Self {
        let mut world = Self::with_cluster();
        world.set_token(TOKEN);
        world.add_project_key("admin", 7);
        let rescue = keys::private(7);
        world.set_key_secret("rescue-key", &rescue, keys::public_half(&rescue).as_str());
        world.set_secret("bootstrap", &[("value", BOOTSTRAP_DATA)]);
        world.patch_cluster(json!({
            "controlPlaneEndpoint": { "host": "", "port": 443 },
            "controlPlaneRegions": ["nbg1", "fsn1", "hel1"],
            "controlPlaneLoadBalancer": { "region": "fsn1" },
            "hcloudNetwork": { "enabled": true },
            "hcloudPlacementGroups": [{ "name": "spread" }],
            "sshKeys": {
                "hcloud": [{ "name": "admin" }],
                "robotRescueSecretRef": key_ref("rescue-key"),
            },
        }));
        world.patch_cluster(more);
        world
    }

    pub(crate) fn with_cloud_cluster(more: Value) -> Self {
        let mut world = Self::with_new_cloud_cluster(more);
        world.sync();
        world
    }

    /// A world in which cloud machine `c-1` is running and has a Node.
    pub(crate) fn with_cloud_machine() -> Self {
        let mut world = Self::with_cloud_cluster(json!({}));
        world.add_cloud_machine("c-1", json!({}));
        world.start_nodes();
        world.sync();
        world
    }

    /// Runs long enough for any change to be applied. Use this instead of `settle`, which fails
    /// because cloud resources are polled for ever.
    #[track_caller]
    pub(crate) fn sync(&mut self) {
        self.run_for(minutes(6));
    }

    pub(crate) fn patch_cluster(&mut self, spec: Value) {
        self.patch::<HetznerCluster>("prod", json!({ "spec": spec }));
    }

    pub(crate) fn use_control_plane(&mut self, kind: &str) {
        self.patch::<Cluster>("prod", json!({ "spec": { "controlPlaneRef": { "kind": kind } } }));
    }

    pub(crate) fn set_token(&mut self, token: &str) {
        let login = [("hetzner-robot-user", ACCOUNT), ("hetzner-robot-password", PASSWORD)];
        self.set_secret("prod-robot", &[login[0], login[1], ("hcloud-token", token)]);
    }

    pub(crate) fn add_project_key(&mut self, name: &str, number: u64) {
        let key = keys::public_half(&keys::private(number));
        let bytes = ssh_key::PublicKey::from_openssh(key.as_str()).unwrap().to_bytes().unwrap();
        let pairs: Vec<_> = Md5::digest(bytes).iter().map(|byte| format!("{byte:02x}")).collect();
        self.project.keys.push(RobotKey::new(name.into(), pairs.join(":"), key));
    }

    /// Adds a `cx23` machine with Ubuntu. `more` is merged into its spec.
    pub(crate) fn add_cloud_machine(&mut self, name: &str, more: Value) {
        let mut spec = json!({ "type": "cx23", "imageName": "ubuntu-24.04" });
        merge(&mut spec, more);
        self.create::<CloudMachine>(name, json!({ "spec": spec }));
        self.add_owner(name, "HCloudMachine");
    }

    pub(crate) fn add_cloud_control_plane(&mut self, name: &str) {
        self.add_cloud_machine(name, json!({}));
        self.join_control_plane(name);
    }

    pub(crate) fn start_api_server(&mut self, name: &str) {
        self.set_owner_condition(name, [API_SERVER_POD_HEALTHY, "True", "Running", ""]);
    }

    pub(crate) fn cloud_cluster(&self) -> std::sync::Arc<HetznerCluster> {
        self.get("prod")
    }

    pub(crate) fn cloud_id(&self, machine: &str) -> Option<u64> {
        let provider_id = self.get::<CloudMachine>(machine).spec.provider_id.clone()?;
        provider_id.strip_prefix("hcloud://")?.parse().ok()
    }

    #[track_caller]
    pub(crate) fn cloud_server(&mut self, name: &str) -> &mut CloudServer {
        self.project.servers.values_mut().find(|server| server.entry.name == name).unwrap()
    }

    /// The load balancer's targets, sorted: cloud servers by name, the others by IP address.
    pub(crate) fn targets(&self) -> Vec<String> {
        let targets = self.project.balancers.values().flat_map(|balancer| &balancer.targets);
        let mut names: Vec<_> = targets
            .map(|target| match target {
                Target::Server(id) => self.project.servers[id].entry.name.clone(),
                other => other.to_string(),
            })
            .collect();
        names.sort();
        names
    }

    /// The Cloud API calls that the operator has made, except reads.
    pub(crate) fn cloud_changes(&self) -> Vec<&CloudCall> {
        let changes = self.journal.effects.iter().filter(|effect| !effect.only_reads());
        let calls = changes.filter_map(|effect| match effect {
            Effect::Cloud(_, call) => Some(call),
            _ => None,
        });
        calls.collect()
    }

    /// Asserts that a restart and further polling cause no write, no event and no cloud change.
    #[track_caller]
    pub(crate) fn assert_only_reads(&mut self) {
        let before = std::mem::take(&mut self.journal);
        self.restart_operator();
        self.sync();
        assert_eq!(self.cloud_changes(), [&CloudCall::ListKeys; 0], "\n{self}");
        let added = std::mem::replace(&mut self.journal, before);
        assert_eq!((added.writes, added.events), (0, vec![]), "\n{self}");
    }
}
