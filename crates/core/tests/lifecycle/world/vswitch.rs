//! A vSwitch in Robot, and an IPAM provider with one pool.

use std::collections::BTreeMap;
use std::net::Ipv4Addr;

use ironherd_api::ipam::{Address, AddressClaim, AddressSpec, Name};
use ironherd_core::effect::{Allocation, Fault, Membership, Outcome, Reply, RobotCall};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::ResourceExt;
use serde_json::{Value, from_value, json};

use super::{Host, World, seconds};

pub(crate) const VSWITCH: u32 = 77;
pub(crate) const VLAN: u16 = 4001;
const POOL: &str = "addresses";

/// The vSwitch with the ID [`VSWITCH`]. A change takes 30 seconds.
#[derive(Clone, Default)]
pub(crate) struct VSwitch {
    /// For each server, whether it is joining or leaving, and when that is done.
    changes: BTreeMap<u32, (Change, Timestamp)>,
    /// Robot refuses a batch with one of these servers.
    pub(crate) refused: Vec<u32>,
    /// These servers end as `failed` when they are added.
    pub(crate) failing: Vec<u32>,
    pub(crate) is_cancelled: bool,
    /// Its VLAN ID, if a person has changed it from [`VLAN`].
    pub(crate) vlan: Option<u16>,
}

#[derive(Clone, Copy, PartialEq)]
enum Change {
    Join,
    Fail,
    Leave,
}

impl VSwitch {
    /// Adds or removes a server at once, as a user would have done earlier.
    pub(crate) fn set_member(&mut self, server: u32, is_member: bool) {
        let change = if is_member { Change::Join } else { Change::Leave };
        self.changes.insert(server, (change, Timestamp::MIN));
    }

    /// Leaves a server `in process` for good.
    pub(crate) fn jam(&mut self, server: u32) {
        self.changes.insert(server, (Change::Join, Timestamp::MAX));
    }

    fn members(&self, now: Timestamp) -> BTreeMap<u32, Membership> {
        let state = |(change, done_at): (Change, Timestamp)| match change {
            _ if now < done_at => Some(Membership::InProcess),
            Change::Join => Some(Membership::Ready),
            Change::Fail => Some(Membership::Failed),
            Change::Leave => None,
        };
        self.changes.iter().filter_map(|(server, it)| Some((*server, state(*it)?))).collect()
    }

    pub(super) fn get(&self, id: u32, now: Timestamp) -> Reply {
        let vlan = self.vlan.unwrap_or(VLAN);
        let mut vswitch = ironherd_core::effect::VSwitch::new(vlan, self.members(now));
        vswitch.is_cancelled = self.is_cancelled;
        Reply::VSwitch((id == VSWITCH).then_some(vswitch))
    }

    pub(super) fn change(&mut self, servers: &[u32], joins: bool, now: Timestamp) -> Outcome {
        let members = self.members(now);
        if members.values().any(|state| *state == Membership::InProcess) {
            return Err(Fault::Conflict);
        } else if joins && servers.iter().any(|it| self.refused.contains(it)) {
            return Err(Fault::Refused("VSWITCH_VLAN_NOT_UNIQUE".into()));
        } else if !joins && servers.iter().any(|it| !members.contains_key(it)) {
            return Err(Fault::ServerNotFound);
        }
        for server in servers {
            let join = if self.failing.contains(server) { Change::Fail } else { Change::Join };
            self.changes
                .insert(*server, (if joins { join } else { Change::Leave }, now + seconds(30)));
        }
        Ok(Reply::Done)
    }
}

/// Like the in-cluster provider, it ignores a claim whose pool is missing, and gives out the lowest
/// free address, even one that was given back a moment ago.
#[derive(Clone, Default)]
pub(crate) struct Ipam {
    pub(crate) addresses: Vec<String>,
    /// While it is stalled, it answers no claim.
    pub(crate) is_stalled: bool,
    /// The claims with their addresses, by name.
    pub(crate) claims: BTreeMap<String, (AddressClaim, Option<String>)>,
}

impl Ipam {
    pub(super) fn create(&mut self, claim: &AddressClaim, now: Time) {
        let mut claim = claim.clone();
        claim.metadata.creation_timestamp = Some(now);
        self.claims.entry(claim.name_any()).or_insert((claim, None));
    }

    pub(super) fn read(&mut self, name: &str) -> Reply {
        let is_free =
            |address: &&String| self.claims.values().all(|(_, it)| it.as_ref() != Some(address));
        let free = self.addresses.iter().find(is_free).cloned();
        let Some((claim, address)) = self.claims.get_mut(name) else {
            return Reply::Allocation(None);
        };
        let mut claim = claim.clone();
        if !self.is_stalled && claim.spec.pool_ref.name == POOL && address.is_none() {
            *address = free;
            let empty = json!({"conditions": [{
                "type": "Ready", "status": "False", "reason": "PoolExhausted", "message": "",
                "lastTransitionTime": claim.metadata.creation_timestamp,
            }]});
            claim.status = address.is_none().then(|| from_value(empty).unwrap());
        }
        let answer = |it| Address::new(name, AddressSpec::new(it, Name::new(name.into())));
        Reply::Allocation(Some(Box::new(Allocation::new(claim, address.clone().map(answer)))))
    }
}

/// The cluster's `spec.vSwitch`.
pub(crate) fn vswitch_spec() -> Value {
    let pool =
        json!({"apiGroup": "ipam.cluster.x-k8s.io", "kind": "InClusterIPPool", "name": POOL});
    json!({"id": VSWITCH, "cidrBlock": "10.0.1.0/24", "poolRef": pool})
}

impl World {
    /// A cluster with the vSwitch, and available hosts. Its pool has an address for each, from
    /// `10.0.1.101` on.
    pub(crate) fn with_vswitch(hosts: u32) -> Self {
        let mut world = Self::with_cluster();
        world.patch_cluster(json!({ "vSwitch": vswitch_spec() }));
        world.ipam.addresses = (1..=hosts).map(|it| format!("10.0.1.{}", 100 + it)).collect();
        world.add_pool(1..=hosts);
        world.sync();
        world
    }

    pub(crate) fn set_private_address(&mut self, host: &str, address: &str) {
        self.patch::<Host>(host, json!({ "spec": { "privateAddress": address } }));
    }

    pub(crate) fn vswitch_members(&self) -> Vec<u32> {
        self.robot.vswitch.members(self.now).into_keys().collect()
    }

    pub(crate) fn is_on_vswitch(&self, server: u32) -> bool {
        self.robot.vswitch.members(self.now).get(&server) == Some(&Membership::Ready)
    }

    /// The address of the server's latest install.
    pub(crate) fn installed_address(&self, server: u32) -> Option<Ipv4Addr> {
        Some(self.server(server).installs.last()?.request.vlan?.address)
    }

    /// The changes to the vSwitch that the operator has asked for.
    pub(crate) fn vswitch_writes(&self) -> Vec<&RobotCall> {
        let calls = self.journal.effects.iter().filter_map(|effect| match effect {
            ironherd_core::effect::Effect::Robot(_, call) => Some(call),
            _ => None,
        });
        calls
            .filter(|it| matches!(it, RobotCall::JoinVSwitch(..) | RobotCall::LeaveVSwitch(..)))
            .collect()
    }
}
