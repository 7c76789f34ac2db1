//! Effects on vSwitches and on the servers' firewalls.

use std::collections::HashMap;
use std::net::Ipv4Addr;
use std::ops::RangeInclusive;
use std::sync::Mutex;
use std::time::Duration;

use hetzner_robot::firewall::{Action, FirewallApi, FirewallStatus, IpVersion, Rule};
use hetzner_robot::server::ServerNumber;
use hetzner_robot::vswitch::{MemberStatus, VSwitchApi, VSwitchDetails, VSwitchId};
use hetzner_robot::{Error, ErrorCode};
use ipnet::Ipv4Net;
use ironherd_core::Settings;
use ironherd_core::effect::{
    Fault, Membership, Outcome, Reply, RobotFirewall, RobotLogin, RobotRule, VSwitch,
};
use ironherd_effects::fault;
use tokio::time::Instant;

use super::number;
use crate::lock::lock;

/// The vSwitches that were read lately. Every change to a host wakes its cluster, which would
/// otherwise use up the quota.
#[derive(Default)]
pub(super) struct VSwitches {
    /// How old a reply may be while a change is due, and otherwise.
    max_ages: [Duration; 2],
    read: Mutex<HashMap<(RobotLogin, u32), Cached>>,
}

/// When a vSwitch was read, and what Robot has answered.
type Cached = (Instant, Option<VSwitch>);

impl VSwitches {
    pub(super) fn new(settings: &Settings) -> Self {
        let ages = [settings.cloud_list_age(), settings.sync_period.saturating_mul(4)];
        Self { max_ages: ages.map(|age| age.unsigned_abs()), read: Mutex::default() }
    }

    pub(super) async fn get(
        &self,
        api: &impl VSwitchApi,
        login: &RobotLogin,
        id: u32,
        is_settled: bool,
    ) -> Outcome {
        let (key, now, [short, long]) = ((login.clone(), id), Instant::now(), self.max_ages);
        lock(&self.read).retain(|_, (time, _)| now < *time + long);
        if let Some((time, cached)) = lock(&self.read).get(&key)
            && (is_settled || now < *time + short)
        {
            return Ok(Reply::VSwitch(cached.clone()));
        }
        let found = match api.get_vswitch(VSwitchId(id.into())).await {
            Ok(details) => Some(vswitch(details)?),
            Err(Error::NotFound(_)) => None,
            Err(error) => return Err(fault(&error)),
        };
        lock(&self.read).insert(key, (now, found.clone()));
        Ok(Reply::VSwitch(found))
    }

    pub(super) async fn join(&self, api: &impl VSwitchApi, id: u32, servers: &[u32]) -> Outcome {
        self.changed(id, api.add_vswitch_servers(VSwitchId(id.into()), &numbers(servers)).await)
    }

    pub(super) async fn leave(&self, api: &impl VSwitchApi, id: u32, servers: &[u32]) -> Outcome {
        self.changed(id, api.remove_vswitch_servers(VSwitchId(id.into()), &numbers(servers)).await)
    }

    fn changed(&self, id: u32, result: Result<(), Error>) -> Outcome {
        lock(&self.read).retain(|(_, other), _| *other != id);
        result.map(|()| Reply::Done).map_err(|error| match error.code() {
            Some(ErrorCode::VSwitchInProcess) => Fault::Conflict,
            _ => fault(&error),
        })
    }
}

fn numbers(servers: &[u32]) -> Vec<ServerNumber> {
    servers.iter().copied().map(number).collect()
}

fn vswitch(found: VSwitchDetails) -> Result<VSwitch, Fault> {
    let vlan = found.vswitch.vlan;
    let vlan = vlan.ok_or_else(|| Fault::Unavailable("the vSwitch has no VLAN ID".into()))?;
    let members = found.servers.iter().filter_map(|member| {
        let state = match member.status {
            Some(MemberStatus::Ready) => Membership::Ready,
            Some(MemberStatus::Failed) => Membership::Failed,
            _ => Membership::InProcess,
        };
        Some((member.number.0.try_into().ok()?, state))
    });
    let mut vswitch = VSwitch::new(vlan, members.collect());
    vswitch.is_cancelled = found.vswitch.cancelled;
    Ok(vswitch)
}

pub(super) async fn firewall(api: &impl FirewallApi, server: u32) -> Outcome {
    let found = match api.get_firewall(number(server)).await {
        Ok(found) => Some(found).filter(|it| it.status != Some(FirewallStatus::Disabled)),
        Err(error) => match error.code() {
            Some(ErrorCode::FirewallNotAvailable | ErrorCode::FirewallPortNotFound) => None,
            _ => return Err(fault(&error)),
        },
    };
    let for_ipv4 = |rules: Vec<Rule>| {
        rules.into_iter().filter(|it| it.ip_version != Some(IpVersion::V6)).map(rule).collect()
    };
    let rules = found.map(|it| it.rules);
    Ok(Reply::RobotFirewall(
        rules.map(|it| RobotFirewall::new(for_ipv4(it.input), for_ipv4(it.output))),
    ))
}

fn rule(found: Rule) -> RobotRule {
    let mut rule = RobotRule::default();
    rule.accepts = found.action == Action::Accept;
    rule.protocol = found.protocol.map(|it| it.to_string());
    (rule.source, rule.destination) = (network(found.src_ip), network(found.dst_ip));
    (rule.source_ports, rule.ports) = (ports(found.src_port), ports(found.dst_port));
    rule.tcp_flags = found.tcp_flags;
    rule
}

fn network(text: Option<String>) -> Option<Ipv4Net> {
    let text = text?;
    text.parse().or_else(|_| text.parse::<Ipv4Addr>().map(Ipv4Net::from)).ok()
}

/// A list such as `80,443` is read as the range that covers it.
fn ports(text: Option<String>) -> Option<RangeInclusive<u16>> {
    let text = text?;
    let numbers = text.split(['-', ',']).filter_map(|it| it.trim().parse().ok());
    Some(numbers.clone().min()?..=numbers.max()?)
}

#[cfg(test)]
mod tests {
    use hetzner_robot::vswitch::MockVSwitchApi;
    use ironherd_api::Redacted;

    use super::*;

    /// How many requests an hour of reads costs, at one read every two seconds.
    async fn requests(is_settled: bool, changes: bool) -> usize {
        let (sender, sent) = std::sync::mpsc::channel();
        let mut api = MockVSwitchApi::new();
        api.expect_get_vswitch().returning(move |id| {
            sender.send(()).unwrap();
            let mut found = hetzner_robot::vswitch::VSwitch::new(id);
            found.vlan = Some(4000);
            Ok(found.into())
        });
        api.expect_add_vswitch_servers().returning(|_, _| Ok(()));
        let login = RobotLogin::new(Redacted::default(), Redacted::default());
        let vswitches = VSwitches::new(&Settings::default());
        for round in 0..1800 {
            vswitches.get(&api, &login, 1, is_settled).await.unwrap();
            if changes && round == 0 {
                vswitches.join(&api, 1, &[1]).await.unwrap();
            }
            tokio::time::advance(Duration::from_secs(2)).await;
        }
        sent.try_iter().count()
    }

    #[tokio::test(start_paused = true)]
    async fn a_vswitch_is_read_within_the_quota_seldom_if_it_is_settled_and_again_after_a_change() {
        assert_eq!(requests(false, false).await, 450);
        assert_eq!([requests(true, false).await, requests(true, true).await], [15, 16]);
    }
}
