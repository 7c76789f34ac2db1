//! Tests one state machine alone: no cluster, no network and no real time.
//!
//! A [`Harness`] holds one object, the objects around it and a virtual clock, and runs the same
//! loop as the operator. One simulated [`Server`] answers the effects, unless a test answers them
//! itself. No other object's lifecycle runs. [`fixtures`] has objects to start from.

pub mod fixtures;
mod server;

use std::convert::Infallible;
use std::mem;
use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};

pub use self::server::Server;
use crate::prelude::*;
use crate::reconcile::driver::{self, Driver, End, Version};

/// One object under test, with the objects around it.
#[non_exhaustive]
pub struct Harness<K> {
    /// The object, as it was last saved.
    pub object: K,
    /// The other objects and the Secrets. An effect on them changes them here.
    pub seen: Observed,
    /// The operator's settings.
    pub settings: Settings,
    /// The virtual clock.
    pub now: Timestamp,
    /// The dedicated server, and its Node.
    pub server: Server,
    /// The events that were published.
    pub events: Vec<Event>,
    /// The effects that were asked for.
    pub effects: Vec<Effect>,
    /// How often the object was saved.
    pub saves: usize,
    step: StepFn<K>,
}

impl<K: PartialEq + Clone> Harness<K> {
    /// Tests `object` with its step function, among [`fixtures::surroundings`].
    pub fn new(step: StepFn<K>, object: K) -> Self {
        let (seen, now) = (fixtures::surroundings(), fixtures::START);
        let (settings, server, events, effects, saves) = Default::default();
        Self { object, seen, settings, now, server, events, effects, saves, step }
    }

    /// Reconciles the object at each time that it asks for, until `minutes` have passed.
    pub fn run_for_minutes(&mut self, minutes: i64) {
        let end = later(self.now, SignedDuration::from_mins(minutes));
        while let Some(wake_at) = self.reconcile(|_| None).filter(|wake_at| *wake_at <= end) {
            self.now = wake_at;
        }
        self.now = end;
    }

    /// Steps the object until it sleeps, and returns when it wants to wake. An effect gets the
    /// outcome that `answer` gives or, with `None`, the simulated one.
    ///
    /// # Panics
    /// If the object never sleeps.
    pub fn reconcile(
        &mut self,
        mut answer: impl FnMut(&Effect) -> Option<Outcome>,
    ) -> Option<Timestamp> {
        let reconcile = pin!(self.reconcile_async(async |effect| answer(effect)));
        match reconcile.poll(&mut Context::from_waker(Waker::noop())) {
            Poll::Ready(wake_at) => wake_at,
            Poll::Pending => unreachable!("nothing here waits"),
        }
    }

    /// Like [`reconcile`](Self::reconcile), for answers that come from a real client.
    pub async fn reconcile_async(
        &mut self,
        answer: impl AsyncFnMut(&Effect) -> Option<Outcome>,
    ) -> Option<Timestamp> {
        let Ok(end) = driver::reconcile(&mut Run(self, answer), &mut Observed::default()).await;
        let End::Sleep(wake_at) = end else { panic!("the object does not come to rest") };
        wake_at
    }

    fn simulate(&mut self, effect: &Effect) -> Outcome {
        let Effect::Kubernetes(call) = effect else { return self.server.answer(effect, self.now) };
        let seen = &mut self.seen;
        match call {
            KubernetesCall::ReadHost(wanted) => {
                let host = seen.hosts.iter().find(|it| name(&***it) == wanted);
                return Ok(Reply::Host(host.cloned()));
            }
            KubernetesCall::UpdateHost(update) => apply(update, &mut seen.hosts),
            KubernetesCall::UpdateCluster(update) => apply(update, &mut seen.hetzner_clusters),
            KubernetesCall::UpdateMachine(update) => apply(update, &mut seen.owners),
            KubernetesCall::WriteSecret(name, data) | KubernetesCall::KeepSecret(name, data) => {
                seen.secrets.insert(name.clone(), Some(data.clone()));
            }
            KubernetesCall::DeleteSecret(name, _) => drop(seen.secrets.remove(name)),
            KubernetesCall::UpdateSecret(_) | KubernetesCall::DeleteSelf => {}
            KubernetesCall::ReadAddressClaim(_) => return Ok(Reply::Allocation(None)),
            KubernetesCall::CreateAddressClaim(_) | KubernetesCall::DeleteAddressClaim(_) => {}
        }
        Ok(Reply::Done)
    }
}

fn apply<K: Clone + PartialEq>(update: &Update<K>, objects: &mut [Arc<K>]) {
    for object in objects.iter_mut().filter(|object| ***object == *update.before) {
        *object = Arc::new((*update.after).clone());
    }
}

/// One reconcile, with the test's own answers.
struct Run<'a, K, A>(&'a mut Harness<K>, A);

impl<K: PartialEq + Clone, A: AsyncFnMut(&Effect) -> Option<Outcome>> Driver for Run<'_, K, A> {
    type Object = K;
    type Error = Infallible;

    async fn step(&mut self, seen: &mut Observed) -> Result<Step<K>, Infallible> {
        let harness = &self.0;
        let Observed { outcomes, mut secrets, .. } = mem::replace(seen, harness.seen.clone());
        secrets.iter_mut().for_each(|(name, data)| *data = seen.secrets.remove(name).flatten());
        (seen.outcomes, seen.secrets) = (outcomes, secrets);
        Ok((harness.step)(&harness.object, seen, &harness.settings, harness.now))
    }

    async fn commit(&mut self, step: &Step<K>) -> Result<Version, Infallible> {
        self.0.saves += usize::from(step.object != self.0.object);
        self.0.object.clone_from(&step.object);
        self.0.events.extend_from_slice(&step.events);
        Ok(Version::Current)
    }

    async fn perform(
        &mut self,
        effect: &Effect,
        _: Option<&HetznerBareMetalHost>,
    ) -> Result<Outcome, Infallible> {
        self.0.effects.push(effect.clone());
        Ok(self.1(effect).await.unwrap_or_else(|| self.0.simulate(effect)))
    }
}
