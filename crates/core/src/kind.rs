//! What a draft needs to know of each kind.

use ironherd_api::cloud_machine::{HCloudMachine, HCloudMachineTemplate};
use ironherd_api::cluster::HetznerCluster;
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_api::machine::HetznerBareMetalMachine;
use ironherd_api::names::Finalizer;
use ironherd_api::remediation::HetznerBareMetalRemediation;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::Resource;

pub(crate) trait Kind: Resource<DynamicType = ()> + Clone {
    const FINALIZER: Option<Finalizer>;

    fn conditions(&self) -> &[Condition];
    fn conditions_mut(&mut self) -> &mut Vec<Condition>;

    fn condition(&self, type_: &str) -> Option<&Condition> {
        self.conditions().iter().find(|condition| condition.type_ == type_)
    }
}

macro_rules! kinds {
    ($($kind:ty => $finalizer:expr),*) => {$(
        impl Kind for $kind {
            const FINALIZER: Option<Finalizer> = $finalizer;

            fn conditions(&self) -> &[Condition] {
                self.status.as_ref().map_or(&[], |status| &status.conditions)
            }

            fn conditions_mut(&mut self) -> &mut Vec<Condition> {
                &mut self.status.get_or_insert_default().conditions
            }
        }
    )*};
}
kinds!(
    HetznerCluster => Some(Finalizer::CLUSTER),
    HetznerBareMetalHost => Some(Finalizer::HOST),
    HetznerBareMetalMachine => Some(Finalizer::MACHINE),
    HetznerBareMetalRemediation => None,
    HCloudMachine => Some(Finalizer::CLOUD_MACHINE),
    HCloudMachineTemplate => None
);
