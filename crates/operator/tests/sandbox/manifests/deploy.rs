//! Tests of the kustomize base in `deploy`. No kubelet, cert-manager or Prometheus runs here, so
//! the tests check that the names those components would look up match.

use std::collections::BTreeSet;
use std::fs;
use std::process::Command;

use anyhow::{Result, ensure};
use ironherd_sim::sandbox::{ControlPlane, cert_manager_crds, workspace_root};
use serde_json::{Value, json};

use super::{apply, kustomize};
use crate::templates::render::walk;

async fn base() -> Result<Vec<Value>> {
    kustomize(&*ControlPlane::shared().await?, &workspace_root().join("deploy")).await
}

fn only<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    let found: Vec<_> = objects.iter().filter(|object| object["kind"] == kind).collect();
    let [object] = found[..] else { panic!("there is not exactly one {kind}") };
    object
}

fn items(value: &Value) -> &[Value] {
    value.as_array().unwrap()
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Returns the first item of `list` whose `field` has this value.
fn find<'a>(list: &'a Value, field: &str, value: &str) -> &'a Value {
    let found = items(list).iter().find(|item| item[field] == value);
    found.unwrap_or_else(|| panic!("nothing in {list} has the {field} {value}"))
}

fn pod(objects: &[Value]) -> &Value {
    &only(objects, "Deployment")["spec"]["template"]
}

fn manager(objects: &[Value]) -> &Value {
    find(&pod(objects)["spec"]["containers"], "name", "manager")
}

/// Checks that the operator accepts the Deployment's arguments. `--version` makes it exit before it
/// does anything.
pub(super) fn parse_arguments(objects: &[Value]) -> Result<()> {
    let mut operator = Command::new(env!("CARGO_BIN_EXE_ironherd"));
    operator.args(items(&manager(objects)["args"]).iter().map(text)).arg("--version");
    let ended = operator.env_clear().output()?;
    ensure!(ended.status.success(), "{}", String::from_utf8_lossy(&ended.stderr));
    Ok(())
}

