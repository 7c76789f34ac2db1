//! clusterctl's templates and the ClusterClass.

use std::fs;

use anyhow::{Context, Result, bail, ensure};
use ironherd_sim::sandbox::{Kind, Sandbox, workspace_root};
use serde_json::{Deserializer, Value, json};
use tempfile::NamedTempFile;

use crate::scene::{self, CLUSTER, HOST, MACHINE, SERVER, builder};

const DEFAULT: &str = "cluster-template.yaml";
const PLAIN: &str = "cluster-template-hetzner-baremetal-control-planes.yaml";
const RETIRING: &str = "cluster-template-hetzner-baremetal-control-planes-remediation.yaml";
const TOPOLOGY: &str = "cluster-template-topology.yaml";
const CLASS: &str = "clusterclass-hetzner-baremetal.yaml";

const VERSION: &str = "v1.34.1";
const VARIABLES: [(&str, &str); 6] = [
    ("CLUSTER_NAME", CLUSTER),
    ("KUBERNETES_VERSION", VERSION),
    ("CONTROL_PLANE_MACHINE_COUNT", "3"),
    ("WORKER_MACHINE_COUNT", "3"),
    ("CONTROL_PLANE_ENDPOINT_HOST", "127.0.0.1"),
    ("BAREMETAL_POOL", "7"),
];

/// Fills in `${NAME}` and `${NAME:=default}` as clusterctl does.
fn substitute(text: &str, variables: &[(&str, &str)]) -> Result<String> {
    let mut pieces = text.split("${");
    let mut filled = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let (inner, rest) = piece.split_once('}').context("a variable has no end")?;
        let (name, default) = inner.split_once(":=").map_or((inner, None), |(a, b)| (a, Some(b)));
        let given = variables.iter().find(|(key, _)| *key == name).map(|(_, value)| *value);
        filled.extend([given.or(default).with_context(|| format!("{name} is not set"))?, rest]);
    }
    Ok(filled)
}

/// The objects that kubectl prints when it is given `manifest`.
async fn kubectl(sandbox: &Sandbox, args: &[&str], manifest: &str) -> Result<Vec<Value>> {
    let file = NamedTempFile::new()?;
    fs::write(&file, manifest)?;
    let source = format!("--filename={}", file.path().display());
    let printed = sandbox.kubectl(&[args, &[&source, "--output=json"]].concat()).await?;
    let mut objects = Vec::new();
    for object in Deserializer::from_str(&printed).into_iter::<Value>() {
        let object = object?;
        objects.extend(object["items"].as_array().cloned().unwrap_or_else(|| vec![object]));
    }
    Ok(objects)
}

async fn parse(sandbox: &Sandbox, yaml: &str) -> Result<Vec<Value>> {
    kubectl(sandbox, &["patch", "--local", "--type=merge", "--patch={}"], yaml).await
}

/// What `clusterctl generate cluster` makes of a flavor: its objects, and its class's.
async fn generate(sandbox: &Sandbox, flavor: &str, more: &[(&str, &str)]) -> Result<Vec<Value>> {
    let read = |name| fs::read_to_string(workspace_root().join("deploy/templates").join(name));
    let mut text = substitute(&read(flavor)?, &[more, &VARIABLES].concat())?;
    if flavor == TOPOLOGY {
        text = format!("{}---\n{text}", substitute(&read(CLASS)?, &[])?);
    }
    parse(sandbox, &text).await
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn all<'a>(objects: &'a [Value], kind: &str) -> Vec<&'a Value> {
    objects.iter().filter(|object| object["kind"] == kind).collect()
}

fn only<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    let [object] = all(objects, kind)[..] else { panic!("there is not exactly one {kind}") };
    object
}

/// `value` and all that is in it, each with its JSON pointer.
fn walk(pointer: String, value: &Value) -> Vec<(String, &Value)> {
    let children: Vec<_> = match value {
        Value::Object(fields) => fields.iter().map(|(k, v)| (k.replace('/', "~1"), v)).collect(),
        other => items(other).iter().enumerate().map(|(i, v)| (i.to_string(), v)).collect(),
    };
    let below = children.into_iter().flat_map(|(key, it)| walk(format!("{pointer}/{key}"), it));
    below.chain([(pointer.clone(), value)]).collect()
}

