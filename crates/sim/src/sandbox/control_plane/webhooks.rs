//! Routes webhooks to a local process, in place of cert-manager and a Service.

use std::{fs, net::SocketAddr, path::PathBuf};

use anyhow::Result;
use base64::prelude::*;
use kube::{
    Api, ResourceExt,
    api::{ApiResource, DynamicObject, GroupVersionKind, ListParams, Patch, PatchParams},
};
use serde_json::{Value, json};

use super::ControlPlane;
use crate::sandbox::free_address;

const INJECTION: &str = "cert-manager.io/inject-ca-from";
const CALLERS: [(&str, &str); 3] = [
    ("admissionregistration.k8s.io", "MutatingWebhookConfiguration"),
    ("admissionregistration.k8s.io", "ValidatingWebhookConfiguration"),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
];

/// Where the API server expects a provider's webhooks.
pub struct WebhookServer {
    /// The address to listen on.
    pub address: SocketAddr,
    /// The folder with `tls.crt` and `tls.key`.
    pub certificates: PathBuf,
}

impl ControlPlane {
    /// Points every webhook whose CA is injected from `namespace` at a free loopback port, and
    /// creates a serving certificate for that port.
    pub async fn route_webhooks(&self, namespace: &str) -> Result<WebhookServer> {
        let address = free_address()?;
        let identity = rcgen::generate_simple_self_signed([address.ip().to_string()])?;
        let certificates = self.scratch.path().join(format!("webhooks-{namespace}"));
        fs::create_dir_all(&certificates)?;
        fs::write(certificates.join("tls.crt"), identity.cert.pem())?;
        fs::write(certificates.join("tls.key"), identity.signing_key.serialize_pem())?;

        let bundle = BASE64_STANDARD.encode(identity.cert.pem());
        let route = |webhook: &mut Value| {
            let client = &mut webhook["clientConfig"];
            let path = client["service"]["path"].as_str().unwrap_or_default();
            let url = format!("https://{address}{path}");
            *client = json!({"service": null, "url": url, "caBundle": bundle});
        };
        let (client, source) = (self.client().await?, format!("{namespace}/"));
        for (group, kind) in CALLERS {
            let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(group, "v1", kind));
            let api = Api::<DynamicObject>::all_with(client.clone(), &resource);
            for caller in api.list_metadata(&ListParams::default()).await? {
                if !caller.annotations().get(INJECTION).is_some_and(|it| it.starts_with(&source)) {
                    continue;
                }
                let mut found = api.get(&caller.name_any()).await?.data;
                let patch = if let Some(webhooks) = found["webhooks"].as_array_mut() {
                    for webhook in &mut *webhooks {
                        route(webhook);
                        // So that a slow test machine never counts as an outage.
                        webhook["timeoutSeconds"] = 30.into();
                    }
                    json!({"webhooks": webhooks})
                } else if let Some(webhook) = found.pointer_mut("/spec/conversion/webhook") {
                    route(webhook);
                    json!({"spec": {"conversion": {"webhook": webhook}}})
                } else {
                    continue;
                };
                let (name, params) = (caller.name_any(), PatchParams::default());
                api.patch_metadata(&name, &params, &Patch::Merge(patch)).await?;
            }
        }
        Ok(WebhookServer { address, certificates })
    }
}
