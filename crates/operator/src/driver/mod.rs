//! Runs the controllers. Each object gets one task per [`Controller`]. The task reconciles the
//! object, then sleeps until its requeue time or until something that it has read changes.

mod controller;
mod reconcile;

use std::collections::HashMap;
use std::future::pending;
use std::num::NonZeroU16;
use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use ironherd_api::cloud_machine::{HCloudMachine, HCloudMachineTemplate};
use ironherd_api::cluster::HetznerCluster;
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_api::machine::{HetznerBareMetalMachine, MachineTemplateWithStatus};
use ironherd_api::remediation::{HCloudRemediation, HetznerBareMetalRemediation};
use ironherd_core::Settings;
use ironherd_core::lookup::{Driven, Key, Part, Topic};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use tokio::sync::{RwLock, Semaphore, oneshot};
use tokio::task::JoinHandle;
use tokio::time::{sleep, timeout};
use tracing::{Instrument, error_span, warn};

pub(crate) use self::controller::Controller;
use self::controller::Lifecycle;
use self::reconcile::Reconcile;
use crate::backoff::Backoff;
use crate::clock::Clock;
use crate::effects::Effects;
use crate::flags::Flags;
use crate::kubernetes::{Kubernetes, Namespaced};
use crate::leader::Fence;
use crate::metrics::Metrics;
use crate::watch::{Cache, Cached, Caches, Reader};

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// How many objects of a kind may be in their first reconcile at once. This limits memory at
/// startup: a reconciling task takes far more than a sleeping one.
const STARTING_AT_ONCE: usize = 64;
/// A first reconcile that takes longer than this stops counting towards that limit.
const SLOW_START_AFTER: Duration = Duration::from_millis(250);

/// The traits that a kind needs for the driver to reconcile it.
pub(crate) trait Kind: Driven + Cached + Namespaced {}

impl<K: Driven + Cached + Namespaced> Kind for K {}

pub(crate) struct Context {
    pub(crate) kubernetes: Kubernetes,
    pub(crate) caches: Arc<Caches>,
    pub(crate) effects: Effects,
    pub(crate) settings: Settings,
    pub(crate) metrics: Metrics,
    pub(crate) fence: Fence,
    pub(crate) clock: Clock,
    /// Every reconcile holds a read lock. Shutdown takes the write lock, which waits for running
    /// reconciles and blocks new ones.
    pub(crate) shutdown_lock: RwLock<()>,
}

pub(crate) fn start_lifecycles(context: &Arc<Context>, flags: &Flags) {
    start::<HetznerCluster>(context, flags.concurrency.clusters);
    start::<HetznerBareMetalMachine>(context, flags.concurrency.machines);
    start::<HetznerBareMetalHost>(context, flags.concurrency.hosts);
    start::<HetznerBareMetalRemediation>(context, None);
    start::<HCloudMachine>(context, flags.concurrency.cloud_machines);
    start::<HCloudMachineTemplate>(context, None);
    start::<HCloudRemediation>(context, None);
    start::<MachineTemplateWithStatus>(context, None);
    start::<Secret>(context, None);
}

/// Starts the main controller of a kind. At most `concurrency` objects are reconciled at a time.
fn start<K: Kind>(context: &Arc<Context>, concurrency: Option<NonZeroU16>) {
    let (context, permits) = (context.clone(), semaphore(concurrency));
    let mut arrivals = K::cache(&context.caches).arrivals();
    tokio::spawn(async move {
        let mut starting = FuturesUnordered::new();
        while let Some(object) = arrivals.recv().await {
            let (has_run, first_run) = oneshot::channel();
            spawn::<Lifecycle<K>>(&context, &permits, object, Some(has_run));
            starting.push(timeout(SLOW_START_AFTER, first_run));
            if starting.len() >= STARTING_AT_ONCE {
                starting.next().await;
            }
        }
    });
}

