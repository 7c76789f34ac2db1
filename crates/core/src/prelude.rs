//! The names that nearly every lifecycle and rule needs: the kinds, their conditions and
//! annotations, the effects, and the step machinery of [`crate::reconcile`].

pub(crate) use ironherd_api::Redacted;
pub(crate) use ironherd_api::capi::condition::*;
pub(crate) use ironherd_api::capi::{Cluster, Machine, MachineDeployment};
pub(crate) use ironherd_api::cloud_machine::{HCloudMachine, HCloudMachineTemplate};
pub(crate) use ironherd_api::cluster::HetznerCluster;
pub(crate) use ironherd_api::conditions::table::Class;
pub(crate) use ironherd_api::conditions::*;
pub(crate) use ironherd_api::host::{Failure, HetznerBareMetalHost};
pub(crate) use ironherd_api::machine::{HetznerBareMetalMachine, MachineTemplateWithStatus};
pub(crate) use ironherd_api::names::{annotation as key, cloud_label, label};
pub(crate) use ironherd_api::remediation::{HCloudRemediation, HetznerBareMetalRemediation};
pub(crate) use ironherd_api::remote::*;
pub(crate) use jiff::{SignedDuration, Timestamp};
pub(crate) use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
pub(crate) use kube::{Resource, ResourceExt};

pub(crate) use crate::effect::*;
pub(crate) use crate::reconcile::*;
