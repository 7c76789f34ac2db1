//! Which creates and updates the API server should refuse.
//!
//! In CAPH's fields, only what CAPH refuses too is denied. What only a lifecycle refuses gets a
//! warning. An update is checked only for the errors that it adds, so any stored object can still
//! be labelled, finalized and written by the operator.

mod cloud_machine;
mod cluster;
mod frozen;
mod host;
mod machine;
mod remediation;
mod syntax;

use std::fmt::Display;
use std::sync::Arc;

use ironherd_api::cloud_machine::HCloudMachineSpec;
use ironherd_api::cluster::HetznerClusterSpec;
use ironherd_api::host::{HetznerBareMetalHost, HetznerBareMetalHostSpec};
use ironherd_api::machine::HetznerBareMetalMachineSpec;
use ironherd_api::remediation::HetznerBareMetalRemediationSpec;
use k8s_openapi::serde::Serialize;
use k8s_openapi::serde::de::DeserializeOwned;
use serde_json::Value;

use crate::reconcile::NotReady;

/// The annotation of a ClusterClass's dry run, which tests whether a template must be replaced.
const TOPOLOGY_DRY_RUN: &str = "topology.cluster.x-k8s.io/dry-run";

/// A create or an update.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Request<'a> {
    /// The whole object, as it would be stored.
    pub object: &'a Value,
    /// For an update, the object as it is stored.
    pub stored: Option<&'a Value>,
    /// Whether nothing will be stored.
    pub dry_run: bool,
    /// The hosts of all namespaces, or `None` if they are not known.
    pub hosts: Option<&'a [Arc<HetznerBareMetalHost>]>,
}

impl<'a> Request<'a> {
    /// The creation of an object.
    pub fn new(object: &'a Value) -> Self {
        Self { object, stored: None, dry_run: false, hosts: None }
    }

    fn annotation(&self, key: &str) -> Option<&'a str> {
        self.object["metadata"]["annotations"][key].as_str()
    }
}

/// The webhook's answer. Each sentence starts with the path of its field.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Verdict {
    /// The request is refused if there is any.
    pub denials: Vec<String>,
    /// Problems that the operator will report once the object is stored.
    pub warnings: Vec<String>,
}

impl Verdict {
    fn deny(&mut self, field: &str, fault: impl Display) {
        self.denials.push(format!("spec.{field} {fault}."));
    }

    fn warn(&mut self, field: &str, fault: impl Display) {
        self.warnings.push(format!("spec.{field} {fault}."));
    }

    fn require<T>(&mut self, checked: Result<T, NotReady>) {
        self.denials.extend(checked.err().map(|not_ready| not_ready.message));
    }

    fn advise<T>(&mut self, checked: Result<T, NotReady>) {
        self.warnings.extend(checked.err().map(|not_ready| not_ready.message));
    }
}

