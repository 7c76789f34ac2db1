//! How a server can be rebooted.

use ironherd_api::remote::{Pinned, Word};

use super::replacement::Blame;
use crate::effect::{Effect, Power, ResetType};

pub(super) enum Means {
    Ssh(Pinned, Word),
    Robot(ResetType, Effect),
    Cloud(Power, Effect),
}

/// Why there will be no reboot. The text completes "because".
pub(super) type Obstacle = (Blame, &'static str);
