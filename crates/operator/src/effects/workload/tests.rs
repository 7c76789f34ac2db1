//! Against small stand-ins for a workload cluster's API.

use std::convert::Infallible;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Body;
use axum::http::Uri;
use futures::future::join_all;
use futures::{StreamExt, stream};
use ironherd_core::effect::{Interest, WorkloadView};
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, mpsc};
use tokio::time::timeout;

use super::*;
use crate::lock::lock;

/// Returns the kubeconfig of an API that answers every request through `answer`.
async fn serve<F>(answer: impl Fn(Uri) -> F + Clone + Send + Sync + 'static) -> Redacted<String>
where
    F: Future<Output = Body> + Send + 'static,
{
    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let server = format!("http://{}", listener.local_addr().unwrap());
    tokio::spawn(axum::serve(listener, Router::new().fallback(answer)).into_future());
    let kubeconfig = json!({
        "clusters": [{"name": "a", "cluster": {"server": server}}],
        "contexts": [{"name": "a", "context": {"cluster": "a"}}],
        "current-context": "a",
    });
    Redacted::new(kubeconfig.to_string())
}

fn list(items: impl IntoIterator<Item = Value>) -> Body {
    json!({"metadata": {"resourceVersion": "1"}, "items": Value::from_iter(items)})
        .to_string()
        .into()
}

#[tokio::test]
async fn a_kubeconfig_may_name_no_program_and_no_file() {
    for user in [json!({"exec": {"command": "false"}}), json!({"tokenFile": "/nonexistent"})] {
        let kubeconfig = json!({"users": [{"name": "admin", "user": user}]}).to_string();
        let fault = call(&kubeconfig, &WorkloadCall::ListNodes).await.unwrap_err();
        assert!(fault.to_string().contains("not allowed"), "{fault}");
    }
}

#[tokio::test]
async fn a_broken_kubeconfig_is_not_quoted() {
    let fault = call("users: hunter2", &WorkloadCall::ListNodes).await.unwrap_err();
    assert_eq!(fault.to_string(), "the cluster's kubeconfig Secret is unusable");
}

#[tokio::test]
async fn a_cluster_that_hangs_gets_few_connections_and_holds_up_no_other() {
    let (asked, gate) = (Arc::new(AtomicUsize::new(0)), Arc::new(Semaphore::new(0)));
    let (count, wait) = (asked.clone(), gate.clone());
    let hanging = serve(move |_| {
        count.fetch_add(1, Ordering::Relaxed);
        let wait = wait.clone();
        async move { (drop(wait.acquire().await), list([])).1 }
    });
    let (hanging, sound) = (hanging.await, serve(async |_| list([])).await);
    let workloads = Workloads::new();
    let flood = join_all((0..20).map(|_| workloads.call(&hanging, &WorkloadCall::ListNodes)));
    let (flood, ()) = tokio::join!(flood, async {
        workloads.call(&sound, &WorkloadCall::ListNodes).await.unwrap();
        assert!(asked.load(Ordering::Relaxed) <= AT_ONCE_IN_A_CLUSTER);
        gate.close();
    });
    assert!(flood.iter().all(Result::is_ok));
}

#[tokio::test]
async fn an_endless_list_of_nodes_is_refused() {
    let conditions = (0..1000).map(|n| json!({"type": n.to_string(), "status": "True"}));
    let node = json!({"metadata": {}, "status": {"conditions": Value::from_iter(conditions)}});
    let endless = serve(move |_| {
        let items =
            stream::iter([r#"{"items": ["#.into()]).chain(stream::repeat(format!("{node},")));
        async { Body::from_stream(items.map(Ok::<_, Infallible>)) }
    });
    let fault = call(endless.await.expose(), &WorkloadCall::ListNodes).await.unwrap_err();
    assert!(fault.to_string().contains("over 16 MiB"), "{fault}");
}

/// The state of a fake cluster: its CertificateSigningRequests, and the sender for watch events.
#[derive(Default)]
struct Requests {
    stored: Vec<Value>,
    watch: Option<mpsc::UnboundedSender<String>>,
}

fn request(name: impl ToString, groups: usize) -> Value {
    let since = "2026-01-01T00:00:00Z";
    json!({
        "metadata": {"name": name.to_string(), "resourceVersion": "1", "creationTimestamp": since},
        "spec": {"request": "", "signerName": "a", "username": "a", "groups": vec![""; groups]},
    })
}

async fn follow_requests(stored: Vec<Value>) -> (Connection, Arc<Mutex<Requests>>) {
    let cluster = Arc::new(Mutex::new(Requests { stored, watch: None }));
    let shared = cluster.clone();
    let kubeconfig = serve(move |uri| {
        let mut cluster = lock(&shared);
        std::future::ready(if uri.to_string().contains("watch=true") {
            let (sender, mut lines) = mpsc::unbounded_channel();
            cluster.watch = Some(sender);
            let lines = stream::poll_fn(move |context| lines.poll_recv(context));
            Body::from_stream(lines.map(Ok::<_, Infallible>))
        } else {
            list(cluster.stored.clone())
        })
    });
    (Connection::open(&kubeconfig.await, &Interest::new([].into(), Some("a"))), cluster)
}

async fn view_when(
    connection: &mut Connection,
    holds: impl Fn(&WorkloadView) -> bool,
) -> Arc<WorkloadView> {
    loop {
        match connection.latest().unwrap() {
            Reply::WorkloadView(Some(view)) if holds(&view) => return view,
            _ => timeout(QUEUE_TIMEOUT / 3, connection.changed()).await.unwrap(),
        }
    }
}

async fn take_watch(cluster: &Mutex<Requests>) -> mpsc::UnboundedSender<String> {
    let opened = async || Ok(lock(cluster).watch.take());
    ironherd_sim::sandbox::eventually("it watches", opened).await.unwrap()
}

#[tokio::test]
async fn a_restored_cluster_is_listed_anew() {
    let (mut connection, cluster) = follow_requests(vec![request("later", 0)]).await;
    let watch = take_watch(&cluster).await;
    lock(&cluster).stored = vec![request("earlier", 0)];
    drop(watch);
    view_when(&mut connection, |view| view.requests.keys().eq(["earlier"])).await;
}

#[tokio::test]
async fn requests_past_the_limit_wait_until_the_others_are_answered() {
    let all: Vec<_> = (0..8).map(|n| request(n, 5000)).collect();
    let (mut connection, cluster) = follow_requests(all.clone()).await;
    let held = view_when(&mut connection, |_| true).await.requests.len();
    assert_eq!(held, 5);

    let watch = take_watch(&cluster).await;
    for object in lock(&cluster).stored.drain(..held) {
        watch.send(json!({"type": "DELETED", "object": object}).to_string()).unwrap();
    }
    view_when(&mut connection, |view| view.requests.keys().eq(["5", "6", "7"])).await;
}
