//! `handback`: writes the state that CAPH needs to take the hosts back without reinstalling them.

use anyhow::{Context, Result};
use clap::Args;
use ironherd_api::cluster::HetznerCluster;
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_core::{Observed, takeover};
use kube::api::PostParams;
use kube::{Api, ResourceExt};
use serde::Serialize;

use super::leader::require_no_leader;
use super::secrets::{self, HeldSecret};
use super::{Inventory, path};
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

/// The objects that must change. Hosts and clusters are held in their new form.
struct Plan {
    hosts: Vec<HetznerBareMetalHost>,
    clusters: Vec<HetznerCluster>,
    secrets: Vec<HeldSecret>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Summary {
    dry_run: bool,
    hosts: usize,
    changed_hosts: usize,
    changed_clusters: usize,
    changed_secrets: usize,
}

pub(crate) async fn run(flags: &Flags, kubernetes: &Kubernetes, out: &Output) -> Result<Exit> {
    require_no_leader(kubernetes).await?;
    let Inventory { seen, unreadable } = Inventory::take(kubernetes).await?;
    let mut obstacles: Vec<_> = (unreadable.iter())
        .map(|it| format!("{} {}/{} cannot be read: {}", it.kind, it.namespace, it.name, it.error))
        .collect();
    let plan = Plan::new(&seen, secrets::to_release(kubernetes, &seen).await?, &mut obstacles);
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
        changed_secrets: plan.secrets.len(),
    })?;
    Ok(Exit::Done)
}

impl Plan {
    fn new(seen: &Observed, secrets: Vec<HeldSecret>, obstacles: &mut Vec<String>) -> Self {
        let mut hosts = Vec::new();
        for host in &seen.hosts {
            match takeover::handback(host, seen) {
                Ok(back) if back == **host => {}
                Ok(back) => hosts.push(back),
                Err(why) => obstacles.push(format!("host {}: {why}", path(&**host))),
            }
        }
        obstacles.extend(seen.hetzner_clusters.iter().filter_map(|cluster| {
            let why = takeover::cluster_obstacle(cluster)?;
            Some(format!("HetznerCluster {}: {why}", path(&**cluster)))
        }));
        let clusters = seen.hetzner_clusters.iter().filter_map(|cluster| {
            Some(takeover::handback_cluster(cluster)).filter(|back| back != &**cluster)
        });
        Self { hosts, clusters: clusters.collect(), secrets }
    }

    /// Writes the objects. Each carries the resourceVersion that was read, so a concurrent change
    /// fails.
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
        for secret in &self.secrets {
            secrets::release(kubernetes, secret, dry_run).await?;
        }
        Ok(())
    }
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
        if self.changed_secrets > 0 {
            page.line(plain(format_args!(
                "{} the finalizer from {}.",
                if self.dry_run { "It would remove" } else { "Removed" },
                count(self.changed_secrets, "Secret"),
            )));
        }
    }
}
