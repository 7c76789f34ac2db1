//! Kubernetes' JSON, read in bounded memory.
//!
//! Decoded, a megabyte of `{"a":1}` takes a hundred. So a reply is split into its objects as it
//! arrives, each is weighed as text, and one that is too heavy is abridged before it is decoded.

mod abridge;
mod reply;
mod scan;

pub(crate) use self::abridge::{Abridged, MOST_VALUES, decode};
pub(crate) use self::reply::{Objects, Wire};
pub(crate) use self::scan::is_too_deep;
