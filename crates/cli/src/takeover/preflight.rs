//! `preflight`: what a takeover would do to each object. It only reads.

use anyhow::Result;
use ironherd_core::takeover::{Forecast, forecast};
use serde::Serialize;

use super::Inventory;
use crate::exit::Exit;
use crate::kubernetes::{Kubernetes, Unreadable};
use crate::output::{Output, Report, count};
use crate::page::{Page, Tone, plain};

#[derive(Serialize)]
struct Preflight {
    objects: Vec<Entry>,
    unreadable: Vec<Unreadable>,
}

#[derive(Serialize)]
struct Entry {
    kind: &'static str,
    namespace: String,
    name: String,
    disturbs: bool,
    forecast: String,
}

pub(crate) async fn run(kubernetes: &Kubernetes, out: &Output) -> Result<Exit> {
    let Inventory { seen, unreadable } = Inventory::take(kubernetes).await?;
    let entry = |Forecast { kind, namespace, name, disturbs, text, .. }| Entry {
        kind,
        namespace,
        name,
        disturbs,
        forecast: text,
    };
    let report =
        Preflight { objects: forecast(&seen).into_iter().map(entry).collect(), unreadable };
    out.show(&report)?;
    Ok(Exit::with_findings(!report.unreadable.is_empty()))
}

impl Report for Preflight {
    fn render(&self, page: &mut Page) {
        let row = |it: &Entry| {
            let disturbs = if it.disturbs { Tone::Bad.on("yes") } else { Tone::Good.on("no") };
            vec![
                plain(it.kind),
                plain(&it.namespace),
                plain(&it.name),
                disturbs,
                plain(&it.forecast),
            ]
        };
        let headings = ["KIND", "NAMESPACE", "NAME", "DISTURBS", "FORECAST"];
        page.table(&headings, self.objects.iter().map(row));
        self.unreadable.iter().for_each(|object| object.render(page));

        let disturbing = self.objects.iter().filter(|it| it.disturbs).count();
        page.paragraph();
        page.line(plain(format_args!(
            "Of {}, {disturbing} would disturb a server. Nothing was changed.",
            count(self.objects.len(), "object")
        )));
    }
}