fn resolve(objects: &[Value], reference: &Value) -> Result<usize> {
    let is_meant = |object: &Value| {
        let group = object["apiVersion"].as_str().and_then(|it| it.split('/').next());
        (reference["apiVersion"] == object["apiVersion"] || reference["apiGroup"].as_str() == group)
            && reference["kind"] == object["kind"]
            && reference["name"] == object["metadata"]["name"]
    };
    objects.iter().position(is_meant).with_context(|| format!("{reference} leads nowhere"))
}

async fn dry_run(sandbox: &Sandbox, sent: &[Value]) -> Result<()> {
    let apply = ["apply", "--server-side", "--dry-run=server", "--validate=strict"];
    let manifest: String = sent.iter().map(Value::to_string).collect();
    let returned = kubectl(sandbox, &apply, &manifest).await?;
    assert_eq!(returned.len(), sent.len());
    for (sent, returned) in sent.iter().zip(&returned) {
        for (pointer, value) in walk(String::new(), sent) {
            let is_kept = |back: &Value| value.is_object() || value.is_array() || back == value;
            ensure!(returned.pointer(&pointer).is_some_and(is_kept), "{pointer} lost in {sent}");
        }
    }
    Ok(())
}

/// Applies the class's patches to its templates, with the values of the Cluster among `objects`.
async fn apply_patches(sandbox: &Sandbox, objects: &mut [Value]) -> Result<()> {
    let class = only(objects, "ClusterClass")["spec"].clone();
    let topology = only(objects, "Cluster")["spec"]["topology"].clone();
    let given = items(&topology["variables"]);
    let names = |list: &[Value]| list.iter().map(|it| it["name"].clone()).collect::<Vec<_>>();
    assert_eq!(names(given), names(items(&class["variables"])));

    let (control_plane, workers) =
        (&class["controlPlane"], &class["workers"]["machineDeployments"][0]);
    for definition in items(&class["patches"]).iter().flat_map(|it| items(&it["definitions"])) {
        let selector = &definition["selector"];
        let (holders, version) = match &selector["matchResources"] {
            it if it["infrastructureCluster"] == true => (vec![&class["infrastructure"]], ""),
            it if it["controlPlane"] == true => {
                (vec![control_plane, &control_plane["machineInfrastructure"]], "controlPlane")
            }
            it if it["machineDeploymentClass"]["names"] == json!([workers["class"]]) => {
                (vec![&workers["bootstrap"], &workers["infrastructure"]], "machineDeployment")
            }
            other => bail!("{other} matches nothing"),
        };
        let target = holders.iter().map(|holder| &holder["templateRef"]).find(|it| {
            it["kind"] == selector["kind"] && it["apiVersion"] == selector["apiVersion"]
        });
        let target = resolve(objects, target.with_context(|| format!("{selector} misses"))?)?;

        for patch in items(&definition["jsonPatches"]) {
            let value = if let Some(template) = patch["valueFrom"]["template"].as_str() {
                let mut text = (template.replace("{{.builtin.cluster.name}}", CLUSTER))
                    .replace(&format!("{{{{.builtin.{version}.version}}}}"), VERSION);
                for variable in given {
                    let [name, value] = ["name", "value"].map(|key| variable[key].to_string());
                    let action = format!("{{{{ .{} }}}}", name.trim_matches('"'));
                    text = text.replace(&action, value.trim_matches('"'));
                }
                ensure!(!text.contains("{{"), "{text} has an unknown variable");
                let indented = text.replace('\n', "\n  ");
                let carrier = format!("apiVersion: v1\nkind: Carrier\nvalue:\n  {indented}");
                parse(sandbox, &carrier).await?[0]["value"].take()
            } else {
                let named = given.iter().find(|it| it["name"] == patch["valueFrom"]["variable"]);
                named.with_context(|| format!("{patch} has no value"))?["value"].clone()
            };
            assert_eq!(patch["op"], "add");
            let path = patch["path"].as_str().and_then(|path| path.rsplit_once('/'));
            let (parent, field) = path.context("a patch has no path")?;
            objects[target].pointer_mut(parent).with_context(|| format!("no {parent}"))?[field] =
                value;
        }
    }
    Ok(())
}

