//! Simulates the Nodes of cluster `prod` from the state of their servers, and copies their
//! readiness to the Machines, as Cluster API does.
//!
//! A Node has the name of its Machine, and can also be read by its host name, `bm-<machine>`.

use std::collections::BTreeMap;

use ironherd_api::capi::condition::NODE_READY;
use ironherd_core::effect::{Fault, Node, Outcome, Reply, WorkloadCall};
use ironherd_core::{chosen_host, provisioned_server};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use kube::ResourceExt;

use super::api::key;
use super::server::Server;
use super::{BareMetalMachine, CloudMachine, Cluster, Host, Machine, World};

pub(super) const KUBECONFIG: &str = "the kubeconfig of prod";

#[derive(Clone, Default)]
pub(super) struct Workload {
    nodes: BTreeMap<String, Node>,
    strays: Vec<Node>,
    node_faults: Vec<InjectedNodeFault>,
    pub(super) is_unreachable: bool,
    /// Until this time, Machines are not updated from their Nodes. The operator can still read the
    /// Nodes.
    mirroring_paused_until: Timestamp,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum NodeFault {
    /// `Ready=False`.
    RuntimeStopped,
    /// `Ready=Unknown` on a server that runs: the kubelet is dead, or cut off from the API server.
    KubeletSilent,
    /// The Node condition of this type is `True`, and the Node stays Ready.
    Reports(&'static str),
    NodeDeleted,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum FixedBy {
    Reboot,
    Nothing,
}

#[derive(Clone)]
struct InjectedNodeFault {
    machine: String,
    node_fault: NodeFault,
    /// The boot to which the fault is limited, if a reboot fixes it.
    boot: Option<u64>,
}

impl World {
    pub(crate) fn start_nodes(&mut self) {
        self.set_secret("prod-kubeconfig", &[("value", KUBECONFIG)]);
        self.workload = Some(Workload::default());
    }

    pub(crate) fn break_node(&mut self, machine: &str, node_fault: NodeFault, fixed_by: FixedBy) {
        let boot = (fixed_by == FixedBy::Reboot).then(|| self.server_of(machine).unwrap().boots);
        self.workload_mut().node_faults.push(InjectedNodeFault {
            machine: machine.into(),
            node_fault,
            boot,
        });
    }

    /// A Node that belongs to no Machine, as far as Cluster API can tell.
    pub(crate) fn add_stray_node(&mut self, name: &str, provider_id: &str) -> &mut Node {
        let mut node = Node::new(name.into(), BTreeMap::new());
        node.provider_id = Some(provider_id.into());
        self.workload_mut().strays.push_mut(node)
    }

    /// Stops updating the Machines' `nodeRef` and `NodeReady`, so they go stale or stay missing.
    pub(crate) fn stop_mirroring_nodes_for(&mut self, duration: SignedDuration) {
        self.workload_mut().mirroring_paused_until = self.now + duration;
    }

    pub(crate) fn fix_node(&mut self, machine: &str) {
        self.workload_mut().node_faults.retain(|it| it.machine != machine);
    }

    /// Makes the workload cluster unreachable from the management cluster, or reachable again.
    pub(crate) fn cut_off_workload(&mut self, is_cut_off: bool) {
        self.workload_mut().is_unreachable = is_cut_off;
    }

    /// Sets `status.initialization.controlPlaneInitialized` on the Cluster.
    pub(crate) fn initialize_control_plane(&mut self) {
        let mut cluster = Cluster::clone(&self.get("prod"));
        cluster.status.get_or_insert_default().initialization.control_plane_initialized = true;
        self.api.update_status(&cluster).unwrap();
    }

    pub(crate) fn set_owner_condition(
        &mut self,
        name: &str,
        [type_, status, reason, message]: [&str; 4],
    ) {
        let mut owner = Machine::clone(&self.get(name));
        let conditions = &mut owner.status.get_or_insert_default().conditions;
        let old = conditions.iter().position(|old| old.type_ == type_);
        let unchanged = old.map(|index| &conditions[index]).filter(|old| old.status == status);
        if unchanged.is_some_and(|old| old.reason == reason && old.message == message) {
            return;
        }
        let since = unchanged.map(|old| old.last_transition_time.clone());
        conditions.retain(|old| old.type_ != type_);
        conditions.push(Condition {
            type_: type_.into(),
            status: status.into(),
            reason: reason.into(),
            message: message.into(),
            last_transition_time: since.unwrap_or(self.api.whole_second()),
            observed_generation: None,
        });
        self.api.update_status(&owner).unwrap();
    }

    /// The status of a Node's condition, and its last transition time.
    pub(super) fn node_condition(&self, node: &str, type_: &str) -> Option<(&str, Timestamp)> {
        let (status, since) = self.workload.as_ref()?.nodes.get(node)?.conditions.get(type_)?;
        Some((status, (*since)?))
    }

    pub(super) fn call_workload(&self, kubeconfig: &str, call: &WorkloadCall) -> Outcome {
        assert_eq!(kubeconfig, KUBECONFIG);
        let workload = self.workload.as_ref().filter(|workload| !workload.is_unreachable);
        let Workload { nodes, strays, .. } =
            workload.ok_or(Fault::Unavailable("no route to the cluster".into()))?;
        Ok(Reply::Nodes(match call {
            WorkloadCall::ReadNode(name) => {
                Vec::from_iter(nodes.get(name.trim_start_matches("bm-")).cloned())
            }
            WorkloadCall::ListNodes => nodes.values().chain(strays).cloned().collect(),
            WorkloadCall::Follow(_) | WorkloadCall::WriteSecret(_) | WorkloadCall::Answer(_) => {
                panic!("only the workload controller sends {call:?}")
            }
        }))
    }

    pub(super) fn update_nodes(&mut self) {
        let Some(workload) = &mut self.workload else { return };
        let is_mirrored = workload.mirroring_paused_until <= self.now;
        workload.nodes.retain(|name, _| self.api.get::<Machine>(&key(name)).is_some());
        for owner in self.api.list::<Machine>() {
            self.run_kubelet(&owner.name_any());
            if is_mirrored {
                self.mirror_node(&owner);
            }
        }
        self.mark_finished_reboots();
    }

    fn run_kubelet(&mut self, name: &str) {
        let Some(server) = self.server_of(name) else { return };
        let (boot, is_up) = (server.boots, server.can_run_kubelet(self.now));
        let (now, provider_id) = (self.api.whole_second().0, self.provider_id_of(name));
        let Workload { nodes, node_faults, .. } = self.workload_mut();
        let node_faults: Vec<_> = (node_faults.iter())
            .filter(|it| it.machine == name && it.boot.is_none_or(|only| only == boot))
            .map(|it| it.node_fault)
            .collect();
        let reports = is_up && !node_faults.contains(&NodeFault::KubeletSilent);
        if node_faults.contains(&NodeFault::NodeDeleted) {
            nodes.remove(name);
        } else if reports {
            nodes.entry(name.into()).or_insert_with(|| Node::new(name.into(), BTreeMap::new()));
        }
        let Some(node) = nodes.get_mut(name) else { return };
        node.provider_id = provider_id;

        let mut wanted = BTreeMap::from([("Ready".to_owned(), "Unknown")]);
        if reports {
            wanted.extend(node.conditions.keys().map(|type_| (type_.clone(), "False")));
            if !node_faults.contains(&NodeFault::RuntimeStopped) {
                wanted.insert("Ready".into(), "True");
            } else {
                wanted.insert("Ready".into(), "False");
            }
            for node_fault in node_faults {
                if let NodeFault::Reports(type_) = node_fault {
                    wanted.insert(type_.into(), "True");
                }
            }
        }
        for (type_, status) in wanted {
            if node.conditions.get(&type_).is_none_or(|(old, _)| old != status) {
                node.conditions.insert(type_, (status.into(), Some(now)));
            }
        }
    }

    fn mirror_node(&mut self, owner: &Machine) {
        let name = owner.name_any();
        let has_had_node = owner.status.as_ref().is_some_and(|status| status.node_ref.is_some());
        let is_unreachable = self.workload_mut().is_unreachable;
        // Cluster API finds a Node by its Machine's provider ID.
        let ready =
            self.node_condition(&name, "Ready").filter(|_| owner.spec.provider_id.is_some());
        let ready = ready.map(|(status, _)| status);
        let joins = ready.is_some() && !has_had_node && !is_unreachable;
        let (status, reason) = match ready {
            _ if is_unreachable => ("Unknown", "ConnectionDown"),
            Some("True") => ("True", "NodeReady"),
            Some("False") => ("False", "NodeNotReady"),
            Some(_) => ("Unknown", "NodeReadyUnknown"),
            None if has_had_node => ("False", "NodeDeleted"),
            None => ("Unknown", "InspectionFailed"),
        };
        if joins {
            let mut owner = owner.clone();
            owner.status.get_or_insert_default().node_ref.get_or_insert_default().name =
                name.clone();
            self.api.update_status(&owner).unwrap();
        }
        self.set_owner_condition(&name, [NODE_READY, status, reason, ""]);
    }

    fn server_of(&self, machine: &str) -> Option<&Server> {
        if self.exists::<CloudMachine>(machine) {
            return self.robot.servers.get(&self.cloud_id(machine)?.try_into().unwrap());
        }
        Some(self.server(self.number_of(machine)?))
    }

    /// The number of the machine's server. Known before the machine is provisioned if the operator
    /// cannot confirm the first boot over SSH, because the kubelet joins regardless.
    fn number_of(&self, machine: &str) -> Option<u32> {
        let machine = self.api.get::<BareMetalMachine>(&key(machine))?;
        provisioned_server(&machine).or_else(|| {
            let number = self.api.get::<Host>(&key(chosen_host(&machine)?))?.spec.server_id;
            let flaws = &self.server(number).flaws;
            (flaws.closes_ssh_port || flaws.joins_without_sentinel).then_some(number)
        })
    }

    fn provider_id_of(&self, machine: &str) -> Option<String> {
        match self.api.get::<CloudMachine>(&key(machine)) {
            Some(machine) => machine.spec.provider_id.clone(),
            None => Some(format!("hcloud://bm-{}", self.number_of(machine)?)),
        }
    }

    fn workload_mut(&mut self) -> &mut Workload {
        self.workload.as_mut().expect("this world has no Nodes")
    }
}
