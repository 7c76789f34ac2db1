//! Tests that resets work when others use the same quotas: the cloud controller manager, or another
//! server's reset.

use std::time::Duration;

use hetzner_robot::Robot;
use hetzner_robot::limits::Quota;
use ironherd_api::Redacted;
use ironherd_core::effect::{
    Fault, Outcome, Reply, ResetOptions, ResetType, RobotCall, RobotLogin, Urgency,
};
use ironherd_sim::hetzner::ResetType::{Hw, Power};
use ironherd_sim::hetzner::{Running, ServerSpec, Simulator, Timing};
use jiff::Timestamp;

use super::Accounts;

const USER: &str = "#ws+fleet";
const SERVER: u32 = 1;

struct Account {
    hetzner: Simulator,
    accounts: Accounts,
}

impl Account {
    /// ironherd allows itself `own_reads` calls of `GET /reset` an hour.
    async fn start(own_reads: u32) -> Self {
        let hetzner = Simulator::start(Timing::default()).await.unwrap();
        hetzner.add_account(USER, "password");
        hetzner.add_server(USER, ServerSpec::new(SERVER).reset_types([Power, Hw])).unwrap();
        let robot = Robot::builder().base_url(hetzner.robot_url()).isolated();
        let robot = robot.quota(Quota::ResetRead, own_reads.try_into().unwrap());
        Self { accounts: Accounts::new(robot.build().unwrap(), Duration::from_secs(24)), hetzner }
    }

    async fn with_spent_reads() -> Self {
        let account = Self::start(500).await;
        account.hetzner.spend_quota(USER, "GET", "reset", 500);
        account.hetzner.spend_quota(USER, "GET", "server", 200);
        account
    }

    async fn call(&self, call: RobotCall) -> Outcome {
        let login = RobotLogin::new(Redacted::new(USER.into()), Redacted::new("password".into()));
        self.accounts.call(&login, &call, Timestamp::now()).await
    }

    /// Makes the calls of a remediation that cannot read the server's reset options.
    async fn reset_blindly(&self) {
        let hardware = ResetOptions::new(vec![ResetType::Hardware], false);
        let options = self.call(RobotCall::ResetOptions(SERVER)).await;
        assert_eq!(options, Ok(Reply::ResetOptions(hardware)));
        self.call(RobotCall::ReserveReset(SERVER, Urgency::Machine)).await.unwrap();
        self.call(RobotCall::Reset(SERVER, ResetType::Hardware)).await.unwrap();
    }
}

#[tokio::test]
async fn a_hung_server_is_reset_while_robot_refuses_every_read() {
    let account = Account::with_spent_reads().await;
    account.hetzner.freeze(SERVER);
    let listed = account.call(RobotCall::FindServer(SERVER)).await;
    assert!(matches!(listed, Err(Fault::Throttled(_))), "{listed:?}");
    account.reset_blindly().await;
    account.reset_blindly().await;
    assert_eq!(account.hetzner.server(SERVER).resets, [Hw, Hw]);
    assert_eq!(account.hetzner.refused_calls().len(), 2, "each quota is tried once");
}

#[tokio::test]
async fn a_server_that_is_off_is_powered_on_while_robot_refuses_every_read() {
    let account = Account::with_spent_reads().await;
    account.hetzner.power_off(SERVER);
    account.reset_blindly().await;
    let server = account.hetzner.server(SERVER);
    assert_eq!(server.resets, [Hw, Power]);
    assert_ne!(server.running, Running::Off);
}

#[tokio::test]
async fn a_server_is_reset_after_ironherd_has_spent_its_own_reads() {
    let account = Account::start(1).await;
    account.call(RobotCall::Probe(SERVER)).await.unwrap();
    account.reset_blindly().await;
    assert_eq!(account.hetzner.server(SERVER).resets, [Hw]);
    assert_eq!(account.hetzner.refused_calls(), []);
}

#[tokio::test]
async fn a_refused_probe_claims_nothing_about_the_power() {
    let probe = Account::with_spent_reads().await.call(RobotCall::Probe(SERVER)).await;
    assert!(matches!(probe, Err(Fault::Throttled(_))), "{probe:?}");
}

#[tokio::test]
async fn the_power_button_is_left_to_the_core_while_the_power_can_be_read() {
    let account = Account::start(500).await;
    account.hetzner.power_off(SERVER);
    account.call(RobotCall::Reset(SERVER, ResetType::Hardware)).await.unwrap();
    assert_eq!(account.hetzner.server(SERVER).resets, [Hw]);
}

#[tokio::test]
async fn a_reset_in_flight_does_not_cost_another_server_its_turn() {
    let account = Account::start(500).await;
    let reserve = |server| account.call(RobotCall::ReserveReset(server, Urgency::Machine));
    for server in 1..50 {
        reserve(server).await.unwrap();
    }
    let mut reset = Box::pin(account.call(RobotCall::Reset(SERVER, ResetType::Hardware)));
    assert!(futures::poll!(&mut reset).is_pending());

    let soon = Timestamp::now() + Duration::from_mins(5);
    let answer = reserve(50).await;
    assert!(matches!(answer, Err(Fault::Throttled(at)) if at < soon), "{answer:?}");
    reset.await.unwrap();
    assert_eq!(reserve(50).await, Ok(Reply::Done));
    assert!(matches!(reserve(51).await, Err(Fault::Throttled(at)) if at > soon));
}
