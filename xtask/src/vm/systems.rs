//! Builds the rescue system and the image, once for each version of their scripts.

use std::{
    fs::{self, File},
    path::{Path, PathBuf},
};

use anyhow::Result;
use ironherd_sim::sandbox::cache_folder;
use sha2::{Digest, Sha256};

use super::guest_file;
use crate::command::{self, program, require};

/// The image's file name in the folder `images`.
pub(super) const IMAGE: &str = "Debian-1200-bookworm-amd64-guest.tar.zst";

/// Returns the folder with `kernel`, `initrd` and `images`, and builds it unless it is cached.
pub(super) fn provide() -> Result<PathBuf> {
    let cache = cache_folder()?;
    fs::create_dir_all(&cache)?;
    let lock = File::create(cache.join("guest-lock"))?;
    lock.lock()?;

    let (bootstrap, assemble) = (guest_file("bootstrap.sh"), guest_file("assemble.sh"));
    let key = |script: &Path| anyhow::Ok(sha256(&fs::read(script)?)[..12].to_owned());
    let tree = cache.join(format!("guest-tree-{}", key(&bootstrap)?));
    let systems = cache.join(format!("guest-{}-{}", key(&bootstrap)?, key(&assemble)?));
    if !systems.exists() {
        require_builders()?;
        if !tree.exists() {
            build(&bootstrap, &tree, &[])?;
        }
        build(&assemble, &systems, &[&tree])?;
    }
    Ok(systems)
}

pub(super) fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

fn require_builders() -> Result<()> {
    let remedy = "install it (Debian: mmdebstrap squashfs-tools cpio zstd fakeroot fdisk mtools dosfstools btrfs-progs)";
    require("mksquashfs", program("mksquashfs").arg("-version"), remedy)?;
    ["mmdebstrap", "cpio", "zstd", "fakeroot", "sfdisk", "mcopy", "fatlabel", "mkfs.btrfs"]
        .into_iter()
        .try_for_each(|tool| require(tool, program(tool).arg("--version"), remedy))
}

/// Builds a cache entry in a staging folder and renames it, so that no partial entry is ever used.
fn build(script: &Path, entry: &Path, inputs: &[&Path]) -> Result<()> {
    let staging = entry.with_extension("partial");
    if staging.exists() {
        fs::remove_dir_all(&staging)?;
    }
    fs::create_dir(&staging)?;
    let what = format!("building {}", entry.display());
    command::run(&what, program("bash").arg(script).arg(&staging).args(inputs))?;
    Ok(fs::rename(staging, entry)?)
}
