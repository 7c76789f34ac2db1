//! Calls to a workload cluster, and what they find.

use std::collections::BTreeMap;

use derive_new::new;
use jiff::Timestamp;

/// A call to a workload cluster.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum WorkloadCall {
    /// The Node of this name, or none. Replies `Nodes`.
    ReadNode(String),
    /// All Nodes. Replies `Nodes`.
    ListNodes,
}

impl WorkloadCall {
    pub(super) fn only_reads(&self) -> bool {
        matches!(self, Self::ReadNode(_) | Self::ListNodes)
    }
}

/// A Node of a workload cluster.
#[derive(Clone, Debug, PartialEq, new)]
#[non_exhaustive]
pub struct Node {
    /// Its name.
    pub name: String,
    /// Its provider ID, once it has one.
    #[new(default)]
    pub provider_id: Option<String>,
    /// The status of each type of condition, and since when it has that.
    pub conditions: BTreeMap<String, (String, Option<Timestamp>)>,
}

impl Node {
    pub(crate) fn status(&self, condition: &str) -> Option<&str> {
        self.conditions.get(condition).map(|(status, _)| status.as_str())
    }

    pub(crate) fn ready_since(&self) -> Option<Timestamp> {
        self.conditions.get("Ready").filter(|(status, _)| status == "True")?.1
    }
}
