//! The exact request and the quota of each call for installers, networks and contracts.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};

use hetzner_robot::boot::{BootApi, LinuxApi, LinuxRequest, VncApi, VncRequest};
use hetzner_robot::cancellation::{
    AddressCancellationApi, CancellationDate, CancellationRequest, ServerCancellationApi,
};
use hetzner_robot::firewall::{
    FirewallApi, FirewallRequest, FirewallTemplateApi, IpVersion, Protocol, Rule, Rules,
    TemplateId, TemplateRequest,
};
use hetzner_robot::ip::{IpApi, MacAddress, TrafficWarnings};
use hetzner_robot::limits::{LimitsApi, Quota, Quota::*};
use hetzner_robot::vswitch::{VSwitchApi, VSwitchId};
use hetzner_robot::{Client, Error, failover::FailoverApi, key::Fingerprint, rdns::RdnsApi};
use hetzner_robot::{server::ServerNumber, subnet::SubnetApi, wol::WolApi};

use crate::stub::{SERVER, Stub};

const MAIN: Ipv4Addr = Ipv4Addr::new(192, 0, 2, 1);
const IP: IpAddr = IpAddr::V4(Ipv4Addr::new(192, 0, 2, 7));
const NET: IpAddr = IpAddr::V6(Ipv6Addr::new(0x2001, 0xdb8, 0, 0, 0, 0, 0, 0));

struct Wire {
    stub: Stub,
    client: Client,
}

impl Wire {
    async fn start() -> Self {
        let stub = Stub::start().await;
        let client = stub.client();
        client.list_ips(None).await.unwrap();
        stub.refuse(409, "CONFLICT");
        Self { stub, client }
    }

    /// Asserts that `call` sends the request `sent` and uses one call of `quota`. Brackets are
    /// URL-decoded first, to keep the expectations legible.
    async fn check<T>(
        &self,
        call: impl Future<Output = Result<T, Error>>,
        quota: Quota,
        sent: &str,
    ) {
        let used = || self.client.usage(quota).calls.len();
        let (requests, before) = (self.stub.requests().len(), used());
        assert!(matches!(call.await, Err(Error::Conflict(_))), "{sent}");
        let request = self.stub.requests()[requests..].join("\n");
        assert_eq!(request.replace("%5B", "[").replace("%5D", "]"), sent);
        assert_eq!(used(), before + 1, "{sent}");
    }
}

#[tokio::test]
async fn installers_and_wake_on_lan() {
    let wire = Wire::start().await;
    let client = &wire.client;
    let linux = LinuxRequest::new("Debian 13 base", "en").authorize(Fingerprint([0; 16]));
    let key = ["00"; 16].join("%3A");
    let vnc = VncRequest::new("a&b", "en_US");
    wire.check(client.get_boot(SERVER), BootRead, "GET /boot/321").await;
    wire.check(client.get_linux(SERVER), BootRead, "GET /boot/321/linux").await;
    wire.check(client.last_linux(SERVER), BootRead, "GET /boot/321/linux/last").await;
    let sent = &format!("POST /boot/321/linux dist=Debian+13+base&lang=en&authorized_key[]={key}");
    wire.check(client.activate_linux(SERVER, &linux), BootWrite, sent).await;
    wire.check(client.deactivate_linux(SERVER), BootWrite, "DELETE /boot/321/linux").await;
    wire.check(client.get_vnc(SERVER), BootRead, "GET /boot/321/vnc").await;
    let sent = "POST /boot/321/vnc dist=a%26b&lang=en_US";
    wire.check(client.activate_vnc(SERVER, &vnc), BootWrite, sent).await;
    wire.check(client.deactivate_vnc(SERVER), BootWrite, "DELETE /boot/321/vnc").await;
    wire.check(client.get_wol(SERVER), WolRead, "GET /wol/321").await;
    wire.check(client.send_wol(SERVER), WolWrite, "POST /wol/321").await;
}

