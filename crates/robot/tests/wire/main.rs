//! The client against a scripted HTTP server on loopback.
#![cfg(test)]

mod failures;
mod families;
mod limits;
mod stub;
