//! A server's Robot contract: its optional features and its cancellation.

use jiff::civil::Date;

/// Something that Robot offers for every simulated server unless a test
/// [withholds](crate::hetzner::Simulator::withhold) it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Feature {
    /// The automatic Linux install.
    Linux,
    /// The install over VNC.
    Vnc,
    /// Wake-on-LAN.
    WakeOnLan,
    /// The firewall.
    Firewall,
    /// Joining a vSwitch.
    VSwitch,
}

#[derive(Default)]
pub(crate) struct Contract {
    pub(crate) withheld: Vec<Feature>,
    pub(crate) reservation_possible: bool,
    pub(crate) cancellation: Option<Cancellation>,
}

pub(crate) struct Cancellation {
    pub(crate) last_day: Date,
    pub(crate) reason: Option<String>,
    pub(crate) reserved: bool,
}

impl Contract {
    pub(crate) fn offers(&self, feature: Feature) -> bool {
        !self.withheld.contains(&feature)
    }
}
