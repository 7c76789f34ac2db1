//! Effects on Robot.

mod backlog;
#[cfg(test)]
mod day;
mod ledger;
mod network;
mod servers;
#[cfg(test)]
mod shared_quota;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hetzner_robot::limits::{LimitsApi, Quota, Usage};
use hetzner_robot::server::ServerNumber;
use hetzner_robot::{Client, Credentials, Error, Robot};
use ironherd_api::Redacted;
use ironherd_core::effect::{Fault, Outcome, Reply, RobotCall, RobotLogin, Withdrawal};
use ironherd_core::{ResetQueue, ResetQuota, Settings};
use ironherd_effects::server::{reset_options, reset_options_or_hardware, send_reset};
use ironherd_effects::{fault, is_api_failure, rescue_boot};
use jiff::Timestamp;

use self::backlog::Backlog;
pub(crate) use self::ledger::Ledger;
use self::network::VSwitches;
use self::servers::ServerList;
use super::variant;
use crate::lock::lock;

/// The Robot quotas that the operator uses.
const QUOTAS: [Quota; 11] = [
    Quota::ServerRead,
    Quota::ServerWrite,
    Quota::ResetRead,
    Quota::ResetWrite,
    Quota::BootRead,
    Quota::BootWrite,
    Quota::KeyRead,
    Quota::KeyWrite,
    Quota::VSwitchRead,
    Quota::VSwitchWrite,
    Quota::FirewallRead,
];

/// When a server asks again for a reset that was refused while another was being sent.
const ASK_AGAIN_AFTER: Duration = Duration::from_secs(5);

/// The state of all Robot accounts. The limit on failed logins is shared by all of them, and quotas
/// are counted per account.
pub(super) struct Accounts {
    robot: Robot,
    outage_pause: Duration,
    lists: Mutex<HashMap<RobotLogin, Arc<ServerList>>>,
    vswitches: VSwitches,
    by_user: Mutex<HashMap<Redacted<String>, Account>>,
    /// The login that uploaded each temporary key, by fingerprint. It can delete the key even after
    /// the credentials Secret is gone.
    key_holders: Mutex<HashMap<String, RobotLogin>>,
}

#[derive(Default)]
struct Account {
    verified: Option<VerifiedLogin>,
    resets: ResetQueue,
    /// Each reset that is being sent holds a clone.
    resets_in_flight: Arc<()>,
    backlog: Backlog,
    /// The most recently used client, for reading the account's quota usage.
    client: Option<Client>,
}

/// The login that Robot last accepted, and the account's servers at that time.
type VerifiedLogin = (RobotLogin, Arc<BTreeSet<u32>>);

impl Accounts {
    pub(super) fn new(robot: Robot, outage_pause: Duration) -> Self {
        let (lists, by_user, key_holders) = Default::default();
        Self { robot, outage_pause, lists, vswitches: VSwitches::default(), by_user, key_holders }
    }

    pub(super) fn caching_vswitches(self, settings: &Settings) -> Self {
        Self { vswitches: VSwitches::new(settings), ..self }
    }

    pub(super) async fn call(
        &self,
        login: &RobotLogin,
        call: &RobotCall,
        now: Timestamp,
    ) -> Outcome {
        let sending = self.send(login, call, now);
        match call {
            RobotCall::Rename(server, _)
            | RobotCall::ResetOptions(server)
            | RobotCall::Probe(server)
            | RobotCall::ArmRescue(server, _)
            | RobotCall::Reset(server, _)
            | RobotCall::LastRescue(server) => {
                self.with_outage_backoff(login, *server, variant(call), sending).await
            }
            // These are answered from memory or from the shared server list.
            RobotCall::CheckAccess(_)
            | RobotCall::FindServer(_)
            | RobotCall::ListServers
            | RobotCall::ReserveReset(..) => sending.await,
            // A cluster paces these itself, and a firewall is read once for an install.
            RobotCall::GetVSwitch(_)
            | RobotCall::CheckVSwitch(_)
            | RobotCall::JoinVSwitch(..)
            | RobotCall::LeaveVSwitch(..)
            | RobotCall::GetFirewall(_) => sending.await,
        }
    }

