//! Leader election, on the Lease that CAPH uses and with its timing, so that the two exclude each
//! other too.
//!
//! Every write is guarded by the Lease's version. Expiry is judged by how long this process has
//! seen the Lease unchanged, so the clocks of two machines are never compared.

use std::time::Duration;

use anyhow::{Context, Result};
use ironherd_api::names::LEASE;
use jiff::Timestamp;
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, ResourceExt};
use tokio::sync::Mutex;
use tokio::time::{Instant, sleep, timeout_at};
use tracing::{info, warn};

use crate::flags::Flags;
use crate::kubernetes::{Kubernetes, bounded};

const CAPH_NAMESPACE: &str = "caph-system";
const LEASE_SECONDS: u16 = 15;
/// A leader that has not renewed for this long stops, well before another may start.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);

pub(crate) struct Leadership {
    api: Api<Lease>,
    /// Where CAPH keeps its Lease, unless that is this one.
    caph: Option<Api<Lease>>,
    identity: String,
    /// When the latest successful write was sent.
    renewed_at: Mutex<Instant>,
}

impl Leadership {
    pub(crate) fn new(kubernetes: &Kubernetes, flags: &Flags) -> Self {
        let namespace =
            flags.leader_elect_namespace().unwrap_or(kubernetes.client.default_namespace());
        let pod = std::env::var("HOSTNAME").unwrap_or_else(|_| "ironherd".into());
        Self {
            api: kubernetes.api(namespace),
            caph: (namespace != CAPH_NAMESPACE).then(|| kubernetes.api(CAPH_NAMESPACE)),
            identity: format!("{pod}_{:016x}", rand::random::<u64>()),
            renewed_at: Mutex::new(Instant::now()),
        }
    }

    /// Waits until this process leads.
    pub(crate) async fn acquire(&self) {
        info!(lease = LEASE, "waiting to become the leader");
        let mut last_change = None;
        loop {
            match self.try_acquire(&mut last_change).await {
                Ok(true) => return,
                Ok(false) => {}
                Err(error) => warn!(error = format!("{error:#}"), "cannot take the Lease"),
            }
            sleep(RETRY).await;
        }
    }

    /// Renews the Lease. It returns only when the process must stop.
    pub(crate) async fn hold(&self) {
        loop {
            let deadline = *self.renewed_at.lock().await + RENEW_DEADLINE;
            let renewal = async {
                sleep(RETRY).await;
                let Some(lease) = self.own_lease().await? else { return Ok(false) };
                if self.caph_leads().await? {
                    return Ok(false);
                }
                self.write(lease, Some(&self.identity)).await.map(|()| true)
            };
            match timeout_at(deadline, renewal).await {
                Ok(Ok(true)) => {}
                Ok(Err(error)) => warn!(error = format!("{error:#}"), "cannot renew the Lease"),
                Ok(Ok(false)) | Err(_) => return,
            }
        }
    }

    /// Lets the next leader start at once.
    pub(crate) async fn release(&self) {
        if let Ok(Some(lease)) = self.own_lease().await
            && let Err(error) = self.write(lease, None).await
        {
            warn!(error = format!("{error:#}"), "cannot release the Lease");
        }
    }

    async fn try_acquire(&self, last_change: &mut Option<(Lease, Instant)>) -> Result<bool> {
        let metadata = ObjectMeta { name: Some(LEASE.into()), ..ObjectMeta::default() };
        let stored = bounded(self.api.get_opt(LEASE)).await?;
        let mut lease = stored.unwrap_or(Lease { metadata, spec: None });
        last_change.take_if(|(known, _)| *known != lease);
        let (_, since) = last_change.get_or_insert_with(|| (lease.clone(), Instant::now()));

        let spec = lease.spec.get_or_insert_default();
        if !is_free(spec, since.elapsed()) || self.caph_leads().await? {
            return Ok(false);
        }
        spec.acquire_time = Some(MicroTime(Timestamp::now()));
        spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
        self.write(lease, Some(&self.identity)).await?;
        // An answer that came too late leaves no time to lead.
        Ok(self.renewed_at.lock().await.elapsed() < RENEW_DEADLINE)
    }

    /// This alone goes by the clock, since a Lease that CAPH has abandoned stays for good.
    async fn caph_leads(&self) -> Result<bool> {
        let Some(api) = &self.caph else { return Ok(false) };
        let lease = bounded(api.get_opt(LEASE)).await;
        let spec = lease.context("cannot rule out that CAPH leads")?.and_then(|lease| lease.spec);
        let leads = spec.is_some_and(|spec| {
            let renewed = spec.renew_time.as_ref().map_or(Timestamp::MIN, |time| time.0);
            !is_free(&spec, Timestamp::now().duration_since(renewed).try_into().unwrap_or_default())
        });
        if leads {
            warn!("CAPH holds its Lease in {CAPH_NAMESPACE}, so ironherd does not act");
        }
        Ok(leads)
    }

    /// `None` if it has been deleted or taken, so that another may lead already.
    async fn own_lease(&self) -> Result<Option<Lease>> {
        let is_own = |spec: &LeaseSpec| spec.holder_identity.as_ref() == Some(&self.identity);
        let lease = bounded(self.api.get_opt(LEASE)).await?;
        Ok(lease.filter(|lease| lease.spec.as_ref().is_some_and(is_own)))
    }

    async fn write(&self, mut lease: Lease, holder: Option<&str>) -> Result<()> {
        let spec = lease.spec.get_or_insert_default();
        spec.holder_identity = holder.map(String::from);
        spec.lease_duration_seconds = Some(LEASE_SECONDS.into());
        spec.renew_time = Some(MicroTime(Timestamp::now()));
        let (sent_at, params) = (Instant::now(), PostParams::default());
        match lease.resource_version() {
            Some(_) => bounded(self.api.replace(LEASE, &params, &lease)).await?,
            None => bounded(self.api.create(&params, &lease)).await?,
        };
        *self.renewed_at.lock().await = sent_at;
        Ok(())
    }
}

fn is_free(lease: &LeaseSpec, unchanged_for: Duration) -> bool {
    let seconds = lease.lease_duration_seconds.unwrap_or(LEASE_SECONDS.into());
    lease.holder_identity.as_deref().is_none_or(str::is_empty)
        || unchanged_for.as_secs_f64() > f64::from(seconds)
}

#[cfg(test)]
mod tests;
