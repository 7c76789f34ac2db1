//! Test setup for Robot's network and contract endpoints.

use std::net::{IpAddr, Ipv4Addr};
use std::time::Duration;

use anyhow::{Result, ensure};
use jiff::Timestamp;

use super::block::{Block, Role};
use super::switching::{Membership, VSwitch};
use super::world::World;
use super::{Feature, Simulator};

const FAILOVER_SWITCH: Duration = Duration::from_mins(1);

/// Assigning addresses. Only ranges reserved for documentation are accepted, so that no reply can
/// lead a client to a real host.
impl Simulator {
    /// Gives a server an additional address, which can have a MAC of its own.
    #[track_caller]
    pub fn add_ip(&self, number: u32, ip: Ipv4Addr) -> Result<()> {
        self.assign(number, documentation_block(ip.into(), 32, Role::Additional)?)
    }

    /// Gives a server an additional subnet.
    #[track_caller]
    pub fn add_subnet(&self, number: u32, ip: IpAddr, mask: u8) -> Result<()> {
        self.assign(number, documentation_block(ip, mask, Role::Additional)?)
    }

    /// Gives a server a failover address (an IPv4 `mask` of 32) or subnet, routed to that server.
    #[track_caller]
    pub fn add_failover(&self, number: u32, ip: IpAddr, mask: u8) -> Result<()> {
        let role = Role::Failover { target: Some(number), locked_until: Timestamp::MIN };
        self.assign(number, documentation_block(ip, mask, role)?)
    }

    /// Locks a failover address for a minute, as if another client were rerouting it. A client's
    /// own rerouting leaves no lock: it is complete when the reply arrives.
    #[track_caller]
    pub fn lock_failover(&self, ip: IpAddr) {
        let mut world = self.world.lock();
        let until = world.now + FAILOVER_SWITCH;
        let mut blocks = world.servers.values_mut().flat_map(|server| &mut server.blocks);
        match blocks.find(|block| block.ip == ip).map(|block| &mut block.role) {
            Some(Role::Failover { locked_until, .. }) => *locked_until = until,
            _ => panic!("{ip} is not a simulated failover address"),
        }
    }

    /// Makes the list of reverse DNS records show a null `ptr` for this address, as Robot's
    /// occasionally does.
    pub fn blank_listed_ptr(&self, ip: IpAddr) {
        self.world.lock().blank_ptrs.push(ip);
    }

    #[track_caller]
    fn assign(&self, number: u32, block: Block) -> Result<()> {
        let mut world = self.world.lock();
        let mut others = world.servers.values().flat_map(|server| &server.blocks);
        let overlaps = others.any(|other| other.contains(block.ip) || block.contains(other.ip));
        ensure!(!overlaps, "{}/{} overlaps an assigned address", block.ip, block.mask);
        world.server(number).blocks.push(block);
        Ok(())
    }
}

/// A server's optional features.
impl Simulator {
    /// Takes a feature away from a server.
    #[track_caller]
    pub fn withhold(&self, number: u32, feature: Feature) {
        self.world.lock().server(number).contract.withheld.push(feature);
    }

    /// Lets a server's location be reserved. Cancelling the server then requires
    /// `reserve_location`.
    #[track_caller]
    pub fn offer_reservation(&self, number: u32) {
        self.world.lock().server(number).contract.reservation_possible = true;
    }
}

/// vSwitches. `id` is the vSwitch's ID in Robot.
impl Simulator {
    /// Gives an account a vSwitch, which servers take `applying` to join or leave. Returns its ID.
    #[track_caller]
    pub fn add_vswitch(&self, user: &str, vlan: u16, applying: Duration) -> u32 {
        let mut world = self.world.lock();
        let (id, applying) = (world.new_id(), Some(applying));
        let Some(account) = world.accounts.get_mut(user) else { panic!("{user} has no account") };
        account.vswitches.insert(id, VSwitch { vlan, applying, ..VSwitch::default() });
        id
    }

    /// The servers whose traffic a vSwitch carries.
    #[track_caller]
    pub fn vswitch_members(&self, id: u32) -> Vec<u32> {
        let mut world = self.world.lock();
        let members = vswitch(&mut world, id).members.iter();
        members
            .filter(|(_, it)| !matches!(it, Membership::Joining { .. }))
            .map(|(it, _)| *it)
            .collect()
    }

    /// Gives a vSwitch a subnet.
    #[track_caller]
    pub fn add_vswitch_subnet(&self, id: u32, ip: IpAddr, mask: u8) -> Result<()> {
        let subnet = documentation_block(ip, mask, Role::Additional)?;
        vswitch(&mut self.world.lock(), id).subnets.push(subnet);
        Ok(())
    }

    /// Couples a vSwitch to a cloud network, and returns that network's ID.
    #[track_caller]
    pub fn add_cloud_network(&self, id: u32, ip: IpAddr, mask: u8) -> Result<u32> {
        let network = documentation_block(ip, mask, Role::Additional)?;
        let mut world = self.world.lock();
        let network_id = world.new_id();
        vswitch(&mut world, id).cloud_networks.insert(network_id, network);
        Ok(network_id)
    }
}

#[track_caller]
fn vswitch(world: &mut World, id: u32) -> &mut VSwitch {
    match world.accounts.values_mut().find_map(|account| account.vswitches.get_mut(&id)) {
        Some(vswitch) => vswitch,
        None => panic!("no simulated vSwitch has the ID {id}"),
    }
}

fn documentation_block(ip: IpAddr, mask: u8, role: Role) -> Result<Block> {
    let reserved = match ip {
        IpAddr::V4(ip) => ip.is_documentation() && (24..=32).contains(&mask),
        IpAddr::V6(ip) => ip.segments()[..2] == [0x2001, 0xdb8] && (32..=128).contains(&mask),
    };
    ensure!(reserved, "{ip}/{mask} is not within a range reserved for documentation");
    let block = Block::new(ip, mask, role);
    ensure!(block.contains(ip), "{ip} is not the first address of a /{mask}");
    Ok(block)
}
