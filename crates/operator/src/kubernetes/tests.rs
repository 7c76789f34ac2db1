//! Against a scripted API server, on a virtual clock.

use std::convert::Infallible;
use std::sync::Mutex;

use axum::body::Body;
use axum::http::Response;
use futures::future::join_all;
use ironherd_api::host::HetznerBareMetalHost as Host;
use tokio::time::{Instant, sleep};

use super::*;
use crate::json::{MOST_VALUES, decode};
use crate::lock::lock;

const LATENCY: Duration = Duration::from_secs(1);

#[derive(Default)]
struct Seen {
    at_once: usize,
    most_at_once: usize,
    bodies: Vec<Value>,
}

fn host() -> Value {
    let metadata = json!({"namespace": "a", "name": "a", "resourceVersion": "1"});
    json!({"metadata": metadata, "spec": {"serverID": 1}})
}

/// A client whose every request gets `reply`.
fn bench(reply: Value) -> (Kubernetes, Arc<Mutex<Seen>>) {
    let seen = Arc::<Mutex<Seen>>::default();
    let record = seen.clone();
    let service = tower::service_fn(move |request: http::Request<kube::client::Body>| {
        let (seen, reply) = (record.clone(), reply.to_string());
        async move {
            let body = request.into_body().collect_bytes().await.unwrap();
            lock(&seen).bodies.extend(serde_json::from_slice(&body));
            lock(&seen).at_once += 1;
            sleep(LATENCY).await;
            let mut seen = lock(&seen);
            seen.most_at_once = seen.most_at_once.max(seen.at_once);
            seen.at_once -= 1;
            Ok::<_, Infallible>(Response::new(Body::from(reply)))
        }
    });
    (Kubernetes::new(Client::new(service, "default")), seen)
}

#[tokio::test(start_paused = true)]
async fn floods_of_requests_are_bounded_and_hold_up_no_other_namespace() {
    for (floods, most) in [(1, AT_ONCE_IN_A_NAMESPACE), (5, AT_ONCE)] {
        let (kubernetes, seen) = bench(host());
        let read = async |namespace: String| {
            let start = Instant::now();
            kubernetes.get::<Host>(&Key::new(&namespace, "a")).await.unwrap();
            start.elapsed()
        };
        let flood = join_all((0..floods * 300).map(|n| read(format!("busy-{}", n % floods))));
        let (waits, other) = tokio::join!(flood, async {
            sleep(LATENCY * 2).await;
            read("quiet".into()).await
        });
        assert!(other <= LATENCY * 3, "{other:?}");
        assert_eq!(lock(&seen).most_at_once, most + usize::from(most < AT_ONCE));
        // Time spent in the queue does not count towards the request's timeout.
        assert!(waits.iter().any(|wait| *wait > TIMEOUT));
    }
}

#[tokio::test(start_paused = true)]
async fn a_write_never_replaces_a_list_that_was_read_in_part() {
    let mut stored = host();
    stored["metadata"]["finalizers"] = json!(vec!["example.com/a"; MOST_VALUES]);
    stored["spec"]["status"] = json!({"junk": vec![0; MOST_VALUES]});
    let before: Host = decode(&stored.to_string()).unwrap().0.unwrap();
    let (kubernetes, seen) = bench(host());

    let mut after = before.clone();
    after.spec.maintenance_mode = Some(true);
    kubernetes.save(&before, &after).await.unwrap();
    after.finalizers_mut().push("example.com/b".into());
    let refusal = kubernetes.save(&before, &after).await.err().unwrap().to_string();
    assert!(refusal.starts_with("metadata.finalizers is too large"), "{refusal}");

    let only = json!({"metadata": {"resourceVersion": "1"}, "spec": {"maintenanceMode": true}});
    assert_eq!(lock(&seen).bodies, [only]);
}

#[tokio::test(start_paused = true)]
async fn a_save_ends_with_the_removal_of_the_last_finalizer() {
    let mut finalized = host();
    finalized["metadata"]["deletionTimestamp"] = json!("2026-01-01T00:00:00Z");
    let (kubernetes, seen) = bench(finalized.clone());
    let finalized: Host = serde_json::from_value(finalized).unwrap();
    let (mut before, mut after) = (finalized.clone(), finalized.clone());
    before.finalizers_mut().push("example.com/a".into());
    after.status = Some(Default::default());

    let saved = kubernetes.save(&before, &after).await.unwrap();
    assert!(matches!(saved, Saved::Stored(stored) if stored == finalized));
    let only = json!({"metadata": {"resourceVersion": "1", "finalizers": null}});
    assert_eq!(lock(&seen).bodies, [only]);
}
