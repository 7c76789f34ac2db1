//! Helpers shared by the endpoints that have an IP address in their path.

use std::net::IpAddr;

use serde_json::{Value, json};

use super::Session;
use super::wire::{Form, Reply, address, located, merged};
use crate::hetzner::block::{Block, Traffic};
use crate::hetzner::fleet::Server;

/// The position of an address or subnet in its server's `blocks`. Valid only during one call.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub(super) server: u32,
    pub(super) index: usize,
}

impl Session<'_> {
    pub(super) fn blocks(&self) -> impl Iterator<Item = (&Server, &Block)> {
        self.servers().flat_map(|server| server.listed_blocks().map(move |block| (server, block)))
    }

    /// The blocks that pass the query's `server_ip` filter.
    pub(super) fn filtered_blocks(&self) -> impl Iterator<Item = (&Server, &Block)> {
        let filter = self.query.get("server_ip");
        self.blocks().filter(move |(server, _)| filter.is_none_or(|ip| server.has_main_ip(ip)))
    }

    pub(super) fn find_place(&self, wanted: impl Fn(&Block) -> bool) -> Option<Place> {
        let (server, block) = self.blocks().find(|(_, block)| wanted(block))?;
        Some(Place {
            server: server.spec.number,
            index: server.blocks.iter().position(|other| other.ip == block.ip)?,
        })
    }

    /// Finds the block of this kind whose address is the path segment, or returns a 404 with
    /// `code`.
    pub(super) fn place(
        &self,
        segment: &str,
        kind: fn(&Block) -> bool,
        code: &str,
    ) -> Result<Place, Reply> {
        let ip = address(segment);
        self.find_place(|block| Some(block.ip) == ip && kind(block))
            .ok_or_else(|| Reply::error(404, code))
    }

    pub(super) fn at(&self, place: Place) -> (&Server, &Block) {
        let server = &self.world.servers[&place.server];
        (server, &server.blocks[place.index])
    }

    pub(super) fn block_mut(&mut self, place: Place) -> &mut Block {
        &mut self.world.server(place.server).blocks[place.index]
    }
}

/// The fields that an address and a subnet share, followed by `fields`.
pub(super) fn described(server: &Server, block: &Block, fields: Value) -> Value {
    let shared = json!({
        "ip": block.ip,
        "locked": false,
        "traffic_warnings": block.traffic.warnings,
        "traffic_hourly": block.traffic.hourly,
        "traffic_daily": block.traffic.daily,
        "traffic_monthly": block.traffic.monthly,
    });
    located(server, merged(shared, fields))
}

pub(super) fn update_traffic(block: &mut Block, form: &Form) -> Result<(), Reply> {
    let old = block.traffic;
    block.traffic = Traffic {
        warnings: form.optional("traffic_warnings")?.unwrap_or(old.warnings),
        hourly: form.optional("traffic_hourly")?.unwrap_or(old.hourly),
        daily: form.optional("traffic_daily")?.unwrap_or(old.daily),
        monthly: form.optional("traffic_monthly")?.unwrap_or(old.monthly),
    };
    Ok(())
}

/// A locally administered MAC, distinct for each IPv4 address.
pub(super) fn mac_for(ip: IpAddr) -> String {
    let [.., a, b, c, d] = match ip {
        IpAddr::V4(ip) => ip.to_ipv6_mapped().octets(),
        IpAddr::V6(ip) => ip.octets(),
    };
    format!("02:00:{a:02x}:{b:02x}:{c:02x}:{d:02x}")
}
