//! Checks that an operator holds the leader election Lease.

use std::time::Duration;

use anyhow::Result;
use ironherd_api::names::LEASE;
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::Lease;
use kube::ResourceExt;
use tokio::time::sleep;

use super::{CAPH_NAMESPACE, controller, find_named};
use crate::doctor::findings::{Check, Finding, Findings, Verdict};
use crate::doctor::problem::Problem;
use crate::doctor::version::Version;
use crate::kubernetes::Kubernetes;

/// How many times the Lease is polled. A leader renews every two seconds, so this spans two
/// renewals.
const POLLS: usize = 10;
const POLL: Duration = Duration::from_millis(500);

/// How far ahead of the local clock a renewal time may be and still count as fresh.
const SKEW: SignedDuration = SignedDuration::from_secs(5);

pub(super) async fn check(kubernetes: &Kubernetes, findings: &Findings) -> Option<Version> {
    let note = |verdict| findings.note(Check::Leader, "", verdict);
    note(watch(kubernetes).await.unwrap_or_else(|error| Err(Finding::unanswered(&error))));
    // Finding no Deployment is fine: the operator may run outside the cluster.
    let found = controller::find(kubernetes, "infrastructure-ironherd").await;
    let deployments = found.map_err(|error| note(Err(Finding::unanswered(&error)))).ok()?;
    deployments.iter().map(controller::judge).for_each(note);
    controller::version(&deployments)
}

/// Checks the Leases. One that looks expired is polled for a renewal, as the local clock may be
/// off.
async fn watch(kubernetes: &Kubernetes) -> Result<Verdict> {
    let (first, refusal) = find_named::<Lease>(kubernetes, LEASE).await?;
    let mut latest = first.clone();
    for _ in 0..POLLS {
        let is_held = latest.iter().any(|lease| holder(lease).is_some());
        if !is_held || !live(&first, &latest, Timestamp::now()).is_empty() {
            break;
        }
        sleep(POLL).await;
        latest = find_named::<Lease>(kubernetes, LEASE).await?.0;
    }
    match (judge(&live(&first, &latest, Timestamp::now())), refusal) {
        (Err(finding), _) if finding.facts.problem == Problem::CaphLeads => Ok(Err(finding)),
        // A namespace that could not be listed may hold another leader.
        (_, Some(refusal)) => Err(refusal),
        (verdict, None) => Ok(verdict),
    }
}

/// The held Leases that have not expired, or have been renewed since the `first` poll.
fn live<'a>(first: &[Lease], latest: &'a [Lease], now: Timestamp) -> Vec<&'a Lease> {
    let is_fresh = |lease: &Lease| {
        let spec = lease.spec.as_ref()?;
        let duration = SignedDuration::from_secs(spec.lease_duration_seconds?.into());
        Some((-SKEW..duration).contains(&spec.renew_time.as_ref()?.0.duration_until(now)))
    };
    let is_renewed = |lease: &Lease| first.iter().all(|earlier| earlier.spec != lease.spec);
    let is_live =
        |it: &&Lease| holder(it).is_some() && (is_fresh(it) == Some(true) || is_renewed(it));
    latest.iter().filter(is_live).collect()
}

fn judge(live: &[&Lease]) -> Verdict {
    let place = |lease: &&Lease| {
        format!(
            "{} in {}",
            holder(lease).unwrap_or_default(),
            lease.namespace().unwrap_or_default()
        )
    };
    match (live.iter().find(|lease| is_caphs(lease)), live) {
        (Some(caphs), _) => Err(Problem::CaphLeads.because(place(caphs))),
        (None, []) => Err(Problem::NoLeader.into()),
        (None, [_]) => Ok(()),
        (None, all) => {
            Err(Problem::SeveralLeaders.because(Vec::from_iter(all.iter().map(place)).join(", ")))
        }
    }
}

fn holder(lease: &Lease) -> Option<&str> {
    lease.spec.as_ref()?.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

/// Whether CAPH holds the Lease. A holder identity is the Pod's name followed by a UUID for CAPH,
/// and by 16 hex digits for ironherd.
fn is_caphs(lease: &Lease) -> bool {
    match holder(lease).and_then(|holder| holder.rsplit_once('_')).map(|(_, id)| id.len()) {
        Some(16) => false,
        Some(36) => true,
        _ => lease.namespace().as_deref() == Some(CAPH_NAMESPACE),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;
    use crate::doctor::findings::problem;

    const OURS: &str = "pod_0123456789abcdef";

    fn lease(holder: &str, age: i64) -> Lease {
        let renewed = format!("{:.6}", Timestamp::constant(1000 - age, 0));
        let spec =
            json!({"holderIdentity": holder, "leaseDurationSeconds": 15, "renewTime": renewed});
        from_value(json!({"spec": spec})).unwrap()
    }

    fn verdict(first: &[Lease], latest: &[Lease]) -> Option<Problem> {
        problem(judge(&live(first, latest, Timestamp::constant(1000, 0))))
    }

    #[test]
    fn one_operator_must_hold_a_lease_that_is_fresh() {
        let caph = "pod_00000000-0000-0000-0000-000000000000";
        for (leases, expected) in [
            (vec![lease(OURS, 2), lease(caph, 900)], None),
            (vec![], Some(Problem::NoLeader)),
            (vec![lease("", 2)], Some(Problem::NoLeader)),
            (vec![lease(OURS, 16)], Some(Problem::NoLeader)),
            (vec![lease(OURS, -900)], Some(Problem::NoLeader)),
            (vec![lease(OURS, 2), lease(caph, 2)], Some(Problem::CaphLeads)),
            (vec![lease(OURS, 2), lease(OURS, 3)], Some(Problem::SeveralLeaders)),
        ] {
            assert_eq!(verdict(&leases, &leases), expected, "{leases:?}");
        }
    }

    #[test]
    fn a_renewal_counts_whatever_the_clocks_say() {
        for age in [900, -900] {
            assert_eq!(verdict(&[lease(OURS, age)], &[lease(OURS, age - 2)]), None);
        }
    }
}
