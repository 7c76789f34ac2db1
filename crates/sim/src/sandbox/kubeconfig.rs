//! Kubeconfig files.

use base64::prelude::*;
use serde_json::json;

/// A self-contained kubeconfig with a bearer token. `authority` is the CA certificate as PEM.
pub(super) fn with_token(server: &str, authority: Option<&str>, token: &str) -> String {
    let mut cluster = json!({"server": server});
    if let Some(certificate) = authority {
        cluster["certificate-authority-data"] = BASE64_STANDARD.encode(certificate).into();
    }
    let kubeconfig = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "sandbox", "cluster": cluster}],
        "users": [{"name": "user", "user": {"token": token}}],
        "contexts": [{"name": "sandbox", "context": {"cluster": "sandbox", "user": "user"}}],
        "current-context": "sandbox",
    });
    kubeconfig.to_string()
}
