//! Reports a firewall in Robot that would shut out SSH or the vSwitch. It is never changed, and
//! stops nothing: the operator does not know its own public address, so it can only estimate.

use ipnet::Ipv4Net;

use super::HostDraft;
use crate::prelude::*;
use crate::rules::addresses;
use crate::rules::robot::Account;

/// Checks the firewall, unless that was done since the host's last inspection or release began.
pub(super) fn check_once(host: &mut HostDraft<'_>, cluster: WorkloadCluster<'_>) -> Flow {
    match host.before.condition(ROBOT_FIREWALL_OPEN) {
        Some(_) if host.object.condition(ROBOT_FIREWALL_OPEN).is_some() => Ok(()),
        _ => check(host, cluster),
    }
}

/// Checks a firewall that was reported again from time to time, until it is corrected.
pub(super) fn check_again(host: &mut HostDraft<'_>, cluster: WorkloadCluster<'_>) -> Flow {
    if host.object.false_condition(ROBOT_FIREWALL_OPEN).is_some() {
        check(host, cluster)?;
    }
    if host.object.false_condition(ROBOT_FIREWALL_OPEN).is_some() {
        host.requeue_at(next_multiple(host.now, host.settings.sync_period.saturating_mul(30)));
    }
    Ok(())
}

fn check(host: &mut HostDraft<'_>, cluster: WorkloadCluster<'_>) -> Flow {
    let spec = cluster.hetzner.spec.v_switch.as_ref();
    let Some(range) = spec.and_then(|it| addresses::vswitch_range(it).ok()) else { return Ok(()) };
    let read = Account::of(host, cluster).and_then(|account| {
        account.call::<Option<RobotFirewall>>(host, RobotCall::GetFirewall(host.server()))
    });
    let firewall = match catch(read)? {
        Ok(firewall) => firewall,
        Err(_) if host.object.condition(ROBOT_FIREWALL_OPEN).is_some() => return Ok(()),
        Err(why) => {
            host.set(ROBOT_FIREWALL_OPEN, "Unknown", &why);
            return Ok(());
        }
    };
    let status = cluster.hetzner.status().v_switch.as_ref();
    let network = status.and_then(|it| it.network_cidr_block.as_ref()?.parse().ok());
    let (peers, port) = (network.unwrap_or(range), host.settings.rescue_ssh_port);
    let missing = firewall.map(|it| missing_rules(&it, range, peers, port)).unwrap_or_default();
    if missing.is_empty() {
        host.set_true(ROBOT_FIREWALL_OPEN);
    } else {
        let message = format!("The firewall in Robot must accept {}.", missing.join(", and "));
        host.set_false_and_warn(
            ROBOT_FIREWALL_OPEN,
            NotReady::new(reason::BLOCKED_BY_FIREWALL, message),
        );
    }
    Ok(())
}

/// What the firewall drops of the traffic between the vSwitch's `range` and its `peers`, and of SSH.
fn missing_rules(
    firewall: &RobotFirewall,
    range: Ipv4Net,
    peers: Ipv4Net,
    port: u16,
) -> Vec<String> {
    let RobotFirewall { input, output } = firewall;
    let checks = [
        (admits_ssh(input, port), format!("incoming TCP to port {port} from the operator")),
        (admits_all(input, peers, range), format!("all incoming traffic from {peers}")),
        (
            output.is_empty() || admits_all(output, range, peers),
            format!("all outgoing traffic to {peers}"),
        ),
    ];
    checks.into_iter().filter(|(is_open, _)| !is_open).map(|(_, rule)| rule).collect()
}

/// Whether a rule accepts everything from `source` to `destination`, before one drops some of it.
fn admits_all(rules: &[RobotRule], source: Ipv4Net, destination: Ipv4Net) -> bool {
    let sides = |rule: &RobotRule| [(rule.source, source), (rule.destination, destination)];
    let accepts_all = |rule: &RobotRule| {
        let has_ports = rule.ports.is_some() || rule.source_ports.is_some();
        let is_narrow = has_ports || rule.protocol.is_some() || rule.tcp_flags.is_some();
        !is_narrow && sides(rule).iter().all(|(it, ours)| it.is_none_or(|it| it.contains(ours)))
    };
    let drops_some = |rule: &RobotRule| {
        let overlaps = |it: Ipv4Net, ours: &Ipv4Net| it.contains(ours) || ours.contains(&it);
        sides(rule).iter().all(|(it, ours)| it.is_none_or(|it| overlaps(it, ours)))
    };
    let deciding =
        rules.iter().find(|it| if it.accepts { accepts_all(it) } else { drops_some(it) });
    deciding.is_some_and(|rule| rule.accepts)
}

/// Whether some public address may open a connection to the port.
fn admits_ssh(rules: &[RobotRule], port: u16) -> bool {
    let is_public = |net: Option<Ipv4Net>| net.is_none_or(|it| !it.addr().is_private());
    let matches = |rule: &&RobotRule| {
        let opens = |flags: &str| flags.split('|').any(|it| it.trim() == "syn");
        rule.protocol.as_deref().is_none_or(|it| it == "tcp")
            && rule.ports.as_ref().is_none_or(|it| it.contains(&port))
            && rule.source_ports.as_ref().is_none_or(|it| *it.end() >= 1024)
            && rule.tcp_flags.as_deref().is_none_or(opens)
            && is_public(rule.source)
            && is_public(rule.destination)
    };
    let is_anyone = |rule: &RobotRule| rule.source.is_none_or(|it| it.prefix_len() == 0);
    rules.iter().filter(matches).find(|it| it.accepts || is_anyone(it)).is_some_and(|it| it.accepts)
}
