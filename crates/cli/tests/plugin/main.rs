//! The real binary, against a real API server and the simulated Hetzner. No operator runs.

mod doctor;
mod fleet;
mod herd;
mod hundred;
mod inspect;
mod takeover;
