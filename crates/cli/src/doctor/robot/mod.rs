//! Checks the Robot logins, and a few sample replies from each account.

mod ledger;
mod logins;
mod replies;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::net::{IpAddr, Ipv6Addr};

use hetzner_robot::sample::Sample;
use hetzner_robot::server::{Server, ServerNumber};
use hetzner_robot::{Client, Error, Robot};
use ironherd_core::doctor::{HostNeeds, Needs};
use serde_json::Value;

pub(super) use self::ledger::Ledger;
use super::findings::{Check, Findings};
use super::problem::Problem;
use crate::robot::login_from_environment;

/// How many servers per account are queried for their last rescue boot.
const RECORDS_TRIED: usize = 3;

pub(super) struct Account {
    /// The clusters that use this account.
    pub(super) clusters: Vec<String>,
    pub(super) listing: Option<Listing>,
}

pub(super) struct Listing {
    pub(super) servers: BTreeMap<u64, Server>,
    /// Whether every entry could be read.
    pub(super) is_complete: bool,
}

/// Checks the logins one at a time, so that no request is in flight when a login fails.
///
/// `robot` must be a fresh client: any failed login that it remembers stops all attempts.
pub(super) async fn check(
    robot: &Robot,
    ledger: &Ledger,
    needs: &Needs,
    findings: &Findings,
) -> Vec<Account> {
    let mut accounts = Vec::new();
    let own = login_from_environment();
    for login in logins::gather(&needs.clusters, own, |it| ledger.state(it), findings) {
        let subject = login.sources.join(", ");
        let mut visit =
            AccountProbe { robot, client: robot.client(login.credentials), replies: Vec::new() };
        let mut listing = None;
        let verdict = match login.state.admit(robot.memory(&[]).last_failed_login().is_some()) {
            Ok(()) => {
                listing = visit.take_samples(&needs.hosts).await;
                replies::login_verdict(&visit.replies)
            }
            Err(finding) => Err(finding),
        };
        match verdict {
            Ok(()) => replies::judge(&visit.replies)
                .for_each(|gaps| findings.note_all(Check::RobotReplies, &subject, gaps)),
            Err(_) => findings.note(Check::RobotReplies, &subject, Err(Problem::NoAccess.into())),
        }
        findings.note(Check::RobotLogins, subject, verdict);
        accounts.push(Account { clusters: login.clusters, listing });
    }
    if let Some(why) = ledger.read_error.as_ref().filter(|_| !accounts.is_empty()) {
        findings.note(Check::RobotLogins, "", Err(Problem::LedgerUnread.because(why)));
    }
    accounts
}

type Reply = (Sample, Result<Value, Error>);

/// The requests made with one login, seven at most, and their replies.
struct AccountProbe<'a> {
    robot: &'a Robot,
    client: Client,
    replies: Vec<Reply>,
}

impl AccountProbe<'_> {
    async fn take_samples(&mut self, hosts: &[HostNeeds]) -> Option<Listing> {
        let listing = self.read(Sample::Servers).await.and_then(replies::listing);
        self.read(Sample::Keys).await;
        let servers = listing.as_ref().map(|it| best_samples(it, hosts)).unwrap_or_default();
        if let Some(&first) = servers.first() {
            self.read(Sample::Reset(first)).await;
            self.read(Sample::Rescue(first)).await;
        }
        for server in servers {
            if self.read(Sample::LastRescue(server)).await.is_some_and(replies::has_booted) {
                break;
            }
        }
        listing
    }

    /// Sends one request, unless a login has failed or Robot was unreachable.
    async fn read(&mut self, sample: Sample) -> Option<&Value> {
        let is_lost = |(_, reply): &Reply| matches!(reply, Err(Error::Transport(_)));
        if self.robot.memory(&[]).last_failed_login().is_some() || self.replies.iter().any(is_lost)
        {
            return None;
        }
        self.replies.push((sample, self.client.sample(sample).await));
        self.replies.last()?.1.as_ref().ok()
    }
}

/// Picks the servers to sample: first hosts whose recorded host keys are unreadable, then inspected
/// hosts. Servers without an address are skipped, as they cannot have booted the rescue system.
fn best_samples(listing: &Listing, hosts: &[HostNeeds]) -> Vec<ServerNumber> {
    let rank = |host: &HostNeeds| (host.server.into(), (host.doubts_host_keys, host.is_inspected));
    let ranks: BTreeMap<u64, (bool, bool)> = hosts.iter().map(rank).collect();
    let reachable = listing.servers.values().filter(|server| main_address(server).is_some());
    let mut numbers: Vec<_> = reachable.map(|server| server.number).collect();
    numbers.sort_by_key(|number| Reverse(ranks.get(&number.0).copied()));
    numbers.truncate(RECORDS_TRIED);
    numbers
}

/// The server's IPv4 address, or else `::2` in its IPv6 network, which is what Hetzner assigns.
pub(super) fn main_address(server: &Server) -> Option<IpAddr> {
    let ipv6 = server.ipv6_net.map(|network| Ipv6Addr::from_bits(network.to_bits() | 2));
    server.ipv4.map(IpAddr::V4).or(ipv6.map(IpAddr::V6))
}
