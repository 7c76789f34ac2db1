//! One driver for all kinds. Each [`Controller`] of an object has a task that reconciles it, then sleeps
//! until its deadline or until something that it has read changes.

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
use ironherd_api::machine::{HetznerBareMetalMachine, HetznerBareMetalMachineTemplate};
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
/// An object takes far more memory awake than asleep, so a fleet does not start all at once.
const STARTING_AT_ONCE: usize = 64;
/// A first reconcile that takes longer holds up no other.
const START_PATIENCE: Duration = Duration::from_millis(250);

/// All that the driver needs to know of a kind.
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
    /// Every reconcile holds it for reading, so whoever holds it for writing has stopped them all.
    pub(crate) at_work: RwLock<()>,
}

pub(crate) fn start_lifecycles(context: &Arc<Context>, flags: &Flags) {
    start::<HetznerCluster>(context, flags.concurrency.clusters);
    start::<HetznerBareMetalMachine>(context, flags.concurrency.machines);
    start::<HetznerBareMetalHost>(context, flags.concurrency.hosts);
    start::<HetznerBareMetalRemediation>(context, None);
    start::<HCloudMachine>(context, flags.concurrency.cloud_machines);
    start::<HCloudMachineTemplate>(context, None);
    start::<HCloudRemediation>(context, None);
    start::<HetznerBareMetalMachineTemplate>(context, None);
    start::<Secret>(context, None);
}

/// Drives the lifecycles of all objects of a kind, at most `concurrency` at a time.
fn start<K: Kind>(context: &Arc<Context>, concurrency: Option<NonZeroU16>) {
    let (context, turns) = (context.clone(), turns(concurrency));
    let mut arrivals = K::cache(&context.caches).arrivals();
    tokio::spawn(async move {
        let mut starting = FuturesUnordered::new();
        while let Some(object) = arrivals.recv().await {
            let (has_run, first_run) = oneshot::channel();
            spawn::<Lifecycle<K>>(&context, &turns, object, Some(has_run));
            starting.push(timeout(START_PATIENCE, first_run));
            if starting.len() >= STARTING_AT_ONCE {
                starting.next().await;
            }
        }
    });
}

/// Drives a further controller of all objects of a kind. It takes no turns, so it holds nothing up.
pub(crate) fn start_controller<C: Controller>(context: &Arc<Context>) {
    let (context, turns) = (context.clone(), turns(None));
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
                    .or_insert_with(|| spawn::<C>(&context, &turns, object, None));
            }
            reader.changed().await;
        }
    });
}

fn turns(concurrency: Option<NonZeroU16>) -> Arc<Semaphore> {
    Arc::new(Semaphore::new(concurrency.map_or(Semaphore::MAX_PERMITS, |limit| limit.get().into())))
}

fn spawn<C: Controller>(
    context: &Arc<Context>,
    turns: &Arc<Semaphore>,
    object: Arc<C::Object>,
    has_run: Option<oneshot::Sender<()>>,
) -> JoinHandle<()> {
    let Key { namespace, name } = Key::of(&*object);
    let span = error_span!("object", kind = &*C::name(), namespace, object = name);
    tokio::spawn(drive::<C>(context.clone(), turns.clone(), object, has_run).instrument(span))
}

/// Ends when the object is gone. One that takes its name later gets a task of its own.
async fn drive<C: Controller>(
    context: Arc<Context>,
    turns: Arc<Semaphore>,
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
            let _turn = (turns.acquire().await, context.at_work.read().await);
            // Boxed, so that a sleeping object does not carry the space that it needs awake.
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
                    () = reach(deadline, &context.clock) => {}
                }
            }
            Err(error) => {
                warn!(
                    error = format!("{error:#}"),
                    "the reconcile has failed and will be repeated"
                );
                sleep(backoff.next_delay()).await;
            }
        }
    }
}

fn current<K: Kind>(cache: &Cache<K>, reader: &Reader, known: &K) -> Option<Arc<K>> {
    cache.get(reader, &Key::of(known)).filter(|object| object.uid() == known.uid())
}

/// The echo of this task's own last save does not count. A save by another controller does.
async fn changed_by_others<K: Kind>(cache: &Cache<K>, saved: &K) {
    // Not by its version, which a restored etcd can give to other content.
    let is_saved = |object: Arc<K>| *object == *saved;
    let reader = Reader::default();
    while current(cache, &reader, saved).is_some_and(is_saved) {
        reader.changed().await;
    }
}

async fn reach(deadline: Option<Timestamp>, clock: &Clock) {
    let Some(deadline) = deadline else { return pending().await };
    sleep(clock.now().duration_until(deadline).try_into().unwrap_or_default()).await;
}
