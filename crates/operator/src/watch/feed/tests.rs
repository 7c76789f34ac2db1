//! Against a scripted API server, on a virtual clock.

use std::convert::Infallible;
use std::future::pending;

use axum::http::{Request, Response};
use futures::stream;
use k8s_openapi::api::core::v1::Namespace;
use serde_json::{Value, json};
use tokio::time::{sleep, timeout};

use super::*;

#[derive(Clone, Copy)]
enum Server {
    /// It ends each watch on time, with no event and no bookmark.
    Quiet,
    /// It keeps a watch open for good, with a bookmark each minute.
    Bookmarks,
    /// It accepts a watch, and then the connection dies without a word.
    Mute,
    /// It answers nothing.
    Dead,
    Forbidding,
    /// It accepts each watch, and fails it.
    Failing,
    /// It reports a new object on each watch.
    Busy,
}

async fn answer(server: Server, is_watch: bool) -> Response<Body> {
    let object = json!({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "a", "resourceVersion": "2"}});
    let status = |code: u16| json!({"status": "Failure", "code": code});
    let event =
        |type_: &str, object: Value| format!("{}\n", json!({"type": type_, "object": object}));
    let after = |seconds: u32, line: String| async move {
        sleep(Duration::from_secs(seconds.into())).await;
        Ok::<_, Infallible>(line)
    };
    Response::new(match server {
        Server::Dead => pending().await,
        Server::Forbidding => {
            return Response::builder().status(403).body(status(403).to_string().into()).unwrap();
        }
        _ if !is_watch => {
            json!({"metadata": {"resourceVersion": "1"}, "items": []}).to_string().into()
        }
        Server::Quiet => Body::from_stream(stream::once(after(WATCH_SECONDS, String::new()))),
        Server::Bookmarks => Body::from_stream(
            stream::repeat(event("BOOKMARK", object)).then(move |it| after(60, it)),
        ),
        Server::Mute => Body::from_stream(stream::pending::<Result<String, Infallible>>()),
        Server::Failing => event("ERROR", status(500)).into(),
        Server::Busy => Body::from_stream(stream::once(after(1, event("ADDED", object)))),
    })
}

struct Bench {
    feed: Feed<Namespace>,
    server: Arc<Mutex<Server>>,
}

impl Bench {
    fn new(server: Server) -> Self {
        let server = Arc::new(Mutex::new(server));
        let script = server.clone();
        let service = tower::service_fn(move |request: Request<kube::client::Body>| {
            let is_watch = request.uri().query().is_some_and(|query| query.contains("watch=true"));
            let server = *lock(&script);
            async move { Ok::<_, Infallible>(answer(server, is_watch).await) }
        });
        Self {
            feed: Feed::new(&Client::new(service, "default"), Api::all, Config::default()),
            server,
        }
    }

    /// How many lists have ended, and how many objects have been reported.
    async fn run(&mut self, minutes: u64) -> (usize, usize) {
        let (mut lists, mut objects) = (0, 0);
        let follow = async {
            loop {
                match self.feed.next().await {
                    Event::InitDone => lists += 1,
                    Event::Apply(_) => objects += 1,
                    _ => {}
                }
            }
        };
        let _: Result<(), _> = timeout(Duration::from_mins(minutes), follow).await;
        (lists, objects)
    }

    fn turn(&self, server: Server) {
        *lock(&self.server) = server;
    }
}

#[tokio::test(start_paused = true)]
async fn a_quiet_cluster_stays_healthy_and_is_listed_once() {
    for server in [Server::Quiet, Server::Bookmarks] {
        let mut bench = Bench::new(server);
        assert_eq!(bench.run(60).await, (1, 0));
        assert!(!bench.feed.progress.is_stuck());
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_dies_without_a_word_is_resumed() {
    let mut bench = Bench::new(Server::Mute);
    assert_eq!(bench.run(1).await, (1, 0));
    bench.turn(Server::Busy);
    let (lists, objects) = bench.run(2).await;
    assert!(lists == 0 && objects > 0, "{lists} {objects}");
}

#[tokio::test(start_paused = true)]
async fn a_list_that_is_never_answered_is_repeated() {
    let mut bench = Bench::new(Server::Dead);
    assert_eq!(bench.run(1).await, (0, 0));
    bench.turn(Server::Quiet);
    assert_eq!(bench.run(5).await, (1, 0));
}

#[tokio::test(start_paused = true)]
async fn a_watch_is_stuck_only_after_a_long_failure_and_recovers() {
    for server in [Server::Dead, Server::Forbidding] {
        let mut bench = Bench::new(Server::Quiet);
        bench.run(1).await;
        bench.turn(server);
        bench.run(8).await;
        assert!(!bench.feed.progress.is_stuck());
        bench.run(8).await;
        assert!(bench.feed.progress.is_stuck());
        bench.turn(Server::Quiet);
        bench.run(6).await;
        assert!(!bench.feed.progress.is_stuck());
    }
}

#[tokio::test(start_paused = true)]
async fn a_watch_that_is_accepted_and_always_fails_gives_way_to_lists() {
    assert_eq!(Bench::new(Server::Failing).run(12).await, (3, 0));
}

#[tokio::test(start_paused = true)]
async fn a_list_that_keeps_failing_is_repeated_ever_more_slowly() {
    let (mut bench, mut tries) = (Bench::new(Server::Forbidding), 0);
    let count = async {
        loop {
            tries += usize::from(matches!(bench.feed.next().await, Event::Init));
        }
    };
    let _: Result<(), _> = timeout(Duration::from_mins(4), count).await;
    assert!((10..40).contains(&tries), "{tries}");
}
