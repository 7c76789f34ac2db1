//! Runs the demo's scenes in a sandbox, and keeps the table of hosts up to date.

use std::{
    convert::Infallible,
    io::{self, IsTerminal, Write},
    time::Duration,
};

use anyhow::{Context, Result};
use futures::future::LocalBoxFuture;
use ironherd_sim::sandbox::{Kind, Sandbox, Workload};
use tokio::{sync::Mutex, time::sleep};

use super::view::{Row, Style, View};

const REFRESH: Duration = Duration::from_millis(100);
const READING_TIME: Duration = Duration::from_secs(1);

/// One step of the demo: it acts, waits for the result and explains it.
pub(super) struct Scene {
    pub(super) title: &'static str,
    pub(super) play: fn(&Stage) -> LocalBoxFuture<'_, Result<()>>,
}

pub(super) struct Stage {
    pub(super) sandbox: Sandbox,
    pub(super) nodes: Workload,
    style: Style,
    view: Mutex<View>,
}

impl Stage {
    pub(super) fn new(sandbox: Sandbox, nodes: Workload) -> Self {
        let style = if io::stdout().is_terminal() { Style::Live } else { Style::Plain };
        Self { sandbox, nodes, style, view: Mutex::new(View::new(style)) }
    }

    pub(super) async fn play(&self, scenes: &[Scene]) -> Result<()> {
        for (number, scene) in (1..).zip(scenes) {
            let title = format!("{number}/{} {}", scenes.len(), scene.title);
            self.show(&["", &self.style.bold(&title)]).await?;
            (scene.play)(self).await.with_context(|| format!("the scene {title:?} failed"))?;
            if self.style == Style::Live {
                sleep(READING_TIME).await;
            }
        }
        Ok(())
    }

    /// Prints `text`, after showing any pending changes to the hosts.
    pub(super) async fn say(&self, text: &str) -> Result<()> {
        let lines: Vec<_> = text.lines().map(|line| format!("    {line}")).collect();
        self.show(&lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>()).await
    }

    /// Keeps the view current.
    pub(super) async fn follow(&self) -> Result<Infallible> {
        loop {
            self.show(&[]).await?;
            sleep(REFRESH).await;
        }
    }

    async fn show(&self, lines: &[&str]) -> Result<()> {
        // Lock before listing, so that an older list cannot replace a newer one.
        let mut view = self.view.lock().await;
        let rows = self.sandbox.list(Kind::Host).await?.iter().map(Row::of).collect();
        let mut stdout = io::stdout().lock();
        stdout.write_all(view.update(rows, lines).as_bytes())?;
        Ok(stdout.flush()?)
    }
}
