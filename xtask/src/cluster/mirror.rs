//! Serves the Kubernetes packages and the container images to the nodes.

use std::collections::HashMap;
use std::fs;
use std::net::{Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::handler::HandlerWithoutStateExt;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::{Value, json};
use sha2::{Digest, Sha256};
use tokio::net::TcpListener;

const MANIFEST: &str = "application/vnd.oci.image.manifest.v1+json";
const CONFIG: &str = "application/vnd.oci.image.config.v1+json";
const LAYER: &str = "application/vnd.oci.image.layer.v1.tar";

/// An image registry and apt repository. Images are matched by the last part of their name,
/// whatever the registry and tag. The apt repository is served under any path that ends in `deb`.
pub(super) struct Mirror {
    packages: PathBuf,
    /// The folder for generated blobs.
    folder: PathBuf,
    /// The files, by digest.
    blobs: HashMap<String, PathBuf>,
    /// The digest of each image's manifest.
    manifests: HashMap<String, String>,
}

/// What a manifest says about a blob.
#[derive(Clone)]
pub(super) struct Descriptor(Value);

impl Mirror {
    pub(super) fn new(packages: PathBuf, folder: PathBuf) -> Result<Self> {
        fs::create_dir_all(&folder)?;
        Ok(Self { packages, folder, blobs: HashMap::new(), manifests: HashMap::new() })
    }

    /// Adds a tar archive.
    pub(super) fn add_layer(&mut self, file: PathBuf) -> Result<Descriptor> {
        let content = fs::read(&file).with_context(|| format!("cannot read {}", file.display()))?;
        self.blobs.insert(digest(&content), file);
        Ok(describe(LAYER, &content))
    }

    /// Adds a layer that has only this file.
    pub(super) fn add_file(&mut self, path: &str, content: &[u8]) -> Result<Descriptor> {
        let mut header = tar::Header::new_gnu();
        header.set_size(content.len() as u64);
        header.set_mode(0o755);
        let mut archive = tar::Builder::new(Vec::new());
        archive.append_data(&mut header, path, content)?;
        self.store(LAYER, &archive.into_inner()?)
    }

    /// `config` has the fields of the OCI configuration, such as `Entrypoint`.
    pub(super) fn add_image(
        &mut self,
        name: &str,
        layers: &[&Descriptor],
        config: Value,
    ) -> Result<()> {
        let layers = Vec::from_iter(layers.iter().map(|layer| &layer.0));
        let digests = Vec::from_iter(layers.iter().map(|layer| &layer["digest"]));
        let config = json!({
            "architecture": "amd64",
            "os": "linux",
            "config": config,
            "rootfs": {"type": "layers", "diff_ids": digests},
        });
        let config = self.store(CONFIG, config.to_string().as_bytes())?.0;
        let manifest =
            json!({"schemaVersion": 2, "mediaType": MANIFEST, "config": config, "layers": layers});
        let manifest = manifest.to_string().into_bytes();
        self.store(MANIFEST, &manifest)?;
        self.manifests.insert(name.into(), digest(&manifest));
        Ok(())
    }

    fn store(&mut self, media_type: &str, content: &[u8]) -> Result<Descriptor> {
        let digest = digest(content);
        let file = self.folder.join(&digest);
        fs::write(&file, content)?;
        self.blobs.insert(digest, file);
        Ok(describe(media_type, content))
    }

    /// Starts serving plain HTTP on loopback, and returns the address.
    pub(super) async fn serve(self) -> Result<SocketAddr> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (address, mirror) = (listener.local_addr()?, Arc::new(self));
        let handler = move |uri: Uri| async move {
            mirror.answer(uri.path()).await.unwrap_or_else(|| StatusCode::NOT_FOUND.into_response())
        };
        tokio::spawn(axum::serve(listener, handler.into_make_service()).into_future());
        Ok(address)
    }

    async fn answer(&self, path: &str) -> Option<Response> {
        let read = async |file: &Path| tokio::fs::read(file).await.ok();
        Some(match *Vec::from_iter(path.split('/')) {
            ["", "v2", .., name, "manifests", _] => {
                let digest = self.manifests.get(name)?;
                let headers = [("content-type", MANIFEST), ("docker-content-digest", digest)];
                (headers, read(&self.blobs[digest]).await?).into_response()
            }
            ["", "v2", .., "blobs", digest] => read(self.blobs.get(digest)?).await?.into_response(),
            [.., "deb", name] | [.., "deb", ".", name] => {
                read(&self.packages.join(name)).await?.into_response()
            }
            _ => return None,
        })
    }
}

fn digest(content: &[u8]) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(content)))
}

fn describe(media_type: &str, content: &[u8]) -> Descriptor {
    Descriptor(json!({"mediaType": media_type, "digest": digest(content), "size": content.len()}))
}

#[cfg(test)]
mod tests {
    use axum::body::{Bytes, to_bytes};

    use super::*;

    async fn get(mirror: &Mirror, path: &str) -> Option<Bytes> {
        Some(to_bytes(mirror.answer(path).await?.into_body(), usize::MAX).await.unwrap())
    }

    #[tokio::test]
    async fn an_image_leads_from_any_tag_to_its_files() {
        let folder = tempfile::tempdir().unwrap();
        let mut mirror = Mirror::new(PathBuf::new(), folder.path().into()).unwrap();
        let layer = mirror.add_file("usr/bin/dns", b"program").unwrap();
        mirror.add_image("dns", &[&layer], json!({})).unwrap();
        assert!(get(&mirror, "/v2/team/other/manifests/v1").await.is_none());

        let manifest = get(&mirror, "/v2/team/dns/manifests/v1").await.unwrap();
        let manifest: Value = serde_json::from_slice(&manifest).unwrap();
        let wanted = manifest["layers"][0]["digest"].as_str().unwrap();
        let blob = get(&mirror, &format!("/v2/team/dns/blobs/{wanted}")).await.unwrap();
        assert_eq!(digest(&blob), wanted);
        tar::Archive::new(&*blob).unpack(&folder).unwrap();
        assert_eq!(fs::read(folder.path().join("usr/bin/dns")).unwrap(), b"program");
    }

    #[tokio::test]
    async fn only_the_files_of_the_repository_are_served() {
        let folder = tempfile::tempdir().unwrap();
        let packages = folder.path().join("packages");
        let mirror = Mirror::new(packages.clone(), packages.clone()).unwrap();
        fs::write(packages.join("InRelease"), "signed").unwrap();
        fs::write(folder.path().join("other"), "").unwrap();
        assert_eq!(get(&mirror, "/core:/stable:/v1.34/deb/InRelease").await.unwrap(), "signed");
        assert!(get(&mirror, "/deb/../other").await.is_none());
    }
}
