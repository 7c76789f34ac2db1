//! Simulated days on which many hosts are added: the real state machine, queue, Robot client and
//! HTTP, against the simulator. The clock jumps; Kubernetes is the test harness and SSH a mock.

use std::collections::BTreeMap;

use hetzner_robot::Robot;
use hetzner_robot::limits::Quota;
use ironherd_api::host::{HetznerBareMetalHost, ProvisioningState};
use ironherd_api::remote::{Greeting, RemoteError};
use ironherd_core::effect::{Effect, KubernetesCall, Outcome};
use ironherd_core::testing::{Harness, fixtures};
use ironherd_core::{SecretData, Settings, host};
use ironherd_rescue::MockRemote;
use ironherd_sim::hetzner::{Running, ServerSpec, Simulator, Timing};
use jiff::{SignedDuration, Timestamp};
use serde_json::{from_value, json};
use tokio::time::{self, Duration, Instant};

use super::Accounts;
use ironherd_effects::ssh::{self, generate_key};

const USER: &str = "#ws+fleet";
const HOSTS: u32 = 300;
const OUTAGE_PAUSE: Duration = Duration::from_secs(24);

struct Day {
    hetzner: Simulator,
    clock: Clock,
    robot: Robot,
    accounts: Accounts,
    secrets: BTreeMap<String, Option<SecretData>>,
    settings: Settings,
}

/// The time of day by Tokio's clock, which a test can move.
#[derive(Clone, Copy)]
struct Clock(Timestamp, Instant);

impl Clock {
    fn now(self) -> Timestamp {
        self.0 + self.1.elapsed()
    }
}

impl Day {
    async fn start(servers: u32) -> Self {
        let timing = Timing { reboot: Duration::from_secs(90), ..Timing::default() };
        let hetzner = Simulator::start(timing).await.unwrap();
        hetzner.add_account(USER, "password");
        for server in 1..=servers {
            hetzner.add_server(USER, ServerSpec::new(server)).unwrap();
        }
        let login = [("hetzner-robot-user", USER), ("hetzner-robot-password", "password")];
        let secrets = [("hetzner".into(), Some(login.into_iter().collect()))].into();
        let clock = Clock(Timestamp::now(), Instant::now());
        let robot = new_robot(&hetzner, clock);
        let accounts = Accounts::new(robot.clone(), OUTAGE_PAUSE);
        Self { accounts, hetzner, clock, robot, secrets, settings: Settings::default() }
    }

    fn restart_operator(&mut self) {
        let memory = self.robot.memory(&[Quota::ResetWrite]);
        self.robot = new_robot(&self.hetzner, self.clock);
        self.robot.restore(&memory);
        self.accounts = Accounts::new(self.robot.clone(), OUTAGE_PAUSE);
    }

    async fn skip_to(&self, time: Timestamp) {
        let step = self.clock.now().duration_until(time).try_into().unwrap_or_default();
        self.hetzner.advance(step);
        time::pause();
        time::advance(step).await;
        time::resume();
    }

    /// Reconciles the host, and returns its requeue time.
    async fn reconcile(&mut self, host: &mut HetznerBareMetalHost) -> Option<Timestamp> {
        let mut test = Harness::new(host::step, host.clone());
        (test.settings, test.now) = (self.settings.clone(), self.clock.now());
        test.seen.secrets = self.secrets.clone();
        let wake_at = test
            .reconcile_async(async |effect| self.perform(effect, host.spec.server_id).await)
            .await;
        (*host, self.secrets) = (test.object, test.seen.secrets);
        wake_at
    }

    /// Performs an effect. Returns `None` for Kubernetes calls, which the harness handles.
    async fn perform(&self, effect: &Effect, server: u32) -> Option<Outcome> {
        Some(match effect {
            Effect::Robot(login, call) => self.accounts.call(login, call, self.clock.now()).await,
            Effect::WithdrawKey(withdrawal) => self.accounts.withdraw(withdrawal).await,
            Effect::Ssh(call) => ssh::call(&self.remote(server), call).await,
            Effect::GenerateKey => generate_key(),
            Effect::Kubernetes(KubernetesCall::WriteSecret(..)) => return None,
            other => panic!("an inspection has no need of {other:?}"),
        })
    }

    fn remote(&self, server: u32) -> MockRemote {
        let (mut remote, server) = (MockRemote::new(), self.hetzner.server(server));
        remote.expect_greet().return_once(move |_| match (server.host_key, server.boot_id) {
            (Some(key), Some(boot)) if server.running == Running::Rescue => {
                Ok(Greeting::new(key.parse().unwrap(), boot.parse().unwrap(), true))
            }
            _ => Err(RemoteError::Unreachable),
        });
        let hardware = json!({"storage": [{"name": "sda", "wwn": "0x01"}]});
        remote.expect_inspect().return_once(|_| Ok(from_value(hardware).unwrap()));
        remote
    }
}

