use std::net::SocketAddr;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use axum::serve::Listener;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio::time::timeout;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::{TlsAcceptor, server::TlsStream};
use tracing::warn;

const HANDSHAKE: Duration = Duration::from_secs(10);

/// Reads the certificate anew for each connection, so a renewed one takes effect at once. The API
/// server makes few of them.
pub(super) struct TlsListener {
    tcp: TcpListener,
    folder: PathBuf,
    acceptor: TlsAcceptor,
    /// Side by side, so that a client that stalls holds up no other.
    handshakes: JoinSet<Option<(TlsStream<TcpStream>, SocketAddr)>>,
}

impl TlsListener {
    pub(super) fn new(tcp: TcpListener, folder: &Path) -> Result<Self> {
        Ok(Self { tcp, acceptor: load(folder)?, folder: folder.into(), handshakes: JoinSet::new() })
    }

    fn start_handshake(&mut self, stream: TcpStream, peer: SocketAddr) {
        match load(&self.folder) {
            Ok(renewed) => self.acceptor = renewed,
            Err(error) => warn!(error = format!("{error:#}"), "keeping the last certificate"),
        }
        let handshake = timeout(HANDSHAKE, self.acceptor.accept(stream));
        self.handshakes.spawn(async move { Some((handshake.await.ok()?.ok()?, peer)) });
    }
}

impl Listener for TlsListener {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, Self::Addr) {
        loop {
            tokio::select! {
                (stream, peer) = Listener::accept(&mut self.tcp) => self.start_handshake(stream, peer),
                Some(ended) = self.handshakes.join_next() => {
                    if let Ok(Some(connection)) = ended {
                        return connection;
                    }
                }
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<Self::Addr> {
        self.tcp.local_addr()
    }
}

fn load(folder: &Path) -> Result<TlsAcceptor> {
    let read = || {
        let chain = CertificateDer::pem_file_iter(folder.join("tls.crt"))?;
        let key = PrivateKeyDer::from_pem_file(folder.join("tls.key"))?;
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth();
        anyhow::Ok(config.with_single_cert(chain.collect::<Result<_, _>>()?, key)?)
    };
    let config = read().with_context(|| format!("cannot use tls.crt and tls.key in {folder:?}"))?;
    Ok(Arc::new(config).into())
}
