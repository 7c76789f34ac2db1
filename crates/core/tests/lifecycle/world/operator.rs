//! The driver: step, save, publish, perform. Any change wakes every object.

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use ironherd_api::Redacted;
use ironherd_api::remote::{Download, RemoteError};
use ironherd_core::effect::{Effect, Fault, KubernetesCall, Outcome, Reply, RobotCall};
use ironherd_core::{
    Next, Observed, Settings, Step, cloud_machine, cluster, host, machine, remediation,
};
use jiff::Timestamp;
use kube::ResourceExt;

use super::api::{Key, Object};
use super::{
    CloudMachine, CloudRemediation, CloudTemplate, HetznerCluster, Host, Machine, Remediation,
    World, keys, promises,
};

/// No reconcile needs nearly as many.
const MAX_STEPS: usize = 200;

type StepFn<K> = fn(&K, &Observed, &Settings, Timestamp) -> Step<K>;

/// All that the operator remembers, and forgets in a crash.
#[derive(Clone, Default)]
pub(super) struct Operator {
    queue: BTreeSet<(Kind, Key)>,
    alarms: BTreeMap<(Kind, Key), Timestamp>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    Cluster,
    Machine,
    Host,
    Remediation,
    CloudMachine,
    CloudTemplate,
    CloudRemediation,
}

impl Operator {
    pub(super) fn next_alarm(&self) -> Option<Timestamp> {
        self.alarms.values().copied().min()
    }
}

impl World {
    pub(crate) fn restart_operator(&mut self) {
        self.operator = Operator::default();
        self.api.deliver(Timestamp::MAX);
        self.wake_all();
    }

    pub(super) fn wake_all(&mut self) {
        self.wake::<HetznerCluster>(Kind::Cluster);
        self.wake::<Machine>(Kind::Machine);
        self.wake::<Host>(Kind::Host);
        self.wake::<Remediation>(Kind::Remediation);
        self.wake::<CloudMachine>(Kind::CloudMachine);
        self.wake::<CloudTemplate>(Kind::CloudTemplate);
        self.wake::<CloudRemediation>(Kind::CloudRemediation);
    }

    fn wake<K: Object>(&mut self, kind: Kind) {
        self.operator.queue.extend(self.api.cached::<K>().keys().map(|key| (kind, key.clone())));
    }

    /// Reconciles one of the objects that are due, at random. False if there is none.
    pub(super) fn reconcile_next(&mut self) -> bool {
        if self.api.deliver(self.now) {
            self.wake_all();
        }
        let Operator { queue, alarms } = &mut self.operator;
        queue.extend(alarms.extract_if(.., |_, alarm| *alarm <= self.now).map(|(task, _)| task));
        if queue.is_empty() {
            return false;
        }
        let task = queue.iter().nth(self.random.below(queue.len())).unwrap().clone();
        queue.remove(&task);
        alarms.remove(&task);

        // After a conflict, the change that caused it wakes the object again.
        if let Ok(Some(alarm)) = match &task {
            (Kind::Cluster, key) => self.reconcile(key, cluster::step),
            (Kind::Machine, key) => self.reconcile(key, machine::step),
            (Kind::Host, key) => self.reconcile(key, host::step),
            (Kind::Remediation, key) => self.reconcile(key, remediation::step),
            (Kind::CloudMachine, key) => self.reconcile(key, cloud_machine::step),
            (Kind::CloudTemplate, key) => self.reconcile(key, cloud_machine::template_step),
            (Kind::CloudRemediation, key) => self.reconcile(key, remediation::cloud_step),
        } {
            assert!(alarm > self.now, "{:?} wants to wake in the past:\n{self}", task.1);
            self.operator.alarms.insert(task, alarm);
        }
        true
    }

    fn reconcile<K: Object>(
        &mut self,
        key: &Key,
        step: StepFn<K>,
    ) -> Result<Option<Timestamp>, Fault> {
        let Some(mut object) = self.api.cached::<K>().get(key).cloned() else { return Ok(None) };
        let mut seen = self.observe();
        for _ in 0..MAX_STEPS {
            let step = step(&object, &seen, &self.settings, self.now);
            promises::check_step(self, &*object, &step);
            object = self.save(object, step.object)?;
            self.journal.events.extend(step.events.into_iter().map(|event| (key.clone(), event)));
            if self.api.get::<K>(key).is_none() {
                return Ok(None);
            }
            match step.next {
                Next::Perform(effect) => {
                    self.risk("before an effect")?;
                    if !effect.only_reads() {
                        self.api.current(&*object)?;
                    }
                    let outcome = self.attempt(key, &effect);
                    self.risk("after an effect")?;
                    if let Effect::Kubernetes(
                        KubernetesCall::WriteSecret(name, _)
                        | KubernetesCall::KeepSecret(name, _)
                        | KubernetesCall::DeleteSecret(name, _),
                    ) = &*effect
                    {
                        seen.secrets.remove(name);
                    }
                    seen.outcomes.push((*effect, outcome));
                }
                Next::ReadSecret(name) => {
                    let secret = self.api.secrets.get(&key.sibling(&name)).cloned();
                    seen.secrets.insert(name, secret);
                }
                Next::Again => seen.outcomes.clear(),
                Next::WakeAt(alarm) => return Ok(Some(alarm)),
                Next::Idle => return Ok(None),
                other => panic!("the driver does not know {other:?}"),
            }
        }
        panic!("the reconcile of {key:?} does not end:\n{self}");
    }

