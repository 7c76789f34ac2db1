//! Serving HTTP with a bounded number of connections.

use std::collections::VecDeque;
use std::io;
use std::time::Duration;

use anyhow::Result;
use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::{JoinHandle, yield_now};
use tokio::time::sleep;
use tracing::warn;

/// The size of a connection's read buffer, which also limits a request's headers.
const BUFFER_BYTES: usize = 32 << 10;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

/// Listens on `address`. As in Go, `:9440` means every address, with IPv6 if the machine has it.
pub(crate) async fn bind(address: &str) -> Result<TcpListener> {
    Ok(match address.strip_prefix(':') {
        Some(_) => {
            let everywhere =
                [format!("[::]{address}").parse()?, format!("0.0.0.0{address}").parse()?];
            TcpListener::bind(everywhere.as_slice()).await?
        }
        None => TcpListener::bind(address).await?,
    })
}

/// Serves `routes` on each connection after its `handshake`. Beyond `most` connections the oldest
/// is closed, so stalled clients can neither use up file descriptors nor lock others out.
pub(crate) async fn serve<Handshake, Io>(
    listener: TcpListener,
    most: usize,
    mut handshake: impl FnMut(TcpStream) -> Handshake,
    routes: Router,
) where
    Handshake: Future<Output = io::Result<Io>> + Send + 'static,
    Io: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let mut connections = VecDeque::<JoinHandle<()>>::new();
    loop {
        let stream = match listener.accept().await {
            Ok((stream, _)) => stream,
            Err(error) if error.kind() == io::ErrorKind::ConnectionAborted => continue,
            Err(error) => {
                warn!(%error, "cannot accept a connection");
                sleep(PAUSE_AFTER_FAILURE).await;
                continue;
            }
        };
        connections.retain(|connection| !connection.is_finished());
        if connections.len() >= most {
            connections.pop_front().iter().for_each(JoinHandle::abort);
        }
        connections.push_back(tokio::spawn(serve_connection(handshake(stream), routes.clone())));
        // Let the new connection run, so that a burst does not evict it before it is served.
        yield_now().await;
    }
}

/// Serves one connection. Errors are ignored, since the client sees them.
async fn serve_connection<Io>(connecting: impl Future<Output = io::Result<Io>>, routes: Router)
where
    Io: AsyncRead + AsyncWrite + Unpin + Send + 'static,
{
    let Ok(stream) = connecting.await else { return };
    let mut http = http1::Builder::new();
    http.header_read_timeout(None).max_buf_size(BUFFER_BYTES);
    let _ = http.serve_connection(TokioIo::new(stream), TowerToHyperService::new(routes)).await;
}

#[cfg(test)]
mod tests {
    use axum::routing::get;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::time::timeout;

    use super::*;

    #[tokio::test]
    async fn silent_clients_give_way_to_the_next() -> Result<()> {
        let listener = bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        let routes = Router::new().route("/", get(async || "served"));
        tokio::spawn(serve(listener, 2, futures::future::ok, routes));

        let mut oldest = TcpStream::connect(address).await?;
        let _silent = TcpStream::connect(address).await?;
        let (mut next, mut reply) = (TcpStream::connect(address).await?, String::new());
        next.write_all(b"GET / HTTP/1.0\r\n\r\n").await?;
        next.read_to_string(&mut reply).await?;
        assert!(reply.ends_with("served"), "{reply}");
        assert_eq!(timeout(Duration::from_mins(1), oldest.read(&mut [0])).await??, 0);
        Ok(())
    }
}
