//! A minimal workload cluster API that only lists Nodes, which is all that the operator needs. It
//! saves each test from starting an API server.

use std::net::Ipv4Addr;

use anyhow::Result;
use axum::{
    Json, Router,
    extract::State,
    http::{StatusCode, Uri},
    routing::get,
};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::{Node, Workload};
use crate::sandbox::{Namespace, kubeconfig, leaks::API_TOKEN, manifests::add_cluster_secret};

/// Writes the Secret `<cluster>-kubeconfig`, and serves the API that it points to.
pub(in crate::sandbox) async fn serve(management: Namespace, workload: Workload) -> Result<()> {
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).await?;
    let server = format!("http://{}", listener.local_addr()?);
    let data = json!({"value": kubeconfig::with_token(&server, None, API_TOKEN)});
    add_cluster_secret(&management, workload.cluster(), "kubeconfig", data).await?;
    let routes = Router::new().route("/api/v1/nodes", get(list)).with_state(workload);
    Ok(axum::serve(listener, routes).await?)
}

async fn list(State(workload): State<Workload>, uri: Uri) -> Result<Json<Value>, StatusCode> {
    let nodes = workload.visible_nodes().ok_or(StatusCode::BAD_GATEWAY)?;
    let mut query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let selector = query.find(|(key, _)| key == "fieldSelector").map(|(_, value)| value);
    let name = selector.as_deref().map(|it| it.strip_prefix("metadata.name="));
    let name = name.map(|name| name.ok_or(StatusCode::BAD_REQUEST)).transpose()?;
    let is_listed = |node: &&Node| name.is_none_or(|name| name == node.name);
    let items: Value = nodes.iter().filter(is_listed).map(Node::manifest).collect();
    Ok(Json(json!({"apiVersion": "v1", "kind": "NodeList", "metadata": {}, "items": items})))
}
