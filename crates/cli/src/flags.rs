//! The command line. Each command's flags are defined in its own module.

use clap::{Parser, Subcommand};
use clap_complete::Shell;

use crate::kubernetes::Target;
use crate::output::Format;
use crate::takeover::handback;
use crate::{disks, doctor, hosts, import, inspect, retirement};

const EXIT_CODES: &str = "Exit codes: 0 done, 1 failed, 2 wrong command line, 3 the report has \
                          findings, 4 refused with nothing changed, 130 interrupted.";

/// View and manage the Hetzner dedicated servers of an ironherd management cluster
#[derive(Parser)]
#[command(version, bin_name = "kubectl herd", after_help = EXIT_CODES)]
pub(crate) struct Flags {
    #[command(flatten)]
    pub(crate) target: Target,
    /// Print JSON or YAML instead of text
    #[arg(short, long, global = true, value_name = "FORMAT", help_heading = "Global options")]
    pub(crate) output: Option<Format>,
    #[command(subcommand)]
    pub(crate) command: Command,
}

#[derive(Subcommand)]
pub(crate) enum Command {
    /// List the hosts, with the cause and the next step for each that is stuck
    Hosts(hosts::Flags),
    /// Show the disks of hosts, and suggest or set root device hints
    Disks(disks::Flags),
    /// Check the credentials, Hetzner's replies, the hosts' SSH ports and the installation
    ///
    /// The check is read-only, and causes at most one failed Robot login. It covers all namespaces,
    /// unless -n names one. With -o json, the report contains no secrets, addresses or names.
    Doctor(doctor::Flags),
    /// Print host manifests for the Robot account's servers that have no host
    ///
    /// The Robot login comes from the Secret of --cluster, or else from HETZNER_ROBOT_USER and
    /// HETZNER_ROBOT_PASSWORD, or else from the Secret that the namespace's clusters share.
    Import(import::Flags),
    /// Reboot a server into the rescue system and read its hardware, without Kubernetes
    ///
    /// The Robot login comes from HETZNER_ROBOT_USER and HETZNER_ROBOT_PASSWORD.
    Inspect(inspect::Flags),
    /// Take a host out of the pool
    Retire(retirement::RetireFlags),
    /// Return a retired host to the pool, which reboots its server for an inspection
    Restore(retirement::RestoreFlags),
    /// Say what a takeover from CAPH would do to each object, in all namespaces
    Preflight,
    /// Hand the hosts of all namespaces back to CAPH. The operator must be stopped
    Handback(handback::Flags),
    /// Print a shell's completions for the command kubectl-herd
    Completion {
        /// The shell
        shell: Shell,
    },
}

#[cfg(test)]
mod tests {
    use clap::CommandFactory;

    use super::*;

    fn parses(line: &str) -> bool {
        Flags::try_parse_from(["kubectl-herd"].into_iter().chain(line.split(' '))).is_ok()
    }

    #[test]
    fn global_flags_go_before_or_after_the_command() {
        Flags::command().debug_assert();
        assert!(parses("-n fleet --context a hosts -o json"));
        assert!(parses("disks rack-1.fsn1 --kubeconfig=file -oyaml"));
    }

    #[test]
    fn bad_values_are_refused() {
        for line in [
            "disks ../secrets/hetzner",
            "disks ..",
            "disks",
            "disks a --all",
            "import --rule=count=0",
            "import --label=pool",
            "doctor --rescue-ssh-port=0",
            "doctor --ssh-timeout=5",
            "hosts -n a?b",
            "hosts --watch --check",
            "inspect 0",
            "inspect 1 --boot-timeout=0s",
        ] {
            assert!(!parses(line), "{line}");
        }
    }
}
