//! Inspects and installs Hetzner dedicated servers over SSH.
//!
//! [`Remote`] lists the commands, and [`Ssh`] sends them with OpenSSH's client. Each is a small
//! script that gathers facts or acts; what the facts mean is decided here. `docs/ssh-commands.md`
//! describes what goes over the wire.

mod answer;
mod hardware;
#[cfg(test)]
mod properties;
mod remote;
mod report;
mod script;
mod ssh;
mod survey;
mod upload;

#[cfg(feature = "mock")]
pub use self::remote::MockRemote;
pub use self::remote::Remote;
pub use self::ssh::Ssh;
