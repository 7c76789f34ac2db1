"""Makes each call that ironherd makes to Hetzner Cloud, with Hetzner's own client.

It reads the simulator's URL, a token and a dedicated server's address as JSON on standard input.
The calls and their order are those of xtask/src/conformance/cloud/calls.rs.
"""

import json
import sys

from hcloud import APIException, Client
from hcloud.firewalls import BoundFirewall, FirewallResource, FirewallRule
from hcloud.images import Image
from hcloud.load_balancer_types import LoadBalancerType
from hcloud.load_balancers import (
    BoundLoadBalancer,
    LoadBalancerAlgorithm,
    LoadBalancerHealthCheck,
    LoadBalancerHealthCheckHttp,
    LoadBalancerService,
    LoadBalancerTarget,
    LoadBalancerTargetIP,
)
from hcloud.locations import Location
from hcloud.networks import BoundNetwork, NetworkSubnet
from hcloud.placement_groups import BoundPlacementGroup
from hcloud.server_types import ServerType
from hcloud.servers import BoundServer, ServerCreatePublicNetwork
from hcloud.ssh_keys import SSHKey

Owned = BoundLoadBalancer | BoundServer | BoundFirewall | BoundPlacementGroup | BoundNetwork

LABELS = {"caph-cluster-prod": "owned"}
FSN1 = Location(name="fsn1")
CX23 = ServerType(name="cx23")


def ssh_from(source: str) -> list[FirewallRule]:
    return [FirewallRule(direction="in", protocol="tcp", port="22", source_ips=[source])]


def both_directions() -> list[FirewallRule]:
    return [
        FirewallRule("in", "icmp", source_ips=["0.0.0.0/0"]),
        FirewallRule(
            "out", "udp", [], "1-65535", destination_ips=["2001:db8::/64"], description="nodes"
        ),
    ]


def api_service(domain: str | None) -> LoadBalancerService:
    http = LoadBalancerHealthCheckHttp(
        domain=domain, path="/readyz", response="ok", status_codes=["2??"], tls=True
    )
    check = LoadBalancerHealthCheck("http", 6443, interval=5, timeout=3, retries=2, http=http)
    return LoadBalancerService("tcp", 443, 6443, proxyprotocol=True, health_check=check)


def drive_balancer(
    client: Client, network: BoundNetwork, server: BoundServer, address: str
) -> BoundLoadBalancer:
    balancers = client.load_balancers
    balancer = balancers.create(
        "api", LoadBalancerType(name="lb11"), labels=LABELS, location=FSN1, public_interface=True
    ).load_balancer
    connects = LoadBalancerHealthCheck("tcp", 30080, interval=15, timeout=10, retries=3)
    web = LoadBalancerService("http", 80, 30080, proxyprotocol=False, health_check=connects)
    targets = [
        LoadBalancerTarget("server", server=server, use_private_ip=True),
        LoadBalancerTarget("ip", ip=LoadBalancerTargetIP(address)),
        LoadBalancerTarget("ip", ip=LoadBalancerTargetIP("10.0.1.5")),
    ]
    balancers.change_type(balancer, LoadBalancerType(name="lb21"))
    balancers.change_algorithm(balancer, LoadBalancerAlgorithm("least_connections"))
    balancers.attach_to_network(balancer, network)
    balancers.add_service(balancer, api_service(None))
    balancers.update_service(balancer, api_service("api.example.com"))
    balancers.update_service(balancer, api_service(""))
    balancers.add_service(balancer, web)
    for target in targets:
        balancers.add_target(balancer, target)
    [listed] = balancers.get_all()
    assert listed.public_net and listed.public_net.ipv4.ip
    assert (len(listed.services or []), len(listed.targets or [])) == (2, 3)

    balancers.delete_service(balancer, web)
    for target in targets:
        balancers.remove_target(balancer, target)
    balancers.detach_from_network(balancer, network)
    return balancer