#[tokio::test]
async fn the_base_applies_and_its_pod_passes_the_restricted_profile() -> Result<()> {
    // This test needs its own API server, because it registers webhooks that nothing serves.
    let control_plane = ControlPlane::start().await?;
    let objects = kustomize(&control_plane, &workspace_root().join("deploy")).await?;
    apply(&control_plane, &cert_manager_crds(), &[]).await?;
    let established = ["wait", "--for=condition=Established", "--timeout=90s", "crd"];
    let stand_ins = ["issuers.cert-manager.io", "certificates.cert-manager.io"];
    control_plane.kubectl([&established[..], &stand_ins].concat()).await?;
    apply(&control_plane, &objects, &["--force-conflicts"]).await?;

    let mut pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "manager", "namespace": "ironherd-system"},
        "spec": pod(&objects)["spec"],
    });
    apply(&control_plane, &[pod.clone()], &["--dry-run=server"]).await?;
    pod["spec"]["securityContext"] = json!({});
    let refusal = apply(&control_plane, &[pod], &["--dry-run=server"]).await.unwrap_err();
    let refusal = refusal.to_string();
    assert!(refusal.contains(r#"forbidden: violates PodSecurity "restricted"#), "{refusal}");

    // This check is not a separate test, because it needs the same unreachable webhooks.
    only_the_operator_skips_the_webhooks_from_any_namespace(&control_plane).await
}

async fn only_the_operator_skips_the_webhooks_from_any_namespace(
    control_plane: &ControlPlane,
) -> Result<()> {
    let kubectl = async |line: &str| control_plane.kubectl(line.split(' ')).await;
    kubectl("create clusterrole author --verb=create,patch --resource=hcloudmachines").await?;
    kubectl("create clusterrolebinding authors --clusterrole=author --group=authors").await?;
    let cluster_wide = "--serviceaccount=moved:ironherd --serviceaccount=moved:another";
    kubectl(&format!("create clusterrolebinding moved --clusterrole=ironherd {cluster_wide}"))
        .await?;
    let namespaced = "--serviceaccount=default:ironherd --namespace=default";
    kubectl(&format!("create rolebinding tenant --clusterrole=ironherd {namespaced}")).await?;

    let machine = [json!({
        "apiVersion": "infrastructure.cluster.x-k8s.io/v1beta1",
        "kind": "HCloudMachine",
        "metadata": {"name": "worker", "namespace": "default"},
        "spec": {"type": "cx23", "imageName": "ubuntu-24.04"},
    })];
    let write_as = async |account: &str| {
        let user = format!("--as=system:serviceaccount:{account}");
        apply(
            control_plane,
            &machine,
            &["--dry-run=server", &user, "--as-group=authors", "--as-group=system:authenticated"],
        )
        .await
    };
    for other in ["default:ironherd", "moved:another"] {
        let refusal = write_as(other).await.unwrap_err().to_string();
        assert!(refusal.contains("failed calling webhook"), "{other}: {refusal}");
    }
    write_as("moved:ironherd").await
}

#[tokio::test]
async fn the_base_names_its_namespace_only_where_clusterctl_replaces_it() -> Result<()> {
    let replaced =
        ["/namespace", "/spec/dnsNames/0", "/metadata/annotations/cert-manager.io~1inject-ca-from"];
    for object in base().await?.iter().filter(|object| object["kind"] != "Namespace") {
        for (pointer, value) in walk(String::new(), object) {
            let names_it = value.as_str().is_some_and(|text| text.contains("ironherd-system"));
            let is_replaced = replaced.iter().any(|end| pointer.ends_with(end));
            assert!(!names_it || is_replaced, "{} {pointer}", object["kind"]);
        }
    }
    Ok(())
}

#[tokio::test]
async fn the_base_has_every_crd() -> Result<()> {
    let objects = base().await?;
    let crds = objects.iter().filter(|object| object["kind"] == "CustomResourceDefinition");
    let listed: BTreeSet<_> = crds.map(|crd| text(&crd["metadata"]["name"]).to_owned()).collect();
    let served = ironherd_api::crds().into_iter().filter_map(|crd| crd.metadata.name).collect();
    assert_eq!(listed, served, "update deploy/kustomization.yaml");
    Ok(())
}

#[tokio::test]
async fn the_operator_accepts_the_deployments_arguments() -> Result<()> {
    let mut objects = base().await?;
    parse_arguments(&objects)?;

    let deployment = objects.iter_mut().find(|object| object["kind"] == "Deployment").unwrap();
    for wrong in ["--no-such-flag", "--inspect=never"] {
        deployment["spec"]["template"]["spec"]["containers"][0]["args"] = json!([wrong]);
        assert!(parse_arguments(std::slice::from_ref(deployment)).is_err(), "{wrong}");
    }
    Ok(())
}

#[tokio::test]
async fn probes_metrics_and_webhooks_reach_their_ports() -> Result<()> {
    let objects = base().await?;
    let (labels, manager) = (&pod(&objects)["metadata"]["labels"], manager(&objects));
    let monitor = fs::read_to_string(workspace_root().join("deploy/pod-monitor.yaml"))?;
    let monitor = &serde_saphyr::from_str::<Value>(&monitor)?["spec"];
    let service = &only(&objects, "Service")["spec"];

    for (port, listener) in [
        (&manager["livenessProbe"]["httpGet"]["port"], "health-probe"),
        (&manager["readinessProbe"]["httpGet"]["port"], "health-probe"),
        (&monitor["podMetricsEndpoints"][0]["port"], "metrics"),
        (&service["ports"][0]["targetPort"], "webhook"),
    ] {
        let number = &find(&manager["ports"], "name", text(port))["containerPort"];
        let flag = json!(format!("--{listener}-bind-address=:{number}"));
        assert!(items(&manager["args"]).contains(&flag), "{flag}");
    }
    assert_eq!(&service["selector"], labels);
    assert_eq!(&monitor["selector"]["matchLabels"], labels);
    assert_eq!(&only(&objects, "PodDisruptionBudget")["spec"]["selector"]["matchLabels"], labels);
    Ok(())
}

#[tokio::test]
async fn every_webhook_trusts_the_certificate_that_the_pod_serves() -> Result<()> {
    let objects = base().await?;
    let (certificate, manager) = (only(&objects, "Certificate"), manager(&objects));
    let issuer = &only(&objects, "Issuer")["metadata"]["name"];
    assert_eq!(&certificate["spec"]["issuerRef"]["name"], issuer);

    let volume = find(&pod(&objects)["spec"]["volumes"], "name", "tls");
    assert_eq!(volume["secret"]["secretName"], certificate["spec"]["secretName"]);
    let folder = text(&find(&manager["volumeMounts"], "name", "tls")["mountPath"]);
    assert!(items(&manager["args"]).contains(&json!(format!("--webhook-cert-dir={folder}"))));

    let id = |it: &Value| (text(&it["namespace"]).to_owned(), text(&it["name"]).to_owned());
    let (namespace, name) = id(&certificate["metadata"]);
    let service = id(&only(&objects, "Service")["metadata"]);
    assert_eq!(certificate["spec"]["dnsNames"][0], format!("{}.{}.svc", service.1, service.0));

    let configurations: Vec<_> = objects.iter().filter(|it| it.get("webhooks").is_some()).collect();
    assert!(!configurations.is_empty());
    for configuration in configurations {
        let source = &configuration["metadata"]["annotations"]["cert-manager.io/inject-ca-from"];
        assert_eq!(*source, format!("{namespace}/{name}"));
        for webhook in items(&configuration["webhooks"]) {
            assert_eq!(id(&webhook["clientConfig"]["service"]), service);
        }
    }
    Ok(())
}
