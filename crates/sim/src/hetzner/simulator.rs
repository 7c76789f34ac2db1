//! A test's handle on the simulator: sets it up, injects faults and inspects what happened.

use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use tokio::net::TcpListener;
use tokio::runtime::Handle;
use tokio_util::sync::CancellationToken;

use super::account::Account;
use super::faults::Fault;
use super::fleet::{Activation, Server, System};
use super::site::{Addresses, Site};
use super::world::SharedWorld;
use super::{Call, Disk, Hold, Key, Moment, ServerSnapshot, ServerSpec, Timing, cloud, robot};

/// A simulated Hetzner. Dropping it stops everything.
///
/// A method panics if it is given an account or a server that was never added, as that is a mistake
/// in the test.
pub struct Simulator {
    pub(super) world: SharedWorld,
    pub(super) site: Site,
    robot: SocketAddr,
    cloud: SocketAddr,
    /// Reserves the SSH port in the servers' network against other simulators and wildcard
    /// listeners.
    _reservation: TcpListener,
}

/// Test setup.
impl Simulator {
    /// Starts Robot and Hetzner Cloud, with no accounts, projects or servers.
    pub async fn start(timing: Timing) -> Result<Self> {
        Self::start_at(Addresses::on_loopback(), timing).await
    }

    /// Like [`Self::start`], but on the given addresses, so that real nodes in the same network
    /// namespace can reach the simulator.
    pub async fn start_at(addresses: Addresses, timing: Timing) -> Result<Self> {
        let reservation = TcpListener::bind((addresses.servers, addresses.ssh_port))
            .await
            .with_context(|| format!("cannot listen on {}", addresses.servers))?;
        let robot = TcpListener::bind((addresses.apis, 0)).await?;
        let cloud = TcpListener::bind((addresses.apis, 0)).await?;
        let site = Site {
            world: SharedWorld::new(),
            timing,
            addresses: Addresses { ssh_port: reservation.local_addr()?.port(), ..addresses },
            runtime: Handle::current(),
            stop: CancellationToken::new(),
        };
        let simulator = Self {
            world: site.world.clone(),
            site: site.clone(),
            robot: robot.local_addr()?,
            cloud: cloud.local_addr()?,
            _reservation: reservation,
        };
        tokio::spawn(robot::serve(robot, site.clone()));
        tokio::spawn(cloud::serve(cloud, site));
        Ok(simulator)
    }

    /// Robot's base URL, with no trailing slash.
    pub fn robot_url(&self) -> String {
        format!("http://{}", self.robot)
    }

    /// Hetzner Cloud's base URL, with no trailing slash.
    pub fn cloud_url(&self) -> String {
        format!("http://{}/v1", self.cloud)
    }

    /// The port on which every server serves SSH, whichever system it runs.
    pub fn ssh_port(&self) -> u16 {
        self.site.addresses.ssh_port
    }

    /// Adds an empty project to Hetzner Cloud, with a token that may read and write.
    pub fn add_project(&self, token: &str) -> cloud::Project {
        cloud::Project::add_to(&self.site, token)
    }

    /// Adds an account with no servers and no keys.
    #[track_caller]
    pub fn add_account(&self, user: &str, password: &str) {
        let account = Account { password: password.into(), ..Account::default() };
        let previous = self.world.lock().accounts.insert(user.into(), account);
        assert!(previous.is_none(), "the account {user} was added twice");
    }

    /// Changes an account's password.
    #[track_caller]
    pub fn set_password(&self, user: &str, password: &str) {
        self.world.lock().account(user).password = password.into();
    }

    /// Stores a public key in an account, and returns its MD5 fingerprint.
    #[track_caller]
    pub fn add_key(&self, user: &str, name: &str, openssh: &str) -> Result<String> {
        let mut world = self.world.lock();
        let key = Key::parse(name, openssh, world.now)?;
        let keys = &mut world.account(user).keys;
        ensure!(!keys.iter().any(|other| other.clashes_with(&key)), "{name} is already stored");
        keys.push(key.clone());
        Ok(key.fingerprint)
    }

    /// Adds a server to an account, and returns its address.
    #[track_caller]
    pub fn add_server(&self, user: &str, spec: ServerSpec) -> Result<Ipv4Addr> {
        let number = spec.number;
        let address = self.register(user, spec)?;
        self.site.serve_ssh(address, number)?;
        Ok(address)
    }

