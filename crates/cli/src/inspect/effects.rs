//! Performs an inspection's calls to Robot and over SSH. None of them writes to a disk.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use hetzner_robot::server::Server;
use hetzner_robot::{Client, Error, ErrorCode};
use ironherd_core::effect::{Effect, Fault, Outcome, Reply, RobotCall, SshCall};
use ironherd_effects::{rescue_boot, server, ssh};
use ironherd_rescue::Ssh;
use tokio::time::sleep;

use crate::{output, robot};

/// The pauses between the tries to remove a key that the inspection has left behind.
const CLEAN_UP_PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(4)];

pub(super) struct Effects {
    client: Client,
    /// The server's entry in Robot, as it was shown to the user.
    server: Server,
    ssh: Ssh,
    /// The temporary key's fingerprint, from just before its upload until Robot confirms its
    /// deletion.
    key_in_robot: Option<String>,
}

impl Effects {
    pub(super) fn new(client: Client, server: Server) -> Self {
        Self { client, server, ssh: Ssh::new(), key_in_robot: None }
    }

    /// Performs an effect. An outer error ends the inspection, and an inner one is passed to the
    /// core.
    pub(super) async fn perform(&mut self, effect: &Effect) -> Result<Outcome> {
        let from_robot = match effect {
            Effect::GenerateKey => return Ok(ssh::generate_key()),
            Effect::Ssh(call @ (SshCall::Greet(_) | SshCall::Inspect(_))) => {
                return Ok(ssh::call(&self.ssh, call).await);
            }
            Effect::WithdrawKey(key) => self.withdraw(key.disarm.is_some()).await.map(done),
            Effect::Robot(_, call) => self.call(call).await?,
            _ => bail!("internal error: unexpected effect during an inspection"),
        };
        match from_robot {
            Ok(reply) => Ok(Ok(reply)),
            Err(error) => fault(error).map(Err),
        }
    }

    /// Removes the temporary key and the rescue activation from Robot, wherever the inspection has
    /// stopped. A cancelled request finishes first, because the client sends one at a time.
    pub(super) async fn clean_up(&mut self) -> Result<()> {
        let Some(key) = self.key_in_robot.clone() else { return Ok(()) };
        output::tell("Removing the temporary key from Robot.");
        let mut result = self.withdraw(true).await;
        for pause in CLEAN_UP_PAUSES {
            if result.is_err() {
                sleep(pause).await;
                result = self.withdraw(true).await;
            }
        }
        result.map_err(robot::explain).with_context(|| {
            let server = self.server.number;
            format!("in Robot, delete the key {key} and turn off the rescue system of {server}")
        })
    }

    async fn call(&mut self, call: &RobotCall) -> Result<Result<Reply, Error>> {
        let (client, number) = (&self.client, self.server.number);
        Ok(match call {
            RobotCall::CheckAccess(_) | RobotCall::ReserveReset(..) => Ok(Reply::Done),
            RobotCall::FindServer(_) => Ok(Reply::Server(Some(server::listed(&self.server)))),
            RobotCall::ResetOptions(_) => server::reset_options_or_hardware(client, number).await,
            RobotCall::ArmRescue(_, keys) => {
                self.key_in_robot = Some(keys.temporary.fingerprint.clone());
                rescue_boot::arm(client, client, number, keys).await.map(done)
            }
            RobotCall::Reset(_, kind) => server::send_reset(client, number, *kind).await,
            RobotCall::LastRescue(_) => rescue_boot::last(client, number).await,
            _ => bail!("internal error: unexpected Robot call during an inspection"),
        })
    }

    async fn withdraw(&mut self, disarm: bool) -> Result<(), Error> {
        let Some(key) = &self.key_in_robot else { return Ok(()) };
        let withdraw = |server| rescue_boot::withdraw(&self.client, &self.client, key, server);
        if let Err(error) = withdraw(disarm.then_some(self.server.number)).await {
            // There may be no retry, so delete the key even if the rescue system stays activated.
            if disarm {
                withdraw(None).await?;
            }
            return Err(error);
        }
        self.key_in_robot = None;
        Ok(())
    }
}

/// Converts a Robot error for the core. A rejected login or a missing server ends the command,
/// whereas the operator would wait for a fix.
fn fault(error: Error) -> Result<Fault> {
    match (&error, error.code()) {
        (Error::Unauthorized { .. }, _) | (_, Some(ErrorCode::ServerNotFound)) => {
            Err(robot::explain(error))
        }
        _ => Ok(ironherd_effects::fault(&error)),
    }
}

fn done<T>(_: T) -> Reply {
    Reply::Done
}
