//! What each call does and replies.

use ipnet::IpNet;
use ironherd_core::effect::project::{Architecture, Check, HttpCheck, Service, Target};
use ironherd_core::effect::{BalancerChange, Family, Power};
use ironherd_sim::hetzner::{ResetType, Running, ServerSpec};
use serde_json::json;

use super::*;

const KEY: &str =
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f";

fn net(text: &str) -> IpNet {
    text.parse().unwrap()
}

async fn network(bench: &Bench) -> u64 {
    let id = reply!(Created, bench.create("prod", Blueprint::Network(net("10.0.0.0/16"))).await);
    bench.done(CloudCall::AddSubnet(id, net("10.0.0.0/24"), "eu-central".into())).await;
    id
}

fn service(check: Option<Check>) -> Service {
    let mut service = Service::default();
    (service.protocol, service.listen_port, service.destination_port) = ("tcp".into(), 443, 6443);
    service.check = check;
    service
}

fn check(http: Option<HttpCheck>) -> Check {
    let mut check = Check::default();
    (check.port, check.interval, check.timeout, check.retries) = (6443, 15, 10, 3);
    check.http = http;
    check
}

#[tokio::test]
async fn a_server_gets_all_that_was_ordered_and_its_surroundings_go_after_it() {
    let bench = Bench::start().await;
    let (network, key) = (network(&bench).await, bench.cloud.add_key("me", KEY).unwrap());
    let group = reply!(Created, bench.create("group", Blueprint::PlacementGroup).await);
    let firewall = reply!(Created, bench.create("wall", Blueprint::Firewall(vec![])).await);
    let mut order = order("a");
    (order.network, order.placement_group) = (Some(network), Some(group));
    (order.firewall, order.ssh_keys, order.ipv6) = (Some(firewall), vec![key], true);
    order.user_data = Some(Redacted::new("#cloud-config\n".into()));
    let created = bench.create_server(order).await;
    let (id, real) = (created.entry.id, bench.cloud.server("a").unwrap());

    assert_eq!((&real.ssh_keys, real.user_data.as_deref()), (&vec![key], Some("#cloud-config\n")));
    assert_eq!((&created.entry.labels, created.location.as_str()), (&labels(), "fsn1"));
    assert_eq!(
        created.ipv4.zip(created.ipv6_net),
        Some((real.ipv4.unwrap(), real.ipv6_net.unwrap()))
    );
    assert_eq!(created.private_ips[&network].to_string(), "10.0.0.2");
    assert_eq!((created.status.as_str(), &created.firewalls), ("initializing", &vec![firewall]));
    let groups = reply!(PlacementGroups, bench.call(CloudCall::ListPlacementGroups).await);
    assert_eq!(groups[0].servers, [id]);

    bench.cloud.protect(id, true);
    assert!(bench.servers().await[0].entry.is_protected);
    let all = [
        (Family::Server, id),
        (Family::Firewall, firewall),
        (Family::PlacementGroup, group),
        (Family::Network, network),
    ];
    for (family, id) in &all[..3] {
        let deleted = bench.call(CloudCall::Delete(*family, *id)).await;
        assert!(matches!(deleted, Err(Fault::Refused(_))), "{deleted:?}");
    }
    for (family, id) in all {
        bench.done(CloudCall::Relabel(family, id, "b".into(), Labels::new())).await;
    }
    assert!(bench.cloud.contents().names().iter().all(|name| name.ends_with(" b")));
    assert_eq!(bench.servers().await[0].entry.labels, Labels::new());

    bench.cloud.protect(id, false);
    for (family, id) in all.repeat(2) {
        bench.done(CloudCall::Delete(family, id)).await;
    }
    assert_eq!(bench.cloud.contents(), cloud::Contents::default());
    assert_eq!(bench.call(CloudCall::GetServer(id)).await, Ok(Reply::CloudServer(None)));
}

