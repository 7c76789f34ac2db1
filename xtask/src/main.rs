//! Development tasks for this workspace: see `cargo xtask --help`.

mod authority;
mod bench;
mod cluster;
mod codegen;
mod command;
mod conditions;
mod conformance;
mod demo;
mod dist;
#[cfg(test)]
mod docs;
mod fuzz;
mod reference;
mod templates;
mod test;
mod vm;

use std::path::PathBuf;

use anyhow::Result;
use clap::Parser;

/// Development tasks for the ironherd workspace.
#[derive(Parser)]
#[command(bin_name = "cargo xtask")]
enum Task {
    /// Generate deploy/crds, deploy/templates, docs/api.md and docs/conditions.md
    Codegen,
    /// Check formatting and lints, and run every test
    Test,
    /// Check the simulator and our requests against Hetzner's own clients. Needs Python
    Conformance,
    /// Take simulated servers from a bare ID to a provisioned machine and back
    Demo {
        /// Leave the sandbox running until Ctrl-C, to explore it with kubectl
        #[arg(long)]
        keep: bool,
        /// Run this operator instead of building one: an installed binary, or a wrapper
        #[arg(long, value_name = "FILE")]
        operator: Option<PathBuf>,
    },
    /// Write a clusterctl repository with this version, and print the version's folder
    Dist(dist::Options),
    /// Measure the release build in the sandbox, which takes about 40 minutes
    Bench(bench::Options),
    /// Fuzz each parser
    Fuzz {
        /// How long to fuzz each parser
        #[arg(long, default_value = "60")]
        seconds: u32,
    },
    /// Run the operator against a Linux guest under QEMU, which takes many minutes
    VmTest(vm::Options),
    /// Write crates/sim/recorded from the output of the tools in the QEMU guest
    VmRecord,
    /// Make clusters of real nodes, with Cluster API from CAPI_BIN. Needs root, and many minutes
    ClusterTest(cluster::Options),
}

#[tokio::main]
async fn main() -> Result<()> {
    match Task::parse() {
        Task::Codegen => codegen::run(),
        Task::Test => test::run().await,
        Task::Conformance => conformance::run().await,
        Task::Demo { keep, operator } => demo::run(keep, operator).await,
        Task::Dist(options) => dist::run(options).await,
        Task::Bench(options) => bench::run(options).await,
        Task::Fuzz { seconds } => fuzz::run(seconds),
        Task::VmTest(options) => vm::run(options).await,
        Task::VmRecord => vm::record().await,
        Task::ClusterTest(options) => cluster::run(options).await,
    }
}
