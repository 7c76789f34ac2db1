//! Hetzner Cloud actions, the asynchronous part of an API call. Only the slow ones (server
//! creation, deletion and power changes) and those that a test makes fail are modelled.

use ironherd_core::effect::project::Action;
use ironherd_core::effect::{
    BalancerChange, Blueprint, CloudCall, Family, Outcome, Power, Reply, Unfinished,
};
use jiff::Timestamp;

use super::project::TOKEN;
use super::{World, seconds};

pub(crate) const ACTION_ERROR: &str = "action_failed: the gremlins have struck";

/// A started action. Its ID is its index in `Project::actions`.
#[derive(Clone)]
pub(super) struct Record {
    command: &'static str,
    server: Option<u64>,
    started: Timestamp,
    fails: bool,
}

impl Record {
    fn at(&self, now: Timestamp) -> Action {
        let outcome = if self.fails { Err(ACTION_ERROR.into()) } else { Ok(()) };
        let has_ended = self.started + seconds(10) <= now;
        Action::new(self.command.into(), Some(self.started), has_ended.then_some(outcome))
    }
}

/// Hetzner's names for the actions that a call starts.
fn commands(call: &CloudCall) -> &'static [&'static str] {
    match call {
        CloudCall::CreateServer(_) => &["create_server", "start_server", "attach_to_network"],
        CloudCall::Create(new) if matches!(new.blueprint, Blueprint::Balancer { .. }) => {
            &["create_load_balancer"]
        }
        CloudCall::Delete(Family::Server, _) => &["delete_server"],
        CloudCall::Delete(Family::Balancer, _) => &["delete_load_balancer"],
        CloudCall::Power(_, Power::On) => &["start_server"],
        CloudCall::Power(_, Power::Reboot) => &["reboot_server"],
        CloudCall::Power(_, Power::Reset) => &["reset_server"],
        CloudCall::EnableRescue(..) => &["enable_rescue"],
        CloudCall::JoinNetwork(..) => &["attach_to_network"],
        CloudCall::AddSubnet(..) => &["add_subnet"],
        CloudCall::ChangeBalancer(_, BalancerChange::AddService(_)) => &["add_service"],
        _ => &[],
    }
}

impl World {
    pub(super) fn call_cloud(&mut self, token: &str, call: &CloudCall) -> Outcome {
        let (actions, now) = (&self.project.actions, self.now);
        match call {
            _ if token != TOKEN => return self.apply_to_project(token, call),
            CloudCall::GetAction(id) => {
                return Ok(Reply::Action(actions.get(*id as usize).map(|it| it.at(now))));
            }
            CloudCall::LatestActions(server) => {
                let own = actions.iter().rev().filter(|it| it.server == Some(*server));
                return Ok(Reply::Actions(own.map(|it| it.at(now)).collect()));
            }
            _ => {}
        }
        let failing_command =
            commands(call).iter().find(|it| self.project.failing_commands.contains(it)).copied();
        let reply = match failing_command {
            None => self.apply_to_project(token, call)?,
            Some(command) => self.apply_in_part(call, command)?,
        };
        let server = if let CloudCall::Power(id, _) = call { Some(*id) } else { None };
        // The operator waits for all other actions within the call, so they count as done.
        let is_slow = matches!(
            call,
            CloudCall::CreateServer(_)
                | CloudCall::Power(..)
                | CloudCall::Delete(Family::Server, _)
        );
        let ids = commands(call).iter().filter(|_| is_slow || failing_command.is_some()).map(
            |&command| {
                let fails = failing_command == Some(command);
                self.project.actions.push(Record { command, server, started: now, fails });
                self.project.actions.len() as u64 - 1
            },
        );
        Ok(match Vec::from_iter(ids) {
            none if none.is_empty() => reply,
            ids => Reply::Unfinished(Unfinished::new(reply.into(), ids)),
        })
    }

    /// Applies the part of `call` that still takes effect when the action `command` fails.
    fn apply_in_part(&mut self, call: &CloudCall, command: &str) -> Outcome {
        let CloudCall::CreateServer(order) = call else {
            let creates = matches!(call, CloudCall::Create(_));
            return if creates { self.apply_to_project(TOKEN, call) } else { Ok(Reply::Done) };
        };
        let mut order = order.clone();
        order.network.take_if(|_| command == "attach_to_network");
        let reply = self.apply_to_project(TOKEN, &CloudCall::CreateServer(order))?;
        if let Some(mut newest) = self.project.transitions.last_entry() {
            match command {
                "create_server" => newest.get_mut().1 = "gone",
                "start_server" => newest.get_mut().1 = "off",
                _ => {}
            }
        }
        Ok(reply)
    }
}