#[tokio::test]
async fn a_server_that_stayed_off_boots_the_rescue_system() {
    let bench = Bench::start().await;
    let (key, mut order) = (bench.cloud.add_key("me", KEY).unwrap(), order("a"));
    order.stays_off = true;
    let id = bench.create_server(order).await.entry.id;
    bench.done(CloudCall::EnableRescue(id, key)).await;
    let server = reply!(CloudServer, bench.call(CloudCall::GetServer(id)).await).unwrap();
    assert_eq!((server.status.as_str(), server.rescue_enabled), ("off", true));

    for (power, running) in [
        (Power::On, Running::Rescue),
        (Power::Reboot, Running::Installed),
        (Power::Reset, Running::Installed),
        (Power::Shutdown, Running::Off),
    ] {
        bench.done(CloudCall::Power(id, power)).await;
        bench.hetzner.advance(Duration::from_secs(5));
        assert_eq!(bench.hetzner.server(id as u32).running, running, "{power:?}");
    }
    assert_eq!(bench.hetzner.server(id as u32).resets, [ResetType::Sw, ResetType::Hw]);
}

#[tokio::test]
async fn each_change_of_a_balancer_can_be_repeated() {
    use BalancerChange as C;
    let bench = Bench::start().await;
    bench.hetzner.add_account("user", "password");
    let address = bench.hetzner.add_server("user", ServerSpec::new(1)).unwrap().into();
    let (network, mut order) = (network(&bench).await, order("a"));
    order.network = Some(network);
    let server = bench.create_server(order).await.entry.id;
    let blueprint = Blueprint::Balancer { type_: "lb11".into(), location: "fsn1".into() };
    let id = reply!(Created, bench.create("lb", blueprint).await);
    let twice = async |changes: &[C]| {
        for change in changes.iter().flat_map(|change| [change, change]) {
            bench.done(CloudCall::ChangeBalancer(id, change.clone())).await;
        }
        bench.balancer().await
    };

    let built = twice(&[
        C::Type("lb21".into()),
        C::Algorithm("least_connections".into()),
        C::Attach(network),
        C::AddService(service(None)),
        C::AddServer { id: server, is_private: true },
        C::AddAddress(address),
    ])
    .await;
    assert_eq!((built.type_.as_str(), built.algorithm.as_str()), ("lb21", "least_connections"));
    assert!(built.ipv4.is_some() && built.ipv6.is_some());
    assert_eq!((built.networks, built.services), (vec![network], vec![service(Some(check(None)))]));
    assert_eq!(built.targets, [Target::Server(server), Target::Address(address)]);
    let first = cloud::Target::Server { id: server, is_private: true };
    let second = cloud::Target::Address(address);
    assert_eq!(bench.cloud.target_history(id), [vec![], vec![first.clone()], vec![first, second]]);

    let mut other = service(None);
    other.destination_port = 80;
    for change in [C::AddService(other), C::Attach(network + 999)] {
        let changed = bench.call(CloudCall::ChangeBalancer(id, change)).await;
        assert!(matches!(changed, Err(Fault::Refused(_))), "{changed:?}");
    }

    bench.cloud.change_balancer(id, |it| it.targets.push(cloud::Target::Selector("a=b".into())));
    let removals = [
        C::RemoveTarget(Target::Server(server)),
        C::RemoveTarget(Target::Address(address)),
        C::DeleteService(443),
        C::Detach(network),
    ];
    bench.done(CloudCall::Relabel(Family::Balancer, id, "api".into(), Labels::new())).await;
    let bare = twice(&removals).await;
    assert_eq!((bare.entry.name.as_str(), bare.entry.labels.len()), ("api", 0));
    assert_eq!((bare.networks, bare.services, bare.targets), (vec![], vec![], vec![]));

    bench.done(CloudCall::Delete(Family::Balancer, id)).await;
    bench.done(CloudCall::ChangeBalancer(id, C::RemoveTarget(Target::Server(server)))).await;
    let added = bench.call(CloudCall::ChangeBalancer(id, C::AddAddress(address))).await;
    assert!(matches!(added, Err(Fault::Refused(_))), "{added:?}");
}

