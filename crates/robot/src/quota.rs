//! Robot's hourly request quotas.

use std::{fmt, num::NonZeroU32, str::FromStr};

use jiff::Timestamp;

macro_rules! quotas {
    ($($variant:ident = $name:literal, $limit:literal;)+) => {
        /// An hourly request quota, for the reads or the writes of one group of endpoints.
        ///
        /// Endpoints that may share a quota in Robot share one here: cancellations count as
        /// `server`, subnets as `ip`, templates as `firewall`, and every change of a MAC address as
        /// `mac-write`.
        ///
        /// `Display` and `FromStr` use names that never change, such as `reset-write`.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[non_exhaustive]
        pub enum Quota {
            $(#[doc = concat!("`", $name, "`: ", $limit, " calls an hour by default.")] $variant,)+
        }

        impl Quota {
            /// Every quota that this version knows.
            pub const ALL: &[Self] = &[$(Self::$variant),+];

            /// The calls an hour that Hetzner documents.
            pub fn default_limit(self) -> NonZeroU32 {
                match self {
                    $(Self::$variant => const { NonZeroU32::new($limit).unwrap() },)+
                }
            }

            pub(crate) fn name(self) -> &'static str {
                match self {
                    $(Self::$variant => $name,)+
                }
            }
        }
    };
}

quotas! {
    ServerRead = "server-read", 200;
    ServerWrite = "server-write", 200;
    ResetRead = "reset-read", 500;
    ResetWrite = "reset-write", 50;
    BootRead = "boot-read", 500;
    BootWrite = "boot-write", 500;
    KeyRead = "key-read", 500;
    KeyWrite = "key-write", 200;
    WolRead = "wol-read", 500;
    WolWrite = "wol-write", 10;
    FailoverRead = "failover-read", 100;
    FailoverWrite = "failover-write", 50;
    IpRead = "ip-read", 5000;
    IpWrite = "ip-write", 5000;
    MacWrite = "mac-write", 10;
    RdnsRead = "rdns-read", 500;
    RdnsWrite = "rdns-write", 500;
    VSwitchRead = "vswitch-read", 500;
    VSwitchWrite = "vswitch-write", 100;
    FirewallRead = "firewall-read", 500;
    FirewallWrite = "firewall-write", 500;
}

impl fmt::Display for Quota {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Quota {
    type Err = UnknownQuota;

    fn from_str(name: &str) -> Result<Self, UnknownQuota> {
        Self::ALL.iter().copied().find(|quota| quota.name() == name).ok_or(UnknownQuota)
    }
}

/// The text names no [`Quota`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("unknown quota; use one of {}", Quota::ALL.iter().map(|quota| quota.name()).collect::<Vec<_>>().join(", "))]
#[non_exhaustive]
pub struct UnknownQuota;

/// How much of a quota an account has used.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// The calls allowed in any hour.
    pub limit: NonZeroU32,
    /// The last hour's calls, oldest first, rounded up to whole seconds. Each frees its slot
    /// one hour later.
    pub calls: Vec<Timestamp>,
    /// When the next call may be made, or `None` if it may be made now.
    pub next_slot: Option<Timestamp>,
}

impl Usage {
    /// An untouched quota, for a mock to return.
    pub fn new(limit: NonZeroU32) -> Self {
        Self { limit, calls: Vec::new(), next_slot: None }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_round_trip() {
        for &quota in Quota::ALL {
            assert_eq!(quota.to_string().parse(), Ok(quota));
        }
        let error = "reset".parse::<Quota>().unwrap_err();
        assert!(error.to_string().contains("reset-read, reset-write"), "{error}");
    }
}
