//! `disks` for many hosts: one row for each, with what an install would erase.

use std::collections::BTreeMap;

use anyhow::{Result, ensure};
use ironherd_api::hardware::Disk;
use ironherd_api::host::{HetznerBareMetalHost, RootDeviceHints};
use ironherd_core::{SuggestedHints, hinted_disks, wiped_disks};
use kube::ResourceExt;
use kube::api::ListParams;
use serde::Serialize;

use super::{Flags, awaits_cleaning, disks_of, holder_of, set_hints};
use crate::exit::Exit;
use crate::hardware;
use crate::kubernetes::{Kubernetes, Unreadable, decode_all};
use crate::output::{Output, Report, count};
use crate::page::{Cell, Page, Tone, plain};

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
struct Fleet<'a> {
    hosts: Vec<Row<'a>>,
    /// The names of the hosts that get no hints, by cause.
    skipped: BTreeMap<String, Vec<String>>,
    unreadable: Vec<Unreadable>,
    /// How many of the hosts with a suggestion could have RAID instead.
    #[serde(skip)]
    with_equal_disks: usize,
}

#[derive(Serialize)]
struct Row<'a> {
    name: String,
    state: HintsState,
    hints: Option<RootDeviceHints>,
    /// The disks that an install erases with these hints and the annotation `wipe-disk`.
    erased: Vec<&'a Disk>,
    kept: Vec<&'a Disk>,
}

#[derive(Clone, Copy, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
enum HintsState {
    Unchanged,
    Suggested,
    Set,
}

pub(super) async fn run(flags: &Flags, kubernetes: &Kubernetes, out: &Output) -> Result<Exit> {
    let params = ListParams { label_selector: flags.selector.clone(), ..ListParams::default() };
    let namespace = kubernetes.namespace();
    let mut objects =
        kubernetes.list_with::<HetznerBareMetalHost>(Some(namespace), &params).await?;
    for name in &flags.hosts {
        let exists = objects.iter().any(|it| it.name_any() == *name);
        ensure!(exists, "namespace {namespace} has no host {name}");
    }
    objects.retain(|it| flags.hosts.is_empty() || flags.hosts.contains(&it.name_any()));
    ensure!(!objects.is_empty(), "no host of namespace {namespace} matches");

    let mut fleet = Fleet::default();
    let hosts: Vec<HetznerBareMetalHost> = decode_all(&objects, &mut fleet.unreadable);
    for host in &hosts {
        match suggestion(host, flags) {
            Ok(None) => fleet.add(host, HintsState::Unchanged, None),
            Ok(Some(it)) if !flags.apply => fleet.add(host, HintsState::Suggested, Some(it)),
            Ok(Some(it)) => match set_hints(kubernetes, host, &it).await {
                Ok(()) => fleet.add(host, HintsState::Set, Some(it)),
                Err(error) => fleet.skip(host, &error.root_cause().to_string()),
            },
            Err(cause) => fleet.skip(host, cause),
        }
    }
    out.show(&fleet)?;
    let is_incomplete = flags.apply && !fleet.skipped.is_empty();
    Ok(Exit::with_findings(is_incomplete || !fleet.unreadable.is_empty()))
}

/// The hints to set, or `None` if the host's own are valid and stay.
fn suggestion<'a>(
    host: &'a HetznerBareMetalHost,
    flags: &Flags,
) -> Result<Option<SuggestedHints<'a>>, &'static str> {
    let disks = disks_of(host).ok_or("Not inspected yet. `kubectl herd hosts` says why.")?;
    let hinted = hinted_disks(host, disks);
    if !hinted.is_empty() && !flags.overwrite {
        return Ok(None);
    }
    let suggested = flags.suggest(disks)?;
    let has_hints =
        host.spec.root_device_hints.as_ref().is_some_and(|it| *it != Default::default());
    if hinted == suggested.disks() {
        Ok(None)
    } else if holder_of(host).is_some() {
        Err("A machine holds the host, so its hints cannot change.")
    } else if awaits_cleaning(host) {
        Err("The host awaits a cleaning, which would erase the suggested disks at once.")
    } else if has_hints && !flags.overwrite {
        // The hinted disk may be out for a swap, and the suggested one may hold data.
        Err("The hints are not valid. --overwrite replaces them.")
    } else {
        Ok(Some(suggested))
    }
}

