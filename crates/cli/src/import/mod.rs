//! `import`: manifests for the servers that have no host.

mod values;

use std::collections::BTreeSet;

use anyhow::{Context, Result, ensure};
use clap::Args;
use hetzner_robot::server::{Server, ServerApi};
use ironherd_api::host::{Cleaning, DiskRule, HetznerBareMetalHost, HetznerBareMetalHostSpec};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::{DynamicObject, ListParams};
use kube::core::Status;
use kube::{Api, ResourceExt};
use serde_json::json;

use crate::exit::Exit;
use crate::kubernetes::{Kubernetes, ask, has_status};
use crate::name::object_name;
use crate::output::{self, Format, Output, count};
use crate::robot::{self, is_named_like_a_node};

/// The longest base name. With a server number appended, it still fits a 63-character label.
const MAX_STEM: usize = 48;

#[derive(Args)]
#[group(id = "import")]
pub(crate) struct Flags {
    /// The cluster whose Secret has the Robot login
    #[arg(long, value_name = "NAME", value_parser = object_name)]
    cluster: Option<String>,
    /// Leave maintenance mode off, so that applying a manifest reboots its server
    #[arg(long)]
    no_maintenance: bool,
    /// Take only the servers of this model, such as AX41-NVMe. May be repeated
    #[arg(long = "product", value_name = "NAME")]
    products: Vec<String>,
    /// Select the disks to erase and install on, such as transport=nvme,maxSizeGB=999,count=2
    #[arg(long, value_name = "FIELD=VALUE,...", value_parser = values::rule)]
    rule: Option<DiskRule>,
    /// What a release does to those disks: None, Quick or Erase
    #[arg(long, value_name = "MODE", value_parser = values::cleaning)]
    cleaning: Option<Cleaning>,
    /// Give each host this label, such as baremetal-pool=prod. May be repeated
    #[arg(long = "label", value_name = "KEY=VALUE", value_parser = values::pair)]
    labels: Vec<(String, String)>,
    #[command(flatten)]
    robot: robot::Endpoint,
}

pub(crate) async fn run(flags: &Flags, kubernetes: &Kubernetes, out: &Output) -> Result<Exit> {
    let existing = visible_hosts(kubernetes).await?;
    let client =
        flags.robot.client(robot::find_login(kubernetes, flags.cluster.as_deref()).await?)?;
    let servers = client.list_servers().await.map_err(robot::explain);
    let mut servers = servers.context("cannot list the servers")?;
    keep_products(&mut servers, &flags.products)?;
    let total = servers.len();

    // Read from the raw objects, so that a host which cannot be decoded still counts.
    let known: BTreeSet<_> =
        existing.iter().filter_map(|host| host.data["spec"]["serverID"].as_u64()).collect();
    servers.retain(|server| !known.contains(&server.number.0));
    servers.sort_by_key(|server| server.number.0);
    let namespace = kubernetes.namespace();
    let neighbours = existing.iter().filter(|host| host.namespace().as_deref() == Some(namespace));
    let names = names(&servers, neighbours.map(ResourceExt::name_any).collect());
    let manifest = |(server, name): (_, &String)| manifest(server, namespace, name, flags);
    let hosts: Vec<_> = servers.iter().zip(&names).map(manifest).collect::<Result<_>>()?;

    output::print(&encode(&hosts, out.format.unwrap_or(Format::Yaml))?)?;
    for (server, name) in servers.iter().zip(&names) {
        if is_named_like_a_node(server) {
            output::warn(format_args!("{name} is {:?} in Robot, so it may be a node", server.name));
        }
    }
    let what_follows = match (hosts.is_empty(), flags.no_maintenance) {
        (true, _) => "",
        (false, true) => " Applying a manifest reboots its server.",
        (false, false) => " Turning spec.maintenanceMode off reboots a server, to inspect it.",
    };
    let (total, new) = (count(total, "server"), hosts.len());
    let kind = if flags.products.is_empty() { "" } else { " with that product" };
    output::tell(format_args!("Robot lists {total}{kind}, {new} without a host.{what_follows}"));
    Ok(Exit::Done)
}

/// Drops the servers of other products, if any are named. Case and punctuation do not matter.
fn keep_products(servers: &mut Vec<Server>, wanted: &[String]) -> Result<()> {
    let plain = |text: &str| text.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "");
    let is = |server: &Server, product: &str| plain(&server.product) == plain(product);
    for product in wanted {
        let known = BTreeSet::from_iter(servers.iter().map(|server| server.product.as_str()));
        let known = Vec::from_iter(known).join(", ");
        let exists = servers.iter().any(|server| is(server, product));
        ensure!(exists, "no server is a {product:?}; the account's products are: {known}");
    }
    servers.retain(|server| wanted.is_empty() || wanted.iter().any(|product| is(server, product)));
    Ok(())
}

