name: CI

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  CARGO_INCREMENTAL: "0"
  CARGO_TERM_COLOR: always
  # The oldest Rust that Cargo.toml promises to support.
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal --component clippy,rustfmt
      - name: Install Ignition's validator
        run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends ignition
      - uses: Swatinem/rust-cache@v2
      - name: Check that Cargo.lock is current
        run: cargo fetch --locked
      - run: cargo xtask test
      - run: cargo xtask demo

  # Programs that were written against the latest release must still compile.
  semver:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    env:
      # The libraries leave the Kubernetes version to the binaries.
      K8S_OPENAPI_ENABLED_VERSION: "1.33"
      RUSTUP_TOOLCHAIN: stable
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
          persist-credentials: false
      - name: Find the latest release
        id: release
        # 0.1.0 has no tag.
        run: echo "rev=$(git describe --tags --abbrev=0 --match 'v*' HEAD^ || echo ca8e994)" >> "$GITHUB_OUTPUT"
      - name: Install cargo-semver-checks
        run: cargo install --locked cargo-semver-checks
      # It leaves out features whose names start with `unstable-`, and crates that are not published.
      - run: cargo semver-checks --workspace --baseline-rev "$RELEASE" --release-type minor
        env:
          RELEASE: ${{ steps.release.outputs.rev }}
