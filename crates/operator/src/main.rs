//! The ironherd operator: it watches, observes, asks `ironherd-core`, and carries out the answer.

mod backoff;
mod clock;
mod driver;
mod effects;
mod endpoints;
mod flags;
mod json;
mod kubernetes;
mod leader;
mod lock;
mod metrics;
mod open_files;
mod own_thread;
mod server;
mod turns;
mod watch;
mod webhook;
mod workload;

use std::process::ExitCode;
use std::sync::Arc;
use std::thread::available_parallelism;
use std::time::Duration;

use anyhow::{Context as _, Result};
use clap::Parser;
use tokio::runtime;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::{RwLock, oneshot};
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
use crate::own_thread::OwnThread;
use crate::watch::Caches;
use crate::workload::InsideWorkload;

/// How long reconciles in flight get to finish. It fits into a Pod's default grace period.
const GRACE: Duration = Duration::from_secs(20);
/// The operator mostly waits, and the allocator keeps memory for each thread.
const MOST_THREADS: usize = 4;

fn main() -> Result<ExitCode> {
    let flags = Flags::parse();
    start_logging(flags.log_level.into());
    let threads = available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS));
    let runtime = runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    runtime?.block_on(operate(flags))
}

async fn operate(flags: Flags) -> Result<ExitCode> {
    open_files::manage();
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);

    let cluster = flags.cluster().await.and_then(Kubernetes::connect);
    let kubernetes = cluster.context("cannot find the management cluster")?;
    // The Lease waits for no thread, turn or connection that other work may be using.
    let lease_thread = OwnThread::start("lease")?;
    let for_lease = lease_thread.make(|| kubernetes.apart())?;
    let leadership = flags.leader_elect.then(|| Arc::new(Leadership::new(&for_lease, &flags)));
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
        driver::start_controller::<InsideWorkload>(&context);
        std::future::pending().await
    };
    let run = async {
        context.caches.synced().await;
        let Some(leadership) = &leadership else { return work.await };
        let (leadership, (acquired, is_acquired)) = (leadership.clone(), oneshot::channel());
        let lead = async move {
            leadership.acquire().await;
            let _ = acquired.send(());
            leadership.hold().await;
        };
        tokio::select! {
            () = lease_thread.run(lead) => {}
            () = async { if is_acquired.await.is_ok() { work.await } } => {}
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
            if let (Some(leadership), Ok(_)) = (leadership.clone(), &idle) {
                lease_thread.run(async move { leadership.release().await }).await;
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
