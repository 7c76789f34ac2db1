//! Waiting for what the operator and Cluster API do.

use anyhow::{Result, anyhow};
use kube::api::DeleteParams;

use super::Sandbox;
use crate::sandbox::{Kind, Object, Snapshot, wait::while_progressing};

impl Sandbox {
    /// Waits until `predicate` holds, and returns the snapshot that satisfied it. The predicate may
    /// also look at [`hetzner`](Self::hetzner) or the operator's log.
    ///
    /// Fails with a [`report`](Self::report) once nothing has changed for 90 seconds, or as soon as
    /// the operator crashes. It polls, so it can miss a short-lived state.
    pub async fn wait_until(
        &self,
        what: &str,
        mut predicate: impl FnMut(&Snapshot) -> bool,
    ) -> Result<Snapshot> {
        let mut cache_reader = self.cache_reader();
        self.wait(what, async || {
            if cache_reader().is_some_and(|seen| !predicate(&seen)) {
                return Ok(None);
            }
            Ok(Some(self.snapshot().await?).filter(&mut predicate))
        })
        .await
    }

    /// Like [`wait_until`](Self::wait_until) for one object, which need not exist yet.
    pub async fn wait_for(
        &self,
        kind: Kind,
        name: &str,
        what: &str,
        mut predicate: impl FnMut(&Object) -> bool,
    ) -> Result<Object> {
        let what = format!("{kind} {name} {what}");
        let mut cache_reader = self.cache_reader();
        self.wait(&what, async || {
            let seen = cache_reader().filter(|seen| seen.0.contains_key(&kind));
            if seen.is_some_and(|seen| !predicate(seen.get(kind, name))) {
                return Ok(None);
            }
            Ok(Some(self.get(kind, name).await?).filter(&mut predicate))
        })
        .await
    }

    /// Waits for a host's provisioning state.
    pub async fn wait_for_state(&self, host: &str, state: &str) -> Result<Object> {
        self.wait_for(Kind::Host, host, &format!("is {state}"), |it| it.state() == state).await
    }

    /// Waits until a condition is true, or false.
    pub async fn wait_for_condition(
        &self,
        kind: Kind,
        name: &str,
        condition: &str,
        status: bool,
    ) -> Result<Object> {
        let status = if status { "True" } else { "False" };
        let what = format!("has {condition}={status}");
        self.wait_for(kind, name, &what, |it| it.condition(condition).status == status).await
    }

    /// Waits until a condition has this reason.
    pub async fn wait_for_reason(
        &self,
        kind: Kind,
        name: &str,
        condition: &str,
        reason: &str,
    ) -> Result<Object> {
        let what = format!("has {condition} with the reason {reason}");
        self.wait_for(kind, name, &what, |it| it.condition(condition).reason == reason).await
    }

    /// Waits until an object no longer exists.
    pub async fn wait_until_gone(&self, kind: Kind, name: &str) -> Result<()> {
        self.wait_for(kind, name, "is gone", |it| !it.exists()).await.map(drop)
    }

    /// Returns a function that reads the watch cache, so that a wait asks the API server only once
    /// the cache matches. Every 30th call returns `None`, so that a broken watch cannot block a
    /// wait.
    fn cache_reader(&self) -> impl FnMut() -> Option<Snapshot> {
        const BYPASS_CACHE_EVERY: u32 = 30;
        let mut polls = 0;
        move || {
            polls += 1;
            self.mirror.current().filter(|_| polls % BYPASS_CACHE_EVERY != 0)
        }
    }

    /// Deletes the namespace, and waits until it is gone with all that it holds.
    pub async fn delete_namespace(&self) -> Result<()> {
        let (namespaces, name) = (self.namespaces(), self.namespace());
        namespaces.delete(name, &DeleteParams::default()).await?;
        let is_gone = async || Ok(namespaces.get_opt(name).await?.is_none().then_some(()));
        self.wait("the namespace is gone", is_gone).await
    }

    /// Repeats `probe` until it finds something, and fails like [`wait_until`](Self::wait_until).
    pub async fn wait<T>(
        &self,
        what: &str,
        mut probe: impl AsyncFnMut() -> Result<Option<T>>,
    ) -> Result<T> {
        // A change to any object counts as progress, and so does a restart of the operator.
        let progress = || (self.mirror.current().map(|seen| seen.0), self.operator.process_id());
        let outcome = while_progressing(self.stall_limit, what, progress, async || {
            self.operator.ensure_not_crashed()?;
            self.control_plane.ensure_managers_run()?;
            probe().await
        });
        match outcome.await {
            Ok(found) => Ok(found),
            Err(error) => Err(anyhow!("{error:#}\n\n{}", self.report().await)),
        }
    }
}
