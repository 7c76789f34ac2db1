//! The login guard and the budget, judged by the simulator's own counts.

use futures::future::join_all;
use hetzner_robot::boot::{RescueApi, RescueOs, RescueRequest};
use hetzner_robot::cancellation::ServerCancellationApi;
use hetzner_robot::{key::KeyApi, limits::Quota, server::ServerApi, wol::WolApi};
use rand::{RngExt, SeedableRng, rngs::StdRng};

use super::*;

#[tokio::test]
async fn sixty_calls_with_a_typo_cost_one_login_and_spare_another_account() {
    let scene = Scene::start().await;
    scene.hetzner.add_account("#ws+other", "other");
    let robot = scene.builder().build().unwrap();
    let sixty = async |user, password| {
        let client = login(&robot, user, password);
        join_all((0..60).map(|_| client.list_servers())).await
    };
    let (typo, other) = tokio::join!(sixty(USER, "typo"), sixty("#ws+other", "other"));
    assert!(typo.iter().all(|result| matches!(result, Err(Error::Unauthorized { .. }))));
    assert!(other.iter().all(Result::is_ok));
    assert!(sixty(USER, PASSWORD).await.iter().all(Result::is_ok));
    assert_eq!(scene.hetzner.failed_logins(), 1);
}

#[tokio::test]
async fn a_day_of_typos_probes_and_restarts_blocks_nothing() {
    let scene = Scene::start().await;
    let mut rng = StdRng::seed_from_u64(17);
    let mut robot = scene.builder().build().unwrap();
    let (mut typos, mut worked) = (vec!["typo".to_owned()], 0);
    for step in 0..24 * 12 {
        if rng.random_ratio(1, 40) {
            let stored = robot.memory(&[]);
            robot = scene.builder().build().unwrap();
            robot.restore(&stored);
        }
        // The first 12 hours have few enough failures for probes. The rest have more typos than the
        // guard can let through.
        if step > 12 * 12 && rng.random_ratio(1, 4) {
            typos.push(format!("typo {step}"));
        }
        match login(&robot, USER, PASSWORD).list_keys().await {
            Ok(_) => worked += 1,
            Err(error) => assert!(matches!(error, Error::LoginHeldBack { .. }), "{error}"),
        }
        for typo in &typos {
            login(&robot, USER, typo).list_keys().await.unwrap_err();
            assert!(!scene.hetzner.is_blocked(), "step {step}");
        }
        if step == 12 * 12 {
            assert_eq!(
                (scene.hetzner.failed_logins(), worked),
                (3, step + 1),
                "a typo and two probes"
            );
        }
        scene.advance(Duration::from_mins(5));
    }
    assert!(scene.hetzner.failed_logins() > 15 && scene.hetzner.refused_calls().is_empty());
}

#[tokio::test]
async fn a_greedy_caller_gets_the_whole_quota_and_no_refusal() {
    let scene = Scene::start().await;
    let client = scene.client();
    let (mut woken, mut read) = (0, 0);
    for _ in 0..3 * 6 {
        woken += join_all((0..4).map(|_| client.send_wol(SERVER))).await.iter().flatten().count();
        for _ in 0..30 {
            read += usize::from(client.list_servers().await.is_ok());
            read += usize::from(client.get_server_cancellation(SERVER).await.is_ok());
        }
        scene.advance(Duration::from_secs(601));
    }
    assert_eq!((woken, read), (3 * 10, 3 * 200));
    assert!(scene.hetzner.refused_calls().is_empty());
}

#[tokio::test]
async fn a_quota_that_another_client_spent_costs_one_refusal() {
    let scene = Scene::start().await;
    scene.hetzner.spend_quota(USER, "GET", "server", usize::MAX);
    let client = scene.client();
    for result in join_all((0..60).map(|_| client.get_server(SERVER))).await {
        assert!(matches!(result, Err(Error::RateLimited { quota: Quota::ServerRead, .. })));
    }
    client.list_keys().await.unwrap();
    scene.advance(Duration::from_mins(50));
    client.list_servers().await.unwrap_err();
    scene.advance(Duration::from_mins(11));
    client.list_servers().await.unwrap();
    assert_eq!(scene.hetzner.refused_calls().len(), 1);
}

#[tokio::test]
async fn no_password_reaches_debug_an_error_or_a_trace() {
    // A global subscriber, because a scoped one misses events that a parallel test reaches first.
    let log = tempfile::NamedTempFile::new().unwrap();
    let writer = Mutex::new(log.reopen().unwrap());
    tracing_subscriber::fmt().with_max_level(tracing::Level::TRACE).with_writer(writer).init();

    let scene = Scene::start().await;
    let robot = scene.builder().build().unwrap();
    let client = login(&robot, USER, PASSWORD);
    scene.hetzner.fail_next("GET", "/server", 1, 500);
    client.list_servers().await.unwrap();
    let rescue =
        client.activate_rescue(SERVER, &RescueRequest::new(RescueOs::Linux)).await.unwrap();
    scene.hetzner.lose_next_reply("POST", "/wol");
    let lost = client.send_wol(SERVER).await.unwrap_err();
    let rejected = login(&robot, USER, "wrong-horse-battery").list_keys().await.unwrap_err();

    let memory = serde_json::to_string(&robot.memory(Quota::ALL)).unwrap();
    let mut shown =
        format!("{client:?} {rescue:?} {lost} {lost:?} {rejected} {rejected:?} {memory}");
    shown += &std::fs::read_to_string(log.path()).unwrap();
    assert!(shown.contains("retrying a read") && shown.contains("/boot/321/rescue"));
    // The second string is the start of this user's base64 `Authorization` header.
    for secret in ["horse-battery", "I3dzK3RlYW06", rescue.password.as_ref().unwrap().expose()] {
        assert!(!shown.contains(secret), "{secret}");
    }
}
