//! The SSH server of one simulated server. It answers from recorded output and executes nothing.

mod clean;
mod commands;
mod inspect;
mod install;
mod output;
mod upload;

use std::collections::HashMap;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use russh::server::{self, Auth, ChannelOpenHandle, Config, Msg, Session, VerifiedPublicKey};
use russh::{Channel, ChannelId, MethodKind};
use tokio::net::{TcpListener, TcpStream};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;

use super::fleet::{Command, Server};
use super::world::{SharedWorld, World};

/// How long the connection that requested a reboot stays open, so that the reply arrives.
const REBOOT_GRACE_PERIOD: Duration = Duration::from_secs(2);
const INPUT_LIMIT: usize = 256 << 20;
const STDERR: u32 = 1;

/// Accepts SSH connections until the future is dropped, which closes all of them.
pub(super) async fn serve(listener: TcpListener, world: SharedWorld, number: u32) {
    let mut connections = JoinSet::new();
    loop {
        match listener.accept().await {
            Ok((stream, _)) => {
                drop(connections.spawn(serve_connection(stream, world.clone(), number)))
            }
            Err(error) => {
                tracing::warn!(number, %error, "the simulated sshd cannot accept a connection");
                tokio::time::sleep(Duration::from_millis(100)).await;
            }
        }
        while connections.try_join_next().is_some() {}
    }
}

/// Serves one connection until it closes or the boot ends. Closes it at once if no system is
/// running.
async fn serve_connection(
    mut stream: TcpStream,
    world: SharedWorld,
    number: u32,
) -> anyhow::Result<()> {
    if world.lock().server(number).spec.ssh_hangs {
        return Ok(tokio::io::copy(&mut stream, &mut tokio::io::sink()).await.map(drop)?);
    }
    let mut config = Config::default();
    config.methods = [MethodKind::PublicKey].as_slice().into();
    config.auth_rejection_time = Duration::ZERO;
    let boot_ended = match world.lock().server(number).boot() {
        Some(boot) => {
            config.keys = vec![boot.host_key.clone()];
            boot.ended.clone()
        }
        None => return Ok(()),
    };
    let rebooted = CancellationToken::new();
    let connection = Connection {
        world,
        number,
        boot_ended: boot_ended.clone(),
        rebooted: rebooted.clone(),
        reading: HashMap::new(),
    };
    stream.set_nodelay(true)?;
    let mut session = pin!(async {
        let (_handle, session) = server::start_stream(Arc::new(config), stream, connection).await?;
        session.await
    });
    if let Some(outcome) = boot_ended.run_until_cancelled(&mut session).await {
        outcome?;
    } else if rebooted.is_cancelled() {
        tokio::time::timeout(REBOOT_GRACE_PERIOD, session).await??;
    }
    Ok(())
}

struct Connection {
    world: SharedWorld,
    number: u32,
    boot_ended: CancellationToken,
    /// Cancelled once a command on this connection has rebooted the server.
    rebooted: CancellationToken,
    /// Commands that wait for the end of their input.
    reading: HashMap<ChannelId, (Command, Vec<u8>)>,
}

impl Connection {
    /// The server, or a disconnect error if the boot that accepted this connection has ended.
    fn server<'a>(&self, world: &'a mut World) -> Result<&'a mut Server, russh::Error> {
        if self.boot_ended.is_cancelled() {
            return Err(russh::Error::Disconnect);
        }
        Ok(world.server(self.number))
    }

    fn answer(
        &self,
        command: &Command,
        input: &[u8],
        channel: ChannelId,
        session: &mut Session,
    ) -> Result<(), russh::Error> {
        let outcome = self.world.pass(&command.name, || {
            let mut world = self.world.lock();
            let now = world.now;
            self.server(&mut world).map(|server| commands::answer(server, command, input, now))
        });
        let outcome = outcome.ok_or(russh::Error::Disconnect)??;
        if self.boot_ended.is_cancelled() {
            self.rebooted.cancel();
        }
        match outcome {
            Ok(output) => {
                session.data(channel, output.into_bytes())?;
                session.exit_status_request(channel, 0)?;
            }
            Err(failure) => {
                session.extended_data(channel, STDERR, format!("{}\n", failure.message))?;
                session.exit_status_request(channel, failure.status)?;
            }
        }
        session.eof(channel)?;
        session.close(channel)
    }
}

impl server::Handler for Connection {
    type Error = russh::Error;

    async fn auth_publickey(
        &mut self,
        user: &str,
        key: VerifiedPublicKey<'_>,
    ) -> Result<Auth, Self::Error> {
        let mut world = self.world.lock();
        let server = self.server(&mut world)?;
        if user == "root" && server.boot().is_some_and(|boot| boot.admits(key.public_key)) {
            server.history.ssh_logins += 1;
            return Ok(Auth::Accept);
        }
        // As sshd does, let the client try its next key.
        let proceed_with_methods = Some([MethodKind::PublicKey].as_slice().into());
        Ok(Auth::Reject { proceed_with_methods, partial_success: false })
    }

    async fn channel_open_session(
        &mut self,
        _: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        reply.accept().await;
        Ok(())
    }

    async fn shell_request(
        &mut self,
        channel: ChannelId,
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        session.channel_failure(channel)
    }

    async fn exec_request(
        &mut self,
        channel: ChannelId,
        line: &[u8],
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        let command = commands::parse(&String::from_utf8_lossy(line));
        self.server(&mut self.world.lock())?.history.commands.push(command.clone());
        session.channel_success(channel)?;
        if commands::reads_input(&command) {
            self.reading.insert(channel, (command, Vec::new()));
            return Ok(());
        }
        self.answer(&command, &[], channel, session)
    }

    async fn data(
        &mut self,
        channel: ChannelId,
        data: &[u8],
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        match self.reading.get_mut(&channel) {
            Some((_, input)) if input.len() > INPUT_LIMIT => return Err(russh::Error::Disconnect),
            Some((_, input)) => input.extend_from_slice(data),
            None => {}
        }
        Ok(())
    }

    async fn channel_eof(
        &mut self,
        channel: ChannelId,
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        match self.reading.remove(&channel) {
            Some((command, input)) => self.answer(&command, &input, channel, session),
            None => Ok(()),
        }
    }
}
