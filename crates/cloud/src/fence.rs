//! Stops a write when the caller's callback no longer permits changes.

use std::fmt;
use std::future::poll_fn;
use std::pin::pin;
use std::sync::Arc;
use std::task::Poll;

use crate::Error;

#[derive(Clone)]
pub(crate) struct Fence(Arc<dyn Fn() -> bool + Send + Sync>);

impl Fence {
    pub(crate) fn new(permits: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        Self(Arc::new(permits))
    }

    /// Runs `sending` and checks the callback before every poll, because the permission can be lost
    /// during a slow connect.
    pub(crate) async fn pass<T>(&self, sending: impl Future<Output = T>) -> Result<T, Error> {
        let (mut sending, mut has_begun) = (pin!(sending), false);
        poll_fn(|context| match ((self.0)(), std::mem::replace(&mut has_begun, true)) {
            (true, _) => sending.as_mut().poll(context).map(Ok),
            (false, false) => Poll::Ready(Err(Error::NotPermitted)),
            (false, true) => Poll::Ready(Err(Error::OutcomeUnknown(
                "this process lost its permission to make changes during the request".into(),
            ))),
        })
        .await
    }
}

impl fmt::Debug for Fence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Fence")
    }
}
