//! Parses an AdmissionReview and builds the response.
//!
//! kube's type for it would decode both objects whole, however large.

use std::sync::Arc;

use anyhow::{Result, bail};
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_core::admission::{self, Verdict};
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::json::{Abridged, MOST_VALUES, is_too_deep};

#[derive(Deserialize)]
struct Review<'a> {
    #[serde(borrow)]
    request: Request<'a>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    uid: String,
    #[serde(default)]
    dry_run: bool,
    /// The new object. `None` for a deletion.
    #[serde(borrow)]
    object: Option<&'a RawValue>,
    #[serde(borrow)]
    old_object: Option<&'a RawValue>,
}

/// Answers a review. `hosts` are the hosts of all namespaces, or `None` if the cache is stale.
pub(super) fn answer(text: &[u8], hosts: Option<&[Arc<HetznerBareMetalHost>]>) -> Result<Value> {
    let text = str::from_utf8(text)?;
    let request = match serde_json::from_str(text) {
        Ok(Review { request }) => request,
        Err(_) if is_too_deep(text) => bail!("the review is nested past the recursion limit"),
        Err(error) => bail!("the review cannot be read: {error}"),
    };
    let Verdict { denials, warnings, .. } = judge(&request, hosts)?;
    let mut response =
        json!({"uid": request.uid, "allowed": denials.is_empty(), "warnings": warnings});
    if !denials.is_empty() {
        response["status"] = json!({"message": denials.join(" ")});
    }
    Ok(
        json!({"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}),
    )
}

fn judge(asked: &Request<'_>, hosts: Option<&[Arc<HetznerBareMetalHost>]>) -> Result<Verdict> {
    let mut verdict = Verdict::default();
    let Some(text) = asked.object else { return Ok(verdict) };
    let object = Abridged::new(text.get())?;
    if !object.left_out.is_empty() {
        // Allow an oversized object if its spec is unchanged, so that labels and finalizers can
        // still be edited.
        if asked.old_object.map(spec_of).transpose()? != Some(spec_of(text)?) {
            verdict.denials.extend(object.left_out.iter().map(|field| {
                format!(
                    "{field} is too large or too deep: an object may have {MOST_VALUES} values."
                )
            }));
        }
        return Ok(verdict);
    }
    let object: Value = object.read()?;
    let stored = asked.old_object.map(|text| Abridged::new(text.get())?.read()).transpose()?;
    let mut request = admission::Request::new(&object);
    request.stored = stored.as_ref();
    request.dry_run = asked.dry_run;
    request.hosts = hosts;
    Ok(admission::review(&request))
}

/// The raw JSON of the spec. It can be compared as text, because the API server serializes equal
/// values identically.
fn spec_of(object: &RawValue) -> Result<Option<&str>> {
    #[derive(Deserialize)]
    struct Any<'a> {
        #[serde(borrow)]
        spec: Option<&'a RawValue>,
    }
    Ok(serde_json::from_str::<Any<'_>>(object.get())?.spec.map(RawValue::get))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn host(server: u32, junk: usize) -> Value {
        let spec = json!({"serverID": server, "status": {"junk": vec![json!({"a": 1}); junk]}});
        json!({"kind": "HetznerBareMetalHost", "metadata": {"name": "a"}, "spec": spec})
    }

    fn denial(object: &Value, stored: &Value) -> Option<String> {
        let review = json!({"request": {"uid": "1", "object": object, "oldObject": stored}});
        let response = &answer(review.to_string().as_bytes(), Some(&[])).unwrap()["response"];
        let denial = response["status"]["message"].as_str().map(String::from);
        assert_eq!(
            (&response["uid"], &response["allowed"]),
            (&json!("1"), &json!(denial.is_none()))
        );
        denial
    }

    #[test]
    fn a_huge_object_is_refused_and_one_that_is_stored_can_be_labelled_repaired_and_deleted() {
        let (huge, mut labelled) = (host(1, 5000), host(1, 5000));
        labelled["metadata"]["labels"] = json!({"a": "b"});
        for stored in [Value::Null, host(1, 0), host(1, 4999)] {
            assert!(denial(&huge, &stored).unwrap().starts_with("spec.status is too large"));
        }
        for object in [labelled, host(1, 0), Value::Null] {
            assert_eq!(denial(&object, &huge), None);
        }
        assert_eq!(denial(&host(2, 0), &huge).unwrap(), "spec.serverID cannot be changed.");
    }
}
