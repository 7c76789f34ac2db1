//! The Secrets that the operator makes for itself.

use anyhow::{Result, ensure};
use ironherd_api::names::Finalizer;
use ironherd_core::SecretData;
use ironherd_core::lookup::Key;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use kube::api::{ObjectMeta, Patch, PatchParams, PostParams};
use kube::core::Status;
use serde_json::json;

use super::{Kubernetes, refused, requests};

/// The type of these Secrets. A Secret's type is immutable, so the API server refuses to overwrite
/// a user's Secret of the same name.
const TYPE: &str = "infrastructure.cluster.x-k8s.io/ironherd";

impl Kubernetes {
    /// Creates or replaces one of the operator's own Secrets. `is_new` says which to try first.
    pub(crate) async fn write_secret(
        &self,
        key: &Key,
        data: &SecretData,
        owner: Option<OwnerReference>,
        is_new: bool,
    ) -> Result<()> {
        let values = data.expose().iter();
        let values = values.map(|(key, value)| (key.clone(), ByteString(value.clone())));
        let secret = Secret {
            metadata: ObjectMeta {
                name: Some(key.name.clone()),
                finalizers: owner.is_some().then(|| vec![Finalizer::SECRET.name.into()]),
                owner_references: owner.map(|owner| vec![owner]),
                ..ObjectMeta::default()
            },
            type_: Some(TYPE.into()),
            data: Some(values.collect()),
            ..Secret::default()
        };
        let (api, params) = (self.api(&key.namespace), PostParams::default());
        if is_new {
            match self.limited(&key.namespace, api.create(&params, &secret)).await {
                Err(error) if refused(&error, Status::is_already_exists) => {}
                created => return created.map(drop),
            }
        }
        match self.limited(&key.namespace, api.replace(&key.name, &params, &secret)).await {
            Err(error) if refused(&error, Status::is_not_found) => {
                self.limited(&key.namespace, api.create(&params, &secret)).await.map(drop)
            }
            replaced => replaced.map(drop),
        }
    }

    /// Deletes one of the operator's own Secrets, if its data is still `expected`.
    pub(crate) async fn delete_secret(&self, key: &Key, expected: &SecretData) -> Result<()> {
        let Some(secret) = self.get::<Secret>(key).await? else { return Ok(()) };
        let name = &key.name;
        ensure!(secret.type_.as_deref() == Some(TYPE), "Secret {name:?} is not ironherd's");
        ensure!(data_of(secret.clone()) == *expected, "Secret {name:?} has changed");
        if secret.metadata.deletion_timestamp.is_none() {
            self.delete(&secret).await?;
        }
        // Remove the finalizer after the deletion, or the Secret controller would add it again.
        let ours = json!({"$deleteFromPrimitiveList/finalizers": [Finalizer::SECRET.name]});
        let (patch, params) = (Patch::Strategic(json!({"metadata": ours})), PatchParams::default());
        match self.send::<Secret>(key, requests::<Secret>(key).patch(name, &params, &patch)?).await
        {
            Err(error) if refused(&error, Status::is_not_found) => Ok(()),
            patched => patched.map(drop),
        }
    }
}

pub(crate) fn data_of(secret: Secret) -> SecretData {
    secret.data.into_iter().flatten().map(|(key, value)| (key, value.0)).collect()
}
