//! From CAPH to ironherd, and back.
//!
//! CAPH keeps a host's state in `spec.status`. All other fields mean the same in ironherd.

mod forecast;
mod handback;

pub use self::forecast::{Forecast, forecast};
pub use self::handback::{Obstacle, cluster_obstacle, handback, handback_cluster};
