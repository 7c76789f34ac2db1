//! A simulated workload cluster: Nodes that reflect the simulated servers, and an API that serves
//! them.

mod api_server;
mod http;
mod joining;
mod node;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use anyhow::{Context, Result};
use tokio::sync::watch;

pub(super) use self::{
    api_server::serve as serve_real_api, http::serve as serve_small_api, joining::follow,
    node::Node,
};
use crate::hetzner::Observer;

/// The Nodes of one cluster, with methods to inject faults. A Node is identified by its Machine's
/// name.
///
/// There is no grace period: a Node turns `Unknown` as soon as its kubelet stops reporting.
#[derive(Clone)]
pub struct Workload {
    cluster: String,
    hetzner: Observer,
    state: Arc<Mutex<State>>,
    is_disconnected: watch::Sender<bool>,
}

#[derive(Default)]
struct State {
    nodes: BTreeMap<String, Node>,
    refuses_nodes: bool,
}

impl Workload {
    pub(super) fn new(cluster: &str, hetzner: Observer) -> Self {
        let (state, is_disconnected) = Default::default();
        Self { cluster: cluster.into(), hetzner, state, is_disconnected }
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

    /// Sets an extra Node condition to `True`. Rebooting the server does not clear it.
    pub fn raise_condition(&self, machine: &str, type_: &str) -> Result<()> {
        self.change(machine, |node| node.set(type_, "True", "ProblemDetected"))
    }

    /// Sets a condition from [`Self::raise_condition`] to `False`.
    pub fn clear_condition(&self, machine: &str, type_: &str) -> Result<()> {
        self.change(machine, |node| node.set(type_, "False", "NoProblem"))
    }

    /// Disconnects a Node from its API server, or reconnects it.
    pub fn cut_off(&self, machine: &str, is_cut_off: bool) -> Result<()> {
        self.change(machine, |node| node.is_cut_off = is_cut_off)
    }

    /// Deletes a Node, which does not register again.
    pub fn delete_node(&self, machine: &str) -> Result<()> {
        self.change(machine, |node| node.is_deleted = true)
    }

    /// Sets whether new Nodes are kept from registering.
    pub fn refuse_nodes(&self, refuses: bool) {
        self.state().refuses_nodes = refuses;
    }

    /// Disconnects the management cluster from this cluster's API server, or reconnects it.
    pub fn disconnect(&self, is_disconnected: bool) {
        self.is_disconnected.send_replace(is_disconnected);
    }

    pub(super) fn cluster(&self) -> &str {
        &self.cluster
    }

    /// The Nodes that the management cluster can read, or `None` while it is disconnected.
    pub(super) fn visible_nodes(&self) -> Option<Vec<Node>> {
        let nodes = self.nodes().into_values().filter(|node| !node.is_deleted);
        (!*self.is_disconnected.borrow()).then(|| nodes.collect())
    }

    fn nodes(&self) -> BTreeMap<String, Node> {
        self.state().nodes.clone()
    }

    fn change(&self, machine: &str, change: impl FnOnce(&mut Node)) -> Result<()> {
        let mut state = self.state();
        let node = state.nodes.get_mut(machine);
        let node = node.with_context(|| format!("Machine {machine} has no Node"))?;
        change(node);
        node.follow(&self.hetzner);
        Ok(())
    }

    /// Locks the state, and updates each Node from its server.
    fn state(&self) -> MutexGuard<'_, State> {
        let mut state = self.state.lock().unwrap_or_else(PoisonError::into_inner);
        state.nodes.values_mut().for_each(|node| node.follow(&self.hetzner));
        state
    }
}
