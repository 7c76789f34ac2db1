//! Lists a kind once, then watches it until the first error.
//!
//! kube's watcher is not used, because it resumes after any interruption. A restored etcd reuses
//! resource versions for different data, and the API server accepts a watch from such a version
//! without an error. But a restore restarts the API server, which breaks every watch. So a watch is
//! resumed only if it ran for its full timeout and ended cleanly.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use futures::StreamExt;
use futures::stream::{self, BoxStream};
use kube::ResourceExt;
use kube::core::{DeserializeGuard, ObjectMeta, Status};
use kube::runtime::watcher::Event;
use serde::Deserialize;
use serde_json::value::RawValue;
use tokio::time::{Instant, timeout, timeout_at};

use super::list::{List, Listed, Selection};
use crate::json::{Abridged, Objects, decode};

/// The API server ends a watch after this time, which is before most proxies would cut it.
pub(super) const WATCH_SECONDS: u32 = 30;
const WATCH_TIME: Duration = Duration::from_secs(WATCH_SECONDS as u64);
/// How long the API server may take to accept a watch, and how long past its timeout it may end.
const LATE_TOLERANCE: Duration = Duration::from_secs(15);
/// How much before its timeout a watch may end, to allow for clock drift.
const EARLY_TOLERANCE: Duration = Duration::from_millis(500);

/// A watch event, or `None` for a bookmark or a clean end, which only show that the watch works.
pub(crate) type Update<K> = Option<Event<DeserializeGuard<K>>>;

/// Lists and watches `selection` until the first error, after which the caller must relist.
pub(crate) fn list_and_watch<K: Listed>(
    selection: Selection<K>,
) -> BoxStream<'static, Result<Update<K>>> {
    let chain = Chain { stage: Stage::Listing(selection.list()), selection };
    let rest = stream::try_unfold(chain, async |mut chain| Ok(Some((chain.next().await?, chain))));
    stream::iter([Ok(Some(Event::Init))]).chain(rest).boxed()
}

struct Chain<K> {
    selection: Selection<K>,
    stage: Stage<K>,
}

enum Stage<K> {
    Listing(List<K>),
    /// Between two watches. The next one starts from this resource version.
    At(String),
    Watching(Watch),
}

struct Watch {
    events: Objects,
    version: String,
    earliest_end: Instant,
    latest_end: Instant,
}

impl<K: Listed> Chain<K> {
    async fn next(&mut self) -> Result<Update<K>> {
        loop {
            match &mut self.stage {
                Stage::Listing(list) => {
                    if let Some(object) = list.next().await? {
                        return Ok(Some(Event::InitApply(object)));
                    }
                    self.stage = Stage::At(list.version()?);
                    return Ok(Some(Event::InitDone));
                }
                Stage::At(version) => {
                    self.stage = Stage::Watching(Watch::open(&self.selection, version).await?);
                }
                Stage::Watching(watch) => {
                    if let Some(text) = watch.next().await? {
                        return watch.read(&text);
                    }
                    self.stage = Stage::At(std::mem::take(&mut watch.version));
                    return Ok(None);
                }
            }
        }
    }
}

impl Watch {
    async fn open<K: Listed>(selection: &Selection<K>, version: &str) -> Result<Self> {
        let earliest_end = Instant::now() + WATCH_TIME - EARLY_TOLERANCE;
        let events = timeout(LATE_TOLERANCE, selection.watch(version, WATCH_SECONDS)).await;
        let events = events.context("the API server does not answer")??;
        let latest_end = Instant::now() + WATCH_TIME + LATE_TOLERANCE;
        Ok(Self { events, version: version.into(), earliest_end, latest_end })
    }

    async fn next(&mut self) -> Result<Option<String>> {
        let next = timeout_at(self.latest_end, self.events.next()).await;
        let text = next.context("the watch is still open past its timeout")??;
        // A clean end that is read late, as after the process was suspended, is an error too.
        let is_on_time = (self.earliest_end..=self.latest_end).contains(&Instant::now());
        ensure!(text.is_some() || is_on_time, "the watch has ended too early or too late");
        Ok(text)
    }

    fn read<K: Listed>(&mut self, text: &str) -> Result<Update<K>> {
        #[derive(Deserialize)]
        struct Message<'a> {
            r#type: Type,
            #[serde(borrow)]
            object: &'a RawValue,
        }
        #[derive(Deserialize)]
        #[serde(rename_all = "UPPERCASE")]
        enum Type {
            Added,
            Modified,
            Deleted,
            Bookmark,
            Error,
        }
        #[derive(Deserialize)]
        struct Bookmark {
            metadata: ObjectMeta,
        }
        let Message { r#type, object } = serde_json::from_str(text)?;
        let (version, update) = match r#type {
            Type::Added | Type::Modified | Type::Deleted => {
                let object = decode::<K>(object.get())?;
                let event = if let Type::Deleted = r#type { Event::Delete } else { Event::Apply };
                (object.resource_version(), Some(event(object)))
            }
            Type::Bookmark => {
                (Abridged::new(object.get())?.read::<Bookmark>()?.metadata.resource_version, None)
            }
            Type::Error => {
                let status: Status = Abridged::new(object.get())?.read()?;
                return Err(kube::Error::Api(status.boxed()).into());
            }
        };
        self.version = version.filter(|it| !it.is_empty()).context("an event has no version")?;
        Ok(update)
    }
}
