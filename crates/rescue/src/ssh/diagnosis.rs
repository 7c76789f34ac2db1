//! Classifies a failed login from ssh's log, because ssh exits with 255 for every error.
//!
//! A server that seems dead gets reset, so an error counts as local unless it is known to come from
//! the server.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket};
use std::process::ExitStatus;

use ironherd_api::remote::RemoteError;

use crate::answer::one_line;

const SSH_ERROR: i32 = 255;

/// Log messages that mean this machine cannot even try to connect.
const LOCAL_ERRORS: [&str; 6] = [
    "Cannot assign requested address",
    "Address family not supported",
    "Operation not permitted",
    "Too many open files",
    "No buffer space available",
    "Cannot allocate memory",
];

/// Log messages that mean the connection was never established, or was lost.
const NETWORK_ERRORS: [&str; 7] = [
    "connect to host",
    "Connection ",
    "kex_exchange_identification",
    "banner exchange",
    "Broken pipe",
    "not responding",
    "Received disconnect",
];

/// Log messages that mean the server responds, but the SSH handshake fails.
const HANDSHAKE_ERRORS: [&str; 4] =
    ["Unable to negotiate", "Protocol major versions", "Bad packet length", "Corrupted MAC"];

/// Whether the routing table has a route to `address`. Sends no packet.
pub(super) fn has_route_to(address: SocketAddr) -> bool {
    let any: IpAddr = match address {
        SocketAddr::V4(_) => Ipv4Addr::UNSPECIFIED.into(),
        SocketAddr::V6(_) => Ipv6Addr::UNSPECIFIED.into(),
    };
    UdpSocket::bind((any, 0)).and_then(|socket| socket.connect(address)).is_ok()
}

/// The error for a failed login. `status` is `None` if ssh was still running at the timeout.
pub(super) fn of_login(
    status: Option<ExitStatus>,
    log: &str,
    has_route: impl FnOnce() -> bool,
) -> RemoteError {
    tracing::debug!(log = one_line(log), "ssh has not logged in");
    let has_line = |start| log.lines().any(|line| line.starts_with(start));
    let has_any = |signs: &[&str]| signs.iter().any(|sign| log.contains(sign));
    let failure = || format!("ssh cannot log in: {}", one_line(log));
    if let Some(status) = status.filter(|status| status.code() != Some(SSH_ERROR)) {
        RemoteError::Local(one_line(&format!("ssh has ended with {status}\n{log}")))
    } else if has_line("Host key verification failed") {
        RemoteError::HostKeyChanged
    } else if has_line("Load key") {
        RemoteError::Local("ssh cannot read the private key".into())
    } else if log.contains(": Permission denied (") {
        RemoteError::Denied
    } else if has_any(&LOCAL_ERRORS) || log.contains("Network is unreachable") && !has_route() {
        RemoteError::Local(failure())
    } else if log.trim().is_empty() || has_any(&NETWORK_ERRORS) {
        RemoteError::Unreachable
    } else if has_any(&HANDSHAKE_ERRORS) {
        RemoteError::Failed(failure())
    } else {
        RemoteError::Local(failure())
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::process::ExitStatusExt;

    use super::*;

    fn diagnose(log: &str) -> RemoteError {
        of_login(Some(ExitStatus::from_raw(SSH_ERROR << 8)), log, || false)
    }

    #[test]
    fn a_network_error_is_distinguished_from_a_refused_login() {
        for log in [
            "ssh: connect to host 203.0.113.1 port 22: No route to host",
            "ssh: connect to host 203.0.113.1 port 22: Permission denied",
            "Connection timed out during banner exchange",
            "Connection closed by 203.0.113.1 port 22",
            "Timeout, server 203.0.113.1 not responding.",
        ] {
            assert_eq!(diagnose(log), RemoteError::Unreachable, "{log}");
        }
        assert_eq!(of_login(None, "", || true), RemoteError::Unreachable);
        let from_a_router = "ssh: connect to host 127.0.0.1 port 22: Network is unreachable";
        let has_route = || has_route_to(([127, 0, 0, 1], 22).into());
        assert_eq!(of_login(None, from_a_router, has_route), RemoteError::Unreachable);
        let refusal = "root@203.0.113.1: Permission denied (publickey,password).\r\n";
        assert_eq!(diagnose(refusal), RemoteError::Denied);
        let odd = diagnose("Unable to negotiate with 203.0.113.1 port 22: no matching cipher");
        assert!(matches!(odd, RemoteError::Failed(_)), "{odd:?}");
    }

    #[test]
    fn a_broken_client_is_not_a_dead_server() {
        for log in [
            "No user exists for uid 65532",
            "unix_listener: cannot bind to path socket.x: No space left on device",
            "ssh: connect to host 2001:db8::2 port 22: Network is unreachable",
            "ssh: connect to host 203.0.113.1 port 22: Cannot assign requested address",
            "Something that a later OpenSSH says",
        ] {
            assert_eq!(diagnose(log), RemoteError::Local(format!("ssh cannot log in: {log}")));
        }
        let (killed, not_found) = (ExitStatus::from_raw(9), ExitStatus::from_raw(127 << 8));
        for status in [killed, not_found] {
            assert!(
                matches!(of_login(Some(status), "", || true), RemoteError::Local(_)),
                "{status}"
            );
        }
    }
}