#[tokio::test]
async fn a_check_reads_back_as_it_was_written() {
    let bench = Bench::start().await;
    let id = bench.cloud.add_balancer("lb", &[]).unwrap();
    let mut plain = HttpCheck::default();
    (plain.path, plain.status_codes) = ("/readyz".into(), vec!["200".into()]);
    let mut full = plain.clone();
    (full.tls, full.domain, full.response) = (true, Some("api".into()), Some("ok".into()));

    let first = service(Some(check(Some(plain.clone()))));
    bench.done(CloudCall::ChangeBalancer(id, BalancerChange::AddService(first))).await;
    for http in [Some(full), Some(plain), None] {
        let mut wanted = service(Some(check(http)));
        wanted.proxy_protocol = true;
        let mut without_check = wanted.clone();
        without_check.check = None;
        for sent in [wanted.clone(), without_check] {
            bench.done(CloudCall::ChangeBalancer(id, BalancerChange::UpdateService(sent))).await;
            assert_eq!(bench.balancer().await.services, [wanted.clone()]);
        }
    }
}

#[tokio::test]
async fn a_subnet_can_be_added_twice_and_one_for_a_vswitch_is_left_out() {
    let bench = Bench::start().await;
    let id = network(&bench).await;
    let vswitch = json!({"type": "vswitch", "vswitch_id": 7, "ip_range": "10.0.1.0/24", "network_zone": "eu-central"});
    bench.cloud.call("POST", &format!("/networks/{id}/actions/add_subnet"), vswitch).unwrap();
    let add = |range| CloudCall::AddSubnet(id, net(range), "eu-central".into());
    bench.done(add("10.0.0.0/24")).await;
    assert!(matches!(bench.call(add("10.0.1.0/24")).await, Err(Fault::Refused(_))));
    let networks = reply!(Networks, bench.call(CloudCall::ListNetworks).await);
    assert_eq!(networks[0].subnets, [net("10.0.0.0/24")]);
}

#[tokio::test]
async fn a_firewall_with_any_other_rule_admits_more_than_ssh() {
    let bench = Bench::start().await;
    let (sources, server) = (vec![net("192.0.2.0/24")], bench.cloud.add_server("a", &[]).unwrap());
    let id = reply!(Created, bench.create("wall", Blueprint::Firewall(sources.clone())).await);
    let admitted = async || {
        // A write of our own, so that the list is read again.
        bench.done(CloudCall::Relabel(Family::Firewall, id, "wall".into(), labels())).await;
        reply!(Firewalls, bench.call(CloudCall::ListFirewalls).await)[0].only_ssh_from.clone()
    };
    assert_eq!(admitted().await, Some(sources));

    let rule =
        |port| json!({"direction": "in", "protocol": "tcp", "port": port, "source_ips": ["::/0"]});
    for rules in [vec![rule("22-80")], vec![rule("22"), rule("22")]] {
        let path = format!("/firewalls/{id}/actions/set_rules");
        bench.cloud.call("POST", &path, json!({"rules": rules})).unwrap();
        assert_eq!(admitted().await, None);
    }
    for sources in [vec![], vec![net("2001:db8::/32"), net("192.0.2.1/32")]] {
        bench.done(CloudCall::AdmitSsh(id, sources.clone())).await;
        assert_eq!(admitted().await, Some(sources));
        bench.done(CloudCall::ApplyFirewall(id, server)).await;
        assert_eq!(bench.servers().await[0].firewalls, [id]);
    }
}

#[tokio::test]
async fn images_are_found_by_name_or_label_for_their_architecture() {
    let bench = Bench::start().await;
    let snapshot =
        bench.cloud.add_snapshot("arm", &[("caph-image-name", "ubuntu-24.04"), ("a", "b")]);
    for (name, architecture, expected) in [
        ("ubuntu-24.04", Architecture::X86, vec![101]),
        ("ubuntu-24.04", Architecture::Arm, vec![102, snapshot]),
        ("ubuntu-24.04,a=b", Architecture::Arm, vec![]),
        ("", Architecture::Arm, vec![]),
    ] {
        let found = bench.call(CloudCall::FindImages(name.into(), architecture)).await;
        assert_eq!(*reply!(Images, found), expected, "{name}");
    }
}

#[tokio::test]
async fn types_and_keys_are_listed() {
    let bench = Bench::start().await;
    let types = reply!(ServerTypes, bench.call(CloudCall::ListServerTypes).await);
    let arm = types.iter().find(|it| it.name == "cax11").unwrap();
    assert_eq!((arm.cores, arm.memory, arm.architecture), (2, 4.0, Architecture::Arm));

    let id = bench.cloud.add_key("me", KEY).unwrap();
    let keys = reply!(CloudKeys, bench.call(CloudCall::ListKeys).await);
    assert_eq!((keys[0].id, keys[0].name.as_str(), keys[0].fingerprint.len()), (id, "me", 47));
}

