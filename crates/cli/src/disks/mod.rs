//! `disks`: shows the disks of hosts, and suggests root device hints for them.

mod many;
mod one;

use anyhow::Result;
use clap::{ArgGroup, Args};
use ironherd_api::hardware::Disk;
use ironherd_api::host::Cleaning;
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_api::host::phase::Phase;
use ironherd_core::{SuggestedHints, consumer, holder};
use kube::ResourceExt;
use serde_json::json;

use crate::exit::Exit;
use crate::hardware;
use crate::kubernetes::Kubernetes;
use crate::name::object_name;
use crate::output::Output;

#[derive(Args)]
#[group(id = "disks")]
#[command(group = ArgGroup::new("which").required(true))]
pub(crate) struct Flags {
    /// The hosts' names
    #[arg(value_name = "HOST", value_parser = object_name, group = "which")]
    hosts: Vec<String>,
    /// Take the hosts that match this label selector
    #[arg(short = 'l', long, group = "which")]
    selector: Option<String>,
    /// Take all hosts of the namespace
    #[arg(long, group = "which")]
    all: bool,
    /// Suggest two equal disks, for machines with swraid: 1
    #[arg(long)]
    raid: bool,
    /// Set the suggested hints. The disks they select are erased when a machine claims the host
    #[arg(long)]
    apply: bool,
    /// Also replace existing hints
    #[arg(long)]
    overwrite: bool,
}

pub(crate) async fn run(flags: &Flags, kubernetes: &Kubernetes, out: &Output) -> Result<Exit> {
    match flags.hosts.as_slice() {
        [host] => one::run(host, flags, kubernetes, out).await,
        _ => many::run(flags, kubernetes, out).await,
    }
}

impl Flags {
    /// The hints that `--apply` would set, or why there are none.
    fn suggest<'a>(&self, disks: &'a [Disk]) -> Result<SuggestedHints<'a>, &'static str> {
        match self.raid {
            true => SuggestedHints::raid_among(disks).ok_or("No healthy disk equals the smallest."),
            false => SuggestedHints::among(disks).ok_or(hardware::NO_SUGGESTION),
        }
    }
}

fn disks_of(host: &HetznerBareMetalHost) -> Option<&[Disk]> {
    Some(&host.status.as_ref()?.hardware_details.as_ref()?.storage)
}

fn holder_of(host: &HetznerBareMetalHost) -> Option<&str> {
    consumer(host).or(holder(host).map(|holder| holder.name.as_str()))
}

/// Whether new hints would have their disks cleaned at once, and not only by a later install.
fn awaits_cleaning(host: &HetznerBareMetalHost) -> bool {
    let is_wanted = host.spec.cleaning.is_some_and(|mode| mode != Cleaning::None);
    is_wanted && Phase::of(host).is_releasing()
}

/// Fails if the host was claimed or inspected again since it was read.
async fn set_hints(
    kubernetes: &Kubernetes,
    host: &HetznerBareMetalHost,
    suggested: &SuggestedHints<'_>,
) -> Result<()> {
    let mut patch = suggested.patch_for(host);
    patch["metadata"] = json!({ "resourceVersion": host.resource_version() });
    kubernetes.patch_host(&host.name_any(), patch).await
}
