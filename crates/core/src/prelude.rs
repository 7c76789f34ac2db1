//! The names that nearly every lifecycle and rule needs: the kinds, their conditions and
//! annotations, the effects, and the step machinery of [`crate::reconcile`].

pub(crate) use ironherd_api::Redacted;
pub(crate) use ironherd_api::capi::Machine;
pub(crate) use ironherd_api::cloud_machine::HCloudMachine;
pub(crate) use ironherd_api::cluster::HetznerCluster;
pub(crate) use ironherd_api::conditions::*;
pub(crate) use ironherd_api::host::HetznerBareMetalHost;
pub(crate) use ironherd_api::machine::HetznerBareMetalMachine;
pub(crate) use ironherd_api::names::{annotation as key, label};
pub(crate) use ironherd_api::remote::*;
pub(crate) use jiff::{SignedDuration, Timestamp};
pub(crate) use kube::{Resource, ResourceExt};

pub(crate) use crate::effect::*;
pub(crate) use crate::reconcile::*;
