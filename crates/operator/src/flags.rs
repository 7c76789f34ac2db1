//! The command line. It accepts all of CAPH's flags, in Go's flag syntax.

use std::num::{NonZeroU16, NonZeroU32};
use std::path::PathBuf;

use anyhow::Context;
use clap::{ArgAction, Args, Parser, ValueEnum};
use hetzner_robot::Robot;
use hetzner_robot::limits::Quota;
use ironherd_core::Settings;
use jiff::SignedDuration;
use kube::Config;
use kube::config::Kubeconfig;
use tracing::Level;

/// A Cluster API provider for Hetzner's dedicated and cloud servers.
///
/// Outside a cluster, set KUBECONFIG and pass --leader-elect=false --skip-webhooks.
#[derive(Debug, Parser)]
#[command(name = "ironherd", version, args_override_self = true)]
pub(crate) struct Flags {
    /// The kubeconfig file to use instead of $KUBECONFIG or the Pod's service account
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<String>,

    /// Watch this namespace only
    #[arg(long, value_name = "NAME")]
    namespace: Option<String>,
    /// Handle only objects whose label cluster.x-k8s.io/watch-filter has this value
    #[arg(long, value_name = "VALUE")]
    watch_filter: Option<String>,
    /// Whether a new host is rebooted and inspected at once, or only once it is annotated
    #[arg(long, value_name = "WHEN", default_value = "always")]
    inspect: Inspect,
    /// A program to run in the rescue system before each install. If it fails, so does the install
    #[arg(long, value_name = "FILE")]
    pre_provision_command: Option<String>,
    /// The directory of the programs that machines may name in imageURLCommand
    #[arg(long, value_name = "FOLDER", default_value = "/shared")]
    pub(crate) image_url_command_dir: PathBuf,
    /// How many workers of one cluster remediations may reboot at once
    #[arg(long, value_name = "N", default_value = "2")]
    max_worker_reboots: NonZeroU16,
    /// Do not approve or deny kubelets' requests for serving certificates
    #[arg(long, value_name = "BOOL", default_value = "false", default_missing_value = "true")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    disable_csr_approval: bool,

    /// Use leader election, with the Lease hetzner.cluster.x-k8s.io
    #[arg(long, value_name = "BOOL", default_value = "true", default_missing_value = "true")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    pub(crate) leader_elect: bool,
    /// The namespace of the leader election Lease [default: the operator's own]
    #[arg(long, value_name = "NAME")]
    leader_elect_namespace: Option<String>,
    /// The address to serve /metrics on, or 0 to disable it
    #[arg(long, value_name = "ADDRESS", default_value = "localhost:8080")]
    pub(crate) metrics_bind_address: String,
    /// The address to serve /healthz and /readyz on, or 0 to disable them
    #[arg(long, value_name = "ADDRESS", default_value = ":9440")]
    pub(crate) health_probe_bind_address: String,
    /// Do not serve the webhook, for example when running outside a cluster
    #[arg(long, value_name = "BOOL", default_value = "false", default_missing_value = "true")]
    #[arg(action = ArgAction::Set, num_args = 0..=1, require_equals = true)]
    pub(crate) skip_webhooks: bool,
    /// The address to serve the webhook on
    #[arg(long, value_name = "ADDRESS", default_value = ":9443")]
    pub(crate) webhook_bind_address: String,
    /// The directory with the webhook's tls.crt and tls.key
    #[arg(long, value_name = "FOLDER", default_value = "/tmp/k8s-webhook-server/serving-certs")]
    pub(crate) webhook_cert_dir: PathBuf,
    /// The least severe level that is logged, as JSON on standard output
    #[arg(long, value_name = "LEVEL", default_value = "info", ignore_case = true)]
    pub(crate) log_level: LogLevel,

    /// The URL of the Robot webservice
    #[arg(long, value_name = "URL", default_value = "https://robot-ws.your-server.de")]
    robot_url: String,
    /// Override a Robot quota, in calls per hour and account, such as reset-write=100
    #[arg(long, value_name = "NAME=N", value_delimiter = ',', value_parser = quota)]
    robot_quota: Vec<(Quota, NonZeroU32)>,
    /// How long Robot is assumed to remember a failed login. After two failures in this time, new
    /// passwords are not tried yet
    #[arg(long, value_name = "TIME", default_value = "1h", value_parser = duration)]
    robot_failed_login_window: SignedDuration,
    /// The URL of the Hetzner Cloud API
    #[arg(long, value_name = "URL", default_value = "https://api.hetzner.cloud/v1")]
    pub(crate) hcloud_url: String,
    /// The SSH port of the rescue system
    #[arg(long, value_name = "PORT", default_value = "22")]
    rescue_ssh_port: NonZeroU16,

