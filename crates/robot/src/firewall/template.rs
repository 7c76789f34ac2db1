//! Stored sets of rules.

use async_trait::async_trait;
use serde::Deserialize;

use super::{Rules, field, rule};
use crate::{Client, Error, ErrorCode, client::Call, id::numeric_id, quota::Quota, wire::lenient};

const WRAPPER: &str = "firewall_template";

/// The calls under `/firewall/template`.
#[cfg_attr(feature = "mock", mockall::automock)]
#[async_trait]
pub trait FirewallTemplateApi: Send + Sync {
    /// All templates of the account, without their rules.
    async fn list_firewall_templates(&self) -> Result<Vec<Template>, Error>;

    /// One template, with its rules.
    async fn get_firewall_template(&self, id: TemplateId) -> Result<TemplateDetails, Error>;

    /// Stores a template.
    async fn create_firewall_template(
        &self,
        request: &TemplateRequest,
    ) -> Result<TemplateDetails, Error>;

    /// Replaces a template.
    async fn update_firewall_template(
        &self,
        id: TemplateId,
        request: &TemplateRequest,
    ) -> Result<TemplateDetails, Error>;

    /// Removes a template.
    async fn delete_firewall_template(&self, id: TemplateId) -> Result<(), Error>;
}

#[async_trait]
impl FirewallTemplateApi for Client {
    async fn list_firewall_templates(&self) -> Result<Vec<Template>, Error> {
        let call = Call::get(Quota::FirewallRead, "/firewall/template");
        self.list(call, WRAPPER, ErrorCode::NotFound).await
    }

    async fn get_firewall_template(&self, id: TemplateId) -> Result<TemplateDetails, Error> {
        self.object(Call::get(Quota::FirewallRead, &format!("/firewall/template/{id}")), WRAPPER)
            .await
    }

    async fn create_firewall_template(
        &self,
        request: &TemplateRequest,
    ) -> Result<TemplateDetails, Error> {
        let form = request.form();
        self.object(Call::post(Quota::FirewallWrite, "/firewall/template", &form), WRAPPER).await
    }

    async fn update_firewall_template(
        &self,
        id: TemplateId,
        request: &TemplateRequest,
    ) -> Result<TemplateDetails, Error> {
        let (path, form) = (format!("/firewall/template/{id}"), request.form());
        self.object(Call::post(Quota::FirewallWrite, &path, &form), WRAPPER).await
    }

    async fn delete_firewall_template(&self, id: TemplateId) -> Result<(), Error> {
        self.empty(Call::delete(Quota::FirewallWrite, &format!("/firewall/template/{id}"))).await
    }
}

numeric_id! {
    /// Robot's ID for a firewall template.
    TemplateId
}

/// The contents of a template.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TemplateRequest {
    /// Its name.
    pub name: String,
    /// Its rules.
    pub rules: Rules,
    /// Whether Hetzner's own services get through regardless of the rules.
    pub allow_hetzner_services: bool,
    /// Whether it filters IPv6 too. `None` leaves that to Robot.
    pub filter_ipv6: Option<bool>,
    /// Whether it is the account's default.
    pub is_default: bool,
}

impl TemplateRequest {
    /// A template that lets Hetzner's own services through, and is not the default.
    pub fn new(name: impl Into<String>, rules: Rules) -> Self {
        Self {
            name: name.into(),
            rules,
            allow_hetzner_services: true,
            filter_ipv6: None,
            is_default: false,
        }
    }

    fn form(&self) -> Vec<(String, String)> {
        let mut form = vec![
            field("name", &self.name),
            field("whitelist_hos", self.allow_hetzner_services),
            field("is_default", self.is_default),
        ];
        form.extend(self.filter_ipv6.map(|filter| field("filter_ipv6", filter)));
        form.extend(self.rules.form());
        form
    }
}

/// A template as the list shows it.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct Template {
    /// Its ID.
    pub id: TemplateId,
    /// Its name, empty where Robot leaves it out.
    #[serde(default, deserialize_with = "lenient")]
    pub name: String,
    /// Whether it filters IPv6 too.
    #[serde(default, deserialize_with = "lenient")]
    pub filter_ipv6: bool,
    /// Whether Hetzner's own services get through regardless of the rules.
    #[serde(rename = "whitelist_hos", default, deserialize_with = "lenient")]
    pub allow_hetzner_services: bool,
    /// Whether it is the account's default.
    #[serde(default, deserialize_with = "lenient")]
    pub is_default: bool,
}

impl Template {
    /// A template for a mock to fill in.
    pub fn new(id: TemplateId) -> Self {
        Self {
            id,
            name: String::new(),
            filter_ipv6: false,
            allow_hetzner_services: false,
            is_default: false,
        }
    }
}

/// A template with its rules.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[non_exhaustive]
pub struct TemplateDetails {
    /// The fields that the list also returns.
    #[serde(flatten)]
    pub template: Template,
    /// Its rules.
    #[serde(default, deserialize_with = "rule::read")]
    pub rules: Rules,
}

impl From<Template> for TemplateDetails {
    fn from(template: Template) -> Self {
        Self { template, rules: Rules::default() }
    }
}
