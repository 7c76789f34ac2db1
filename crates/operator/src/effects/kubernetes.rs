//! Effects on the management cluster, beyond saving the object itself.

use std::sync::Arc;

use anyhow::{Result, ensure};
use ironherd_core::SecretData;
use ironherd_core::effect::{Fault, KubernetesCall, Outcome, Reply, Update};
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::Secret;
use kube::ResourceExt;
use kube::api::{DeleteParams, ObjectMeta, PostParams, Preconditions};
use kube::core::Status;

use super::unsupported;
use crate::kubernetes::{Key, Kubernetes, Namespaced, Object, Saved, bounded, refused};
use crate::watch::{Cache, Cached, Caches, data_of};

/// A Secret's type cannot be changed, so a user's Secret of the same name is never overwritten.
const SECRET_TYPE: &str = "infrastructure.cluster.x-k8s.io/ironherd";

pub(super) struct Management {
    pub(super) kubernetes: Kubernetes,
    pub(super) caches: Arc<Caches>,
}

impl Management {
    pub(super) async fn call(&self, call: &KubernetesCall, caller: &impl Object) -> Outcome {
        let beside = |name: &str| Key::of(caller).sibling(name);
        let caches = &self.caches;
        match call {
            KubernetesCall::ReadHost(name) => {
                let host = self.kubernetes.get(&beside(name)).await.map_err(fault)?;
                Ok(Reply::Host(host.map(|host| caches.hosts.refresh(host))))
            }
            KubernetesCall::UpdateHost(update) => self.update(&caches.hosts, update).await,
            KubernetesCall::UpdateMachine(update) => self.update(&caches.owners, update).await,
            KubernetesCall::WriteSecret(name, data) => {
                let key = beside(name);
                self.change_secret(&key, self.write_secret(&key, data, caller)).await
            }
            KubernetesCall::DeleteSecret(name, data) => {
                let key = beside(name);
                self.change_secret(&key, self.delete_secret(&key, data)).await
            }
            _ => Err(unsupported()),
        }
    }

    async fn update<K: Cached + Namespaced>(
        &self,
        cache: &Cache<K>,
        update: &Update<K>,
    ) -> Outcome {
        match self.kubernetes.save(&*update.before, &update.after).await.map_err(fault)? {
            Saved::Stored(object) => {
                cache.refresh(object);
                Ok(Reply::Done)
            }
            Saved::Outdated => Err(Fault::Conflict),
        }
    }

    async fn change_secret(
        &self,
        key: &Key,
        write: impl Future<Output = Result<Option<SecretData>>>,
    ) -> Outcome {
        self.caches.secrets.watch(key.clone()).change(write).await.map_err(fault)?;
        Ok(Reply::Done)
    }

    async fn write_secret(
        &self,
        key: &Key,
        data: &SecretData,
        owner: &impl Object,
    ) -> Result<Option<SecretData>> {
        let values = data.expose().iter();
        let secret = Secret {
            metadata: ObjectMeta {
                name: Some(key.name.clone()),
                owner_references: Some(owner.controller_owner_ref(&()).into_iter().collect()),
                ..ObjectMeta::default()
            },
            type_: Some(SECRET_TYPE.into()),
            data: Some(
                values.map(|(key, value)| (key.clone(), ByteString(value.clone()))).collect(),
            ),
            ..Secret::default()
        };
        let (api, params) = (self.kubernetes.api(&key.namespace), PostParams::default());
        let stored = match bounded(api.replace(&key.name, &params, &secret)).await {
            Err(error) if refused(&error, Status::is_not_found) => {
                bounded(api.create(&params, &secret)).await
            }
            replaced => replaced,
        };
        Ok(Some(data_of(stored?)))
    }

    async fn delete_secret(&self, key: &Key, expected: &SecretData) -> Result<Option<SecretData>> {
        let Some(secret) = self.kubernetes.get::<Secret>(key).await? else { return Ok(None) };
        let unchanged = Preconditions { resource_version: secret.resource_version(), uid: None };
        let name = &key.name;
        ensure!(secret.type_.as_deref() == Some(SECRET_TYPE), "Secret {name:?} is not ironherd's");
        ensure!(data_of(secret) == *expected, "Secret {name:?} has changed");
        let params = DeleteParams::default().preconditions(unchanged);
        bounded(self.kubernetes.api::<Secret>(&key.namespace).delete(name, &params)).await?;
        Ok(None)
    }
}

fn fault(error: anyhow::Error) -> Fault {
    match error.downcast_ref() {
        Some(kube::Error::Api(status)) if status.code < 500 => {
            Fault::Refused(status.message.clone())
        }
        _ => Fault::Unknown(error.to_string()),
    }
}
