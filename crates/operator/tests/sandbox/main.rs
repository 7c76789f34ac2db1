//! The operator's binary against a real API server and the simulated Hetzner.
//!
//! What the state machines decide is tested in `ironherd-core`. These tests show that the shell
//! observes, saves, wakes and acts as the core expects.

#![cfg(test)]

mod admission;
mod blameless;
mod cloud;
mod cluster_api;
mod clusterctl;
mod contention;
mod crashes;
mod failover;
mod first_boot;
mod fleet;
mod inspection;
#[cfg(target_os = "linux")]
mod limits;
mod manifests;
mod metrics;
mod namespace;
mod pools;
mod process;
mod provisioning;
mod quota;
mod release;
mod remediation;
mod scene;
mod secrets;
mod takeover;
mod templates;
mod verdicts;
mod watches;
mod workload;