    #[command(flatten)]
    times: Times,
    #[command(flatten)]
    pub(crate) concurrency: Concurrency,
    #[command(flatten)]
    _ignored: Ignored,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Times, such as 90s or 1h30m")]
struct Times {
    /// How long one reboot or reset may take until SSH answers
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = duration)]
    boot_timeout: SignedDuration,
    /// How long the installer may run
    #[arg(long, value_name = "TIME", default_value = "30m", value_parser = duration)]
    install_timeout: SignedDuration,
    /// How long the installed system may take to finish cloud-init once it has booted
    #[arg(long, value_name = "TIME", default_value = "20m", value_parser = duration)]
    first_boot_timeout: SignedDuration,
    /// How long a deletion waits for the server or for Robot
    #[arg(long, value_name = "TIME", default_value = "5m", value_parser = duration)]
    release_timeout: SignedDuration,
    /// How long a host released by a control plane machine is reserved for that control plane
    #[arg(long, value_name = "TIME", default_value = "10m", value_parser = duration)]
    reservation_timeout: SignedDuration,
    /// How long a host is reserved for the successor of a machine with reuseHost
    #[arg(long, value_name = "TIME", default_value = "2h", value_parser = duration)]
    reuse_timeout: SignedDuration,
    /// How long erasing a released host's disks may take
    #[arg(long, value_name = "TIME", default_value = "72h", value_parser = duration)]
    erase_timeout: SignedDuration,
    /// How often a server is polled while it boots or installs
    #[arg(long, value_name = "TIME", default_value = "2s", value_parser = duration)]
    poll_interval: SignedDuration,
    /// How long to let a server recover by itself after it stops answering, or after other Nodes
    /// come back from an outage
    #[arg(long, value_name = "TIME", default_value = "2m", value_parser = duration)]
    settling_time: SignedDuration,
    /// How often a Hetzner Cloud project is polled while nothing in it is changing
    #[arg(long, value_name = "TIME", default_value = "1m", value_parser = duration)]
    sync_period: SignedDuration,
}

#[derive(Debug, Args)]
#[command(
    next_help_heading = "Objects reconciled at once, counting those that wait for a server (default: any number)"
)]
pub(crate) struct Concurrency {
    /// HetznerClusters
    #[arg(long = "hetznercluster-concurrency", value_name = "N")]
    pub(crate) clusters: Option<NonZeroU16>,
    /// HetznerBareMetalMachines
    #[arg(long = "hetznerbaremetalmachine-concurrency", value_name = "N")]
    pub(crate) machines: Option<NonZeroU16>,
    /// HCloudMachines
    #[arg(long = "hcloudmachine-concurrency", value_name = "N")]
    pub(crate) cloud_machines: Option<NonZeroU16>,
    /// HetznerBareMetalHosts. With a limit, servers that do not answer delay the others
    #[arg(long = "hetznerbaremetalhost-concurrency", value_name = "N")]
    pub(crate) hosts: Option<NonZeroU16>,
}

#[derive(Debug, Args)]
#[command(next_help_heading = "Accepted without effect")]
struct Ignored {
    /// Ignored: --log-level=debug logs calls to Hetzner Cloud
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true)]
    debug_hcloud_api_calls: Option<Option<bool>>,
    /// Ignored: a rate-limited call waits until its quota allows it
    #[arg(long, value_name = "TIME")]
    rate_limit: Option<String>,
    /// Ignored: the CRDs have only one version
    #[arg(long, value_name = "PHASES")]
    skip_crd_migration_phases: Vec<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, ValueEnum)]
enum Inspect {
    Always,
    Annotated,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
pub(crate) enum LogLevel {
    Debug,
    Info,
    Warn,
    Error,
}

impl From<LogLevel> for Level {
    fn from(level: LogLevel) -> Self {
        match level {
            LogLevel::Debug => Self::DEBUG,
            LogLevel::Info => Self::INFO,
            LogLevel::Warn => Self::WARN,
            LogLevel::Error => Self::ERROR,
        }
    }
}

impl Flags {
    pub(crate) async fn cluster(&self) -> anyhow::Result<Config> {
        let Some(path) = given(&self.kubeconfig) else { return Ok(Config::infer().await?) };
        // The parser's error is dropped, because it may quote the file.
        let file = Kubeconfig::read_from(path).ok().context("--kubeconfig cannot be read")?;
        Ok(Config::from_custom_kubeconfig(file, &Default::default()).await?)
    }

    pub(crate) fn namespace(&self) -> Option<&str> {
        given(&self.namespace)
    }

    pub(crate) fn leader_elect_namespace(&self) -> Option<&str> {
        given(&self.leader_elect_namespace)
    }

    /// The namespace for the operator's own state. `None` means the namespace that it runs in.
    pub(crate) fn home_namespace(&self) -> Option<&str> {
        self.leader_elect_namespace().or(self.namespace())
    }

    pub(crate) fn robot(&self) -> hetzner_robot::Builder {
        let robot = Robot::builder()
            .base_url(&self.robot_url)
            .back_off_in_outages(self.outage_pause())
            .failed_login_window(self.robot_failed_login_window.unsigned_abs());
        self.robot_quota.iter().fold(robot, |robot, &(quota, limit)| robot.quota(quota, limit))
    }

