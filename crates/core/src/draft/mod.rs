//! The working copy of an object during one step.

mod run;

use std::mem::discriminant;

use ironherd_api::conditions::{PAUSED, READY, reason};
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_api::remote::RemoteError;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use crate::effect::{Effect, Fault, FromReply, KubernetesCall, SshCall};
use crate::flow::{Flow, Halt, Stall, catch};
use crate::kind::Kind;
use crate::observed::is_deleting;
use crate::{Event, Observed, SecretData, Settings};

/// The limit of `metav1.Condition`, in bytes. A message can quote text of any length.
const MAX_MESSAGE: usize = 32_768;
const SSH_TRIES: usize = 3;

pub(crate) struct Draft<'a, K> {
    pub(crate) before: &'a K,
    pub(crate) object: K,
    pub(crate) events: Vec<Event>,
    pub(crate) premise: Option<Box<HetznerBareMetalHost>>,
    pub(crate) seen: &'a Observed,
    pub(crate) settings: &'a Settings,
    pub(crate) now: Timestamp,
    /// A time to wake at for the sake of something that does not keep the object from being ready.
    pub(crate) reminder: Option<Timestamp>,
    /// Whether the lifecycle only tears down, which it does even for an object that is too large.
    pub(crate) is_ending: bool,
    is_last: bool,
}

impl<'a, K: Kind> Draft<'a, K> {
    pub(crate) fn new(
        object: &'a K,
        seen: &'a Observed,
        settings: &'a Settings,
        now: Timestamp,
    ) -> Self {
        let (events, premise, reminder, is_last) = Default::default();
        let (before, object, is_ending) = (object, object.clone(), is_deleting(object));
        Self { before, object, events, premise, seen, settings, now, reminder, is_ending, is_last }
    }

    /// The outcome of `effect`, or the end of this step if it has yet to be carried out.
    pub(crate) fn ask<T: FromReply>(&self, effect: Effect) -> Flow<Result<T, Fault>> {
        let Some((_, outcome)) = self.seen.outcomes.iter().rfind(|(done, _)| *done == effect)
        else {
            return Err(effect.into());
        };
        Ok(outcome.as_ref().map_err(Fault::clone).and_then(|reply| {
            T::from_reply(reply).ok_or_else(|| Fault::Unknown("a reply of the wrong kind".into()))
        }))
    }

    /// Asks the management cluster, and stalls on any fault.
    pub(crate) fn kubernetes<T: FromReply>(&self, call: KubernetesCall) -> Flow<T> {
        self.ask(Effect::Kubernetes(call))?.map_err(|fault| self.kubernetes_error(&fault).into())
    }

    /// Sends a guarded change to another object, and waits until it is observed there.
    ///
    /// The change may hold the time, so it is recognised by its kind and not by its content.
    pub(crate) fn update(&self, call: KubernetesCall) -> Halt {
        let earlier = self.seen.outcomes.iter().find_map(|(effect, outcome)| match effect {
            Effect::Kubernetes(done) if discriminant(done) == discriminant(&call) => Some(outcome),
            _ => None,
        });
        match earlier {
            None => Effect::Kubernetes(call).into(),
            Some(Ok(_) | Err(Fault::Conflict)) => {
                self.poll(reason::SAVING, "Waiting for a change to another object.").into()
            }
            Some(Err(fault)) => self.kubernetes_error(fault).into(),
        }
    }

    fn kubernetes_error(&self, fault: &Fault) -> Stall {
        let message = format!("A call to the management cluster will be repeated: {fault}.");
        self.retry(reason::KUBERNETES_ERROR, message)
    }

    /// Runs a command on a server. The caller gets only the errors that are the server's, since it
    /// may answer them with a reset. Any other stalls.
    pub(crate) fn ssh<T: FromReply>(&self, call: SshCall) -> Flow<Result<T, RemoteError>> {
        match self.ask(Effect::Ssh(call))? {
            Ok(reply) => Ok(Ok(reply)),
            Err(Fault::Remote(error)) if !matches!(error, RemoteError::Local(_)) => Ok(Err(error)),
            Err(fault) => Err(self.operator_error(&fault).into()),
        }
    }

    /// Asks a question whose silence leads to a reset or a failure. One lost connection must not.
    pub(crate) fn ssh_insisting<T: FromReply>(
        &self,
        call: SshCall,
    ) -> Flow<Result<T, RemoteError>> {
        let question = Effect::Ssh(call.clone());
        let tries = self.seen.outcomes.iter().filter(|(effect, _)| *effect == question).count();
        match self.ssh(call)? {
            Err(RemoteError::Unreachable) if tries < SSH_TRIES => Err(question.into()),
            answer => Ok(answer),
        }
    }

    /// Stalls if the latest effect is a command that was to change a server, and the operator could
    /// not send it. `take_back` undoes the intent that was stored for it.
    pub(crate) fn check_command_was_sent(&mut self, take_back: impl FnOnce(&mut Self)) -> Flow {
        match self.seen.outcomes.last() {
            Some((command @ Effect::Ssh(_), Err(fault @ Fault::Own(_))))
                if !command.only_reads() =>
            {
                take_back(self);
                Err(self.operator_error(fault).into())
            }
            _ => Ok(()),
        }
    }

    pub(crate) fn operator_error(&self, fault: &Fault) -> Stall {
        let message = format!(
            "The operator has a fault of its own, and goes on once that is mended: {fault}."
        );
        self.retry(reason::OPERATOR_ERROR, message)
    }

