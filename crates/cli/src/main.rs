//! `kubectl herd`: a kubectl plugin to view and manage a fleet of dedicated servers.

mod disks;
mod doctor;
mod duration;
mod exit;
mod flags;
mod hardware;
mod hosts;
mod import;
mod inspect;
mod kubernetes;
mod name;
mod output;
mod page;
mod retirement;
mod robot;
mod takeover;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use clap_complete::Shell;

use crate::exit::Exit;
use crate::flags::{Command, Flags};
use crate::output::Output;
use crate::takeover::{handback, preflight};

#[tokio::main(flavor = "current_thread")]
async fn main() -> ExitCode {
    let exit = run(Flags::parse()).await.unwrap_or_else(|error| {
        output::tell(format_args!("error: {error:#}"));
        Exit::of(&error)
    });
    ExitCode::from(exit as u8)
}

async fn run(Flags { target, output, command }: Flags) -> Result<Exit> {
    let out = Output::new(output);
    match command {
        Command::Hosts(flags) => hosts::run(&flags, &target.connect().await?, &out).await,
        Command::Disks(flags) => disks::run(&flags, &target.connect().await?, &out).await,
        Command::Doctor(flags) => doctor::run(&flags, target, &out).await,
        Command::Import(flags) => import::run(&flags, &target.connect().await?, &out).await,
        Command::Inspect(flags) => inspect::run(&flags, &out).await,
        Command::Retire(flags) => retirement::retire(&flags, &target.connect().await?, &out).await,
        Command::Restore(flags) => {
            retirement::restore(&flags, &target.connect().await?, &out).await
        }
        Command::Preflight => preflight::run(&target.connect().await?, &out).await,
        Command::Handback(flags) => handback::run(&flags, &target.connect().await?, &out).await,
        Command::Completion { shell } => completion(shell),
    }
}

fn completion(shell: Shell) -> Result<Exit> {
    // Generate into a buffer, since the generator panics on a closed pipe.
    let mut script = Vec::new();
    // The bash generator mistakes a hyphen in the program's name for the start of a subcommand.
    let (name, plain) = (env!("CARGO_BIN_NAME"), "kubectlherd");
    let stand_in = if shell == Shell::Bash { plain } else { name };
    clap_complete::generate(shell, &mut Flags::command(), stand_in, &mut script);
    output::print(
        &String::from_utf8(script)?.replace(&format!(" {plain}\n"), &format!(" {name}\n")),
    )?;
    Ok(Exit::Done)
}
