use std::{fmt, sync::Arc};

use crate::{Memory, gate::Gate, quota::Quota};

/// Signals when the [`Memory`] has changed and needs storing. See
/// [`Robot::watch_memory`](crate::Robot::watch_memory).
pub struct MemoryWatch {
    gate: Arc<Gate>,
    quotas: Vec<Quota>,
    seen: Memory,
}

impl MemoryWatch {
    pub(crate) fn new(gate: Arc<Gate>, quotas: &[Quota]) -> Self {
        Self { seen: gate.export(quotas), gate, quotas: quotas.to_vec() }
    }

    /// Waits until the memory differs from the last value returned, or initially from its value at
    /// the start of the watch. Cancel-safe: no change is missed.
    pub async fn changed(&mut self) -> Memory {
        loop {
            let mut changes = self.gate.subscribe();
            let memory = self.gate.export(&self.quotas);
            if memory != self.seen {
                self.seen = memory.clone();
                return memory;
            }
            // The sender lives in the gate, so the channel cannot close.
            let _ = changes.changed().await;
        }
    }
}

impl fmt::Debug for MemoryWatch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MemoryWatch").field("quotas", &self.quotas).finish_non_exhaustive()
    }
}