    pub(crate) fn observe(&mut self) -> Observed {
        fn all<K: Object>(world: &World) -> Vec<Arc<K>> {
            world.api.cached().values().cloned().collect()
        }
        let mut seen = Observed::default();
        seen.clusters = all(self);
        seen.hetzner_clusters = all(self);
        seen.owners = all(self);
        seen.machines = all(self);
        seen.hosts = all(self);
        seen.remediations = all(self);
        seen.cloud_machines = all(self);
        seen.cloud_remediations = all(self);
        seen.seed = self.random.number();
        seen
    }

    /// Two writes, so a crash can fall between the metadata and the status.
    fn save<K: Object>(&mut self, mut stored: Arc<K>, wanted: K) -> Result<Arc<K>, Fault> {
        if wanted.meta() != stored.meta() || !wanted.has_spec_of(&stored) {
            self.risk("before a write")?;
            stored = self.api.update(&wanted)?;
            self.after_write()?;
        }
        let with_status = stored.with_status_of(Some(&wanted));
        if with_status != *stored && self.api.get::<K>(&Key::of(&wanted)).is_some() {
            self.risk("before a write of status")?;
            let before = std::mem::replace(&mut stored, self.api.update_status(&with_status)?);
            self.note_transition(&*before, &*stored);
            self.after_write()?;
        }
        Ok(stored)
    }

    fn after_write(&mut self) -> Result<(), Fault> {
        self.journal.writes += 1;
        promises::check_objects(self);
        self.crash_point();
        self.risk("after a write")?;
        if self.loses_reply() {
            return Err(Fault::Conflict);
        }
        Ok(())
    }

    fn note_transition(&mut self, before: &dyn Any, after: &dyn Any) {
        let (Some(before), Some(after)) = (before.downcast_ref::<Host>(), after.downcast_ref())
        else {
            return;
        };
        let states = [before, after].map(|host| host.status.as_ref()?.provisioning_state);
        if states[0] != states[1] {
            self.journal.transitions.push(states);
            self.trace(format_args!("{} is {:?}", after.name_any(), states[1]));
        }
    }

    fn attempt(&mut self, actor: &Key, effect: &Effect) -> Outcome {
        // All hosts of an account share the one request behind this, so it is nobody's own call.
        if matches!(effect, Effect::Robot(_, RobotCall::CheckAccess(_))) {
            return self.faults.refusal(effect).map_or_else(|| self.perform(actor, effect), Err);
        }
        promises::check_effect(self, actor, effect);
        let is_reply_lost =
            self.faults.lost_reply == Some(self.journal.effects.len()) || self.loses_reply();
        self.journal.effects.push(effect.clone());
        if let Some(fault) = self.faults.refusal(effect).or_else(|| self.random_refusal(effect)) {
            return Err(fault);
        }
        let outcome = self.perform(actor, effect);
        if outcome.is_ok() {
            self.record_reboot(actor, effect);
        }
        if !effect.only_reads() {
            promises::check_objects(self);
            self.crash_point();
        }
        match (is_reply_lost, effect) {
            (false, _) => outcome,
            (true, Effect::Ssh(_)) => {
                Err(Fault::Remote(self.faults.ssh_loss.clone().unwrap_or(RemoteError::Unreachable)))
            }
            (true, _) => Err(Fault::Unknown("the connection was lost".into())),
        }
    }

    fn perform(&mut self, actor: &Key, effect: &Effect) -> Outcome {
        match effect {
            Effect::Robot(login, call) => self.robot.answer(login, call, self.now),
            Effect::WithdrawKey(withdrawal) => self.robot.withdraw(withdrawal, self.now),
            Effect::Ssh(call) => self.robot.connect(call, self.now).map_err(Fault::Remote),
            Effect::Cloud(token, call) => self.call_cloud(token.expose(), call),
            Effect::Kubernetes(call) => self.call_api(actor, call),
            Effect::Workload(kubeconfig, call) => self.call_workload(kubeconfig.expose(), call),
            Effect::ResolveImage(image) => {
                let layer = image.as_str().replace("oci://", "https://").parse().unwrap();
                Ok(Reply::Download(Download::new(layer, Some("0".repeat(64).parse().unwrap()))))
            }
            Effect::GenerateKey => {
                Ok(Reply::PrivateKey(Redacted::new(keys::private(self.random.number()))))
            }
            other => panic!("the driver does not know {other:?}"),
        }
    }

    fn call_api(&mut self, actor: &Key, call: &KubernetesCall) -> Outcome {
        match call {
            KubernetesCall::ReadHost(name) => {
                return Ok(Reply::Host(self.api.get(&actor.sibling(name))));
            }
            KubernetesCall::UpdateHost(update) => drop(self.api.update(&*update.after)?),
            KubernetesCall::UpdateMachine(update) => drop(self.api.replace(&*update.after)?),
            KubernetesCall::UpdateCluster(update) => drop(self.api.replace(&*update.after)?),
            KubernetesCall::WriteSecret(name, data) | KubernetesCall::KeepSecret(name, data) => {
                self.api.secrets.insert(actor.sibling(name), data.clone());
            }
            KubernetesCall::DeleteSecret(name, _) => {
                self.api.secrets.remove(&actor.sibling(name));
            }
            other => panic!("the driver does not know {other:?}"),
        }
        Ok(Reply::Done)
    }
}
