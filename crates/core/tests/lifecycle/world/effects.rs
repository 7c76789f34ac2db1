//! Performs the operator's effects against the simulated world, and injects their faults.

use ironherd_api::Redacted;
use ironherd_api::remote::{Download, RemoteError};
use ironherd_core::effect::{Effect, Fault, KubernetesCall, Outcome, Reply, RobotCall, Update};
use ironherd_core::lookup::Key;

use super::api::Object;
use super::{CloudRemediation, Host, Remediation, World, keys, promises};

impl World {
    pub(super) fn attempt(&mut self, actor: &Key, effect: &Effect) -> Outcome {
        let refusal = self.faults.refusal(effect, self.journal.effects.len());
        // Not recorded in the journal: all hosts of an account share one Robot request for this.
        if matches!(effect, Effect::Robot(_, RobotCall::CheckAccess(_))) {
            return refusal.map_or_else(|| self.perform(actor, effect), Err);
        }
        promises::check_effect(self, actor, effect);
        let is_reply_lost =
            self.faults.lost_reply == Some(self.journal.effects.len()) || self.loses_reply();
        self.journal.effects.push(effect.clone());
        if let Some(fault) = refusal.or_else(|| self.random_refusal(effect)) {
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

    pub(super) fn confirm(&mut self, premise: &Host) -> Result<(), Fault> {
        let stored = self.api.get::<Host>(&Key::of(premise)).ok_or(Fault::Conflict)?;
        self.api.refresh(stored);
        self.api.current(premise).map(drop)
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
        }
    }

    fn call_api(&mut self, actor: &Key, call: &KubernetesCall) -> Outcome {
        match call {
            KubernetesCall::ReadHost(name) => {
                let host = self.api.get(&actor.sibling(name));
                return Ok(Reply::Host(host.map(|host| self.api.refresh(host))));
            }
            KubernetesCall::UpdateHost(update) => self.update(update)?,
            KubernetesCall::UpdateMachine(update) => self.update(update)?,
            KubernetesCall::UpdateCluster(update) => self.update(update)?,
            KubernetesCall::WriteSecret(..) | KubernetesCall::KeepSecret(..)
                if self.api.is_terminating =>
            {
                return Err(Fault::Refused("the namespace is being terminated".into()));
            }
            KubernetesCall::WriteSecret(name, data) | KubernetesCall::KeepSecret(name, data) => {
                self.store_secret(actor.sibling(name), Some(data.clone()));
            }
            KubernetesCall::DeleteSecret(name, _) => self.store_secret(actor.sibling(name), None),
            KubernetesCall::DeleteSelf if self.api.get::<Remediation>(actor).is_some() => {
                self.api.delete::<Remediation>(actor);
            }
            KubernetesCall::DeleteSelf => self.api.delete::<CloudRemediation>(actor),
            KubernetesCall::ReadAddressClaim(name) => return Ok(self.ipam.read(name)),
            KubernetesCall::CreateAddressClaim(claim) => {
                self.ipam.create(claim, self.api.whole_second())
            }
            KubernetesCall::DeleteAddressClaim(name) => drop(self.ipam.claims.remove(name)),
            KubernetesCall::UpdateSecret(_) => panic!("the Secrets here have no metadata"),
        }
        Ok(Reply::Done)
    }

    fn update<K: Object>(&mut self, update: &Update<K>) -> Result<(), Fault> {
        let stored = self.api.replace(&*update.after)?;
        self.api.refresh(stored);
        Ok(())
    }
}
