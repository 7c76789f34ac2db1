//! Checks that the installed CRDs have every field that this release stores.

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::{
    CustomResourceDefinition as Crd, JSONSchemaProps as Schema, JSONSchemaPropsOrArray as Items,
};
use kube::runtime::conditions::is_crd_established;
use kube::runtime::wait::Condition;
use kube::{Api, ResourceExt};

use crate::doctor::findings::{Check, Finding, Findings, Verdict};
use crate::doctor::problem::Problem;
use crate::kubernetes::{Kubernetes, ask};

pub(super) async fn check(kubernetes: &Kubernetes, findings: &Findings) {
    let api = Api::<Crd>::all(kubernetes.client.clone());
    for wanted in ironherd_api::crds() {
        match ask(api.get_opt(&wanted.name_any())).await {
            Ok(it) => findings.note(Check::Crds, wanted.name_any(), judge(&wanted, it.as_ref())),
            Err(error) => return findings.note(Check::Crds, "", Err(Finding::unanswered(&error))),
        }
    }
}

fn judge(wanted: &Crd, installed: Option<&Crd>) -> Verdict {
    let is_in_service = |crd: &&Crd| {
        is_crd_established().matches_object(Some(crd)) && crd.metadata.deletion_timestamp.is_none()
    };
    let installed = installed.filter(is_in_service).ok_or(Problem::CrdMissing)?;
    difference(wanted, installed).map_or(Ok(()), |it| Err(Problem::CrdDiffers.because(it)))
}

/// Describes the first thing that `installed` lacks. Additions from a later release are ignored.
fn difference(wanted: &Crd, installed: &Crd) -> Option<String> {
    if installed.spec.conversion.as_ref().is_some_and(|it| it.strategy != "None") {
        return Some("it calls a conversion webhook".into());
    }
    for version in &wanted.spec.versions {
        let mut all = installed.spec.versions.iter();
        let Some(found) = all.find(|it| it.name == version.name && it.served) else {
            return Some(format!("it does not serve {}", version.name));
        };
        let [wants_status, has_status] = [version, found]
            .map(|it| it.subresources.as_ref().is_some_and(|it| it.status.is_some()));
        let schemas = [version, found].map(|it| it.schema.as_ref()?.open_api_v3_schema.as_ref());
        if wants_status && !has_status {
            return Some("it lacks the subresource status".into());
        } else if let [Some(wanted), Some(found)] = schemas
            && let Some(path) = lost_field(wanted, found)
        {
            return Some(format!("it cannot hold {path}"));
        }
    }
    let mut labels = wanted.labels().iter();
    let (key, value) = labels.find(|(key, value)| installed.labels().get(*key) != Some(value))?;
    Some(format!("it lacks the label {key}={value}"))
}

/// The path of a field that the API server would drop or refuse.
fn lost_field(wanted: &Schema, installed: &Schema) -> Option<String> {
    if wanted.type_ != installed.type_ {
        return Some(String::new());
    }
    if let (Some(Items::Schema(wanted)), Some(Items::Schema(installed))) =
        (&wanted.items, &installed.items)
    {
        return lost_field(wanted, installed).map(|path| format!("[]{path}"));
    }
    wanted.properties.iter().flatten().find_map(|(name, wanted)| {
        let rest = match installed.properties.as_ref().and_then(|all| all.get(name)) {
            Some(installed) => lost_field(wanted, installed)?,
            None if installed.x_kubernetes_preserve_unknown_fields == Some(true) => return None,
            None => String::new(),
        };
        Some(format!(".{name}{rest}"))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, from_value, json, to_value};

    use super::*;
    use crate::doctor::findings::problem;

    #[test]
    fn a_crd_must_be_in_service_and_hold_every_field() {
        let all = ironherd_api::crds();
        let wanted = all.iter().find(|crd| crd.spec.names.kind == "HetznerBareMetalHost").unwrap();
        let verdict = |pointer: &str, value: Value| {
            let mut crd = to_value(wanted).unwrap();
            crd["status"] = json!({"conditions": [{"type": "Established", "status": "True"}]});
            crd["spec"]["conversion"] = json!({"strategy": "None"});
            *crd.pointer_mut(pointer).unwrap() = value;
            judge(wanted, Some(&from_value(crd).unwrap()))
        };
        assert_eq!(verdict("/spec/scope", json!("Namespaced")), Ok(()));
        assert_eq!(problem(judge(wanted, None)), Some(Problem::CrdMissing));
        assert_eq!(problem(verdict("/status", json!({}))), Some(Problem::CrdMissing));

        let status = "/spec/versions/0/schema/openAPIV3Schema/properties/status/properties";
        let reason = format!("{status}/conditions/items/properties/reason/type");
        for (pointer, value, said) in [
            (status, json!({}), "cannot hold .status.cleaning"),
            (&reason, json!("integer"), "cannot hold .status.conditions[].reason"),
            ("/spec/versions/0/served", json!(false), "does not serve v1beta1"),
            ("/spec/versions/0/subresources", json!({}), "subresource status"),
            ("/spec/conversion/strategy", json!("Webhook"), "conversion webhook"),
            ("/metadata/labels", json!({}), "label cluster.x-k8s.io/v1beta2=v1beta1"),
        ] {
            let Finding { facts, detail } = verdict(pointer, value).unwrap_err();
            assert_eq!(facts.problem, Problem::CrdDiffers);
            assert!(detail.to_string().ends_with(said), "{detail}");
        }
    }
}
