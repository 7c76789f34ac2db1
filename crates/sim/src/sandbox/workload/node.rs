//! A simulated Node, with the status that its kubelet and the node controller would set.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::hetzner::Observer;

/// The interval between heartbeats. Each one makes Cluster API reconcile the MachineHealthCheck,
/// which it otherwise never retries while too many Machines are unhealthy.
const HEARTBEAT: Duration = Duration::from_secs(10);
const PRESSURES: [(&str, &str); 3] = [
    ("MemoryPressure", "KubeletHasSufficientMemory"),
    ("DiskPressure", "KubeletHasNoDiskPressure"),
    ("PIDPressure", "KubeletHasSufficientPID"),
];
const CONTROL_PLANE_ROLE: &str = "node-role.kubernetes.io/control-plane";

/// A Node belongs to one install of its server, and stops reporting if the server is reinstalled.
#[derive(Clone, Default)]
pub(in crate::sandbox) struct Node {
    pub(in crate::sandbox) name: String,
    pub(in crate::sandbox) provider_id: String,
    pub(in crate::sandbox) conditions: BTreeMap<String, NodeCondition>,
    pub(in crate::sandbox) is_deleted: bool,
    pub(super) is_control_plane: bool,
    pub(super) version: String,
    pub(super) server: u32,
    /// How many installs the server had had when the Node joined.
    pub(super) installs: usize,
    /// The ID of the boot in which the container runtime was stopped.
    pub(super) runtime_stopped_in: Option<String>,
    pub(super) kubelet_is_dead: bool,
    pub(super) is_cut_off: bool,
    /// The boot ID in the kubelet's last report. `heartbeat` is the time of that report.
    pub(super) boot_id: Option<String>,
    pub(super) heartbeat: Timestamp,
}

#[derive(Clone)]
pub(in crate::sandbox) struct NodeCondition {
    pub(in crate::sandbox) status: &'static str,
    pub(in crate::sandbox) reason: &'static str,
    pub(in crate::sandbox) since: Timestamp,
}

impl Node {
    pub(super) fn follow(&mut self, hetzner: &Observer) {
        let server = hetzner.server(self.server);
        let runs = server.bootstrapped && server.installs.len() == self.installs;
        if !runs || self.kubelet_is_dead || self.is_cut_off {
            for type_ in PRESSURES.map(|(type_, _)| type_).into_iter().chain(["Ready"]) {
                self.set(type_, "Unknown", "NodeStatusUnknown");
            }
            return;
        }

        let (now, has_runtime) = (Timestamp::now(), server.boot_id != self.runtime_stopped_in);
        // A kubelet starts out not ready, so each boot resets the `lastTransitionTime` of `Ready`.
        if server.boot_id != self.boot_id || !has_runtime {
            self.set("Ready", "False", "KubeletNotReady");
        }
        if has_runtime {
            self.set("Ready", "True", "KubeletReady");
        }
        for (type_, reason) in PRESSURES {
            self.set(type_, "False", reason);
        }
        self.boot_id = server.boot_id;
        let has_news = self.conditions.values().any(|it| it.since > self.heartbeat);
        if has_news || self.heartbeat + HEARTBEAT <= now {
            self.heartbeat = Timestamp::now();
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
            json!({
                "type": type_,
                "status": it.status,
                "reason": it.reason,
                "lastTransitionTime": format!("{:.0}", it.since),
                "lastHeartbeatTime": format!("{:.0}", self.heartbeat),
            })
        });
        let mut manifest = json!({
            "apiVersion": "v1",
            "kind": "Node",
            "metadata": {"name": self.name},
            "spec": {"providerID": self.provider_id},
            "status": {
                "conditions": Value::from_iter(conditions),
                "nodeInfo": {
                    "bootID": self.boot_id,
                    "kubeletVersion": self.version,
                    "architecture": "amd64",
                    "operatingSystem": "linux",
                },
            },
        });
        if self.is_control_plane {
            manifest["metadata"]["labels"] = json!({CONTROL_PLANE_ROLE: ""});
            manifest["spec"]["taints"] =
                json!([{"key": CONTROL_PLANE_ROLE, "effect": "NoSchedule"}]);
        }
        manifest
    }
}
