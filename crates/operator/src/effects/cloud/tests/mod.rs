//! The effects against the simulated Hetzner Cloud.

mod calls;
mod outages;
mod sharing;

use ironherd_core::effect::project::{Balancer, CloudServer, Labels};
use ironherd_core::effect::{Blueprint, NewServer, Reply};
use ironherd_sim::hetzner::{Simulator, Timing, cloud};
use jiff::SignedDuration;

use super::*;

const TOKEN: &str = "token";

/// Unwraps a reply, and panics unless it is this variant.
macro_rules! reply {
    ($variant:ident, $outcome:expr) => {
        match $outcome {
            Ok(Reply::$variant(content)) => content,
            other => panic!("{other:?} is no {}", stringify!($variant)),
        }
    };
}
use reply;

/// A simulated project in which cached lists never expire and actions finish at once.
struct Bench {
    hetzner: Simulator,
    cloud: cloud::Project,
    projects: Projects,
}

impl Bench {
    async fn start() -> Self {
        let hetzner = Simulator::start(Timing::default()).await.unwrap();
        let cloud = hetzner.add_project(TOKEN);
        cloud.set_action_time(Duration::ZERO);
        let mut settings = Settings::default();
        settings.poll_interval = SignedDuration::from_hours(1);
        settings.sync_period = SignedDuration::from_hours(1);
        let projects = Projects::new(&hetzner.cloud_url(), &settings).unwrap();
        Self { hetzner, cloud, projects }
    }

    async fn call(&self, call: CloudCall) -> Outcome {
        self.call_with(TOKEN, call).await
    }

    async fn call_with(&self, token: &str, call: CloudCall) -> Outcome {
        self.projects.call(&Redacted::new(token.into()), &call).await
    }

    async fn done(&self, call: CloudCall) {
        assert_eq!(self.call(call.clone()).await, Ok(Reply::Done), "{call:?}");
    }

    async fn create(&self, name: &str, what: Blueprint) -> Outcome {
        let project = self.projects.project(&Redacted::new(TOKEN.into())).unwrap();
        project.create(name, &labels(), &what).await
    }

    async fn create_server(&self, server: NewServer) -> CloudServer {
        *reply!(CloudServer, self.call(CloudCall::CreateServer(server.into())).await).unwrap()
    }

    async fn servers(&self) -> Arc<[CloudServer]> {
        reply!(CloudServers, self.call(CloudCall::ListServers).await)
    }

    async fn balancer(&self) -> Balancer {
        reply!(Balancers, self.call(CloudCall::ListBalancers).await)[0].clone()
    }

    fn reads_of(&self, path: &str) -> usize {
        self.cloud.requests().iter().filter(|it| it.method == "GET" && it.path == path).count()
    }
}

fn labels() -> Labels {
    [("caph-cluster-prod".into(), "owned".into())].into()
}

fn order(name: &str) -> NewServer {
    let mut server = NewServer::default();
    (server.name, server.labels) = (name.into(), labels());
    (server.type_, server.image, server.location) = ("cx23".into(), 101, "fsn1".into());
    server.ipv4 = true;
    server
}
