//! Whether the operator still runs.

use std::time::Duration;

use anyhow::{Context, Result};
use ironherd_api::names::LEASE;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use kube::Api;
use kube::api::ListParams;
use tokio::time::sleep;

use super::path;
use crate::exit::refuse;
use crate::kubernetes::{Kubernetes, ask};
use crate::output;

/// The longest wait for a Lease to expire. The operator's Lease lasts 15 seconds.
const LONGEST_WAIT: SignedDuration = SignedDuration::from_mins(1);
const POLL: Duration = Duration::from_secs(1);

/// Refuses if an operator is renewing its Lease, and waits for an abandoned Lease to expire.
/// `clusterctl delete` leaves one behind, because it also removes the permission to release it.
pub(super) async fn require_no_leader(kubernetes: &Kubernetes) -> Result<()> {
    let first = held_leases(kubernetes).await?;
    let mut held = first.clone();
    for lease in &first {
        output::tell(format_args!("Checking whether the Lease {} expires.", path(lease)));
    }
    while !held.is_empty() {
        let is_in_use = |lease: &&Lease| {
            time_left(lease) > Some(LONGEST_WAIT) || first.iter().all(|it| it.spec != lease.spec)
        };
        if let Some(lease) = held.iter().find(is_in_use) {
            return refuse(format!("stop the operator first: it holds the Lease {}", path(lease)));
        }
        sleep(POLL).await;
        held = held_leases(kubernetes).await?;
    }
    Ok(())
}

async fn held_leases(kubernetes: &Kubernetes) -> Result<Vec<Lease>> {
    let named = ListParams::default().fields(&format!("metadata.name={LEASE}"));
    let leases = ask(Api::<Lease>::all(kubernetes.client.clone()).list(&named)).await;
    let leases = leases.context("cannot find out whether the operator runs")?;
    Ok(leases.into_iter().filter(|lease| time_left(lease).is_some()).collect())
}

/// The time until the Lease expires, or `None` if it has no holder or has expired.
fn time_left(lease: &Lease) -> Option<SignedDuration> {
    let spec = lease.spec.as_ref()?;
    spec.holder_identity.as_ref().filter(|holder| !holder.is_empty())?;
    let duration = SignedDuration::from_secs(spec.lease_duration_seconds?.into());
    let age = spec.renew_time.as_ref()?.0.duration_until(Timestamp::now());
    Some(duration.saturating_sub(age)).filter(SignedDuration::is_positive)
}
