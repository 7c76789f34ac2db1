//! Tests [`ironherd_rescue::Ssh`] with the real `ssh` against simulated servers, which do not
//! execute the scripts.
#![cfg(test)]

mod bench;
mod cleanup;
mod commands;
mod login;
