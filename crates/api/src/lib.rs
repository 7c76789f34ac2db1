//! The Kubernetes resource types of ironherd.

pub mod hardware;
mod redacted;
pub mod remote;

pub use redacted::Redacted;
