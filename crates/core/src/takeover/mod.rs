//! From CAPH to ironherd, and back.
//!
//! CAPH keeps a host's state in `spec.status`. All else of its objects means the same here.

mod forecast;
mod handback;
mod inherit;

pub use self::forecast::{Forecast, forecast};
pub use self::handback::{Obstacle, handback, handback_cluster};
pub(crate) use self::inherit::inherit;

const MACHINE_KIND: &str = "HetznerBareMetalMachine";
const FATAL: &str = "fatal error";
const PERMANENT: &str = "permanent error";