/// Starts an additional controller for a kind. It has no concurrency limit and does not count
/// towards the main controller's.
pub(crate) fn start_controller<C: Controller>(context: &Arc<Context>) {
    let (context, permits) = (context.clone(), semaphore(None));
    tokio::spawn(async move {
        let mut tasks = HashMap::new();
        loop {
            let reader = Reader::default();
            tasks.retain(|_, task: &mut JoinHandle<()>| !task.is_finished());
            for object in
                C::Object::cache(&context.caches).read(&reader, Topic::All, Part::MetadataAndSpec)
            {
                tasks
                    .entry(object.uid())
                    .or_insert_with(|| spawn::<C>(&context, &permits, object, None));
            }
            reader.changed().await;
        }
    });
}

fn semaphore(concurrency: Option<NonZeroU16>) -> Arc<Semaphore> {
    Arc::new(Semaphore::new(concurrency.map_or(Semaphore::MAX_PERMITS, |limit| limit.get().into())))
}

fn spawn<C: Controller>(
    context: &Arc<Context>,
    permits: &Arc<Semaphore>,
    object: Arc<C::Object>,
    has_run: Option<oneshot::Sender<()>>,
) -> JoinHandle<()> {
    let Key { namespace, name } = Key::of(&*object);
    let span = error_span!("object", kind = &*C::name(), namespace, object = name);
    tokio::spawn(drive::<C>(context.clone(), permits.clone(), object, has_run).instrument(span))
}

/// Reconciles one object until it is deleted. A new object of the same name gets a new task.
async fn drive<C: Controller>(
    context: Arc<Context>,
    permits: Arc<Semaphore>,
    object: Arc<C::Object>,
    mut has_run: Option<oneshot::Sender<()>>,
) {
    let cache = C::Object::cache(&context.caches);
    let mut reconcile = Reconcile::<C>::new(&context, object);
    let mut backoff = Backoff::new(FIRST_BACKOFF, LONGEST_BACKOFF);
    loop {
        context.caches.current().await;
        let Some(object) = current(cache, &Reader::default(), reconcile.object()) else { return };
        let result = {
            let _guards = (permits.acquire().await, context.shutdown_lock.read().await);
            // Boxed, so that a sleeping task does not keep the memory that a reconcile needs.
            let run = AssertUnwindSafe(Box::pin(reconcile.run(object))).catch_unwind();
            context
                .fence
                .guard(run)
                .await
                .unwrap_or_else(|_| Err(anyhow!("the reconcile panicked")))
        };
        drop(has_run.take());
        context.metrics.count_reconcile(&C::name(), result.is_ok());
        match result {
            Ok(deadline) => {
                backoff.reset();
                tokio::select! {
                    () = reconcile.inputs_changed() => {}
                    () = changed_by_others(cache, reconcile.object()) => {}
                    () = sleep_until_deadline(deadline, &context.clock) => {}
                }
            }
            Err(error) => {
                warn!(error = format!("{error:#}"), "the reconcile has failed and will be retried");
                sleep(backoff.next_delay()).await;
            }
        }
    }
}

fn current<K: Kind>(cache: &Cache<K>, reader: &Reader, known: &K) -> Option<Arc<K>> {
    cache.get(reader, &Key::of(known)).filter(|object| object.uid() == known.uid())
}

/// Waits until the cached object differs from `saved`. The watch event for this task's own write
/// does not count, but a write by another controller does.
async fn changed_by_others<K: Kind>(cache: &Cache<K>, saved: &K) {
    // Compares content, because a restored etcd can reuse a resource version for other content.
    let is_saved = |object: Arc<K>| *object == *saved;
    let reader = Reader::default();
    while current(cache, &reader, saved).is_some_and(is_saved) {
        reader.changed().await;
    }
}

async fn sleep_until_deadline(deadline: Option<Timestamp>, clock: &Clock) {
    let Some(deadline) = deadline else { return pending().await };
    sleep(clock.now().duration_until(deadline).try_into().unwrap_or_default()).await;
}
