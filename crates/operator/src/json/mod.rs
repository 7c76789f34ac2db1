//! Reads JSON from an API server with bounded memory.
//!
//! One megabyte of `{"a":1}` takes a hundred once decoded. So a reply is split into objects as it
//! arrives, each object's decoded size (its weight) is estimated from the text, and an oversized
//! object is abridged before it is decoded.

mod abridge;
mod reply;
mod scan;

pub(crate) use self::abridge::{Abridged, MOST_VALUES, decode};
pub(crate) use self::reply::{Objects, StreamingClient};
pub(crate) use self::scan::is_too_deep;