#[tokio::test]
async fn addresses() {
    let wire = Wire::start().await;
    let client = &wire.client;
    let (mut daily, mut rest) = (TrafficWarnings::default(), TrafficWarnings::default());
    daily.daily_mb = Some(2);
    (rest.enabled, rest.hourly_mb, rest.monthly_gb) = (Some(false), Some(1), Some(3));
    let mac = MacAddress([2, 0, 0, 0, 0, 0xab]);
    wire.check(client.list_failovers(), FailoverRead, "GET /failover").await;
    wire.check(client.get_failover(NET), FailoverRead, "GET /failover/2001:db8::").await;
    let sent = "POST /failover/192.0.2.7 active_server_ip=192.0.2.1";
    wire.check(client.route_failover(IP, MAIN.into()), FailoverWrite, sent).await;
    wire.check(client.unroute_failover(IP), FailoverWrite, "DELETE /failover/192.0.2.7").await;
    wire.check(client.list_ips(Some(MAIN)), IpRead, "GET /ip?server_ip=192.0.2.1").await;
    wire.check(client.get_ip(IP), IpRead, "GET /ip/192.0.2.7").await;
    let sent = "POST /ip/192.0.2.7 traffic_daily=2";
    wire.check(client.set_ip_traffic_warnings(IP, daily), IpWrite, sent).await;
    wire.check(client.get_ip_mac(IP), IpRead, "GET /ip/192.0.2.7/mac").await;
    wire.check(client.create_ip_mac(IP), MacWrite, "PUT /ip/192.0.2.7/mac").await;
    wire.check(client.delete_ip_mac(IP), MacWrite, "DELETE /ip/192.0.2.7/mac").await;
    wire.check(client.list_subnets(None), IpRead, "GET /subnet").await;
    wire.check(client.get_subnet(NET), IpRead, "GET /subnet/2001:db8::").await;
    let sent = "POST /subnet/2001:db8:: traffic_warnings=false&traffic_hourly=1&traffic_monthly=3";
    wire.check(client.set_subnet_traffic_warnings(NET, rest), IpWrite, sent).await;
    wire.check(client.get_subnet_mac(NET), IpRead, "GET /subnet/2001:db8::/mac").await;
    let sent = "PUT /subnet/2001:db8::/mac mac=02%3A00%3A00%3A00%3A00%3Aab";
    wire.check(client.set_subnet_mac(NET, mac), MacWrite, sent).await;
    wire.check(client.reset_subnet_mac(NET), MacWrite, "DELETE /subnet/2001:db8::/mac").await;
    wire.check(client.list_rdns(Some(MAIN)), RdnsRead, "GET /rdns?server_ip=192.0.2.1").await;
    wire.check(client.get_rdns(IP), RdnsRead, "GET /rdns/192.0.2.7").await;
    let sent = "PUT /rdns/192.0.2.7 ptr=..%2Fa%26b";
    wire.check(client.create_rdns(IP, "../a&b"), RdnsWrite, sent).await;
    let sent = "POST /rdns/192.0.2.7 ptr=a.example";
    wire.check(client.set_rdns(IP, "a.example"), RdnsWrite, sent).await;
    wire.check(client.delete_rdns(IP), RdnsWrite, "DELETE /rdns/192.0.2.7").await;
}

#[tokio::test]
async fn vswitches() {
    let wire = Wire::start().await;
    let client = &wire.client;
    let (id, vlan, servers) = (VSwitchId(5), 4000.try_into().unwrap(), [SERVER, ServerNumber(1)]);
    client.add_vswitch_servers(id, &[]).await.unwrap();
    client.remove_vswitch_servers(id, &[]).await.unwrap();
    wire.check(client.list_vswitches(), VSwitchRead, "GET /vswitch").await;
    wire.check(client.get_vswitch(id), VSwitchRead, "GET /vswitch/5").await;
    let sent = "POST /vswitch name=a+b&vlan=4000";
    wire.check(client.create_vswitch("a b", vlan), VSwitchWrite, sent).await;
    let sent = "POST /vswitch/5 name=c&vlan=4000";
    wire.check(client.update_vswitch(id, "c", vlan), VSwitchWrite, sent).await;
    let sent = "DELETE /vswitch/5 cancellation_date=now";
    wire.check(client.cancel_vswitch(id, CancellationDate::Immediately), VSwitchWrite, sent).await;
    let sent = "POST /vswitch/5/server server[]=321&server[]=1";
    wire.check(client.add_vswitch_servers(id, &servers), VSwitchWrite, sent).await;
    let sent = "DELETE /vswitch/5/server server[]=321";
    wire.check(client.remove_vswitch_servers(id, &servers[..1]), VSwitchWrite, sent).await;
}

