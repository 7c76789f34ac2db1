//! A simulated workload cluster: Nodes that follow the simulated servers, and an API to list them.

mod health_check;
mod http;
mod node;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use anyhow::{Context, Result};

pub use self::health_check::HealthCheck;
pub(super) use self::health_check::Verdict;
pub(super) use self::{
    http::{kubeconfig, serve},
    node::Node,
};
use super::Object;
use crate::hetzner::Observer;

/// The Nodes of one cluster, and what can go wrong with them. A Node is known by its Machine's name.
///
/// There is no grace period: a Node turns `Unknown` as soon as its kubelet is silent.
#[derive(Clone)]
pub struct Workload {
    cluster: String,
    hetzner: Observer,
    state: Arc<Mutex<State>>,
}

#[derive(Clone, Default)]
pub(super) struct State {
    pub(super) nodes: BTreeMap<String, Node>,
    pub(super) is_disconnected: bool,
    pub(super) health_check: Option<HealthCheck>,
    requests: usize,
}

impl Workload {
    pub(super) fn new(cluster: &str, hetzner: Observer) -> Self {
        Self { cluster: cluster.into(), hetzner, state: Arc::default() }
    }

    /// Has every Machine of the cluster judged from here on.
    pub fn check_health(&self, check: HealthCheck) {
        self.state().health_check = Some(check);
    }

    /// The Node reports `Ready=False` until its server reboots.
    pub fn stop_container_runtime(&self, machine: &str) -> Result<()> {
        self.change(machine, |node| {
            node.runtime_stopped_in = self.hetzner.server(node.server).boot_id;
        })
    }

    /// The Node never reports again, though its server runs.
    pub fn kill_kubelet(&self, machine: &str) -> Result<()> {
        self.change(machine, |node| node.kubelet_is_dead = true)
    }

    /// The Node has a further condition that is `True`, whatever is done to its server.
    pub fn raise_condition(&self, machine: &str, type_: &str) -> Result<()> {
        self.change(machine, |node| node.set(type_, "True", "ProblemDetected"))
    }

    /// Cuts a Node off from its API server, or lets it return.
    pub fn cut_off(&self, machine: &str, is_cut_off: bool) -> Result<()> {
        self.change(machine, |node| node.is_cut_off = is_cut_off)
    }

    /// Deletes a Node, which does not register again.
    pub fn delete_node(&self, machine: &str) -> Result<()> {
        self.change(machine, |node| node.is_deleted = true)
    }

    /// Cuts the management cluster off from this cluster's API server, or lets it return.
    pub fn disconnect(&self, is_disconnected: bool) {
        self.state().is_disconnected = is_disconnected;
    }

    /// How often the operator has asked for Nodes, with or without an answer.
    pub fn requests(&self) -> usize {
        self.state().requests
    }

    /// Registers the Nodes of new Machines, forgets those of Machines that are gone, and returns
    /// this cluster's Machines with the state at one moment.
    pub(super) fn follow<'a>(&self, machines: &'a [Object]) -> (Vec<&'a Object>, State) {
        let is_ours = |machine: &&Object| machine["spec"]["clusterName"] == *self.cluster;
        let machines: Vec<_> = machines.iter().filter(is_ours).collect();
        let mut state = self.state();
        state.nodes.retain(|name, _| machines.iter().any(|machine| machine.name() == name));
        for machine in &machines {
            if !state.nodes.contains_key(machine.name())
                && let Some(node) = Node::join(machine, &self.hetzner)
            {
                state.nodes.insert(machine.name().into(), node);
            }
        }
        (machines, state.clone())
    }

    fn change(&self, machine: &str, change: impl FnOnce(&mut Node)) -> Result<()> {
        let mut state = self.state();
        let node = state.nodes.get_mut(machine);
        let node = node.with_context(|| format!("Machine {machine} has no Node"))?;
        change(node);
        node.follow(&self.hetzner);
        Ok(())
    }

    /// The Nodes catch up with their servers before anyone looks.
    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.nodes.values_mut().for_each(|node| node.follow(&self.hetzner));
        state
    }
}
