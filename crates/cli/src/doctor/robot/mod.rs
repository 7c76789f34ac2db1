//! The Robot logins, and a few replies of each account.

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

/// How many servers of an account are asked for a record of a rescue boot.
const RECORDS_TRIED: usize = 3;

pub(super) struct Account {
    /// The clusters that use it.
    pub(super) clusters: Vec<String>,
    pub(super) listing: Option<Listing>,
}

pub(super) struct Listing {
    pub(super) servers: BTreeMap<u64, Server>,
    /// Whether every entry could be read.
    pub(super) is_whole: bool,
}

/// One login after the other, so that none is under way when another fails.
///
/// `robot` must remember nothing from before this run.
pub(super) async fn check(
    robot: &Robot,
    ledger: &Ledger,
    needs: &Needs,
    findings: &Findings,
) -> Vec<Account> {
    let mut accounts = Vec::new();
    let own = login_from_environment();
    for login in logins::gather(&needs.clusters, own, |it| ledger.standing(it), findings) {
        let subject = login.sources.join(", ");
        let mut visit =
            Visit { robot, client: robot.client(login.credentials), replies: Vec::new() };
        let mut listing = None;
        let verdict = match login.standing.admit(robot.memory(&[]).last_failed_login().is_some()) {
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
    if let Some(why) = ledger.trouble.as_ref().filter(|_| !accounts.is_empty()) {
        findings.note(Check::RobotLogins, "", Err(Problem::LedgerUnread.because(why)));
    }
    accounts
}

type Reply = (Sample, Result<Value, Error>);

/// The requests with one login: seven at most.
struct Visit<'a> {
    robot: &'a Robot,
    client: Client,
    replies: Vec<Reply>,
}

impl Visit<'_> {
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

    /// Sends nothing once a login has failed, or Robot has proved to be out of reach.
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

/// A host that is stuck on its record goes first, then one that has been in the rescue system. A
/// server without an address cannot have been.
fn best_samples(listing: &Listing, hosts: &[HostNeeds]) -> Vec<ServerNumber> {
    let rank = |host: &HostNeeds| (host.server.into(), (host.doubts_host_keys, host.is_inspected));
    let ranks: BTreeMap<u64, (bool, bool)> = hosts.iter().map(rank).collect();
    let reachable = listing.servers.values().filter(|server| main_address(server).is_some());
    let mut numbers: Vec<_> = reachable.map(|server| server.number).collect();
    numbers.sort_by_key(|number| Reverse(ranks.get(&number.0).copied()));
    numbers.truncate(RECORDS_TRIED);
    numbers
}

/// Hetzner gives a server the address `::2` of its IPv6 network.
pub(super) fn main_address(server: &Server) -> Option<IpAddr> {
    let ipv6 = server.ipv6_net.map(|network| Ipv6Addr::from_bits(network.to_bits() | 2));
    server.ipv4.map(IpAddr::V4).or(ipv6.map(IpAddr::V6))
}
