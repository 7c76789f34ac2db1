//! Which cache holds which kind.

use std::sync::Arc;

use ironherd_api::capi::{Cluster, Machine, MachineDeployment};
use ironherd_api::cloud_machine::{HCloudMachine, HCloudMachineTemplate};
use ironherd_api::cluster::HetznerCluster;
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_api::machine::{HetznerBareMetalMachine, MachineTemplateWithStatus};
use ironherd_api::remediation::{HCloudRemediation, HetznerBareMetalRemediation};
use ironherd_core::lookup::{Indexed, Part, Source, Sources, Topic};
use k8s_openapi::api::core::v1::{Namespace, Secret};

use super::{Cache, Caches, Reader};
use crate::kubernetes::Object;

/// A kind that is kept in a cache.
pub(crate) trait Cached: Object + Indexed {
    fn cache(caches: &Caches) -> &Cache<Self>;
}

macro_rules! cached {
    ($($kind:ty => $cache:ident),*) => {$(
        impl Cached for $kind {
            fn cache(caches: &Caches) -> &Cache<Self> {
                &caches.$cache
            }
        }
    )*};
}
cached!(
    Namespace => namespaces,
    Cluster => clusters,
    HetznerCluster => hetzner_clusters,
    Machine => owners,
    MachineDeployment => deployments,
    HetznerBareMetalMachine => machines,
    MachineTemplateWithStatus => machine_templates,
    Secret => secret_metadata,
    HetznerBareMetalHost => hosts,
    HetznerBareMetalRemediation => remediations,
    HCloudMachine => cloud_machines,
    HCloudMachineTemplate => cloud_templates,
    HCloudRemediation => cloud_remediations
);

/// The caches as the core reads them. Reads subscribe `reader` to changes.
pub(crate) struct View<'a> {
    pub(crate) caches: &'a Caches,
    pub(crate) reader: &'a Reader,
}

impl<K: Cached> Source<K> for View<'_> {
    fn find(&self, topic: Topic, watched: Option<Part>) -> Vec<Arc<K>> {
        match watched {
            Some(part) => K::cache(self.caches).read(self.reader, topic, part),
            None => K::cache(self.caches).get_untracked(&topic),
        }
    }
}

impl Sources for View<'_> {}
