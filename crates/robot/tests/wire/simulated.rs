//! The client against the simulated Robot, which shares no code with it.

mod limits;
mod networks;
mod servers;

use std::net::Ipv4Addr;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use hetzner_robot::{Builder, Client, Error, ErrorCode, Robot, server::ServerNumber};
use ironherd_sim::hetzner::{ServerSpec, Simulator, Timing};
use jiff::Timestamp;

use crate::stub::login;

const USER: &str = "#ws+team";
const PASSWORD: &str = "right-horse-battery";
const SERVER: ServerNumber = ServerNumber(321);

/// One account with one server.
struct Scene {
    hetzner: Simulator,
    address: Ipv4Addr,
    ahead: Arc<Mutex<Duration>>,
}

impl Scene {
    async fn start() -> Self {
        let hetzner = Simulator::start(Timing::default()).await.unwrap();
        hetzner.add_account(USER, PASSWORD);
        let address = hetzner.add_server(USER, ServerSpec::new(321)).unwrap();
        Self { hetzner, address, ahead: Arc::default() }
    }

    fn builder(&self) -> Builder {
        let ahead = self.ahead.clone();
        let builder = Robot::builder().base_url(self.hetzner.robot_url()).isolated();
        builder.clock(move || Timestamp::now() + *ahead.lock().unwrap())
    }

    fn client(&self) -> Client {
        login(&self.builder().build().unwrap(), USER, PASSWORD)
    }

    /// Moves Robot's clock and the client's.
    fn advance(&self, by: Duration) {
        self.hetzner.advance(by);
        *self.ahead.lock().unwrap() += by;
    }
}

#[track_caller]
fn code<T: std::fmt::Debug>(result: Result<T, Error>) -> ErrorCode {
    let error = result.unwrap_err();
    error.code().unwrap_or_else(|| panic!("{error:?} has no code")).clone()
}
