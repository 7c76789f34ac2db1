//! The stateless firewall on a server's switch port, and templates for it.
//!
//! Replies to a server's own connections need a rule too. An active firewall without rules
//! blocks all inbound traffic.
//!
//! ```no_run
//! use hetzner_robot::firewall::{FirewallApi, FirewallRequest, IpVersion, Protocol, Rule, Rules};
//!
//! # async fn example(client: hetzner_robot::Client) -> Result<(), hetzner_robot::Error> {
//! # let number = hetzner_robot::server::ServerNumber(321);
//! let tcp = Rule::accept().protocol(IpVersion::V4, Protocol::Tcp);
//! let rules = Rules {
//!     input: vec![
//!         tcp.clone().name("ssh").dst_ports(22..=22),
//!         tcp.name("replies").dst_ports(32768..=65535).tcp_flags("ack"),
//!     ],
//!     output: vec![Rule::accept()],
//! };
//! client.set_firewall(number, &FirewallRequest::rules(rules)).await?;
//! # Ok(())
//! # }
//! ```

mod rule;
mod template;

use std::net::Ipv4Addr;

use async_trait::async_trait;
use serde::Deserialize;

pub use self::rule::{Action, IpVersion, Protocol, Rule, Rules};
#[cfg(feature = "mock")]
pub use self::template::MockFirewallTemplateApi;
pub use self::template::{
    FirewallTemplateApi, Template, TemplateDetails, TemplateId, TemplateRequest,
};
use crate::{Client, Error, client::Call, wire::lenient};
use crate::{open_enum::open_enum, quota::Quota, server::ServerNumber};

/// The calls under `/firewall/{number}`.
///
/// A change takes about half a minute. A second change during that time gives
/// [`ErrorCode::FirewallInProcess`](crate::ErrorCode::FirewallInProcess).
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait FirewallApi: Send + Sync {
    /// A server's firewall.
    async fn get_firewall(&self, number: ServerNumber) -> Result<Firewall, Error>;

    /// Starts to replace the whole configuration.
    async fn set_firewall(
        &self,
        number: ServerNumber,
        request: &FirewallRequest,
    ) -> Result<Firewall, Error>;

    /// Starts to remove the configuration.
    async fn delete_firewall(&self, number: ServerNumber) -> Result<Firewall, Error>;
}

#[async_trait]
impl FirewallApi for Client {
    async fn get_firewall(&self, number: ServerNumber) -> Result<Firewall, Error> {
        self.object(Call::get(Quota::FirewallRead, &format!("/firewall/{number}")), "firewall")
            .await
    }

    async fn set_firewall(
        &self,
        number: ServerNumber,
        request: &FirewallRequest,
    ) -> Result<Firewall, Error> {
        let (path, form) = (format!("/firewall/{number}"), request.form());
        self.object(Call::post(Quota::FirewallWrite, &path, &form), "firewall").await
    }

    async fn delete_firewall(&self, number: ServerNumber) -> Result<Firewall, Error> {
        self.object(Call::delete(Quota::FirewallWrite, &format!("/firewall/{number}")), "firewall")
            .await
    }
}

/// A configuration for a firewall.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FirewallRequest {
    /// Whether the firewall filters traffic. An inactive firewall keeps its rules.
    pub active: bool,
    /// Whether it filters IPv6 too. `None` leaves that to Robot.
    pub filter_ipv6: Option<bool>,
    /// Its rules.
    pub source: RuleSource,
}

/// Where a firewall's rules come from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RuleSource {
    /// From the request.
    Rules {
        /// The rules.
        rules: Rules,
        /// Whether Hetzner's own services, such as the rescue system's, get through regardless.
        allow_hetzner_services: bool,
    },
    /// From a copy of this template.
    Template(TemplateId),
}

impl FirewallRequest {
    /// An active firewall with these rules, which lets Hetzner's own services through.
    pub fn rules(rules: Rules) -> Self {
        let source = RuleSource::Rules { rules, allow_hetzner_services: true };
        Self { active: true, filter_ipv6: None, source }
    }

    /// An active firewall with the rules of a template.
    pub fn template(id: TemplateId) -> Self {
        Self { active: true, filter_ipv6: None, source: RuleSource::Template(id) }
    }

    fn form(&self) -> Vec<(String, String)> {
        let status = if self.active { FirewallStatus::Active } else { FirewallStatus::Disabled };
        let mut form = vec![field("status", status)];
        form.extend(self.filter_ipv6.map(|filter| field("filter_ipv6", filter)));
        match &self.source {
            RuleSource::Rules { rules, allow_hetzner_services } => {
                form.push(field("whitelist_hos", allow_hetzner_services));
                form.extend(rules.form());
            }
            RuleSource::Template(id) => form.push(field("template_id", id)),
        }
        form
    }
}

fn field(name: &str, value: impl ToString) -> (String, String) {
    (name.to_owned(), value.to_string())
}

/// A server's firewall.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Firewall {
    /// The server.
    #[serde(rename = "server_number")]
    pub number: ServerNumber,
    /// Its main IPv4 address.
    #[serde(rename = "server_ip", default, deserialize_with = "lenient")]
    pub ipv4: Option<Ipv4Addr>,
    /// Whether it filters.
    #[serde(default, deserialize_with = "lenient")]
    pub status: Option<FirewallStatus>,
    /// Whether it filters IPv6 too.
    #[serde(default, deserialize_with = "lenient")]
    pub filter_ipv6: bool,
    /// Whether Hetzner's own services get through regardless of the rules.
    #[serde(rename = "whitelist_hos", default, deserialize_with = "lenient")]
    pub allow_hetzner_services: bool,
    /// The switch port that the firewall applies to.
    #[serde(default, deserialize_with = "lenient")]
    pub port: Option<SwitchPort>,
    /// Its rules.
    #[serde(default, deserialize_with = "rule::read")]
    pub rules: Rules,
}

impl Firewall {
    /// A firewall without rules, for a mock to fill in.
    pub fn new(number: ServerNumber) -> Self {
        Self {
            number,
            ipv4: None,
            status: None,
            filter_ipv6: false,
            allow_hetzner_services: false,
            port: None,
            rules: Rules::default(),
        }
    }
}

open_enum! {
    /// Whether a firewall filters.
    FirewallStatus {
        /// It filters traffic.
        Active = "active",
        /// It lets everything through.
        Disabled = "disabled",
        /// A change is being applied.
        InProcess = "in process",
    }
}

open_enum! {
    /// A switch port of a server.
    SwitchPort {
        /// Its uplink.
        Main = "main",
        /// The port of its remote console.
        Kvm = "kvm",
    }
}