    /// Makes a server known to Robot, with no SSH server, and returns its address.
    #[track_caller]
    pub fn register(&self, user: &str, spec: ServerSpec) -> Result<Ipv4Addr> {
        let number = spec.number;
        let mut world = self.world.lock();
        world.account(user);
        ensure!(!world.servers.contains_key(&number), "server {number} was added twice");
        let address = self.site.next_address(&world.servers);
        world.servers.insert(number, Server::new(user, spec, address, self.site.timing));
        Ok(address)
    }

    /// Moves the simulated clock forward. This affects quotas, the login block, the expiry of a
    /// rescue activation, cancellation dates, the 30 seconds that a firewall or vSwitch is
    /// `in process`, and running boots and installs.
    pub fn advance(&self, by: Duration) {
        self.world.lock().skipped += by;
    }
}

/// Changes to a server that the client is not told about. The counts in its snapshot ignore them.
impl Simulator {
    /// Changes a server's spec, as in `change(321, ServerSpec::wrong_host_keys)`.
    #[track_caller]
    pub fn change(&self, number: u32, change: impl FnOnce(ServerSpec) -> ServerSpec) {
        let mut world = self.world.lock();
        let spec = &mut world.server(number).spec;
        *spec = ServerSpec { number, ..change(spec.clone()) };
    }

    /// Replaces the disk at `index`, while the server runs.
    #[track_caller]
    pub fn swap_disk(&self, number: u32, index: usize, disk: Disk) {
        self.world.lock().server(number).spec.disks[index] = disk;
    }

    /// Lets a hanging install finish. Later installs do not hang either.
    #[track_caller]
    pub fn release_install(&self, number: u32) {
        self.world.lock().server(number).spec.install_hangs = false;
    }

    /// Ends cloud-init, if the server still runs its installed system with this boot ID. With
    /// `error`, cloud-init fails and its log ends with that text.
    #[track_caller]
    pub fn end_cloud_init(&self, number: u32, boot_id: &str, error: Option<&str>) {
        let mut world = self.world.lock();
        let now = world.now;
        let server = world.server(number);
        if let Some(boot) = server.boot_mut().filter(|boot| boot.id == boot_id)
            && let System::Installed { cloud_init_ends, .. } = &mut boot.system
        {
            *cloud_init_ends = Some(now);
            server.spec.cloud_init_error = error.map(String::from);
        }
    }

    /// Reboots a server, or powers it on.
    #[track_caller]
    pub fn reboot(&self, number: u32) {
        let mut world = self.world.lock();
        let now = world.now;
        world.server(number).restart(now);
    }

    /// Boots a server into the rescue system, as a person would in Robot's web interface.
    #[track_caller]
    pub fn boot_rescue(&self, number: u32) {
        let mut world = self.world.lock();
        let now = world.now;
        let server = world.server(number);
        server.rescue.armed = Some(Activation::new("linux", Vec::new(), now));
        server.restart(now);
    }

    /// Powers a server off.
    #[track_caller]
    pub fn power_off(&self, number: u32) {
        self.world.lock().server(number).power_off();
    }

    /// Hangs a server's kernel. A hardware reset recovers the server; Ctrl+Alt+Del does not.
    #[track_caller]
    pub fn freeze(&self, number: u32) {
        self.world.lock().server(number).freeze();
    }

    /// Breaks a server's hardware: it stops answering and no reset brings it back.
    #[track_caller]
    pub fn kill(&self, number: u32) {
        self.change(number, ServerSpec::never_boots);
        self.freeze(number);
    }

    /// Repairs a server that never boots, and starts it.
    #[track_caller]
    pub fn revive(&self, number: u32) {
        self.change(number, |spec| ServerSpec { never_boots: false, ..spec });
        self.reboot(number);
    }

    /// Hands a server to another account. It keeps running.
    #[track_caller]
    pub fn transfer_server(&self, number: u32, user: &str) {
        let mut world = self.world.lock();
        world.account(user);
        world.server(number).owner = Some(user.into());
    }

    /// Cancels a server: it is off and Robot no longer knows it. Its snapshot stays readable.
    #[track_caller]
    pub fn remove_server(&self, number: u32) {
        self.world.lock().server(number).remove();
    }
}