#[tokio::test]
async fn every_template_passes_a_strict_dry_run_with_no_field_lost() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    for entry in fs::read_dir(workspace_root().join("deploy/templates"))? {
        let name = entry?.file_name().display().to_string();
        let objects = generate(&sandbox, &name, &[]).await?;
        dry_run(&sandbox, &objects).await.context(name)?;
    }
    Ok(())
}

#[tokio::test]
async fn every_object_is_referred_to_and_every_reference_resolves() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    for flavor in [DEFAULT, PLAIN, RETIRING, TOPOLOGY] {
        let objects = generate(&sandbox, flavor, &[]).await?;
        let mut unused: Vec<_> = objects.iter().collect();
        for (pointer, value) in objects.iter().flat_map(|object| walk(String::new(), object)) {
            let core =
                |kind, name| json!({"apiGroup": "cluster.x-k8s.io", "kind": kind, "name": name});
            let target = match pointer.rsplit('/').next().unwrap_or_default() {
                "clusterName" => core("Cluster", value),
                "classRef" => core("ClusterClass", &value["name"]),
                key if key.ends_with("Ref") && value.get("kind").is_some() => value.clone(),
                _ => continue,
            };
            let target = &objects[resolve(&objects, &target).context(flavor)?];
            unused.retain(|object| *object != target);
        }
        let roots = [json!("Cluster"), json!("MachineDeployment"), json!("MachineHealthCheck")];
        unused.retain(|object| !roots.contains(&object["kind"]));
        assert!(unused.is_empty(), "{flavor}: {unused:?}");
    }
    Ok(())
}

#[tokio::test]
async fn the_patched_class_makes_the_same_cluster_as_the_default_flavor() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    let flavor = generate(&sandbox, DEFAULT, &[]).await?;
    let mut class = generate(&sandbox, TOPOLOGY, &[]).await?;
    apply_patches(&sandbox, &mut class).await?;
    dry_run(&sandbox, &class).await?;

    let (cluster, copy) = (only(&flavor, "HetznerCluster"), only(&class, "HetznerClusterTemplate"));
    let copy = &copy["spec"]["template"];
    assert_eq!(copy["spec"], cluster["spec"]);
    assert_eq!(copy["metadata"]["annotations"], cluster["metadata"]["annotations"]);
    assert_eq!(only(&class, "Cluster")["metadata"], only(&flavor, "Cluster")["metadata"]);
    assert_eq!(
        only(&class, "KubeadmControlPlaneTemplate")["spec"]["template"]["spec"]["kubeadmConfigSpec"],
        only(&flavor, "KubeadmControlPlane")["spec"]["kubeadmConfigSpec"]
    );
    for kind in ["KubeadmConfigTemplate", "HetznerBareMetalMachineTemplate"] {
        let specs = |it| all(it, kind).iter().map(|it| it["spec"].clone()).collect::<Vec<_>>();
        assert_eq!(specs(&class), specs(&flavor));
    }
    Ok(())
}

/// Checks the health checks of the control plane and a pool, and the strategy that they name.
fn check_health(
    objects: &[Value],
    checks: [&Value; 2],
    startup: u32,
    retire: &[&str],
) -> Result<()> {
    let hardware = retire.iter().map(|name| (*name, "True", 60));
    let conditions: Vec<_> = (hardware.chain([("Ready", "False", 600), ("Ready", "Unknown", 600)]))
        .map(|(name, status, after)| json!({"type": name, "status": status, "timeoutSeconds": after}))
        .collect();
    let expected =
        json!({"nodeStartupTimeoutSeconds": startup, "unhealthyNodeConditions": conditions});
    let mut strategy =
        json!({"type": "Reboot", "retryLimit": 2, "timeout": "5m", "onExhaustion": "Reuse"});
    if !retire.is_empty() {
        strategy["onExhaustion"] = "RetireIfUnhealthyCondition".into();
        strategy["retireConditions"] = retire.into();
    }
    let thresholds = [Value::Null, json!({"unhealthyLessThanOrEqualTo": "40%"})];
    for (check, threshold) in checks.into_iter().zip(thresholds) {
        assert_eq!(check["checks"], expected);
        assert_eq!(check["remediation"]["triggerIf"], threshold);
        let template = &objects[resolve(objects, &check["remediation"]["templateRef"])?];
        assert_eq!(template["spec"]["template"]["spec"]["strategy"], strategy);
    }
    Ok(())
}