    pub(crate) fn secret(&self, name: &str) -> Flow<Option<&'a SecretData>> {
        let secret = self.seen.secrets.get(name).ok_or_else(|| Halt::ReadSecret(name.into()))?;
        Ok(secret.as_ref())
    }

    /// Stalls until the next look at work in progress.
    pub(crate) fn poll(&self, reason: &'static str, message: impl Into<String>) -> Stall {
        Stall::new(reason, message).until(later(self.now, self.settings.poll_interval))
    }

    /// The same on a server that is logged in to, where a look costs little.
    pub(crate) fn follow(&self, reason: &'static str, message: impl Into<String>) -> Stall {
        Stall::new(reason, message).until(later(self.now, self.settings.poll_interval / 2))
    }

    /// Stalls until a failed call is worth repeating.
    pub(crate) fn retry(&self, reason: &'static str, message: impl Into<String>) -> Stall {
        Stall::new(reason, message).until(later(self.now, self.settings.patience()))
    }

    /// The same for a call to Robot. In an outage the account holds most of these back, at no cost.
    pub(crate) fn retry_robot(&self, fault: &Fault, message: impl Into<String>) -> Stall {
        let patience = self.settings.patience();
        let is_outage = matches!(fault, Fault::Unavailable(_) | Fault::Unknown(_));
        let pause = if is_outage { patience / 2 } else { patience };
        Stall::new(reason::ROBOT_ERROR, message).until(later(self.now, pause))
    }

    /// Goes on despite a stall, but comes back when it ends.
    pub(crate) fn tolerate<T>(
        &mut self,
        work: impl FnOnce(&mut Self) -> Flow<T>,
    ) -> Flow<Result<T, Stall>> {
        let result = catch(work(self))?;
        if let Err(stall) = &result {
            self.remind(stall);
        }
        Ok(result)
    }

    pub(crate) fn remind(&mut self, stall: &Stall) {
        stall.until.into_iter().for_each(|time| self.remind_at(time));
    }

    pub(crate) fn remind_at(&mut self, time: Timestamp) {
        self.reminder = Some(self.reminder.map_or(time, |earlier| earlier.min(time)));
    }

    /// When the object's deletion stops waiting, if it is being deleted. The time that it has
    /// spent paused, or ready while no operator ran, does not count.
    pub(crate) fn deletion_deadline(&self) -> Option<Timestamp> {
        let false_since = |type_| {
            let known = self.condition(type_).filter(|known| known.status == "False");
            known.map_or(stored(self.now).0, |known| known.last_transition_time.0)
        };
        let requested = self.before.meta().deletion_timestamp.as_ref()?.0;
        let since = requested.max(false_since(PAUSED)).max(false_since(READY));
        Some(later(since, self.settings.release_timeout))
    }

    pub(crate) fn note(&mut self, reason: impl Into<String>, message: impl Into<String>) {
        self.events.push(Event { warning: false, reason: reason.into(), message: message.into() });
    }

    pub(crate) fn warn(&mut self, stall: &Stall) {
        let (reason, message) = (stall.reason.to_string(), stall.message.clone());
        self.events.push(Event { warning: true, reason, message });
    }

    pub(crate) fn condition(&self, type_: &str) -> Option<&Condition> {
        self.object.condition(type_)
    }

    pub(crate) fn is_true(&self, type_: &str) -> bool {
        self.condition(type_).is_some_and(|condition| condition.status == "True")
    }

    pub(crate) fn set_true(&mut self, type_: &'static str) {
        self.set(type_, "True", &Stall::new(type_, ""));
    }

    pub(crate) fn set_false(&mut self, type_: &str, why: &Stall) {
        self.set(type_, "False", why);
    }

    /// Sets a condition to `False` for a cause that a person must remove, with one Warning for
    /// each new reason. The stored condition is the memory, so a restart repeats no event.
    pub(crate) fn complain(&mut self, type_: &str, why: Stall) -> Halt {
        let mut known = self.before.condition(type_).into_iter().chain(self.condition(type_));
        if !known.any(|known| known.reason == why.reason) {
            self.warn(&why);
        }
        self.set_false(type_, &why);
        why.into()
    }

    pub(crate) fn set(&mut self, type_: &str, status: &str, why: &Stall) {
        let unchanged = self.before.condition(type_).filter(|old| old.status == status);
        let condition = Condition {
            type_: type_.into(),
            status: status.into(),
            reason: why.reason.to_string(),
            message: why.message[..why.message.floor_char_boundary(MAX_MESSAGE)].into(),
            last_transition_time: unchanged
                .map_or_else(|| stored(self.now), |old| old.last_transition_time.clone()),
            observed_generation: self.before.meta().generation,
        };
        let conditions = self.object.conditions_mut();
        match conditions.iter_mut().find(|old| old.type_ == type_) {
            Some(old) => *old = condition,
            None => conditions.push(condition),
        }
    }

    pub(crate) fn unset(&mut self, type_: &str) {
        self.object.conditions_mut().retain(|condition| condition.type_ != type_);
    }
}

pub(crate) fn later(time: Timestamp, by: SignedDuration) -> Timestamp {
    time.checked_add(by).unwrap_or(Timestamp::MAX)
}

/// Kubernetes stores whole seconds.
pub(crate) fn stored(time: Timestamp) -> Time {
    Time(Timestamp::from_second(time.as_second()).unwrap_or(time))
}