#[tokio::test]
async fn an_action_that_fails_is_refused_and_one_that_lasts_is_handed_on() {
    let mut bench = Bench::start().await;
    bench.projects.action_timeout = Duration::from_millis(1);
    let (id, key) =
        (bench.cloud.add_server("a", &[]).unwrap(), bench.cloud.add_key("me", KEY).unwrap());
    bench.cloud.fail_next_action("action_failed");
    let enable = async || bench.call(CloudCall::EnableRescue(id, key)).await;
    assert!(matches!(enable().await, Err(Fault::Refused(_))));

    bench.cloud.set_action_time(Duration::from_mins(10));
    bench.cloud.fail_next_action("action_failed");
    let action = CloudCall::GetAction(reply!(Unfinished, enable().await).actions[0]);
    assert_eq!(reply!(Action, bench.call(action.clone()).await).unwrap().outcome, None);
    assert!(matches!(enable().await, Err(Fault::Unavailable(text)) if text.contains("locked")));
    bench.hetzner.advance(Duration::from_mins(10));
    let failed = reply!(Action, bench.call(action).await).unwrap();
    assert!(matches!(&failed.outcome, Some(Err(text)) if text.contains("action_failed")));
    reply!(Unfinished, bench.call(CloudCall::Power(id, Power::Reset)).await);
    let latest = reply!(Actions, bench.call(CloudCall::LatestActions(id)).await);
    assert_eq!((latest[0].command.as_str(), &latest[1]), ("reset_server", &failed));
}

#[tokio::test]
async fn every_action_of_a_creation_or_a_deletion_is_handed_on() {
    let mut bench = Bench::start().await;
    bench.projects.action_timeout = Duration::from_millis(1);
    let balancer = bench.cloud.add_balancer("lb", &[]).unwrap();
    let mut order = order("a");
    order.network = Some(network(&bench).await);
    bench.cloud.set_action_time(Duration::from_mins(10));
    let mut commands = Vec::new();
    for call in
        [CloudCall::CreateServer(order.into()), CloudCall::Delete(Family::Balancer, balancer)]
    {
        for id in reply!(Unfinished, bench.call(call).await).actions {
            commands
                .push(reply!(Action, bench.call(CloudCall::GetAction(id)).await).unwrap().command);
        }
    }
    let all = ["create_server", "start_server", "attach_to_network", "delete_load_balancer"];
    assert_eq!(commands, all);
}

#[tokio::test]
async fn a_deprecated_image_serves_only_where_no_other_does() {
    let bench = Bench::start().await;
    let snapshot = bench.cloud.add_snapshot("arm", &[("caph-image-name", "ubuntu-24.04")]);
    [101, 102].into_iter().for_each(|id| bench.cloud.deprecate_image(id));
    for (architecture, expected) in [(Architecture::X86, 101), (Architecture::Arm, snapshot)] {
        let found = bench.call(CloudCall::FindImages("ubuntu-24.04".into(), architecture)).await;
        assert_eq!(*reply!(Images, found), [expected]);
    }
}

#[tokio::test]
async fn a_token_that_cannot_do_the_job_is_explained() {
    let bench = Bench::start().await;
    bench.cloud.set_token("reader", cloud::Access::ReadOnly);
    for (token, hint) in [("reader", "Read & Write"), ("token\n", "line break")] {
        let outcome = bench.call_with(token, CloudCall::Delete(Family::Server, 1)).await;
        assert!(
            matches!(&outcome, Err(Fault::Refused(text)) if text.contains(hint)),
            "{outcome:?}"
        );
    }
    bench.call_with("reader", CloudCall::ListServers).await.unwrap();
}

#[tokio::test]
async fn a_change_that_is_not_permitted_has_no_effect() {
    let mut bench = Bench::start().await;
    bench.projects = bench.projects.permit_changes(|| false);
    let id = bench.cloud.add_server("a", &[]).unwrap();
    assert!(matches!(bench.call(CloudCall::Power(id, Power::Reset)).await, Err(Fault::Own(_))));
    assert_eq!(bench.cloud.requests(), []);
}
