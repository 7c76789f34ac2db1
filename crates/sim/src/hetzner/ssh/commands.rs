//! The commands of `docs/ssh-commands.md`.

use jiff::Timestamp;

use super::output::{Failure, section};
use super::{clean, inspect, install};
use crate::hetzner::fleet::{Boot, Command, Server, System};

const OTHER_BOOT: u32 = 90;

pub(super) fn parse(line: &str) -> Command {
    let words = shlex::split(line).unwrap_or_default();
    let (name, arguments) = match words.as_slice() {
        [bash, flag, _script, name, arguments @ ..] if bash == "bash" && flag == "-c" => {
            (name.strip_prefix("ironherd-").unwrap_or_default(), arguments)
        }
        _ => Default::default(),
    };
    Command { name: name.into(), arguments: arguments.into(), line: line.into() }
}

pub(super) fn reads_input(command: &Command) -> bool {
    ["install", "clean"].contains(&command.name.as_str())
}

pub(super) fn answer(
    server: &mut Server,
    command: &Command,
    input: &[u8],
    now: Timestamp,
) -> Result<String, Failure> {
    let boot = server.boot().ok_or_else(|| Failure::new(255, "no system is running"))?;
    match (command.name.as_str(), command.arguments.as_slice()) {
        ("greet", []) => {
            Ok(section("boot-id", &boot.id) + &section("rescue", yes_no(boot.is_rescue())))
        }
        ("inspect", [boot_id]) => expect_rescue(boot, boot_id).map(|()| inspect::report(server)),
        ("survey", [boot_id, targets @ ..]) => {
            expect_rescue(boot, boot_id).map(|()| inspect::survey(server, targets))
        }
        ("install", [boot_id, id]) => {
            expect_rescue(boot, boot_id)?;
            install::start(server, boot_id, id, input, now).map(|()| String::new())
        }
        ("install-status", [boot_id, id]) => {
            expect_rescue(boot, boot_id).map(|()| install::status(server, boot_id, id))
        }
        ("clean", [boot_id]) => {
            expect_rescue(boot, boot_id)?;
            let started = clean::start(server, boot_id, input, now);
            started.map(|()| String::new()).map_err(|error| Failure::new(1, format!("{error:#}")))
        }
        ("clean-status", [boot_id]) => {
            expect_rescue(boot, boot_id).map(|()| clean::status(server, boot_id, now))
        }
        ("reboot", [boot_id]) => expect_rescue(boot, boot_id).map(|()| reboot(server, now)),
        ("reboot-system", [boot_id]) if boot.id == *boot_id => Ok(reboot(server, now)),
        ("reboot-system", [_]) => Err(Failure::new(OTHER_BOOT, "this is not that boot")),
        ("first-boot", []) => Ok(first_boot(server, &boot.system, now)),
        ("reset-node", []) => Ok(section("state", reset_node(server, now))),
        _ => Err(Failure::new(2, "the simulator does not know this command")),
    }
}

fn yes_no(fact: bool) -> &'static str {
    if fact { "yes" } else { "no" }
}

fn expect_rescue(boot: &Boot, boot_id: &str) -> Result<(), Failure> {
    if boot.is_rescue() && boot.id == boot_id {
        Ok(())
    } else {
        Err(Failure::new(OTHER_BOOT, "this is not that boot of the rescue system"))
    }
}

fn reboot(server: &mut Server, now: Timestamp) -> String {
    server.history.ssh_reboots += 1;
    server.restart(now);
    String::new()
}

fn first_boot(server: &Server, system: &System, now: Timestamp) -> String {
    let (install_id, status, exit, log) = match system {
        System::Installed { install_id, cloud_init_ends, .. } => {
            match (cloud_init_ends.is_some_and(|end| end <= now), &server.spec.cloud_init_error) {
                (false, _) => (install_id.as_str(), "status: running", 0, ""),
                (true, None) => (install_id.as_str(), "status: done", 0, ""),
                (true, Some(log)) => (install_id.as_str(), "status: error", 1, log.as_str()),
            }
        }
        System::Rescue { .. } | System::Foreign => ("", "", 127, ""),
    };
    let indented: Vec<_> = log.lines().map(|line| format!(" {line}")).collect();
    [
        section("install-id", install_id),
        section("cloud-init", status),
        section("cloud-init-exit", exit),
        section("log", indented.join("\n")),
        section("bootstrapped", yes_no(server.is_bootstrapped())),
    ]
    .concat()
}

fn reset_node(server: &mut Server, now: Timestamp) -> &'static str {
    let takes = server.timing.cloud_init;
    let Some(Boot { system: System::Installed { kubeadm_reset_ends, .. }, .. }) = server.boot_mut()
    else {
        // The rescue system has no kubeadm to wait for.
        return "ended";
    };
    match *kubeadm_reset_ends {
        Some(end) if end <= now => "ended",
        Some(_) => "running",
        None => {
            *kubeadm_reset_ends = Some(now + takes);
            server.history.kubeadm_resets += 1;
            "running"
        }
    }
}