#[tokio::test]
async fn firewalls() {
    let wire = Wire::start().await;
    let client = &wire.client;
    let tcp = Rule::accept().name("a").protocol(IpVersion::V6, Protocol::Tcp).tcp_flags("syn&ack");
    let nets = Rule::discard().src_net(MAIN, 32).dst_net(MAIN, 24);
    let ports = Rule::accept().src_ports(1..=9).dst_ports(22..=22);
    let rules = Rules { input: vec![tcp, nets], output: vec![ports] };
    let form = [
        "rules[input][0][action]=accept",
        "rules[input][0][name]=a",
        "rules[input][0][ip_version]=ipv6",
        "rules[input][0][protocol]=tcp",
        "rules[input][0][tcp_flags]=syn%26ack",
        "rules[input][1][action]=discard",
        "rules[input][1][ip_version]=ipv4",
        "rules[input][1][src_ip]=192.0.2.1%2F32",
        "rules[input][1][dst_ip]=192.0.2.1%2F24",
        "rules[output][0][action]=accept",
        "rules[output][0][src_port]=1-9",
        "rules[output][0][dst_port]=22",
    ]
    .join("&");
    let (id, own) = (TemplateId(5), FirewallRequest::rules(rules.clone()));
    let mut copied = FirewallRequest::template(id);
    (copied.active, copied.filter_ipv6) = (false, Some(true));
    let (full, mut bare) =
        (TemplateRequest::new("t", rules), TemplateRequest::new("u", Rules::default()));
    (bare.is_default, bare.filter_ipv6) = (true, Some(false));
    wire.check(client.get_firewall(SERVER), FirewallRead, "GET /firewall/321").await;
    let sent = &format!("POST /firewall/321 status=active&whitelist_hos=true&{form}");
    wire.check(client.set_firewall(SERVER, &own), FirewallWrite, sent).await;
    let sent = "POST /firewall/321 status=disabled&filter_ipv6=true&template_id=5";
    wire.check(client.set_firewall(SERVER, &copied), FirewallWrite, sent).await;
    wire.check(client.delete_firewall(SERVER), FirewallWrite, "DELETE /firewall/321").await;
    wire.check(client.list_firewall_templates(), FirewallRead, "GET /firewall/template").await;
    wire.check(client.get_firewall_template(id), FirewallRead, "GET /firewall/template/5").await;
    let sent =
        &format!("POST /firewall/template name=t&whitelist_hos=true&is_default=false&{form}");
    wire.check(client.create_firewall_template(&full), FirewallWrite, sent).await;
    let sent =
        "POST /firewall/template/5 name=u&whitelist_hos=true&is_default=true&filter_ipv6=false";
    wire.check(client.update_firewall_template(id, &bare), FirewallWrite, sent).await;
    let sent = "DELETE /firewall/template/5";
    wire.check(client.delete_firewall_template(id), FirewallWrite, sent).await;
}

#[tokio::test]
async fn cancellations() {
    let wire = Wire::start().await;
    let client = &wire.client;
    let date = CancellationDate::On(jiff::civil::date(2030, 1, 2));
    let mut request = CancellationRequest::new(date);
    request.reason = Some("x".into());
    let on = "cancellation_date=2030-01-02";
    let sent = "GET /server/321/cancellation";
    wire.check(client.get_server_cancellation(SERVER), ServerRead, sent).await;
    let sent =
        &format!("POST /server/321/cancellation {on}&cancellation_reason=x&reserve_location=false");
    wire.check(client.cancel_server(SERVER, &request), ServerWrite, sent).await;
    let sent = "DELETE /server/321/cancellation";
    wire.check(client.withdraw_server_cancellation(SERVER), ServerWrite, sent).await;
    wire.check(client.get_ip_cancellation(IP), ServerRead, "GET /ip/192.0.2.7/cancellation").await;
    let sent = &format!("POST /ip/192.0.2.7/cancellation {on}");
    wire.check(client.cancel_ip(IP, date), ServerWrite, sent).await;
    let sent = "DELETE /ip/192.0.2.7/cancellation";
    wire.check(client.withdraw_ip_cancellation(IP), ServerWrite, sent).await;
    let sent = "GET /subnet/2001:db8::/cancellation";
    wire.check(client.get_subnet_cancellation(NET), ServerRead, sent).await;
    let sent = &format!("POST /subnet/2001:db8::/cancellation {on}");
    wire.check(client.cancel_subnet(NET, date), ServerWrite, sent).await;
    let sent = "DELETE /subnet/2001:db8::/cancellation";
    wire.check(client.withdraw_subnet_cancellation(NET), ServerWrite, sent).await;
}
