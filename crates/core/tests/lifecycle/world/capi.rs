//! A stand-in for Cluster API's Cluster and Machine controllers.

use ironherd_api::names::label;
use ironherd_core::lookup::Key;
use kube::{Resource, ResourceExt};

use super::api::{Api, Object};
use super::{BareMetalMachine, CloudMachine, Cluster, HetznerCluster, Machine};

pub(super) fn reconcile(api: &mut Api) {
    for cluster in api.list::<Cluster>().iter().filter(|cluster| !cluster.spec.paused) {
        let key = Key::of(&**cluster);
        reconcile_cluster(api, cluster, &key.sibling(&cluster.spec.infrastructure_ref.name));
        for owner in api.list::<Machine>() {
            if Key::of(&*owner).sibling(&owner.spec.cluster_name) == key {
                match owner.spec.infrastructure_ref.kind.as_str() {
                    "HCloudMachine" => reconcile_machine::<CloudMachine>(api, &owner),
                    _ => reconcile_machine::<BareMetalMachine>(api, &owner),
                }
            }
        }
    }
}

fn reconcile_cluster(api: &mut Api, cluster: &Cluster, infrastructure: &Key) {
    let Some(hetzner) = api.get::<HetznerCluster>(infrastructure) else { return };
    adopt(api, &*hetzner, cluster, &cluster.name_any());
    let initialization = hetzner.status.as_ref().and_then(|status| status.initialization);
    let is_known =
        cluster.status.as_ref().is_some_and(|it| it.initialization.infrastructure_provisioned);
    if !is_known && initialization.is_some_and(|it| it.provisioned) {
        let mut cluster = cluster.clone();
        cluster.status.get_or_insert_default().initialization.infrastructure_provisioned = true;
        api.update_status(&cluster).unwrap();
    }
}

trait Infrastructure: Object {
    /// The provider ID that Cluster API would copy to the Machine.
    fn provider_id(&self) -> Option<String>;
}

impl Infrastructure for BareMetalMachine {
    fn provider_id(&self) -> Option<String> {
        self.spec.provider_id.clone()
    }
}

impl Infrastructure for CloudMachine {
    fn provider_id(&self) -> Option<String> {
        self.status.as_ref()?.initialization.and(self.spec.provider_id.clone())
    }
}

/// Reconciles a Machine. Its infrastructure machine must have the same name.
fn reconcile_machine<K: Infrastructure>(api: &mut Api, owner: &Machine) {
    let key = Key::of(owner);
    match (api.get::<K>(&key), &owner.metadata.deletion_timestamp) {
        (Some(machine), None) => {
            adopt(api, &*machine, owner, &owner.spec.cluster_name);
            if owner.spec.provider_id.is_none() && machine.provider_id().is_some() {
                let mut owner = owner.clone();
                owner.spec.provider_id = machine.provider_id();
                api.update(&owner).unwrap();
            }
        }
        (Some(_), Some(_)) => api.delete::<K>(&key),
        (None, Some(_)) => {
            let mut owner = owner.clone();
            owner.finalizers_mut().clear();
            api.update(&owner).unwrap();
        }
        (None, None) => {}
    }
}

fn adopt<K: Object>(api: &mut Api, object: &K, owner: &impl Object, cluster: &str) {
    if object.owner_references().is_empty() {
        let mut object = object.clone();
        object.owner_references_mut().extend(Resource::owner_ref(owner, &()));
        object.labels_mut().insert(label::CLUSTER_NAME.into(), cluster.into());
        api.update(&object).unwrap();
    }
}
