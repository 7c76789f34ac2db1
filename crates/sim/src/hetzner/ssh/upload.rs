//! The archive that an install or a cleaning reads from standard input.

use std::collections::HashMap;
use std::io::Read;

use anyhow::{Context, Result};

use crate::hetzner::fleet::Server;

/// The files of the uploaded archive, by name.
pub(super) struct Upload(HashMap<String, Vec<u8>>);

impl Upload {
    pub(super) fn unpack(archive: &[u8]) -> Result<Self> {
        let mut files = HashMap::new();
        for entry in tar::Archive::new(archive).entries()? {
            let mut entry = entry.context("the input is not a tar archive")?;
            let mut content = Vec::new();
            entry.read_to_end(&mut content)?;
            files.insert(entry.path()?.display().to_string(), content);
        }
        Ok(Self(files))
    }

    pub(super) fn bytes(&self, name: &str) -> Result<&[u8]> {
        self.0.get(name).map(Vec::as_slice).with_context(|| format!("the archive lacks {name}"))
    }

    pub(super) fn text(&self, name: &str) -> Result<String> {
        Ok(String::from_utf8_lossy(self.bytes(name)?).into())
    }
}

/// Checks the file `disks` as the scripts do, and returns the serial numbers that it names.
pub(super) fn check_disks(server: &Server, expected: &str) -> Result<Vec<String>> {
    let check = |line: &str| {
        let name = line.split('|').next().unwrap_or_default();
        let found = server.named_disks().into_iter().find(|(name, disk)| {
            line == format!("{name}|{}|{}", disk.wwn.as_deref().unwrap_or_default(), disk.serial)
        });
        Ok(found.with_context(|| format!("{name} is not the expected disk"))?.1.serial)
    };
    expected.lines().map(check).collect()
}
