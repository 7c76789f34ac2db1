//! One Node, which lives as long as the install that it joined from.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{hetzner::Observer, sandbox::Object};

#[derive(Clone, Default)]
pub(in crate::sandbox) struct Node {
    pub(in crate::sandbox) name: String,
    pub(in crate::sandbox) conditions: BTreeMap<String, NodeCondition>,
    pub(in crate::sandbox) is_deleted: bool,
    pub(super) server: u32,
    /// The ID of the boot that has no container runtime.
    pub(super) runtime_stopped_in: Option<String>,
    pub(super) kubelet_is_dead: bool,
    pub(super) is_cut_off: bool,
    /// How many installs the server had had when the Node joined.
    installs: usize,
}

#[derive(Clone)]
pub(in crate::sandbox) struct NodeCondition {
    pub(in crate::sandbox) status: &'static str,
    pub(in crate::sandbox) reason: &'static str,
    pub(in crate::sandbox) since: Timestamp,
}

impl Node {
    /// The Node of a Machine whose server has run its bootstrap data.
    pub(super) fn join(machine: &Object, hetzner: &Observer) -> Option<Self> {
        let server = machine.server_id()?;
        let seen = hetzner.server(server);
        let (name, installs) = (format!("bm-{}", machine.name()), seen.installs.len());
        let mut node = Self { name, server, installs, ..Self::default() };
        node.follow(hetzner);
        seen.bootstrapped.then_some(node)
    }

    pub(super) fn follow(&mut self, hetzner: &Observer) {
        let server = hetzner.server(self.server);
        let runs = server.bootstrapped && server.installs.len() == self.installs;
        if !runs || self.kubelet_is_dead || self.is_cut_off {
            self.set("Ready", "Unknown", "NodeStatusUnknown");
        } else if server.boot_id == self.runtime_stopped_in {
            self.set("Ready", "False", "KubeletNotReady");
        } else {
            self.set("Ready", "True", "KubeletReady");
        }
    }

    pub(super) fn set(&mut self, type_: &str, status: &'static str, reason: &'static str) {
        if self.conditions.get(type_).is_none_or(|known| known.status != status) {
            let since = Timestamp::now();
            self.conditions.insert(type_.into(), NodeCondition { status, reason, since });
        }
    }

    pub(super) fn manifest(&self) -> Value {
        let conditions = self.conditions.iter().map(|(type_, it)| {
            let since = format!("{:.0}", it.since);
            json!({"type": type_, "status": it.status, "reason": it.reason, "lastTransitionTime": since})
        });
        json!({"metadata": {"name": self.name}, "status": {"conditions": Value::from_iter(conditions)}})
    }
}
