//! The login guard and the budget, under concurrent calls.

use std::num::NonZeroU32;

use futures::{FutureExt, future::join_all};
use hetzner_robot::limits::{LimitsApi, Quota};
use hetzner_robot::{Client, Error, Robot, key::KeyApi, server::ServerApi};
use serde_json::json;

use crate::stub::{Stub, at, login};

const TWO: NonZeroU32 = NonZeroU32::new(2).unwrap();

async fn sixty_calls(client: &Client) -> Vec<Result<(), Error>> {
    join_all((0..60).map(|_| async { client.list_servers().await.map(drop) })).await
}

#[tokio::test]
async fn a_wrong_or_revoked_password_costs_one_failed_login() {
    for earlier_calls in [0, 1] {
        let stub = Stub::start().await;
        let robot = stub.builder().build().unwrap();
        let client = login(&robot, "a", "old");
        for _ in 0..earlier_calls {
            client.list_servers().await.unwrap();
        }
        stub.refuse(401, "UNAUTHORIZED");
        for result in sixty_calls(&client).await {
            assert!(
                matches!(result, Err(Error::Unauthorized { probe_at }) if probe_at == at(3600))
            );
        }
        assert_eq!(stub.requests().len(), earlier_calls + 1);

        stub.reply(200, "[]");
        assert!(sixty_calls(&login(&robot, "a", "new")).await.iter().all(Result::is_ok));
    }
}

#[tokio::test]
async fn handles_built_apart_share_the_guard() {
    let stub = Stub::start().await;
    stub.refuse(401, "UNAUTHORIZED");
    let call = async |user: usize| {
        let robot = Robot::builder().base_url(stub.url.clone() + ["", "/"][user % 2]).build();
        login(&robot.unwrap(), &user.to_string(), "typo").list_servers().await
    };
    let results = join_all((0..6).map(call)).await;
    let held = results.iter().filter(|result| matches!(result, Err(Error::LoginHeldBack { .. })));
    assert_eq!(held.count(), 4);
    assert!(matches!(call(6).await, Err(Error::LoginHeldBack { .. })));
    assert_eq!(stub.requests().len(), 2);
}

#[tokio::test]
async fn the_guard_hears_the_reply_to_a_cancelled_call() {
    let stub = Stub::start().await;
    let client = stub.client();
    client.list_servers().await.unwrap();
    stub.stall();
    tokio::select! {
        result = client.list_servers() => panic!("a stalled call ended: {result:?}"),
        () = stub.received(2) => {}
    }
    stub.refuse(401, "UNAUTHORIZED");
    assert!(matches!(client.list_servers().await, Err(Error::Unauthorized { .. })));
    assert_eq!(stub.requests().len(), 2);
}

#[tokio::test]
async fn a_budget_belongs_to_a_user_and_a_quota() {
    let stub = Stub::start().await;
    let robot = stub.builder().quota(Quota::ServerRead, TWO).build().unwrap();
    let results = sixty_calls(&login(&robot, "a", "old")).await;
    assert_eq!((results.iter().flatten().count(), stub.requests().len()), (2, 2));

    stub.set_clock(3599);
    let rotated = login(&robot, "a", "new");
    assert_eq!(rotated.list_servers().await.unwrap_err().retry_at(), Some(at(3600)));
    rotated.list_keys().await.unwrap();
    login(&robot, "b", "p").list_servers().await.unwrap();

    stub.set_clock(3600);
    stub.refuse(500, "INTERNAL_ERROR");
    let third_try = rotated.list_servers().await;
    assert!(matches!(third_try, Err(Error::RateLimited { quota: Quota::ServerRead, .. })));
    assert_eq!(rotated.usage(Quota::ServerRead).calls, [at(3600); 2]);
}

#[tokio::test]
async fn obeys_a_rate_limit_that_others_caused() {
    let told = json!({"error": {"status": 403, "code": "RATE_LIMIT_EXCEEDED", "max_requests": 200, "interval": 900}});
    let documented = told.to_string().replace("max_requests", "max_request");
    for (body, until) in [(told.to_string(), 900), (documented, 900), ("Forbidden".into(), 3600)] {
        let stub = Stub::start().await;
        let client = stub.client();
        stub.reply(403, body);
        for result in sixty_calls(&client).await {
            assert!(matches!(result, Err(Error::RateLimited { until: it, .. }) if it == at(until)));
        }
        assert_eq!(stub.requests().len(), 1);
        stub.reply(200, "[]");
        client.list_keys().await.unwrap();
        stub.set_clock(until);
        client.list_servers().await.unwrap();
    }
}

#[tokio::test]
async fn a_process_killed_during_a_first_request_remembers_it() {
    let stub = Stub::start().await;
    stub.stall();
    let mut stored = hetzner_robot::Memory::default();
    for password in ["one", "two"] {
        let robot = stub.builder().build().unwrap();
        robot.restore(&stored);
        let (mut watch, client) = (robot.watch_memory(&[]), login(&robot, "a", password));
        tokio::select! {
            result = client.list_servers() => panic!("a stalled call ended: {result:?}"),
            memory = watch.changed() => stored = memory,
        }
    }
    let robot = stub.builder().build().unwrap();
    robot.restore(&stored);
    let third = login(&robot, "a", "three").login_refusal();
    assert!(matches!(third, Some(Error::LoginHeldBack { until }) if until == at(3600)));
}

#[tokio::test]
async fn a_restart_forgets_neither_rejections_nor_calls() {
    let stub = Stub::start().await;
    let robot = stub.builder().build().unwrap();
    login(&robot, "#ws+a", "right").list_servers().await.unwrap();
    let mut watch = robot.watch_memory(&[Quota::KeyRead]);
    login(&robot, "#ws+a", "right").list_servers().await.unwrap();
    assert!(watch.changed().now_or_never().is_none());

    stub.refuse(401, "UNAUTHORIZED");
    let typo = login(&robot, "#ws+a", "hunter2");
    let (_, rejected) = tokio::join!(watch.changed(), typo.list_servers());
    assert!(rejected.is_err());
    stub.reply(200, "[]");
    login(&robot, "#ws+a", "right").list_keys().await.unwrap();
    let stored = serde_json::to_string(&watch.changed().await).unwrap();
    assert!(!stored.contains("hunter2") && !stored.contains("#ws+a"), "{stored}");

    let restarted = stub.builder().build().unwrap();
    let typo = login(&restarted, "#ws+a", "hunter2");
    assert!(typo.login_refusal().is_none());
    restarted.restore(&serde_json::from_str(&stored).unwrap());
    assert_eq!(typo.login_refusal().unwrap().retry_at(), Some(at(3600)));
    assert!(matches!(typo.list_servers().await, Err(Error::Unauthorized { .. })));
    assert_eq!((stub.requests().len(), typo.usage(Quota::KeyRead).calls), (4, vec![at(0)]));
}