/// The rules for the spec of a kind, and for the templates of that kind.
trait Rules: Serialize + DeserializeOwned {
    /// Validates a spec. `stored` is `None` for a create.
    fn check(&self, stored: Option<&Self>, request: &Request<'_>, verdict: &mut Verdict);

    /// Validates a template's spec. By default any passes: a ClusterClass may complete it.
    fn check_template(&self, _request: &Request<'_>, _verdict: &mut Verdict) {}

    /// Whether a template must be replaced instead of changed.
    const TEMPLATE_IS_FROZEN: bool = true;

    /// Fills in the defaults of absent blocks, so that equivalent specs compare equal.
    fn fill_in(&mut self) {}
}

/// Validates a request. A kind that has no rules is allowed.
pub fn review(request: &Request<'_>) -> Verdict {
    if request.stored.is_some_and(|stored| stored["spec"] == request.object["spec"]) {
        return Verdict::default();
    }
    let kind = request.object["kind"].as_str().unwrap_or_default();
    let copied = kind.strip_suffix("Template");
    let review = match copied.unwrap_or(kind) {
        "HetznerCluster" => review_as::<HetznerClusterSpec>,
        "HetznerBareMetalHost" => review_as::<HetznerBareMetalHostSpec>,
        "HetznerBareMetalMachine" => review_as::<HetznerBareMetalMachineSpec>,
        "HCloudMachine" => review_as::<HCloudMachineSpec>,
        // The cloud strategy's fields are a subset of the bare metal one's.
        "HetznerBareMetalRemediation" | "HCloudRemediation" => {
            review_as::<HetznerBareMetalRemediationSpec>
        }
        _ => return Verdict::default(),
    };
    review(request, copied.is_some())
}

fn review_as<S: Rules>(request: &Request<'_>, is_template: bool) -> Verdict {
    let path = if is_template { "spec.template.spec" } else { "spec" };
    let read = |object: &Value| {
        let mut spec = S::deserialize(path.split('.').fold(object, |value, key| &value[key]))?;
        spec.fill_in();
        Ok::<_, serde_json::Error>(spec)
    };
    // A stored spec that cannot be parsed was never acted on, so its repair counts as a create.
    let stored = request.stored.and_then(|stored| read(stored).ok());
    let check = |spec: &S| {
        let mut verdict = Verdict::default();
        match is_template {
            true => spec.check_template(request, &mut verdict),
            false => spec.check(stored.as_ref(), request, &mut verdict),
        }
        verdict
    };

    let mut verdict = Verdict::default();
    let spec = match read(request.object) {
        Ok(spec) => spec,
        Err(error) => {
            let list = if stored.is_some() { &mut verdict.denials } else { &mut verdict.warnings };
            list.push(format!("{path} cannot be read: {error}."));
            return verdict;
        }
    };
    let (now, before) = (check(&spec), stored.as_ref().map(check).unwrap_or_default());
    let added = |now: Vec<String>, before: &[String]| {
        let added = now.into_iter().filter(|sentence| !before.contains(sentence));
        added.map(|sentence| sentence.replacen("spec", path, 1)).collect()
    };
    verdict.denials = added(now.denials, &before.denials);
    verdict.warnings = added(now.warnings, &before.warnings);

    let is_trial = request.dry_run && request.annotation(TOPOLOGY_DRY_RUN).is_some();
    if let (Some(stored), Some(whole)) = (&stored, request.stored)
        && is_template
        && S::TEMPLATE_IS_FROZEN
        && !is_trial
    {
        let metadata = [whole, request.object].map(|it| &it["spec"]["template"]["metadata"]);
        verdict.freeze("template.metadata", metadata[0], metadata[1]);
        verdict.freeze("template.spec", stored, &spec);
    }
    verdict
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn mutants_of_an_admission_review() {
        let image = json!({
            "image": {"url": "https://example.com/a.tgz", "name": "Ubuntu-2404"},
            "partitions": [{"mount": "/", "fileSystem": "ext4", "size": "9G"}],
        });
        let selector =
            json!({"matchExpressions": [{"key": "a/b", "operator": "gt", "values": ["1"]}]});
        let balancer = json!({"region": "fsn1", "port": 6443, "healthCheck": {"protocol": "http"}});
        let cluster = json!({
            "controlPlaneRegions": ["fsn1"], "hetznerSecretRef": {"name": "a"},
            "hcloudNetwork": {"enabled": true, "cidrBlock": "10.0.0.0/16"},
            "controlPlaneLoadBalancer": balancer,
        });
        let samples = [
            ("HetznerCluster", cluster),
            ("HetznerBareMetalHost", json!({"serverID": 1, "rootDeviceHints": {"wwn": "0x1"}})),
            ("HetznerBareMetalMachine", json!({"installImage": image, "hostSelector": selector})),
            (
                "HCloudMachineTemplate",
                json!({"template": {"spec": {"type": "cx23", "imageName": "a"}}}),
            ),
            ("HCloudRemediation", json!({"strategy": {"timeout": "1h5m", "retryLimit": 1}})),
        ];
        let samples = samples.map(|(kind, spec)| json!({"kind": kind, "spec": spec}));
        ironherd_mutants::check(&samples.each_ref().map(Value::to_string), |text| {
            let Ok(object) = serde_json::from_slice::<Value>(text) else { return };
            let update = |stored| review(&Request { stored, ..Request::new(&object) });
            assert_eq!(update(Some(&object)), Verdict::default());
            for stored in
                samples.iter().filter(|it| it["kind"] == object["kind"]).map(Some).chain([None])
            {
                let Verdict { denials, warnings } = update(stored);
                assert!(
                    denials.iter().chain(&warnings).all(|it| it.contains("spec")),
                    "{denials:?} {warnings:?}"
                );
            }
        });
    }
}
