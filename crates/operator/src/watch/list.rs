//! Listing a kind, page after page and one object at a time.

use std::marker::PhantomData;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::http::header::{CONNECTION, HeaderValue};
use kube::Resource;
use kube::api::{ListParams, WatchParams};
use kube::core::{DeserializeGuard, ListMeta, Request};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use crate::json::{Objects, StreamingClient, decode};

const PAGE_SIZE: u32 = 500;
/// How long to wait for the next object. The API server times out a page after a minute.
const LONGEST_SILENCE: Duration = Duration::from_secs(65);

pub(crate) trait Listed:
    Resource<DynamicType = ()> + DeserializeOwned + Send + 'static
{
}

impl<K: Resource<DynamicType = ()> + DeserializeOwned + Send + 'static> Listed for K {}

/// The objects to list or watch: one kind, optionally narrowed by namespace and field.
pub(crate) struct Selection<K> {
    streaming: StreamingClient,
    request: Request,
    fields: Option<String>,
    kind: PhantomData<fn() -> K>,
}

impl<K> Clone for Selection<K> {
    fn clone(&self) -> Self {
        let Self { streaming, request, fields, kind } = self;
        Self {
            streaming: streaming.clone(),
            request: request.clone(),
            fields: fields.clone(),
            kind: *kind,
        }
    }
}

impl<K: Listed> Selection<K> {
    /// Selects the objects of one namespace, or of all.
    pub(crate) fn new(streaming: StreamingClient, namespace: Option<&str>) -> Self {
        let request = Request::new(K::url_path(&(), namespace));
        Self { streaming, request, fields: None, kind: PhantomData }
    }

    /// Sets the field selector `field=value`.
    pub(crate) fn with(self, field: &str, value: &str) -> Self {
        let value = value.replace('\\', r"\\").replace(',', r"\,").replace('=', r"\=");
        Self { fields: Some(format!("{field}={value}")), ..self }
    }

    /// Starts a consistent list, which bypasses all caches.
    pub(crate) fn list(&self) -> List<K> {
        List { selection: self.clone(), page: None, next_page: None, version: None }
    }

    async fn page(&self, continue_token: Option<String>) -> Result<Objects> {
        let (field_selector, limit) = (self.fields.clone(), Some(PAGE_SIZE));
        let params = ListParams { field_selector, limit, continue_token, ..ListParams::default() };
        let build = if K::metadata_api() { Request::list_metadata } else { Request::list };
        let mut request = build(&self.request, &params)?;
        // A page grows its connection's buffer to 400 kB, which a watch on it would keep.
        request.headers_mut().insert(CONNECTION, HeaderValue::from_static("close"));
        self.streaming.items(request).await
    }

    /// Watches from `version`, with a timeout of `seconds`.
    pub(super) async fn watch(&self, version: &str, seconds: u32) -> Result<Objects> {
        let (field_selector, timeout) = (self.fields.clone(), Some(seconds));
        let params = WatchParams { field_selector, timeout, ..WatchParams::default() };
        let build = if K::metadata_api() { Request::watch_metadata } else { Request::watch };
        self.streaming.events(build(&self.request, &params, version)?).await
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
    /// Returns the next object. Must not be called again after `None`.
    pub(crate) async fn next(&mut self) -> Result<Option<DeserializeGuard<K>>> {
        timeout(LONGEST_SILENCE, self.advance()).await.context("the API server does not answer")?
    }

    /// The resource version to start a watch from, once the list has ended.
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
