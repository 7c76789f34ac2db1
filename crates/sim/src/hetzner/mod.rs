//! A simulated Hetzner on loopback: a fleet of servers with an SSH server for each, and the HTTP
//! APIs of Robot and Hetzner Cloud.
//!
//! The simulator has its own wire types, so that it cannot share the mistakes of the clients under
//! test. Where Hetzner's behaviour is unconfirmed, it assumes the worst case for a client. It never
//! executes the commands that it receives.
//!
//! ```
//! use ironherd_sim::hetzner::{Running, ServerSpec, Simulator, Timing};
//!
//! # #[tokio::main]
//! # async fn main() -> anyhow::Result<()> {
//! let hetzner = Simulator::start(Timing::default()).await?;
//! hetzner.add_account("#ws+team", "secret");
//! hetzner.add_server("#ws+team", ServerSpec::new(321).uefi())?;
//! // Point the client under test at `hetzner.robot_url()` and `hetzner.ssh_port()`.
//! assert_eq!(hetzner.server(321).running, Running::Foreign);
//! # Ok(())
//! # }
//! ```

mod account;
mod block;
pub mod cloud;
mod faults;
mod fleet;
mod gate;
mod http;
mod key;
mod projects;
mod robot;
mod scene;
mod simulator;
mod site;
mod ssh;
mod switching;
#[cfg(test)]
mod tests;
mod wiring;
mod world;

pub use self::faults::{Hold, Moment};
pub use self::fleet::{
    Cleaning, Command, Disk, DiskHealth, Feature, Install, InstallOutcome, ResetType, Running,
    ServerSnapshot, ServerSpec, Timing,
};
pub use self::gate::Call;
pub use self::key::Key;
pub(crate) use self::simulator::Observer;
pub use self::simulator::Simulator;
pub use self::site::Addresses;
pub(crate) use self::wiring::{BootSource, Wiring};
