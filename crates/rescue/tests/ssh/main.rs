//! [`ironherd_rescue::Ssh`] and the real `ssh` against simulated servers, which run no script.
#![cfg(test)]

mod bench;
mod cleanup;
mod commands;
mod login;
