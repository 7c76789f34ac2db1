//! The ironherd operator: it watches, observes, asks `ironherd-core`, and carries out the answer.

mod clock;
mod driver;
mod effects;
mod endpoints;
mod flags;
mod kubernetes;
mod leader;
mod metrics;
mod turns;
mod watch;
mod webhook;
mod workload;

use std::process::ExitCode;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context as _, Result};
use clap::Parser;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::RwLock;
use tokio::time::timeout;
use tracing::{Level, error, info};
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::prelude::*;

use crate::driver::Context;
use crate::effects::Effects;
use crate::flags::Flags;
use crate::kubernetes::Kubernetes;
use crate::leader::Leadership;
use crate::metrics::Metrics;
use crate::watch::Caches;
use crate::workload::InsideWorkload;

/// How long reconciles in flight get to finish. It fits into a Pod's default grace period.
const GRACE: Duration = Duration::from_secs(20);

#[tokio::main]
async fn main() -> Result<ExitCode> {
    let flags = Flags::parse();
    start_logging(flags.log_level.into());
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);

    let client = flags.connect().await.context("cannot find the management cluster")?;
    let kubernetes = Kubernetes::new(client);
    let leadership = flags.leader_elect.then(|| Leadership::new(&kubernetes, &flags));
    let caches = Caches::start(&kubernetes, flags.namespace());
    let (fence, clock) = leadership.as_ref().map(|it| (it.fence(), it.clock())).unwrap_or_default();
    let context = Arc::new(Context {
        effects: Effects::new(&flags, kubernetes.clone(), caches.clone(), &fence)?,
        fence,
        clock,
        settings: flags.settings(),
        metrics: Metrics::new(),
        at_work: RwLock::new(()),
        kubernetes,
        caches,
    });
    if !flags.skip_webhooks {
        webhook::serve(&flags, &context.caches).await?;
    }
    endpoints::serve(&flags, &context).await?;

    let work = async {
        context.effects.ledger.open().await;
        info!(version = env!("CARGO_PKG_VERSION"), "started");
        context.metrics.lead(&context.caches);
        driver::start_lifecycles(&context, &flags);
        driver::start_duty::<InsideWorkload>(&context);
        std::future::pending().await
    };
    let run = async {
        context.caches.synced().await;
        let Some(leadership) = &leadership else { return work.await };
        leadership.acquire().await;
        tokio::select! {
            () = leadership.hold() => {}
            () = work => {}
        }
    };
    let stop = async {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        info!("stopping");
        let idle = timeout(GRACE, context.at_work.write()).await;
        context.effects.ledger.close().await;
        idle
    };
    tokio::select! {
        // Another instance may take over, so nothing in flight gets to finish.
        () = run => {
            error!("the Lease is lost");
            Ok(ExitCode::FAILURE)
        }
        idle = stop => {
            if let (Some(leadership), Ok(_)) = (&leadership, &idle) {
                leadership.release().await;
            }
            // The lock is never given back, so that no reconcile starts before the process ends.
            std::mem::forget(idle);
            Ok(ExitCode::SUCCESS)
        }
    }
}

/// Other crates stay at warnings, because their debug output can hold the bodies of requests.
fn start_logging(level: Level) {
    let targets = Targets::new()
        .with_default(level.min(Level::WARN))
        .with_targets([("ironherd", level), ("hetzner_robot", level)])
        // It logs each failed request as an error, and a new cluster's API fails them for minutes.
        .with_target("kube_client::client::builder", LevelFilter::OFF);
    let json = tracing_subscriber::fmt::layer().json().flatten_event(true).with_span_list(false);
    tracing_subscriber::registry().with(json.with_filter(targets)).init();
}
