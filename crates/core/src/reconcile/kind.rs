//! The parts of the status that all kinds have in common.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use ironherd_api::cloud_machine::{HCloudMachineStatus, HCloudMachineTemplateStatus};
use ironherd_api::cluster::HetznerClusterStatus;
use ironherd_api::host::HetznerBareMetalHostStatus;
use ironherd_api::machine::{HetznerBareMetalMachineStatus, MachineTemplateStatus};
use ironherd_api::names::Finalizer;
use ironherd_api::remediation::RemediationStatus;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;

use crate::prelude::*;

pub(crate) trait Kind: Resource<DynamicType = ()> + Clone {
    type Status: 'static;
    const FINALIZER: Option<Finalizer>;

    /// The status, or an empty one if the object has none.
    fn status(&self) -> &Self::Status;
    fn status_mut(&mut self) -> &mut Self::Status;
    fn conditions(&self) -> &[Condition];
    fn conditions_mut(&mut self) -> &mut Vec<Condition>;
    /// `None` for a kind that has no timers.
    fn timers(&self) -> Option<&BTreeMap<String, Time>>;
    fn timers_mut(&mut self) -> Option<&mut BTreeMap<String, Time>>;

    fn condition(&self, type_: &str) -> Option<&Condition> {
        self.conditions().iter().find(|condition| condition.type_ == type_)
    }

    /// The condition, if its status is `False`.
    fn false_condition(&self, type_: &str) -> Option<&Condition> {
        self.condition(type_).filter(|condition| condition.status == "False")
    }

    fn is_true(&self, type_: &str) -> bool {
        self.condition(type_).is_some_and(|condition| condition.status == "True")
    }

    fn is_unknown(&self, type_: &str) -> bool {
        self.condition(type_).is_some_and(|condition| condition.status == "Unknown")
    }

    fn has_reason(&self, type_: &str, reason: &str) -> bool {
        self.condition(type_).is_some_and(|condition| condition.reason == reason)
    }
}

macro_rules! kinds {
    ($($kind:ty: $status:ty, $finalizer:expr $(, $timers:ident)?;)*) => {$(
        impl Kind for $kind {
            type Status = $status;
            const FINALIZER: Option<Finalizer> = $finalizer;

            fn status(&self) -> &$status {
                static EMPTY: LazyLock<$status> = LazyLock::new(Default::default);
                self.status.as_ref().unwrap_or(&EMPTY)
            }

            fn status_mut(&mut self) -> &mut $status {
                self.status.get_or_insert_default()
            }

            fn conditions(&self) -> &[Condition] {
                &self.status().conditions
            }

            fn conditions_mut(&mut self) -> &mut Vec<Condition> {
                &mut self.status_mut().conditions
            }

            fn timers(&self) -> Option<&BTreeMap<String, Time>> {
                None$(.or(Some(&self.status().$timers)))?
            }

            fn timers_mut(&mut self) -> Option<&mut BTreeMap<String, Time>> {
                None$(.or(Some(&mut self.status_mut().$timers)))?
            }
        }
    )*};
}
kinds! {
    HetznerCluster: HetznerClusterStatus, Some(Finalizer::CLUSTER), timers;
    HetznerBareMetalHost: HetznerBareMetalHostStatus, Some(Finalizer::HOST), timers;
    HetznerBareMetalMachine: HetznerBareMetalMachineStatus, Some(Finalizer::MACHINE), timers;
    MachineTemplateWithStatus: MachineTemplateStatus, None;
    HetznerBareMetalRemediation: RemediationStatus, None, timers;
    HCloudMachine: HCloudMachineStatus, Some(Finalizer::CLOUD_MACHINE), timers;
    HCloudMachineTemplate: HCloudMachineTemplateStatus, None;
    HCloudRemediation: RemediationStatus, None, timers;
}
