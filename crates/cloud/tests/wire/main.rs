//! The client against a stub that answers as it is told, and against the simulator.

#![cfg(test)]

mod replies;
mod simulated;
mod stub;
