//! The operator, as a process of its own.

use std::{
    env, fs,
    io::{Read, Write},
    net::{IpAddr, SocketAddr, TcpStream},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use anyhow::{Context, Result, ensure};
use reqwest::Url;

use super::{
    eventually,
    process::{Process, Scratch, free_address, read_log},
    write_script,
};

const NAME: &str = "operator";

/// The only environment variables that the operator inherits besides `PATH`, so that no proxy
/// setting or credential reaches it.
const INHERITED: [&str; 2] = ["RUST_BACKTRACE", "LLVM_PROFILE_FILE"];

/// The operator's binary, run with the rights of its ServiceAccount.
pub struct Operator {
    binary: PathBuf,
    kubeconfig: PathBuf,
    metrics: SocketAddr,
    health: SocketAddr,
    scratch: Arc<Scratch>,
    run: Mutex<Run>,
}

struct Run {
    flags: Flags,
    process: Option<Process>,
}

impl Operator {
    /// An operator that has not been started.
    pub(super) fn new(binary: &Path, kubeconfig: &Path, extra: &[String]) -> Result<Self> {
        let (metrics, health) = (free_address()?, free_address()?);
        let mut flags = Flags(vec![
            "--leader-elect=false".into(),
            "--skip-webhooks".into(),
            format!("--metrics-bind-address={metrics}"),
            format!("--health-probe-bind-address={health}"),
            "--poll-interval=200ms".into(),
            "--log-level=debug".into(),
        ]);
        extra.iter().try_for_each(|flag| flags.set(flag))?;
        let this = Self {
            binary: binary.into(),
            kubeconfig: kubeconfig.into(),
            metrics,
            health,
            scratch: Scratch::new()?,
            run: Mutex::new(Run { flags, process: None }),
        };
        fs::create_dir(this.temp_dir())?;
        // An `ssh` wrapper that logs its arguments. Its folder is first on the operator's `PATH`,
        // so it drops that entry to run the real `ssh`.
        let recorder = r#"echo "$*" >>"$0.log"; PATH=${PATH#*:} exec ssh "$@""#;
        write_script(&this.scratch.path().join("ssh"), recorder);
        Ok(this)
    }

    /// Starts the operator, after a [`kill`](Self::kill) if it is running.
    pub fn restart(&self) -> Result<()> {
        self.restart_with(&[])
    }

    /// Restarts it with further `--flag=value` arguments, which stay for later restarts.
    pub fn restart_with(&self, flags: &[&str]) -> Result<()> {
        let mut run = self.run();
        flags.iter().try_for_each(|flag| run.flags.set(flag))?;
        let inherited = env::var_os("PATH").unwrap_or_default();
        let path = env::join_paths(
            [self.scratch.path().into()].into_iter().chain(env::split_paths(&inherited)),
        )?;
        run.process = None;
        run.process = Some(Process::spawn(NAME, &self.binary, &self.scratch, |operator| {
            operator
                .args(&run.flags.0)
                .env_clear()
                .envs(INHERITED.iter().filter_map(|name| Some((name, env::var_os(name)?))))
                .env("KUBECONFIG", &self.kubeconfig)
                .env("PATH", &path)
                .env("HOME", self.temp_dir())
                .env("TMPDIR", self.temp_dir())
        })?);
        Ok(())
    }

    /// Ends the operator with SIGKILL, and returns once it is gone.
    pub fn kill(&self) {
        self.run().process = None;
    }

    /// Fails if the operator has ended by itself.
    pub fn ensure_not_crashed(&self) -> Result<()> {
        self.run().process.as_mut().map_or(Ok(()), Process::ensure_running)
    }

    /// Everything that the operator has printed, across restarts.
    pub fn log(&self) -> String {
        read_log(&self.log_file())
    }

    /// The file behind [`log`](Self::log).
    pub fn log_file(&self) -> PathBuf {
        self.scratch.log(NAME)
    }

    /// The ID of its process, while it runs.
    pub fn process_id(&self) -> Option<u32> {
        self.run().process.as_ref().map(Process::id)
    }

    /// The peak resident memory of the current process, without its `ssh` children. Linux only.
    pub fn peak_mebibytes(&self) -> Result<f64> {
        let id = self.process_id().context("the operator does not run")?;
        let status = fs::read_to_string(format!("/proc/{id}/status"))?;
        let line =
            status.lines().find_map(|line| line.strip_prefix("VmHWM:")).context("no VmHWM")?;
        Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
    }

    /// Its log, the arguments of each `ssh` that it has started, and its metrics if it runs.
    pub(super) fn all_output(&self) -> String {
        let mut output = self.log() + &read_log(&self.scratch.log("ssh"));
        let _ = TcpStream::connect(self.metrics).and_then(|mut stream| {
            stream.set_read_timeout(Some(Duration::from_secs(5)))?;
            stream.write_all(b"GET /metrics HTTP/1.0\r\n\r\n")?;
            stream.read_to_string(&mut output)
        });
        output
    }

    /// Its `TMPDIR` and `HOME`, where a leaked key file would lie.
    pub fn temp_dir(&self) -> PathBuf {
        self.scratch.path().join("tmp")
    }

    /// Waits until `/readyz` answers with success.
    pub async fn wait_until_ready(&self) -> Result<()> {
        self.fetch(&format!("http://{}/readyz", self.health)).await.map(drop)
    }

    /// The text of `/metrics`.
    pub async fn metrics(&self) -> Result<String> {
        self.fetch(&format!("http://{}/metrics", self.metrics)).await
    }

    async fn fetch(&self, url: &str) -> Result<String> {
        let client = reqwest::Client::builder().no_proxy().tls_certs_only([]).build()?;
        eventually(&format!("{url} answers"), async || {
            self.ensure_not_crashed()?;
            match client.get(url).send().await {
                Ok(answer) if answer.status().is_success() => Ok(Some(answer.text().await?)),
                _ => Ok(None),
            }
        })
        .await
    }

    fn run(&self) -> MutexGuard<'_, Run> {
        self.run.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Arguments of the form `--flag` or `--flag=value`, each flag at most once.
struct Flags(Vec<String>);

impl Flags {
    fn set(&mut self, flag: &str) -> Result<()> {
        let (name, value) = split(flag);
        ensure!(name.starts_with("--"), "write {flag:?} as part of a --flag=value");
        // A sandbox must never be able to reset a real server.
        if matches!(name, "--robot-url" | "--hcloud-url") {
            ensure!(is_loopback(value), "{flag} names no loopback address");
        }
        self.0.retain(|old| split(old).0 != name);
        self.0.push(flag.into());
        Ok(())
    }
}

fn split(flag: &str) -> (&str, &str) {
    flag.split_once('=').unwrap_or((flag, ""))
}

fn is_loopback(url: &str) -> bool {
    let address = Url::parse(url).ok().and_then(|url| url.host_str()?.parse::<IpAddr>().ok());
    address.is_some_and(|address| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_repeated_flag_overrides() {
        let mut flags = Flags(vec!["--inspect=always".into(), "--inspect-more".into()]);
        flags.set("--inspect=annotated").unwrap();
        assert_eq!(flags.0, ["--inspect-more", "--inspect=annotated"]);
    }

    #[test]
    fn hetzner_can_only_be_on_loopback() {
        let mut flags = Flags(Vec::new());
        flags.set("--robot-url=http://127.0.0.1:1").unwrap();
        for refused in [
            "--robot-url=https://robot.invalid",
            "--hcloud-url=https://cloud.invalid/v1",
            "--robot-url=",
            "--robot-url",
            "bare",
        ] {
            assert!(flags.set(refused).is_err(), "{refused}");
        }
        assert_eq!(flags.0, ["--robot-url=http://127.0.0.1:1"]);
    }
}
