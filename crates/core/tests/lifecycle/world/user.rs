//! What users do: apply manifests, edit, delete and move objects. A name may be `namespace/name`.

use ironherd_api::host::HostRecord;
use ironherd_api::names::{GROUP, annotation};
use ironherd_core::lookup::Key;
use serde_json::{Value, from_value, json};

use super::api::{Api, Object, key};
use super::hardware::OS_WWN;
use super::server::Server;
use super::{
    BareMetalMachine, CloudMachine, CloudRemediation, Cluster, HetznerCluster, Host, Machine,
    Remediation, World, keys,
};

pub(crate) const PASSWORD: &str = "correct horse";
pub(crate) const BOOTSTRAP_DATA: &str = "kubeadm join --token not-a-real-token";
/// The Robot account that clusters and servers use by default.
pub(crate) const ACCOUNT: &str = "main";

/// Common starting points for tests. Host `h-N` has server N.
impl World {
    /// A world with cluster `prod` and server 1.
    pub(crate) fn with_cluster() -> Self {
        let mut world = Self::new();
        world.add_cluster("prod", ACCOUNT);
        world.add_server(1);
        world
    }

    /// A world with cluster `prod` and host `h-1`, which is not yet reconciled.
    pub(crate) fn with_new_host() -> Self {
        let mut world = Self::with_cluster();
        world.add_hinted_host("h-1", 1);
        world
    }

    pub(crate) fn with_available_host() -> Self {
        let mut world = Self::with_new_host();
        world.settle();
        world
    }

    /// A world in which machine `m-1` runs on `h-1`.
    pub(crate) fn with_running_machine() -> Self {
        let mut world = Self::with_available_host();
        world.add_machine("m-1");
        world.settle();
        world
    }

    pub(crate) fn add_pool(&mut self, servers: impl IntoIterator<Item = u32>) {
        for number in servers {
            self.add_server(number);
            self.add_hinted_host(&format!("h-{number}"), number);
        }
    }
}

impl World {
    pub(crate) fn add_server(&mut self, number: u32) -> &mut Server {
        self.robot.servers.entry(number).insert_entry(Server::new(number, ACCOUNT)).into_mut()
    }

    pub(crate) fn server_mut(&mut self, number: u32) -> &mut Server {
        self.robot.servers.get_mut(&number).unwrap()
    }

    /// Adds a Cluster, its HetznerCluster, and the Secret `<name>-robot` with its Robot login.
    pub(crate) fn add_cluster(&mut self, name: &str, account: &str) {
        let short = key(name).name;
        self.set_login(name, account, PASSWORD);
        let spec = json!({
            "hetznerSecretRef": { "name": format!("{short}-robot") },
            "controlPlaneEndpoint": { "host": "api.example.com", "port": 6443 },
        });
        self.create::<HetznerCluster>(name, json!({ "spec": spec }));
        let reference = json!({ "apiGroup": GROUP, "kind": "HetznerCluster", "name": short });
        self.create::<Cluster>(name, json!({ "spec": { "infrastructureRef": reference } }));
    }

    pub(crate) fn delete_cluster(&mut self, name: &str) {
        self.delete::<HetznerCluster>(name);
        self.delete::<Cluster>(name);
    }

    pub(crate) fn pause_cluster(&mut self, name: &str, paused: bool) {
        self.patch::<Cluster>(name, json!({ "spec": { "paused": paused } }));
    }

    pub(crate) fn set_login(&mut self, cluster: &str, user: &str, password: &str) {
        let data = [("hetzner-robot-user", user), ("hetzner-robot-password", password)];
        self.set_secret(&format!("{cluster}-robot"), &data);
    }

    pub(crate) fn set_key_secret(&mut self, name: &str, private: &str, public: &str) {
        self.set_secret(name, &[("name", "fleet\n"), ("private", private), ("public", public)]);
    }

    pub(crate) fn set_os_key(&mut self, number: u64) {
        let private = keys::private(number);
        self.set_key_secret("os-key", &private, keys::public_half(&private).as_str());
    }

    pub(crate) fn set_secret(&mut self, name: &str, data: &[(&str, &str)]) {
        self.store_secret(key(name), Some(data.iter().copied().collect()));
    }

    pub(crate) fn delete_secret(&mut self, name: &str) {
        assert!(self.api.secrets.contains_key(&key(name)));
        self.store_secret(key(name), None);
    }

    pub(crate) fn add_host(&mut self, name: &str, server: u32) {
        self.create::<Host>(name, json!({ "spec": { "serverID": server } }));
    }

    pub(crate) fn add_hinted_host(&mut self, name: &str, server: u32) {
        self.add_host(name, server);
        self.set_hints(name, json!({ "wwn": OS_WWN }));
    }

    pub(crate) fn set_hints(&mut self, host: &str, hints: Value) {
        self.edit(host, |host: &mut Host| host.spec.root_device_hints = from_value(hints).unwrap());
    }

