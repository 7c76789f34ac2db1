//! What an inspection asks of Robot and of the server. Nothing here decides, or writes to a disk.

use std::time::Duration;

use anyhow::{Context, Result, bail};
use hetzner_robot::boot::{RescueApi, RescueOs, RescueRequest};
use hetzner_robot::key::{Fingerprint, KeyApi};
use hetzner_robot::reset::{self, OperatingStatus, ResetApi};
use hetzner_robot::server::{Server, ServerStatus};
use hetzner_robot::{ApiError, Client, Error, ErrorCode};
use ironherd_api::Redacted;
use ironherd_core::effect::{
    self, Effect, Fault, Outcome, Reply, RescueKeys, RescueRecord, ResetOptions, ResetType,
    RobotCall, SshCall,
};
use ironherd_rescue::{Remote, Ssh};
use ssh_key::private::Ed25519Keypair;
use ssh_key::{LineEnding, PrivateKey};
use tokio::time::sleep;

use crate::{output, robot};

const RESET_TYPES: [(ResetType, reset::ResetType); 3] = [
    (ResetType::Software, reset::ResetType::Software),
    (ResetType::Hardware, reset::ResetType::Hardware),
    (ResetType::Power, reset::ResetType::Power),
];

/// The pauses between the tries to remove a key that the inspection has left behind.
const CLEAN_UP_PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(4)];

pub(super) struct Effects {
    client: Client,
    /// As it was shown to the user.
    server: Server,
    ssh: Ssh,
    /// Set before the key is sent, and cleared once Robot has said that it is gone.
    key_in_robot: Option<Fingerprint>,
}

impl Effects {
    pub(super) fn new(client: Client, server: Server) -> Self {
        Self { client, server, ssh: Ssh::new(), key_in_robot: None }
    }

    /// The outer error ends the inspection. The inner one is the core's to judge.
    pub(super) async fn perform(&mut self, effect: &Effect) -> Result<Outcome> {
        let from_robot = match effect {
            Effect::GenerateKey => return Ok(Ok(Reply::PrivateKey(generate_key()?))),
            Effect::Ssh(SshCall::Greet(login)) => {
                return Ok(self.ssh.greet(login).await.map(Reply::Greeting).map_err(Fault::Remote));
            }
            Effect::Ssh(SshCall::Inspect(rescue)) => {
                let hardware = self.ssh.inspect(rescue).await;
                return Ok(hardware.map(Reply::Hardware).map_err(Fault::Remote));
            }
            Effect::WithdrawKey(key) => self.withdraw(key.disarm.is_some()).await.map(done),
            Effect::Robot(_, call) => self.call(call).await?,
            _ => bail!("the inspection asks for more than an inspection needs"),
        };
        match from_robot {
            Ok(reply) => Ok(Ok(reply)),
            Err(error) => fault(error).map(Err),
        }
    }

    /// Leaves nothing of the inspection in Robot, wherever it has stopped. A request that was cut
    /// short is still answered first, as the client sends one at a time.
    pub(super) async fn clean_up(&mut self) -> Result<()> {
        let Some(key) = self.key_in_robot else { return Ok(()) };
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
        Ok(match call {
            RobotCall::CheckAccess(_) | RobotCall::ReserveReset(..) => Ok(Reply::Done),
            RobotCall::FindServer(_) => Ok(self.listed()),
            RobotCall::ResetOptions(_) => self.reset_options().await,
            RobotCall::ArmRescue(_, keys) => {
                self.arm(keys, keys.temporary.fingerprint.parse()?).await.map(done)
            }
            RobotCall::Reset(_, wanted)
                if let Some((_, kind)) = RESET_TYPES.into_iter().find(|(it, _)| it == wanted) =>
            {
                self.client.send_reset(self.server.number, kind).await.map(done)
            }
            RobotCall::LastRescue(_) => self.last_rescue().await.map(Reply::RescueRecord),
            _ => bail!("the inspection asks more of Robot than an inspection needs"),
        })
    }

    fn listed(&self) -> Reply {
        let Server { name, ipv4, ipv6_net, status, .. } = &self.server;
        let mut listed = effect::Server::new(name.clone(), *ipv4, *ipv6_net);
        listed.in_process = *status == Some(ServerStatus::InProcess);
        Reply::Server(Some(listed))
    }

