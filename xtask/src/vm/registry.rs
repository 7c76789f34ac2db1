//! A registry with one image, for the operator and for the guest.
//!
//! The guest has no route out, so two servers have the same address, each on its own loopback: this
//! one serves the manifest, and one in the guest serves the layer.

use std::fs;
use std::net::Ipv4Addr;

use anyhow::Result;
use axum::Router;
use axum::routing::get;
use serde_json::json;
use tokio::net::TcpListener;

use super::bench::Bench;
use super::scenarios::IMAGES;
use super::systems::sha256;

/// Arguments: FILE DIGEST ADDRESS
const SERVE_LAYER: &str = r#"
mkdir -p /run/registry/v2/os/blobs
ln -s "$1" "/run/registry/v2/os/blobs/$2"
busybox httpd -p "$3" -h /run/registry </dev/null &>/dev/null"#;

/// Serves one of the guest's images as a layer until the guest reboots. Returns a URL with a digest.
pub(super) async fn publish(bench: &Bench, file: &str) -> Result<String> {
    let digest = |content: &[u8]| format!("sha256:{}", sha256(content));
    let layer = digest(&fs::read(bench.images().join(file))?);
    let manifest = json!({"schemaVersion": 2, "layers": [{"digest": layer}]}).to_string();
    let reference = digest(manifest.as_bytes());

    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let address = listener.local_addr()?.to_string();
    let routes = Router::new().route(&format!("/v2/os/manifests/{reference}"), get(manifest));
    tokio::spawn(axum::serve(listener, routes).into_future());
    bench.in_rescue(SERVE_LAYER, &[&format!("{IMAGES}/{file}"), &layer, &address]).await?;
    Ok(format!("oci://{address}/os@{reference}"))
}
