//! Tests the client against a stub server with scripted responses, and against the simulator.

#![cfg(test)]

mod replies;
mod simulated;
mod stub;
