//! An SSH connection, held open by an `ssh` child process.
//!
//! The openssh crate's builder runs its master process in the background, where a cancelled call
//! cannot kill it. So this module starts the master as a child, and openssh attaches to its socket.

use std::fs::{self, File, Permissions};
use std::io::{self, Write};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::Path;
use std::process::Stdio;
use std::time::Duration;

use ironherd_api::remote::{Login, PublicKey, RemoteError, Word};
use openssh::Session;
use tempfile::TempDir;
use tokio::io::AsyncReadExt;
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use super::{command, diagnosis};
use crate::answer::Answer;
use crate::script::Script;

/// Covers a server that stalls after its banner, which `ConnectTimeout` does not.
const LOGIN_TIMEOUT: Duration = Duration::from_secs(30);
const LOGIN_POLL: Duration = Duration::from_millis(10);
/// The timeout for reading ssh's log. If `ssh` is a wrapper, its child may keep the pipe open.
const LOG_TIMEOUT: Duration = Duration::from_secs(1);

const FOLDER_PREFIX: &str = "ironherd-ssh-";

// Files in the connection's folder. ssh gets them as relative paths, because it would expand a `%`
// or split at a space in the folder's name.
const KEY: &str = "key";
const KNOWN_HOSTS: &str = "known_hosts";
const SOCKET: &str = "socket";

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

/// Which host key to accept.
#[derive(Clone, Copy)]
pub(super) enum HostKey<'a> {
    Any,
    Only(&'a PublicKey),
}

/// An open SSH connection. Dropping it kills the `ssh` process, then removes the temporary folder.
pub(super) struct Connection {
    master: Child,
    folder: TempDir,
    /// A file lock that marks the folder as in use. It is released even if this process is killed.
    _lock: File,
}

impl Connection {
    pub(super) async fn open(login: &Login, host_key: HostKey<'_>) -> Result<Self, RemoteError> {
        let (folder, _lock) = prepare(login, host_key).map_err(local("write to TMPDIR"))?;
        let master = spawn(login, host_key, folder.path()).map_err(local("start ssh"))?;
        let mut connection = Self { master, folder, _lock };
        if timeout(LOGIN_TIMEOUT, connection.logged_in()).await != Ok(true) {
            return Err(connection.diagnose(login).await);
        }
        // Close standard error: ssh ignores a closed pipe, but would block on a full one.
        connection.master.stderr = None;
        fs::remove_file(connection.folder.path().join(KEY)).map_err(local("remove the key"))?;
        Ok(connection)
    }

    /// The key that the server presented.
    pub(super) fn host_key(&self) -> Result<PublicKey, RemoteError> {
        let line = fs::read_to_string(self.folder.path().join(KNOWN_HOSTS));
        let line = line.map_err(local("read the host key"))?;
        (line.strip_prefix(ALIAS).and_then(|key| key.parse().ok()))
            .ok_or_else(|| RemoteError::Local("ssh cannot write the host key to TMPDIR".into()))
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

    /// Waits until ssh has logged in and created its control socket. `false` if ssh exits first.
    async fn logged_in(&mut self) -> bool {
        while !self.folder.path().join(SOCKET).exists() {
            if !matches!(self.master.try_wait(), Ok(None)) {
                return false;
            }
            sleep(LOGIN_POLL).await;
        }
        true
    }

    /// Kills an `ssh` that has not logged in, and derives the error from its log.
    async fn diagnose(mut self, login: &Login) -> RemoteError {
        let status = self.master.try_wait().ok().flatten();
        let _ = self.master.start_kill();
        let mut log = Vec::new();
        if let Some(mut stderr) = self.master.stderr.take() {
            let _ = timeout(LOG_TIMEOUT, stderr.read_to_end(&mut log)).await;
        }
        let has_route = || diagnosis::has_route_to(login.address);
        diagnosis::of_login(status, &String::from_utf8_lossy(&log), has_route)
    }
}

fn prepare(login: &Login, host_key: HostKey<'_>) -> io::Result<(TempDir, File)> {
    let folder = tempfile::Builder::new()
        .prefix(FOLDER_PREFIX)
        .permissions(Permissions::from_mode(0o700))
        .tempdir()?;
    let lock = File::open(&folder)?;
    lock.lock()?;
    // ssh rejects a key that is indented, has carriage returns or lacks its final newline.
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
        // Other users' folders cannot be opened, so they are skipped.
        if name.is_some_and(|name| name.starts_with(FOLDER_PREFIX))
            // Skip an empty folder: its creator may be about to lock it.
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
        // A pipe rather than a file, so that ssh can still report a full disk.
        .stderr(Stdio::piped())
        .kill_on_drop(true)
        .spawn()
}

fn local(action: &str) -> impl FnOnce(io::Error) -> RemoteError {
    // Strip the random path that tempfile adds, because each new error text causes a status update.
    move |error| {
        let text = error.to_string();
        let cause = text.split(" at path ").next().unwrap_or_default();
        RemoteError::Local(format!("cannot {action}: {cause}"))
    }
}
