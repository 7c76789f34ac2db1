//! The client against a scripted HTTP server and a simulated Robot, both on loopback.
#![cfg(test)]

mod failures;
mod families;
mod limits;
mod odd_fields;
mod outages;
mod requests;
mod simulated;
mod stub;
