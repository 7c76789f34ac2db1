//! Makes each call of our Cloud client, in the same order as `xtask/conformance/cloud.py`.

use std::net::IpAddr;

use anyhow::Result;
use ironherd_cloud::{
    Blueprint, Client, CloudApi, Command, Family, HealthCheck, HttpCheck, ImageFilter, Labels,
    NewServer, Rule, Service,
};

pub(super) async fn make(client: &Client, dedicated: IpAddr) -> Result<()> {
    let key = client.list_ssh_keys().await?[0].entry.id;
    client.list_server_types().await?;
    let image = client.find_images(ImageFilter::Name("ubuntu-24.04"), "x86").await?[0].entry.id;
    client.find_images(ImageFilter::Label("caph-image-name", "own"), "x86").await?;

    let network = create(client, "prod", Blueprint::Network("10.0.0.0/16".parse()?)).await?;
    client.start(network, &Command::AddSubnet("10.0.0.0/24".parse()?, "eu-central".into())).await?;
    client.start(network, &Command::AddVSwitchSubnet(4321, "10.0.1.0/24".parse()?)).await?;
    let group = create(client, "spread", Blueprint::PlacementGroup).await?;
    let firewall = create(client, "ssh", Blueprint::Firewall(ssh_from("::/0"))).await?;
    client.start(firewall, &Command::SetRules(ssh_from("192.0.2.0/24"))).await?;
    client.start(firewall, &Command::SetRules(both_directions())).await?;

    let order = |name: &str| NewServer::new(name.into(), "cx23".into(), image, "fsn1".into());
    let (mut full, mut bare) = (order("full"), order("bare"));
    (full.labels, full.ssh_keys, full.enable_ipv6) = (labels(), vec![key], false);
    (full.network, full.placement_group) = (Some(network), Some(group));
    (full.firewall, full.user_data) = (Some(firewall), Some("#cloud-config\n".into()));
    bare.start_after_create = false;
    let (full, actions) = client.order_server(&full).await?;
    client.get_action(actions[0].id).await?;
    let (full, bare) = (full.entry.id, client.create_server(&bare).await?.entry.id);
    for command in [
        Command::EnableRescue(key),
        Command::PowerOn,
        Command::Reboot,
        Command::Reset,
        Command::Shutdown,
        Command::JoinNetwork(network),
    ] {
        client.start(bare, &command).await?;
    }
    client.start(firewall, &Command::ApplyToServer(bare)).await?;
    client.latest_actions(bare).await?;
    client.list_servers().await?;
    client.list_networks().await?;
    client.list_placement_groups().await?;
    client.list_firewalls().await?;
    client.start(firewall, &Command::RemoveFromServer(bare)).await?;
    let balancer = drive_balancer(client, network, full, dedicated).await?;

    let all = [
        (Family::LoadBalancer, balancer),
        (Family::Server, full),
        (Family::Server, bare),
        (Family::Firewall, firewall),
        (Family::PlacementGroup, group),
        (Family::Network, network),
    ];
    for (number, (family, id)) in all.into_iter().enumerate() {
        if id == bare {
            client.get_server(id).await?;
        } else {
            client.exists(family, id).await?;
        }
        client.update(family, id, &format!("old-{number}"), &Labels::new()).await?;
        client.delete(family, id).await?;
    }
    Ok(())
}

async fn drive_balancer(client: &Client, network: u64, server: u64, ip: IpAddr) -> Result<u64> {
    let blueprint = Blueprint::LoadBalancer { type_: "lb11".into(), location: "fsn1".into() };
    let id = create(client, "api", blueprint).await?;
    for command in [
        Command::ChangeType("lb21".into()),
        Command::ChangeAlgorithm("least_connections".into()),
        Command::AttachToNetwork(network),
        Command::AddService(api_service(None)),
        Command::UpdateService(api_service(Some("api.example.com"))),
        Command::UpdateService(api_service(None)),
        Command::AddService(Service::new("http".into(), 80, 30080, false, None)),
        Command::AddServerTarget { server, use_private_ip: true },
        Command::AddIpTarget(ip),
        Command::AddIpTarget("10.0.1.5".parse()?),
    ] {
        client.start(id, &command).await?;
    }
    client.list_load_balancers().await?;
    for command in [
        Command::DeleteService(80),
        Command::RemoveServerTarget(server),
        Command::RemoveIpTarget(ip),
        Command::RemoveIpTarget("10.0.1.5".parse()?),
        Command::DetachFromNetwork(network),
    ] {
        client.start(id, &command).await?;
    }
    Ok(id)
}

async fn create(client: &Client, name: &str, blueprint: Blueprint) -> Result<u64> {
    Ok(client.create(name, &labels(), &blueprint).await?.0)
}

fn labels() -> Labels {
    [("caph-cluster-prod".into(), "owned".into())].into()
}

fn ssh_from(source: &str) -> Vec<Rule> {
    vec![Rule::new("in".into(), "tcp".into(), Some("22".into()), vec![source.into()])]
}

fn both_directions() -> Vec<Rule> {
    let ping = Rule::new("in".into(), "icmp".into(), None, vec!["0.0.0.0/0".into()]);
    let mut out = Rule::new("out".into(), "udp".into(), Some("1-65535".into()), Vec::new());
    (out.destination_ips, out.description) = (vec!["2001:db8::/64".into()], Some("nodes".into()));
    vec![ping, out]
}

fn api_service(domain: Option<&str>) -> Service {
    let (domain, codes) = (domain.map(Into::into), vec!["2??".into()]);
    let http = HttpCheck::new(true, "/readyz".into(), domain, "ok".into(), codes);
    let check = HealthCheck::new("http".into(), 6443, 5, 3, 2, Some(http));
    Service::new("tcp".into(), 443, 6443, true, Some(check))
}
