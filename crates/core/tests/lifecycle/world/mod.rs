//! A simulated world for the real state machines to run in: Kubernetes, Cluster API, Hetzner and
//! its servers, all in memory and on a virtual clock. The same seed gives the same run.
//!
//! | Module | What it stands in for |
//! |---|---|
//! | [`api`], [`capi`] | The API server with its watch caches, and Cluster API's controllers |
//! | [`nodes`], [`health_check`] | The workload cluster's Nodes and the MachineHealthCheck |
//! | [`robot`], [`server`], [`cleaning`], [`project`], [`balancer`], [`vswitch`] | Hetzner, and an IPAM provider |
//! | [`operator`], [`tasks`], [`effects`] | The operator's reconcile loop |
//! | [`faults`], [`chaos`] | Crashes and failing calls |
//! | [`user`], [`cloud_user`], [`deployment`], [`view`], [`healing`] | `kubectl`, writing and reading |
//!
//! [`promises`] checks the safety invariants at every write and every effect, in every test.

pub(crate) mod actions;
pub(crate) mod api;
mod balancer;
mod capi;
pub(crate) mod chaos;
pub(crate) mod cleaning;
pub(crate) mod cloud_user;
mod deployment;
mod effects;
mod faults;
pub(crate) mod hardware;
pub(crate) mod healing;
mod health_check;
pub(crate) mod keys;
pub(crate) mod nodes;
mod operator;
pub(crate) mod project;
mod promises;
mod robot;
pub(crate) mod server;
mod tasks;
pub(crate) mod user;
pub(crate) mod view;
pub(crate) mod vswitch;

use ironherd_api::host::ProvisioningState;
use ironherd_core::effect::Effect;
use ironherd_core::lookup::Key;
use ironherd_core::{Event, Settings};
use jiff::{SignedDuration, Timestamp};

use self::api::Api;
use self::faults::Faults;
use self::healing::Reboot;
use self::health_check::HealthCheck;
use self::nodes::Workload;
use self::project::Project;
use self::robot::Robot;
use self::tasks::Tasks;
use self::vswitch::Ipam;

pub(crate) type Host = ironherd_api::host::HetznerBareMetalHost;
pub(crate) type BareMetalMachine = ironherd_api::machine::HetznerBareMetalMachine;
/// Cluster API's Machine.
pub(crate) type Machine = ironherd_api::capi::Machine;
pub(crate) type Remediation = ironherd_api::remediation::HetznerBareMetalRemediation;
pub(crate) type CloudMachine = ironherd_api::cloud_machine::HCloudMachine;
pub(crate) type CloudTemplate = ironherd_api::cloud_machine::HCloudMachineTemplate;
pub(crate) type CloudRemediation = ironherd_api::remediation::HCloudRemediation;
pub(crate) use ironherd_api::capi::{Cluster, MachineDeployment};
pub(crate) use ironherd_api::cluster::HetznerCluster;

/// The time limit of `settle` and `run_until`. Longer than any sequence of the operator's timeouts.
const SETTLES_WITHIN: SignedDuration = SignedDuration::from_hours(3);
/// More reconciles than this with no time passing count as a hot loop.
const MAX_RECONCILES_AT_ONCE: usize = 2_000;
/// How often the Nodes and the health check are updated. A world with Nodes never settles.
const TICK_SECONDS: i64 = 5;

#[derive(Clone)]
pub(crate) struct World {
    pub(crate) now: Timestamp,
    pub(crate) settings: Settings,
    pub(crate) api: Api,
    pub(crate) robot: Robot,
    pub(crate) project: Project,
    pub(crate) ipam: Ipam,
    pub(crate) faults: Faults,
    pub(crate) journal: Journal,
    workload: Option<Workload>,
    health_check: Option<HealthCheck>,
    tasks: Tasks,
    pub(crate) random: Random,
}

/// What the operator has done.
#[derive(Clone, Default)]
pub(crate) struct Journal {
    pub(crate) writes: usize,
    pub(crate) effects: Vec<Effect>,
    pub(crate) events: Vec<(Key, Event)>,
    pub(crate) reboots: Vec<Reboot>,
    /// Each stored change of a host's provisioning state, as `[from, to]`.
    pub(crate) transitions: Vec<[Option<ProvisioningState>; 2]>,
}

impl World {
    pub(crate) fn new() -> Self {
        Self::seeded(0)
    }

