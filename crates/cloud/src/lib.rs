//! The calls to the [Hetzner Cloud API] that ironherd needs. They need a Tokio runtime.
//!
//! ```no_run
//! use std::time::Duration;
//!
//! use ironherd_cloud::{Cloud, CloudApi, Command, Token};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let token = Token::new(&std::env::var("HCLOUD_TOKEN")?)?;
//! let client = Cloud::new("https://api.hetzner.cloud/v1")?.client(token);
//! for server in client.list_servers().await? {
//!     if server.status == "off" {
//!         let actions = client.start(server.entry.id, &Command::PowerOn).await?;
//!         client.wait(actions, Duration::from_secs(30)).await?;
//!     }
//! }
//! # Ok(())
//! # }
//! ```
//!
//! - **Lists are complete, or the call fails.** A list holds everything that existed from its first
//!   request to its last, so a caller may treat a missing resource as deleted.
//! - **Parsing is lenient.** Statuses are strings, unknown fields are ignored, and a null counts as
//!   an absent field.
//! - **Nothing is retried.** An [`Error`] says whether a write may have been applied.
//! - **A [`Client`] throttles itself**, so keep one for each token. It sends nothing while its rate
//!   limit is exhausted, or for five minutes after its token was rejected. Within the last tenth of
//!   the limit it spaces its calls out. After three failures in a row it sends one call at a time,
//!   at most 15 seconds apart, and fails the others with the latest error.
//!
//! [Hetzner Cloud API]: https://docs.hetzner.cloud/reference/cloud

mod api;
mod client;
mod error;
mod fence;
mod gate;
mod offer;
mod paging;
mod reply;
mod request;
mod resource;
mod sample;
mod token;
mod wire;

pub use self::api::CloudApi;
pub use self::client::{BuildError, Client, Cloud};
pub use self::error::{ApiError, Error};
pub use self::offer::{Deprecation, Offer};
pub use self::request::{Blueprint, Command, Family, ImageFilter, NewServer};
pub use self::resource::*;
pub use self::sample::List;
pub use self::token::{InvalidToken, Token};
