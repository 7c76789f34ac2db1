//! The watches of one workload cluster. They run in a background task, so no reconcile waits for
//! them.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::stream::{BoxStream, SelectAll};
use futures::{StreamExt, TryStreamExt};
use ironherd_api::Redacted;
use ironherd_core::effect::{
    CertificateRequest, Fault, Interest, Outcome, Reply, WorkloadSecret, WorkloadView,
};
use k8s_openapi::api::certificates::v1::CertificateSigningRequest;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::runtime::watcher::Event;
use tokio::sync::watch;
use tokio::task::JoinSet;
use tokio::time::{Instant, sleep, timeout};
use tracing::{Instrument, debug};

use super::client::{connect, fault};
use super::{OVERHEAD_BYTES, SECRETS_NAMESPACE};
use crate::backoff::Backoff;
use crate::json::StreamingClient;
use crate::kubernetes::data_of;
use crate::watch::{self as watching, Listed, Selection};

/// How long to collect further changes before a reconcile. This also slows down a fight with
/// another writer of the same Secret.
const DEBOUNCE: Duration = Duration::from_millis(250);
const FIRST_PAUSE: Duration = Duration::from_millis(250);
/// The longest backoff. It is short because a new cluster's Nodes wait for the credentials.
const LONGEST_PAUSE: Duration = Duration::from_secs(10);
const LIST_TIMEOUT: Duration = Duration::from_secs(30);
/// The memory limit for pending CertificateSigningRequests. About 2,000 from kubelets fit.
const MAX_REQUEST_BYTES: usize = 4 << 20;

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
        task.spawn(
            keep_view_current(kubeconfig.clone(), interest.clone(), sender).in_current_span(),
        );
        Self { kubeconfig: kubeconfig.clone(), interest: interest.clone(), latest, _task: task }
    }

    pub(crate) fn serves(&self, kubeconfig: &Redacted<String>, interest: &Interest) -> bool {
        let is_running = self.latest.has_changed().is_ok();
        is_running && self.kubeconfig == *kubeconfig && self.interest == *interest
    }

    pub(crate) fn latest(&mut self) -> Outcome {
        self.latest.borrow_and_update().clone()
    }

    /// Waits until [`latest`](Self::latest) changes, or the background task has ended.
    pub(crate) async fn changed(&self) {
        let _ = self.latest.clone().changed().await;
        sleep(DEBOUNCE).await;
    }
}

/// Lists and watches forever, publishing each new view to `latest`. A broken watch is not reported,
/// since API servers restart. Only a failed relist is.
async fn keep_view_current(
    kubeconfig: Redacted<String>,
    interest: Interest,
    latest: watch::Sender<Outcome>,
) {
    let publish = |outcome: Outcome| {
        latest.send_if_modified(|known| std::mem::replace(known, outcome) != *known);
    };
    let mut backoff = Backoff::new(FIRST_PAUSE, LONGEST_PAUSE);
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
            backoff.reset();
        }
        sleep(backoff.next_delay()).await;
    }
}

/// One set of watches. It is replaced at the first error, so each watch lists only once.
struct Watches {
    changes: SelectAll<BoxStream<'static, Result<Change>>>,
    unlisted: usize,
    view: Arc<WorkloadView>,
    request_bytes: usize,
    /// Whether a request was left out of the view because of the memory limit.
    has_overflowed: bool,
}

/// An update to the view. `None` removes the object of that name.
enum Change {
    Secret(String, Option<WorkloadSecret>),
    Request(String, Option<CertificateRequest>),
    Listed,
}

impl Watches {
    /// Starts the watches, and waits for their initial lists.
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

    fn new(streaming: &StreamingClient, interest: &Interest) -> Self {
        let secrets = interest.secrets.iter().map(|name| {
            let secrets = Selection::new(streaming.clone(), Some(SECRETS_NAMESPACE));
            changes(secrets.with("metadata.name", name), |name, it| {
                Change::Secret(name, it.map(secret))
            })
        });
        let requests = interest.signer.map(|signer| {
            changes(
                Selection::new(streaming.clone(), None).with("spec.signerName", signer),
                |name, it| Change::Request(name, it.and_then(unanswered)),
            )
        });
        let changes: SelectAll<_> = secrets.chain(requests).collect();
        Self {
            unlisted: changes.len(),
            changes,
            view: Arc::default(),
            request_bytes: 0,
            has_overflowed: false,
        }
    }

    async fn advance(&mut self) -> Result<()> {
        let change = self.changes.try_next().await?.context("there is nothing to watch")?;
        let view = Arc::make_mut(&mut self.view);
        match change {
            Change::Secret(name, Some(secret)) => drop(view.secrets.insert(name, secret)),
            Change::Secret(name, None) => drop(view.secrets.remove(&name)),
            Change::Request(name, request) => {
                self.request_bytes -= view.requests.remove(&name).map_or(0, |it| bytes(&name, &it));
                if let Some(request) = request {
                    let total = self.request_bytes + bytes(&name, &request);
                    if total <= MAX_REQUEST_BYTES {
                        view.requests.insert(name, Arc::new(request));
                        self.request_bytes = total;
                    } else {
                        self.has_overflowed = true;
                    }
                }
            }
            Change::Listed => self.unlisted = self.unlisted.saturating_sub(1),
        }
        let has_room_again = self.has_overflowed && self.request_bytes < MAX_REQUEST_BYTES / 4;
        ensure!(!has_room_again, "relisting to get the requests that were over the memory limit");
        Ok(())
    }
}

/// Lists and watches `selection` as updates to the view. An undecodable object counts as missing.
fn changes<K: Listed>(
    selection: Selection<K>,
    change: fn(String, Option<K>) -> Change,
) -> BoxStream<'static, Result<Change>> {
    let changes = watching::list_and_watch(selection).try_filter_map(move |event| async move {
        Ok(match event {
            Some(Event::Apply(it) | Event::InitApply(it)) => Some(change(it.name_any(), it.0.ok())),
            Some(Event::Delete(it)) => Some(change(it.name_any(), None)),
            Some(Event::InitDone) => Some(Change::Listed),
            Some(Event::Init) | None => None,
        })
    });
    changes.boxed()
}

/// Estimates the memory that a request takes in the view.
fn bytes(name: &str, request: &CertificateRequest) -> usize {
    let CertificateRequest { version, signer, user, groups, usages, pem, .. } = request;
    let texts = [version, signer, user].into_iter().chain(groups).chain(usages).map(String::len);
    texts.chain([name.len(), pem.len()]).map(|length| length + OVERHEAD_BYTES).sum()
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