    /// The time between two tries while Robot is down: 24 seconds by default.
    pub(crate) fn outage_pause(&self) -> std::time::Duration {
        self.times.poll_interval.saturating_mul(12).unsigned_abs()
    }

    pub(crate) fn pre_provision_command(&self) -> Option<PathBuf> {
        given(&self.pre_provision_command).map(PathBuf::from)
    }

    pub(crate) fn settings(&self) -> Settings {
        let mut settings = Settings::default();
        settings.watch_filter = given(&self.watch_filter).map(String::from);
        settings.inspect_only_annotated = self.inspect == Inspect::Annotated;
        settings.rescue_ssh_port = self.rescue_ssh_port.get();
        settings.boot_timeout = self.times.boot_timeout;
        settings.install_timeout = self.times.install_timeout;
        settings.first_boot_timeout = self.times.first_boot_timeout;
        settings.release_timeout = self.times.release_timeout;
        settings.reservation_timeout = self.times.reservation_timeout;
        settings.reuse_timeout = self.times.reuse_timeout;
        settings.erase_timeout = self.times.erase_timeout;
        settings.poll_interval = self.times.poll_interval;
        settings.settling_time = self.times.settling_time;
        settings.sync_period = self.times.sync_period;
        settings.approves_certificates = !self.disable_csr_approval;
        settings.max_worker_reboots = self.max_worker_reboots;
        settings
    }
}

/// Treats an empty flag as unset. A manifest passes an empty value for an unset variable.
fn given(value: &Option<String>) -> Option<&str> {
    value.as_deref().filter(|value| !value.is_empty())
}

fn quota(text: &str) -> anyhow::Result<(Quota, NonZeroU32)> {
    let (name, limit) = text.split_once('=').context("expected NAME=N, such as reset-write=100")?;
    Ok((name.trim().parse()?, limit.trim().parse()?))
}

fn duration(text: &str) -> Result<SignedDuration, &'static str> {
    let sensible = SignedDuration::from_millis(1)..=SignedDuration::from_hours(24 * 365);
    let duration = text.parse().ok().filter(|duration| sensible.contains(duration));
    duration.ok_or("expected a time with its unit, such as 90s or 1h30m, from 1ms to 8760h")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Flags, clap::Error> {
        Flags::try_parse_from(["ironherd"].into_iter().chain(line.split_whitespace()))
    }

    #[test]
    fn the_defaults_are_those_of_the_core() {
        let flags = parse("").unwrap();
        assert_eq!(flags.settings(), Settings::default());
        assert!(flags.leader_elect);
    }

    #[test]
    fn every_flag_of_caph_is_accepted() {
        let flags = parse(
            "--leader-elect --leader-elect-namespace=caph-system --metrics-bind-address=:8080
             --kubeconfig= --health-probe-bind-address :9440 --namespace= --watch-filter=
             --hetznercluster-concurrency=1 --hcloudmachine-concurrency=1
             --hetznerbaremetalmachine-concurrency=2 --hetznerbaremetalhost-concurrency=3
             --sync-period=3m --rate-limit=5m0s --log-level=debug --debug-hcloud-api-calls=true
             --disable-csr-approval --skip-webhooks=false --pre-provision-command=
             --skip-crd-migration-phases=StorageVersionMigration,CleanupManagedFields",
        )
        .unwrap();
        assert!(flags.leader_elect);
        assert_eq!((flags.namespace(), flags.pre_provision_command()), (None, None));
        let mut expected = Settings::default();
        expected.sync_period = SignedDuration::from_mins(3);
        expected.approves_certificates = false;
        assert_eq!(flags.settings(), expected);
        assert_eq!(flags.concurrency.hosts, NonZeroU16::new(3));
    }

    #[test]
    fn the_last_of_a_repeated_flag_counts() {
        assert!(!parse("--leader-elect --leader-elect=false").unwrap().leader_elect);
    }

    #[test]
    fn a_wrong_quota_is_refused_with_the_right_names() {
        let flags = parse("--robot-quota=reset-write=100,key-read=7").unwrap();
        assert_eq!(flags.robot_quota.last(), Some(&(Quota::KeyRead, 7.try_into().unwrap())));
        for (wrong, advice) in [("reset=9", "reset-write"), ("9", "NAME=N"), ("key-read=0", "zero")]
        {
            let error = parse(&format!("--robot-quota={wrong}")).unwrap_err().to_string();
            assert!(error.contains(advice), "{error}");
        }
    }

    #[test]
    fn times_need_a_unit_and_a_sensible_size() {
        let settings = parse("--boot-timeout=1h30m").unwrap().settings();
        assert_eq!(settings.boot_timeout, SignedDuration::from_mins(90));
        for wrong in ["600", "0s", "-5m", "9999999h", "soon"] {
            let error = parse(&format!("--boot-timeout={wrong}")).unwrap_err().to_string();
            assert!(error.contains("such as 90s"), "{error}");
        }
    }
}
