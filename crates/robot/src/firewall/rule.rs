//! Firewall rules.
//!
//! Rules are parsed strictly, unlike the rest of Robot's responses. Callers read rules to write
//! them back, so a dropped rule or condition would change what the firewall lets through.

use std::{collections::BTreeMap, net::Ipv4Addr, ops::RangeInclusive};

use serde::{Deserialize, Deserializer, de::Error as _};
use serde_json::Value;

use crate::open_enum::open_enum;

/// The rules of a firewall, in evaluation order. Robot accepts ten rules per direction.
///
/// A response with a malformed rule is an error, never a shorter list.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Rules {
    /// For traffic to the server.
    pub input: Vec<Rule>,
    /// For traffic from the server.
    pub output: Vec<Rule>,
}

impl Rules {
    pub(super) fn form(&self) -> Vec<(String, String)> {
        let mut form = Vec::new();
        for (direction, rules) in [("input", &self.input), ("output", &self.output)] {
            for (index, rule) in rules.iter().enumerate() {
                form.extend(rule.fields().map(|(name, value)| {
                    (format!("rules[{direction}][{index}][{name}]"), value.to_owned())
                }));
            }
        }
        form
    }
}

pub(super) fn read<'de, D: Deserializer<'de>>(from: D) -> Result<Rules, D::Error> {
    let read = |rules: Value| match &rules {
        Value::Object(_) => {
            Some(Rules { input: direction(&rules["input"])?, output: direction(&rules["output"])? })
        }
        // PHP may encode an empty array as `[]` or as `{}`.
        Value::Array(items) if items.is_empty() => Some(Rules::default()),
        Value::Null => Some(Rules::default()),
        _ => None,
    };
    read(Value::deserialize(from)?).ok_or_else(|| D::Error::custom("unreadable firewall rules"))
}

/// Reads an array, or an object that is keyed by position.
fn direction(rules: &Value) -> Option<Vec<Rule>> {
    match rules {
        Value::Null => Some(Vec::new()),
        Value::Object(_) => {
            Some(BTreeMap::<u32, Rule>::deserialize(rules).ok()?.into_values().collect())
        }
        _ => Vec::deserialize(rules).ok(),
    }
}

/// A rule. A condition that is `None` matches anything.
///
/// Addresses and ports are kept as Robot's strings, so that any rule can be written back unchanged.
/// The builder methods format those strings, and set the IP version where Robot requires one.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Rule {
    /// What happens to a packet that matches.
    pub action: Action,
    /// A label.
    pub name: Option<String>,
    /// The IP version. A rule without one may be read back as two rules, one for each version.
    pub ip_version: Option<IpVersion>,
    /// The protocol.
    pub protocol: Option<Protocol>,
    /// The source, such as `192.0.2.1` or `192.0.2.0/24`.
    pub src_ip: Option<String>,
    /// The destination, in the same form.
    pub dst_ip: Option<String>,
    /// The source ports, such as `22` or `30000-32767`.
    pub src_port: Option<String>,
    /// The destination ports, in the same form.
    pub dst_port: Option<String>,
    /// One or more of `syn`, `ack`, `fin`, `rst`, `psh` and `urg`, joined by `|` or `&`.
    pub tcp_flags: Option<String>,
}

impl Rule {
    /// A rule that lets everything through, until it is given conditions.
    pub fn accept() -> Self {
        Self {
            action: Action::Accept,
            name: None,
            ip_version: None,
            protocol: None,
            src_ip: None,
            dst_ip: None,
            src_port: None,
            dst_port: None,
            tcp_flags: None,
        }
    }

    /// A rule that drops everything, until it is given conditions.
    pub fn discard() -> Self {
        Self { action: Action::Discard, ..Self::accept() }
    }

    /// Labels the rule.
    #[must_use]
    pub fn name(self, name: impl Into<String>) -> Self {
        Self { name: Some(name.into()), ..self }
    }

    /// Matches a protocol, which Robot can do for one IP version at a time.
    #[must_use]
    pub fn protocol(self, version: IpVersion, protocol: Protocol) -> Self {
        Self { ip_version: Some(version), protocol: Some(protocol), ..self }
    }

    /// Matches a source network, which Robot can do for IPv4 only.
    #[must_use]
    pub fn src_net(self, net: Ipv4Addr, prefix_len: u8) -> Self {
        Self {
            ip_version: Some(IpVersion::V4),
            src_ip: Some(format!("{net}/{prefix_len}")),
            ..self
        }
    }

    /// Matches a destination network, which Robot can do for IPv4 only.
    #[must_use]
    pub fn dst_net(self, net: Ipv4Addr, prefix_len: u8) -> Self {
        Self {
            ip_version: Some(IpVersion::V4),
            dst_ip: Some(format!("{net}/{prefix_len}")),
            ..self
        }
    }

    /// Matches source ports.
    #[must_use]
    pub fn src_ports(self, ports: RangeInclusive<u16>) -> Self {
        Self { src_port: Some(port_text(ports)), ..self }
    }

    /// Matches destination ports.
    #[must_use]
    pub fn dst_ports(self, ports: RangeInclusive<u16>) -> Self {
        Self { dst_port: Some(port_text(ports)), ..self }
    }

    /// Matches TCP flags, such as `syn|fin`.
    #[must_use]
    pub fn tcp_flags(self, flags: impl Into<String>) -> Self {
        Self { tcp_flags: Some(flags.into()), ..self }
    }

    fn fields(&self) -> impl Iterator<Item = (&'static str, &str)> {
        let fields = [
            ("action", Some(self.action.as_str())),
            ("name", self.name.as_deref()),
            ("ip_version", self.ip_version.as_ref().map(IpVersion::as_str)),
            ("protocol", self.protocol.as_ref().map(Protocol::as_str)),
            ("src_ip", self.src_ip.as_deref()),
            ("dst_ip", self.dst_ip.as_deref()),
            ("src_port", self.src_port.as_deref()),
            ("dst_port", self.dst_port.as_deref()),
            ("tcp_flags", self.tcp_flags.as_deref()),
        ];
        fields.into_iter().filter_map(|(name, value)| Some((name, value?)))
    }
}

fn port_text(ports: RangeInclusive<u16>) -> String {
    let (first, last) = ports.into_inner();
    if first == last { first.to_string() } else { format!("{first}-{last}") }
}

open_enum! {
    /// What a rule does with a packet.
    Action {
        /// Lets it through.
        Accept = "accept",
        /// Drops it.
        Discard = "discard",
    }
}

open_enum! {
    /// A version of IP.
    IpVersion {
        /// IPv4.
        V4 = "ipv4",
        /// IPv6.
        V6 = "ipv6",
    }
}

open_enum! {
    /// A protocol on top of IP.
    Protocol {
        /// TCP.
        Tcp = "tcp",
        /// UDP.
        Udp = "udp",
        /// GRE.
        Gre = "gre",
        /// ICMP. ICMPv6 passes whatever the rules say.
        Icmp = "icmp",
        /// IP in IP.
        Ipip = "ipip",
        /// IPsec's authentication header.
        Ah = "ah",
        /// IPsec's encrypted payload.
        Esp = "esp",
    }
}
