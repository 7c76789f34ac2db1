//! Renders the templates to objects, and has helpers to query those objects.

use std::collections::BTreeMap;
use std::fs;

use anyhow::{Context, Result, ensure};
use ironherd_sim::sandbox::{Sandbox, workspace_root};
use serde_json::{Deserializer, Value};
use tempfile::NamedTempFile;
use tokio::sync::Mutex;

use super::flavors::Flavor;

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

/// Parses YAML as kubectl does. Many tests read the same templates, so each is parsed only once.
pub(super) async fn parse(sandbox: &Sandbox, yaml: &str) -> Result<Vec<Value>> {
    static PARSED: Mutex<BTreeMap<String, Vec<Value>>> = Mutex::const_new(BTreeMap::new());
    let mut parsed = PARSED.lock().await;
    if !parsed.contains_key(yaml) {
        let args = ["patch", "--local", "--type=merge", "--patch={}"];
        parsed.insert(yaml.into(), kubectl(sandbox, &args, yaml).await?);
    }
    Ok(parsed[yaml].clone())
}

pub(super) fn read(path: &str) -> Result<String> {
    fs::read_to_string(workspace_root().join(path)).with_context(|| format!("cannot read {path}"))
}

/// Renders a flavor and its ClusterClass as `clusterctl generate cluster` does. Only the flavor's
/// required variables and `more` are set.
pub(super) async fn generate(
    sandbox: &Sandbox,
    flavor: &Flavor,
    more: &[(&str, &str)],
) -> Result<Vec<Value>> {
    let mut text = String::new();
    for file in flavor.files() {
        let variables = if file.starts_with("clusterclass") {
            vec![]
        } else {
            [more, &flavor.variables()].concat()
        };
        let template = read(&format!("deploy/templates/{file}"))?;
        text.extend([&substitute(&template, &variables).context(file)?, "---\n"]);
    }
    parse(sandbox, &text).await
}

pub(super) fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

pub(super) fn all<'a>(objects: &'a [Value], kind: &str) -> Vec<&'a Value> {
    objects.iter().filter(|object| object["kind"] == kind).collect()
}

pub(super) fn only<'a>(objects: &'a [Value], kind: &str) -> &'a Value {
    let [object] = all(objects, kind)[..] else { panic!("there is not exactly one {kind}") };
    object
}

/// Returns `value` and every value nested in it, each with its JSON pointer.
pub(crate) fn walk(pointer: String, value: &Value) -> Vec<(String, &Value)> {
    let children: Vec<_> = match value {
        Value::Object(fields) => fields.iter().map(|(k, v)| (k.replace('/', "~1"), v)).collect(),
        other => items(other).iter().enumerate().map(|(i, v)| (i.to_string(), v)).collect(),
    };
    let below = children.into_iter().flat_map(|(key, it)| walk(format!("{pointer}/{key}"), it));
    below.chain([(pointer.clone(), value)]).collect()
}

pub(super) fn resolve(objects: &[Value], reference: &Value) -> Result<usize> {
    let is_meant = |object: &Value| {
        let group = object["apiVersion"].as_str().and_then(|it| it.split('/').next());
        (reference["apiVersion"] == object["apiVersion"] || reference["apiGroup"].as_str() == group)
            && reference["kind"] == object["kind"]
            && reference["name"] == object["metadata"]["name"]
    };
    objects.iter().position(is_meant).with_context(|| format!("{reference} leads nowhere"))
}

/// Applies the objects strictly, and checks that the API server would keep every field.
pub(super) async fn dry_run(sandbox: &Sandbox, sent: &[Value]) -> Result<()> {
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

/// Returns `spec.template.spec` of the template that `reference` points to.
pub(super) fn template_spec<'a>(objects: &'a [Value], reference: &Value) -> Result<&'a Value> {
    Ok(&objects[resolve(objects, reference)?]["spec"]["template"]["spec"])
}