#[tokio::test]
async fn every_pool_has_its_health_check_and_limits() -> Result<()> {
    let sandbox = builder().operator_stopped().start().await?;
    let drain = json!({"nodeDrainTimeoutSeconds": 900});
    let hardware = ["DisksFailure", "CperHardwareErrorFatal"];
    for (more, startup) in [(&[][..], 600), (&[("NODE_STARTUP_TIMEOUT_SECONDS", "1800")], 1800)] {
        for (flavor, retire) in [(DEFAULT, &[][..]), (PLAIN, &[]), (RETIRING, &hardware)] {
            let objects = generate(&sandbox, flavor, more).await?;
            let [first, second] = all(&objects, "MachineHealthCheck")[..] else { bail!(flavor) };
            check_health(&objects, [&first["spec"], &second["spec"]], startup, retire)?;

            let control_plane = &only(&objects, "KubeadmControlPlane")["spec"];
            let label = json!({"cluster.x-k8s.io/control-plane": ""});
            assert_eq!(first["spec"]["selector"], json!({"matchLabels": label}));
            assert_eq!(control_plane["machineTemplate"]["spec"]["deletion"], drain);

            let pool = &only(&objects, "MachineDeployment")["spec"];
            let selector = json!({"matchLabels": pool["template"]["metadata"]["labels"]});
            assert_eq!([&second["spec"]["selector"], &pool["selector"]], [&selector; 2]);
            assert_eq!(pool["template"]["spec"]["deletion"], drain);
            assert_eq!(pool["remediation"]["maxInFlight"], 2);
        }

        let objects = generate(&sandbox, TOPOLOGY, more).await?;
        let class = &only(&objects, "ClusterClass")["spec"];
        let topology = &only(&objects, "Cluster")["spec"]["topology"];
        for (holder, startup) in [(class, 600), (topology, startup)] {
            let [pool] = items(&holder["workers"]["machineDeployments"]) else { bail!(TOPOLOGY) };
            let checks = [&holder["controlPlane"]["healthCheck"], &pool["healthCheck"]];
            check_health(&objects, checks, startup, &[])?;
            assert_eq!(pool["healthCheck"]["remediation"]["maxInFlight"], 2);
            assert_eq!(pool["class"], "baremetal-worker");
        }
        assert_eq!(class["controlPlane"]["deletion"], drain);
        assert_eq!(class["workers"]["machineDeployments"][0]["deletion"], drain);
    }
    Ok(())
}

#[tokio::test]
async fn the_default_flavor_provisions_a_server_under_the_name_that_its_script_expects()
-> Result<()> {
    let sandbox = builder().start().await?;
    let objects = generate(&sandbox, DEFAULT, &[]).await?;
    sandbox.add_server(SERVER)?;
    let cluster = sandbox.create_cluster(CLUSTER).with(only(&objects, "HetznerCluster").clone());
    cluster.with_owner(only(&objects, "Cluster").clone()).await?;
    for (name, source) in [("hcloud", "robot"), ("robot-ssh", "os-key")] {
        let source = sandbox.get(Kind::Secret, &format!("{CLUSTER}-{source}")).await?;
        sandbox.apply(Kind::Secret, name, json!({"data": source["data"]})).await?;
    }
    let in_pool = json!({"metadata": {"labels": {"baremetal-pool": "7"}}});
    sandbox.create_host(HOST, SERVER).with(in_pool).await?;
    sandbox.paste_suggested_hints(HOST).await?;

    let template = &all(&objects, "HetznerBareMetalMachineTemplate")[0]["spec"]["template"];
    sandbox.create_machine(MACHINE, CLUSTER).with(template.clone()).await?;
    let machine = scene::provisioned(&sandbox, MACHINE).await?;
    assert_eq!(machine.text("/spec/providerID"), format!("hrobot://{SERVER}"));
    assert_eq!(sandbox.hetzner().server(SERVER).name, format!("bm-{CLUSTER}-{SERVER}"));
    Ok(())
}
