use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use tokio::net::TcpStream;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::{Accept, TlsAcceptor};
use tracing::warn;

/// Reloads the certificate for each connection, so a renewed one takes effect at once. This is
/// cheap, because the API server opens few connections.
pub(super) struct Tls {
    folder: PathBuf,
    acceptor: TlsAcceptor,
}

impl Tls {
    pub(super) fn new(folder: &Path) -> Result<Self> {
        Ok(Self { acceptor: load(folder)?, folder: folder.into() })
    }

    pub(super) fn handshake(&mut self, stream: TcpStream) -> Accept<TcpStream> {
        match load(&self.folder) {
            Ok(renewed) => self.acceptor = renewed,
            Err(error) => warn!(error = format!("{error:#}"), "cannot reload the certificate"),
        }
        self.acceptor.accept(stream)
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
