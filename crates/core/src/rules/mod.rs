//! The rules that more than one lifecycle applies.

pub(crate) mod addresses;
pub(crate) mod cluster_spec;
pub(crate) mod health_check;
pub(crate) mod hosts;
pub(crate) mod identity;
pub(crate) mod infra_machine;
pub(crate) mod install;
pub(crate) mod nodes;
pub(crate) mod project;
pub(crate) mod restart;
pub(crate) mod robot;
pub(crate) mod secret_metadata;
pub(crate) mod secrets;
pub(crate) mod server_state;