fn new_robot(hetzner: &Simulator, clock: Clock) -> Robot {
    let robot = Robot::builder().base_url(hetzner.robot_url()).isolated();
    let robot = robot.back_off_in_outages(OUTAGE_PAUSE).read_retries(2, Duration::ZERO);
    robot.clock(move || clock.now()).build().unwrap()
}

/// Hosts, keyed by their requeue time and server number.
type Agenda = BTreeMap<(Timestamp, u32), HetznerBareMetalHost>;

fn new_hosts(count: u32, now: Timestamp) -> Agenda {
    let host = |server| {
        let spec = json!({"serverID": server, "rootDeviceHints": {"wwn": "0x01"}});
        fixtures::object(&format!("h-{server}"), spec)
    };
    (1..=count).map(|server| ((now, server), host(server))).collect()
}

impl Day {
    /// Reconciles the hosts that are due within `seconds`. Available hosts are removed from `due`.
    async fn run_for(&mut self, due: &mut Agenda, seconds: i64) {
        let end = self.clock.now() + SignedDuration::from_secs(seconds);
        while let Some(next) = due.first_entry().filter(|it| it.key().0 < end) {
            let ((time, server), mut host) = next.remove_entry();
            self.skip_to(time).await;
            match self.reconcile(&mut host).await {
                Some(time) => drop(due.insert((time, server), host)),
                None => {
                    let state = host.status.as_ref().and_then(|it| it.provisioning_state);
                    assert_eq!(state, Some(ProvisioningState::Available), "{host:#?}");
                }
            }
        }
        self.skip_to(end).await;
    }
}

#[tokio::test]
async fn an_outage_of_any_endpoint_spends_no_quota_and_work_goes_on_within_a_minute() {
    // The servers take 90 seconds to boot.
    let (before_the_resets, before_the_logins) = (0, 85);
    for (method, path, begin, hosts) in [
        ("*", "", before_the_logins, 40),
        ("*", "/boot", before_the_logins, 40),
        ("*", "/key", before_the_logins, 40),
        ("*", "/boot", before_the_resets, 40),
        // These failures take some of the 40 resets that inspections may have.
        ("POST", "/reset", before_the_resets, 20),
    ] {
        let mut day = Day::start(hosts).await;
        let mut due = new_hosts(hosts, day.clock.now() + SignedDuration::from_secs(1));
        day.run_for(&mut due, begin).await;
        day.hetzner.fail_next(method, path, usize::MAX, 503);
        day.run_for(&mut due, 300).await;
        assert_eq!(due.len(), hosts as usize);

        day.hetzner.end_failures();
        day.run_for(&mut due, 60).await;
        let is_reset_once = |server| day.hetzner.server(server).resets.len() == 1;
        assert!((1..=hosts).all(is_reset_once), "{method} {path}");
        assert!(begin == before_the_resets || due.is_empty(), "{method} {path}: {due:#?}");
        for (quota, usage) in day.accounts.usage() {
            let (used, limit) = (usage.calls.len(), usage.limit.get() as usize);
            assert!(used <= limit * 4 / 5, "{method} {path}: {used} of {quota}");
        }
    }
}

#[tokio::test]
async fn three_hundred_new_hosts_are_inspected_in_a_day_with_no_call_refused() {
    let mut day = Day::start(HOSTS).await;
    day.settings.poll_interval = SignedDuration::from_secs(50);
    let start = day.clock.now();
    let mut due = new_hosts(HOSTS, start);

    let (mut available, mut restart) = (0, Some(start + SignedDuration::from_mins(150)));
    while let Some(((time, server), mut host)) = due.pop_first() {
        if let Some(restart) = restart.take_if(|restart| *restart < time) {
            day.skip_to(restart).await;
            day.restart_operator();
            due.insert((time, server), host);
            due = due.into_iter().map(|((_, server), host)| ((restart, server), host)).collect();
            continue;
        }
        assert!(time < start + SignedDuration::from_hours(24), "{host:#?}");
        day.skip_to(time).await;
        match day.reconcile(&mut host).await {
            Some(time) => drop(due.insert((time, server), host)),
            None => {
                let state = host.status.and_then(|status| status.provisioning_state);
                available += u32::from(state == Some(ProvisioningState::Available));
            }
        }
    }

    assert_eq!(day.hetzner.refused_calls(), []);
    assert_eq!(available, HOSTS);
    assert!((1..=HOSTS).all(|server| day.hetzner.server(server).resets.len() == 1));
    assert!(day.hetzner.keys(USER).is_empty());
    let hours = start.duration_until(day.clock.now()).as_hours();
    assert_eq!(hours, 7, "40 inspections an hour, which leaves 10 resets for machines");
}
