//! `/firewall/template`

use serde_json::{Value, json};

use super::wire::{Answer, Reply, merged};
use super::{Session, rules};
use crate::hetzner::switching::Template;

pub(super) fn answer(session: &mut Session<'_>, method: &str, path: &[&str]) -> Answer {
    let templates = &session.account().templates;
    let known = |id: &str| {
        id.parse().ok().filter(|id| templates.contains_key(id)).ok_or_else(Reply::not_found)
    };
    match (method, path) {
        ("GET", []) => {
            let summary = |(id, it): (&u32, &Template)| object(*id, it, json!({ "name": it.name }));
            Reply::list(templates.iter().map(summary), "NOT_FOUND")
        }
        ("POST", []) => {
            let id = session.world.new_id();
            store(session, id).map(Reply::created)
        }
        ("GET", [id]) => known(id).map(|id| Reply::ok(detail(id, &templates[&id]))),
        ("POST", [id]) => {
            let id = known(id)?;
            store(session, id).map(Reply::ok)
        }
        ("DELETE", [id]) => {
            let id = known(id)?;
            session.account_mut().templates.remove(&id);
            Ok(Reply::empty())
        }
        _ => Err(Reply::not_found()),
    }
}

fn store(session: &mut Session<'_>, id: u32) -> Result<Value, Reply> {
    let form = session.form;
    let template = Template {
        name: form.required("name")?.into(),
        is_default: form.parsed("is_default")?,
        filter: rules::parse(form)?,
    };
    if !rules::fit(&template.filter) {
        return Err(Reply::invalid("rules"));
    }
    let templates = &mut session.account_mut().templates;
    if template.is_default {
        templates.values_mut().for_each(|other| other.is_default = false);
    }
    let reply = detail(id, &template);
    templates.insert(id, template);
    Ok(reply)
}

/// Renders one template. Assumes the worst case: only the list includes the name, as in the
/// documented examples.
fn detail(id: u32, template: &Template) -> Value {
    object(id, template, json!({ "rules": rules::show(&template.filter) }))
}

fn object(id: u32, template: &Template, fields: Value) -> Value {
    let shared = json!({
        "id": id,
        "filter_ipv6": template.filter.ipv6,
        "whitelist_hos": template.filter.whitelist_hos,
        "is_default": template.is_default,
    });
    json!({ "firewall_template": merged(shared, fields) })
}
