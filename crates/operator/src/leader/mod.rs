//! Leader election. It uses CAPH's Lease and timing, so ironherd and CAPH never act at once.
//!
//! Every write is conditional on the Lease's resource version. Expiry is judged by how long this
//! process has seen the Lease unchanged, so the clocks of two machines are never compared.

mod fence;

use std::time::Duration;

use anyhow::{Context, Result};
use ironherd_api::names::LEASE;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use kube::api::{ObjectMeta, PostParams};
use kube::{Api, ResourceExt};
use tokio::sync::{Mutex, watch};
use tokio::time::{Instant, sleep, timeout_at};
use tracing::{info, warn};

pub(crate) use self::fence::Fence;
use self::fence::Renewal;
use crate::clock::Clock;
use crate::flags::Flags;
use crate::kubernetes::{Kubernetes, MANAGER, with_timeout};

const CAPH_NAMESPACE: &str = "caph-system";
const LEASE_SECONDS: u16 = 15;
/// A leader that has not renewed for this long stops, well before another may start.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
const RETRY: Duration = Duration::from_secs(2);
/// CAPH's Lease counts as abandoned if its renewal time is this old. No clock skew is that large.
const ABANDONED_AFTER: SignedDuration = SignedDuration::from_hours(1);

pub(crate) struct Leadership {
    api: Api<Lease>,
    /// The Leases of CAPH's namespace. `None` if ironherd's Lease is in that namespace too.
    caph: Option<Api<Lease>>,
    identity: String,
    renewal: watch::Sender<Option<Renewal>>,
    clock: Clock,
    caphs_lease: Mutex<Sighting>,
}

/// The latest version of a Lease, and since when this process has seen it.
#[derive(Default)]
struct Sighting(Option<(Lease, Instant)>);

impl Sighting {
    fn is_free(&mut self, lease: &Lease) -> bool {
        self.0.take_if(|(known, _)| known != lease);
        let (_, since) = self.0.get_or_insert_with(|| (lease.clone(), Instant::now()));
        lease.spec.as_ref().is_none_or(|spec| is_free(spec, since.elapsed()))
    }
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
            renewal: watch::Sender::new(None),
            clock: Clock::default(),
            caphs_lease: Mutex::default(),
        }
    }

    pub(crate) fn fence(&self) -> Fence {
        Fence(Some(self.renewal.subscribe()))
    }

    /// The API server's clock, which is calibrated at each write of the Lease.
    pub(crate) fn clock(&self) -> Clock {
        self.clock.clone()
    }

    /// Waits until this process leads.
    pub(crate) async fn acquire(&self) {
        info!(lease = LEASE, "waiting to become the leader");
        let mut sighting = Sighting::default();
        loop {
            match self.try_acquire(&mut sighting).await {
                Ok(true) => return,
                Ok(false) => {}
                Err(error) => warn!(error = format!("{error:#}"), "cannot take the Lease"),
            }
            sleep(RETRY).await;
        }
    }

    /// Keeps renewing the Lease. Returns when leadership is lost, and the process must stop.
    pub(crate) async fn hold(&self) {
        while let Some(deadline) = self.renewal_deadline() {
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
                Ok(Ok(false)) | Err(_) => drop(self.renewal.send_replace(None)),
            }
        }
    }

    fn renewal_deadline(&self) -> Option<Instant> {
        self.renewal.borrow().map(|renewal| renewal.at + RENEW_DEADLINE)
    }

    /// Releases the Lease, so that the next leader can start at once.
    pub(crate) async fn release(&self) {
        self.renewal.send_replace(None);
        if let Ok(Some(lease)) = self.own_lease().await
            && let Err(error) = self.write(lease, None).await
        {
            warn!(error = format!("{error:#}"), "cannot release the Lease");
        }
    }

    async fn try_acquire(&self, sighting: &mut Sighting) -> Result<bool> {
        let metadata = ObjectMeta { name: Some(LEASE.into()), ..ObjectMeta::default() };
        let stored = with_timeout(self.api.get_opt(LEASE)).await?;
        // If the Lease was deleted, wait for its last known holder to time out.
        let spec = sighting.0.as_ref().and_then(|(known, _)| known.spec.clone());
        let mut lease = stored.unwrap_or(Lease { metadata, spec });
        let (is_free, caph_leads) = (sighting.is_free(&lease), self.caph_leads().await?);
        if !is_free || caph_leads {
            return Ok(false);
        }
        let spec = lease.spec.get_or_insert_default();
        spec.acquire_time = Some(MicroTime(Timestamp::now()));
        spec.lease_transitions = Some(spec.lease_transitions.map_or(0, |n| n.saturating_add(1)));
        self.write(lease, Some(&self.identity)).await?;
        // If the reply came after the renew deadline, this process must not lead.
        Ok(self.fence().is_open())
    }

    async fn caph_leads(&self) -> Result<bool> {
        let Some(api) = &self.caph else { return Ok(false) };
        let lease =
            with_timeout(api.get_opt(LEASE)).await.context("cannot rule out that CAPH leads")?;
        let Some(lease) = lease else { return Ok(false) };
        let renewed = lease.spec.as_ref().and_then(|spec| spec.renew_time.as_ref());
        let age = self.clock.now().duration_since(renewed.map_or(Timestamp::MIN, |time| time.0));
        let leads = !self.caphs_lease.lock().await.is_free(&lease) && age < ABANDONED_AFTER;
        if leads {
            warn!("CAPH holds its Lease in {CAPH_NAMESPACE}, so ironherd does not act");
        }
        Ok(leads)
    }

    /// Reads the Lease. Returns `None` if it was deleted or another process holds it.
    async fn own_lease(&self) -> Result<Option<Lease>> {
        let is_own = |spec: &LeaseSpec| spec.holder_identity.as_ref() == Some(&self.identity);
        let lease = with_timeout(self.api.get_opt(LEASE)).await?;
        Ok(lease.filter(|lease| lease.spec.as_ref().is_some_and(is_own)))
    }

    async fn write(&self, mut lease: Lease, holder: Option<&str>) -> Result<()> {
        let spec = lease.spec.get_or_insert_default();
        spec.holder_identity = holder.map(String::from);
        spec.lease_duration_seconds = Some(LEASE_SECONDS.into());
        spec.renew_time = Some(MicroTime(Timestamp::now()));
        let params = PostParams { field_manager: Some(MANAGER.into()), ..PostParams::default() };
        let (renewal, sent) = (Renewal::now(), Timestamp::now());
        let stored = match lease.resource_version() {
            Some(_) => with_timeout(self.api.replace(LEASE, &params, &lease)).await?,
            None => with_timeout(self.api.create(&params, &lease)).await?,
        };
        // The API server stamps each write with its own time.
        let ours = stored.managed_fields().iter().find(|it| it.manager.as_deref() == Some(MANAGER));
        if let Some(stamp) = ours.and_then(|it| it.time.as_ref()) {
            self.clock.compare(stamp.0, sent..=Timestamp::now());
        }
        self.renewal.send_replace(holder.map(|_| renewal));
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
