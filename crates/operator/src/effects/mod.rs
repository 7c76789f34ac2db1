//! Performs the effects that the core asks for. All decisions are made in the core.

mod cloud;
mod kubernetes;
mod registry;
mod robot;
mod ssh;
mod workload;

use std::fmt::Debug;
use std::sync::Arc;

use anyhow::{Context, Result};
use hetzner_robot::limits::{Quota, Usage};
use ironherd_api::Redacted;
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_core::effect::{Effect, Fault, Outcome, RobotCall};
use ironherd_effects::ssh::generate_key;
use jiff::Timestamp;
use kube::ResourceExt;
use tracing::debug;

use self::cloud::Projects;
use self::kubernetes::Management;
use self::robot::{Accounts, Ledger};
use self::ssh::Commands;
pub(crate) use self::workload::Connection;
use self::workload::Workloads;
use crate::flags::Flags;
use crate::kubernetes::{Kubernetes, Namespaced};
use crate::leader::Fence;
use crate::watch::Caches;

pub(crate) struct Effects {
    pub(crate) ledger: Arc<Ledger>,
    robot: Accounts,
    cloud: Projects,
    ssh: Commands,
    registry_credentials: Redacted<String>,
    management: Management,
    workloads: Workloads,
}

impl Effects {
    pub(crate) fn new(
        flags: &Flags,
        kubernetes: Kubernetes,
        caches: Arc<Caches>,
        fence: &Fence,
    ) -> Result<Self> {
        // The clients check the fence themselves, because a request can be sent from a background
        // task that the reconcile's `Fence::guard` does not cover.
        let (permit, cloud_permit) = (fence.clone(), fence.clone());
        let robot = flags.robot().permit_writes(move || permit.is_open());
        let robot = robot.build().context("--robot-url")?;
        let home = flags.home_namespace().unwrap_or(kubernetes.client.default_namespace());
        let commands = flags.image_url_command_dir.clone();
        let registry_credentials = std::env::var("OCI_REGISTRY_AUTH_TOKEN").unwrap_or_default();
        let registry_credentials = Redacted::new(registry_credentials.trim().to_owned());
        Ok(Self {
            ledger: Ledger::new(robot.clone(), kubernetes.clone(), home, fence.clone()),
            robot: Accounts::new(robot, flags.outage_pause()).caching_vswitches(&flags.settings()),
            cloud: Projects::new(&flags.hcloud_url, &flags.settings())
                .context("--hcloud-url")?
                .permit_changes(move || cloud_permit.is_open()),
            ssh: Commands::new(
                ssh::client(flags)?.with_image_commands(commands, registry_credentials.clone()),
            ),
            registry_credentials,
            management: Management { kubernetes, caches },
            workloads: Workloads::new(),
        })
    }

    pub(crate) fn robot_usage(&self) -> Vec<(Quota, Usage)> {
        self.robot.usage()
    }

    pub(crate) async fn perform(
        &self,
        effect: &Effect,
        premise: Option<&HetznerBareMetalHost>,
        on_behalf_of: &impl Namespaced,
    ) -> Outcome {
        if let Some(host) = premise {
            self.management.confirm(host).await?;
        }
        let outcome = match effect {
            Effect::Robot(login, call) => self.robot.call(login, call, Timestamp::now()).await,
            Effect::WithdrawKey(withdrawal) => self.robot.withdraw(withdrawal).await,
            Effect::Cloud(token, call) => self.cloud.call(token, call).await,
            Effect::Ssh(call) if effect.only_reads() => {
                self.ssh.read(on_behalf_of.namespace().unwrap_or_default(), call).await
            }
            Effect::Ssh(call) => self.ssh.send(call).await,
            Effect::Kubernetes(call) => self.management.call(call, on_behalf_of).await,
            Effect::Workload(kubeconfig, call) => self.workloads.call(kubeconfig, call).await,
            Effect::ResolveImage(url) => registry::resolve(url, &self.registry_credentials).await,
            Effect::GenerateKey => generate_key(),
        };
        if matches!(outcome, Err(Fault::Unauthorized(_)))
            || matches!(effect, Effect::Robot(_, RobotCall::Reset(..)))
        {
            self.ledger.catch_up().await;
        }
        let fault = outcome.as_ref().err().map(Fault::to_string);
        debug!(effect = name(effect), fault, "performed");
        outcome
    }
}

/// The name of an effect's variant, for logs and metrics. Its fields are left out, because they can
/// hold a user's script with secrets in it.
pub(crate) fn name(effect: &Effect) -> String {
    match effect {
        Effect::Robot(_, call) => variant(call),
        Effect::Cloud(_, call) => variant(call),
        Effect::Ssh(call) => variant(call),
        Effect::Kubernetes(call) => variant(call),
        Effect::Workload(_, call) => variant(call),
        Effect::WithdrawKey(_) | Effect::ResolveImage(_) | Effect::GenerateKey => variant(effect),
    }
}

fn variant(value: &impl Debug) -> String {
    format!("{value:?}").chars().take_while(char::is_ascii_alphabetic).collect()
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use axum::body::Body;
    use axum::response::Response;
    use clap::Parser;
    use serde_json::{Value, json};

    use super::*;

    fn host(version: &str) -> Value {
        let metadata = json!({"namespace": "default", "name": "a", "resourceVersion": version});
        json!({"metadata": metadata, "spec": {"serverID": 1}})
    }

    #[tokio::test]
    async fn nothing_is_done_on_a_premise_that_has_changed() {
        let api = tower::service_fn(async |_| {
            Ok::<_, Infallible>(Response::new(Body::from(host("2").to_string())))
        });
        let kubernetes = Kubernetes::new(kube::Client::new(api, "default"));
        let nowhere = ["--robot-url=http://127.0.0.1:1", "--hcloud-url=http://127.0.0.1:1"];
        let flags = Flags::parse_from(["ironherd"].into_iter().chain(nowhere));
        let caches = Caches::start(&kubernetes, None);
        let effects = Effects::new(&flags, kubernetes, caches, &Fence::default()).unwrap();

        for (version, fault) in [("1", Some(Fault::Conflict)), ("2", None)] {
            let seen: HetznerBareMetalHost = serde_json::from_value(host(version)).unwrap();
            let outcome = effects.perform(&Effect::GenerateKey, Some(&seen), &seen).await;
            assert_eq!(outcome.err(), fault);
        }
    }
}
