//! Tests of the operator's binary against a real API server and the simulated Hetzner.
//!
//! The decisions of the state machines are tested in `ironherd-core`. These tests check that the
//! operator reads, saves and reconciles objects, and calls Hetzner, as the core expects.

#![cfg(test)]

mod admission;
mod blameless;
mod cloud;
mod cluster_api;
mod clusterctl;
mod contention;
mod crashes;
mod disk_images;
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
mod private_network;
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
