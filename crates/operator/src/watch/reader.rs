use std::sync::{Arc, Weak};

use tokio::sync::Notify;

/// A subscription to cached objects. It is notified when anything that was read with it changes.
#[derive(Default)]
pub(crate) struct Reader(Arc<Signal>);

#[derive(Default)]
struct Signal {
    changed: Notify,
    ignored_uid: Option<String>,
}

impl Reader {
    /// A reader that ignores changes to the object with this UID, which is the one being
    /// reconciled.
    pub(crate) fn ignoring(uid: Option<String>) -> Self {
        Self(Arc::new(Signal { changed: Notify::new(), ignored_uid: uid }))
    }

    /// Waits for a change. Returns at once if one has already happened.
    pub(crate) async fn changed(&self) {
        self.0.changed.notified().await;
    }
}

/// The readers subscribed to one topic or Secret. Dropping a reader unsubscribes it.
#[derive(Default)]
pub(super) struct Subscribers(Vec<Weak<Signal>>);

impl Subscribers {
    pub(super) fn join(&mut self, reader: &Reader) {
        // Remove dropped readers only when the list is full, which keeps this cheap.
        if self.0.len() == self.0.capacity() {
            self.0.retain(|signal| signal.strong_count() > 0);
            self.0.reserve(self.0.len());
        }
        self.0.push(Arc::downgrade(&reader.0));
    }

    /// Notifies the readers of a change to the object with this UID.
    pub(super) fn wake(&self, uid: Option<&str>) {
        for signal in self.0.iter().filter_map(Weak::upgrade) {
            if uid.is_none() || signal.ignored_uid.as_deref() != uid {
                signal.changed.notify_one();
            }
        }
    }

    pub(super) fn is_empty(&self) -> bool {
        self.0.iter().all(|signal| signal.strong_count() == 0)
    }
}
