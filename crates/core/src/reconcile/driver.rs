//! The loop of one reconcile. The operator, the plugin and all tests run this same loop.
//!
//! It is `async` so that a driver can wait for I/O, but it needs no runtime. It is not part of the
//! stable interface: other programs use the `testing` feature.

use crate::prelude::*;

/// Far more steps than any lifecycle takes between two waits.
pub const MAX_STEPS: usize = 200;

/// The I/O that the loop needs for one object.
#[expect(async_fn_in_trait, reason = "callers know the driver's type, and so whether it is Send")]
pub trait Driver {
    /// The kind of the object.
    type Object;
    /// What aborts a reconcile.
    type Error;

    /// Brings `seen` up to date, including each Secret that it lists, and calls the step function.
    async fn step(&mut self, seen: &mut Observed) -> Result<Step<Self::Object>, Self::Error>;

    /// Saves the step's object, and publishes its events.
    async fn commit(&mut self, step: &Step<Self::Object>) -> Result<Version, Self::Error>;

    /// Carries out an effect, unless the step's [`premise`](Step::premise) has changed.
    async fn perform(
        &mut self,
        effect: &Effect,
        premise: Option<&HetznerBareMetalHost>,
    ) -> Result<Outcome, Self::Error>;
}

/// Whether a step was computed from the object's current version.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Version {
    /// It was, so its effect may follow.
    Current,
    /// The object has changed, and the driver now holds the newer version.
    Outdated,
    /// The object no longer exists.
    Gone,
}

/// How a reconcile has ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum End {
    /// The object sleeps until something that it observes changes, or at most until this time.
    Sleep(Option<Timestamp>),
    /// It has taken [`MAX_STEPS`] steps, which means that a lifecycle is in a loop.
    TooManySteps,
}

/// Steps the object, and carries out its effects, until it wants to sleep.
pub async fn reconcile<D: Driver>(driver: &mut D, seen: &mut Observed) -> Result<End, D::Error> {
    for _ in 0..MAX_STEPS {
        let step = driver.step(seen).await?;
        match driver.commit(&step).await? {
            Version::Current => {}
            Version::Outdated => continue,
            Version::Gone => return Ok(End::Sleep(None)),
        }
        match step.next {
            Next::Perform(effect) => {
                let outcome = driver.perform(&effect, step.premise.as_deref()).await?;
                seen.outcomes.push((*effect, outcome));
            }
            Next::ReadSecret(name) => drop(seen.secrets.insert(name, None)),
            Next::Again => seen.outcomes.clear(),
            Next::WakeAt(time) => return Ok(End::Sleep(Some(time))),
            Next::Idle => return Ok(End::Sleep(None)),
        }
    }
    Ok(End::TooManySteps)
}