def drive(client: Client, address: str) -> None:
    [key] = client.ssh_keys.get_all()
    assert "cx23" in [it.name for it in client.server_types.get_all()]
    [image] = client.images.get_all("ubuntu-24.04", architecture=["x86"], include_deprecated=True)
    assert not client.images.get_all(
        label_selector="caph-image-name=own", architecture=["x86"], include_deprecated=True
    )

    network = client.networks.create("prod", "10.0.0.0/16", labels=LABELS)
    client.networks.add_subnet(network, NetworkSubnet("10.0.0.0/24", "cloud", "eu-central"))
    coupled = NetworkSubnet("10.0.1.0/24", "vswitch", "eu-central", vswitch_id=4321)
    client.networks.add_subnet(network, coupled)
    group = client.placement_groups.create("spread", "spread", LABELS).placement_group
    # The client's annotation for these labels is wrong.
    firewall = client.firewalls.create("ssh", ssh_from("::/0"), LABELS).firewall  # type: ignore[arg-type]
    client.firewalls.set_rules(firewall, ssh_from("192.0.2.0/24"))
    client.firewalls.set_rules(firewall, both_directions())

    servers = client.servers
    full = servers.create(
        "full",
        CX23,
        image,
        ssh_keys=[key],
        firewalls=[firewall],
        networks=[network],
        user_data="#cloud-config\n",
        labels=LABELS,
        location=FSN1,
        placement_group=group,
        public_net=ServerCreatePublicNetwork(enable_ipv4=True, enable_ipv6=False),
    )
    assert [it.command for it in full.next_actions] == ["start_server", "attach_to_network"]
    assert client.actions.get_by_id(full.action.id).status == "success"
    bare = servers.create(
        "bare",
        CX23,
        image,
        labels={},
        location=FSN1,
        start_after_create=False,
        public_net=ServerCreatePublicNetwork(),
    ).server
    # The client sends key IDs unchanged. It annotates them as strings, but hcloud-go sends numbers.
    servers.enable_rescue(bare, "linux64", [key.id])  # type: ignore[list-item]
    for press in [servers.power_on, servers.reboot, servers.reset, servers.shutdown]:
        press(bare)
    servers.attach_to_network(bare, network)
    client.firewalls.apply_to_resources(firewall, [FirewallResource("server", server=bare)])
    latest = servers.get_actions_list(bare, sort=["id:desc"], per_page=10).actions
    assert latest[0].command == "attach_to_network"
    joined = [net.network.id for it in servers.get_all() for net in it.private_net or []]
    assert joined == [network.id] * 2
    [listed] = client.networks.get_all()
    assert len(listed.servers or []) == 2
    assert [it.vswitch_id for it in listed.subnets or []] == [None, 4321]
    assert len(client.placement_groups.get_all()[0].servers or []) == 1
    assert len(client.firewalls.get_all()[0].applied_to or []) == 2
    client.firewalls.remove_from_resources(firewall, [FirewallResource("server", server=bare)])
    balancer = drive_balancer(client, network, full.server, address)

    owned: list[Owned] = [balancer, full.server, bare, firewall, group, network]
    for number, it in enumerate(owned):
        it.reload()
        it.update(name=f"old-{number}", labels={})
        it.delete()


def expect_refusals(client: Client) -> None:
    """Checks that a numeric name is not treated as an ID. calls.rs has no such requests."""
    [key] = client.ssh_keys.get_all()
    for image, ssh_key in [(Image(id=101), SSHKey(name=str(key.id))), (Image(name="101"), key)]:
        try:
            client.servers.create("refused", CX23, image, ssh_keys=[ssh_key], location=FSN1)
        except APIException as error:
            assert error.code in ("not_found", "invalid_input"), error
        else:
            raise AssertionError("text was taken for an ID")


def main() -> None:
    given = json.load(sys.stdin)
    client = Client(given["token"], api_endpoint=given["url"], timeout=30)
    drive(client, given["address"])
    expect_refusals(Client(given["other_token"], api_endpoint=given["url"], timeout=30))


if __name__ == "__main__":
    main()
