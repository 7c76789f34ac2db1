//! A TCP load balancer, which can also terminate TLS.

use std::io;
use std::net::SocketAddr;

use anyhow::{Context, Result};
use tokio::io::copy_bidirectional_with_sizes as copy;
use tokio::net::{TcpListener, TcpStream};
use tokio::sync::watch;
use tokio::task::{AbortHandle, JoinSet};
use tokio_rustls::TlsAcceptor;

const BUFFER: usize = 128 << 10;

/// A listening port. Dropping the value closes the port and its connections.
pub(super) struct Forwarder {
    targets: watch::Sender<Vec<SocketAddr>>,
    task: AbortHandle,
}

impl Forwarder {
    pub(super) async fn listen(address: SocketAddr, tls: Option<TlsAcceptor>) -> Result<Self> {
        let listener = TcpListener::bind(address).await;
        Ok(Self::on(listener.with_context(|| format!("cannot listen on {address}"))?, tls))
    }

    fn on(listener: TcpListener, tls: Option<TlsAcceptor>) -> Self {
        let (targets, current) = watch::channel(Vec::new());
        let task = tokio::spawn(async move {
            let mut connections = JoinSet::new();
            loop {
                if let Ok((client, _)) = listener.accept().await {
                    connections.spawn(forward(client, tls.clone(), current.borrow().clone()));
                }
                while connections.try_join_next().is_some() {}
            }
        });
        Self { targets, task: task.abort_handle() }
    }

    /// Sets the targets. A new connection goes to the first target that accepts it.
    pub(super) fn set_targets(&self, targets: Vec<SocketAddr>) {
        self.targets.send_replace(targets);
    }
}

impl Drop for Forwarder {
    fn drop(&mut self) {
        self.task.abort();
    }
}

async fn forward(
    mut client: TcpStream,
    tls: Option<TlsAcceptor>,
    targets: Vec<SocketAddr>,
) -> io::Result<(u64, u64)> {
    let mut target = TcpStream::connect(targets.as_slice()).await?;
    client.set_nodelay(true)?;
    target.set_nodelay(true)?;
    match tls {
        Some(tls) => copy(&mut tls.accept(client).await?, &mut target, BUFFER, BUFFER).await,
        None => copy(&mut client, &mut target, BUFFER, BUFFER).await,
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpSocket;

    use super::*;

    async fn listener() -> (SocketAddr, TcpListener) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        (listener.local_addr().unwrap(), listener)
    }

    async fn greeting(address: SocketAddr) -> String {
        let mut text = String::new();
        TcpStream::connect(address).await.unwrap().read_to_string(&mut text).await.unwrap();
        text
    }

    #[tokio::test]
    async fn a_connection_goes_to_a_target_that_answers_or_is_closed() {
        let ((front, listening), (alive, server)) = (listener().await, listener().await);
        let dead = TcpSocket::new_v4().unwrap();
        dead.bind("127.0.0.1:0".parse().unwrap()).unwrap();
        tokio::spawn(async move { server.accept().await.unwrap().0.write_all(b"hello").await });

        let forwarder = Forwarder::on(listening, None);
        assert_eq!(greeting(front).await, "");
        forwarder.set_targets(vec![dead.local_addr().unwrap(), alive]);
        assert_eq!(greeting(front).await, "hello");
    }
}
