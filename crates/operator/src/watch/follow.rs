//! One list, and the unbroken chain of watches that follows it.
//!
//! A restored etcd hands out the same versions again for another history. Its API server accepts a
//! watch from any of them without a word, and nothing in a reply tells the histories apart. But no
//! watch outlasts that server's restart. So a watch is resumed only if it has run its full time and
//! ended in good order, where kube's watcher resumes after anything.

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
/// How late a watch may be accepted, and how late it may end.
const PATIENCE: Duration = Duration::from_secs(15);
/// How early it may end, since two clocks never run quite alike.
const LEEWAY: Duration = Duration::from_millis(500);

/// `None` is a mere sign of life.
pub(crate) type News<K> = Option<Event<DeserializeGuard<K>>>;

/// The news of these objects, until the first error. Anything may have been missed after that.
pub(crate) fn follow<K: Listed>(selection: Selection<K>) -> BoxStream<'static, Result<News<K>>> {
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
    /// All is known up to this version.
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
    async fn next(&mut self) -> Result<News<K>> {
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
        let earliest_end = Instant::now() + WATCH_TIME - LEEWAY;
        let events = timeout(PATIENCE, selection.watch(version, WATCH_SECONDS)).await;
        let events = events.context("the API server does not answer")??;
        let latest_end = Instant::now() + WATCH_TIME + PATIENCE;
        Ok(Self { events, version: version.into(), earliest_end, latest_end })
    }

    async fn next(&mut self) -> Result<Option<String>> {
        let next = timeout_at(self.latest_end, self.events.next()).await;
        let text = next.context("the watch has fallen silent")??;
        // After this process has stood still, a good end can be waiting that is long past.
        let is_on_time = (self.earliest_end..=self.latest_end).contains(&Instant::now());
        ensure!(text.is_some() || is_on_time, "the watch has ended before or after its time");
        Ok(text)
    }

    fn read<K: Listed>(&mut self, text: &str) -> Result<News<K>> {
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
        let (version, news) = match r#type {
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
        Ok(news)
    }
}
