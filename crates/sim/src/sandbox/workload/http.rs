//! The one call of a workload cluster's API that the operator makes.

use std::{io, net::SocketAddr};

use axum::{
    Json, Router,
    extract::State,
    http::{StatusCode, Uri},
    routing::get,
};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use super::{Node, Workload};

pub(in crate::sandbox) async fn serve(listener: TcpListener, workload: Workload) -> io::Result<()> {
    axum::serve(listener, Router::new().route("/api/v1/nodes", get(list)).with_state(workload))
        .await
}

pub(in crate::sandbox) fn kubeconfig(address: SocketAddr) -> String {
    let config = json!({
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "workload", "cluster": {"server": format!("http://{address}")}}],
        "users": [{"name": "admin", "user": {"token": crate::sandbox::leaks::WORKLOAD_TOKEN}}],
        "contexts": [{"name": "admin", "context": {"cluster": "workload", "user": "admin"}}],
        "current-context": "admin",
    });
    config.to_string()
}

async fn list(State(workload): State<Workload>, uri: Uri) -> Result<Json<Value>, StatusCode> {
    let mut state = workload.state();
    state.requests += 1;
    if state.is_disconnected {
        return Err(StatusCode::BAD_GATEWAY);
    }
    let mut query = form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes());
    let selector = query.find(|(key, _)| key == "fieldSelector").map(|(_, value)| value);
    let name = selector.as_deref().map(|it| it.strip_prefix("metadata.name="));
    let name = name.map(|name| name.ok_or(StatusCode::BAD_REQUEST)).transpose()?;
    let is_listed = |node: &&Node| !node.is_deleted && name.is_none_or(|name| name == node.name);
    let items: Value = state.nodes.values().filter(is_listed).map(Node::manifest).collect();
    Ok(Json(json!({"apiVersion": "v1", "kind": "NodeList", "metadata": {}, "items": items})))
}
