//! The machinery that every lifecycle (the reconcile logic of a kind) uses for one step.
//!
//! A lifecycle edits a [`Draft`] of its object and returns a [`Flow`]. [`Draft::run`] turns the two
//! into a [`Step`], and [`driver`] repeats steps until the object can sleep.

mod calls;
mod conditions;
mod draft;
pub mod driver;
mod flow;
mod kind;
mod metadata;
mod observed;
mod outcomes;
pub(crate) mod oversize;
mod run;
mod settings;
mod step;
mod time;

pub(crate) use self::draft::Draft;
pub(crate) use self::flow::*;
pub(crate) use self::kind::Kind;
pub use self::metadata::*;
pub use self::observed::*;
pub use self::settings::Settings;
pub use self::step::{Event, Next, Step, StepFn};
pub(crate) use self::time::*;
