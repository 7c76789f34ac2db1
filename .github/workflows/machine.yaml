name: Machine tier

on:
  schedule:
    - cron: "17 3 * * 1"
  pull_request:
    paths:
      - .github/workflows/machine.yaml
      - crates/rescue/scripts/**
      - crates/sim/src/sandbox/guest/**
      - xtask/guest/**
      - xtask/src/vm/**
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

env:
  CARGO_INCREMENTAL: "0"
  CARGO_TERM_COLOR: always
  RUSTUP_TOOLCHAIN: "1.95"

jobs:
  vm-test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/checkout@v5
        with:
          repository: hetzneronline/installimage
          path: installimage
          persist-credentials: false
      - name: Install QEMU and the tools that build the guest
        run: |
          sudo apt-get update
          sudo apt-get install --yes --no-install-recommends qemu-system-x86 ovmf mmdebstrap \
            debian-archive-keyring squashfs-tools cpio zstd fakeroot fdisk mtools dosfstools btrfs-progs
      - name: Install Rust
        run: rustup toolchain install "$RUSTUP_TOOLCHAIN" --profile minimal
      - uses: Swatinem/rust-cache@v2
      - run: cargo build --workspace --bins
      # Ubuntu denies other users the namespaces that mmdebstrap would need.
      - name: Run the scenarios
        run: sudo INSTALLIMAGE_DIR="$PWD/installimage" target/debug/xtask vm-test --operator target/debug/ironherd
      - uses: actions/upload-artifact@v4
        if: failure()
        with:
          name: vm-test-logs
          path: target/vm-test
