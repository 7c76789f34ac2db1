//! A simulated Hetzner, and a sandbox that runs the operator against it. Never shipped.

pub mod hetzner;
pub mod sandbox;
