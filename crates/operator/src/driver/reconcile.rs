//! One reconcile: read the caches, run the core's step, save the object and perform the step's
//! effect. This repeats until the core asks to sleep.

use std::sync::Arc;
use std::time::{Duration, Instant};

use anyhow::{Context as _, Result, bail};
use ironherd_api::conditions::reason;
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_core::driver::{self, Driver, End, MAX_STEPS, Version};
use ironherd_core::effect::RobotCall::{CheckAccess, FindServer, ListServers};
use ironherd_core::effect::{Effect, Fault, Outcome};
use ironherd_core::lookup::{Key, observe_namespace};
use ironherd_core::{Event, Next, Observed, Step};
use jiff::Timestamp;
use kube::ResourceExt;
use tokio::time::timeout;
use tracing::{debug, info};

use super::{Context, Controller};
use crate::kubernetes::Saved;
use crate::limiter::Permit;
use crate::watch::{Cached, Reader, View, WatchedSecret};

/// How long a step waits for stale caches to be relisted. After that the reconcile fails, because
/// its earlier results are too old to act on.
const WAIT_FOR_CACHES: Duration = Duration::from_secs(2);
/// How often the `SaveRefused` event is repeated. The API server keeps an event for an hour.
const REPEAT_REFUSAL_AFTER: Duration = Duration::from_mins(30);

pub(super) struct Reconcile<'a, C: Controller> {
    context: &'a Context,
    controller: C,
    /// The object as it was last read or saved.
    object: Arc<C::Object>,
    reader: Reader,
    /// The Secrets that the last reconcile has read. Holding them keeps them cached.
    secrets: Vec<Arc<WatchedSecret>>,
    refusal_reported_at: Option<Instant>,
    /// Counts the reconcile as active, until it ends or waits for something slow.
    permit: Option<Permit>,
}

impl<'a, C: Controller> Reconcile<'a, C> {
    pub(super) fn new(context: &'a Context, object: Arc<C::Object>) -> Self {
        Self {
            context,
            controller: C::default(),
            object,
            reader: Reader::default(),
            secrets: Vec::new(),
            refusal_reported_at: None,
            permit: None,
        }
    }

    pub(super) fn object(&self) -> &C::Object {
        &self.object
    }

    /// Waits until something other than the object itself differs from what the last step saw.
    pub(super) async fn inputs_changed(&self) {
        tokio::select! {
            () = self.reader.changed() => {}
            () = self.controller.changed() => {}
        }
    }

    /// Reconciles the object. Returns the time to requeue it, if there is one.
    pub(super) async fn run(
        &mut self,
        object: Arc<C::Object>,
        permit: Permit,
    ) -> Result<Option<Timestamp>> {
        debug!("reconciling");
        (self.object, self.permit) = (object, Some(permit));
        // Keeps the last reconcile's Secrets cached until this one ends, to avoid refetching them.
        let _earlier_secrets = std::mem::take(&mut self.secrets);
        let mut seen = Observed::default();
        seen.seed = rand::random();
        self.controller.begin_reconcile();
        match driver::reconcile(self, &mut seen).await? {
            End::Sleep(deadline) => {
                self.controller.drop_unused();
                Ok(deadline)
            }
            End::TooManySteps => bail!("the reconcile has not finished within {MAX_STEPS} steps"),
        }
    }

    pub(super) fn release_permit(&mut self) {
        self.permit = None;
    }

    async fn save(&mut self, step: &Step<C::Object>) -> Result<Version> {
        if step.object == *self.object {
            // With nothing to write, no conflict can reveal that the cached object is stale. So it
            // is read from the API server before any effect that changes something.
            let disturbs = matches!(&step.next, Next::Perform(effect) if !effect.only_reads());
            return if disturbs { self.read_again().await } else { Ok(Version::Current) };
        }
        let saved = self.context.kubernetes.save(self.object(), &step.object).await;
        if let Err(error) = &saved {
            self.report_refusal(error).await;
        }
        match saved.context("cannot save")? {
            Saved::Stored(object) => {
                self.refusal_reported_at = None;
                self.object = C::Object::cache(&self.context.caches).refresh(object);
                Ok(Version::Current)
            }
            Saved::Outdated => match self.read_again().await? {
                Version::Gone => Ok(Version::Gone),
                _ => Ok(Version::Outdated),
            },
        }
    }

