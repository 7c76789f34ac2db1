//! Against a scripted API server, on a virtual clock.

use std::convert::Infallible;
use std::future::pending;

use axum::body::Body;
use axum::http::{Request, Response};
use futures::stream;
use k8s_openapi::api::core::v1::Namespace;
use kube::{Client, ResourceExt};
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::*;
use crate::json::StreamingClient;
use crate::watch::list_watch::WATCH_SECONDS;

#[derive(Clone, Copy, Debug)]
enum Server {
    /// Ends each watch on time, with no event and no bookmark.
    Quiet,
    /// Ends each watch on time, after a bookmark.
    Bookmarks,
    /// Accepts a watch, and then never sends anything or closes it.
    Mute,
    /// Ends each watch early but cleanly, as during a shutdown.
    Leaving,
    /// The connection of each watch is reset just as its time is up.
    Resetting,
    /// Never answers.
    Dead,
    Forbidding,
    /// Accepts each watch, and sends an error event.
    Failing,
}

fn namespace(name: &str, version: &str) -> Value {
    json!({"metadata": {"name": name, "resourceVersion": version}})
}

async fn answer(server: Server, query: &str) -> Response<Body> {
    let status = |code: u16| json!({"status": "Failure", "code": code});
    let event =
        |type_: &str, object: Value| format!("{}\n", json!({"type": type_, "object": object}));
    let after = |seconds: u32, last: Result<String, &'static str>| {
        Body::from_stream(stream::once(async move {
            sleep(Duration::from_secs(seconds.into())).await;
            last
        }))
    };
    let page = |name: &str, next: &str| {
        let metadata = json!({"resourceVersion": "1", "continue": next});
        json!({"metadata": metadata, "items": [namespace(name, "1")]}).to_string().into()
    };
    Response::new(match server {
        Server::Dead => pending().await,
        Server::Forbidding => {
            return Response::builder().status(403).body(status(403).to_string().into()).unwrap();
        }
        _ if query.contains("continue=more") => page("b", ""),
        _ if !query.contains("watch=true") => page("a", "more"),
        Server::Quiet => after(WATCH_SECONDS, Ok(String::new())),
        Server::Bookmarks => after(WATCH_SECONDS, Ok(event("BOOKMARK", namespace("", "9")))),
        Server::Mute => Body::from_stream(stream::pending::<Result<String, Infallible>>()),
        Server::Leaving => after(WATCH_SECONDS - 5, Ok(String::new())),
        Server::Resetting => after(WATCH_SECONDS, Err("connection reset")),
        Server::Failing => event("ERROR", status(500)).into(),
    })
}

struct Bench {
    feed: Feed<Namespace>,
    server: Arc<Mutex<Server>>,
    last_query: Arc<Mutex<String>>,
}

impl Bench {
    fn new(server: Server) -> Self {
        let (server, last_query) = (Arc::new(Mutex::new(server)), Arc::<Mutex<_>>::default());
        let (script, log) = (server.clone(), last_query.clone());
        let service = tower::service_fn(move |request: Request<kube::client::Body>| {
            let (server, query) = (*lock(&script), request.uri().to_string());
            *lock(&log) = query.clone();
            async move { Ok::<_, Infallible>(answer(server, &query).await) }
        });
        let streaming =
            StreamingClient { client: Client::new(service, "default"), max_object_mib: 1 };
        Self {
            feed: Feed::new(Selection::new(streaming, None), &Freshness::default()),
            server,
            last_query,
        }
    }

    /// Runs the feed for `seconds`, and returns how many lists finished.
    async fn run(&mut self, seconds: u64) -> usize {
        let (mut lists, mut names) = (0, Vec::new());
        let consume = async {
            loop {
                match self.feed.next().await {
                    Event::Init => names.clear(),
                    Event::InitApply(object) => names.push(object.name_any()),
                    _ => {
                        assert_eq!(names, ["a", "b"]);
                        lists += 1;
                    }
                }
            }
        };
        let _: Result<(), _> = timeout(Duration::from_secs(seconds), consume).await;
        lists
    }

