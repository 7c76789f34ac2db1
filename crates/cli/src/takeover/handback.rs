//! `handback`: writes what CAPH needs to go on without installing anything again.

use anyhow::{Context, Result};
use clap::Args;
use ironherd_api::cluster::HetznerCluster;
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_api::names::LEASE;
use ironherd_core::{Observed, takeover};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use kube::api::{ListParams, PostParams};
use kube::{Api, ResourceExt};
use serde::Serialize;

use super::Inventory;
use crate::exit::{Exit, refuse};
use crate::kubernetes::{FIELD_MANAGER, Kubernetes, ask};
use crate::output::{self, Output, Report, count};
use crate::page::{Page, plain};

#[derive(Args)]
#[group(id = "handback")]
pub(crate) struct Flags {
    /// Check everything, and write nothing
    #[arg(long)]
    dry_run: bool,
}

/// The objects as they should be, of those that are not so yet.
struct Plan {
    hosts: Vec<HetznerBareMetalHost>,
    clusters: Vec<HetznerCluster>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    dry_run: bool,
    hosts: usize,
    changed_hosts: usize,
    changed_clusters: usize,
}

pub(crate) async fn run(flags: &Flags, kubernetes: &Kubernetes, out: &Output) -> Result<Exit> {
    require_no_leader(kubernetes).await?;
    let Inventory { seen, unreadable } = Inventory::take(kubernetes).await?;
    let mut obstacles: Vec<_> = (unreadable.iter())
        .map(|it| format!("{} {}/{} cannot be read: {}", it.kind, it.namespace, it.name, it.error))
        .collect();
    let plan = Plan::new(&seen, &mut obstacles);
    if obstacles.is_empty() {
        obstacles.extend(plan.write(kubernetes, true).await.err().map(|it| format!("{it:#}")));
    }
    if !obstacles.is_empty() {
        obstacles.iter().for_each(output::tell);
        return refuse("nothing was written");
    }

    if !flags.dry_run {
        let written = plan.write(kubernetes, false).await;
        written.context("run this again before CAPH starts")?;
    }
    if let Some(namespace) = &kubernetes.chosen_namespace {
        output::warn(format_args!(
            "this covers {namespace} alone, and CAPH acts in all namespaces"
        ));
    }
    out.show(&Summary {
        dry_run: flags.dry_run,
        hosts: seen.hosts.len(),
        changed_hosts: plan.hosts.len(),
        changed_clusters: plan.clusters.len(),
    })?;
    Ok(Exit::Done)
}

impl Plan {
    fn new(seen: &Observed, obstacles: &mut Vec<String>) -> Self {
        let mut hosts = Vec::new();
        for host in &seen.hosts {
            match takeover::handback(host, seen) {
                Ok(back) if back == **host => {}
                Ok(back) => hosts.push(back),
                Err(why) => obstacles.push(format!("host {}: {why}", path(&**host))),
            }
        }
        let clusters = seen.hetzner_clusters.iter().filter_map(|cluster| {
            Some(takeover::handback_cluster(cluster)).filter(|back| back != &**cluster)
        });
        Self { hosts, clusters: clusters.collect() }
    }

    /// Each object still has the version at which it was read, which guards its write.
    async fn write(&self, kubernetes: &Kubernetes, dry_run: bool) -> Result<()> {
        let params = PostParams { dry_run, field_manager: Some(FIELD_MANAGER.into()) };
        let client = || kubernetes.client.clone();
        for (host, number) in self.hosts.iter().zip(1..) {
            let api = Api::namespaced(client(), &host.namespace().unwrap_or_default());
            let written = ask(api.replace(&host.name_any(), &params, host)).await;
            written.with_context(|| format!("cannot write host {}", path(host)))?;
            if !dry_run {
                output::tell(format_args!("[{number}/{}] {}", self.hosts.len(), path(host)));
            }
        }
        for cluster in &self.clusters {
            let api = Api::namespaced(client(), &cluster.namespace().unwrap_or_default());
            let written = ask(api.replace_status(&cluster.name_any(), &params, cluster)).await;
            written.with_context(|| format!("cannot write HetznerCluster {}", path(cluster)))?;
        }
        Ok(())
    }
}

async fn require_no_leader(kubernetes: &Kubernetes) -> Result<()> {
    let named = ListParams::default().fields(&format!("metadata.name={LEASE}"));
    let leases = ask(Api::<Lease>::all(kubernetes.client.clone()).list(&named)).await;
    let leases = leases.context("cannot find out whether the operator runs")?;
    match leases.iter().find(|lease| lease.spec.as_ref().is_some_and(is_held)) {
        Some(lease) => {
            refuse(format!("stop the operator first: it holds the Lease {}", path(lease)))
        }
        None => Ok(()),
    }
}

fn is_held(lease: &LeaseSpec) -> bool {
    let duration = SignedDuration::from_secs(lease.lease_duration_seconds.unwrap_or(0).into());
    lease.holder_identity.as_ref().is_some_and(|holder| !holder.is_empty())
        && lease
            .renew_time
            .as_ref()
            .is_some_and(|it| it.0.duration_until(Timestamp::now()) < duration)
}

fn path(object: &impl ResourceExt) -> String {
    format!("{}/{}", object.namespace().unwrap_or_default(), object.name_any())
}

impl Report for Summary {
    fn render(&self, page: &mut Page) {
        page.line(plain(format_args!(
            "{} {} of {} and {}.",
            if self.dry_run { "It would change" } else { "Changed" },
            self.changed_hosts,
            count(self.hosts, "host"),
            count(self.changed_clusters, "cluster"),
        )));
    }
}
