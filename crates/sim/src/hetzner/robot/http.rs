//! Connects Robot's API to the shared HTTP server.

use std::io;

use axum::body::Bytes;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Response};
use tokio::net::TcpListener;

use super::apply;
use super::wire::{Reply, Request};
use crate::hetzner::faults::Fault;
use crate::hetzner::http::{self, ApiRequest};
use crate::hetzner::site::Site;
use crate::hetzner::world::World;

pub(crate) async fn serve(listener: TcpListener, site: Site) -> io::Result<()> {
    http::serve::<Request>(listener, site).await
}

impl ApiRequest for Request {
    fn read(head: &Parts, body: &Bytes) -> Self {
        Self::new(head, body)
    }

    fn take_fault(&self, world: &mut World) -> Option<Fault> {
        world.faults.take(&self.method, &self.path)
    }

    fn apply(&self, site: &Site) -> Response {
        apply(&mut site.world.lock(), self).into_response()
    }

    fn fail(&self, world: &mut World, status: u16, code: Option<&str>) -> Response {
        world.calls.push(self.logged(status, false));
        let reply = code.map_or_else(|| Reply::injected(status), |it| Reply::error(status, it));
        reply.into_response()
    }
}
