//! Reads the host state diagram in `docs/hosts.md`, to compare it with the simulated transitions.

use std::collections::BTreeSet;

use crate::prelude::*;

const MANUAL: &str = include_str!("../../../../../docs/hosts.md");
/// The diagram's start node, which stands for a host with no state yet.
const START: &str = "[*]";

pub(super) type Edge = (String, String);

pub(super) fn drawn() -> BTreeSet<Edge> {
    let (_, diagram) = MANUAL.split_once("stateDiagram-v2").unwrap();
    let lines = diagram.lines().take_while(|line| !line.starts_with("```"));
    let arrows = lines.filter_map(|line| line.split(':').next()?.split_once("-->"));
    let name = |node: &str| node.trim().replace('_', "-");
    arrows.map(|(from, to)| (name(from), name(to))).collect()
}

/// The diagram's edge for a transition. `None` if a host resumes after losing its status, which can
/// lead to any state and is not drawn.
pub(super) fn edge(states: &[Option<State>; 2]) -> Option<Edge> {
    let [from, to] = states.map(|state| state.map_or(START.into(), |state| state.to_string()));
    (states[0].is_some() || states[1] == Some(State::Inspecting)).then_some((from, to))
}
