//! Our Cloud client and Hetzner's Python client make the same calls, each to its own simulator.
//! Both must succeed, and must send the same requests.

mod calls;

use std::collections::BTreeSet;
use std::time::Duration;

use anyhow::{Result, ensure};
use ironherd_cloud::{Cloud, Token};
use ironherd_sim::hetzner::cloud::{Project, Request};
use ironherd_sim::hetzner::{ServerSpec, Simulator, Timing};
use serde_json::json;

use super::python::Python;

const TOKEN: &str = "token";
/// For requests that are not compared.
const OTHER_TOKEN: &str = "other";
const KEY: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f";
/// An address of the dedicated server 1.
const DEDICATED: &str = "2001:db8:0:1::2";

/// Query parameters that we and hcloud-go send, and that the comparison ignores. The Python client
/// cannot sort most lists, and sends the page size as an image's status.
const ONLY_IN_GO: [(&str, &str); 2] = [("sort", "id:asc"), ("status", "available")];

pub(super) async fn check(python: &Python) -> Result<()> {
    eprintln!("==> Hetzner Cloud's own client");
    let (hetzner, project) = start().await?;
    let client = Cloud::new(&hetzner.cloud_url())?.client(Token::new(TOKEN)?);
    calls::make(&client, DEDICATED.parse()?).await?;
    let ours = project.requests();

    let (hetzner, project) = start().await?;
    hetzner.add_project(OTHER_TOKEN).add_key("admin", KEY)?;
    let url = hetzner.cloud_url();
    let input =
        json!({"url": url, "token": TOKEN, "other_token": OTHER_TOKEN, "address": DEDICATED});
    python.run("cloud.py", &input).await?;
    let theirs = project.requests();

    for (ours, theirs) in ours.iter().map(describe).zip(theirs.iter().map(describe)) {
        ensure!(ours == theirs, "the requests differ:\n  ours:      {ours}\n  Hetzner's: {theirs}");
    }
    ensure!(ours.len() == theirs.len(), "{} requests against {}", ours.len(), theirs.len());
    eprintln!("All {} requests are the same.", ours.len());
    Ok(())
}

/// Starts a simulator. Every simulator assigns the same IDs, so requests can be compared.
async fn start() -> Result<(Simulator, Project)> {
    let hetzner = Simulator::start(Timing::default()).await?;
    hetzner.add_account("user", "password");
    hetzner.register("user", ServerSpec::new(1))?;
    let project = hetzner.add_project(TOKEN);
    project.set_action_time(Duration::ZERO);
    project.add_key("admin", KEY)?;
    Ok((hetzner, project))
}

fn describe(Request { method, path, query, body, .. }: &Request) -> String {
    let query = query.iter().map(|(key, value)| (key.as_str(), value.as_str()));
    let query = query.filter(|it| !ONLY_IN_GO.contains(it));
    // Python writes `True`.
    let query = BTreeSet::from_iter(query.map(|(key, value)| (key, value.replace("True", "true"))));
    let mut body = body.clone();
    body.sort_all_objects();
    format!("{method} {path} {query:?} {body}")
}
