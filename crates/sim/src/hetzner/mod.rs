//! Simulated Hetzner.
