//! Tests when `first-boot` relies on cloud-init's files, and when it asks cloud-init.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};

const ASKED: &str = "asked cloud-init";

/// The state that the script reports for these files, while cloud-init's process runs or not.
fn state(files: &[(&str, String)], is_running: bool) -> String {
    let folder = tempfile::tempdir().unwrap();
    for (name, content) in files {
        fs::write(folder.path().join(name), content).unwrap();
    }
    let fakes = format!("pgrep() {{ {is_running}; }}; timeout() {{ echo {ASKED}; }}\n");
    let script = fakes + &with_prelude!("first-boot").replace("/run/cloud-init", ".");
    let output = Command::new("bash").args(["-c", &script]).current_dir(&folder).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    let output = String::from_utf8(output.stdout).unwrap();
    output.lines().skip_while(|line| *line != "### cloud-init").nth(1).unwrap().into()
}

/// cloud-init's status, with these `changes` to a stage that has gone well.
fn status(changes: &Value) -> (&'static str, String) {
    let good = json!({"errors": [], "start": 1.5, "finished": 2.5});
    let mut stages = json!({"modules-config": good, "modules-final": good});
    for (field, value) in changes.as_object().unwrap() {
        stages["modules-config"][field] = value.clone();
    }
    ("status.json", format!("{:#}\n", json!({"v1": stages})))
}

#[test]
fn only_a_run_that_has_ended_without_errors_or_warnings_is_done_without_asking() {
    let result = || ("result.json", String::new());
    for (stage, expected) in [
        (json!({}), "status: done"),
        (json!({"recoverable_errors": {}}), "status: done"),
        (json!({"start": null, "finished": null}), "status: done"),
        (json!({"finished": null}), ASKED),
        (json!({"errors": ["a script failed"], "recoverable_errors": {}}), ASKED),
        (json!({"recoverable_errors": {"WARNING": ["deprecated"]}}), ASKED),
    ] {
        assert_eq!(state(&[status(&stage), result()], false), expected, "{stage}");
    }
    let one_line = r#"{"a": {"start": 1, "finished": 2, "errors": ["b"]}, "c": {"errors": []}}"#;
    for unknown in ["", "{}", one_line] {
        assert_eq!(state(&[("status.json", unknown.into()), result()], false), ASKED, "{unknown}");
    }
    assert_eq!(state(&[result()], false), ASKED);
}

#[test]
fn a_run_without_a_result_is_running_only_while_its_process_is() {
    let unfinished = [status(&json!({}))];
    assert_eq!(state(&unfinished, true), "status: running");
    assert_eq!(state(&unfinished, false), ASKED);
    assert_eq!(state(&[], true), ASKED);
}
