//! `inspect`: the operator's inspection, with no Kubernetes.

mod effects;
mod lifecycle;

use std::io::{self, BufRead, IsTerminal, Read};
use std::num::{NonZeroU16, NonZeroU32};

use anyhow::{Context, Result, anyhow, ensure};
use clap::Args;
use hetzner_robot::server::{Server, ServerApi, ServerNumber};
use ironherd_api::hardware::HardwareDetails;
use ironherd_api::host::RootDeviceHints;
use ironherd_core::{Settings, SuggestedHints};
use jiff::SignedDuration;
use serde::Serialize;
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};
use tokio::time::sleep;

use self::effects::Effects;
use crate::duration::duration;
use crate::exit::{Exit, Stop, refuse};
use crate::hardware;
use crate::output::{self, Output, Report};
use crate::page::{Page, plain};
use crate::robot::{self, is_named_like_a_node};

const MAX_ANSWER: u64 = 256;

#[derive(Args)]
#[group(id = "inspect")]
pub(crate) struct Flags {
    /// The server's number in Robot
    server_id: NonZeroU32,
    /// Reboot the server without asking
    #[arg(short, long)]
    yes: bool,
    /// When to give up altogether
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = duration)]
    timeout: SignedDuration,
    /// How long each of up to three resets may take until SSH answers [default: 10m]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    boot_timeout: Option<SignedDuration>,
    /// How often the server is polled [default: 2s]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    poll_interval: Option<SignedDuration>,
    /// The SSH port of the rescue system
    #[arg(long, value_name = "PORT", default_value = "22")]
    rescue_ssh_port: NonZeroU16,
    #[command(flatten)]
    robot: robot::Endpoint,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Inspection {
    #[serde(rename = "serverID")]
    server_id: NonZeroU32,
    hardware: HardwareDetails,
    suggested_hints: Option<RootDeviceHints>,
}

pub(crate) async fn run(flags: &Flags, out: &Output) -> Result<Exit> {
    if !flags.yes && !io::stdin().is_terminal() {
        return refuse("an inspection reboots the server; without a terminal, confirm with --yes");
    }
    let client = flags.robot.client(robot::require_login_from_environment()?)?;
    check_ssh().await?;
    let number = ServerNumber(flags.server_id.get().into());
    let details = client.get_server(number).await.map_err(robot::explain);
    let server = details.with_context(|| format!("cannot look up server {number}"))?.server;
    confirm(&server, flags.yes)?;

    // Catch signals from here on, so that the temporary key is always removed from Robot.
    let interrupted = interruption()?;
    let vouched_for = is_named_like_a_node(&server);
    let (settings, mut effects) = (flags.settings(), Effects::new(client, server));
    let result = tokio::select! {
        result = lifecycle::inspect(flags.server_id, vouched_for, &settings, &mut effects) => result,
        () = interrupted => Err(Stop::Interrupted.into()),
        () = sleep(flags.timeout.unsigned_abs()) => Err(anyhow!("gave up after {:#}", flags.timeout)),
    };
    if let Err(leftover) = effects.clean_up().await {
        result.inspect_err(|error| output::tell(format_args!("error: {error:#}"))).ok();
        return Err(leftover);
    }

    let hardware = result?;
    let suggested_hints = SuggestedHints::among(&hardware.storage).map(|it| it.hints);
    output::tell("The server stays in the rescue system. Its next reboot starts from its disks.");
    out.show(&Inspection { server_id: flags.server_id, hardware, suggested_hints })?;
    Ok(Exit::Done)
}

impl Flags {
    fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        settings.rescue_ssh_port = self.rescue_ssh_port.get();
        settings.boot_timeout = self.boot_timeout.unwrap_or(settings.boot_timeout);
        settings.poll_interval = self.poll_interval.unwrap_or(settings.poll_interval);
        settings
    }
}

/// Checks that `ssh` works. Otherwise the server would look dead, and be reset three times.
async fn check_ssh() -> Result<()> {
    let version = Command::new("ssh").arg("-V").output().await.context("cannot run ssh")?;
    ensure!(version.status.success(), "ssh fails: {}", String::from_utf8_lossy(&version.stderr));
    tempfile::tempdir().map(drop).context("ssh needs a writable TMPDIR")
}

fn confirm(server: &Server, yes: bool) -> Result<()> {
    let Server { number, name, product, datacenter, .. } = server;
    output::tell(format_args!("Server {number} is {name:?}: {product} in {datacenter}."));
    if is_named_like_a_node(server) {
        output::warn("that is the name of a provisioned node, so a cluster may be running on it");
    }
    if yes {
        return Ok(());
    }
    output::tell("Reboot it into the rescue system? Whatever runs on it stops. [y/N]");
    let mut answer = String::new();
    io::stdin().lock().take(MAX_ANSWER).read_line(&mut answer).context("cannot read the answer")?;
    match answer.trim().to_ascii_lowercase().as_str() {
        "y" | "yes" => Ok(()),
        _ => refuse("the reboot was not confirmed"),
    }
}

/// Returns a future that ends on a signal. Signals are caught from this call on, even before the
/// future is polled.
fn interruption() -> Result<impl Future<Output = ()>> {
    let mut interrupt = signal(SignalKind::interrupt())?;
    let mut terminate = signal(SignalKind::terminate())?;
    let mut hangup = signal(SignalKind::hangup())?;
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
            _ = hangup.recv() => {}
        }
    })
}

impl Report for Inspection {
    fn render(&self, page: &mut Page) {
        hardware::render_board(page, &self.hardware);
        page.paragraph();
        hardware::render_disks(page, &self.hardware.storage, &[]);
        page.paragraph();
        page.line(plain(match SuggestedHints::among(&self.hardware.storage) {
            Some(suggested) => format!("Suggested hints: {}", hardware::describe(&suggested)),
            None => hardware::NO_SUGGESTION.into(),
        }));
    }
}
