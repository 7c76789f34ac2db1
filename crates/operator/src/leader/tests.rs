//! Against a Lease in memory, on a virtual clock.

use std::convert::Infallible;
use std::future::pending;
use std::sync::Arc;

use axum::body::Body;
use axum::http::{Method, Request, Response};
use clap::Parser;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use serde_json::{Value, json};
use tokio::time::{advance, timeout};

use super::*;

type Stored = Arc<Mutex<Value>>;

/// How one candidate reaches the API server.
#[derive(Clone, Copy)]
enum Link {
    Working,
    Refusing,
    Silent,
    /// Requests take effect, and the answers to writes are lost.
    OneWay,
    /// The link works, and CAPH keeps renewing a Lease in its own namespace.
    BesideCaph,
    /// The link works, and the API server's clock is ten minutes behind.
    Skewed,
}

const SKEW: SignedDuration = SignedDuration::from_mins(-10);

fn free_lease() -> Stored {
    Arc::new(Mutex::new(json!({"metadata": {"name": LEASE, "resourceVersion": "1"}})))
}

async fn answer(
    request: Request<kube::client::Body>,
    stored: &Stored,
    link: Link,
) -> Response<Body> {
    match link {
        Link::Silent => pending().await,
        Link::Refusing => return Response::builder().status(500).body(Body::empty()).unwrap(),
        Link::Working | Link::OneWay | Link::BesideCaph | Link::Skewed => {}
    }
    if request.uri().path().contains(CAPH_NAMESPACE) {
        let spec = match link {
            Link::BesideCaph => {
                // CAPH's clock is skewed, and its Lease changes on every read.
                let renewed = MicroTime(Timestamp::now() + SKEW);
                let changes = rand::random::<u16>();
                json!({"holderIdentity": "caph", "renewTime": renewed, "leaseTransitions": changes})
            }
            _ => json!({"holderIdentity": "caph", "renewTime": MicroTime(Timestamp::UNIX_EPOCH)}),
        };
        return Response::new(json!({"metadata": {}, "spec": spec}).to_string().into());
    }
    if request.method() == Method::PUT {
        let sent = request.into_body().collect_bytes().await.unwrap();
        *stored.lock().await = serde_json::from_slice(&sent).unwrap();
        match link {
            Link::OneWay => pending().await,
            Link::Skewed => {
                let stamp = json!({"manager": MANAGER, "time": Time(Timestamp::now() + SKEW)});
                stored.lock().await["metadata"]["managedFields"] = json!([stamp]);
            }
            _ => {}
        }
    } else if request.method() == Method::POST {
        let sent = request.into_body().collect_bytes().await.unwrap();
        *stored.lock().await = serde_json::from_slice(&sent).unwrap();
    }
    match &*stored.lock().await {
        Value::Null => {
            let status = json!({"status": "Failure", "reason": "NotFound", "code": 404});
            Response::builder().status(404).body(status.to_string().into()).unwrap()
        }
        lease => Response::new(lease.to_string().into()),
    }
}

fn candidate(stored: &Stored) -> (Leadership, Arc<Mutex<Link>>) {
    let link = Arc::new(Mutex::new(Link::Working));
    let shared = (stored.clone(), link.clone());
    let service = tower::service_fn(move |request| {
        let (stored, link) = shared.clone();
        async move {
            let link = *link.lock().await;
            Ok::<_, Infallible>(answer(request, &stored, link).await)
        }
    });
    let kubernetes = Kubernetes::new(kube::Client::new(service, "default"));
    (Leadership::new(&kubernetes, &Flags::parse_from(["ironherd"])), link)
}

#[tokio::test(start_paused = true)]
async fn a_leader_that_cannot_renew_stops_well_before_the_next_starts() {
    for fault in [Link::Refusing, Link::Silent, Link::OneWay] {
        let stored = free_lease();
        let ((leader, link), (rival, _)) = (candidate(&stored), candidate(&stored));
        leader.acquire().await;
        let (broken_at, stopped_at, succeeded_at) = tokio::join!(
            async {
                sleep(Duration::from_secs(61)).await;
                *link.lock().await = fault;
                Instant::now()
            },
            async {
                leader.hold().await;
                Instant::now()
            },
            async {
                rival.acquire().await;
                Instant::now()
            },
        );
        assert!((broken_at..=broken_at + RENEW_DEADLINE).contains(&stopped_at));
        assert!(stopped_at + Duration::from_secs(5) <= succeeded_at);
    }
}

