//! Child processes and temporary folders that cannot outlive this process.
//!
//! `Drop` does not run for a `static` or after SIGKILL, but the kernel always closes a dead
//! process's pipes. So each child and each folder has a small shell that waits for a pipe to close,
//! and then cleans up.

use std::{
    ffi::OsStr,
    fs,
    io::{self, PipeWriter},
    net::{Ipv4Addr, SocketAddr, TcpListener},
    os::unix::{fs::PermissionsExt, process::CommandExt},
    path::{Path, PathBuf},
    process::{Child, Command, ExitStatus, Stdio},
    sync::{
        Arc, LazyLock,
        atomic::{AtomicU32, Ordering},
    },
};

use anyhow::{Context, Result, bail};
use tempfile::TempDir;

/// A script that removes the folder `$1` once every writer of the pipe on standard input has
/// exited.
const REMOVE_FOLDER_SCRIPT: &str = r#"read -r _; rm -rf -- "$1""#;

/// A script that starts a watcher and then executes the program. The watcher kills their process
/// group when standard input closes. Standard output is the pipe that `REMOVE_FOLDER_SCRIPT` reads:
/// the program keeps it open as descriptor 4, so that its folder stays until it has exited.
const SUPERVISOR: &str = r#"
exec 3<&0 4>&1 </dev/null >&2
{ read -r _ <&3; kill -s KILL 0; } &
exec "$@" 3<&-
"#;

/// A shell in a process group of its own, which a terminal's Ctrl-C does not reach.
fn shell(script: &str) -> Command {
    let mut command = Command::new("/bin/sh");
    command.args(["-c", script, "sh"]).process_group(0);
    command
}

/// A private temporary folder.
pub(super) struct Scratch {
    folder: TempDir,
    cleanup_shell: Child,
    keep_alive: PipeWriter,
}

impl Scratch {
    pub(super) fn new() -> Result<Arc<Self>> {
        Self::inside(&std::env::temp_dir())
    }

    pub(super) fn inside(parent: &Path) -> Result<Arc<Self>> {
        let folder = tempfile::Builder::new()
            .prefix("ironherd-")
            .permissions(fs::Permissions::from_mode(0o700))
            .tempdir_in(parent)
            .with_context(|| format!("cannot create a folder in {}", parent.display()))?;
        let (watched, keep_alive) = io::pipe()?;
        let cleanup_shell = shell(REMOVE_FOLDER_SCRIPT)
            .arg(folder.path())
            .stdin(watched)
            .stdout(Stdio::null())
            .stderr(Stdio::null())
            .spawn()
            .context("cannot start /bin/sh")?;
        Ok(Arc::new(Self { folder, cleanup_shell, keep_alive }))
    }

    pub(super) fn path(&self) -> &Path {
        self.folder.path()
    }

    /// Writes a file into the folder and returns its path.
    pub(super) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> Result<PathBuf> {
        let path = self.path().join(name);
        fs::write(&path, content).with_context(|| format!("cannot write {}", path.display()))?;
        Ok(path)
    }

    /// Where the process of that name writes its output.
    pub(super) fn log(&self, name: &str) -> PathBuf {
        self.path().join(format!("{name}.log"))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        // Stop the cleanup shell: `TempDir` is about to remove the folder itself.
        let _ = self.cleanup_shell.kill();
        let _ = self.cleanup_shell.wait();
    }
}

/// A running program. Dropping it is `kill -9`.
pub(super) struct Process {
    name: &'static str,
    child: Child,
    _keep_alive: PipeWriter,
    scratch: Arc<Scratch>,
}

impl Process {
    /// Starts `program` with its output appended to [`Scratch::log`].
    pub(super) fn spawn(
        name: &'static str,
        program: impl AsRef<OsStr>,
        scratch: &Arc<Scratch>,
        configure: impl FnOnce(&mut Command) -> &mut Command,
    ) -> Result<Self> {
        let log = fs::File::options().create(true).append(true).open(scratch.log(name))?;
        let (watched, keep_alive) = io::pipe()?;
        let child = configure(shell(SUPERVISOR).arg(program))
            .stdin(watched)
            .stdout(scratch.keep_alive.try_clone()?)
            .stderr(log)
            .spawn()
            .with_context(|| format!("cannot start {name}"))?;
        Ok(Self { name, child, _keep_alive: keep_alive, scratch: Arc::clone(scratch) })
    }

    pub(super) fn id(&self) -> u32 {
        self.child.id()
    }

