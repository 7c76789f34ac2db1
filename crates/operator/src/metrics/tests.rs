use std::collections::BTreeSet;
use std::time::Duration;

use ironherd_api::host::HetznerBareMetalHost as Host;
use ironherd_api::names::annotation::DELETE_FOR_MOVE;
use ironherd_api::remediation::HCloudRemediation as Request;
use jiff::Timestamp;
use serde_json::{Value, from_value, json};
use tokio::time::advance;

use super::remediations::MAX_CAUSES;
use super::*;

fn host(name: &str, state: &str) -> Host {
    let status = json!({"provisioningState": state});
    from_value(json!({"metadata": {"name": name}, "spec": {"serverID": 1}, "status": status}))
        .unwrap()
}

fn request(status: &Value) -> Request {
    from_value(json!({"metadata": {}, "spec": {}, "status": status})).unwrap()
}

fn triggered_by(conditions: &[&str]) -> Value {
    let conditions =
        Vec::from_iter(conditions.iter().map(|it| json!({"type": it, "status": "True"})));
    json!({"trigger": {"reason": "NodeStartupTimeout", "nodeConditions": conditions}})
}

fn usage(calls: usize) -> Usage {
    let mut usage = Usage::new(50.try_into().unwrap());
    usage.calls = vec![Timestamp::UNIX_EPOCH; calls];
    usage
}

/// The samples that start with `ironherd_` and `name`, with that prefix removed.
fn samples(metrics: &Metrics, name: &str) -> Vec<String> {
    let (text, name) = (metrics.to_string(), format!("ironherd_{name}"));
    let samples = text.lines().filter_map(|line| line.strip_prefix(&name)).map(String::from);
    BTreeSet::from_iter(samples).into_iter().collect()
}

#[tokio::test(start_paused = true)]
async fn a_step_is_timed_from_its_start_to_its_end() {
    let metrics = Metrics::new();
    metrics.hosts.start_counting();
    let states =
        ["inspecting", "available", "preparing", "image-installing"].map(|it| host("a", it));
    for pair in states.windows(2) {
        metrics.hosts.count_change(Some(&pair[0]), Some(&pair[1]));
        advance(Duration::from_secs(30)).await;
        metrics.hosts.count_change(Some(&pair[1]), Some(&pair[1]));
        advance(Duration::from_secs(12)).await;
    }
    // The start of the inspection was not observed, and `available` is not a timed state.
    assert_eq!(
        samples(&metrics, "host_step_duration_seconds_sum"),
        [r#"{state="preparing"} 42.0"#]
    );

    let hosts = [states[3].clone(), host("b", "inspecting"), host("c", "inspecting")];
    metrics.hosts.update_gauges(&hosts.map(Arc::new));
    for (series, value) in [
        (r#"hosts{state="inspecting"}"#, " 2"),
        (r#"hosts{state="retired"}"#, " 0"),
        (r#"host_step_longest_seconds{state="image-installing"}"#, " 42"),
        (r#"host_step_longest_seconds{state="inspecting"}"#, " 126"),
        (r#"host_step_longest_seconds{state="preparing"}"#, " 0"),
    ] {
        assert_eq!(samples(&metrics, series), [value], "{series}");
    }
}

#[test]
fn a_remediation_counts_once_by_how_it_ends() {
    let given_up = json!({"phase": "Deleting machine"});
    let retired = json!({"phase": "Deleting machine", "retirementCause": "disks"});
    for (conditions, end, labels) in [
        (&["Ready"][..], json!({"retryCount": 1}), r#"outcome="healed",cause="Ready""#),
        (&["Ready"], json!({"phase": "Succeeded"}), r#"outcome="withdrawn",cause="Ready""#),
        (&[], given_up, r#"outcome="replaced",cause="NodeStartupTimeout""#),
        (&["Ready", "DisksFailure"], retired, r#"outcome="retired",cause="DisksFailure""#),
        (&["a\"b"], json!({}), r#"outcome="withdrawn",cause="other""#),
    ] {
        let (metrics, mut status) = (Metrics::new(), triggered_by(conditions));
        let first = request(&status);
        status.as_object_mut().unwrap().extend(end.as_object().unwrap().clone());
        let last = request(&status);
        for pair in [None, Some(&first), Some(&last), Some(&last), None].windows(2) {
            metrics.remediations.count_change(pair[0], pair[1]);
        }
        assert_eq!(samples(&metrics, "remediations_total"), [format!("{{{labels}}} 1")]);
    }
}

#[test]
fn a_moved_remediation_has_not_ended() {
    let (metrics, mut moved) = (Metrics::new(), request(&json!({})));
    moved.metadata.annotations = Some([(DELETE_FOR_MOVE.into(), String::new())].into());
    metrics.remediations.count_change(Some(&moved), None);
    assert_eq!(samples(&metrics, "remediations_total"), [""; 0]);
}

#[test]
fn causes_are_few_whatever_the_health_checks_name() {
    let metrics = Metrics::new();
    for number in 0..100 {
        let request = request(&triggered_by(&[&format!("Fault{number}")]));
        metrics.remediations.count_change(Some(&request), None);
    }
    assert_eq!(samples(&metrics, "remediations_total").len(), MAX_CAUSES + 1);
}

#[test]
fn the_account_with_the_least_quota_is_shown() {
    let (metrics, mut closed) = (Metrics::new(), usage(1));
    closed.next_slot = Some(Timestamp::MAX);
    let (resets, keys) = (Quota::ResetWrite, Quota::KeyRead);
    metrics.robot.update_gauges(&[(resets, usage(3)), (resets, usage(40)), (keys, closed)]);
    let shown = |name| samples(&metrics, name).join(" ");
    assert_eq!(shown("robot_quota_remaining"), r#"{quota="key-read"} 0 {quota="reset-write"} 10"#);
    assert_eq!(
        shown("robot_requests_last_hour"),
        r#"{quota="key-read"} 1 {quota="reset-write"} 43"#
    );
    assert_eq!(shown("robot_quota_limit"), r#"{quota="key-read"} 50 {quota="reset-write"} 50"#);
}

#[test]
fn a_failed_reconcile_counts_as_an_error() {
    let metrics = Metrics::new();
    [true, false, false].into_iter().for_each(|result| metrics.count_reconcile("A", result));
    let expected = [r#"{kind="A",result="error"} 2"#, r#"{kind="A",result="success"} 1"#];
    assert_eq!(samples(&metrics, "reconciles_total"), expected);
}
