//! `cargo xtask fuzz`: runs the parsers' property tests under libFuzzer, on the stable toolchain.

use std::fs;

use anyhow::{Context, Result, ensure};
use ironherd_sim::sandbox::workspace_root;

use crate::command::{self, cargo, program};

const PACKAGES: [&str; 4] = ["hetzner-robot", "ironherd-cloud", "ironherd-core", "ironherd-rescue"];

/// The tests that call `ironherd_mutants::check`.
const PROPERTIES: [&str; 6] = [
    "mutants_of_a_certificate_request",
    "mutants_of_an_admission_review",
    "mutants_of_robots_replies",
    "mutants_of_the_clouds_replies",
    "mutants_of_the_health_checks_message",
    "mutants_of_tool_output",
];

const RUSTFLAGS: &str = "--cfg fuzzing --cfg fuzzing_libfuzzer -Cpasses=sancov-module \
    -Cllvm-args=-sanitizer-coverage-level=4 -Cllvm-args=-sanitizer-coverage-inline-8bit-counters \
    -Cllvm-args=-sanitizer-coverage-pc-table -Cllvm-args=-sanitizer-coverage-trace-compares";

pub(crate) fn run(seconds: u32) -> Result<()> {
    let folder = workspace_root().join("target/fuzz");
    // Passing --target keeps the instrumentation flags away from build scripts.
    let host = program("rustc").args(["--print", "host-tuple"]).output().context("rustc")?.stdout;
    let host = String::from_utf8(host)?;
    for property in PROPERTIES {
        let corpus = folder.join("corpus").join(property);
        fs::create_dir_all(&corpus)?;
        let (input, findings) = (corpus.display(), folder.display());
        let options =
            format!("{input} -max_total_time={seconds} -timeout=5 -artifact_prefix={findings}/");
        let mut test = cargo(&["test", "--lib", "--target", host.trim()]);
        test.args(PACKAGES.map(|name| format!("--package={name}")))
            .args([property, "--", "--nocapture"])
            .env("CARGO_TARGET_DIR", &folder)
            .env("RUSTFLAGS", RUSTFLAGS)
            .env("FUZZ_CORPUS", &corpus)
            .env("BOLERO_LIBFUZZER_ARGS", options);
        let sample = corpus.join("sample-0");
        fs::write(&sample, "")?;
        command::run(property, &mut test)?;
        // Cargo succeeds even if the filter matches no test, so check that the test wrote its
        // sample.
        ensure!(fs::metadata(sample)?.len() > 0, "no test is named {property}");
    }
    Ok(())
}
