//! Inspects and installs Hetzner dedicated servers over SSH.

mod remote;

#[cfg(feature = "mock")]
pub use self::remote::MockRemote;
pub use self::remote::Remote;
