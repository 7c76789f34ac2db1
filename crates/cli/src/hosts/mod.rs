//! `hosts`: the fleet at a glance.

mod fleet;

use std::collections::BTreeMap;
use std::pin::pin;

use anyhow::{Error, Result};
use clap::Args;
use futures::StreamExt;
use ironherd_api::host::HetznerBareMetalHost;
use kube::ResourceExt;
use kube::api::DynamicObject;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};

use self::fleet::Fleet;
use crate::exit::Exit;
use crate::kubernetes::Kubernetes;
use crate::output::{self, Output, Pipe};

/// Changes that have piled up are shown in one frame.
const BATCH: usize = 1024;

#[derive(Args)]
#[group(id = "hosts")]
pub(crate) struct Flags {
    /// List the hosts of every namespace
    #[arg(short = 'A', long)]
    all_namespaces: bool,
    /// Show the list again whenever it changes
    #[arg(short, long)]
    watch: bool,
    /// Exit with 3 if a host is stuck
    #[arg(long, conflicts_with = "watch")]
    check: bool,
}

pub(crate) async fn run(flags: &Flags, kubernetes: &Kubernetes, out: &Output) -> Result<Exit> {
    let namespace = (!flags.all_namespaces).then(|| kubernetes.namespace());
    if flags.watch {
        return watch(kubernetes, namespace, out).await;
    }
    let fleet = Fleet::new(&kubernetes.list::<HetznerBareMetalHost>(namespace).await?, namespace);
    out.show(&fleet)?;
    Ok(Exit::with_findings(fleet.has_unreadable() || flags.check && fleet.has_stuck()))
}

async fn watch(kubernetes: &Kubernetes, namespace: Option<&str>, out: &Output) -> Result<Exit> {
    let api = kubernetes.raw::<HetznerBareMetalHost>(namespace);
    let events = watcher(api, watcher::Config::default()).default_backoff();
    let mut batches = pin!(events.ready_chunks(BATCH));
    let (mut mirror, mut shown) = (Mirror::default(), None);
    while let Some(batch) = batches.next().await {
        for event in batch {
            match event {
                Ok(event) => mirror.apply(event),
                Err(error) if is_lasting(&error, &mirror) => {
                    let cause = Error::new(error).root_cause().to_string();
                    return Err(Error::msg(cause).context("cannot watch the hosts"));
                }
                Err(error) => output::warn(format_args!("the list may be out of date: {error}")),
            }
        }
        let Some(hosts) = &mirror.hosts else { continue };
        let frame = out.frame(&Fleet::new(hosts.values(), namespace))?;
        if shown.as_ref() != Some(&frame) && output::print(shown.insert(frame))? == Pipe::Closed {
            break;
        }
    }
    Ok(Exit::Done)
}

/// What has never worked, or is not allowed, is not tried again.
fn is_lasting(error: &watcher::Error, mirror: &Mirror) -> bool {
    let is_forbidden = match error {
        watcher::Error::WatchError(status)
        | watcher::Error::WatchStartFailed(kube::Error::Api(status)) => status.is_forbidden(),
        _ => false,
    };
    is_forbidden || mirror.hosts.is_none()
}

type Objects = BTreeMap<(Option<String>, String), DynamicObject>;

/// The hosts in order, once they have all been listed.
#[derive(Default)]
struct Mirror {
    hosts: Option<Objects>,
    listing: Objects,
}

impl Mirror {
    fn apply(&mut self, event: Event<DynamicObject>) {
        let key = |host: &DynamicObject| (host.namespace(), host.name_any());
        match event {
            Event::Init => self.listing.clear(),
            Event::InitApply(host) => _ = self.listing.insert(key(&host), host),
            Event::InitDone => self.hosts = Some(std::mem::take(&mut self.listing)),
            Event::Apply(host) => _ = self.hosts.get_or_insert_default().insert(key(&host), host),
            Event::Delete(host) => _ = self.hosts.get_or_insert_default().remove(&key(&host)),
        }
    }
}
