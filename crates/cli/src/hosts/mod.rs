//! `hosts`: the fleet at a glance.

mod fleet;

use std::collections::BTreeMap;

use anyhow::{Error, Result};
use clap::Args;
use futures::StreamExt;
use futures::stream::select_all;
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_api::machine::HetznerBareMetalMachine;
use kube::ResourceExt;
use kube::api::DynamicObject;
use kube::core::Status;
use kube::runtime::WatchStreamExt;
use kube::runtime::watcher::{self, Event, watcher};

use self::fleet::Fleet;
use crate::exit::Exit;
use crate::kubernetes::{Kubernetes, has_status};
use crate::output::{self, Output, Pipe};

/// The most watch events to apply before the list is printed again.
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
    let hosts = kubernetes.list::<HetznerBareMetalHost>(namespace).await?;
    let machines = match kubernetes.list::<HetznerBareMetalMachine>(namespace).await {
        Err(error) if has_status(&error, Status::is_forbidden) => {
            output::warn(format_args!("a server that is down may be shown as Ready: {error:#}"));
            None
        }
        listed => Some(listed?),
    };
    if flags.watch {
        return watch(kubernetes, namespace, machines.is_some(), out).await;
    }
    let fleet = Fleet::new(&hosts, machines.iter().flatten(), namespace);
    out.show(&fleet)?;
    Ok(Exit::with_findings(fleet.has_unreadable() || flags.check && fleet.has_stuck()))
}

/// Which of the two watches an event is from.
#[derive(Clone, Copy)]
enum Source {
    Hosts,
    Machines,
}

async fn watch(
    kubernetes: &Kubernetes,
    namespace: Option<&str>,
    with_machines: bool,
    out: &Output,
) -> Result<Exit> {
    let start_watch = |api, source: Source| {
        watcher(api, watcher::Config::default())
            .default_backoff()
            .map(move |it| (source, it))
            .boxed()
    };
    let mut watches =
        vec![start_watch(kubernetes.raw::<HetznerBareMetalHost>(namespace), Source::Hosts)];
    let (mut hosts, mut machines, mut shown) = (Mirror::default(), Mirror::default(), None);
    if with_machines {
        watches.push(start_watch(
            kubernetes.raw::<HetznerBareMetalMachine>(namespace),
            Source::Machines,
        ));
    } else {
        machines.apply(Event::InitDone);
    }
    let mut batches = select_all(watches).ready_chunks(BATCH);
    while let Some(batch) = batches.next().await {
        for (source, event) in batch {
            let (mirror, what) = match source {
                Source::Hosts => (&mut hosts, "hosts"),
                Source::Machines => (&mut machines, "machines"),
            };
            match event {
                Ok(event) => mirror.apply(event),
                Err(error) if is_fatal(&error, mirror) => {
                    let cause = Error::new(error).root_cause().to_string();
                    return Err(Error::msg(cause).context(format!("cannot watch the {what}")));
                }
                Err(error) => output::warn(format_args!("the list may be out of date: {error}")),
            }
        }
        let (Some(hosts), Some(machines)) = (&hosts.objects, &machines.objects) else { continue };
        let frame = out.frame(&Fleet::new(hosts.values(), machines.values(), namespace))?;
        if shown.as_ref() != Some(&frame) && output::print(shown.insert(frame))? == Pipe::Closed {
            break;
        }
    }
    Ok(Exit::Done)
}

/// Whether to give up on a watch: it is forbidden, or its first list has not succeeded.
fn is_fatal(error: &watcher::Error, mirror: &Mirror) -> bool {
    let is_forbidden = match error {
        watcher::Error::WatchError(status)
        | watcher::Error::WatchStartFailed(kube::Error::Api(status)) => status.is_forbidden(),
        _ => false,
    };
    is_forbidden || mirror.objects.is_none()
}

type Objects = BTreeMap<(Option<String>, String), DynamicObject>;

/// A sorted cache of one kind. `objects` is `None` until the first list has finished.
#[derive(Default)]
struct Mirror {
    objects: Option<Objects>,
    listing: Objects,
}

impl Mirror {
    fn apply(&mut self, event: Event<DynamicObject>) {
        let key = |object: &DynamicObject| (object.namespace(), object.name_any());
        match event {
            Event::Init => self.listing.clear(),
            Event::InitApply(object) => _ = self.listing.insert(key(&object), object),
            Event::InitDone => self.objects = Some(std::mem::take(&mut self.listing)),
            Event::Apply(object) => {
                _ = self.objects.get_or_insert_default().insert(key(&object), object)
            }
            Event::Delete(object) => _ = self.objects.get_or_insert_default().remove(&key(&object)),
        }
    }
}
