//! Checks that each host's server is in a Robot account and answers SSH, without logging in.

use std::io::{self, ErrorKind};
use std::net::{IpAddr, SocketAddr};
use std::time::Duration;

use futures::future::join_all;
use futures::{StreamExt, stream};
use ironherd_core::doctor::{HostNeeds, Readiness};
use tokio::io::{AsyncBufReadExt, AsyncReadExt, BufReader};
use tokio::net::TcpStream;
use tokio::time::timeout;

use super::findings::{Check, Finding, Findings, Verdict};
use super::problem::Problem;
use super::robot::{Account, main_address};

/// With two ports per host, this stays below macOS's default limit of 256 open files.
const HOSTS_AT_ONCE: usize = 64;

/// The most bytes to read. An SSH server may send other lines before its version banner.
const MAX_GREETING: u64 = 8 << 10;

pub(super) async fn check(
    hosts: &[HostNeeds],
    accounts: &[Account],
    time_limit: Duration,
    findings: &Findings,
) {
    let check = async |host: &HostNeeds| {
        let listed = listed_address(host, accounts);
        let address = host.address.or(listed.as_ref().ok().copied());
        findings.note(Check::Servers, &host.name, listed.map(drop));
        let targets =
            address.iter().flat_map(|ip| host.ports.iter().map(|port| (*ip, *port).into()));
        let probes =
            join_all(targets.map(async |target| (target, probe(target, time_limit).await)));
        findings.note(Check::SshPorts, &host.name, judge(host, &probes.await));
    };
    stream::iter(hosts).for_each_concurrent(HOSTS_AT_ONCE, check).await;
}

/// Returns the server's address according to Robot. The server is reported missing only if the
/// complete list of every account that could hold it was read.
fn listed_address(host: &HostNeeds, accounts: &[Account]) -> Result<IpAddr, Finding> {
    let listing_of = |cluster: &String| {
        accounts.iter().find(|account| account.clusters.contains(cluster))?.listing.as_ref()
    };
    let listings: Vec<_> = host.clusters.iter().map(listing_of).collect();
    let number = u64::from(host.server);
    match listings.iter().flatten().find_map(|listing| listing.servers.get(&number)) {
        Some(server) => main_address(server).ok_or(Problem::ServerWithoutAddress.into()),
        None if listings.is_empty() => Err(Problem::HostWithoutLogin.into()),
        None if listings.iter().all(|it| it.is_some_and(|listing| listing.is_complete)) => {
            Err(Problem::ServerNotInAccount.because(format_args!("server {number}")))
        }
        None => Err(Problem::NoAccess.into()),
    }
}

/// Connects and waits for the SSH banner, without sending anything.
async fn probe(target: SocketAddr, time_limit: Duration) -> Result<(), Problem> {
    let connected = timeout(time_limit, TcpStream::connect(target)).await;
    let stream =
        connected.map_err(|_| Problem::SshSilent)?.map_err(|error| connect_problem(&error))?;
    let mut lines = BufReader::new(stream.take(MAX_GREETING)).split(b'\n');
    let greeting = async {
        while let Ok(Some(line)) = lines.next_segment().await {
            if line.starts_with(b"SSH-") {
                return true;
            }
        }
        false
    };
    timeout(time_limit, greeting).await.unwrap_or(false).then_some(()).ok_or(Problem::SshNoGreeting)
}

/// Classifies a connection error. Local errors become `SshNoRoute`, which does not blame the
/// server.
fn connect_problem(error: &io::Error) -> Problem {
    match error.kind() {
        ErrorKind::ConnectionRefused | ErrorKind::ConnectionReset => Problem::SshRefused,
        ErrorKind::TimedOut | ErrorKind::HostUnreachable => Problem::SshSilent,
        _ => Problem::SshNoRoute,
    }
}

fn judge(host: &HostNeeds, probes: &[(SocketAddr, Result<(), Problem>)]) -> Verdict {
    if probes.iter().any(|(_, outcome)| outcome.is_ok()) {
        return Ok(());
    }
    let Some(&(target, Err(problem))) = probes.first() else {
        return Err(
            if host.ports.is_empty() { Problem::SshNoPort } else { Problem::SshNoAddress }.into()
        );
    };
    let problem = match host.readiness {
        _ if problem == Problem::SshNoRoute => problem,
        Readiness::Up => problem,
        Readiness::Booting => Problem::SshBooting,
        Readiness::OutOfService => Problem::SshOutOfService,
    };
    Err(problem.because(target))
}

