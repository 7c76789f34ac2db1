//! A stand-in for the part of Cluster API's topology controller that applies a class's patches.
//!
//! It knows the few forms of Go template that the classes use, and refuses any other.

use anyhow::{Context, Result, bail, ensure};
use ironherd_sim::sandbox::Sandbox;
use serde_json::{Map, Value};

use super::{
    flavors::VERSION,
    render::{items, only, parse, resolve},
};
use crate::scene::CLUSTER;

type Variables = Map<String, Value>;

/// Patches the class's templates in place, for the Cluster among `objects`.
pub(super) async fn apply_patches(sandbox: &Sandbox, objects: &mut [Value]) -> Result<()> {
    let class = only(objects, "ClusterClass")["spec"].clone();
    let topology = only(objects, "Cluster")["spec"]["topology"].clone();
    let is_used = |pool: &Value| {
        items(&topology["workers"]["machineDeployments"]).iter().any(|it| it["class"] == *pool)
    };
    for patch in items(&class["patches"]) {
        for definition in items(&patch["definitions"]) {
            for (reference, pool) in targets(&class, &definition["selector"])? {
                let variables = variables(&class, &topology, pool.is_some())?;
                if !pool.is_none_or(is_used) || !is_enabled(&class, patch, &variables)? {
                    continue;
                }
                let target = resolve(objects, reference)?;
                for step in items(&definition["jsonPatches"]) {
                    add(&mut objects[target], step, value(sandbox, step, &variables).await?)?;
                }
            }
        }
    }
    Ok(())
}

/// The templates that a selector matches, each with its worker class if it has one.
fn targets<'a>(
    class: &'a Value,
    selector: &'a Value,
) -> Result<Vec<(&'a Value, Option<&'a Value>)>> {
    let matches = &selector["matchResources"];
    let control_plane = &class["controlPlane"];
    let mut groups = Vec::new();
    if matches["infrastructureCluster"] == true {
        groups.push((vec![&class["infrastructure"]], None));
    }
    if matches["controlPlane"] == true {
        groups.push((vec![control_plane, &control_plane["machineInfrastructure"]], None));
    }
    for name in items(&matches["machineDeploymentClass"]["names"]) {
        let pools = items(&class["workers"]["machineDeployments"]);
        let pool = pools.iter().find(|pool| pool["class"] == *name);
        let pool = pool.with_context(|| format!("there is no class {name}"))?;
        groups.push((vec![&pool["bootstrap"], &pool["infrastructure"]], Some(name)));
    }
    ensure!(!groups.is_empty(), "{selector} matches nothing");

    let target = |(holders, pool): (Vec<&'a Value>, _)| {
        let reference = (holders.into_iter().map(|holder| &holder["templateRef"])).find(|it| {
            it["kind"] == selector["kind"] && it["apiVersion"] == selector["apiVersion"]
        });
        Ok((reference.with_context(|| format!("{selector} misses"))?, pool))
    };
    groups.into_iter().map(target).collect()
}

fn variables(class: &Value, topology: &Value, for_pool: bool) -> Result<Variables> {
    let (declared, given) = (items(&class["variables"]), items(&topology["variables"]));
    for variable in given {
        ensure!(declared.iter().any(|it| it["name"] == variable["name"]), "unknown {variable}");
    }
    let owner = if for_pool { "machineDeployment" } else { "controlPlane" };
    let mut variables = Variables::from_iter([
        ("builtin.cluster.name".into(), CLUSTER.into()),
        (format!("builtin.{owner}.version"), VERSION.into()),
    ]);
    for variable in declared {
        let name = variable["name"].as_str().context("a variable has no name")?;
        let given = given.iter().find(|it| it["name"] == name).map(|it| &it["value"]);
        match given.or(variable["schema"]["openAPIV3Schema"].get("default")) {
            Some(value) => variables.extend([(name.into(), value.clone())]),
            None => ensure!(variable["required"] == false, "{name} is required"),
        }
    }
    Ok(variables)
}

fn is_enabled(class: &Value, patch: &Value, variables: &Variables) -> Result<bool> {
    let Some(condition) = patch["enabledIf"].as_str() else { return Ok(true) };
    let name = condition.strip_prefix("{{ if .").and_then(|it| it.strip_suffix(" }}true{{ end }}"));
    let name = name.filter(|name| items(&class["variables"]).iter().any(|it| it["name"] == *name));
    let name = name.with_context(|| format!("{condition} tests no variable"))?;
    Ok(variables.get(name).is_some_and(|value| *value != false && *value != ""))
}

async fn value(sandbox: &Sandbox, step: &Value, variables: &Variables) -> Result<Value> {
    if let Some(value) = step.get("value") {
        return Ok(value.clone());
    }
    if let Some(name) = step["valueFrom"]["variable"].as_str() {
        return variables.get(name).cloned().with_context(|| format!("{name} is not set"));
    }
    let Some(template) = step["valueFrom"]["template"].as_str() else { bail!("{step} is empty") };
    let texts = variables.iter().filter_map(|(name, value)| Some((name, value.as_str()?)));
    let text = texts.fold(template.to_owned(), |text, (name, value)| {
        text.replace(&format!("{{{{.{name}}}}}"), value)
    });
    ensure!(!text.contains("{{"), "{text} has an unknown variable");
    let carrier =
        format!("apiVersion: v1\nkind: Carrier\nvalue:\n  {}", text.replace('\n', "\n  "));
    Ok(parse(sandbox, &carrier).await?[0]["value"].take())
}

fn add(template: &mut Value, step: &Value, value: Value) -> Result<()> {
    ensure!(step["op"] == "add", "{step} does not add");
    let path = step["path"].as_str().and_then(|path| path.rsplit_once('/'));
    let (parent, field) = path.context("a patch has no path")?;
    let fields = template.pointer_mut(parent).and_then(Value::as_object_mut);
    fields.with_context(|| format!("there is no {parent}"))?.insert(field.into(), value);
    Ok(())
}
