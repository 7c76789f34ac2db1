//! A stand-in for cert-manager: it issues each Certificate once, and has the API server trust it.

use anyhow::Result;
use base64::prelude::{BASE64_STANDARD, Engine};
use ironherd_sim::sandbox::cert_manager_crds;
use serde_json::{Value, json};

use super::kubectl::{Kubectl, entries, name, text};
use crate::authority::Authority;

const INJECT: &str = "/metadata/annotations/cert-manager.io~1inject-ca-from";

pub(super) async fn define_kinds(kubectl: &Kubectl) -> Result<()> {
    kubectl.apply(&cert_manager_crds()).await?;
    kubectl.run(&["wait", "--for=condition=Established", "--timeout=5m", "crd", "--all"]).await?;
    Ok(())
}

pub(super) async fn issue_all(kubectl: &Kubectl, authority: &Authority) -> Result<()> {
    let certificates = ["get", "certificates.cert-manager.io", "--all-namespaces", "--output=json"];
    let certificates = kubectl.items(&certificates).await?;
    let secrets = certificates.iter().map(|certificate| secret(certificate, authority));
    kubectl.apply(&secrets.collect::<Result<Vec<_>>>()?).await?;

    let issued =
        certificates.iter().map(|it| format!("{}/{}", text(it, "/metadata/namespace"), name(it)));
    let (issued, bundle) = (Vec::from_iter(issued), BASE64_STANDARD.encode(authority.pem()));
    let kinds = "crd,validatingwebhookconfigurations,mutatingwebhookconfigurations";
    for object in kubectl.list(kinds).await? {
        if let Some(patch) = injection(&object, &issued, &bundle) {
            let (kind, patch) = (text(&object, "/kind"), patch.to_string());
            kubectl.run(&["patch", kind, name(&object), "--type=json", "--patch", &patch]).await?;
        }
    }
    Ok(())
}

fn secret(certificate: &Value, authority: &Authority) -> Result<Value> {
    let names = entries(certificate, "/spec/dnsNames").iter().filter_map(Value::as_str);
    let (issued, key) = authority.issue(&Vec::from_iter(names))?;
    Ok(json!({
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {
            "name": certificate["spec"]["secretName"],
            "namespace": certificate["metadata"]["namespace"],
        },
        "type": "kubernetes.io/tls",
        "stringData": {"tls.crt": issued.pem(), "tls.key": key.serialize_pem()},
    }))
}

/// The patch that fills each `caBundle` of an object which names one of the `issued` Certificates.
fn injection(object: &Value, issued: &[String], bundle: &str) -> Option<Value> {
    issued.iter().find(|it| *it == text(object, INJECT))?;
    let webhooks = (0..entries(object, "/webhooks").len()).map(|it| format!("/webhooks/{it}"));
    let places = webhooks.chain(["/spec/conversion/webhook".into()]);
    let patch = places.filter(|place| object.pointer(place).is_some()).map(
        |it| json!({"op": "add", "path": format!("{it}/clientConfig/caBundle"), "value": bundle}),
    );
    Some(Vec::from_iter(patch)).filter(|patch| !patch.is_empty()).map(Value::from)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn paths(from: &str, mut object: Value) -> Vec<String> {
        object["metadata"] = json!({"annotations": {"cert-manager.io/inject-ca-from": from}});
        let patch = injection(&object, &["system/serving".into()], "bundle").unwrap_or_default();
        entries(&patch, "").iter().map(|it| text(it, "/path").into()).collect()
    }

    #[test]
    fn only_an_object_that_names_a_certificate_trusts_it() {
        let webhooks = json!({"webhooks": [{}, {}]});
        let expected = ["/webhooks/0/clientConfig/caBundle", "/webhooks/1/clientConfig/caBundle"];
        assert_eq!(paths("system/serving", webhooks.clone()), expected);
        assert!(paths("other/serving", webhooks).is_empty());

        let converted = json!({"spec": {"conversion": {"webhook": {}}}});
        let expected = ["/spec/conversion/webhook/clientConfig/caBundle"];
        assert_eq!(paths("system/serving", converted), expected);
        assert!(paths("system/serving", json!({"spec": {}})).is_empty());
    }
}
