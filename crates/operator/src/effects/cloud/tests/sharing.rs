//! Tests of the lists that are cached per token, and of their invalidation.

use futures::future::join_all;
use ironherd_core::effect::project::Architecture;
use ironherd_core::effect::{Family, Power};

use super::*;

#[tokio::test]
async fn fifty_machines_cost_one_request_whether_it_fails_or_not() {
    for failures in [0, 1] {
        let bench = Bench::start().await;
        bench.cloud.fail_next("GET", "/servers", failures, 503);
        let mut outcomes = join_all((0..50).map(|_| bench.call(CloudCall::ListServers))).await;
        outcomes.push(bench.call(CloudCall::ListServers).await);
        outcomes.dedup();
        match failures {
            0 => assert_eq!(outcomes, [Ok(Reply::CloudServers([].into()))]),
            _ => assert!(matches!(outcomes[..], [Err(Fault::Unavailable(_))]), "{outcomes:?}"),
        }
        assert_eq!(bench.cloud.requests().len(), 1);
    }
}

#[tokio::test]
async fn types_images_and_keys_are_shared_too() {
    let bench = Bench::start().await;
    let images = CloudCall::FindImages("ubuntu-24.04".into(), Architecture::X86);
    for call in [CloudCall::ListServerTypes, CloudCall::ListKeys, images] {
        let outcomes = join_all((0..5).map(|_| bench.call(call.clone()))).await;
        assert!(outcomes.iter().all(Result::is_ok));
    }
    assert_eq!(["/server_types", "/ssh_keys", "/images"].map(|it| bench.reads_of(it)), [1, 1, 2]);
}

#[tokio::test]
async fn a_write_outdates_the_lists_that_it_can_change_and_no_other() {
    let bench = Bench::start().await;
    let id = bench.cloud.add_server("a", &[]).unwrap();
    let look = async || {
        for call in [CloudCall::ListServers, CloudCall::ListBalancers, CloudCall::ListNetworks] {
            bench.call(call).await.unwrap();
        }
        ["/servers", "/load_balancers", "/networks"].map(|it| bench.reads_of(it))
    };
    assert_eq!(look().await, [1, 1, 1]);
    bench.done(CloudCall::Power(id, Power::Reset)).await;
    assert_eq!(look().await, [2, 1, 1]);
    bench.done(CloudCall::Delete(Family::Server, id)).await;
    assert_eq!(look().await, [3, 2, 1]);
}

#[tokio::test]
async fn a_lost_reply_and_a_taken_name_outdate_the_list() {
    let bench = Bench::start().await;
    let create = async |name| bench.call(CloudCall::CreateServer(order(name).into())).await;
    assert_eq!(bench.servers().await.len(), 0);
    bench.cloud.lose_next_reply("POST", "/servers");
    assert!(matches!(create("a").await, Err(Fault::Unknown(_))));
    assert_eq!(bench.servers().await.len(), 1);

    bench.cloud.add_server("b", &[]).unwrap();
    assert_eq!(bench.servers().await.len(), 1);
    assert_eq!(create("b").await, Err(Fault::Conflict));
    assert_eq!(bench.servers().await.len(), 2);
}

#[tokio::test]
async fn a_list_in_flight_during_a_write_does_not_serve_the_writer() {
    let bench = Bench::start().await;
    let hold = bench.cloud.hold_next_reply("GET", "/servers");
    let writer = async {
        hold.reached().await;
        bench.create_server(order("a")).await;
        hold.release();
        bench.servers().await
    };
    let (before, after) = tokio::join!(bench.servers(), writer);
    assert_eq!((before.len(), after.len()), (0, 1));
}

#[tokio::test]
async fn a_rejected_token_costs_one_request_and_a_corrected_one_works_at_once() {
    let bench = Bench::start().await;
    bench.call(CloudCall::ListServerTypes).await.unwrap();
    bench.cloud.set_token(TOKEN, cloud::Access::Revoked);
    let mut outcomes = join_all((0..50).map(|_| bench.call(CloudCall::ListServers))).await;
    for call in [CloudCall::ListServerTypes, CloudCall::Delete(Family::Server, 1)] {
        outcomes.push(bench.call(call).await);
    }
    outcomes.dedup();
    assert!(matches!(outcomes[..], [Err(Fault::Unauthorized(_))]), "{outcomes:?}");
    assert_eq!(bench.cloud.requests().len(), 2);

    bench.cloud.set_token("new", cloud::Access::ReadWrite);
    bench.call_with("new", CloudCall::ListServers).await.unwrap();
}

#[tokio::test]
async fn a_throttled_write_leaves_the_list_in_use() {
    let bench = Bench::start().await;
    bench.servers().await;
    bench.cloud.spend_rate_limit(u16::MAX);
    bench.cloud.fail_next("GET", "/", 1, 429);
    for call in [CloudCall::GetServer(1), CloudCall::Delete(Family::Server, 1)] {
        assert!(matches!(bench.call(call).await, Err(Fault::Throttled(_))));
    }
    bench.servers().await;
    assert_eq!(bench.cloud.requests().len(), 2);
}

#[tokio::test(start_paused = true)]
async fn a_token_that_is_long_unused_is_forgotten() {
    let projects = Projects::new("http://127.0.0.1:1", &Settings::default()).unwrap();
    let project =
        |token: &str| Arc::downgrade(&projects.project(&Redacted::new(token.into())).unwrap());
    let (old, current) = (project("old"), project("current"));
    for _ in 0..3 {
        tokio::time::advance(FORGET_AFTER / 2).await;
        project("current");
    }
    assert_eq!((old.strong_count(), current.strong_count()), (0, 1));
}
