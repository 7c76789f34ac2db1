//! From CAPH to ironherd, and back.
//!
//! CAPH keeps a host's state in `spec.status`. All else of its objects means the same here.

mod forecast;
mod handback;

pub use self::forecast::{Forecast, forecast};
pub use self::handback::{Obstacle, handback, handback_cluster};
