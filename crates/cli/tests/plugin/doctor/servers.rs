//! Proxies and a webhook server that these tests run on loopback.

use std::fs;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex};

use anyhow::Result;
use axum::Json;
use axum::body::Bytes;
use axum::handler::HandlerWithoutStateExt;
use axum::http::request::Parts;
use axum::http::{Request, header};
use axum::serve::Listener;
use ironherd_core::admission;
use ironherd_sim::sandbox::{Sandbox, WebhookServer};
use serde_json::{Value, json};
use tempfile::NamedTempFile;
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_rustls::rustls::ServerConfig;
use tokio_rustls::rustls::crypto::aws_lc_rs;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::{TlsAcceptor, server::TlsStream};

/// The running servers, which stop when this is dropped.
#[derive(Default)]
pub(super) struct Servers(JoinSet<std::io::Result<()>>);

/// The method and the URL of each request.
pub(super) type Log = Arc<Mutex<Vec<String>>>;

impl Servers {
    /// Starts a proxy for GETs to `url` that passes each reply through `change`. Returns its URL.
    pub(super) async fn rewrite(
        &mut self,
        url: String,
        change: fn(&str, &mut Value),
    ) -> Result<String> {
        let client = reqwest::Client::builder().no_proxy().build()?;
        let handler = move |head: Parts| async move {
            let login = &head.headers[header::AUTHORIZATION];
            let request =
                client.get(format!("{url}{}", head.uri)).header(header::AUTHORIZATION, login);
            let reply = request.send().await.expect("a reply");
            let status = reply.status();
            let mut body =
                serde_json::from_slice(&reply.bytes().await.expect("a body")).expect("JSON");
            change(head.uri.path(), &mut body);
            (status, Json(body))
        };
        let (listener, own) = listen().await?;
        self.0.spawn(axum::serve(listener, handler.into_make_service()).into_future());
        Ok(own)
    }

    /// Starts a proxy for the API server. Returns a kubeconfig for it, and its request log.
    pub(super) async fn record(&mut self, sandbox: &Sandbox) -> Result<(NamedTempFile, Log)> {
        let (client, log) = (sandbox.client().clone(), Log::default());
        let requests = log.clone();
        let handler = move |head: Parts, body: Bytes| async move {
            requests.lock().expect("the log").push(format!("{} {}", head.method, head.uri));
            let reply = client
                .send(Request::from_parts(head, body.to_vec().into()))
                .await
                .expect("a reply");
            (reply.status(), reply.into_body().collect_bytes().await.expect("a body"))
        };
        let (listener, url) = listen().await?;
        self.0.spawn(axum::serve(listener, handler.into_make_service()).into_future());
        let kubeconfig =
            kubeconfig(sandbox, |it| it["clusters"][0]["cluster"] = json!({"server": url}))?;
        Ok((kubeconfig, log))
    }

    /// Serves the operator's admission rules, since its binary belongs to another package.
    pub(super) async fn webhook(&mut self, at: &WebhookServer) -> Result<()> {
        let certificate = CertificateDer::from_pem_file(at.certificates.join("tls.crt"))?;
        let key = PrivateKeyDer::from_pem_file(at.certificates.join("tls.key"))?;
        let config = ServerConfig::builder_with_provider(aws_lc_rs::default_provider().into())
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(vec![certificate], key)?;
        let listener = Tls(TcpListener::bind(at.address).await?, Arc::new(config).into());
        let handler = |Json(mut review): Json<Value>| async move {
            let request = review["request"].take();
            let denials = admission::review(&admission::Request::new(&request["object"])).denials;
            let status = json!({"message": denials.join(" ")});
            review["response"] =
                json!({"uid": request["uid"], "allowed": denials.is_empty(), "status": status});
            Json(review)
        };
        self.0.spawn(axum::serve(listener, handler.into_make_service()).into_future());
        Ok(())
    }
}

/// Writes a copy of the administrator's kubeconfig with `change` applied.
pub(super) fn kubeconfig(
    sandbox: &Sandbox,
    change: impl FnOnce(&mut Value),
) -> Result<NamedTempFile> {
    let mut config = serde_json::from_slice(&fs::read(sandbox.control_plane().kubeconfig())?)?;
    change(&mut config);
    let file = NamedTempFile::new()?;
    fs::write(&file, config.to_string())?;
    Ok(file)
}

async fn listen() -> Result<(TcpListener, String)> {
    let listener = TcpListener::bind("127.0.0.1:0").await?;
    let url = format!("http://{}", listener.local_addr()?);
    Ok((listener, url))
}

struct Tls(TcpListener, TlsAcceptor);

impl Listener for Tls {
    type Io = TlsStream<TcpStream>;
    type Addr = SocketAddr;

    async fn accept(&mut self) -> (Self::Io, SocketAddr) {
        loop {
            let (stream, peer) = Listener::accept(&mut self.0).await;
            if let Ok(stream) = self.1.accept(stream).await {
                return (stream, peer);
            }
        }
    }

    fn local_addr(&self) -> std::io::Result<SocketAddr> {
        self.0.local_addr()
    }
}