/// The hosts of all namespaces, or of as many as the user may see.
async fn visible_hosts(kubernetes: &Kubernetes) -> Result<Vec<DynamicObject>> {
    if let Some(all) = if_allowed(kubernetes.list::<HetznerBareMetalHost>(None).await)? {
        return Ok(all);
    }
    output::warn(
        "you may not list the hosts of all namespaces, so a server may already have a host",
    );
    let own = kubernetes.namespace();
    let mut hosts = kubernetes.list::<HetznerBareMetalHost>(Some(own)).await?;
    let namespaces = Api::<Namespace>::all(kubernetes.client.clone());
    let namespaces = if_allowed(ask(namespaces.list(&ListParams::default())).await)?;
    for name in namespaces.into_iter().flatten().map(|it| it.name_any()).filter(|it| it != own) {
        let more = if_allowed(kubernetes.list::<HetznerBareMetalHost>(Some(&name)).await)?;
        hosts.extend(more.into_iter().flatten());
    }
    Ok(hosts)
}

fn if_allowed<T>(result: Result<T>) -> Result<Option<T>> {
    match result {
        Err(error) if has_status(&error, Status::is_forbidden) => Ok(None),
        result => result.map(Some),
    }
}

/// Picks an unused host name for each server. Applying a name in use would overwrite that host.
fn names(servers: &[Server], mut taken: BTreeSet<String>) -> Vec<String> {
    let stems: Vec<_> = servers.iter().map(stem).collect();
    let choose = |(server, stem): (&Server, &String)| {
        let is_shared = stems.iter().filter(|other| *other == stem).count() > 1;
        let numbered = format!("{stem}-{}", server.number);
        let mut name =
            if is_shared || taken.contains(stem) { numbered.clone() } else { stem.clone() };
        let mut copy = 1;
        while !taken.insert(name.clone()) {
            copy += 1;
            name = format!("{numbered}-{copy}");
        }
        name
    };
    servers.iter().zip(&stems).map(choose).collect()
}

/// The base of a host's name, made from the server's name in Robot. A node's name is not used,
/// since it belongs to a machine, and the host outlives the machine.
fn stem(server: &Server) -> String {
    let name = server.name.to_ascii_lowercase();
    let words = name.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let mut stem = words.collect::<Vec<_>>().join("-");
    stem.truncate(MAX_STEM);
    match stem.is_empty() || is_named_like_a_node(server) {
        true => format!("server-{}", server.number),
        false => stem.trim_end_matches('-').into(),
    }
}

fn manifest(
    server: &Server,
    namespace: &str,
    name: &str,
    flags: &Flags,
) -> Result<HetznerBareMetalHost> {
    let mut spec = HetznerBareMetalHostSpec::default();
    let number = server.number;
    spec.server_id = number.0.try_into().with_context(|| format!("{number} is no server ID"))?;
    spec.maintenance_mode = (!flags.no_maintenance).then_some(true);
    if let Some(rule) = &flags.rule {
        spec.root_device_hints.get_or_insert_default().rule = Some(rule.clone());
    }
    spec.cleaning = flags.cleaning;
    let description = format!("{} {}", server.product, server.datacenter);
    spec.description = Some(description.trim().to_owned()).filter(|text| !text.is_empty());
    let mut host = HetznerBareMetalHost::new(name, spec);
    host.metadata.namespace = Some(namespace.into());
    host.metadata.labels =
        (!flags.labels.is_empty()).then(|| flags.labels.iter().cloned().collect());
    Ok(host)
}

fn encode(hosts: &[HetznerBareMetalHost], format: Format) -> Result<String> {
    match format {
        Format::Json => format.encode(&json!({"apiVersion": "v1", "kind": "List", "items": hosts})),
        Format::Yaml => {
            hosts.iter().map(|host| Ok(format!("---\n{}", format.encode(host)?))).collect()
        }
    }
}

#[cfg(test)]
mod tests {
    use hetzner_robot::server::ServerNumber;

    use super::*;

    #[test]
    fn every_server_gets_a_valid_name_of_its_own() {
        let long = format!("{} tail", "x".repeat(MAX_STEM - 1));
        let cases = [
            ("Rack 1 (FSN1)", "rack-1-fsn1"),
            ("", "server-2"),
            ("東京", "server-3"),
            ("db", "db-4"),
            ("DB.", "db-5"),
            ("db-4", "db-4-6"),
            ("web", "web-7-2"),
            ("bm-worker-x7", "server-8"),
            (&long, &long[..MAX_STEM - 1]),
        ];
        let server = |((name, _), number): (&(&str, &str), u64)| {
            let mut server = Server::new(ServerNumber(number));
            server.name = name.to_string();
            server
        };
        let servers: Vec<_> = cases.iter().zip(1..).map(server).collect();
        let taken = ["web", "web-7"].map(String::from).into();
        assert_eq!(names(&servers, taken), cases.map(|(_, name)| name));
    }
}
