//! `disks` for one host: a table of its disks.

use anyhow::{Context, Result};
use ironherd_api::hardware::Disk;
use ironherd_api::host::{HetznerBareMetalHost, RootDeviceHints};
use ironherd_core::{SuggestedHints, hinted_disks};
use serde::Serialize;
use serde_json::json;

use super::{Flags, awaits_cleaning, disks_of, holder_of, set_hints};
use crate::exit::{Exit, refuse};
use crate::hardware;
use crate::kubernetes::Kubernetes;
use crate::output::{self, Output, Report};
use crate::page::{Page, plain};

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Disks<'a> {
    disks: &'a [Disk],
    hints: Option<&'a RootDeviceHints>,
    /// The names of the disks that the hints select.
    hinted: Vec<&'a str>,
    suggested_hints: Option<RootDeviceHints>,
    suggested_raid_hints: Option<RootDeviceHints>,
}

pub(super) async fn run(
    name: &str,
    flags: &Flags,
    kubernetes: &Kubernetes,
    out: &Output,
) -> Result<Exit> {
    let mut host: HetznerBareMetalHost = kubernetes.get(name).await?;
    let disks = disks_of(&host).map(Vec::from).with_context(|| {
        format!("host {name} is not inspected yet; `kubectl herd hosts` says why")
    })?;
    if flags.apply {
        host.spec.root_device_hints = Some(apply(flags, kubernetes, &host, &disks).await?);
    }
    out.show(&Disks::new(&host, &disks))?;
    Ok(Exit::Done)
}

async fn apply(
    flags: &Flags,
    kubernetes: &Kubernetes,
    host: &HetznerBareMetalHost,
    disks: &[Disk],
) -> Result<RootDeviceHints> {
    let suggested = flags.suggest(disks).or_else(refuse)?;
    let (hints, hinted) = (host.spec.root_device_hints.as_ref(), hinted_disks(host, disks));
    let names = hardware::names(&suggested.disks());
    if let Some(hints) = hints.filter(|_| hinted == suggested.disks()) {
        output::tell(format_args!("The hints already select {names}."));
        return Ok(hints.clone());
    } else if let Some(machine) = holder_of(host) {
        return refuse(format!("machine {machine} holds the host, so its hints cannot change"));
    } else if awaits_cleaning(host) {
        return refuse(format!("the host awaits a cleaning, which would erase {names} at once"));
    } else if !flags.overwrite && !hinted.is_empty() {
        return refuse("the host's hints select other disks; --overwrite replaces them");
    } else if !flags.overwrite && hints.is_some_and(|hints| hints.rule.is_some()) {
        // The rule may be waiting for a new disk, and the suggested one may hold data.
        return refuse("the host's hints are a rule; --overwrite replaces it");
    }
    set_hints(kubernetes, host, &suggested).await?;
    output::tell(format_args!("The hints are set. A machine that claims the host erases {names}."));
    Ok(suggested.hints)
}

impl<'a> Disks<'a> {
    fn new(host: &'a HetznerBareMetalHost, disks: &'a [Disk]) -> Self {
        Self {
            disks,
            hints: host.spec.root_device_hints.as_ref(),
            hinted: hinted_disks(host, disks).into_iter().map(|disk| disk.name.as_str()).collect(),
            suggested_hints: SuggestedHints::among(disks).map(|it| it.hints),
            suggested_raid_hints: SuggestedHints::raid_among(disks).map(|it| it.hints),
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
        let is_new =
            |it: &SuggestedHints<'_>| !it.disks().iter().map(|it| &it.name).eq(&self.hinted);
        match SuggestedHints::among(self.disks) {
            None => page.line(plain(hardware::NO_SUGGESTION)),
            Some(it) if !is_new(&it) => {}
            Some(it) => page.line(plain(format_args!("Suggested: {}", hardware::describe(&it)))),
        }
        if let Some(raid) = SuggestedHints::raid_among(self.disks).filter(is_new) {
            page.line(plain(format_args!("RAID:      {}, with --raid", hardware::describe(&raid))));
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

    #[test]
    fn raid_is_suggested_for_the_two_smallest_disks_if_they_are_equal() {
        let host =
            serde_json::from_value(json!({"metadata": {}, "spec": {"serverID": 1}})).unwrap();
        let raid = |disks| {
            let disks: Vec<Disk> = serde_json::from_value(disks).unwrap();
            Disks::new(&host, &disks).text().split_once("RAID:").map(|(_, it)| it.trim().to_owned())
        };
        let disk = |name, size, wwn| json!({"name": name, "sizeBytes": size, "wwn": wwn, "serialNumber": name});
        let by_wwn = r#"{"raid":{"wwn":["0xb","0xc"]}}, for b and c, with --raid"#;
        assert_eq!(
            raid(json!([disk("a", 9, "0xa"), disk("b", 1, "0xb"), disk("c", 1, "0xc")])).unwrap(),
            by_wwn
        );
        let by_serial = r#"{"raid":{"serialNumbers":["a","b"]}}, for a and b, with --raid"#;
        assert_eq!(raid(json!([disk("a", 1, "0xa"), disk("b", 1, "")])).unwrap(), by_serial);
        assert_eq!(
            raid(json!([disk("a", 1, "0xa"), disk("b", 9, "0xb"), disk("c", 9, "0xc")])),
            None
        );
    }
}
