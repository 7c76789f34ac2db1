//! Every decision of ironherd, as plain functions over plain values.
//!
//! There is no runtime, I/O, clock or randomness here. Each kind has one `step` function, which
//! takes the object, what was [`Observed`] around it and the time, and answers with a [`Step`].
//! So a state machine can be tested in isolation:
//!
//! ```
//! use ironherd_api::host::HetznerBareMetalHost;
//! use ironherd_core::{Next, Observed, Settings, host};
//!
//! let new_host: HetznerBareMetalHost = serde_json::from_value(serde_json::json!({
//!     "metadata": { "namespace": "default", "name": "rack-1" },
//!     "spec": { "serverID": 900001 },
//! }))?;
//! let now = "2026-01-01T00:00:00Z".parse()?;
//!
//! let step = host::step(&new_host, &Observed::default(), &Settings::default(), now);
//!
//! // With no cluster to take credentials from, it touches nothing, warns once and waits.
//! assert_eq!(step.next, Next::Idle);
//! assert_eq!(step.events[0].reason, "NoCluster");
//! let again = host::step(&step.object, &Observed::default(), &Settings::default(), now);
//! assert_eq!((again.object, again.events), (step.object, vec![]));
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```

pub mod admission;
mod back_off;
mod binding;
mod bootstrap;
pub mod cloud_machine;
pub mod cluster;
#[doc(hidden)]
pub mod doctor;
mod draft;
pub mod effect;
mod flow;
mod hints;
pub mod host;
mod host_key;
mod identity;
mod infra_machine;
mod installed;
mod installer;
mod key_pair;
mod kind;
mod layout;
#[doc(hidden)]
pub mod lookup;
pub mod machine;
mod marks;
mod observed;
mod oversize;
mod project;
mod record;
pub mod remediation;
mod remediation_record;
mod rescue_secret;
mod reservation;
mod reset_queue;
mod robot;
mod secret_data;
mod secrets;
mod server_state;
mod settings;
mod standing;
mod step;
pub mod takeover;
mod used_secrets;
mod verdict;
pub mod workload;

pub use crate::binding::{chosen_host, consumer, holder, provisioned_server};
pub use crate::hints::{SuggestedHints, hinted_disks};
pub use crate::host_key::is_readable_host_key;
pub use crate::observed::{Observed, is_control_plane, owner_name};
pub use crate::reset_queue::{ResetQueue, ResetQuota};
pub use crate::secret_data::SecretData;
pub use crate::settings::Settings;
pub use crate::step::{Event, Next, Step};