/// Fault injection for Robot.
///
/// A `family` is the first segment of a path, such as `reset`. For quotas, every cancellation
/// counts as `server`, and every MAC change as `mac`.
///
/// A `path` matches as a prefix: `/boot` matches `/boot/321/rescue`, and `/` matches every path.
/// The `method` `*` matches every method. Faults apply before the login is checked, in the order in
/// which they were set.
impl Simulator {
    /// Sets how many calls an account may make in an hour.
    pub fn set_quota(&self, user: &str, method: &str, family: &str, limit: usize) {
        robot::quota(&mut self.world.lock(), user, method, family).limit = limit;
    }

    /// Uses up to `calls` of a quota, as another client of the account would. `usize::MAX`
    /// exhausts it.
    pub fn spend_quota(&self, user: &str, method: &str, family: &str, calls: usize) {
        let mut world = self.world.lock();
        let now = world.now;
        robot::quota(&mut world, user, method, family).spend(calls, now);
    }

    /// Answers the next `times` matching calls with an error of this status, without applying them.
    pub fn fail_next(&self, method: &str, path: &str, times: usize, status: u16) {
        self.world.lock().faults.add(method, path, Fault::Status { status, times });
    }

    /// Cancels the remaining failures of every [`fail_next`](Self::fail_next).
    pub fn end_failures(&self) {
        self.world.lock().faults.end_failures();
    }

    /// Answers the next matching call with this error, such as 500 and `WOL_FAILED`, without
    /// applying it.
    pub fn fail_next_with(&self, method: &str, path: &str, status: u16, code: &str) {
        self.world.lock().faults.add(method, path, Fault::Error { status, code: code.into() });
    }

    /// Applies the next matching call, then cuts its connection.
    pub fn lose_next_reply(&self, method: &str, path: &str) {
        self.world.lock().faults.add(method, path, Fault::LoseReply);
    }

    /// Holds the next matching call before it is applied.
    pub fn hold_next(&self, method: &str, path: &str) -> Hold {
        let (hold, held) = Hold::new();
        self.world.lock().faults.add(method, path, Fault::HoldCall(held));
        hold
    }

    /// Applies the next matching call, then holds its reply.
    pub fn hold_next_reply(&self, method: &str, path: &str) -> Hold {
        let (hold, held) = Hold::new();
        self.world.lock().faults.add(method, path, Fault::HoldReply(held));
        hold
    }

    /// Calls `cuts` before and after each HTTP request (with its method and path) and each SSH
    /// command (with its name). If `cuts` returns true, the connection is cut.
    pub fn intercept(&self, cuts: impl Fn(Moment, &str) -> bool + Send + Sync + 'static) {
        self.world.intercept(Box::new(cuts));
    }
}

/// Inspecting what happened.
impl Simulator {
    /// A server as it is now.
    #[track_caller]
    pub fn server(&self, number: u32) -> ServerSnapshot {
        self.observer().server(number)
    }

    /// The command lines of all SSH commands so far, as `ps` would have shown them on the servers.
    pub(crate) fn command_lines(&self) -> String {
        let world = self.world.lock();
        let commands = world.servers.values().flat_map(|server| &server.history.commands);
        commands.flat_map(|command| [&command.line, "\n"]).collect()
    }

    pub(crate) fn observer(&self) -> Observer {
        Observer(self.world.clone())
    }

    /// The keys that an account holds.
    #[track_caller]
    pub fn keys(&self, user: &str) -> Vec<Key> {
        self.world.lock().account(user).keys.clone()
    }

    /// Every call that Robot has answered or applied, oldest first.
    pub fn calls(&self) -> Vec<Call> {
        self.world.lock().calls.clone()
    }

    /// The calls that were refused because a quota was exhausted or the address was blocked.
    pub fn refused_calls(&self) -> Vec<Call> {
        self.calls().into_iter().filter(|call| call.refused).collect()
    }

    /// How many calls had wrong or no credentials.
    pub fn failed_logins(&self) -> usize {
        self.world.lock().logins.failures()
    }

    /// Whether failed logins have blocked the client's address.
    pub fn is_blocked(&self) -> bool {
        let world = self.world.lock();
        world.logins.is_blocked(world.now)
    }
}

/// A cloneable, read-only handle on the servers, for background tasks.
#[derive(Clone)]
pub(crate) struct Observer(SharedWorld);

impl Observer {
    #[track_caller]
    pub(crate) fn server(&self, number: u32) -> ServerSnapshot {
        self.0.lock().server(number).snapshot()
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        self.site.stop.cancel();
    }
}
