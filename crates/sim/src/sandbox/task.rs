//! Background tasks that run during a test.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::Error;
use tokio::task::JoinHandle;

/// A background task, which is aborted when this is dropped.
pub(super) struct Task {
    handle: JoinHandle<()>,
    errors: Errors,
}

/// What went wrong in a task's latest pass, for the report of a failing test.
#[derive(Clone, Default)]
pub(super) struct Errors(Arc<Mutex<Vec<String>>>);

impl Task {
    pub(super) fn spawn<F>(work: impl FnOnce(Errors) -> F) -> Self
    where
        F: Future<Output = ()> + Send + 'static,
    {
        let errors = Errors::default();
        Self { handle: tokio::spawn(work(errors.clone())), errors }
    }

    pub(super) fn errors(&self) -> Vec<String> {
        self.errors.0.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Drop for Task {
    fn drop(&mut self) {
        self.handle.abort();
    }
}

impl Errors {
    pub(super) fn set(&self, errors: impl IntoIterator<Item = Error>) {
        let errors = errors.into_iter().map(|error| format!("{error:#}")).collect();
        *self.0.lock().unwrap_or_else(PoisonError::into_inner) = errors;
    }
}