#[tokio::test(start_paused = true)]
async fn a_leader_outlasts_a_short_outage_and_stops_at_once_when_replaced() {
    let stored = free_lease();
    let (leader, link) = candidate(&stored);
    leader.acquire().await;
    *link.lock().await = Link::Refusing;
    assert!(timeout(Duration::from_secs(5), leader.hold()).await.is_err());
    *link.lock().await = Link::Working;
    assert!(timeout(Duration::from_secs(61), leader.hold()).await.is_err());

    stored.lock().await["spec"]["holderIdentity"] = json!("caph");
    assert!(timeout(RETRY + RETRY, leader.hold()).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn only_the_leader_can_release_the_lease() {
    let stored = free_lease();
    let ((leader, _), (rival, _)) = (candidate(&stored), candidate(&stored));
    leader.acquire().await;
    rival.release().await;
    assert!(timeout(RETRY, rival.acquire()).await.is_err());
    leader.release().await;
    assert!(timeout(RETRY, rival.acquire()).await.is_ok());
}

#[test]
fn a_held_lease_is_free_only_after_its_holders_own_duration() {
    let held = |holder: &str| LeaseSpec {
        holder_identity: Some(holder.into()),
        lease_duration_seconds: Some(60),
        ..LeaseSpec::default()
    };
    assert!(!is_free(&held("caph"), Duration::from_secs(59)));
    assert!(is_free(&held("caph"), Duration::from_secs(61)));
    assert!(is_free(&held(""), Duration::ZERO));
    assert!(is_free(&LeaseSpec::default(), Duration::ZERO));
}

#[tokio::test(start_paused = true)]
async fn nobody_leads_while_caph_does_in_its_own_namespace() {
    let (candidate, link) = candidate(&free_lease());
    *link.lock().await = Link::BesideCaph;
    assert!(timeout(Duration::from_secs(61), candidate.acquire()).await.is_err());
    *link.lock().await = Link::Working;
    candidate.acquire().await;
    *link.lock().await = Link::BesideCaph;
    assert!(timeout(RETRY + RETRY, candidate.hold()).await.is_ok());
}

#[tokio::test(start_paused = true)]
async fn queued_work_does_not_go_on_after_a_pause_that_outlasts_the_lease() {
    for (pause, goes_on) in [(RETRY, true), (RENEW_DEADLINE, false)] {
        let (leader, _) = candidate(&free_lease());
        let fence = leader.fence();
        assert!(!fence.is_open());
        leader.acquire().await;

        let (turn, queue) = tokio::sync::oneshot::channel();
        let mut work = Box::pin(fence.guard(queue));
        assert!(futures::poll!(&mut work).is_pending());
        // Nothing runs meanwhile, not even the renewal.
        advance(pause).await;
        turn.send(()).unwrap();
        assert_eq!(timeout(RETRY, work).await.is_ok(), goes_on, "{pause:?}");
    }
}

#[tokio::test(start_paused = true)]
async fn a_deleted_lease_is_not_taken_before_its_holder_has_stopped() {
    let stored = free_lease();
    let ((leader, link), (rival, _)) = (candidate(&stored), candidate(&stored));
    leader.acquire().await;
    let delete = async {
        sleep(RETRY + RETRY / 2).await;
        *link.lock().await = Link::Silent;
        *stored.lock().await = Value::Null;
    };
    let succeed = async {
        rival.acquire().await;
        assert!(!leader.fence().is_open());
    };
    tokio::join!(leader.hold(), delete, succeed);
}

#[tokio::test(start_paused = true)]
async fn a_leader_goes_by_the_api_servers_clock() {
    let (leader, link) = candidate(&free_lease());
    let time = Timestamp::now();
    *link.lock().await = Link::Skewed;
    leader.acquire().await;
    let error = leader.clock().convert(time).duration_since(time + SKEW);
    assert!(error.abs() <= SignedDuration::from_secs(3), "{error}");
}
