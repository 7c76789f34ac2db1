//! Effects on the management cluster, beyond saving the object itself.

use std::sync::Arc;

use anyhow::Result;
use ironherd_api::host::HetznerBareMetalHost;
use ironherd_api::ipam::{AddressClaim, AddressClaimSpec};
use ironherd_core::SecretData;
use ironherd_core::effect::{Allocation, Fault, KubernetesCall, Outcome, Reply, Update};
use ironherd_core::lookup::Key;
use kube::ResourceExt;
use kube::core::Status;

use crate::kubernetes::{Kubernetes, Namespaced, Saved, is_outdated, refused};
use crate::watch::{Cached, Caches};

pub(super) struct Management {
    pub(super) kubernetes: Kubernetes,
    pub(super) caches: Arc<Caches>,
}

impl Management {
    pub(super) async fn call(&self, call: &KubernetesCall, caller: &impl Namespaced) -> Outcome {
        let beside = |name: &str| Key::of(caller).sibling(name);
        match call {
            KubernetesCall::ReadHost(name) => {
                let host = self.kubernetes.get(&beside(name)).await.map_err(fault)?;
                Ok(Reply::Host(host.map(|host| self.caches.hosts.refresh(host))))
            }
            KubernetesCall::UpdateHost(update) => self.update(update).await,
            KubernetesCall::UpdateCluster(update) => self.update(update).await,
            KubernetesCall::UpdateMachine(update) => self.update(update).await,
            KubernetesCall::UpdateSecret(update) => {
                let saved = self.kubernetes.save(&*update.before, &update.after).await;
                // Refetch the Secret, so that the next step sees this write or a conflicting one.
                self.caches.secrets.watch(Key::of(&*update.before)).reload().await;
                match saved.map_err(fault)? {
                    Saved::Stored(_) => Ok(Reply::Done),
                    Saved::Outdated => Err(Fault::Conflict),
                }
            }
            KubernetesCall::WriteSecret(name, data) | KubernetesCall::KeepSecret(name, data) => {
                let is_owned = matches!(call, KubernetesCall::WriteSecret(..));
                let (key, owner) =
                    (beside(name), caller.controller_owner_ref(&()).filter(|_| is_owned));
                let is_new = self.caches.secrets.watch(key.clone()).is_missing().await;
                let write = self.kubernetes.write_secret(&key, data, owner, is_new);
                self.change_secret(&key, write, Some(data.clone())).await
            }
            KubernetesCall::DeleteSecret(name, data) => {
                let key = beside(name);
                self.change_secret(&key, self.kubernetes.delete_secret(&key, data), None).await
            }
            KubernetesCall::DeleteSelf => match self.kubernetes.delete(caller).await {
                Err(error) if refused(&error, is_outdated) => Err(Fault::Conflict),
                deleted => deleted.map(|()| Reply::Done).map_err(fault),
            },
            KubernetesCall::ReadAddressClaim(name) => {
                self.allocation(&beside(name)).await.map(Reply::Allocation).map_err(fault)
            }
            KubernetesCall::CreateAddressClaim(claim) => {
                match self.kubernetes.create(&**claim).await {
                    Err(error) if refused(&error, Status::is_already_exists) => Ok(Reply::Done),
                    created => created.map(|()| Reply::Done).map_err(fault),
                }
            }
            KubernetesCall::DeleteAddressClaim(name) => {
                // Without a resource version, any version is deleted.
                let mut claim = AddressClaim::new(name, AddressClaimSpec::default());
                claim.metadata.namespace = caller.namespace();
                match self.kubernetes.delete(&claim).await {
                    Err(error) if refused(&error, Status::is_not_found) => Ok(Reply::Done),
                    deleted => deleted.map(|()| Reply::Done).map_err(fault),
                }
            }
        }
    }

    async fn allocation(&self, key: &Key) -> Result<Option<Box<Allocation>>> {
        let Some(claim) = self.kubernetes.get::<AddressClaim>(key).await? else { return Ok(None) };
        let named = claim.status.as_ref().map(|status| status.address_ref.name.as_str());
        let name = named.filter(|name| !name.is_empty()).unwrap_or(&key.name);
        let address = self.kubernetes.get(&key.sibling(name)).await?;
        Ok(Some(Box::new(Allocation::new(claim, address))))
    }

    /// Fails unless the API server still has the host at this version.
    pub(super) async fn confirm(&self, host: &HetznerBareMetalHost) -> Result<(), Fault> {
        let stored = self.kubernetes.get(&Key::of(host)).await;
        let stored = stored.map_err(|error| Fault::Unavailable(error.to_string()))?;
        let stored = self.caches.hosts.refresh(stored.ok_or(Fault::Conflict)?);
        (stored.resource_version() == host.resource_version()).then_some(()).ok_or(Fault::Conflict)
    }

    async fn update<K: Cached + Namespaced>(&self, update: &Update<K>) -> Outcome {
        match self.kubernetes.save(&*update.before, &update.after).await.map_err(fault)? {
            Saved::Stored(object) => {
                K::cache(&self.caches).refresh(object);
                Ok(Reply::Done)
            }
            Saved::Outdated => Err(Fault::Conflict),
        }
    }

    async fn change_secret(
        &self,
        key: &Key,
        write: impl Future<Output = Result<()>>,
        result: Option<SecretData>,
    ) -> Outcome {
        let write = async { write.await.map(|()| result) };
        self.caches.secrets.watch(key.clone()).change(write).await.map_err(fault)?;
        Ok(Reply::Done)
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
