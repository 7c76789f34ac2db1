//! Runs the operator's host state machine through an inspection, on objects that exist only in
//! memory.
//!
//! So the choice of resets, the timeouts and the host key check are the same as in the operator.

use std::collections::BTreeMap;
use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use ironherd_api::conditions::{READY, reason};
use ironherd_api::hardware::HardwareDetails;
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_api::names::{self, annotation};
use ironherd_api::secret_ref::HetznerSecretRef;
use ironherd_core::driver::{self, Driver, End, Version};
use ironherd_core::effect::{Effect, KubernetesCall, Outcome, Reply};
use ironherd_core::{Observed, SecretData, Settings, Step, host};
use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{from_value, json};
use tokio::time::sleep;

use super::effects::Effects;
use crate::output;

/// Inspects the server. With `is_confirmed`, it is rebooted even if it is named like a node.
pub(super) async fn inspect(
    server: NonZeroU32,
    is_confirmed: bool,
    settings: &Settings,
    effects: &mut Effects,
) -> Result<HardwareDetails> {
    let (mut host, seen) = objects(server)?;
    if is_confirmed {
        host.annotations_mut().insert(annotation::INSPECT.into(), String::new());
    }
    let progress = Progress { start: Instant::now(), latest: String::new() };
    let mut inspection = Inspection { host, secrets: BTreeMap::new(), settings, effects, progress };
    loop {
        let end = driver::reconcile(&mut inspection, &mut seen.clone()).await?;
        let status = inspection.host.status.clone().unwrap_or_default();
        if let Some(hardware) = status.hardware_details {
            return Ok(hardware);
        } else if let Some(failure) = status.failure {
            bail!("{}", without_command(&failure.message));
        }
        let ready = status.conditions.iter().find(|condition| condition.type_ == READY);
        let doing = ready.map_or("", |ready| without_command(&ready.message));
        match end {
            End::Sleep(Some(time))
                if ready.is_none_or(|it| it.reason != reason::HOST_KEY_UNREADABLE) =>
            {
                inspection.progress.tell(doing);
                sleep(time.duration_since(Timestamp::now()).try_into().unwrap_or_default()).await;
            }
            End::Sleep(_) | End::TooManySteps => bail!("{doing}"),
        }
    }
}

struct Inspection<'a> {
    host: HetznerBareMetalHost,
    secrets: BTreeMap<String, Option<SecretData>>,
    settings: &'a Settings,
    effects: &'a mut Effects,
    progress: Progress,
}

impl Driver for Inspection<'_> {
    type Object = HetznerBareMetalHost;
    type Error = anyhow::Error;

    async fn step(&mut self, seen: &mut Observed) -> Result<Step<HetznerBareMetalHost>> {
        seen.secrets.extend(self.secrets.clone());
        Ok(host::step(&self.host, seen, self.settings, Timestamp::now()))
    }

    async fn commit(&mut self, step: &Step<HetznerBareMetalHost>) -> Result<Version> {
        self.host.clone_from(&step.object);
        // Report the host as gone once the inspection has a result, to end the reconcile.
        if self
            .host
            .status
            .as_ref()
            .is_some_and(|it| it.hardware_details.is_some() || it.failure.is_some())
        {
            return Ok(Version::Gone);
        }
        step.events.iter().for_each(|event| self.progress.tell(&event.message));
        Ok(Version::Current)
    }

    async fn perform(
        &mut self,
        effect: &Effect,
        _: Option<&HetznerBareMetalHost>,
    ) -> Result<Outcome> {
        let (name, data) = match effect {
            Effect::Kubernetes(KubernetesCall::WriteSecret(name, data)) => {
                (name, Some(data.clone()))
            }
            Effect::Kubernetes(KubernetesCall::DeleteSecret(name, _)) => (name, None),
            outside => return self.effects.perform(outside).await,
        };
        self.secrets.insert(name.clone(), data);
        Ok(Ok(Reply::Done))
    }
}

/// Builds a host and a cluster with placeholder credentials. Only [`Effects`] has the real login.
fn objects(server: NonZeroU32) -> Result<(HetznerBareMetalHost, Observed)> {
    let object = |spec| json!({"metadata": {"namespace": "local", "name": "local"}, "spec": spec});
    let infrastructure =
        json!({"apiGroup": names::GROUP, "kind": "HetznerCluster", "name": "local"});
    let secret = HetznerSecretRef::default();
    let mut seen = Observed::default();
    seen.clusters.push(Arc::new(from_value(object(json!({"infrastructureRef": infrastructure})))?));
    seen.hetzner_clusters.push(Arc::new(from_value(object(json!({"hetznerSecretRef": secret})))?));
    let keys = [secret.key.hetzner_robot_user, secret.key.hetzner_robot_password];
    seen.secrets.insert(secret.name, Some(keys.into_iter().map(|key| (key, "unused")).collect()));
    Ok((from_value(object(json!({"serverID": server})))?, seen))
}

/// Cuts off the `kubectl` command that ends some of the core's messages, since there is no host
/// object to run it on.
fn without_command(message: &str) -> &str {
    let before = message.rsplit_once(": kubectl ").and_then(|(text, _)| text.rsplit_once(". "));
    before.map_or(message, |(text, _)| text)
}

struct Progress {
    start: Instant,
    latest: String,
}

impl Progress {
    fn tell(&mut self, doing: &str) {
        if doing != self.latest {
            let seconds = self.start.elapsed().as_secs();
            output::tell(format_args!("[{}:{:02}] {doing}", seconds / 60, seconds % 60));
            doing.clone_into(&mut self.latest);
        }
    }
}