    pub(crate) fn set_maintenance(&mut self, host: &str, on: bool) {
        self.patch::<Host>(host, json!({ "spec": { "maintenanceMode": on } }));
    }

    pub(crate) fn set_cleaning(&mut self, host: &str, mode: &str) {
        self.patch::<Host>(host, json!({ "spec": { "cleaning": mode } }));
    }

    pub(crate) fn request_inspection(&mut self, host: &str) {
        self.annotate::<Host>(host, annotation::INSPECT, Some(""));
    }

    /// Adds a HetznerBareMetalMachine to cluster `prod`, with its Machine and its Secrets.
    pub(crate) fn add_machine(&mut self, name: &str) {
        if !self.api.secrets.contains_key(&key("os-key")) {
            self.set_os_key(1);
            self.set_secret("bootstrap", &[("value", BOOTSTRAP_DATA), ("format", "cloud-config")]);
        }
        let image = json!({
            "image": { "path": "/root/images/Ubuntu-2404-noble-amd64-base.tar.zst" },
            "partitions": [
                { "mount": "/boot", "fileSystem": "ext4", "size": "1024M" },
                { "mount": "/", "fileSystem": "ext4", "size": "all" },
            ],
        });
        let spec = json!({ "installImage": image, "sshSpec": { "secretRef": key_ref("os-key") } });
        self.create::<BareMetalMachine>(name, json!({ "spec": spec }));
        self.add_owner(name, "HetznerBareMetalMachine");
    }

    pub(super) fn add_owner(&mut self, name: &str, kind: &str) {
        let reference = json!({ "apiGroup": GROUP, "kind": kind, "name": key(name).name });
        let owner = json!({
            "metadata": { "finalizers": ["machine.cluster.x-k8s.io"] },
            "spec": {
                "clusterName": "prod",
                "bootstrap": { "dataSecretName": "bootstrap" },
                "infrastructureRef": reference,
            },
        });
        self.create::<Machine>(name, owner);
    }

    pub(crate) fn add_machine_with(&mut self, name: &str, spec: Value) {
        self.add_machine(name);
        self.patch::<BareMetalMachine>(name, json!({ "spec": spec }));
    }

    pub(crate) fn delete_machine(&mut self, name: &str) {
        self.delete::<Machine>(name);
    }

    pub(crate) fn create<K: Object>(&mut self, name: &str, mut manifest: Value) {
        let Key { namespace, name } = key(name);
        merge(&mut manifest, json!({ "metadata": { "namespace": namespace, "name": name } }));
        self.api.create::<K>(&from_value(manifest).unwrap());
    }

    /// Applies a JSON merge patch to the metadata and the spec.
    pub(crate) fn patch<K: Object>(&mut self, name: &str, patch: Value) {
        self.edit(name, |object: &mut K| {
            let mut manifest = json!(object);
            merge(&mut manifest, patch);
            *object = from_value(manifest).unwrap();
        });
    }

    pub(crate) fn annotate<K: Object>(&mut self, name: &str, key: &str, value: Option<&str>) {
        self.patch::<K>(name, json!({ "metadata": { "annotations": { key: value } } }));
    }

    pub(crate) fn delete<K: Object>(&mut self, name: &str) {
        self.api.delete::<K>(&key(name));
    }

    /// Deletes an object and strips its finalizers.
    pub(crate) fn force_delete<K: Object>(&mut self, name: &str) {
        self.edit(name, |object: &mut K| object.meta_mut().finalizers = None);
        self.delete::<K>(name);
    }

    /// Runs `kubectl replace` with a manifest that lacks every field that the operator has set.
    /// With `is_forced` (`--force`) the host is recreated, and loses its status too.
    pub(crate) fn replace_host(&mut self, name: &str, is_forced: bool) {
        let spec = &self.host(name).spec;
        let spec = json!({ "serverID": spec.server_id, "rootDeviceHints": spec.root_device_hints, "cleaning": spec.cleaning, "privateAddress": spec.private_address });
        if is_forced {
            self.force_delete::<Host>(name);
            return self.create::<Host>(name, json!({ "spec": spec }));
        }
        self.edit(name, |host: &mut Host| {
            let meta = &mut host.metadata;
            (meta.labels, meta.annotations, meta.finalizers) = (None, None, None);
            host.spec = from_value(spec).unwrap();
        });
    }

    /// Deletes a host by force, and restores a backup from a time when it was free.
    pub(crate) fn restore_free_host(&mut self, name: &str) {
        let (host, mut record) = (self.host(name), HostRecord::default());
        let status = host.status.clone().unwrap_or_default();
        (record.server_id, record.hardware_details) =
            (host.spec.server_id, status.hardware_details);
        (record.ipv4, record.ipv6) = (status.ipv4, status.ipv6);
        self.replace_host(name, true);
        self.annotate::<Host>(name, annotation::RECORD, Some(&json!(record).to_string()));
    }

