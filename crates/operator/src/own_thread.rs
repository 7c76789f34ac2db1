//! A dedicated thread, for work that must neither be delayed by other work nor delay it.

use std::future::pending;
use std::{io, panic, thread};

use tokio::runtime::{Builder, Handle};

/// A thread with its own Tokio runtime. It runs until the process exits.
pub(crate) struct OwnThread(Handle);

impl OwnThread {
    pub(crate) fn start(name: &str) -> io::Result<Self> {
        let runtime = Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        thread::Builder::new()
            .name(name.into())
            .spawn(move || runtime.block_on(pending::<()>()))?;
        Ok(Self(handle))
    }

    /// Calls `make` inside this thread's runtime, so that the tasks that it spawns run there.
    pub(crate) fn make<T>(&self, make: impl FnOnce() -> T) -> T {
        let _inside = self.0.enter();
        make()
    }

    /// Runs `work` on this thread. Dropping the future cancels it.
    pub(crate) async fn run<T: Send + 'static>(
        &self,
        work: impl Future<Output = T> + Send + 'static,
    ) -> T {
        let mut task = tokio::task::JoinSet::new();
        task.spawn_on(work, &self.0);
        match task.join_next().await {
            Some(Ok(output)) => output,
            Some(Err(error)) if error.is_panic() => panic::resume_unwind(error.into_panic()),
            // Only the end of the process stops the thread.
            _ => pending().await,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;
    use std::sync::mpsc;
    use std::time::Duration;

    use super::*;

    #[tokio::test]
    async fn its_work_goes_on_while_the_caller_is_blocked() {
        let (thread, (done, is_done)) = (OwnThread::start("test").unwrap(), mpsc::channel());
        let mut work = pin!(thread.run(async move {
            tokio::time::sleep(Duration::from_millis(1)).await;
            done.send(()).unwrap();
        }));
        let _ = futures::poll!(&mut work);
        is_done.recv_timeout(Duration::from_mins(1)).unwrap();
    }
}
