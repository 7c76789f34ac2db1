//! Tests the shared backoff during outages, and writes that lose their permit.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering};
use std::time::Duration;

use futures::future::join_all;
use hetzner_robot::limits::{LimitsApi, Quota};
use hetzner_robot::reset::{ResetApi, ResetType};
use hetzner_robot::server::{ServerApi, ServerNumber};
use hetzner_robot::{Client, Error, Robot};

use crate::stub::{SERVER, Stub, login};

const PAUSE: Duration = Duration::from_secs(24);

fn robot_with_backoff(stub: &Stub) -> Robot {
    stub.builder().back_off_in_outages(PAUSE).read_retries(2, Duration::ZERO).build().unwrap()
}

/// Whether the call gets Robot's `NotFound` error, which is a valid response and not an outage.
async fn is_answered(client: &Client, server: u64) -> bool {
    matches!(client.get_reset_options(ServerNumber(server)).await, Err(Error::NotFound(_)))
}

/// Calls Robot for forty servers every half minute. Returns how many calls got a valid response.
async fn retry_during(stub: &Stub, client: &Client, seconds: Range<i64>) -> usize {
    let mut answered = 0;
    for second in seconds.step_by(30) {
        stub.set_clock(second);
        let calls = join_all((0..40).map(|server| is_answered(client, server))).await;
        answered += calls.into_iter().filter(|it| *it).count();
    }
    answered
}

#[tokio::test]
async fn an_outage_costs_few_calls_and_all_go_on_at_their_next_try() {
    for (status, body) in [(503, ""), (502, "<html>"), (404, "<html>"), (200, "{\"reset\": [")] {
        let stub = Stub::start().await;
        let robot = robot_with_backoff(&stub);
        let client = login(&robot, "a", "hunter2");
        stub.reply(status, body);
        assert_eq!(retry_during(&stub, &client, 0..180).await, 0);
        assert!(stub.requests().len() <= 20, "{status}: {:?}", stub.requests());
        assert_eq!(client.usage(Quota::ResetRead).calls.len(), stub.requests().len());

        stub.refuse(404, "RESET_NOT_AVAILABLE");
        assert!(is_answered(&login(&robot, "b", "hunter2"), 0).await, "another account waits");
        assert_eq!(retry_during(&stub, &client, 180..210).await, 40);
    }
}

#[tokio::test]
async fn an_hours_outage_leaves_a_part_of_the_scarcest_quota() {
    let stub = Stub::start().await;
    let client = login(&robot_with_backoff(&stub), "a", "hunter2");
    stub.reply(503, "");
    for second in (0..3600).step_by(5) {
        stub.set_clock(second);
        let server = ServerNumber(second.unsigned_abs() % 200);
        let error = client.send_reset(server, ResetType::Hardware).await.unwrap_err();
        assert!(matches!(error, Error::Maintenance | Error::Transport(_)), "{error}");
    }
    assert!((20..=34).contains(&stub.requests().len()), "{}", stub.requests().len());
}

#[tokio::test]
async fn one_server_that_keeps_failing_holds_up_no_other_and_costs_little() {
    let stub = Stub::start().await;
    let client = login(&robot_with_backoff(&stub), "a", "hunter2");
    for second in (0..3600).step_by(30) {
        stub.set_clock(second);
        stub.refuse(500, "INTERNAL_ERROR");
        assert!(!is_answered(&client, 1).await);
        stub.refuse(404, "RESET_NOT_AVAILABLE");
        assert!(is_answered(&client, 2).await);
    }
    let wasted = stub.requests().iter().filter(|it| *it == "GET /reset/1").count();
    assert!(wasted <= 25, "{wasted}");
}

#[tokio::test]
async fn a_write_that_has_lost_its_permit_in_the_queue_is_not_sent() {
    let (stub, is_leader) = (Stub::start().await, Arc::new(AtomicBool::new(true)));
    let permit = is_leader.clone();
    let robot = stub.builder().permit_writes(move || permit.load(Ordering::SeqCst));
    let client = login(&robot.build().unwrap(), "a", "hunter2");
    stub.stall();
    let depose = async {
        stub.received(1).await;
        is_leader.store(false, Ordering::SeqCst);
        stub.reply(200, "[]");
    };
    let (read, write, ()) = tokio::join!(
        biased;
        client.list_servers(),
        client.send_reset(SERVER, ResetType::Hardware),
        depose
    );
    assert!(read.is_ok() && matches!(write, Err(Error::NotPermitted)), "{write:?}");
    assert_eq!(stub.requests(), ["GET /server"]);
    assert_eq!(client.usage(Quota::ResetWrite).calls, []);
}

#[tokio::test]
async fn a_write_that_has_lost_its_permit_while_connecting_is_not_sent() {
    let stub = Stub::start().await;
    let asked = AtomicU8::new(0);
    // The permit passes two checks: after the queue, and at the start of connecting.
    let robot = stub.builder().permit_writes(move || asked.fetch_add(1, Ordering::SeqCst) < 2);
    let client = login(&robot.build().unwrap(), "a", "hunter2");
    let write = client.send_reset(SERVER, ResetType::Hardware).await;
    assert!(matches!(write, Err(Error::OutcomeUnknown(_))), "{write:?}");
    client.list_servers().await.unwrap();
    assert_eq!(stub.requests(), ["GET /server"]);
}