    /// Deletes the matching SSH keys from Robot, as a user would, and deactivates the rescue
    /// systems that use them.
    pub(crate) fn forget_keys(&mut self, is_unwanted: impl Fn(&str) -> bool) {
        self.robot.keys.retain(|(_, fingerprint), _| !is_unwanted(fingerprint));
        for server in self.robot.servers.values_mut() {
            server.armed.take_if(|keys| keys.iter().any(|key| is_unwanted(&key.fingerprint)));
        }
    }

    pub(crate) fn lose_status<K: Object>(&mut self, name: &str) {
        self.api.update_status(&self.get::<K>(name).with_status_of(None)).unwrap();
    }

    /// Clears the status of all HetznerClusters, machines and hosts, as a restore from a backup
    /// does.
    pub(crate) fn lose_all_status(&mut self) {
        fn strip<K: Object>(api: &mut Api) {
            for object in api.list::<K>() {
                api.update_status(&object.with_status_of(None)).unwrap();
            }
        }
        strip::<HetznerCluster>(&mut self.api);
        strip::<BareMetalMachine>(&mut self.api);
        strip::<Host>(&mut self.api);
        strip::<CloudMachine>(&mut self.api);
    }

    /// Simulates `clusterctl move`: pauses `prod`, deletes each object while the operator is
    /// running, and recreates the objects with new UIDs and no status.
    pub(crate) fn move_to_new_management_cluster(&mut self) {
        self.pause_cluster("prod", true);
        self.settle();
        let source = self.api.clone();
        self.delete_for_move::<Host>();
        self.delete_for_move::<BareMetalMachine>();
        self.delete_for_move::<CloudMachine>();
        self.delete_for_move::<Machine>();
        self.delete_for_move::<HetznerCluster>();
        self.delete_for_move::<Cluster>();

        self.copy_from::<Cluster>(&source);
        self.copy_from::<HetznerCluster>(&source);
        self.copy_from::<Host>(&source);
        self.copy_from::<Machine>(&source);
        self.copy_from::<BareMetalMachine>(&source);
        self.copy_from::<CloudMachine>(&source);
        self.pause_cluster("prod", false);
    }

    /// Simulates `clusterctl move` in a single step. For worlds with Nodes, which never settle.
    pub(crate) fn move_at_once(&mut self) {
        fn copy<K: Object>(world: &mut World) {
            for object in world.api.list::<K>() {
                world.force_delete::<K>(&Key::of(&*object).name);
                world.api.create(&*object);
            }
        }
        copy::<Cluster>(self);
        copy::<HetznerCluster>(self);
        copy::<Host>(self);
        copy::<Machine>(self);
        copy::<BareMetalMachine>(self);
        copy::<CloudMachine>(self);
        copy::<Remediation>(self);
        copy::<CloudRemediation>(self);
        self.restart_operator();
    }

    /// Simulates `kubectl delete namespace`. The operator's rescue key Secrets are deleted at once.
    /// Users' Secrets stay, as if held by the operator's finalizer.
    pub(crate) fn delete_namespace(&mut self) {
        fn delete<K: Object>(api: &mut Api) {
            api.list::<K>().iter().for_each(|object| api.delete::<K>(&Key::of(&**object)));
        }
        self.api.is_terminating = true;
        self.api.secrets.retain(|key, _| !key.name.contains("-rescue-"));
        delete::<Machine>(&mut self.api);
        delete::<BareMetalMachine>(&mut self.api);
        delete::<CloudMachine>(&mut self.api);
        delete::<Host>(&mut self.api);
        delete::<HetznerCluster>(&mut self.api);
    }

    fn delete_for_move<K: Object>(&mut self) {
        for object in self.api.list::<K>() {
            let name = Key::of(&*object).name;
            self.annotate::<K>(&name, annotation::DELETE_FOR_MOVE, Some(""));
            self.delete::<K>(&name);
            self.settle();
            if self.exists::<K>(&name) {
                self.edit(&name, |object: &mut K| object.meta_mut().finalizers = None);
            }
        }
    }

    fn copy_from<K: Object>(&mut self, source: &Api) {
        for object in source.list::<K>() {
            self.api.create(&*object);
            self.settle();
        }
    }

    fn edit<K: Object>(&mut self, name: &str, change: impl FnOnce(&mut K)) {
        let mut object = K::clone(&self.get(name));
        change(&mut object);
        self.api.update(&object).unwrap();
    }
}

/// A reference to a Secret that [`World::set_key_secret`] has written.
pub(crate) fn key_ref(secret: &str) -> Value {
    json!({
        "name": secret,
        "key": { "name": "name", "publicKey": "public", "privateKey": "private" },
    })
}

pub(super) fn merge(target: &mut Value, patch: Value) {
    let Value::Object(fields) = patch else { return *target = patch };
    for (name, value) in fields {
        match (value, target.as_object_mut()) {
            (Value::Null, target) => drop(target.and_then(|target| target.remove(&name))),
            (value, _) => merge(&mut target[name], value),
        }
    }
}
