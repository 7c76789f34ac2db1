//! `retire` and `restore`: take a host out of the pool, and return it.

use anyhow::Result;
use clap::Args;
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_api::names::annotation::{PERMANENT_ERROR, RETIREMENT_CAUSE};
use ironherd_core::{consumer, is_retired};
use jiff::Timestamp;
use serde::Serialize;
use serde_json::{Value, json};

use crate::exit::Exit;
use crate::kubernetes::Kubernetes;
use crate::name::object_name;
use crate::output::{Output, Report};
use crate::page::{Page, plain};

const MAX_CAUSE: usize = 1024;

#[derive(Args)]
pub(crate) struct RetireFlags {
    /// The host's name
    #[arg(value_parser = object_name)]
    host: String,
    /// Why the host is retired, stored in an annotation
    #[arg(long, value_name = "TEXT", value_parser = cause)]
    cause: Option<String>,
}

#[derive(Args)]
pub(crate) struct RestoreFlags {
    /// The host's name
    #[arg(value_parser = object_name)]
    host: String,
}

#[derive(Serialize)]
struct Change<'a> {
    namespace: &'a str,
    name: &'a str,
    retired: bool,
    changed: bool,
    /// What happens to the host next.
    message: String,
}

pub(crate) async fn retire(
    flags: &RetireFlags,
    kubernetes: &Kubernetes,
    out: &Output,
) -> Result<Exit> {
    let (name, host) = (&flags.host, kubernetes.get(&flags.host).await?);
    // Retiring again keeps the original time, and the original cause unless a new one is given.
    let annotations = match (is_retired(&host), flags.cause.as_deref()) {
        (true, None) => None,
        (true, Some(cause)) => Some(json!({ RETIREMENT_CAUSE: cause })),
        (false, cause) => Some(json!({
            PERMANENT_ERROR: format!("{:.0}", Timestamp::now()),
            RETIREMENT_CAUSE: cause.unwrap_or("a person has asked for it"),
        })),
    };
    let changed = annotate(kubernetes, name, annotations).await?;
    let (namespace, message) = (kubernetes.namespace(), after_retiring(&host));
    out.show(&Change { namespace, name, retired: true, changed, message })?;
    Ok(Exit::Done)
}

pub(crate) async fn restore(
    flags: &RestoreFlags,
    kubernetes: &Kubernetes,
    out: &Output,
) -> Result<Exit> {
    let (name, host) = (&flags.host, kubernetes.get(&flags.host).await?);
    let removal =
        is_retired(&host).then(|| json!({ PERMANENT_ERROR: null, RETIREMENT_CAUSE: null }));
    let changed = annotate(kubernetes, name, removal).await?;
    let (namespace, message) = (kubernetes.namespace(), after_restoring(&host));
    out.show(&Change { namespace, name, retired: false, changed, message })?;
    Ok(Exit::Done)
}

async fn annotate(kubernetes: &Kubernetes, host: &str, annotations: Option<Value>) -> Result<bool> {
    let Some(annotations) = annotations else { return Ok(false) };
    kubernetes.patch_host(host, json!({ "metadata": { "annotations": annotations } })).await?;
    Ok(true)
}

fn after_retiring(host: &HetznerBareMetalHost) -> String {
    match consumer(host) {
        Some(machine) => {
            format!("Machine {machine} keeps it, and it leaves the pool when that machine goes.")
        }
        None => "No machine can claim it. Its disks stay as they are.".into(),
    }
}

fn after_restoring(host: &HetznerBareMetalHost) -> String {
    match consumer(host) {
        _ if !is_retired(host) => "Nothing was changed.".into(),
        Some(machine) => {
            format!(
                "Machine {machine} keeps it, and it returns to the pool when that machine goes."
            )
        }
        None if host.spec.maintenance_mode == Some(true) => {
            "Its server will be rebooted and inspected once spec.maintenanceMode is off.".into()
        }
        None => "Its server will be rebooted and inspected, and then returns to the pool.".into(),
    }
}

impl Report for Change<'_> {
    fn render(&self, page: &mut Page) {
        let state = match (self.retired, self.changed) {
            (true, true) => "is retired",
            (true, false) => "is retired already",
            (false, true) => "is restored",
            (false, false) => "is not retired",
        };
        page.line(plain(format_args!("Host {} {state}. {}", self.name, self.message)));
    }
}

fn cause(text: &str) -> Result<String, String> {
    let text = text.trim();
    let is_line = (1..=MAX_CAUSE).contains(&text.len()) && !text.contains(char::is_control);
    is_line
        .then(|| text.into())
        .ok_or_else(|| format!("expected one line of 1 to {MAX_CAUSE} bytes"))
}