    pub(super) fn kill(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    pub(super) fn exit_status(&mut self) -> Result<Option<ExitStatus>> {
        Ok(self.child.try_wait()?)
    }

    /// Fails, with the end of the log, if the program has ended.
    pub(super) fn ensure_running(&mut self) -> Result<()> {
        match self.exit_status()? {
            None => Ok(()),
            Some(status) => bail!("{} ended with {status}:\n{}", self.name, self.log_tail()),
        }
    }

    pub(super) fn log(&self) -> String {
        read_log(&self.scratch.log(self.name))
    }

    pub(super) fn log_tail(&self) -> String {
        tail(&self.log())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// The current text of a log, or an empty string if the file does not exist yet.
pub(super) fn read_log(path: &Path) -> String {
    String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned()
}

/// The last 40 lines of a log, for a failure message.
pub(super) fn tail(log: &str) -> String {
    let lines: Vec<_> = log.lines().collect();
    lines[lines.len().saturating_sub(40)..].join("\n")
}

/// A loopback address for a child to listen on.
///
/// The port is below the kernel's ephemeral range, so that no outgoing connection and no listener
/// on port 0 takes it before the child does.
pub fn free_address() -> Result<SocketAddr> {
    const FIRST: u32 = 12_000;
    const COUNT: u32 = 20_000;
    static NEXT: LazyLock<AtomicU32> = LazyLock::new(|| rand::random_range(0..COUNT).into());

    (0..COUNT)
        .filter_map(|_| u16::try_from(FIRST + NEXT.fetch_add(1, Ordering::Relaxed) % COUNT).ok())
        .map(|port| SocketAddr::from((Ipv4Addr::LOCALHOST, port)))
        .find(|&address| TcpListener::bind(address).is_ok())
        .context("no loopback port is free")
}

#[cfg(test)]
mod tests {
    use std::io::{BufRead, BufReader};

    use super::*;
    use crate::sandbox::eventually;

    /// Starts a program with a child of its own, and returns both process IDs.
    async fn spawn_family(scratch: &Arc<Scratch>) -> (Process, String) {
        let script = "sleep 600 & echo $$ $!; wait";
        let process = Process::spawn("family", "sh", scratch, |sh| sh.args(["-c", script]));
        let ids = eventually("the IDs are logged", async || {
            Ok(read_log(&scratch.log("family")).strip_suffix('\n').map(str::to_owned))
        });
        (process.unwrap(), ids.await.unwrap())
    }

    /// Whether a process runs. A zombie counts as ended: PID 1 in a container may never reap it.
    fn is_running(id: &str) -> bool {
        let state = Command::new("ps").args(["-o", "stat=", "-p", id]).output().unwrap().stdout;
        !matches!(state.trim_ascii().first(), None | Some(b'Z'))
    }

    async fn wait_until_gone(ids: &str, folder: &Path) {
        let is_gone = || !folder.exists() && !ids.split(' ').any(is_running);
        eventually("nothing is left", async || Ok(is_gone().then_some(()))).await.unwrap();
    }

    #[tokio::test]
    async fn dropping_ends_the_program_and_its_children_and_removes_the_folder() {
        let scratch = Scratch::new().unwrap();
        let folder = scratch.path().to_owned();
        let (process, ids) = spawn_family(&scratch).await;
        drop(scratch);
        assert!(folder.exists() && ids.split(' ').all(is_running));

        drop(process);
        wait_until_gone(&ids, &folder).await;
    }

    /// The test runs itself in a second process, which acts as the parent that is killed.
    #[tokio::test]
    async fn nothing_outlives_a_killed_parent() {
        const ROLE: &str = "IRONHERD_TEST_PLAY_PARENT";
        if std::env::var_os(ROLE).is_some() {
            let scratch = Scratch::new().unwrap();
            let (_process, ids) = spawn_family(&scratch).await;
            eprintln!("{ids}\n{}", scratch.path().display());
            io::stdin().read_line(&mut String::new()).unwrap();
            return;
        }

        let mut parent = Command::new(std::env::current_exe().unwrap())
            .args(["nothing_outlives_a_killed_parent", "--nocapture"])
            .env(ROLE, "1")
            .stdin(Stdio::piped())
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        let mut lines = BufReader::new(parent.stderr.take().unwrap()).lines();
        let ids = lines.next().unwrap().unwrap();
        let folder = PathBuf::from(lines.next().unwrap().unwrap());
        assert!(folder.exists() && ids.split(' ').all(is_running));

        parent.kill().unwrap();
        parent.wait().unwrap();
        wait_until_gone(&ids, &folder).await;
    }

    #[tokio::test]
    async fn a_program_that_ends_is_reported_with_its_output() {
        let scratch = Scratch::new().unwrap();
        let script = "echo out; echo err >&2; exit 3";
        let mut process =
            Process::spawn("it", "sh", &scratch, |sh| sh.args(["-c", script])).unwrap();
        let error = eventually("it ends", async || Ok(process.ensure_running().err())).await;
        assert_eq!(error.unwrap().to_string(), "it ended with exit status: 3:\nout\nerr");
    }
}
