//! Prints progress, and polls for conditions.

use std::fmt::Display;
use std::time::Duration;

use anyhow::{Result, anyhow};
use tokio::time::{Instant, sleep, timeout_at};

/// The timeout of each wait. It is long enough for a busy machine, and only a failure reaches it.
const TIMEOUT: Duration = Duration::from_mins(15);
const POLL_INTERVAL: Duration = Duration::from_secs(3);
const REPORT_INTERVAL: Duration = Duration::from_mins(1);

/// Prints lines with the elapsed time and the name of the scenario or component.
#[derive(Clone, Copy)]
pub(super) struct Progress {
    started: Instant,
    speaker: &'static str,
}

impl Progress {
    pub(super) fn new(speaker: &'static str) -> Self {
        Self { started: Instant::now(), speaker }
    }

    pub(super) fn of(self, speaker: &'static str) -> Self {
        Self { speaker, ..self }
    }

    pub(super) fn say(self, message: impl Display) {
        let seconds = self.started.elapsed().as_secs();
        println!("{:2}:{:02} {}: {message}", seconds / 60, seconds % 60, self.speaker);
    }

    /// Repeats `probe` until it succeeds. Its error says what is still missing.
    pub(super) async fn until<T>(
        self,
        what: &str,
        mut probe: impl AsyncFnMut() -> Result<T>,
    ) -> Result<T> {
        let deadline = Instant::now() + TIMEOUT;
        let mut reported = Instant::now();
        let mut missing = anyhow!("no answer");
        while Instant::now() < deadline {
            match timeout_at(deadline, probe()).await {
                Ok(Ok(found)) => {
                    self.say(what);
                    return Ok(found);
                }
                Ok(Err(error)) => missing = error,
                Err(_) => break,
            }
            if reported.elapsed() >= REPORT_INTERVAL {
                self.say(format!("waiting until {what}: {missing:#}"));
                reported = Instant::now();
            }
            sleep(POLL_INTERVAL).await;
        }
        Err(missing.context(format!("gave up waiting until {what}")))
    }
}

#[cfg(test)]
mod tests {
    use std::future::pending;

    use anyhow::{bail, ensure};

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_wait_ends_with_the_first_success() {
        let mut tries = 0;
        let probe = async || {
            tries += 1;
            ensure!(tries >= 3);
            Ok(tries)
        };
        assert_eq!(Progress::new("test").until("it works", probe).await.unwrap(), 3);
    }

    #[tokio::test(start_paused = true)]
    async fn a_wait_in_vain_says_what_was_missing_last_even_if_the_probe_hangs() {
        let mut tries = 0;
        let probe = async || -> Result<()> {
            tries += 1;
            if tries < 3 { bail!("try {tries}") } else { pending().await }
        };
        let error = Progress::new("test").until("it works", probe).await.unwrap_err();
        assert_eq!(format!("{error:#}"), "gave up waiting until it works: try 2");
    }
}
