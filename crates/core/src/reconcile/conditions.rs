//! Writing conditions and events.

use crate::prelude::*;

/// The limit of `metav1.Condition`, in bytes. A message can quote text of any length.
const MAX_MESSAGE: usize = 32_768;

impl<K: Kind> Draft<'_, K> {
    /// Publishes a Normal event.
    pub(crate) fn event(&mut self, reason: impl Into<String>, message: impl Into<String>) {
        self.events.push(Event::normal(reason, message));
    }

    /// Logs an event without publishing it, which saves a write.
    pub(crate) fn log(&mut self, reason: impl Into<String>, message: impl Into<String>) {
        self.events.push(Event { log_only: true, ..Event::normal(reason, message) });
    }

    /// Publishes a Warning event.
    pub(crate) fn warn(&mut self, why: &NotReady) {
        self.events.push(Event { warning: true, ..Event::normal(&*why.reason, &why.message) });
    }

    pub(crate) fn set_true(&mut self, type_: &'static str) {
        self.set(type_, "True", &NotReady::new(type_, ""));
    }

    pub(crate) fn set_false(&mut self, type_: &str, why: &NotReady) {
        self.set(type_, "False", why);
    }

    /// Sets a condition to `False`, with a Warning if its reason is new. The stored condition
    /// remembers the reason, so a restart repeats no event.
    pub(crate) fn set_false_and_warn(&mut self, type_: &str, why: NotReady) -> Halt {
        if ![self.before, &self.object].iter().any(|it| it.has_reason(type_, &why.reason)) {
            self.warn(&why);
        }
        self.set_false(type_, &why);
        why.into()
    }

    pub(crate) fn set(&mut self, type_: &str, status: &str, why: &NotReady) {
        let unchanged = self.before.condition(type_).filter(|old| old.status == status);
        let condition = Condition {
            type_: type_.into(),
            status: status.into(),
            reason: why.reason.to_string(),
            message: truncate(&why.message, MAX_MESSAGE).into(),
            last_transition_time: unchanged
                .map_or_else(|| api_time(self.now), |old| old.last_transition_time.clone()),
            observed_generation: self.before.meta().generation,
        };
        let conditions = self.object.conditions_mut();
        match conditions.iter_mut().find(|old| old.type_ == type_) {
            Some(old) => *old = condition,
            None => conditions.push(condition),
        }
    }

    /// Removes a condition, without creating a status where there is none.
    pub(crate) fn unset(&mut self, type_: &str) {
        if self.object.condition(type_).is_some() {
            self.object.conditions_mut().retain(|condition| condition.type_ != type_);
        }
    }
}
