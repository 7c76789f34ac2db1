//! A client for the [Hetzner Robot webservice], which manages dedicated servers.
//!
//! Build a [`Robot`], get the [`Client`] for an account from it, and call the methods of the traits
//! in these modules: [`server`], [`reset`], [`boot`], [`key`], [`wol`], [`failover`], [`ip`],
//! [`subnet`], [`rdns`], [`vswitch`], [`firewall`] or [`cancellation`]. Calls need a Tokio runtime.
//!
//! ```no_run
//! use hetzner_robot::reset::{ResetApi, ResetType};
//! use hetzner_robot::server::ServerApi;
//! use hetzner_robot::{Credentials, Error, Robot};
//!
//! # async fn example() -> Result<(), Box<dyn std::error::Error>> {
//! let robot = Robot::builder().build()?;
//! let client = robot.client(Credentials::new("#ws+Ab12Cd34", std::env::var("ROBOT_PASSWORD")?)?);
//!
//! let servers = client.list_servers().await?;
//! if let Some(server) = servers.iter().find(|server| server.name == "staging") {
//!     match client.send_reset(server.number, ResetType::Hardware).await {
//!         Ok(_) => println!("server {} is restarting", server.number),
//!         Err(Error::RateLimited { until, .. }) => println!("try again at {until}"),
//!         Err(Error::OutcomeUnknown(_)) => println!("look at the server before trying again"),
//!         Err(other) => return Err(other.into()),
//!     }
//! }
//! # Ok(())
//! # }
//! ```
//!
//! # The login guard
//!
//! After three failed logins Robot blocks the source address for ten minutes, for every account
//! behind it. The login guard limits requests to prevent that. All [`Robot`] handles in a process
//! that use the same endpoint share one guard.
//!
//! - An account has one request in flight, and the process at most two. A wrong or revoked password
//!   thus costs one failed login however many calls are made at once. The exception is a
//!   [`failover`] switch, which stops blocking other requests after two seconds without a
//!   rejection.
//! - Rejected credentials get [`Error::Unauthorized`] without a request, apart from a rare retry,
//!   called a probe. A changed password is sent at once.
//! - The first probe is due after an hour, and is sent only if the window has no failed login.
//!   After a failed probe, all probes pause for six windows, so that corrected passwords can still
//!   be tried.
//! - After two failures in one [window](Builder::failed_login_window), an hour by default,
//!   credentials that have not yet worked get [`Error::LoginHeldBack`]. A 403 that Robot does not
//!   explain counts as a failure, and so does a lost response if the credentials have not yet
//!   worked.
//! - Accounts that are known to work are not held back. A third failure can therefore happen only
//!   if a working password is revoked while two failures still count. All calls then fail until the
//!   block ends.
//!
//! The guard cannot see other programs behind the same address.
//!
//! # The budget
//!
//! Calls are counted by user and [`Quota`](limits::Quota) over a sliding hour. A call that would
//! exceed the limit gets [`Error::RateLimited`] without a request. When Robot itself rate-limits a
//! call, that quota is paused for the interval in Robot's response. See [`limits`].
//!
//! [`Robot::memory`] and [`Robot::restore`] keep the guard and the budget across restarts.
//!
//! # Retries and cancellation
//!
//! Reads are retried with backoff, and each try counts against the budget. Writes are sent once,
//! and so is a read that gets no reply while its credentials have not yet worked.
//! Dropping a call whose request has started does not stop that request: it runs to its reply or
//! its timeout, so that the guard learns how the login went.
//!
//! Where many tasks retry on their own, use [`Builder::back_off_in_outages`]. A program that elects
//! a leader should use [`Builder::permit_writes`], since a write can queue for a while.
//!
//! # Mocks
//!
//! The feature `mock` adds a mockall mock next to each trait, such as `server::MockServerApi`.
//!
//! [Hetzner Robot webservice]: https://robot.hetzner.com/doc/webservice/en.html

pub mod boot;
pub mod cancellation;
pub mod failover;
pub mod firewall;
pub mod ip;
pub mod key;
pub mod limits;
pub mod rdns;
pub mod reset;
pub mod sample;
pub mod server;
pub mod subnet;
pub mod vswitch;
pub mod wol;

mod budget;
mod builder;
mod client;
mod credentials;
mod endpoint;
mod error;
mod gate;
mod guard;
mod hex_pairs;
mod id;
mod mac;
mod memory;
mod memory_watch;
mod open_enum;
mod outage;
mod quota;
mod reply;
mod robot;
mod time;
mod wire;

pub use crate::builder::{BuildError, Builder};
pub use crate::client::Client;
pub use crate::credentials::{Credentials, InvalidCredentials, Password};
pub use crate::error::{ApiError, Cause, Error, ErrorCode};
pub use crate::memory::Memory;
pub use crate::memory_watch::MemoryWatch;
pub use crate::open_enum::UnknownValue;
pub use crate::robot::Robot;

#[cfg(all(doctest, feature = "mock"))]
#[doc = include_str!("../README.md")]
struct Readme;