    pub(super) async fn withdraw(&self, withdrawal: &Withdrawal) -> Outcome {
        let removal = self.remove_key(withdrawal);
        match (&withdrawal.login, withdrawal.disarm) {
            (Some(login), Some(server)) => {
                self.with_outage_backoff(login, server, variant(withdrawal), removal).await
            }
            _ => removal.await,
        }
    }

    async fn with_outage_backoff(
        &self,
        login: &RobotLogin,
        server: u32,
        name: String,
        call: impl Future<Output = Outcome>,
    ) -> Outcome {
        self.account(login, |account| account.backlog.admit(server, self.outage_pause))?;
        let outcome = call.await;
        self.account(login, |it| it.backlog.note(server, name, &outcome, self.outage_pause));
        outcome
    }

    async fn send(&self, login: &RobotLogin, call: &RobotCall, now: Timestamp) -> Outcome {
        let (client, list) = (self.client(login)?, self.list(login));
        self.account(login, |account| account.client = Some(client.clone()));
        // Checked first, so that a rejected login gets no answers from the cache.
        if let Some(refusal) = client.login_refusal() {
            self.account(login, |account| account.verified.take_if(|(proven, _)| proven == login));
            return Err(fault(&refusal));
        }
        let reply = match call {
            RobotCall::CheckAccess(server) => {
                match self.has(login, &client, &list, *server).await {
                    Ok(false) => return Err(Fault::ServerNotFound),
                    found => found.map(done),
                }
            }
            RobotCall::FindServer(server) => list.find(&client, *server).await.map(Reply::Server),
            RobotCall::ListServers => list.numbers(&client).await.map(Reply::Servers),
            RobotCall::Rename(server, name) => list.rename(&client, *server, name).await.map(done),
            RobotCall::ResetOptions(server) => {
                reset_options_or_hardware(&client, number(*server)).await
            }
            RobotCall::Probe(server) => match quota(&client, Quota::ResetRead).next_spare() {
                Some(later) => return Err(Fault::Throttled(later)),
                None => reset_options(&client, number(*server)).await,
            },
            RobotCall::ReserveReset(server, urgency) => {
                let turn = self.account(login, |account| {
                    let quota = quota(&client, Quota::ResetWrite);
                    let turn = account.resets.reserve(*server, *urgency, &quota, now);
                    // A reset in flight counts twice, in the quota and as a reservation. So the
                    // server may be next after all, and must ask again soon.
                    let is_exact = Arc::strong_count(&account.resets_in_flight) == 1;
                    turn.map_err(|at| if is_exact { at } else { at.min(now + ASK_AGAIN_AFTER) })
                });
                return turn.map(done).map_err(Fault::Throttled);
            }
            RobotCall::ArmRescue(server, keys) => {
                lock(&self.key_holders).insert(keys.temporary.fingerprint.clone(), login.clone());
                rescue_boot::arm(&client, &client, number(*server), keys).await.map(done)
            }
            RobotCall::Reset(server, wanted) => {
                let _in_flight = self.account(login, |account| account.resets_in_flight.clone());
                let sent = send_reset(&client, number(*server), *wanted).await;
                self.account(login, |account| account.resets.end(*server));
                match sent {
                    Err(error) if is_api_failure(&error) => {
                        return Err(Fault::ApiFailed(fault(&error).to_string()));
                    }
                    sent => sent,
                }
            }
            RobotCall::LastRescue(server) => rescue_boot::last(&client, number(*server)).await,
            RobotCall::GetFirewall(server) => return network::firewall(&client, *server).await,
            RobotCall::GetVSwitch(id) | RobotCall::CheckVSwitch(id) => {
                let is_settled = matches!(call, RobotCall::CheckVSwitch(_));
                return self.vswitches.get(&client, login, *id, is_settled).await;
            }
            RobotCall::JoinVSwitch(id, servers) => {
                return self.vswitches.join(&client, *id, servers).await;
            }
            RobotCall::LeaveVSwitch(id, servers) => {
                return self.vswitches.leave(&client, *id, servers).await;
            }
        };
        let outcome = reply.map_err(|error| fault(&error));
        if outcome == Err(Fault::ServerNotFound) {
            list.forget().await;
            self.account(login, |account| account.verified = None);
        }
        outcome
    }

