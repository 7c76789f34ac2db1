//! The controller that copies credentials into a workload cluster and approves its kubelets' CSRs.
//! These tests use a [`fixture`] instead of the simulated world.
//!
//! `openssl req` made the files in `requests/`, from keys that were thrown away.

mod approval;
mod contact;
mod credentials;
mod fixture;
mod pkcs10;
