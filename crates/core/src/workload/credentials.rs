//! The Secrets in `kube-system` that the cloud controller manager and the CSI driver read.

use std::collections::{BTreeMap, BTreeSet};

use ironherd_api::cluster::Endpoint;

use super::{ClusterDraft, Workload};
use crate::prelude::*;
use crate::rules::cluster_spec;
use crate::rules::secrets::{self, Secret};

/// The Secret that Hetzner's own charts read. It has each credential under their key as well.
const HCLOUD: &str = "hcloud";

/// One key of a Secret in the workload cluster.
struct Entry<'a> {
    key: &'a str,
    /// Its second key in [`HCLOUD`].
    alias: Option<&'static str>,
    /// With `None`, any value will do. An empty one is written, so that Pods using the key start.
    value: Option<String>,
}

pub(super) fn copy_names(cluster: &HetznerCluster) -> BTreeSet<String> {
    [cluster.spec.hetzner_secret_ref.name.clone(), HCLOUD.into()].into()
}

/// Copies the usable credentials, then returns `NotReady` if any are not.
pub(super) fn copy(draft: &ClusterDraft<'_>, workload: &Workload<'_>) -> Flow {
    let (mut entries, flaw) = credentials(draft)?;
    entries.extend(cluster_entries(draft.before, workload.owner)?);
    let mut attempts = Attempts::default();
    for name in copy_names(draft.before) {
        if let Some(change) = change(&name, workload.view.secrets.get(&name), &entries) {
            attempts.make(write(draft, workload, change))?;
        }
    }
    attempts.end()?;
    flaw.map_or(Ok(()), |flaw| Err(flaw.into()))
}

fn write(draft: &ClusterDraft<'_>, workload: &Workload<'_>, change: SecretChange) -> Flow {
    let name = change.name.clone();
    workload.write(draft, WorkloadCall::WriteSecret(change))?.map_err(|fault| match fault {
        Fault::Conflict => draft.poll(reason::SAVING, "The Secret has changed.").into(),
        fault => {
            let message = format!("Secret {name:?} cannot be written in kube-system: {fault}.");
            draft.retry(reason::KUBERNETES_ERROR, message).into()
        }
    })
}

/// The entries for the token and the Robot login, and any error. A cluster may have only one.
fn credentials<'a>(draft: &ClusterDraft<'a>) -> Flow<(Vec<Entry<'a>>, Option<NotReady>)> {
    let reference = &draft.before.spec.hetzner_secret_ref;
    let source = Secret::read(draft, &reference.name)?;
    let token_key = secrets::cloud_token_key(reference);
    let (user_key, password_key) =
        (&*reference.key.hetzner_robot_user, &*reference.key.hetzner_robot_password);
    let has = |key| source.bytes(key).is_ok();

    let (mut token, mut login) = (Ok(None), Ok(None));
    if has(token_key) {
        token = catch(secrets::cloud_token(draft, reference))?.map(Some);
    }
    // Copy the login only as a pair: a mismatched one fails, and Robot then blocks the address.
    if has(user_key) || has(password_key) {
        login = catch(secrets::robot_login(draft, reference))?.map(Some);
    }
    let flaw = token.as_ref().err().or(login.as_ref().err()).cloned();
    let (token, login) = (token.unwrap_or_default(), login.unwrap_or_default());
    if token.is_none() && login.is_none() {
        let message = format!(
            "Secret {:?} has neither a token in key {token_key:?} nor a Robot login in keys \
             {user_key:?} and {password_key:?}.",
            reference.name
        );
        return Err(flaw.unwrap_or(NotReady::new(reason::SECRET_KEY_MISSING, message)).into());
    }

    let entry = |key, alias, value| Entry { key, alias: Some(alias), value };
    let (user, password) =
        login.map(|login| (login.user.expose().clone(), login.password.expose().clone())).unzip();
    let mut entries =
        vec![entry(user_key, "robot-user", user), entry(password_key, "robot-password", password)];
    entries.extend(token.map(|token| entry(token_key, "token", Some(token.expose().clone()))));
    Ok((entries, flaw))
}

/// The entries for the private network's ID and the API server's address.
fn cluster_entries(cluster: &HetznerCluster, owner: &Cluster) -> Flow<Vec<Entry<'static>>> {
    let mut values = Vec::new();
    if cluster_spec::network(cluster).is_some() {
        // Wait for the ID: without it, the cloud controller gives the Nodes no private addresses.
        let Some(network) = &cluster.status().network_status else {
            return not_ready(reason::CREATING, "The private network's ID is not known yet.");
        };
        values.push(("network", network.id.to_string()));
    }
    let endpoints = cluster.spec.control_plane_endpoint.iter();
    let mut endpoints = endpoints.chain([&owner.spec.control_plane_endpoint]);
    if let Some((host, port)) = endpoints.find_map(host_and_port) {
        values.extend([("apiserver-host", host.into()), ("apiserver-port", port.to_string())]);
    }
    let entry = |(key, value)| Entry { key, alias: None, value: Some(value) };
    Ok(values.into_iter().map(entry).collect())
}

fn host_and_port(endpoint: &Endpoint) -> Option<(&str, i32)> {
    non_blank(&endpoint.host).zip(endpoint.port.filter(|port| *port > 0))
}

/// The write that brings a Secret in the workload cluster up to date, if it needs one.
fn change(name: &str, stored: Option<&WorkloadSecret>, all: &[Entry<'_>]) -> Option<SecretChange> {
    // One value for each key, or two entries with the same key would undo each other for ever.
    let mut wanted = BTreeMap::new();
    for entry in all {
        let keys = entry.alias.filter(|_| name == HCLOUD).into_iter().chain([entry.key]);
        wanted.extend(keys.filter(|key| !key.is_empty()).map(|key| (key, entry.value.as_deref())));
    }
    let is_missing = |(key, value): &(&str, Option<&str>)| {
        let present = stored.and_then(|stored| stored.data.expose().get(*key));
        present.is_none_or(|present| value.is_some_and(|value| value.as_bytes() != present))
    };
    let mut missing = wanted.into_iter().filter(is_missing).peekable();
    missing.peek()?;
    Some(SecretChange {
        name: name.into(),
        version: stored.map(|stored| stored.version.clone()),
        data: missing.map(|(key, value)| (key, value.unwrap_or_default())).collect(),
    })
}
