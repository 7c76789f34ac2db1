//! The watches of one workload cluster. They run apart from any reconcile, so none waits for them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use futures::stream::{BoxStream, SelectAll};
use futures::{StreamExt, TryStreamExt};
use ironherd_api::Redacted;
use ironherd_core::effect::{
    CertificateRequest, Fault, Interest, Outcome, Reply, WorkloadSecret, WorkloadView,
};
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::core::v1::Secret;
use kube::runtime::watcher::{self, Event};
use kube::{Api, Client, ResourceExt};
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tracing::{Instrument, debug};

use super::SECRETS_NAMESPACE;
use super::client::{WATCH_SECONDS, connect, fault};
use crate::kubernetes::{Object, data_of};

/// Changes come in bursts. It also slows a quarrel with another writer of the same Secret.
const GATHERING: Duration = Duration::from_millis(250);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// Short, because a new cluster's Nodes wait for the credentials.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const LIST_TIMEOUT: Duration = Duration::from_secs(30);
const PAGE_SIZE: u32 = 100;

/// Keeps a view of a workload cluster current, through any outage, until it is dropped.
pub(crate) struct Connection {
    kubeconfig: Redacted<String>,
    interest: Interest,
    latest: watch::Receiver<Outcome>,
    _task: JoinSet<()>,
}

impl Connection {
    pub(crate) fn open(kubeconfig: &Redacted<String>, interest: &Interest) -> Self {
        let (sender, latest) = watch::channel(Ok(Reply::WorkloadView(None)));
        let mut task = JoinSet::new();
        task.spawn(follow(kubeconfig.clone(), interest.clone(), sender).in_current_span());
        Self { kubeconfig: kubeconfig.clone(), interest: interest.clone(), latest, _task: task }
    }

    pub(crate) fn serves(&self, kubeconfig: &Redacted<String>, interest: &Interest) -> bool {
        let is_running = self.latest.has_changed().is_ok();
        is_running && self.kubeconfig == *kubeconfig && self.interest == *interest
    }

    pub(crate) fn latest(&mut self) -> Outcome {
        self.latest.borrow_and_update().clone()
    }

    /// Waits until [`latest`](Self::latest) has news, or the connection no longer serves.
    pub(crate) async fn changed(&self) {
        let _ = self.latest.clone().changed().await;
        sleep(GATHERING).await;
    }
}

/// A watch that breaks is no outage: API servers restart. Only a failure to list again is one.
async fn follow(kubeconfig: Redacted<String>, interest: Interest, latest: watch::Sender<Outcome>) {
    let publish = |news: Outcome| {
        latest.send_if_modified(|known| std::mem::replace(known, news) != *known);
    };
    let mut pause = FIRST_PAUSE;
    loop {
        let started = Instant::now();
        match Watches::start(kubeconfig.expose(), &interest).await {
            Ok(mut watches) => loop {
                publish(Ok(Reply::WorkloadView(Some(watches.view.clone()))));
                if let Err(error) = watches.advance().await {
                    debug!(fault = %fault(&error), "a watch of the workload cluster has broken");
                    break;
                }
            },
            Err(fault) => publish(Err(fault)),
        }
        if started.elapsed() > LONGEST_PAUSE {
            pause = FIRST_PAUSE;
        }
        sleep(pause.mul_f64(rand::random_range(0.5..1.0))).await;
        pause = LONGEST_PAUSE.min(pause * 2);
    }
}

/// They are given up at their first error, so each lists only once.
struct Watches {
    changes: SelectAll<BoxStream<'static, watcher::Result<Change>>>,
    unlisted: usize,
    view: Arc<WorkloadView>,
}

/// `None` takes the object of that name out of the view.
enum Change {
    Secret(String, Option<WorkloadSecret>),
    Request(String, Option<CertificateRequest>),
    Listed,
}

impl Watches {
    /// Returns once everything is listed.
    async fn start(kubeconfig: &str, interest: &Interest) -> Result<Self, Fault> {
        let mut watches = Self::new(&connect(kubeconfig).await?, interest);
        let list = async {
            while watches.unlisted > 0 {
                watches.advance().await?;
            }
            Ok(())
        };
        let listed = timeout(LIST_TIMEOUT, list).await.context("no answer").flatten();
        listed.map(|()| watches).map_err(|error| fault(&error))
    }

    fn new(client: &Client, interest: &Interest) -> Self {
        let secrets = interest.secrets.iter().map(|name| {
            let api = Api::namespaced(client.clone(), SECRETS_NAMESPACE);
            changes(api, "metadata.name", name, |name, it| Change::Secret(name, it.map(secret)))
        });
        let requests = interest.signer.map(|signer| {
            changes(Api::all(client.clone()), "spec.signerName", signer, |name, it| {
                Change::Request(name, it.and_then(unanswered))
            })
        });
        let changes: SelectAll<_> = secrets.chain(requests).collect();
        Self { unlisted: changes.len(), changes, view: Arc::default() }
    }

    async fn advance(&mut self) -> Result<()> {
        let change = self.changes.try_next().await?.context("there is nothing to watch")?;
        let view = Arc::make_mut(&mut self.view);
        match change {
            Change::Secret(name, Some(secret)) => drop(view.secrets.insert(name, secret)),
            Change::Secret(name, None) => drop(view.secrets.remove(&name)),
            Change::Request(name, Some(it)) => drop(view.requests.insert(name, Arc::new(it))),
            Change::Request(name, None) => drop(view.requests.remove(&name)),
            Change::Listed => self.unlisted = self.unlisted.saturating_sub(1),
        }
        Ok(())
    }
}

/// The changes to the objects whose `field` has this value.
fn changes<K: Object>(
    api: Api<K>,
    field: &str,
    value: &str,
    change: fn(String, Option<K>) -> Change,
) -> BoxStream<'static, watcher::Result<Change>> {
    let value = value.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
    let config = watcher::Config::default().fields(&format!("{field}={value}"));
    let events = watcher::watcher(api, config.timeout(WATCH_SECONDS).page_size(PAGE_SIZE));
    let changes = events.try_filter_map(move |event| async move {
        Ok(match event {
            Event::Apply(it) | Event::InitApply(it) => Some(change(it.name_any(), Some(it))),
            Event::Delete(it) => Some(change(it.name_any(), None)),
            Event::InitDone => Some(Change::Listed),
            Event::Init => None,
        })
    });
    changes.boxed()
}

fn secret(secret: Secret) -> WorkloadSecret {
    WorkloadSecret::new(secret.resource_version().unwrap_or_default(), data_of(secret))
}

fn unanswered(request: CertificateSigningRequest) -> Option<CertificateRequest> {
    let CertificateSigningRequest { metadata, spec, status } = request;
    if status.and_then(|status| status.conditions).is_some_and(|all| !all.is_empty()) {
        return None;
    }
    let mut slim = CertificateRequest::default();
    slim.version = metadata.resource_version?;
    slim.created = metadata.creation_timestamp?.0;
    slim.signer = spec.signer_name;
    slim.user = spec.username?;
    slim.groups = spec.groups.unwrap_or_default();
    slim.usages = spec.usages.unwrap_or_default();
    slim.pem = spec.request.0.iter().copied().take(CertificateRequest::MAX_BYTES + 1).collect();
    Some(slim)
}
