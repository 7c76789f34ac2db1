//! A TCP proxy that a test can interrupt.

use std::net::SocketAddr;

use anyhow::{Context, Result};
use tokio::{
    io::copy_bidirectional,
    net::{TcpListener, TcpStream},
    sync::watch,
    task::JoinSet,
};

/// Forwards the connections of `listener` to `target`. Closes all open connections whenever
/// `is_cut` is written to, and closes new ones while it is true.
pub async fn relay(
    listener: TcpListener,
    target: SocketAddr,
    is_cut: watch::Receiver<bool>,
) -> Result<()> {
    let mut connections = JoinSet::new();
    loop {
        let (mut near, _) = listener.accept().await.context("the relay cannot accept")?;
        while connections.try_join_next().is_some() {}
        let mut is_cut = is_cut.clone();
        if *is_cut.borrow_and_update() {
            continue;
        }
        connections.spawn(async move {
            let Ok(mut far) = TcpStream::connect(target).await else { return };
            let _ = (near.set_nodelay(true), far.set_nodelay(true));
            tokio::select! {
                _ = copy_bidirectional(&mut near, &mut far) => {}
                _ = is_cut.changed() => {}
            }
        });
    }
}