    /// Deletes a temporary key. If the current login is for another account, the login that
    /// uploaded the key is tried first. An old password of the same account is never sent.
    async fn remove_key(&self, withdrawal: &Withdrawal) -> Outcome {
        let Withdrawal { login, fingerprint, disarm, .. } = withdrawal;
        let is_replaced =
            |holder: &RobotLogin| login.as_ref().is_some_and(|it| it.user == holder.user);
        let holder =
            lock(&self.key_holders).get(fingerprint).filter(|it| !is_replaced(it)).cloned();
        let mut outcome = Err(Fault::Refused("there are no Robot credentials".into()));
        for client in holder.iter().chain(login).filter_map(|login| self.client(login).ok()) {
            let result =
                rescue_boot::withdraw(&client, &client, fingerprint, disarm.map(number)).await;
            outcome = result.map(done).map_err(|error| fault(&error));
            if !matches!(outcome, Err(Fault::Unauthorized(_))) {
                break;
            }
        }
        if outcome.is_ok() {
            lock(&self.key_holders).remove(fingerprint);
        }
        outcome
    }

    /// The usage of each quota, for each account that has been called.
    pub(super) fn usage(&self) -> Vec<(Quota, Usage)> {
        let accounts = lock(&self.by_user);
        let clients = accounts.values().filter_map(|account| account.client.as_ref());
        clients.flat_map(|client| QUOTAS.map(|quota| (quota, client.usage(quota)))).collect()
    }

    /// Whether the account has the server. A positive answer is cached with no expiry.
    async fn has(
        &self,
        login: &RobotLogin,
        client: &Client,
        list: &ServerList,
        server: u32,
    ) -> Result<bool, Error> {
        let is_known =
            |(proven, servers): &VerifiedLogin| proven == login && servers.contains(&server);
        if self.account(login, |account| account.verified.as_ref().is_some_and(is_known)) {
            return Ok(true);
        }
        let found = list.find(client, server).await?.is_some();
        let servers = list.numbers(client).await?;
        self.account(login, |account| account.verified = Some((login.clone(), servers)));
        Ok(found)
    }

    fn account<T>(&self, login: &RobotLogin, work: impl FnOnce(&mut Account) -> T) -> T {
        work(lock(&self.by_user).entry(login.user.clone()).or_default())
    }

    fn client(&self, login: &RobotLogin) -> Result<Client, Fault> {
        let credentials = Credentials::new(login.user.expose(), login.password.expose().as_str());
        // Malformed credentials count as rejected until the Secret changes.
        Ok(self.robot.client(credentials.map_err(|_| Fault::Unauthorized(Timestamp::MAX))?))
    }

    fn list(&self, login: &RobotLogin) -> Arc<ServerList> {
        let mut lists = lock(&self.lists);
        lists.retain(|_, list| Arc::strong_count(list) > 1 || !list.is_stale());
        lists.entry(login.clone()).or_default().clone()
    }
}

fn quota(api: &impl LimitsApi, quota: Quota) -> ResetQuota {
    let usage = api.usage(quota);
    ResetQuota::new(usage.limit, usage.calls, usage.next_slot)
}

fn number(server: u32) -> ServerNumber {
    ServerNumber(server.into())
}

fn done<T>(_: T) -> Reply {
    Reply::Done
}
