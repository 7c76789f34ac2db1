//! The output of `ip -json addr`, and each interface's speed.

use ironherd_api::hardware::Nic;
use ironherd_api::remote::RemoteError;
use serde::Deserialize;

use crate::answer::{self, Answer, unreadable};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Interface {
    ifname: String,
    link_type: String,
    address: String,
    addr_info: Vec<Address>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Address {
    local: String,
    scope: String,
}

pub(super) fn parse(answer: &Answer) -> Result<Vec<Nic>, RemoteError> {
    let interfaces: Vec<Interface> =
        serde_json::from_str(answer.text("ip-addr")).map_err(|_| unreadable("ip-addr"))?;
    let ports = interfaces.iter().filter(|interface| interface.link_type == "ether");
    answer::at_most(ports.flat_map(|port| entries(port, speed(answer, port))), "addresses")
}

/// The port's link speed in Mbit/s. A port that is down reports no speed, or -1.
fn speed(answer: &Answer, port: &Interface) -> Option<i64> {
    let speed: i32 = answer.parse(&format!("speed {}", port.ifname)).ok()?;
    (speed > 0).then_some(speed.into())
}

fn entries(port: &Interface, speed_mbps: Option<i64>) -> Vec<Nic> {
    let entry = |ip: &str| {
        let mut nic = Nic::default();
        nic.name = port.ifname.clone();
        nic.mac = port.address.clone();
        nic.ip = ip.into();
        nic.speed_mbps = speed_mbps;
        nic
    };
    let global = port.addr_info.iter().filter(|address| address.scope == "global");
    let entries: Vec<_> = global.map(|address| entry(&address.local)).collect();
    if entries.is_empty() { vec![entry("")] } else { entries }
}
