//! One login, held by an `ssh` process that this value owns.
//!
//! openssh's builder sends its master process to the background, where a cancelled call cannot end
//! it. So the master is started here as a child, and openssh attaches to its socket.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use ironherd_api::remote::{Login, PublicKey, RemoteError, Word};
use openssh::Session;
use tempfile::TempDir;
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use super::command;
use crate::answer::{Answer, one_line};
use crate::script::Script;

/// Covers a server that stalls after its banner, which `ConnectTimeout` does not.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(30);
const LOGIN_POLL: Duration = Duration::from_millis(10);

const FOLDER_PREFIX: &str = "ironherd-ssh-";

// Files in the connection's folder. ssh gets them as relative paths, because it would expand a `%`
// or split at a space in the folder's name.
const KEY: &str = "key";
const KNOWN_HOSTS: &str = "known_hosts";
const SOCKET: &str = "socket";
const LOG: &str = "log";

/// The server's name in [`KNOWN_HOSTS`], whatever its address and port.
const ALIAS: &str = "server";

const OPTIONS: [&str; 12] = [
    "BatchMode=yes",
    "PreferredAuthentications=publickey",
    "IdentitiesOnly=yes",
    "IdentityAgent=none",
    "GlobalKnownHostsFile=/dev/null",
    "CheckHostIP=no",
    "HashKnownHosts=no",
    "UpdateHostKeys=no",
    "ConnectTimeout=10",
    "ServerAliveInterval=5",
    "ServerAliveCountMax=3",
    // Keeps the server's banner out of the log.
    "LogLevel=ERROR",
];

/// How ssh's log speaks of a connection that was never made, or was lost.
const NETWORK_TROUBLE: [&str; 7] = [
    "connect to host",
    "Connection ",
    "kex_exchange_identification",
    "banner exchange",
    "Broken pipe",
    "not responding",
    "Received disconnect",
];

/// Which host key to accept.
#[derive(Clone, Copy)]
pub(super) enum HostKey<'a> {
    Any,
    Only(&'a PublicKey),
}

/// Dropping it kills the process, then removes the folder.
pub(super) struct Connection {
    master: Child,
    folder: TempDir,
    /// Shows that the folder is in use, and ends with the process.
    _lock: File,
}

impl Connection {
    pub(super) async fn open(login: &Login, host_key: HostKey<'_>) -> Result<Self, RemoteError> {
        let (folder, _lock) = prepare(login, host_key).map_err(local("write temporary files"))?;
        let master = spawn(login, host_key, folder.path()).map_err(local("start ssh"))?;
        let mut connection = Self { master, folder, _lock };
        timeout(LOGIN_TIMEOUT, connection.logged_in())
            .await
            .or(Err(RemoteError::Unreachable))??;
        fs::remove_file(connection.folder.path().join(KEY)).map_err(local("remove the key"))?;
        Ok(connection)
    }

    /// The key that the server presented.
    pub(super) fn host_key(&self) -> Result<PublicKey, RemoteError> {
        let line = self.read(KNOWN_HOSTS).map_err(local("read the host key"))?;
        (line.strip_prefix(ALIAS).and_then(|key| key.parse().ok()))
            .ok_or_else(|| RemoteError::Failed("ssh has not recorded the host key".into()))
    }

    pub(super) async fn run(
        &self,
        script: &Script,
        arguments: &[&Word],
        input: &[u8],
    ) -> Result<Answer, RemoteError> {
        let session = Session::resume_mux(self.folder.path().join(SOCKET).into(), None);
        command::run(&session, script, arguments, input).await
    }

    /// ssh makes its socket once it has logged in, and exits if it cannot.
    async fn logged_in(&mut self) -> Result<(), RemoteError> {
        while !self.folder.path().join(SOCKET).exists() {
            if self.master.try_wait().map_err(local("wait for ssh"))?.is_some() {
                let log = self.read(LOG).map_err(local("read ssh's log"))?;
                tracing::debug!(log = one_line(&log), "ssh has not logged in");
                return Err(diagnose(&log));
            }
            sleep(LOGIN_POLL).await;
        }
        Ok(())
    }

    fn read(&self, name: &str) -> io::Result<String> {
        Ok(String::from_utf8_lossy(&fs::read(self.folder.path().join(name))?).into())
    }
}

