//! The ironherd operator. It watches objects, passes them to the state machines of `ironherd-core`,
//! and performs the effects that those return.

mod backoff;
mod clock;
mod driver;
mod effects;
mod endpoints;
mod flags;
mod json;
mod kubernetes;
mod leader;
mod limiter;
mod lock;
mod metrics;
mod open_files;
mod own_thread;
mod server;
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
/// The limit on worker threads. The operator mostly waits, and the allocator keeps memory for each
/// thread.
const MAX_THREADS: usize = 4;

fn main() -> Result<ExitCode> {
    let flags = Flags::parse();
    start_logging(flags.log_level.into());
    let threads = available_parallelism().map_or(1, |cores| cores.get().min(MAX_THREADS));
    let runtime = runtime::Builder::new_multi_thread().worker_threads(threads).enable_all().build();
    runtime?.block_on(operate(flags))
}

async fn operate(flags: Flags) -> Result<ExitCode> {
    open_files::manage();
    let (mut terminate, mut interrupt) =
        (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);

    let cluster = flags.cluster().await.and_then(Kubernetes::connect);
    let kubernetes = cluster.context("cannot find the management cluster")?;
    // Leader election gets its own thread and client, so that other work cannot delay a renewal.
    let lease_thread = OwnThread::start("lease")?;
    let for_lease = lease_thread.make(|| kubernetes.with_own_connections())?;
    let leadership = flags.leader_elect.then(|| Arc::new(Leadership::new(&for_lease, &flags)));
    let caches = Caches::start(&kubernetes, flags.namespace());
    let (fence, clock) = leadership.as_ref().map(|it| (it.fence(), it.clock())).unwrap_or_default();
    let context = Arc::new(Context {
        effects: Effects::new(&flags, kubernetes.clone(), caches.clone(), &fence)?,
        fence,
        clock,
        settings: flags.settings(),
        metrics: Metrics::new(),
        shutdown_lock: RwLock::new(()),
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
        let idle = timeout(GRACE, context.shutdown_lock.write()).await;
        context.effects.ledger.close().await;
        idle
    };
    tokio::select! {
        // Another replica may take over, so exit without waiting for running reconciles.
        () = run => {
            error!("the Lease is lost");
            Ok(ExitCode::FAILURE)
        }
        idle = stop => {
            if let (Some(leadership), Ok(_)) = (leadership.clone(), &idle) {
                lease_thread.run(async move { leadership.release().await }).await;
            }
            // Never release the lock, so that no reconcile starts before the process exits.
            std::mem::forget(idle);
            Ok(ExitCode::SUCCESS)
        }
    }
}

/// Sets up JSON logging. Other crates log only warnings and errors, because their debug output can
/// include request bodies.
fn start_logging(level: Level) {
    let targets = Targets::new()
        .with_default(level.min(Level::WARN))
        .with_targets([("ironherd", level), ("hetzner_robot", level)])
        // kube logs each failed request as an error, and a new cluster's API is down for minutes.
        .with_target("kube_client::client::builder", LevelFilter::OFF);
    let json = tracing_subscriber::fmt::layer().json().flatten_event(true).with_span_list(false);
    tracing_subscriber::registry().with(json.with_filter(targets)).init();
}