    async fn reset_options(&self) -> Result<Reply, Error> {
        let options = self.client.get_reset_options(self.server.number).await?;
        let offered = RESET_TYPES.into_iter().filter(|(_, theirs)| options.types.contains(theirs));
        let is_off = options.operating_status == Some(OperatingStatus::ShutOff);
        Ok(Reply::ResetOptions(ResetOptions::new(offered.map(|(ours, _)| ours).collect(), is_off)))
    }

    async fn arm(&mut self, keys: &RescueKeys, key: Fingerprint) -> Result<(), Error> {
        let (client, server) = (&self.client, self.server.number);
        let stored = client.list_keys().await?;
        // These are from a process that was killed.
        for old in stored.iter().filter(|it| it.name.starts_with(&keys.leftover_prefix)) {
            if old.fingerprint != key {
                if_there(client.delete_key(old.fingerprint).await)?;
            }
        }
        self.key_in_robot = Some(key);
        if stored.iter().all(|it| it.fingerprint != key) {
            client.create_key(&keys.temporary.name, keys.temporary.key.as_str()).await?;
        }
        let request = RescueRequest::new(RescueOs::Linux).authorize(key);
        match client.activate_rescue(server, &request).await {
            Err(error) if error.code() == Some(&ErrorCode::BootAlreadyEnabled) => {
                client.deactivate_rescue(server).await?;
                client.activate_rescue(server, &request).await.map(drop)
            }
            result => result.map(drop),
        }
    }

    async fn withdraw(&mut self, disarm: bool) -> Result<(), Error> {
        let Some(key) = self.key_in_robot else { return Ok(()) };
        let disarmed = if disarm { self.disarm(key).await } else { Ok(()) };
        if_there(self.client.delete_key(key).await)?;
        disarmed?;
        self.key_in_robot = None;
        Ok(())
    }

    /// An activation that somebody else has made stays.
    async fn disarm(&self, key: Fingerprint) -> Result<(), Error> {
        if let Some(rescue) = if_there(self.client.get_rescue(self.server.number).await)?
            && rescue.active
            && rescue.authorized_keys.iter().any(|it| it.fingerprint == key)
        {
            self.client.deactivate_rescue(self.server.number).await?;
        }
        Ok(())
    }

    async fn last_rescue(&self) -> Result<RescueRecord, Error> {
        match self.client.last_rescue(self.server.number).await {
            Ok(last) => Ok(RescueRecord::new(
                last.authorized_keys.iter().map(|key| key.fingerprint.to_string()).collect(),
                last.host_keys.into_iter().map(|key| key.fingerprint).collect(),
                last.boot_time,
            )),
            Err(Error::NotFound(error)) if error.code != ErrorCode::ServerNotFound => {
                Ok(RescueRecord::default())
            }
            Err(error) => Err(error),
        }
    }
}

/// The operator would wait for a new login or for the server to reappear. A command cannot.
fn fault(error: Error) -> Result<Fault> {
    Ok(match (&error, error.code()) {
        (Error::Unauthorized { .. }, _) | (_, Some(ErrorCode::ServerNotFound)) => {
            return Err(robot::explain(error));
        }
        (Error::LoginHeldBack { until } | Error::RateLimited { until, .. }, _) => {
            Fault::Throttled(*until)
        }
        (_, Some(ErrorCode::ResetNotAvailable | ErrorCode::BootNotAvailable)) => {
            Fault::NotOffered(error.to_string())
        }
        (Error::OutcomeUnknown(_), _) => Fault::Unknown(error.to_string()),
        (Error::Transport(_) | Error::Maintenance, _) => Fault::Unavailable(error.to_string()),
        (
            Error::Failed(ApiError { status: 500.., .. })
            | Error::UnexpectedReply { status: 500.. },
            _,
        ) => Fault::Unavailable(error.to_string()),
        _ => Fault::Refused(error.to_string()),
    })
}

fn generate_key() -> Result<Redacted<String>> {
    // The thread's generator is a cryptographic one, seeded by the operating system.
    let key = PrivateKey::from(Ed25519Keypair::from_seed(&rand::random()));
    Ok(Redacted::new(key.to_openssh(LineEnding::LF)?.to_string()))
}

fn if_there<T>(result: Result<T, Error>) -> Result<Option<T>, Error> {
    match result {
        Err(Error::NotFound(_)) => Ok(None),
        result => result.map(Some),
    }
}

fn done<T>(_: T) -> Reply {
    Reply::Done
}
