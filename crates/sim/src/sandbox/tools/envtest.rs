//! Installs etcd, kube-apiserver and kubectl from an envtest release of controller-tools.

use std::{path::Path, time::Duration};

use anyhow::{Context, Result, bail, ensure};
use flate2::read::GzDecoder;
use sha2::{Digest, Sha512};

use super::PROGRAMS;

const RELEASES: &str = "https://github.com/kubernetes-sigs/controller-tools/releases/download";
const TAG: &str = "envtest-v1.34.1";
const STALL_LIMIT: Duration = Duration::from_mins(1);

#[derive(Debug)]
pub(super) struct Release {
    pub(super) name: String,
    pub(super) url: String,
    pub(super) sha512: String,
}

impl Release {
    /// The pinned release for a platform. The checksums come from `envtest-releases.yaml` in
    /// kubernetes-sigs/controller-tools.
    pub(super) fn pinned(os: &str, arch: &str) -> Result<Self> {
        let (platform, sha512) = match (os, arch) {
            ("linux", "x86_64") => (
                "linux-amd64",
                "c5e7c237ae18a8c65d0df1214b864ecd19aa9ff4f1383dbd477c202546d778c0\
                 f74efe15750ec38f57d8de26ba17cd62f404446cdd3c975399a5d4589de35cdd",
            ),
            ("linux", "aarch64") => (
                "linux-arm64",
                "bf13d2456183e66d084e28e1c9eed6a408fb77a06d8d1fd0461a7d9bc0c90b63\
                 d29ea67870b28f80d1f992acb026007d6f43987753c859c81d6a78bc1ca2c903",
            ),
            ("macos", "x86_64") => (
                "darwin-amd64",
                "d9e0464dc1708c36ab41147b5e364c8b8e201eafc14c299dcbe58ebeaa82c651\
                 b8e834647167a951ded8c6d08c616aadbae1673a54743f9c8fa15a278c78c0c0",
            ),
            ("macos", "aarch64") => (
                "darwin-arm64",
                "43d7c10b74100d20044df7c73be03e26f8243a9cb7c1d3035e581ee7bb0c7ffc\
                 af759b9e182186b5bb2f47d1608835414ca443181a02d9ecb6c9cf04b43e3809",
            ),
            _ => bail!(
                "no envtest release is pinned for {os} on {arch}; set KUBEBUILDER_ASSETS to a \
                 folder that holds etcd, kube-apiserver and kubectl"
            ),
        };
        let name = format!("{TAG}-{platform}");
        Ok(Self { url: format!("{RELEASES}/{TAG}/{name}.tar.gz"), name, sha512: sha512.into() })
    }

    pub(super) async fn install(&self, folder: &Path) -> Result<()> {
        let Self { url, sha512: pinned, .. } = self;
        let archive = download(url).await.with_context(|| format!("cannot download {url}"))?;
        let found = hex::encode(Sha512::digest(&archive));
        ensure!(found == *pinned, "{url} has the SHA-512 checksum {found} instead of {pinned}");

        for entry in tar::Archive::new(GzDecoder::new(archive.as_slice())).entries()? {
            let mut entry = entry?;
            let path = entry.path()?.into_owned();
            if let Some(program) = PROGRAMS.into_iter().find(|program| path.ends_with(program)) {
                entry.unpack(folder.join(program))?;
            }
        }
        Ok(())
    }
}

async fn download(url: &str) -> reqwest::Result<Vec<u8>> {
    let client = reqwest::Client::builder().connect_timeout(STALL_LIMIT).read_timeout(STALL_LIMIT);
    Ok(client.build()?.get(url).send().await?.error_for_status()?.bytes().await?.into())
}
