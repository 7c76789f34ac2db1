//! Reads the objects and the Secrets that they reference, skipping what cannot be read.

use std::collections::BTreeMap;

use futures::{StreamExt, stream};
use ironherd_api::cloud_machine::{HCloudMachine, HCloudMachineTemplate};
use ironherd_api::cluster::HetznerCluster;
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_api::machine::{HetznerBareMetalMachine, HetznerBareMetalMachineTemplate};
use ironherd_core::Settings;
use ironherd_core::doctor::{Namespace, Needs};
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Secret;
use kube::{Api, ResourceExt};

use super::findings::{Check, Finding, Findings};
use super::problem::Problem;
use crate::kubernetes::{Kind, Kubernetes, ask, decode, has_status};
use crate::name::object_name;

const SECRETS_AT_ONCE: usize = 8;

/// The objects of `scope`, which is every namespace if it is `None`.
struct Inventory<'a> {
    kubernetes: &'a Kubernetes,
    scope: Option<&'a str>,
    findings: &'a Findings,
    namespaces: BTreeMap<String, Namespace>,
}

/// Reads the objects, runs the checks that need nothing else, and returns the other checks' input.
pub(super) async fn take(
    kubernetes: &Kubernetes,
    scope: Option<&str>,
    settings: &Settings,
    findings: &Findings,
) -> Needs {
    use Check::*;
    let mut all = Inventory { kubernetes, scope, findings, namespaces: BTreeMap::new() };
    let of_clusters =
        [RobotLogins, RobotReplies, CloudTokens, CloudReplies, Keys, ServerTypes, CloudImages];
    all.add(&of_clusters, |to, it: HetznerCluster| to.seen.hetzner_clusters.push(it.into())).await;
    all.add(&[Servers, SshPorts], |to, it: HetznerBareMetalHost| to.seen.hosts.push(it.into()))
        .await;
    let (dedicated, cloud) = ([Keys, InstallImages], [Keys, ServerTypes, CloudImages]);
    all.add(&dedicated, |to, it: HetznerBareMetalMachine| to.seen.machines.push(it.into())).await;
    all.add(&dedicated, |to, it: HetznerBareMetalMachineTemplate| to.templates.push(it)).await;
    all.add(&cloud, |to, it: HCloudMachine| to.seen.cloud_machines.push(it.into())).await;
    all.add(&cloud, |to, it: HCloudMachineTemplate| to.cloud_templates.push(it)).await;
    all.read_secrets().await;

    let mut needs = Needs::default();
    all.namespaces.values().for_each(|it| it.add_to(&mut needs, settings, Timestamp::now()));
    for (secret, pair) in &needs.key_pairs {
        findings.note(Keys, secret, pair.as_ref().copied().map_err(Finding::lacking));
    }
    for (object, install) in &needs.installs {
        let finding = match install {
            Ok(()) => Problem::InstallImageUnseen.into(),
            Err(why) => Problem::InstallImageInvalid.because(why),
        };
        findings.note(InstallImages, object, Err(finding));
    }
    needs
}

impl Inventory<'_> {
    /// Lists the objects of one kind. If any cannot be read, `dependent_checks` count as not
    /// checked.
    async fn add<K: Kind>(&mut self, dependent_checks: &[Check], put: impl Fn(&mut Namespace, K)) {
        let Self { kubernetes, scope, findings, .. } = *self;
        let leave_out = |subject: &str, finding: Finding| {
            dependent_checks
                .iter()
                .for_each(|check| findings.note(*check, subject, Err(finding.clone())));
        };
        let unlisted = |error: &anyhow::Error| {
            findings.note(Check::Objects, "", Err(Finding::unanswered(error)));
            leave_out("", Finding::unanswered(error));
        };
        let mut listed = kubernetes.list::<K>(scope).await.inspect_err(unlisted);
        if scope.is_none()
            && listed.as_ref().is_err_and(|it| has_status(it, |it| it.is_forbidden()))
        {
            listed = kubernetes.list::<K>(Some(kubernetes.namespace())).await.inspect_err(unlisted);
        }
        for object in listed.unwrap_or_default() {
            let namespace = object.namespace().unwrap_or_default();
            let subject = format!("{} {namespace}/{}", K::kind(&()), object.name_any());
            let verdict = decode(&object)
                .map(|object| put(self.namespaces.entry(namespace).or_default(), object))
                .map_err(|bad| Problem::ObjectUnreadable.because(bad.error))
                .inspect_err(|_| leave_out(&subject, Problem::ObjectSkipped.into()));
            findings.note(Check::Objects, subject, verdict);
        }
    }

    /// Reads the referenced Secrets. An unreadable one is skipped, and the checks that need it say
    /// so.
    async fn read_secrets(&mut self) {
        let names = self.namespaces.iter().flat_map(|(namespace, objects)| {
            objects.secret_names().into_iter().map(|name| (namespace.clone(), name))
        });
        let read = async |(namespace, name): (String, String)| {
            let api = Api::<Secret>::namespaced(self.kubernetes.client.clone(), &namespace);
            // Validate the name: it comes from a spec, and becomes part of a URL path.
            let secret = match object_name(&name) {
                Ok(name) => ask(api.get_opt(&name)).await.ok(),
                Err(_) => Some(None),
            };
            (namespace, name, secret)
        };
        let all: Vec<_> = stream::iter(names).map(read).buffered(SECRETS_AT_ONCE).collect().await;
        for (namespace, name, secret) in all {
            let Some(secret) = secret else { continue };
            let values = |it: Secret| it.data.into_iter().flatten().map(|(key, it)| (key, it.0));
            let data = secret.map(|secret| values(secret).collect());
            self.namespaces.entry(namespace).or_default().seen.secrets.insert(name, data);
        }
    }
}
