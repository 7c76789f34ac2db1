//! The simulated Hetzner Cloud API, and [`Project`], a test's handle on one project.
//!
//! A change takes effect when its action ends, shortly after the call. The resource is locked until
//! then. Cloud servers use the same model as dedicated servers, so
//! [`Simulator::server`](super::Simulator::server) and similar methods accept a cloud server's ID.

mod balancers;
mod handle;
mod networks;
mod outage;
mod render;
mod routes;
mod servers;
mod session;
mod types;
mod wire;

use std::io;

use axum::body::Bytes;
use axum::http::request::Parts;
use axum::response::Response;
use jiff::Timestamp;
use tokio::net::TcpListener;

pub use self::handle::Project;
use self::session::Session;
use self::wire::Refusal;
use super::faults::Fault;
use super::http::{self, ApiRequest};
pub use super::projects::model::{
    Balancer, Contents, Firewall, Labels, Network, PlacementGroup, Resource, Server, Service,
    Subnet, Target,
};
pub use super::projects::{Access, Outage, Request};
use super::projects::{Cloud, catalog};
use super::site::Site;
use super::world::World;

pub(super) async fn serve(listener: TcpListener, site: Site) -> io::Result<()> {
    http::serve::<Request>(listener, site).await
}

impl Cloud {
    fn reply(&mut self, request: &Request, mut response: Response, now: Timestamp) -> Response {
        if let Some((project, Access::ReadWrite | Access::ReadOnly)) =
            self.project_of(&request.token)
        {
            response.headers_mut().extend(project.rate_limit.headers(now));
        }
        self.requests.push(Request { status: response.status().as_u16(), ..request.clone() });
        response
    }
}

impl ApiRequest for Request {
    fn read(head: &Parts, body: &Bytes) -> Self {
        Self::from_http(head, body)
    }

    fn take_fault(&self, world: &mut World) -> Option<Fault> {
        world.cloud.project_of(&self.token)?.0.faults.take(&self.method, &self.path)
    }

    fn apply(&self, site: &Site) -> Response {
        let world = &mut *site.world.lock();
        let outage = world.cloud.project_of(&self.token).and_then(|(it, _)| it.outage.clone());
        let outage = outage.filter(|(method, _)| ["*", self.method.as_str()].contains(&&**method));
        let mut apply = || admit(world, site, self).and_then(|mut session| session.route(self));
        let response = match outage {
            Some((_, outage)) => outage::response(outage, self, apply),
            None => wire::response(apply()),
        };
        world.cloud.reply(self, response, world.now)
    }

    fn fail(&self, world: &mut World, status: u16, code: Option<&str>) -> Response {
        world.cloud.reply(self, wire::response(Err(Refusal::injected(status, code))), world.now)
    }
}

fn admit<'a>(
    world: &'a mut World,
    site: &'a Site,
    request: &Request,
) -> Result<Session<'a>, Refusal> {
    let found = world.cloud.project_of(&request.token).filter(|(_, it)| *it != Access::Revoked);
    let (project, access) =
        found.ok_or_else(|| Refusal::new(401, "unauthorized", "unable to authenticate"))?;
    if !project.rate_limit.take(world.now) {
        return Err(Refusal::new(429, "rate_limit_exceeded", "the rate limit is reached"));
    }
    if access == Access::ReadOnly && request.method != "GET" {
        return Err(Refusal::new(403, "token_readonly", "the token is read-only"));
    }
    Ok(Session { project, fleet: &mut world.servers, site, now: world.now, is_from_test: false })
}
