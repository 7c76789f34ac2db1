//! The scenario `vswitch`. The test plays the switch: it sends tagged frames to the guest's port.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result};
use ironherd_api::names::annotation::REBOOT;
use ironherd_sim::sandbox::{Kind, NVME_WWNS, ROBOT_USER};
use serde_json::json;
use tokio::net::UdpSocket;
use tokio::time::{sleep, timeout};

use super::bench::{Bench, CLUSTER, HOST, SECRET};
use super::scenarios::IMAGES;
use super::systems::IMAGE;

const VLAN: u16 = 4007;
const GUEST: Ipv4Addr = Ipv4Addr::new(10, 0, 1, 5);
const GATEWAY: Ipv4Addr = Ipv4Addr::new(10, 0, 1, 1);
/// A server in the coupled network, which the guest can answer only through its route.
const CLOUD_SERVER: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 2);
const GATEWAY_MAC: [u8; 6] = [2, 0, 0, 0, 0, 1];
const MTU: u16 = 1400;
const ARP: u16 = 0x0806;
const IPV4: u16 = 0x0800;
const PATIENCE: Duration = Duration::from_mins(15);

pub(super) async fn play(bench: &mut Bench) -> Result<()> {
    bench.add_host(json!({"wwn": NVME_WWNS[0]})).await?;
    connect(bench).await?;
    let install_image = json!({
        "image": {"path": format!("{IMAGES}/{IMAGE}")},
        "partitions": [{"mount": "/", "fileSystem": "ext4", "size": "2G"}],
    });
    let command = format!(
        "test x{{{{ ds.meta_data.private_ipv4 }}}} = x{GUEST} || exit 1; echo {SECRET} >/dev/null"
    );
    bench.add_machine_running("worker", &install_image, &command).await?;
    bench.await_machine("worker").await?;
    let expected = [("vlans", "vlan4007:1400")];
    await_echo(bench).await?;
    bench.expect_installed(&expected).await?;

    bench.sandbox.annotate(Kind::Host, HOST, REBOOT, Some("")).await?;
    bench.await_host(|host| host.annotation(REBOOT).is_none()).await?;
    await_echo(bench).await?;
    bench.expect_installed(&[expected[0], ("boots", "2")]).await
}

/// Gives the cluster a vSwitch that is coupled to a network, and the host an address on it.
pub(super) async fn connect(bench: &Bench) -> Result<()> {
    let sandbox = &bench.sandbox;
    let id = sandbox.hetzner().add_vswitch(ROBOT_USER, VLAN, Duration::from_secs(30));
    let spec = json!({"spec": {
        "controlPlaneRegions": ["fsn1"],
        "hcloudNetwork": {"enabled": true},
        "vSwitch": {"id": id, "cidrBlock": "10.0.1.0/24"},
    }});
    sandbox.patch(Kind::HetznerCluster, CLUSTER, spec).await?;
    sandbox.patch(Kind::Host, HOST, json!({"spec": {"privateAddress": GUEST}})).await?;
    Ok(())
}

/// Pings the guest over the VLAN until it answers there.
pub(super) async fn await_echo(bench: &mut Bench) -> Result<()> {
    let tap = bench.tap.as_ref().context("the guest has no tap")?;
    let ping = async {
        let mut frame = [0; 2048];
        loop {
            // QEMU's port is known only from a frame that it sends, and SSH makes it send some.
            let (length, qemu) = tap.recv_from(&mut frame).await?;
            if is_echo_reply(&frame[..length]) {
                return anyhow::Ok(());
            } else if frame[12..14] != 0x8100_u16.to_be_bytes() {
                send_probes(tap, qemu, &frame[6..12]).await?;
            }
        }
    };
    // Drop the frames of an earlier boot.
    while tap.try_recv_from(&mut [0]).is_ok() {}
    let traffic = async {
        loop {
            let _ = bench.in_rescue("true", &[]).await;
            sleep(Duration::from_secs(3)).await;
        }
    };
    let outcome = timeout(PATIENCE, async {
        tokio::select! { it = ping => it, it = traffic => it }
    });
    outcome.await.context("the guest does not answer on its VLAN")??;
    bench.say(&format!("the guest answers {CLOUD_SERVER} on VLAN {VLAN}"));
    Ok(())
}

/// Sends an ARP request, from which the guest learns the gateway, and an echo request of full size.
async fn send_probes(tap: &UdpSocket, qemu: SocketAddr, guest_mac: &[u8]) -> Result<()> {
    let request = [0, 1, 8, 0, 6, 4, 0, 1];
    let arp = [&request[..], &GATEWAY_MAC, &GATEWAY.octets(), &[0; 6], &GUEST.octets()].concat();
    tap.send_to(&tagged(&[0xff; 6], ARP, &arp), qemu).await?;

    let (size, rest) = (MTU.to_be_bytes(), [0, 0, 0x40, 0, 64, 1, 0, 0]);
    let mut header =
        [&[0x45, 0][..], &size, &rest, &CLOUD_SERVER.octets(), &GUEST.octets()].concat();
    let mut echo = vec![0; usize::from(MTU) - header.len()];
    echo[0] = 8;
    set_checksum(&mut header, 10);
    set_checksum(&mut echo, 2);
    tap.send_to(&tagged(guest_mac, IPV4, &[header, echo].concat()), qemu).await?;
    Ok(())
}

fn tagged(to: &[u8], protocol: u16, payload: &[u8]) -> Vec<u8> {
    [to, &GATEWAY_MAC, &tag(protocol), payload].concat()
}

fn tag(protocol: u16) -> Vec<u8> {
    [0x8100, VLAN, protocol].map(u16::to_be_bytes).concat()
}

/// Whether it is a whole, tagged echo reply that is sent to the gateway.
fn is_echo_reply(frame: &[u8]) -> bool {
    frame.len() == 18 + usize::from(MTU)
        && frame[..6] == GATEWAY_MAC
        && frame[12..18] == tag(IPV4)
        && frame[30..38] == [GUEST.octets(), CLOUD_SERVER.octets()].concat()
        && frame[38] == 0
}

/// Writes the checksum of RFC 1071 at `offset`.
fn set_checksum(bytes: &mut [u8], offset: usize) {
    let words = bytes.as_chunks().0.iter().map(|pair| u32::from(u16::from_be_bytes(*pair)));
    let sum = u16::try_from(words.sum::<u32>() % 0xffff).unwrap_or_default();
    bytes[offset..][..2].copy_from_slice(&(!sum).to_be_bytes());
}