#[cfg(test)]
mod tests {
    use hetzner_robot::server::{Server, ServerNumber};
    use tokio::io::AsyncWriteExt;
    use tokio::net::TcpListener;

    use super::*;
    use crate::doctor::findings::problem;
    use crate::doctor::robot::Listing;

    fn host(clusters: &[&str]) -> HostNeeds {
        HostNeeds {
            name: "rack-1".into(),
            server: 1,
            is_inspected: false,
            doubts_host_keys: false,
            clusters: clusters.iter().map(|it| it.to_string()).collect(),
            address: None,
            ports: vec![22],
            readiness: Readiness::Up,
        }
    }

    #[test]
    fn a_server_is_missing_only_from_lists_that_are_whole() {
        let account = |cluster: &str, listing| Account { clusters: vec![cluster.into()], listing };
        let listing = |server: Option<Server>, is_complete| {
            Some(Listing { servers: server.into_iter().map(|it| (1, it)).collect(), is_complete })
        };
        let (bare, mut ipv6) = (Server::new(ServerNumber(1)), Server::new(ServerNumber(1)));
        ipv6.ipv6_net = "2001:db8::".parse().ok();
        let accounts = [
            account("has", listing(Some(ipv6), true)),
            account("bare", listing(Some(bare), true)),
            account("lacks", listing(None, true)),
            account("partial", listing(None, false)),
            account("down", None),
        ];
        let find = |clusters| listed_address(&host(clusters), &accounts);
        assert_eq!(find(&["down", "has"]), Ok("2001:db8::2".parse().unwrap()));
        assert_eq!(problem(find(&["bare"])), Some(Problem::ServerWithoutAddress));
        assert_eq!(problem(find(&["lacks"])), Some(Problem::ServerNotInAccount));
        assert_eq!(problem(find(&[])), Some(Problem::HostWithoutLogin));
        for doubtful in [&["lacks", "partial"], &["lacks", "down"], &["lacks", "no login"]] {
            assert_eq!(problem(find(doubtful)), Some(Problem::NoAccess));
        }
    }

    #[test]
    fn silence_fails_only_a_server_that_should_be_up() {
        use Problem::*;
        let target = SocketAddr::from(([192, 0, 2, 1], 22));
        let verdict = |readiness, outcomes: &[Result<(), Problem>]| {
            let probes: Vec<_> = outcomes.iter().map(|outcome| (target, *outcome)).collect();
            problem(judge(&HostNeeds { readiness, ..host(&[]) }, &probes))
        };
        assert_eq!(verdict(Readiness::Up, &[Err(SshSilent), Ok(())]), None);
        assert_eq!(verdict(Readiness::Up, &[Err(SshSilent)]), Some(SshSilent));
        assert_eq!(verdict(Readiness::Booting, &[Err(SshRefused)]), Some(SshBooting));
        assert_eq!(verdict(Readiness::OutOfService, &[Err(SshSilent)]), Some(SshOutOfService));
        assert_eq!(verdict(Readiness::OutOfService, &[Err(SshNoRoute)]), Some(SshNoRoute));
        assert_eq!(verdict(Readiness::Up, &[]), Some(SshNoAddress));
        assert_eq!(problem(judge(&HostNeeds { ports: vec![], ..host(&[]) }, &[])), Some(SshNoPort));
        assert_eq!(connect_problem(&ErrorKind::NetworkUnreachable.into()), SshNoRoute);
    }

    #[tokio::test]
    async fn only_a_greeting_passes_and_nothing_is_sent() {
        let (endless, no) = ("x".repeat(2 * MAX_GREETING as usize), Err(Problem::SshNoGreeting));
        for (said, outcome) in [("Hi\r\nSSH-2.0-a\r\n", Ok(())), (&endless, no)] {
            let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
            let server = async {
                let (mut stream, mut heard) = (listener.accept().await.unwrap().0, Vec::new());
                let _ = stream.write_all(said.as_bytes()).await;
                let _ = stream.read_to_end(&mut heard).await;
                heard
            };
            let probe = probe(listener.local_addr().unwrap(), Duration::from_hours(1));
            assert_eq!(tokio::join!(probe, server), (outcome, vec![]));
        }
    }

    #[tokio::test]
    async fn a_port_that_never_greets_is_given_up() {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        assert!(probe(listener.local_addr().unwrap(), Duration::from_millis(20)).await.is_err());
    }
}
