//! `/firewall`

use jiff::Timestamp;
use serde_json::{Value, json};

use super::wire::{Answer, Reply, located};
use super::{Family, Session, rules, template};
use crate::hetzner::Feature;
use crate::hetzner::fleet::Server;
use crate::hetzner::switching::{APPLYING, Filter, Firewall};

pub(super) const FAMILY: Family =
    Family { name: "firewall", reads_per_hour: 500, writes_per_hour: 500, answer };

fn answer(session: &mut Session<'_>, method: &str, path: &[&str]) -> Answer {
    let number = match (method, path) {
        (_, ["template", rest @ ..]) => return template::answer(session, method, rest),
        ("GET" | "POST" | "DELETE", [number]) => number,
        _ => return Err(Reply::not_found()),
    };
    let now = session.world.now;
    let change = match method {
        "POST" => Some(requested(session)),
        "DELETE" => Some(Ok((false, Filter::default()))),
        _ => None,
    };
    let server = session.server_with(number, Feature::Firewall, "FIREWALL_NOT_AVAILABLE")?;
    if let Some((active, filter)) = change.transpose()? {
        if now < server.firewall.busy_until {
            return Err(Reply::error(409, "FIREWALL_IN_PROCESS"));
        }
        server.firewall = Firewall { active, filter, busy_until: now + APPLYING };
    }
    let mut firewall = object(server, now);
    // Send the input rules as an object keyed by index, as one example in Robot's documentation
    // does, so that clients are tested against that form too.
    if method == "POST"
        && let Some(input) = firewall["rules"].get_mut("input")
        && let Value::Array(rules) = input.take()
    {
        *input = rules.into_iter().enumerate().map(|(i, rule)| (i.to_string(), rule)).collect();
    }
    Ok(Reply::ok(json!({ "firewall": firewall })))
}

/// Parses the request: whether the firewall is to be active, and with which filter.
fn requested(session: &Session<'_>) -> Result<(bool, Filter), Reply> {
    let form = session.form;
    let active = form.one_of("status", &["active", "disabled"])? == "active";
    let filter = match form.optional("template_id")? {
        None => rules::parse(form)?,
        Some(_) if form.get("whitelist_hos").is_some() || form.below("rules").next().is_some() => {
            return Err(Reply::invalid("template_id"));
        }
        Some(id) => {
            let template = session.account().templates.get(&id);
            let template =
                template.ok_or_else(|| Reply::error(404, "FIREWALL_TEMPLATE_NOT_FOUND"))?;
            let ipv6 = form.optional("filter_ipv6")?.unwrap_or(template.filter.ipv6);
            Filter { ipv6, ..template.filter.clone() }
        }
    };
    let filter = rules::split_by_version(filter);
    if !rules::fit(&filter) {
        return Err(Reply::error(409, "FIREWALL_RULE_LIMIT_EXCEEDED"));
    }
    Ok((active, filter))
}

fn object(server: &Server, now: Timestamp) -> Value {
    let Firewall { active, filter, busy_until } = &server.firewall;
    let settled = if *active { "active" } else { "disabled" };
    let fields = json!({
        "status": if now < *busy_until { "in process" } else { settled },
        "filter_ipv6": filter.ipv6,
        "whitelist_hos": filter.whitelist_hos,
        "port": "main",
        "rules": rules::show(filter),
    });
    located(server, fields)
}
