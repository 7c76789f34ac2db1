//! Robot's HTTP API. Each family of endpoints is one file, and one entry in `FAMILIES`.

mod activation;
mod blocks;
mod boot;
mod cancellation;
mod failover;
mod firewall;
mod http;
mod installer;
mod ip;
mod key;
mod quotas;
mod rdns;
mod reset;
mod rules;
mod server;
mod subnet;
mod template;
mod vswitch;
mod wire;
mod wol;

pub(super) use self::http::serve;
pub(super) use self::quotas::quota;
use self::wire::{Answer, Form, Reply, Request};
use super::account::Account;
use super::fleet::{Feature, Server};
use super::gate::WINDOW;
use super::world::World;

const FAMILIES: &[Family] = &[
    boot::FAMILY,
    failover::FAMILY,
    firewall::FAMILY,
    ip::FAMILY,
    key::FAMILY,
    rdns::FAMILY,
    reset::FAMILY,
    server::FAMILY,
    subnet::FAMILY,
    vswitch::FAMILY,
    wol::FAMILY,
];

/// A family of endpoints: all those with the same first path segment, such as `/reset`.
struct Family {
    name: &'static str,
    reads_per_hour: usize,
    writes_per_hour: usize,
    /// The handler. It takes the method and the path segments after the first.
    answer: fn(&mut Session<'_>, &str, &[&str]) -> Answer,
}

/// A call that has passed the login and quota checks.
struct Session<'a> {
    world: &'a mut World,
    user: &'a str,
    form: &'a Form,
    query: &'a Form,
}

impl Family {
    fn named(name: &str) -> Option<&'static Self> {
        FAMILIES.iter().find(|family| family.name == name)
    }
}

impl Session<'_> {
    fn account(&self) -> &Account {
        &self.world.accounts[self.user]
    }

    fn account_mut(&mut self) -> &mut Account {
        self.world.account(self.user)
    }

    fn servers(&self) -> impl Iterator<Item = &Server> {
        self.world.servers.values().filter(|server| server.owner.as_deref() == Some(self.user))
    }

    /// Finds a server by its number or, for older clients, by its main address. Another account's
    /// server gets the same 404 as one that does not exist.
    fn server(&mut self, id: &str) -> Result<&mut Server, Reply> {
        let by_address = || Some(self.servers().find(|it| it.has_main_ip(id))?.spec.number);
        let number = id.parse().ok().or_else(by_address);
        number
            .and_then(|number| self.world.servers.get_mut(&number))
            .filter(|server| server.owner.as_deref() == Some(self.user))
            .ok_or_else(|| Reply::error(404, "SERVER_NOT_FOUND"))
    }

    /// Finds a server, and returns a 404 with `code` if it lacks `feature`.
    fn server_with(
        &mut self,
        number: &str,
        feature: Feature,
        code: &str,
    ) -> Result<&mut Server, Reply> {
        Some(self.server(number)?)
            .filter(|server| server.contract.offers(feature))
            .ok_or_else(|| Reply::error(404, code))
    }
}

/// Applies a call and logs it.
fn apply(world: &mut World, request: &Request) -> Reply {
    let blocked = world.logins.is_blocked(world.now);
    let reply = answer(world, request).unwrap_or_else(|error| error);
    world.calls.push(request.logged(reply.status, blocked || reply.status == 403));
    reply
}

fn answer(world: &mut World, request: &Request) -> Answer {
    let known = request.credentials.as_ref().filter(|(user, password)| {
        world.accounts.get(user).is_some_and(|account| account.password == *password)
    });
    let admitted = world.logins.attempt(known.is_some(), world.now);
    let (user, _) = known.filter(|_| admitted).ok_or_else(|| Reply::error(401, "UNAUTHORIZED"))?;

    let segments: Vec<_> = request.path.split('/').skip(1).collect();
    let (first, rest) = segments.split_first().ok_or_else(Reply::not_found)?;
    let family = Family::named(first).ok_or_else(Reply::not_found)?;
    // Assume the worst case: a call counts against the quota even if it then fails.
    let now = world.now;
    let quota = quota(world, user, &request.method, quotas::counter(family, &request.method, rest));
    if quota.spend(1, now) == 0 {
        return Err(Reply::rate_limited(quota.limit, WINDOW));
    }
    let mut session = Session { world, user, form: &request.form, query: &request.query };
    (family.answer)(&mut session, &request.method, rest)
}