impl<'a> Fleet<'a> {
    fn add(
        &mut self,
        host: &'a HetznerBareMetalHost,
        state: HintsState,
        suggested: Option<SuggestedHints<'a>>,
    ) {
        let disks = disks_of(host).unwrap_or_default();
        let (mut erased, hints) = match suggested {
            Some(suggested) => (suggested.disks(), Some(suggested.hints)),
            None => (hinted_disks(host, disks), host.spec.root_device_hints.clone()),
        };
        let is_single = state == HintsState::Suggested && erased.len() == 1;
        self.with_equal_disks +=
            usize::from(is_single && SuggestedHints::raid_among(disks).is_some());
        let wiped = wiped_disks(host, disks);
        let others = disks.iter().filter(|disk| !erased.contains(disk));
        let (wiped, kept): (Vec<_>, _) = others.partition(|disk| wiped.contains(disk));
        erased.extend(wiped);
        self.hosts.push(Row { name: host.name_any(), state, hints, erased, kept });
    }

    fn skip(&mut self, host: &HetznerBareMetalHost, cause: &str) {
        self.skipped.entry(cause.into()).or_default().push(host.name_any());
    }
}

impl Report for Fleet<'_> {
    fn render(&self, page: &mut Page) {
        page.table(
            &["HOST", "HINTS", "AN INSTALL ERASES", "KEEPS"],
            self.hosts.iter().map(Row::cells),
        );
        for (cause, names) in &self.skipped {
            page.paragraph();
            page.line(Tone::Bad.on(format_args!("{}: skipped", names.join(", "))));
            page.line(plain(format_args!("  {cause}")));
        }
        self.unreadable.iter().for_each(|object| object.render(page));

        let suggested = self.hosts.iter().filter(|row| row.state == HintsState::Suggested).count();
        if suggested > 0 {
            page.paragraph();
            page.line(plain(format_args!(
                "--apply sets the hints of {}.",
                count(suggested, "host")
            )));
        }
        if self.with_equal_disks > 0 {
            let hosts = count(self.with_equal_disks, "host");
            page.line(plain(format_args!("--raid selects two equal disks on {hosts}, for RAID.")));
        }
    }
}

impl Row<'_> {
    fn cells(&self) -> Vec<Cell> {
        let state = match self.state {
            HintsState::Unchanged => plain("unchanged"),
            HintsState::Suggested => Tone::Busy.on("suggested"),
            HintsState::Set => Tone::Good.on("set"),
        };
        let [erased, kept] = [&self.erased, &self.kept].map(|disks| hardware::with_sizes(disks));
        vec![plain(&self.name), state, erased, kept]
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use serde_json::json;

    use super::*;

    #[derive(Parser)]
    struct Command {
        #[command(flatten)]
        flags: Flags,
    }

    #[test]
    fn a_disk_that_the_annotation_names_is_shown_as_erased() {
        let storage = ["a", "b", "c"].map(|it| json!({"name": it, "serialNumber": it}));
        let host = serde_json::from_value(json!({
            "metadata": {"annotations": {ironherd_api::names::annotation::WIPE_DISK: "c"}},
            "spec": {"serverID": 1, "rootDeviceHints": {"serialNumber": "a"}},
            "status": {"hardwareDetails": {"storage": storage}},
        }));
        let (host, mut fleet) = (host.unwrap(), Fleet::default());
        fleet.add(&host, HintsState::Unchanged, None);
        let names = |disks: &[&Disk]| String::from_iter(disks.iter().map(|it| &*it.name));
        assert_eq!([names(&fleet.hosts[0].erased), names(&fleet.hosts[0].kept)], ["ac", "b"]);
    }

    #[test]
    fn no_hints_are_suggested_to_a_host_that_would_clean_their_disk_at_once() {
        let flags = Command::parse_from(["disks", "--all", "--overwrite"]).flags;
        for (state, is_suggested) in [("invalid", true), ("cleaning", false)] {
            let storage = json!([{"name": "sda", "wwn": "0xa"}]);
            let host = serde_json::from_value(json!({
                "metadata": {},
                "spec": {"serverID": 1, "cleaning": "Erase"},
                "status": {"provisioningState": state, "hardwareDetails": {"storage": storage}},
            }));
            assert_eq!(suggestion(&host.unwrap(), &flags).is_ok(), is_suggested, "{state}");
        }
    }
}
