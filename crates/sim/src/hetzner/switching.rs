//! The settings of firewalls and vSwitches. They are only stored: no traffic is filtered or
//! carried.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::Timestamp;
use jiff::civil::Date;

use super::block::Block;

/// How long a change stays `in process`.
pub(super) const APPLYING: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(super) struct Firewall {
    pub(super) active: bool,
    pub(super) filter: Filter,
    pub(super) busy_until: Timestamp,
}

#[derive(Clone, Default)]
pub(super) struct Filter {
    pub(super) ipv6: bool,
    pub(super) whitelist_hos: bool,
    pub(super) input: Vec<Rule>,
    pub(super) output: Vec<Rule>,
}

/// A firewall rule: the fields that are set, by name.
pub(super) type Rule = BTreeMap<&'static str, String>;

pub(super) struct Template {
    pub(super) name: String,
    pub(super) is_default: bool,
    pub(super) filter: Filter,
}

#[derive(Default)]
pub(super) struct VSwitch {
    pub(super) name: String,
    pub(super) vlan: u16,
    pub(super) members: BTreeMap<u32, Membership>,
    pub(super) subnets: Vec<Block>,
    pub(super) cloud_networks: BTreeMap<u32, Block>,
    pub(super) end: Option<End>,
    /// How long a server takes to join or leave, if not [`APPLYING`].
    pub(super) applying: Option<Duration>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Membership {
    Joining { until: Timestamp },
    Ready,
    Leaving { until: Timestamp },
}

pub(super) enum End {
    After(Date),
    At(Timestamp),
}

impl VSwitch {
    pub(super) fn is_busy(&self) -> bool {
        let settled = |member: &Membership| matches!(member, Membership::Ready);
        !self.members.values().all(settled)
    }

    pub(super) fn has_ended(&self, now: Timestamp, today: Date) -> bool {
        match self.end {
            Some(End::After(last_day)) => last_day < today,
            Some(End::At(time)) => time <= now,
            None => false,
        }
    }

    /// Finishes the joins and leaves that are due, and drops servers that the account no longer
    /// owns.
    pub(super) fn catch_up(&mut self, now: Timestamp, is_owned: impl Fn(u32) -> bool) {
        self.members.retain(|number, member| {
            match *member {
                Membership::Leaving { until } if until <= now => return false,
                Membership::Joining { until } if until <= now => *member = Membership::Ready,
                _ => {}
            }
            is_owned(*number)
        });
    }
}
