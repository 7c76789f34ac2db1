//! Downloads and assembles what the nodes need, once for each version of the scripts.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::Result;
use ironherd_sim::sandbox::cache_folder;
use sha2::{Digest, Sha256};

use super::{KUBERNETES, node_file};
use crate::command::{self, program, require};

/// Returns the folder that `assemble.sh` writes, and builds it unless it is cached.
pub(super) fn provide() -> Result<PathBuf> {
    let entry = |name: &str, sources: &[&str]| {
        let key = key(&Vec::from_iter(sources.iter().map(node_file)))?;
        anyhow::Ok(cache_folder()?.join(format!("cluster-{name}-{KUBERNETES}-{key}")))
    };
    let downloads = entry("downloads", &["download.sh"])?;
    let parts = entry("parts", &["download.sh", "assemble.sh", "images", "packages", "system"])?;
    if !parts.exists() {
        require("gpg", program("gpg").arg("--version"), "install it (Debian: gpg gpg-agent)")?;
        if !downloads.exists() {
            for tool in ["mmdebstrap", "micromamba"] {
                require(tool, program(tool).arg("--version"), "install it")?;
            }
            build("download.sh", &downloads, &[])?;
        }
        build("assemble.sh", &parts, &[&downloads])?;
    }
    Ok(parts)
}

/// A cache key from the names and contents of the files in `sources`, but not their location.
fn key(sources: &[PathBuf]) -> Result<String> {
    let mut hash = Sha256::new();
    for source in sources {
        hash.update(source.file_name().unwrap_or_default().as_encoded_bytes());
        if source.is_dir() {
            let entries = fs::read_dir(source)?.map(|entry| Ok(entry?.path()));
            let mut entries = entries.collect::<Result<Vec<_>>>()?;
            entries.sort();
            hash.update(key(&entries)?);
        } else {
            hash.update(fs::read(source)?);
        }
    }
    Ok(hex::encode(&hash.finalize()[..6]))
}

/// Builds a cache entry in a staging folder and renames it, so that no partial entry is ever used.
fn build(script: &str, entry: &Path, inputs: &[&Path]) -> Result<()> {
    let staging = entry.with_added_extension("partial");
    if staging.exists() {
        fs::remove_dir_all(&staging)?;
    }
    fs::create_dir(&staging)?;
    // Use a new mount namespace, so that mmdebstrap's mounts go away even if it is killed.
    let mut build = program("unshare");
    build.args(["--mount", "bash"]).arg(node_file(script));
    build.arg(&staging).arg(KUBERNETES).args(inputs);
    command::run(&format!("building {}", entry.display()), &mut build)?;
    Ok(fs::rename(staging, entry)?)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key_of(name: &str, content: &str) -> String {
        let checkout = tempfile::tempdir().unwrap();
        let system = checkout.path().join("system");
        fs::create_dir_all(system.join("etc")).unwrap();
        fs::write(system.join("etc").join(name), content).unwrap();
        key(&[system]).unwrap()
    }

    #[test]
    fn the_key_follows_each_file_but_not_the_checkout() {
        assert_eq!(key_of("hosts", "a"), key_of("hosts", "a"));
        assert_ne!(key_of("hosts", "a"), key_of("hosts", "b"));
        assert_ne!(key_of("hosts", "a"), key_of("fstab", "a"));
    }
}
