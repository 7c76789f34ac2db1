//! Parses, validates and renders firewall rules.

use std::net::Ipv4Addr;

use serde_json::{Value, json};

use super::wire::{Form, Reply};
use crate::hetzner::switching::{Filter, Rule};

const PER_DIRECTION: usize = 10;
const FIELDS: [&str; 9] = [
    "action",
    "name",
    "ip_version",
    "src_ip",
    "dst_ip",
    "src_port",
    "dst_port",
    "protocol",
    "tcp_flags",
];

/// Reads `filter_ipv6`, `whitelist_hos` and `rules[direction][index][field]`.
pub(super) fn parse(form: &Form) -> Result<Filter, Reply> {
    let invalid = || Reply::invalid("rules");
    // As in a PHP array, rules keep the order in which they first appear, whatever their indexes.
    let mut rules: Vec<((&str, u32), Rule)> = Vec::new();
    for (key, value) in form.below("rules") {
        let (place, field) = split_key(key).ok_or_else(invalid)?;
        let index = rules.iter().position(|(other, _)| *other == place).unwrap_or(rules.len());
        if index == rules.len() {
            rules.push((place, Rule::new()));
        }
        if !value.is_empty() {
            rules[index].1.insert(field, value.into());
        }
    }
    if !rules.iter().all(|(_, rule)| is_valid(rule)) {
        return Err(invalid());
    }
    let going = |wanted| {
        let rules = rules.iter().filter(|((direction, _), _)| *direction == wanted);
        rules.map(|(_, rule)| rule.clone()).collect()
    };
    Ok(Filter {
        ipv6: form.optional("filter_ipv6")?.unwrap_or(false),
        whitelist_hos: form.parsed("whitelist_hos")?,
        input: going("input"),
        output: going("output"),
    })
}

pub(super) fn fit(filter: &Filter) -> bool {
    filter.input.len().max(filter.output.len()) <= PER_DIRECTION
}

/// Splits each rule without an IP version into an IPv4 and an IPv6 rule. Assumes the worst case:
/// both count towards the rule limit.
pub(super) fn split_by_version(filter: Filter) -> Filter {
    let split = |rule: Rule| {
        if rule.contains_key("ip_version") {
            return vec![rule];
        }
        let with = |version: &str| rule.clone().into_iter().chain([("ip_version", version.into())]);
        vec![with("ipv4").collect(), with("ipv6").collect()]
    };
    let all = |rules: Vec<Rule>| rules.into_iter().flat_map(split).collect();
    Filter { input: all(filter.input), output: all(filter.output), ..filter }
}

/// Renders the `rules` field, which is an empty object if there are no rules.
pub(super) fn show(filter: &Filter) -> Value {
    if filter.input.is_empty() && filter.output.is_empty() {
        return json!({});
    }
    let rule =
        |rule: &Rule| Value::from_iter(FIELDS.map(|field| (field, rule.get(field).cloned())));
    let list = |rules: &[Rule]| Value::from_iter(rules.iter().map(rule));
    json!({ "input": list(&filter.input), "output": list(&filter.output) })
}

fn split_key(key: &str) -> Option<((&str, u32), &'static str)> {
    let parts: Vec<_> = key.strip_prefix('[')?.strip_suffix(']')?.split("][").collect();
    let [direction @ ("input" | "output"), index, field] = parts[..] else { return None };
    Some(((direction, index.parse().ok()?), FIELDS.into_iter().find(|known| *known == field)?))
}

fn is_valid(rule: &Rule) -> bool {
    let version = rule.get("ip_version").map(String::as_str);
    let is_allowed = |field, value: &str| match field {
        "action" => matches!(value, "accept" | "discard"),
        "ip_version" => matches!(value, "ipv4" | "ipv6"),
        "src_ip" | "dst_ip" => version == Some("ipv4") && is_network(value),
        "src_port" | "dst_port" => is_port_range(value),
        "protocol" => {
            version.is_some() && ["tcp", "udp", "gre", "icmp", "ipip", "ah", "esp"].contains(&value)
        }
        "tcp_flags" => value
            .split(['|', '&'])
            .all(|flag| ["syn", "ack", "fin", "rst", "psh", "urg"].contains(&flag)),
        _ => true,
    };
    rule.contains_key("action") && rule.iter().all(|(field, value)| is_allowed(*field, value))
}

fn is_network(text: &str) -> bool {
    let (ip, mask) = text.split_once('/').unwrap_or((text, "32"));
    ip.parse::<Ipv4Addr>().is_ok() && mask.parse().is_ok_and(|mask: u8| mask <= 32)
}

fn is_port_range(text: &str) -> bool {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    matches!((first.parse::<u16>(), last.parse()), (Ok(first), Ok(last)) if first <= last)
}