    fn turn(&self, server: Server) {
        *lock(&self.server) = server;
    }
}

#[tokio::test(start_paused = true)]
async fn a_quiet_cluster_stays_healthy_and_is_listed_once() {
    for (server, version) in [(Server::Quiet, 1), (Server::Bookmarks, 9)] {
        let mut bench = Bench::new(server);
        assert_eq!(bench.run(3600).await, 1);
        assert!(!bench.feed.progress.is_stuck() && bench.feed.freshness.is_fresh());
        assert!(lock(&bench.last_query).ends_with(&format!("resourceVersion={version}")));
    }
}

/// A restored API server would accept the old resource version without an error, so only a relist
/// is safe.
#[tokio::test(start_paused = true)]
async fn however_a_watch_is_broken_the_kind_is_listed_anew_within_a_minute() {
    for server in [Server::Mute, Server::Leaving, Server::Resetting] {
        let mut bench = Bench::new(server);
        assert_eq!(bench.run(1).await, 1);
        bench.turn(Server::Quiet);
        assert_eq!((bench.run(60).await, bench.run(600).await), (1, 0), "{server:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_kind_is_relisted_after_the_process_was_suspended() {
    let mut bench = Bench::new(Server::Quiet);
    bench.run(1).await;
    sleep(Duration::from_mins(2)).await;
    assert_eq!(bench.run(5).await, 1);
}

#[tokio::test(start_paused = true)]
async fn the_kind_is_relisted_when_a_read_shows_a_rollback() {
    let mut bench = Bench::new(Server::Quiet);
    bench.run(1).await;
    bench.feed.freshness.report_rollback();
    assert_eq!((bench.run(5).await, bench.run(600).await), (1, 0));
}

#[tokio::test(start_paused = true)]
async fn caches_are_stale_from_an_outage_until_the_relist_is_applied() {
    for server in [Server::Dead, Server::Forbidding] {
        let mut bench = Bench::new(Server::Quiet);
        bench.run(1).await;
        bench.turn(server);
        bench.run(300).await;
        bench.turn(Server::Quiet);
        let list = async { while !matches!(bench.feed.next().await, Event::InitDone) {} };
        timeout(Duration::from_mins(2), list).await.unwrap();
        assert!(!bench.feed.freshness.is_fresh());
        bench.run(1).await;
        assert!(bench.feed.freshness.is_fresh());
    }
}

#[tokio::test(start_paused = true)]
async fn a_list_that_is_never_answered_is_repeated() {
    let mut bench = Bench::new(Server::Dead);
    assert_eq!(bench.run(60).await, 0);
    bench.turn(Server::Quiet);
    assert_eq!(bench.run(60).await, 1);
}

#[tokio::test(start_paused = true)]
async fn a_watch_is_stuck_only_after_a_long_failure_and_recovers() {
    for server in [Server::Dead, Server::Forbidding] {
        let mut bench = Bench::new(Server::Quiet);
        bench.run(60).await;
        bench.turn(server);
        bench.run(8 * 60).await;
        assert!(!bench.feed.progress.is_stuck());
        bench.run(8 * 60).await;
        assert!(bench.feed.progress.is_stuck());
        bench.turn(Server::Quiet);
        bench.run(120).await;
        assert!(!bench.feed.progress.is_stuck());
    }
}

#[tokio::test(start_paused = true)]
async fn what_keeps_failing_is_repeated_ever_more_slowly() {
    for server in [Server::Forbidding, Server::Failing] {
        let (mut bench, mut tries) = (Bench::new(server), 0);
        let count = async {
            loop {
                tries += usize::from(matches!(bench.feed.next().await, Event::Init));
            }
        };
        let _: Result<(), _> = timeout(Duration::from_mins(4), count).await;
        assert!((10..40).contains(&tries), "{server:?} {tries}");
    }
}

#[tokio::test(start_paused = true)]
async fn where_only_lists_succeed_work_goes_on_between_them() {
    let mut bench = Bench::new(Server::Failing);
    bench.run(120).await;
    assert!(bench.feed.freshness.is_fresh());
}
