//! The Hetzner Robot API: accounts with their SSH keys and servers, and the rate limit on resets.

use std::collections::BTreeMap;
use std::sync::Arc;

use ironherd_api::remote::RemoteError;
use ironherd_core::effect::{
    self, Fault, Outcome, Reply, ResetOptions, RobotCall, RobotLogin, SshCall, Withdrawal,
};
use jiff::Timestamp;

use super::server::Server;
use super::user::PASSWORD;
use super::vswitch::VSwitch;

/// How often a rejected login may be tried again.
const PROBE_SECONDS: i64 = 3600;

/// The simulated Robot API. Any user name is an account, and all accounts have the same password.
#[derive(Clone, Default)]
pub(crate) struct Robot {
    pub(crate) servers: BTreeMap<u32, Server>,
    /// The names of the stored keys, by account and fingerprint.
    pub(crate) keys: BTreeMap<(String, String), String>,
    pub(crate) vswitch: VSwitch,
    /// No reset is allowed before this time.
    pub(crate) quota_spent_until: Option<Timestamp>,
}

impl Robot {
    pub(super) fn answer(
        &mut self,
        login: &RobotLogin,
        call: &RobotCall,
        now: Timestamp,
    ) -> Outcome {
        let account = authenticate(login, now)?;
        let quota = match self.quota_spent_until {
            Some(until) if now < until => Err(Fault::Throttled(until)),
            _ => Ok(Reply::Done),
        };
        match call {
            RobotCall::CheckAccess(number) => self.server(account, *number).map(|_| Reply::Done),
            RobotCall::FindServer(number) => {
                Ok(Reply::Server(self.server(account, *number).ok().map(|server| {
                    let mut listed =
                        effect::Server::new(server.name.clone(), server.ipv4, server.ipv6_net);
                    listed.in_process = server.in_process;
                    (listed.product, listed.datacenter) =
                        (server.product.into(), server.datacenter.into());
                    listed
                })))
            }
            RobotCall::ListServers => {
                let own = self.servers.iter().filter(|(_, server)| server.account == account);
                Ok(Reply::Servers(Arc::new(own.map(|(number, _)| *number).collect())))
            }
            RobotCall::Rename(number, name) => {
                self.server(account, *number)?.name = name.clone();
                Ok(Reply::Done)
            }
            RobotCall::ResetOptions(number) | RobotCall::Probe(number) => {
                let server = self.server(account, *number)?;
                let options = ResetOptions::new(server.reset_types.clone(), server.is_off());
                Ok(Reply::ResetOptions(options))
            }
            RobotCall::ReserveReset(..) => quota,
            RobotCall::ArmRescue(number, keys) => {
                let keys: Vec<_> =
                    keys.permanent.iter().chain([&keys.temporary]).cloned().collect();
                self.server(account, *number)?.armed = Some(keys.clone());
                for key in keys {
                    self.keys.entry((account.into(), key.fingerprint)).or_insert(key.name);
                }
                Ok(Reply::Done)
            }
            RobotCall::Reset(number, type_) => {
                quota?;
                self.server(account, *number)?.reset(*type_, now);
                Ok(Reply::Done)
            }
            RobotCall::GetFirewall(number) => {
                Ok(Reply::RobotFirewall(self.server(account, *number)?.firewall.clone()))
            }
            RobotCall::GetVSwitch(id) | RobotCall::CheckVSwitch(id) => {
                Ok(self.vswitch.get(*id, now))
            }
            RobotCall::JoinVSwitch(_, servers) => self.vswitch.change(servers, true, now),
            RobotCall::LeaveVSwitch(_, servers) => self.vswitch.change(servers, false, now),
            RobotCall::LastRescue(number) => {
                Ok(Reply::RescueRecord(self.server(account, *number)?.last_rescue.clone()))
            }
        }
    }

    pub(super) fn withdraw(&mut self, withdrawal: &Withdrawal, now: Timestamp) -> Outcome {
        let Withdrawal { login, fingerprint, disarm, .. } = withdrawal;
        let login = login.as_ref().ok_or(Fault::Refused("there is no login".into()))?;
        let account = authenticate(login, now)?;
        if let Some(server) = disarm.and_then(|number| self.server(account, number).ok()) {
            server.armed.take_if(|keys| keys.iter().any(|key| key.fingerprint == *fingerprint));
        }
        self.keys.remove(&(account.into(), fingerprint.clone()));
        Ok(Reply::Done)
    }

    /// Runs an SSH call on the server that has the call's address.
    pub(super) fn connect(&mut self, call: &SshCall, now: Timestamp) -> Result<Reply, RemoteError> {
        let (login, pin, boot) = match call {
            SshCall::Knock(address) => {
                let mut servers =
                    self.servers.values().filter(|it| it.address() == Some(address.ip()));
                let is_open = servers.any(|server| server.listens_on(address.port(), now));
                return is_open.then_some(Reply::Done).ok_or(RemoteError::Unreachable);
            }
            SshCall::Greet(login) => (login, None, None),
            SshCall::FirstBoot(system) | SshCall::ResetNode(system) | SshCall::Identify(system) => {
                (&system.login, Some(&system.host_key), None)
            }
            SshCall::RebootSystem(system, boot) => {
                (&system.login, Some(&system.host_key), Some(boot))
            }
            SshCall::Inspect(rescue)
            | SshCall::Survey(rescue, _)
            | SshCall::StartInstall(rescue, _)
            | SshCall::InstallProgress(rescue, _)
            | SshCall::StartCleaning(rescue, _)
            | SshCall::CleaningProgress(rescue)
            | SshCall::Reboot(rescue) => {
                (&rescue.system.login, Some(&rescue.system.host_key), Some(&rescue.boot_id))
            }
        };
        let address = Some(login.address.ip());
        let mut servers = self.servers.values_mut();
        let server = servers.find(|server| server.address() == address);
        let server = server.ok_or(RemoteError::Unreachable)?;
        server.log_in(login, pin, boot, now)?;
        server.run(call, now)
    }

    fn server(&mut self, account: &str, number: u32) -> Result<&mut Server, Fault> {
        let server = self.servers.get_mut(&number);
        server.filter(|server| server.account == account).ok_or(Fault::ServerNotFound)
    }
}

fn authenticate(login: &RobotLogin, now: Timestamp) -> Result<&str, Fault> {
    if login.password.expose() == PASSWORD {
        return Ok(login.user.expose());
    }
    let next_probe = (now.as_second() / PROBE_SECONDS + 1) * PROBE_SECONDS;
    Err(Fault::Unauthorized(Timestamp::from_second(next_probe).unwrap()))
}
