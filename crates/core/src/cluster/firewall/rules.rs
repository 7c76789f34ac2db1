//! The user's rules, and Hetzner's limits.

use std::collections::BTreeSet;

use ironherd_api::cluster::{Firewall, FirewallRule};
use k8s_openapi::apimachinery::pkg::util::intstr::IntOrString;

use crate::cluster::listed::normalize;
use crate::effect::project::Rule;
use crate::prelude::*;
use crate::rules::addresses::cidr;

pub(super) const ALL_PORTS: &str = "1-65535";
pub(super) const MAX_PEERS_IN_RULE: usize = 100;
const MAX_RULES: usize = 50;
/// Hetzner counts each network of each rule.
const MAX_EFFECTIVE_RULES: usize = 500;

pub(in crate::cluster) fn parse(spec: &Firewall) -> Result<Vec<Rule>, NotReady> {
    let rules = spec.rules.iter().enumerate();
    rules.map(|(index, it)| rule(&format!("hcloudFirewall.rules[{index}]"), it)).collect()
}

fn rule(path: &str, spec: &FirewallRule) -> Result<Rule, NotReady> {
    let wrong = |field: &str, fault: &str| invalid(format!("{path}.{field}"), fault);
    let (sources, destinations) =
        (("sourceIPs", &spec.source_ips), ("destinationIPs", &spec.destination_ips));
    let (is_inbound, (field, peers), (other_field, others)) = match &*normalize(&spec.direction) {
        "in" => (true, sources, destinations),
        "out" => (false, destinations, sources),
        _ => return Err(wrong("direction", "must be in or out")),
    };
    if !others.is_empty() {
        return Err(wrong(other_field, &format!("has no effect in this direction; use {field}")));
    } else if peers.is_empty() {
        return Err(wrong(field, "must name a network, such as 0.0.0.0/0"));
    }
    let peers = peers.iter().map(|it| cidr(&format!("{path}.{field}"), it));
    let protocol = normalize(&spec.protocol);
    let port = match (protocol.as_str(), &spec.port) {
        ("tcp" | "udp", port) => {
            Some(port.as_ref().and_then(ports).ok_or_else(|| {
                wrong("port", "must be a port, a range such as 30000-32767, or any")
            })?)
        }
        ("icmp" | "esp" | "gre", None) => None,
        ("icmp" | "esp" | "gre", Some(_)) => return Err(wrong("port", "is for tcp and udp only")),
        _ => return Err(wrong("protocol", "must be tcp, udp, icmp, esp or gre")),
    };
    let description = non_blank(&spec.description).unwrap_or_default().into();
    Ok(Rule::new(is_inbound, protocol, port, peers.collect::<Result<_, _>>()?, description))
}

/// The ports in the one spelling that is sent, so that the listed rule compares equal.
fn ports(spec: &IntOrString) -> Option<String> {
    let text = match spec {
        IntOrString::Int(number) => number.to_string(),
        IntOrString::String(text) => normalize(text).replace("any", ALL_PORTS),
    };
    let (first, last) = text.split_once('-').unwrap_or((&text, &text));
    match [first, last].map(|it| it.trim().parse::<u16>().ok().filter(|port| *port > 0)) {
        [Some(first), Some(last)] if first == last => Some(first.to_string()),
        [Some(first), Some(last)] if first < last => Some(format!("{first}-{last}")),
        _ => None,
    }
}

/// Drops each rule that repeats an earlier one apart from its description, as Hetzner refuses that.
pub(super) fn merge(mut rules: Vec<Rule>) -> Vec<Rule> {
    let mut seen = BTreeSet::new();
    rules.retain(|rule| seen.insert(Rule { description: String::new(), ..rule.clone() }));
    rules
}

pub(super) fn require_within_limits(rules: &[Rule]) -> Result<(), NotReady> {
    let (count, effective) = (rules.len(), rules.iter().map(|it| it.peers.len()).sum::<usize>());
    if count <= MAX_RULES && effective <= MAX_EFFECTIVE_RULES {
        return Ok(());
    }
    let fault = format!(
        "and the cluster's own traffic need {count} rules with {effective} networks, and Hetzner \
         allows {MAX_RULES} with {MAX_EFFECTIVE_RULES}. Nodes with a private address are left out already"
    );
    Err(invalid("hcloudFirewall.rules", fault))
}