    /// Publishes a Warning event when the API server refuses a save, since the error cannot be
    /// written to the object's status.
    async fn report_refusal(&mut self, error: &anyhow::Error) {
        let Some(kube::Error::Api(status)) = error.downcast_ref() else { return };
        if self.refusal_reported_at.is_some_and(|at| at.elapsed() < REPEAT_REFUSAL_AFTER) {
            return;
        }
        self.refusal_reported_at = Some(Instant::now());
        let message = format!(
            "Nothing is done until the object can be saved. The API server says: {}",
            status.message
        );
        self.context.kubernetes.publish(self.object(), true, reason::SAVE_REFUSED, &message).await;
    }

    async fn publish(&self, events: &[Event]) {
        for Event { warning, reason, message, log_only, .. } in events {
            if *log_only {
                info!(reason, "{message}");
            } else {
                self.context.kubernetes.publish(self.object(), *warning, reason, message).await;
            }
        }
    }

    async fn read_again(&mut self) -> Result<Version> {
        let stored = self.context.kubernetes.get::<C::Object>(&Key::of(self.object())).await?;
        let Some(stored) = stored.filter(|stored| stored.uid() == self.object.uid()) else {
            return Ok(Version::Gone);
        };
        self.context.caches.check_order(self.object(), &stored);
        if stored.resource_version() == self.object.resource_version() {
            return Ok(Version::Current);
        }
        self.object = C::Object::cache(&self.context.caches).refresh(stored);
        Ok(Version::Outdated)
    }
}

impl<C: Controller> Driver for Reconcile<'_, C> {
    type Object = C::Object;
    type Error = anyhow::Error;

    async fn step(&mut self, seen: &mut Observed) -> Result<Step<C::Object>> {
        self.reader = Reader::ignoring(self.object.uid());
        seen.secret_metadata.clear();
        for (name, data) in &mut seen.secrets {
            let secret = self.context.caches.secrets.watch(Key::of(&*self.object).sibling(name));
            if !self.secrets.iter().any(|held| Arc::ptr_eq(held, &secret)) {
                self.secrets.push(secret.clone());
            }
            *data = secret.read(&self.reader).await.with_context(|| format!("Secret {name}"))?;
            seen.secret_metadata.extend(secret.metadata().map(|it| (name.clone(), it)));
        }
        let current = timeout(WAIT_FOR_CACHES, self.context.caches.current()).await;
        current.context("the caches are stale and are being relisted")?;
        let known = View { caches: &self.context.caches, reader: &self.reader };
        observe_namespace(self.object(), &known, seen);
        C::observe(&self.object, &known, seen);
        Ok(C::STEP(&self.object, seen, &self.context.settings, self.context.clock.now()))
    }

    async fn commit(&mut self, step: &Step<C::Object>) -> Result<Version> {
        if step.is_last {
            self.publish(&step.events).await;
            return self.save(step).await;
        }
        let version = self.save(step).await?;
        if version == Version::Current {
            self.publish(&step.events).await;
        }
        Ok(version)
    }

    async fn perform(
        &mut self,
        effect: &Effect,
        premise: Option<&HetznerBareMetalHost>,
    ) -> Result<Outcome> {
        let Context { effects, clock, metrics, .. } = self.context;
        let outcome = match self.controller.answer(effect) {
            Some(outcome) => outcome,
            None => {
                // Boxed, because this future is far larger than the rest of a reconcile's state.
                let mut work = Box::pin(effects.perform(effect, premise, &*self.object));
                match timeout(time_as_active(effect), &mut work).await {
                    Ok(outcome) => outcome,
                    Err(_) => {
                        self.permit = None;
                        work.await
                    }
                }
            }
        };
        // The clients give times by the local clock, and the core uses the API server's.
        let outcome = outcome.map_err(|fault| match fault {
            Fault::Throttled(until) => Fault::Throttled(clock.convert(until)),
            Fault::Unauthorized(until) => Fault::Unauthorized(clock.convert(until)),
            fault => fault,
        });
        metrics.count_effect(effect, &outcome);
        Ok(outcome)
    }
}

/// How long a reconcile still counts as active while it waits for this effect. After that it makes
/// room, so that hanging servers or an outage at Hetzner hold up no other object.
fn time_as_active(effect: &Effect) -> Duration {
    match effect {
        Effect::Kubernetes(_) => Duration::MAX,
        Effect::Ssh(_) => Duration::ZERO,
        // All hosts wait for one list of servers. More of them would get it no sooner.
        Effect::Robot(_, CheckAccess(_) | FindServer(_) | ListServers) => Duration::from_secs(10),
        // Enough for an answer from a cache.
        _ => Duration::from_millis(100),
    }
}
