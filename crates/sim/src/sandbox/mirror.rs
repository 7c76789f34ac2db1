//! A cache of a namespace's objects, updated by watches, which cost far less than repeated lists.

use std::{collections::BTreeMap, time::Duration};

use futures::{StreamExt, stream};
use kube::runtime::{
    WatchStreamExt,
    watcher::{self, Event, watcher},
};
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};

use super::{Kind, Namespace, Object, Snapshot, namespace::to_object, task::Task};

/// How long to wait after a change, so that a burst of changes is handled at once.
const DEBOUNCE: Duration = Duration::from_millis(40);

/// A cache of objects. Like a controller's cache, it can lag behind the caller's own writes.
#[derive(Clone)]
pub(super) struct Mirror {
    seen: watch::Receiver<Snapshot>,
    kinds: usize,
}

impl Mirror {
    /// Starts the watches. The cache is updated for as long as the returned task runs.
    pub(super) fn start(namespace: Namespace, kinds: Vec<Kind>) -> (Self, Task) {
        let (sender, seen) = watch::channel(Snapshot(BTreeMap::new()));
        (Self { seen, kinds: kinds.len() }, Task::spawn(|_| follow(namespace, kinds, sender)))
    }

    /// The objects, if every kind has been listed and is still watched.
    pub(super) fn current(&self) -> Option<Snapshot> {
        let seen = self.seen.borrow().clone();
        (seen.0.len() == self.kinds && self.seen.has_changed().is_ok()).then_some(seen)
    }

    /// The objects after the next change, or after `longest`.
    pub(super) async fn next(&mut self, longest: Duration) -> Snapshot {
        loop {
            let _ = timeout(longest, self.seen.changed()).await;
            sleep(DEBOUNCE).await;
            self.seen.mark_unchanged();
            if let Some(seen) = self.current() {
                return seen;
            }
        }
    }
}

async fn follow(namespace: Namespace, kinds: Vec<Kind>, sender: watch::Sender<Snapshot>) {
    let watch = |kind| {
        let events = watcher(namespace.api(kind), watcher::Config::default());
        events.default_backoff().map(move |event| (kind, event)).boxed()
    };
    let mut events = stream::select_all(kinds.into_iter().map(watch));
    let mut listing = BTreeMap::<Kind, Vec<Object>>::new();
    while let Some((kind, event)) = events.next().await {
        let (found, is_deleted) = match event {
            Ok(Event::Apply(found)) => (found, false),
            Ok(Event::Delete(found)) => (found, true),
            Ok(Event::InitApply(found)) => {
                listing.entry(kind).or_default().extend(to_object(kind, found));
                continue;
            }
            Ok(Event::InitDone) => {
                let listed = listing.remove(&kind).unwrap_or_default();
                sender.send_modify(|seen| drop(seen.0.insert(kind, listed)));
                continue;
            }
            Ok(Event::Init) => {
                listing.remove(&kind);
                continue;
            }
            // A watch recovers by itself.
            Err(_) => continue,
        };
        let Ok(found) = to_object(kind, found) else { continue };
        sender.send_modify(|seen| {
            let known = seen.0.entry(kind).or_default();
            known.retain(|other| other.name() != found.name());
            if !is_deleted {
                known.insert(known.partition_point(|other| other.name() < found.name()), found);
            }
        });
    }
}
