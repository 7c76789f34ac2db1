//! A simulated day on which 300 hosts are added: the real state machine, queue, Robot client and
//! HTTP, against the simulator. The clock jumps; Kubernetes is a map and SSH a mock.

use std::collections::BTreeMap;
use std::sync::Arc;

use hetzner_robot::Robot;
use hetzner_robot::limits::Quota;
use ironherd_api::host::{HetznerBareMetalHost, ProvisioningState};
use ironherd_api::remote::{Greeting, RemoteError};
use ironherd_core::effect::{Effect, KubernetesCall, Reply};
use ironherd_core::{Next, Observed, SecretData, Settings, host};
use ironherd_rescue::MockRemote;
use ironherd_sim::hetzner::{Running, ServerSpec, Simulator, Timing};
use jiff::{SignedDuration, Timestamp};
use serde_json::{from_value, json};
use tokio::time::{self, Duration, Instant};

use super::Accounts;
use ironherd_effects::ssh::{self, generate_key};

const USER: &str = "#ws+fleet";
const HOSTS: u32 = 300;

struct Day {
    hetzner: Simulator,
    clock: Clock,
    robot: Robot,
    accounts: Accounts,
    secrets: BTreeMap<String, SecretData>,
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
    async fn start() -> Self {
        let timing = Timing { reboot: Duration::from_secs(90), ..Timing::default() };
        let hetzner = Simulator::start(timing).await.unwrap();
        hetzner.add_account(USER, "password");
        for server in 1..=HOSTS {
            hetzner.add_server(USER, ServerSpec::new(server)).unwrap();
        }
        let login = [("hetzner-robot-user", USER), ("hetzner-robot-password", "password")];
        let secrets = [("hetzner".into(), login.into_iter().collect())].into();
        let clock = Clock(Timestamp::now(), Instant::now());
        let robot = new_robot(&hetzner, clock);
        Self { accounts: Accounts::new(robot.clone()), hetzner, clock, robot, secrets }
    }

    fn restart_operator(&mut self) {
        let memory = self.robot.memory(&[Quota::ResetWrite]);
        self.robot = new_robot(&self.hetzner, self.clock);
        self.robot.restore(&memory);
        self.accounts = Accounts::new(self.robot.clone());
    }

    async fn skip_to(&self, time: Timestamp) {
        let step = self.clock.now().duration_until(time).try_into().unwrap_or_default();
        self.hetzner.advance(step);
        time::pause();
        time::advance(step).await;
        time::resume();
    }

    /// Returns when the host wants to wake.
    async fn reconcile(&mut self, host: &mut HetznerBareMetalHost) -> Option<Timestamp> {
        let (mut seen, mut settings) = (cluster(), Settings::default());
        settings.poll_interval = SignedDuration::from_secs(50);
        loop {
            for (name, data) in &mut seen.secrets {
                *data = self.secrets.get(name).cloned();
            }
            let step = host::step(host, &seen, &settings, self.clock.now());
            *host = step.object;
            match step.next {
                Next::Perform(effect) => {
                    let outcome = self.perform(&effect, host.spec.server_id).await;
                    seen.outcomes.push((*effect, outcome));
                }
                Next::ReadSecret(name) => drop(seen.secrets.insert(name, None)),
                Next::Again => seen.outcomes.clear(),
                Next::WakeAt(time) => return Some(time),
                _ => return None,
            }
        }
    }

    async fn perform(&mut self, effect: &Effect, server: u32) -> ironherd_core::effect::Outcome {
        match effect {
            Effect::Robot(login, call) => self.accounts.call(login, call, self.clock.now()).await,
            Effect::WithdrawKey(withdrawal) => self.accounts.withdraw(withdrawal).await,
            Effect::Ssh(call) => ssh::call(&self.remote(server), call).await,
            Effect::GenerateKey => generate_key(),
            Effect::Kubernetes(KubernetesCall::WriteSecret(name, data)) => {
                self.secrets.insert(name.clone(), data.clone());
                Ok(Reply::Done)
            }
            other => panic!("an inspection has no need of {other:?}"),
        }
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
    robot.clock(move || clock.now()).build().unwrap()
}

fn cluster() -> Observed {
    let object = |spec| json!({"metadata": {"name": "prod"}, "spec": spec});
    let group = ironherd_api::names::GROUP;
    let reference = json!({"apiGroup": group, "kind": "HetznerCluster", "name": "prod"});
    let mut seen = Observed::default();
    seen.clusters =
        vec![Arc::new(from_value(object(json!({"infrastructureRef": reference}))).unwrap())];
    seen.hetzner_clusters =
        vec![Arc::new(from_value(object(json!({"hetznerSecretRef": {}}))).unwrap())];
    seen
}

#[tokio::test]
async fn three_hundred_new_hosts_are_inspected_in_a_day_with_no_call_refused() {
    let mut day = Day::start().await;
    let start = day.clock.now();
    let mut due = BTreeMap::new();
    for server in 1..=HOSTS {
        let spec = json!({"serverID": server, "rootDeviceHints": {"wwn": "0x01"}});
        let host = json!({"metadata": {"name": format!("h-{server}")}, "spec": spec});
        due.insert((start, server), from_value::<HetznerBareMetalHost>(host).unwrap());
    }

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
