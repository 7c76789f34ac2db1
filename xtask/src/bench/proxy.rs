//! An HTTPS proxy that leads to the simulator and nowhere else. CAPH has Hetzner's URLs built in.

use std::net::{Ipv4Addr, SocketAddr};

use anyhow::{Context, Result, ensure};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, copy_bidirectional};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::TlsAcceptor;

use crate::authority::Authority;

/// A host name, and the plain HTTP server that answers for it.
pub(super) type Route = (&'static str, SocketAddr);

/// A listening proxy. Dropping it closes its port and its connections.
pub(super) struct Proxy {
    pub(super) address: SocketAddr,
    _task: JoinSet<()>,
}

impl Proxy {
    pub(super) async fn start(authority: &Authority, routes: [Route; 2]) -> Result<Self> {
        let tls = authority.acceptor(&routes.map(|(name, _)| name))?;
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
        let (address, mut task) = (listener.local_addr()?, JoinSet::new());
        task.spawn(async move {
            let mut connections = JoinSet::new();
            while let Ok((client, _)) = listener.accept().await {
                connections.spawn(tunnel(client, tls.clone(), routes));
                while connections.try_join_next().is_some() {}
            }
        });
        Ok(Self { address, _task: task })
    }
}

async fn tunnel(client: TcpStream, tls: TlsAcceptor, routes: [Route; 2]) -> Result<()> {
    let (mut client, mut head) = (BufReader::new(client), String::new());
    while !head.ends_with("\r\n\r\n") {
        ensure!(client.read_line(&mut head).await? > 0, "the request is cut short");
    }
    let route = routes.iter().find(|(name, _)| head.starts_with(&format!("CONNECT {name}:443 ")));
    let mut target = TcpStream::connect(route.context("the host is not simulated")?.1).await?;
    client.write_all(b"HTTP/1.1 200 OK\r\n\r\n").await?;
    copy_bidirectional(&mut tls.accept(client).await?, &mut target).await?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::*;

    #[tokio::test]
    async fn only_a_simulated_host_gets_a_tunnel() {
        let server = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await.unwrap();
        let target = server.local_addr().unwrap();
        let routes = [("one.invalid", target), ("two.invalid", target)];
        let proxy = Proxy::start(&Authority::new().unwrap(), routes).await.unwrap();
        for (host, is_open) in [("two.invalid:443", true), (&target.to_string(), false)] {
            let mut client = TcpStream::connect(proxy.address).await.unwrap();
            client.write_all(format!("CONNECT {host} HTTP/1.1\r\n\r\n").as_bytes()).await.unwrap();
            assert_eq!(client.read_u8().await.is_ok(), is_open, "{host}");
        }
    }
}
