//! The client for the management cluster.

use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, Error, Result, anyhow};
use clap::Args;
use ironherd_api::host::HetznerBareMetalHost;
use k8s_openapi::NamespaceResourceScope;
use kube::api::{ApiResource, DynamicObject, ListParams, Patch, PatchParams};
use kube::config::{KubeConfigOptions, Kubeconfig, KubeconfigError};
use kube::core::Status;
use kube::{Api, Client, Config, Resource, ResourceExt};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value;
use tokio::time::timeout;

use crate::name::object_name;
use crate::page::{Page, Tone, plain};

/// The API server itself gives up on a request after a minute.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(70);

pub(crate) const FIELD_MANAGER: &str = "kubectl-herd";

pub(crate) trait Kind:
    Resource<DynamicType = (), Scope = NamespaceResourceScope> + DeserializeOwned
{
}

impl<K> Kind for K where
    K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + DeserializeOwned
{
}

#[derive(Args)]
pub(crate) struct Target {
    /// The kubeconfig file to use instead of $KUBECONFIG or ~/.kube/config
    #[arg(long, global = true, value_name = "FILE", help_heading = "Global options")]
    kubeconfig: Option<PathBuf>,
    /// The kubeconfig context to use instead of the current one
    #[arg(long, global = true, value_name = "NAME", help_heading = "Global options")]
    context: Option<String>,
    /// The namespace to use instead of the context's default
    #[arg(short, long, global = true, value_name = "NAME", help_heading = "Global options")]
    #[arg(value_parser = object_name)]
    namespace: Option<String>,
}

impl Target {
    pub(crate) async fn connect(self) -> Result<Kubernetes> {
        let config = self.config().await.map_err(|error| match error {
            // The parser's error quotes the file, which holds credentials.
            KubeconfigError::Parse(_) => anyhow!("the kubeconfig is not valid"),
            other => anyhow!("cannot use the kubeconfig: {other}"),
        })?;
        let client = Client::try_from(config).map_err(explain)?;
        Ok(Kubernetes { client, chosen_namespace: self.namespace })
    }

    async fn config(&self) -> Result<Config, KubeconfigError> {
        let file = match (&self.kubeconfig, &self.context) {
            (Some(path), _) => Kubeconfig::read_from(path)?,
            (None, Some(_)) => Kubeconfig::read()?,
            (None, None) => match Kubeconfig::read() {
                Err(missing @ (KubeconfigError::ReadConfig(..) | KubeconfigError::FindPath)) => {
                    return Config::incluster().or(Err(missing));
                }
                file => file?,
            },
        };
        let options = KubeConfigOptions { context: self.context.clone(), ..Default::default() };
        Config::from_custom_kubeconfig(file, &options).await
    }
}

pub(crate) struct Kubernetes {
    pub(crate) client: Client,
    /// The value of `--namespace`.
    pub(crate) chosen_namespace: Option<String>,
}

impl Kubernetes {
    pub(crate) fn namespace(&self) -> &str {
        self.chosen_namespace.as_deref().unwrap_or(self.client.default_namespace())
    }

    /// An untyped API for `K`, so that one undecodable object does not fail a whole list. `None`
    /// means all namespaces.
    pub(crate) fn raw<K: Kind>(&self, namespace: Option<&str>) -> Api<DynamicObject> {
        let (client, resource) = (self.client.clone(), ApiResource::erase::<K>(&()));
        match namespace {
            Some(namespace) => Api::namespaced_with(client, namespace, &resource),
            None => Api::all_with(client, &resource),
        }
    }

    pub(crate) async fn list<K: Kind>(
        &self,
        namespace: Option<&str>,
    ) -> Result<Vec<DynamicObject>> {
        self.list_with::<K>(namespace, &ListParams::default()).await
    }

    pub(crate) async fn list_with<K: Kind>(
        &self,
        namespace: Option<&str>,
        params: &ListParams,
    ) -> Result<Vec<DynamicObject>> {
        let list = ask(self.raw::<K>(namespace).list(params)).await;
        let (kind, version) = (K::kind(&()), K::api_version(&()));
        match list {
            Ok(list) => Ok(list.items),
            Err(error) if has_status(&error, Status::is_not_found) => {
                Err(anyhow!("the cluster does not serve the kind {kind} of {version}"))
            }
            Err(error) => Err(error.context(format!("cannot list the kind {kind}"))),
        }
    }

    pub(crate) async fn get<K: Kind>(&self, name: &str) -> Result<K> {
        let what = format!("cannot read {} {}/{name}", K::kind(&()), self.namespace());
        let object = ask(self.raw::<K>(Some(self.namespace())).get(name)).await;
        object.and_then(|it| decode(&it).map_err(|bad| anyhow!(bad.error))).context(what)
    }

    pub(crate) async fn patch_host(&self, name: &str, patch: Value) -> Result<()> {
        let api = self.raw::<HetznerBareMetalHost>(Some(self.namespace()));
        let params =
            PatchParams { field_manager: Some(FIELD_MANAGER.into()), ..Default::default() };
        let patched = ask(api.patch(name, &params, &Patch::Merge(patch))).await;
        patched.map(drop).with_context(|| format!("cannot change host {}/{name}", self.namespace()))
    }
}

/// Awaits a request with a timeout, and makes its error readable.
pub(crate) async fn ask<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T> {
    let answer = timeout(REQUEST_TIMEOUT, request).await;
    answer.map_err(|_| anyhow!("the API server does not answer"))?.map_err(explain)
}

#[derive(Debug, thiserror::Error)]
#[error("{}", .0.message)]
struct Refusal(Box<Status>);

pub(crate) fn has_status(error: &Error, test: impl FnOnce(&Status) -> bool) -> bool {
    error.downcast_ref().is_some_and(|Refusal(status)| test(status))
}

/// Makes a kube error readable. Only the root cause is kept, since kube's errors repeat their
/// causes.
pub(crate) fn explain(error: kube::Error) -> Error {
    match error {
        kube::Error::Api(status) => Refusal(status).into(),
        other => anyhow!("cannot reach the API server: {}", Error::new(other).root_cause()),
    }
}

/// An object that cannot be decoded into ironherd's types.
#[derive(Clone, Debug, Serialize)]
pub(crate) struct Unreadable {
    pub(crate) kind: String,
    pub(crate) namespace: String,
    pub(crate) name: String,
    pub(crate) error: String,
}

impl Unreadable {
    pub(crate) fn render(&self, page: &mut Page) {
        let Self { kind, namespace, name, error } = self;
        page.paragraph();
        page.line(Tone::Bad.on(format_args!("{kind} {namespace}/{name} cannot be read")));
        page.line(plain(format_args!("  {error}")));
    }
}

pub(crate) fn decode<K: Kind>(object: &DynamicObject) -> Result<K, Unreadable> {
    let json = serde_json::to_value(object).map_err(|error| error.to_string());
    let decoded =
        json.and_then(|it| serde_path_to_error::deserialize(it).map_err(|error| error.to_string()));
    decoded.map_err(|error| Unreadable {
        kind: K::kind(&()).into(),
        namespace: object.namespace().unwrap_or_default(),
        name: object.name_any(),
        error,
    })
}

/// The objects that can be read. The others are added to `unreadable`.
pub(crate) fn decode_all<'a, K: Kind>(
    objects: impl IntoIterator<Item = &'a DynamicObject>,
    unreadable: &mut Vec<Unreadable>,
) -> Vec<K> {
    let decoded = objects.into_iter().map(decode);
    decoded.filter_map(|object| object.map_err(|bad| unreadable.push(bad)).ok()).collect()
}
