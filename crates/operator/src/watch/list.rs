//! Listing a kind, page after page and one object at a time.

use std::marker::PhantomData;
use std::time::Duration;

use anyhow::{Context, Result};
use kube::Resource;
use kube::api::{ListParams, WatchParams};
use kube::core::{DeserializeGuard, ListMeta, Request};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use crate::json::{Objects, Wire, decode};

const PAGE_SIZE: u32 = 500;
/// The API server itself gives a page up after a minute.
const LONGEST_SILENCE: Duration = Duration::from_secs(65);

pub(crate) trait Listed:
    Resource<DynamicType = ()> + DeserializeOwned + Send + 'static
{
}

impl<K: Resource<DynamicType = ()> + DeserializeOwned + Send + 'static> Listed for K {}

/// Some objects of one kind in one cluster.
pub(crate) struct Selection<K> {
    wire: Wire,
    request: Request,
    fields: Option<String>,
    kind: PhantomData<fn() -> K>,
}

impl<K> Clone for Selection<K> {
    fn clone(&self) -> Self {
        let Self { wire, request, fields, kind } = self;
        Self { wire: wire.clone(), request: request.clone(), fields: fields.clone(), kind: *kind }
    }
}

impl<K: Listed> Selection<K> {
    /// Those of one namespace, or all.
    pub(crate) fn new(wire: Wire, namespace: Option<&str>) -> Self {
        let request = Request::new(K::url_path(&(), namespace));
        Self { wire, request, fields: None, kind: PhantomData }
    }

    /// Only those whose `field` has this value.
    pub(crate) fn with(self, field: &str, value: &str) -> Self {
        let value = value.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        Self { fields: Some(format!("{field}={value}")), ..self }
    }

    /// The objects as they are now, past any cache.
    pub(crate) fn list(&self) -> List<K> {
        List { selection: self.clone(), page: None, next_page: None, version: None }
    }

    async fn page(&self, continue_token: Option<String>) -> Result<Objects> {
        let (field_selector, limit) = (self.fields.clone(), Some(PAGE_SIZE));
        let params = ListParams { field_selector, limit, continue_token, ..ListParams::default() };
        let build = if K::metadata_api() { Request::list_metadata } else { Request::list };
        self.wire.items(build(&self.request, &params)?).await
    }

    /// The events after `version`, for so many seconds.
    pub(super) async fn watch(&self, version: &str, seconds: u32) -> Result<Objects> {
        let (field_selector, timeout) = (self.fields.clone(), Some(seconds));
        let params = WatchParams { field_selector, timeout, ..WatchParams::default() };
        let build = if K::metadata_api() { Request::watch_metadata } else { Request::watch };
        self.wire.events(build(&self.request, &params, version)?).await
    }
}

/// A list that is under way.
pub(crate) struct List<K> {
    selection: Selection<K>,
    page: Option<Objects>,
    next_page: Option<String>,
    version: Option<String>,
}

impl<K: Listed> List<K> {
    /// Must not be called again after `None`.
    pub(crate) async fn next(&mut self) -> Result<Option<DeserializeGuard<K>>> {
        timeout(LONGEST_SILENCE, self.advance()).await.context("the API server does not answer")?
    }

    /// Where a watch goes on from, once the list has ended.
    pub(super) fn version(&self) -> Result<String> {
        self.version.clone().context("the list has no resourceVersion")
    }

    async fn advance(&mut self) -> Result<Option<DeserializeGuard<K>>> {
        #[derive(Deserialize)]
        struct Envelope {
            metadata: ListMeta,
        }
        loop {
            let page = match &mut self.page {
                Some(page) => page,
                none => none.insert(self.selection.page(self.next_page.take()).await?),
            };
            if let Some(text) = page.next().await? {
                return Ok(Some(decode(&text)?));
            }
            let Envelope { metadata } = page.envelope()?;
            self.version = metadata.resource_version.filter(|version| !version.is_empty());
            self.next_page = metadata.continue_.filter(|token| !token.is_empty());
            self.page = None;
            if self.next_page.is_none() {
                return Ok(None);
            }
        }
    }
}
