//! Parses the output of the scripts that report on a boot, an install, a cleaning or a node reset.

use ironherd_api::Redacted;
use ironherd_api::remote::{
    CleaningProgress, CloudInit, FirstBoot, Greeting, InstallProgress, InstallStep, NodeReset,
    PublicKey, RemoteError,
};

use crate::answer::{Answer, one_line, unreadable};

const EXIT_WARNINGS: u8 = 2;
const EXIT_NOT_FOUND: u8 = 127;
const NO_REASON_GIVEN: &str = "the installer stopped without saying why";

pub(crate) fn greeting(answer: &Answer, host_key: PublicKey) -> Result<Greeting, RemoteError> {
    Ok(Greeting::new(host_key, answer.parse("boot-id")?, answer.yes("rescue")?))
}

pub(crate) fn install_progress(answer: &Answer) -> Result<InstallProgress, RemoteError> {
    let step = match answer.text("step") {
        "download" => InstallStep::Downloading,
        "wipe" => InstallStep::Wiping,
        "install" => InstallStep::Installing,
        _ => InstallStep::Preparing,
    };
    Ok(match answer.text("state") {
        "absent" => InstallProgress::NotStarted,
        "running" => InstallProgress::Running(step),
        "finished" if answer.text("host-key") == "unknown" => InstallProgress::Finished(None),
        "finished" => InstallProgress::Finished(Some(answer.parse("host-key")?)),
        "failed" => match one_line(&error_text(answer)) {
            why if why.is_empty() => InstallProgress::Failed(step, NO_REASON_GIVEN.into()),
            why => InstallProgress::Failed(step, why),
        },
        _ => return Err(unreadable("state")),
    })
}

/// The error text of a failed install: the message that an image command may leave in
/// `output.json`, then the install's standard error.
fn error_text(answer: &Answer) -> String {
    let output: serde_json::Value = serde_json::from_str(answer.text("output")).unwrap_or_default();
    format!("{}\n{}", output["message"].as_str().unwrap_or_default(), answer.text("error"))
}

pub(crate) fn cleaning_progress(answer: &Answer) -> Result<CleaningProgress, RemoteError> {
    Ok(match answer.text("state") {
        "absent" => CleaningProgress::NotStarted,
        "running" => {
            let disks = answer.text("percent").lines().map(|it| it.parse().unwrap_or(0));
            CleaningProgress::Running(disks.min().unwrap_or(0).min(100))
        }
        "finished" => match one_line(answer.text("summary")) {
            summary if summary.is_empty() => return Err(unreadable("summary")),
            summary => CleaningProgress::Finished(summary),
        },
        "failed" => match one_line(answer.text("error")) {
            why if why.is_empty() => CleaningProgress::Failed("the job was stopped".into()),
            why => CleaningProgress::Failed(why),
        },
        _ => return Err(unreadable("state")),
    })
}

pub(crate) fn first_boot(answer: &Answer) -> Result<FirstBoot, RemoteError> {
    let cloud_init = cloud_init(answer.text("cloud-init"), answer.parse("cloud-init-exit")?)
        .ok_or_else(|| unreadable("cloud-init"))?;
    let mut boot =
        FirstBoot::new(answer.parse("install-id").ok(), cloud_init, answer.yes("bootstrapped")?);
    boot.log_tail = Redacted::new(answer.text("log").into());
    Ok(boot)
}

/// Parses `cloud-init status`. The status text takes precedence over the exit status, whose meaning
/// differs between versions.
fn cloud_init(output: &str, exit: u8) -> Option<CloudInit> {
    let status = output.lines().find_map(|line| line.strip_prefix("status:")).map(str::trim);
    Some(match (status, exit) {
        (Some("running" | "degraded running" | "not run" | "not started"), _) => CloudInit::Running,
        (Some("done"), 0) => CloudInit::Done,
        (Some("done"), EXIT_WARNINGS) | (Some("degraded done"), _) => CloudInit::Degraded,
        (Some("error"), _) => CloudInit::Failed,
        (Some("disabled"), _) | (None, EXIT_NOT_FOUND) => CloudInit::Absent,
        _ => return None,
    })
}

pub(crate) fn node_reset(answer: &Answer) -> Result<NodeReset, RemoteError> {
    match answer.text("state") {
        "running" => Ok(NodeReset::Running),
        "ended" => Ok(NodeReset::Ended),
        _ => Err(unreadable("state")),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cloud_init_is_judged_by_its_words_before_its_exit_status() {
        for (output, exit, expected) in [
            ("status: done", 0, Some(CloudInit::Done)),
            ("\nstatus: done\n", 2, Some(CloudInit::Degraded)),
            ("status: running", 0, Some(CloudInit::Running)),
            ("status: running", 2, Some(CloudInit::Running)),
            ("status: not run", 0, Some(CloudInit::Running)),
            ("status: not started", 1, Some(CloudInit::Running)),
            ("status: error", 1, Some(CloudInit::Failed)),
            ("status: disabled", 0, Some(CloudInit::Absent)),
            ("status: disabled", 2, Some(CloudInit::Absent)),
            ("", 127, Some(CloudInit::Absent)),
            ("", 124, None),
            ("status: done", 1, None),
            ("Traceback (most recent call last):", 1, None),
        ] {
            assert_eq!(cloud_init(output, exit), expected, "{output:?} with {exit}");
        }
    }

    #[test]
    fn a_system_without_a_marker_has_no_install_id() {
        let answer = "### install-id\n### cloud-init\nstatus: done\n### cloud-init-exit\n0\n\
            ### bootstrapped\nno\n";
        let expected = FirstBoot::new(None, CloudInit::Done, false);
        assert_eq!(first_boot(&Answer::new(answer)), Ok(expected));
    }

    #[test]
    fn an_install_is_not_finished_without_a_host_key() {
        let answer = Answer::new("### state\nfinished\n### error\n### host-key\n");
        assert_eq!(install_progress(&answer), Err(unreadable("host-key")));
    }

    #[test]
    fn an_installer_that_was_killed_has_failed() {
        let expected = InstallProgress::Failed(InstallStep::Preparing, NO_REASON_GIVEN.into());
        assert_eq!(install_progress(&Answer::new("### state\nfailed\n### error\n")), Ok(expected));
    }

    #[test]
    fn a_cleaning_is_as_far_as_its_slowest_disk() {
        for (answer, expected) in [
            ("running\n### percent\n100\n37\n", CleaningProgress::Running(37)),
            ("running\n### percent\n", CleaningProgress::Running(0)),
            (
                "finished\n### summary\na by b\nc by d\n",
                CleaningProgress::Finished("a by b; c by d".into()),
            ),
            ("failed\n### error\n", CleaningProgress::Failed("the job was stopped".into())),
        ] {
            let answer = Answer::new(&format!("### state\n{answer}"));
            assert_eq!(cleaning_progress(&answer), Ok(expected));
        }
        assert_eq!(cleaning_progress(&Answer::new("")), Err(unreadable("state")));
    }

    #[test]
    fn a_failure_names_its_step() {
        let answer = Answer::new("### state\nfailed\n### step\nwipe\n### error\nsda is in use\n");
        let expected = InstallProgress::Failed(InstallStep::Wiping, "sda is in use".into());
        assert_eq!(install_progress(&answer), Ok(expected));
    }
}
