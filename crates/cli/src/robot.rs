//! Finds Robot credentials and builds the client. No flag takes them, since `ps` would show it.

use std::env::{self, VarError};

use anyhow::{Context, Error, Result, anyhow, bail};
use clap::Args;
use hetzner_robot::server::Server;
use hetzner_robot::{Builder, Client, Credentials, Robot};
use ironherd_api::cluster::HetznerCluster;
use ironherd_api::names::label;
use ironherd_api::secret_ref::HetznerSecretRef;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;

use crate::kubernetes::{Kubernetes, decode_all};
use crate::output;

const USER: &str = "HETZNER_ROBOT_USER";
const PASSWORD: &str = "HETZNER_ROBOT_PASSWORD";

#[derive(Args)]
pub(crate) struct Endpoint {
    /// The URL of the Robot webservice
    #[arg(long, value_name = "URL", default_value = "https://robot-ws.your-server.de")]
    robot_url: String,
}

impl Endpoint {
    pub(crate) fn client(&self, login: Credentials) -> Result<Client> {
        Ok(self.robot(Robot::builder())?.client(login))
    }

    pub(crate) fn robot(&self, settings: Builder) -> Result<Robot> {
        settings.base_url(&self.robot_url).build().context("--robot-url")
    }
}

/// Rewords a rejected login. The client's own message promises a retry, which this CLI never makes.
pub(crate) fn explain(error: hetzner_robot::Error) -> Error {
    match error {
        hetzner_robot::Error::Unauthorized { .. } => anyhow!(
            "Robot rejects the login, which must belong to a webservice user. Three failed logins \
             block this IP address for ten minutes, including an operator that shares it"
        ),
        other => other.into(),
    }
}

/// Whether the server's name in Robot has the prefix `bm-`, which provisioning gives it.
pub(crate) fn is_named_like_a_node(server: &Server) -> bool {
    server.name.starts_with("bm-")
}

pub(crate) fn require_login_from_environment() -> Result<Credentials> {
    login_from_environment()?.with_context(|| format!("set {USER} and {PASSWORD}"))
}

pub(crate) fn login_from_environment() -> Result<Option<Credentials>> {
    let read = |name| match env::var(name) {
        // `VarError`'s own message would print the value.
        Err(VarError::NotUnicode(_)) => Err(anyhow!("{name} is not UTF-8")),
        value => Ok(value.ok().filter(|value| !value.is_empty())),
    };
    match (read(USER)?, read(PASSWORD)?) {
        (None, None) => Ok(None),
        (Some(user), Some(password)) => {
            login(&user, &password).map(Some).with_context(|| format!("{USER} and {PASSWORD}"))
        }
        _ => bail!("set both {USER} and {PASSWORD}, or neither"),
    }
}

/// Returns the Robot login of the named cluster, or else the one in the environment, or else the
/// one that the namespace's clusters share.
pub(crate) async fn find_login(
    kubernetes: &Kubernetes,
    cluster: Option<&str>,
) -> Result<Credentials> {
    if cluster.is_none()
        && let Some(login) = login_from_environment()?
    {
        return Ok(login);
    }
    let HetznerSecretRef { name, key, .. } = secret_of(kubernetes, cluster).await?;
    let data = kubernetes.get::<Secret>(&name).await?.data.unwrap_or_default();
    let text = |key: &str| {
        let value = data.get(key).and_then(|value| str::from_utf8(&value.0).ok());
        value.with_context(|| format!("Secret {name:?} has no text for key {key:?}"))
    };
    login(text(&key.hetzner_robot_user)?, text(&key.hetzner_robot_password)?)
        .with_context(|| format!("Secret {name:?}"))
}

async fn secret_of(kubernetes: &Kubernetes, wanted: Option<&str>) -> Result<HetznerSecretRef> {
    let (namespace, mut unreadable) = (kubernetes.namespace(), Vec::new());
    let objects = kubernetes.list::<HetznerCluster>(Some(namespace)).await?;
    let mut clusters: Vec<HetznerCluster> = decode_all(&objects, &mut unreadable);
    for bad in unreadable {
        output::warn(format_args!("HetznerCluster {} cannot be read: {}", bad.name, bad.error));
    }
    if let Some(wanted) = wanted {
        clusters.retain(|cluster| {
            let owner = cluster.labels().get(label::CLUSTER_NAME);
            cluster.name_any() == wanted || owner.is_some_and(|name| name == wanted)
        });
    }
    let mut secrets = clusters.iter().map(|cluster| &cluster.spec.hetzner_secret_ref);
    match (secrets.next(), wanted) {
        (Some(first), _) if secrets.all(|other| other == first) => Ok(first.clone()),
        (Some(_), _) => {
            let names: Vec<_> = clusters.iter().map(ResourceExt::name_any).collect();
            bail!("the clusters have different Secrets; give --cluster one of {}", names.join(", "))
        }
        (None, Some(wanted)) => bail!("namespace {namespace} has no HetznerCluster for {wanted}"),
        (None, None) => {
            bail!("namespace {namespace} has no HetznerCluster; set {USER} and {PASSWORD}")
        }
    }
}

/// Builds credentials without a byte order mark or trailing line breaks, as the operator does.
/// Spaces in the password are kept.
fn login(user: &str, password: &str) -> Result<Credentials> {
    let [user, password] = [user, password]
        .map(|text| text.trim_start_matches('\u{feff}').trim_end_matches(['\r', '\n']));
    Ok(Credentials::new(user.trim(), password)?)
}
