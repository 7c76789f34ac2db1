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
use futures::FutureExt;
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
use tokio::sync::{RwLock, Semaphore};
use tokio::task::JoinHandle;
use tokio::time::sleep;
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
use crate::limiter::{FairLimiter, Permit};
use crate::metrics::Metrics;
use crate::watch::{Cache, Cached, Caches, Reader};

const FIRST_BACKOFF: Duration = Duration::from_millis(250);
const LONGEST_BACKOFF: Duration = Duration::from_secs(60);
/// How many objects of a kind may be reconciled at once, not counting those that wait for a server
/// or for Hetzner. This bounds memory when a whole fleet wakes: a reconciling task takes far more
/// than a sleeping one.
const ACTIVE_AT_ONCE: usize = 32;
const ACTIVE_IN_A_NAMESPACE: usize = 8;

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
    let (context, limits) = (context.clone(), Limits::new(concurrency));
    let mut arrivals = K::cache(&context.caches).arrivals();
    tokio::spawn(async move {
        while let Some(object) = arrivals.recv().await {
            tokio::spawn(drive::<Lifecycle<K>>(context.clone(), limits.clone(), object));
        }
    });
}

/// Starts an additional controller for a kind. No flag limits it, and it does not count
/// towards the main controller's limits.
pub(crate) fn start_controller<C: Controller>(context: &Arc<Context>) {
    let (context, limits) = (context.clone(), Limits::new(None));
    tokio::spawn(async move {
        let mut tasks = HashMap::new();
        loop {
            let reader = Reader::default();
            tasks.retain(|_, task: &mut JoinHandle<()>| !task.is_finished());
            for object in
                C::Object::cache(&context.caches).read(&reader, Topic::All, Part::MetadataAndSpec)
            {
                tasks.entry(object.uid()).or_insert_with(|| {
                    tokio::spawn(drive::<C>(context.clone(), limits.clone(), object))
                });
            }
            reader.changed().await;
        }
    });
}

/// The limits on the reconciles of one controller.
struct Limits {
    /// The user's limit, from a flag.
    concurrency: Semaphore,
    active: FairLimiter<Option<String>>,
}

impl Limits {
    fn new(concurrency: Option<NonZeroU16>) -> Arc<Self> {
        let concurrency = concurrency.map_or(Semaphore::MAX_PERMITS, |limit| limit.get().into());
        let active = FairLimiter::new(ACTIVE_AT_ONCE, ACTIVE_IN_A_NAMESPACE);
        Arc::new(Self { concurrency: Semaphore::new(concurrency), active })
    }
}

/// Reconciles one object until it is deleted. A new object of the same name gets a new task.
async fn drive<C: Controller>(context: Arc<Context>, limits: Arc<Limits>, object: Arc<C::Object>) {
    let cache = C::Object::cache(&context.caches);
    let mut reconcile = Reconcile::<C>::new(&context, object);
    let mut backoff = Backoff::new(FIRST_BACKOFF, LONGEST_BACKOFF);
    loop {
        context.caches.current().await;
        let result = {
            let _concurrency = limits.concurrency.acquire().await;
            let active = limits.active.acquire(reconcile.object().namespace()).await;
            let _running = context.shutdown_lock.read().await;
            let Some(object) = current(cache, &Reader::default(), reconcile.object()) else {
                return;
            };
            // Boxed, so that a sleeping task does not keep the memory that a reconcile needs.
            Box::pin(reconcile_once(&context, &mut reconcile, object, active)).await
        };
        match result {
            Some(deadline) => {
                backoff.reset();
                tokio::select! {
                    () = reconcile.inputs_changed() => {}
                    () = changed_by_others(cache, reconcile.object()) => {}
                    () = sleep_until_deadline(deadline, &context.clock) => {}
                }
            }
            None => sleep(backoff.next_delay()).await,
        }
    }
}

/// Runs one reconcile, and logs and counts its result. Returns its requeue time, or `None` if it
/// has failed.
async fn reconcile_once<C: Controller>(
    context: &Context,
    reconcile: &mut Reconcile<'_, C>,
    object: Arc<C::Object>,
    active: Permit,
) -> Option<Option<Timestamp>> {
    let Key { namespace, name } = Key::of(&*object);
    let span = error_span!("object", kind = &*C::name(), namespace, object = name);
    let run = AssertUnwindSafe(reconcile.run(object, active)).catch_unwind();
    let result = context.fence.guard(run).instrument(span.clone()).await;
    let result = result.unwrap_or_else(|_| Err(anyhow!("the reconcile panicked")));
    reconcile.release_permit();
    context.metrics.count_reconcile(&C::name(), result.is_ok());
    if let Err(error) = &result {
        let error = format!("{error:#}");
        span.in_scope(|| warn!(error, "the reconcile has failed and will be retried"));
    }
    result.ok()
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
