//! Steps the core's host through its inspection, in a management cluster that exists in memory.
//!
//! So the choice of resets, the deadlines and the proof of the host key are the operator's own.

use std::num::NonZeroU32;
use std::sync::Arc;
use std::time::Instant;

use anyhow::{Result, bail};
use ironherd_api::conditions::{READY, reason};
use ironherd_api::hardware::HardwareDetails;
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_api::names::{self, annotation};
use ironherd_api::secret_ref::HetznerSecretRef;
use ironherd_core::effect::{Effect, KubernetesCall, Reply};
use ironherd_core::{Next, Observed, Settings, host};
use jiff::Timestamp;
use kube::ResourceExt;
use serde_json::{from_value, json};
use tokio::time::sleep;

use super::effects::Effects;
use crate::output;

/// `vouched_for` says that the user has been warned of a name like a node's.
pub(super) async fn inspect(
    server: NonZeroU32,
    vouched_for: bool,
    settings: &Settings,
    effects: &mut Effects,
) -> Result<HardwareDetails> {
    let (mut host, mut seen) = scene(server)?;
    if vouched_for {
        host.annotations_mut().insert(annotation::INSPECT.into(), String::new());
    }
    let mut progress = Progress { start: Instant::now(), latest: String::new() };
    loop {
        let step = host::step(&host, &seen, settings, Timestamp::now());
        host = step.object;
        let status = host.status.clone().unwrap_or_default();
        if let Some(hardware) = status.hardware_details {
            return Ok(hardware);
        } else if let Some(failure) = status.failure {
            bail!("{}", without_command(&failure.message));
        }
        let ready = status.conditions.iter().find(|condition| condition.type_ == READY);
        let doing = ready.map_or("", |ready| without_command(&ready.message));
        step.events.iter().for_each(|event| progress.tell(&event.message));
        match step.next {
            Next::Perform(effect) => perform(*effect, &mut seen, effects).await?,
            Next::ReadSecret(name) => _ = seen.secrets.insert(name, None),
            Next::Again => seen.outcomes.clear(),
            Next::WakeAt(time)
                if ready.is_none_or(|it| it.reason != reason::HOST_KEY_UNREADABLE) =>
            {
                progress.tell(doing);
                seen.outcomes.clear();
                sleep(time.duration_since(Timestamp::now()).try_into().unwrap_or_default()).await;
            }
            _ => bail!("{doing}"),
        }
    }
}

async fn perform(effect: Effect, seen: &mut Observed, effects: &mut Effects) -> Result<()> {
    let mut store = |name: &String, data| {
        seen.secrets.insert(name.clone(), data);
        Ok(Reply::Done)
    };
    let outcome = match &effect {
        Effect::Kubernetes(KubernetesCall::WriteSecret(name, data)) => {
            store(name, Some(data.clone()))
        }
        Effect::Kubernetes(KubernetesCall::DeleteSecret(name, _)) => store(name, None),
        outside => effects.perform(outside).await?,
    };
    seen.outcomes.push((effect, outcome));
    Ok(())
}

/// A new host, and a cluster to reach it through. The real login stays with [`Effects`].
fn scene(server: NonZeroU32) -> Result<(HetznerBareMetalHost, Observed)> {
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

/// The core ends a message with the command that has a host try again, and here is no host.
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