    pub(crate) fn seeded(seed: u64) -> Self {
        let now = "2026-01-01T00:00:00.25Z".parse().unwrap();
        let mut settings = Settings::default();
        settings.poll_interval = seconds(10);
        Self {
            now,
            settings,
            api: Api::new(now, Random(!seed)),
            robot: Robot::default(),
            project: Project::default(),
            ipam: Ipam::default(),
            faults: Faults::default(),
            journal: Journal::default(),
            workload: None,
            health_check: None,
            tasks: Tasks::default(),
            random: Random(seed),
        }
    }

    /// Runs until nothing is left to do, not even at a later time.
    #[track_caller]
    pub(crate) fn settle(&mut self) {
        self.run(self.now + SETTLES_WITHIN, |_| false);
        assert!(self.next_alarm().is_none(), "still at work:\n{self}");
    }

    #[track_caller]
    pub(crate) fn run_for(&mut self, duration: SignedDuration) {
        let end = self.now + duration;
        self.run(end, |_| false);
        self.set_clock(end.max(self.now));
    }

    /// Stops after the first reconcile that leaves `reached` true.
    #[track_caller]
    pub(crate) fn run_until(&mut self, reached: impl Fn(&Self) -> bool) {
        assert!(self.run(self.now + SETTLES_WITHIN, reached), "never came about:\n{self}");
    }

    /// Lets time pass while the operator is down.
    pub(crate) fn stop_operator_for(&mut self, duration: SignedDuration) {
        self.set_clock(self.now + duration);
        self.restart_operator();
    }

    /// Returns one copy of the world for each point at which the operator could crash before the
    /// world settles. In each copy the operator has just restarted.
    pub(crate) fn at_every_crash(&self) -> impl Iterator<Item = Self> + use<> {
        self.at_every_crash_during(Self::settle)
    }

    pub(crate) fn at_every_crash_during(
        &self,
        scenario: fn(&mut Self),
    ) -> impl Iterator<Item = Self> + use<> {
        let mut world = self.clone();
        world.faults.crash_snapshots = Some(Vec::new());
        scenario(&mut world);
        let crash_snapshots = world.faults.crash_snapshots.unwrap();
        assert!(!crash_snapshots.is_empty(), "the operator had nothing to do");
        crash_snapshots.into_iter()
    }

    #[track_caller]
    fn run(&mut self, end: Timestamp, reached: impl Fn(&Self) -> bool) -> bool {
        let (mut at_once, mut seen_by_others) = (0, None);
        while !reached(self) {
            let moment = Some((self.now, self.api.version, self.journal.effects.len()));
            if std::mem::replace(&mut seen_by_others, moment) != moment {
                capi::reconcile(&mut self.api);
                self.update_nodes();
                self.check_health();
            }
            if self.reconcile_next() {
                at_once += 1;
                assert!(at_once < MAX_RECONCILES_AT_ONCE, "a hot loop:\n{self}");
            } else if let Some(alarm) = self.next_alarm().filter(|alarm| *alarm <= end) {
                self.set_clock(alarm);
                at_once = 0;
            } else {
                return false;
            }
        }
        true
    }

    fn next_alarm(&self) -> Option<Timestamp> {
        let tick = Timestamp::from_second((self.now.as_second() / TICK_SECONDS + 1) * TICK_SECONDS);
        let tick = tick.ok().filter(|_| self.workload.is_some());
        [self.tasks.next_alarm(), self.api.next_delivery(), tick].into_iter().flatten().min()
    }

    fn set_clock(&mut self, now: Timestamp) {
        self.now = now;
        self.api.now = now;
        self.age_project();
    }
}

pub(crate) const fn seconds(count: i64) -> SignedDuration {
    SignedDuration::from_secs(count)
}

pub(crate) const fn minutes(count: i64) -> SignedDuration {
    SignedDuration::from_mins(count)
}

/// SplitMix64, so that a seed means the same run under any version of any library.
#[derive(Clone)]
pub(crate) struct Random(u64);

impl Random {
    pub(crate) fn seeded(seed: u64) -> Self {
        Self(seed)
    }

    pub(crate) fn number(&mut self) -> u64 {
        self.0 = self.0.wrapping_add(0x9e37_79b9_7f4a_7c15);
        let mixed = (self.0 ^ (self.0 >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
        let mixed = (mixed ^ (mixed >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
        mixed ^ (mixed >> 31)
    }

    pub(crate) fn below(&mut self, limit: usize) -> usize {
        (self.number() % limit as u64) as usize
    }

    pub(crate) fn pick<T: Clone>(&mut self, choices: &[T]) -> T {
        choices[self.below(choices.len())].clone()
    }
}
