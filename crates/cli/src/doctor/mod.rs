//! `doctor`: read-only checks of the installation, and of the Hetzner resources that it needs.

mod cloud;
mod findings;
mod hosts;
mod installation;
mod inventory;
mod problem;
mod report;
mod robot;
mod shape;
mod version;

use std::num::NonZeroU16;

use anyhow::{Context, Result};
use clap::Args;
use hetzner_robot::Robot;
use ironherd_cloud::Cloud;
use ironherd_core::Settings;
use ironherd_core::doctor::Needs;
use jiff::SignedDuration;

use self::findings::{Check, Findings};
use self::problem::Problem;
use self::report::Diagnosis;
use self::robot::Ledger;
use self::version::Versions;
use crate::duration::duration;
use crate::exit::Exit;
use crate::kubernetes::{Kubernetes, Target, ask, has_status};
use crate::output::{self, Output};

#[derive(Args)]
#[group(id = "doctor")]
pub(crate) struct Flags {
    /// Check every namespace, even if -n names one
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// How long a host may take to answer SSH
    #[arg(long, value_name = "TIME", default_value = "5s", value_parser = duration)]
    ssh_timeout: SignedDuration,
    /// The SSH port of the rescue system
    #[arg(long, value_name = "PORT", default_value = "22")]
    rescue_ssh_port: NonZeroU16,
    #[command(flatten)]
    robot: crate::robot::Endpoint,
    /// The URL of the Hetzner Cloud API
    #[arg(long, value_name = "URL", default_value = "https://api.hetzner.cloud/v1")]
    hcloud_url: String,
}

pub(crate) async fn run(flags: &Flags, target: Target, out: &Output) -> Result<Exit> {
    // No retries: a repeated request could count as a second failed login.
    let robot = flags.robot.robot(Robot::builder().read_retries(0, Default::default()))?;
    let cloud = Cloud::new(&flags.hcloud_url).context("--hcloud-url")?;
    let mut ledger = Ledger::new(flags.robot.robot(Robot::builder().isolated())?);
    let (findings, mut versions) = (Findings::default(), Versions::new());

    output::tell("Checking the management cluster.");
    let mut needs = Needs::default();
    let kubernetes = connect(target, &mut versions).await;
    match &kubernetes {
        Ok(kubernetes) => {
            let mut settings = Settings::default();
            settings.rescue_ssh_port = flags.rescue_ssh_port.get();
            let scope = kubernetes.chosen_namespace.as_deref().filter(|_| !flags.all_namespaces);
            (needs, ..) = tokio::join!(
                inventory::take(kubernetes, scope, &settings, &findings),
                installation::check(kubernetes, &mut versions, &findings),
                ledger.read(kubernetes),
            );
        }
        Err(error) => {
            let finding = Problem::ApiServerUnavailable.because(format_args!("{error:#}"));
            for check in Check::ALL {
                findings.note(*check, "", Err(finding.clone()));
            }
        }
    }

    output::tell("Checking Hetzner's APIs and the hosts.");
    let dedicated = async {
        let accounts = robot::check(&robot, &ledger, &needs, &findings).await;
        hosts::check(&needs.hosts, &accounts, flags.ssh_timeout.unsigned_abs(), &findings).await;
    };
    tokio::join!(dedicated, cloud::check(&cloud, &needs, &findings));

    let diagnosis = Diagnosis::new(findings, versions);
    out.show(&diagnosis)?;
    Ok(match diagnosis.has_failure() {
        false if kubernetes.is_err() => Exit::Failed,
        any => Exit::with_findings(any),
    })
}

/// Connects and reads the version, so that an outage costs one timeout and not one per check.
async fn connect(target: Target, versions: &mut Versions) -> Result<Kubernetes> {
    let kubernetes = target.connect().await?;
    match ask(kubernetes.client.apiserver_version()).await {
        Ok(info) => versions.kubernetes = info.git_version.parse().ok(),
        Err(error) if has_status(&error, |status| status.is_forbidden()) => {}
        Err(error) => return Err(error),
    }
    Ok(kubernetes)
}
