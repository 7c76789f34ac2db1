//! Raw API responses, for finding out which fields the lenient types ignore.

use serde_json::Value;

use crate::{Client, Error};

/// A list endpoint of a project.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum List {
    /// Its servers.
    Servers,
    /// Its load balancers.
    LoadBalancers,
    /// Its private networks.
    Networks,
    /// Its placement groups.
    PlacementGroups,
    /// Its firewalls.
    Firewalls,
    /// Its SSH keys.
    SshKeys,
    /// The types of server.
    ServerTypes,
}

impl List {
    /// The list's URL path, which is also the response field that holds its entries.
    pub fn name(self) -> &'static str {
        match self {
            Self::Servers => "servers",
            Self::LoadBalancers => "load_balancers",
            Self::Networks => "networks",
            Self::PlacementGroups => "placement_groups",
            Self::Firewalls => "firewalls",
            Self::SshKeys => "ssh_keys",
            Self::ServerTypes => "server_types",
        }
    }
}

impl Client {
    /// The JSON of a list's first 50 entries, without the fields that are null. It costs one call.
    pub async fn first_page(&self, list: List) -> Result<Value, Error> {
        let query = [("page", "1"), ("per_page", "50")];
        self.read(list.name(), &query, |body| body.is_object().then(|| body.clone())).await
    }
}