fn prepare(login: &Login, host_key: HostKey<'_>) -> io::Result<(TempDir, File)> {
    let folder = tempfile::Builder::new()
        .prefix(FOLDER_PREFIX)
        .permissions(Permissions::from_mode(0o700))
        .tempdir()?;
    let lock = File::open(&folder)?;
    lock.lock()?;
    // ssh reads no key that is indented, has carriage returns or lacks its last newline.
    let mut key = create(folder.path(), KEY)?;
    for line in login.private_key.expose().trim_start_matches('\u{feff}').trim().lines() {
        writeln!(key, "{}", line.trim())?;
    }
    let mut known_hosts = create(folder.path(), KNOWN_HOSTS)?;
    if let HostKey::Only(pinned) = host_key {
        writeln!(known_hosts, "{ALIAS} {pinned}")?;
    }
    Ok((folder, lock))
}

pub(super) fn remove_abandoned() -> io::Result<()> {
    let mut outcome = Ok(());
    for entry in fs::read_dir(tempfile::env::temp_dir())? {
        let path = entry?.path();
        let name = path.file_name().and_then(|name| name.to_str());
        // Those of other users cannot be opened.
        if name.is_some_and(|name| name.starts_with(FOLDER_PREFIX))
            // An empty one may be about to be locked.
            && path.read_dir().is_ok_and(|mut files| files.next().is_some())
            && File::open(&path).is_ok_and(|folder| folder.try_lock().is_ok())
        {
            outcome = outcome.and(fs::remove_dir_all(path));
        }
    }
    outcome
}

fn create(folder: &Path, name: &str) -> io::Result<File> {
    File::options().write(true).create_new(true).mode(0o600).open(folder.join(name))
}

fn spawn(login: &Login, host_key: HostKey<'_>, folder: &Path) -> io::Result<Child> {
    let checking = match host_key {
        HostKey::Any => "accept-new",
        HostKey::Only(_) => "yes",
    };
    Command::new("ssh")
        .args(["-F", "none", "-N", "-M", "-S", SOCKET, "-i", KEY, "-l", "root"])
        .args(OPTIONS.map(|option| format!("-o{option}")))
        .arg(format!("-oStrictHostKeyChecking={checking}"))
        .arg(format!("-oUserKnownHostsFile={KNOWN_HOSTS}"))
        .arg(format!("-oHostKeyAlias={ALIAS}"))
        .arg(format!("-p{}", login.address.port()))
        .arg(login.address.ip().to_string())
        .current_dir(folder)
        .stdin(Stdio::null())
        .stdout(Stdio::null())
        .stderr(create(folder, LOG)?)
        .kill_on_drop(true)
        .spawn()
}

/// ssh exits with 255 whatever went wrong, so only its log tells.
fn diagnose(log: &str) -> RemoteError {
    let has_line = |start| log.lines().any(|line| line.starts_with(start));
    if has_line("Host key verification failed") {
        RemoteError::HostKeyChanged
    } else if has_line("Load key") {
        RemoteError::Failed("ssh cannot read the private key".into())
    } else if log.contains(": Permission denied (") {
        RemoteError::Denied
    } else if log.trim().is_empty() || NETWORK_TROUBLE.iter().any(|sign| log.contains(sign)) {
        RemoteError::Unreachable
    } else {
        RemoteError::Failed(format!("ssh cannot log in: {}", one_line(log)))
    }
}

/// A fault on the operator's side, which must not pass for a fact about the server.
fn local(action: &str) -> impl FnOnce(io::Error) -> RemoteError {
    move |error| RemoteError::Failed(format!("the operator cannot {action}: {error}"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn network_trouble_is_told_from_a_refused_login_and_from_a_broken_client() {
        for log in [
            "ssh: connect to host 203.0.113.1 port 22: No route to host",
            "ssh: connect to host 203.0.113.1 port 22: Permission denied",
            "Connection timed out during banner exchange",
            "Connection closed by 203.0.113.1 port 22",
            "Timeout, server 203.0.113.1 not responding.",
        ] {
            assert_eq!(diagnose(log), RemoteError::Unreachable, "{log}");
        }
        let refusal = "root@203.0.113.1: Permission denied (publickey,password).\r\n";
        assert_eq!(diagnose(refusal), RemoteError::Denied);
        let broken = RemoteError::Failed("ssh cannot log in: No user exists for uid 65532".into());
        assert_eq!(diagnose("No user exists for uid 65532\r\n"), broken);
    }
}
