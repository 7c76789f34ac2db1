//! Turns the core's effects into calls to Robot and over SSH, and their answers into outcomes.
//!
//! The operator and `kubectl herd inspect` share this crate. It is not a public API.
#![doc(hidden)]

mod fault;
pub mod rescue_boot;
pub mod server;
pub mod ssh;

pub use crate::fault::{fault, is_api_failure};
