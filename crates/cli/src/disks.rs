//! `disks`: shows a host's disks, and suggests root device hints for them.

use anyhow::{Context, Result};
use clap::Args;
use ironherd_api::hardware::Disk;
use ironherd_api::host::{HetznerBareMetalHost, RootDeviceHints};
use ironherd_core::{SuggestedHints, consumer, hinted_disks, holder};
use kube::ResourceExt;
use serde::Serialize;
use serde_json::json;

use crate::exit::{Exit, refuse};
use crate::hardware;
use crate::kubernetes::Kubernetes;
use crate::name::object_name;
use crate::output::{self, Output, Report};
use crate::page::{Page, plain};

#[derive(Args)]
#[group(id = "disks")]
pub(crate) struct Flags {
    /// The host's name
    #[arg(value_parser = object_name)]
    host: String,
    /// Set the suggested hints. The disk they select is erased when a machine claims the host
    #[arg(long)]
    apply: bool,
    /// With --apply, also replace existing hints that select other disks
    #[arg(long, requires = "apply")]
    overwrite: bool,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Disks<'a> {
    disks: &'a [Disk],
    hints: Option<&'a RootDeviceHints>,
    /// The names of the disks that the hints select.
    hinted: Vec<&'a str>,
    suggested_hints: Option<RootDeviceHints>,
}

pub(crate) async fn run(flags: &Flags, kubernetes: &Kubernetes, out: &Output) -> Result<Exit> {
    let mut host: HetznerBareMetalHost = kubernetes.get(&flags.host).await?;
    let hardware = host.status.as_ref().and_then(|status| status.hardware_details.clone());
    let hardware = hardware.with_context(|| {
        format!("host {} is not inspected yet; `kubectl herd hosts` says why", flags.host)
    })?;
    if flags.apply {
        let hints = apply(flags, kubernetes, &host, &hardware.storage).await?;
        host.spec.root_device_hints = Some(hints);
    }
    out.show(&Disks::new(&host, &hardware.storage))?;
    Ok(Exit::Done)
}

async fn apply(
    flags: &Flags,
    kubernetes: &Kubernetes,
    host: &HetznerBareMetalHost,
    disks: &[Disk],
) -> Result<RootDeviceHints> {
    let Some(suggested) = SuggestedHints::among(disks) else {
        return refuse(hardware::NO_SUGGESTION);
    };
    let hinted = hinted_disks(host, disks);
    if let Some(hints) = &host.spec.root_device_hints
        && hinted == [suggested.disk]
    {
        output::tell(format_args!("The hints already select {}.", suggested.disk.name));
        return Ok(hints.clone());
    }
    if let Some(machine) = consumer(host).or(holder(host).map(|holder| holder.name.as_str())) {
        return refuse(format!("machine {machine} holds the host, so its hints cannot change"));
    }
    if !hinted.is_empty() && !flags.overwrite {
        return refuse("the host's hints select other disks; --overwrite replaces them");
    }
    let mut patch = suggested.patch_for(host);
    // The patch fails if the host was claimed or inspected again since it was read.
    patch["metadata"] = json!({ "resourceVersion": host.resource_version() });
    kubernetes.patch_host(&flags.host, patch).await?;
    let disk = &suggested.disk.name;
    output::tell(format_args!(
        "The hints are set. {disk} is erased when a machine claims the host."
    ));
    Ok(suggested.hints)
}

impl<'a> Disks<'a> {
    fn new(host: &'a HetznerBareMetalHost, disks: &'a [Disk]) -> Self {
        Self {
            disks,
            hints: host.spec.root_device_hints.as_ref(),
            hinted: hinted_disks(host, disks).into_iter().map(|disk| disk.name.as_str()).collect(),
            suggested_hints: SuggestedHints::among(disks).map(|suggested| suggested.hints),
        }
    }
}

impl Report for Disks<'_> {
    fn render(&self, page: &mut Page) {
        hardware::render_disks(page, self.disks, &self.hinted);
        page.paragraph();
        page.line(plain(match self.hints.map(|hints| json!(hints)) {
            None => "Hints:     none".into(),
            Some(hints) if self.hinted.is_empty() => format!("Hints:     {hints}, not valid"),
            Some(hints) => format!("Hints:     {hints}"),
        }));
        match SuggestedHints::among(self.disks) {
            None => page.line(plain(hardware::NO_SUGGESTION)),
            Some(suggested) if self.hinted == [&suggested.disk.name] => {}
            Some(it) => page.line(plain(format_args!("Suggested: {}", hardware::describe(&it)))),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failing_hinted_disk_is_shown_with_a_sound_one_to_take() {
        let spec = json!({"serverID": 1, "rootDeviceHints": {"wwn": "0xA"}});
        let host = serde_json::from_value(json!({"metadata": {}, "spec": spec})).unwrap();
        let disks: Vec<Disk> = serde_json::from_value(json!([
            {"name": "sda", "sizeGB": 512, "wwn": "0xa", "health": "Failed", "transport": "sata"},
            {"name": "sdb", "sizeGB": 2000, "serialNumber": "S2", "model": "Big one"},
        ]))
        .unwrap();
        let expected = r#"DISK  SIZE   BUS   SMART    HINTED  WWN  SERIAL  MODEL
sda   512GB  sata  Failed   yes     0xa  -       -
sdb   2TB    -     Unknown  -       -    S2      Big one

Hints:     {"wwn":"0xA"}
Suggested: {"serialNumber":"S2"}, for sdb
"#;
        assert_eq!(Disks::new(&host, &disks).text(), expected);
    }
}
