//! Inspects and installs Hetzner dedicated servers over SSH.
//!
//! [`Remote`] lists the commands, and [`Ssh`] sends them with OpenSSH's client. Each command is a
//! small script that gathers facts or makes a change, and this crate interprets its output.
//! `docs/ssh-commands.md` describes the protocol.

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
