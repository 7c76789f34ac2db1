//! Every decision of ironherd, as plain functions over plain values.
//!
//! With the feature `testing`, a state machine can be tested alone. A host is invalid until its
//! hints name a disk:
//!
//! ```
//! use ironherd_api::host::ProvisioningState::{Available, Invalid};
//! use ironherd_core::testing::fixtures;
//!
//! let mut test = fixtures::new_host();
//! test.run_for_minutes(1);
//! assert_eq!(test.object.status.as_ref().unwrap().provisioning_state, Some(Invalid));
//!
//! test.object.spec.root_device_hints.get_or_insert_default().wwn = Some("0x01".into());
//! test.run_for_minutes(1);
//! assert_eq!(test.object.status.unwrap().provisioning_state, Some(Available));
//! assert_eq!(test.server.restarts, 1);
//! ```
//!
//! A listed condition retires the host, once a reboot has not healed the machine:
//!
//! ```
//! use ironherd_api::names::annotation::PERMANENT_ERROR;
//! use ironherd_core::testing::fixtures;
//!
//! let strategy = serde_json::json!({
//!     "retryLimit": 1, "timeout": "5m",
//!     "onExhaustion": "RetireIfUnhealthyCondition", "retireConditions": ["DisksFailure"],
//! });
//! for (condition, is_listed) in [("DisksFailure", true), ("KernelDeadlock", false)] {
//!     let mut test = fixtures::remediation(strategy.clone(), condition);
//!     test.run_for_minutes(10);
//!     let annotations = test.seen.hosts[0].metadata.annotations.clone().unwrap_or_default();
//!     assert_eq!(test.server.restarts, 1);
//!     assert_eq!(annotations.contains_key(PERMANENT_ERROR), is_listed);
//! }
//! ```
//!
//! Like any user of `kube`, the test crate must choose a Kubernetes version, for example with
//! `k8s-openapi = { version = "0.29", features = ["latest"] }`.
//!
//! This crate has no runtime, I/O, clock or randomness. Each kind has one `step` function. It takes
//! the object, what was [`Observed`] around it and the time, and returns a [`Step`].

// The step machinery, the effects, and the rules that several lifecycles share.
pub mod effect;
mod prelude;
mod reconcile;
mod rules;

// One module for each lifecycle (the reconcile logic of a kind). None of them uses another.
pub mod cloud_machine;
pub mod cluster;
pub mod host;
pub mod machine;
pub mod remediation;
mod secret;
pub mod workload;

// What the operator, the plugin and tests build on top of those.
pub mod admission;
#[doc(hidden)]
pub mod doctor;
#[doc(hidden)]
pub mod lookup;
pub mod takeover;
#[cfg(feature = "testing")]
pub mod testing;

pub use crate::effect::secret_data::SecretData;
#[doc(hidden)]
pub use crate::reconcile::driver;
pub use crate::reconcile::{Event, Next, Observed, Settings, Step, is_control_plane, owner_name};
pub use crate::rules::hosts::holders::{chosen_host, consumer, holder, provisioned_server};
pub use crate::rules::hosts::retirement::is_retired;
pub use crate::rules::install::hints::{SuggestedHints, hinted_disks, wiped_disks};
pub use crate::rules::robot::host_key::is_readable_host_key;
pub use crate::rules::robot::reset_queue::{ResetQueue, ResetQuota};
