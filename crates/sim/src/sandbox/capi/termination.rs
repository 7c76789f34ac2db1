//! A stand-in for Kubernetes' namespace controller, which empties a deleted namespace. The API
//! server itself refuses new objects in such a namespace, events included.

use std::pin::pin;

use anyhow::Result;
use futures::StreamExt;
use kube::{
    api::{DeleteParams, ListParams, PostParams},
    runtime::{WatchStreamExt, watcher::watch_object},
};
use tokio::time::sleep;

use super::RETRY;
use crate::sandbox::{Kind, Namespace};

pub(super) async fn await_and_empty(api: &Namespace) {
    let mut changes = pin!(watch_object(api.namespaces(), api.namespace()).default_backoff());
    while let Some(change) = changes.next().await {
        if matches!(change, Ok(Some(it)) if it.metadata.deletion_timestamp.is_some()) {
            break;
        }
    }
    while !sweep(api).await.unwrap_or(false) {
        sleep(RETRY).await;
    }
}

/// Deletes the namespace's objects, finalizes it if none were left, and returns whether it did. The
/// real controller has no fixed order. Deleting Secrets first is the worst case for a provider.
async fn sweep(api: &Namespace) -> Result<bool> {
    let mut is_empty = true;
    for kind in [Kind::Secret].into_iter().chain(Kind::all()) {
        if !api.list(kind).await?.is_empty() {
            api.api(kind)
                .delete_collection(&DeleteParams::default(), &ListParams::default())
                .await?;
            is_empty = false;
        }
    }
    if is_empty && let Some(mut namespace) = api.namespaces().get_opt(api.namespace()).await? {
        namespace.spec = None;
        let (name, params) = (api.namespace(), PostParams::default());
        api.namespaces().replace_subresource("finalize", name, &params, &namespace).await?;
    }
    Ok(is_empty)
}
