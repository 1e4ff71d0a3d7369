//! Git over SSH. The gateway is the client's server, and takes nothing but git's two commands.
//!
//! A fetch is one `GET` of the repository's path, and a push is one `POST`. The client needs no key: the gateway
//! logs in to the real server with the user's, once the request has its permit.

mod git;
mod server;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use policy::Action;
use russh::keys::PrivateKey;
use russh::server::{Auth, ChannelOpenHandle, Config, Handler, Msg, Session};
use russh::{Channel, ChannelId, ChannelMsg};
use tokio::net::TcpStream;

use crate::dialects::Dialect;
use crate::pipeline::Connection;
pub(crate) use git::GitCommand;

const MAX_CHANNELS: usize = 16;

pub(crate) async fn serve(connection: Arc<Connection>, stream: TcpStream, key: PrivateKey) -> io::Result<()> {
    let mut config = Config::default();
    (config.keys, config.max_channels) = (vec![key], MAX_CHANNELS);
    (config.auth_rejection_time, config.inactivity_timeout) = (Duration::ZERO, None);
    let client = Client { connection, user: String::new() };
    let session = russh::server::run_stream(config.into(), stream, client).await.map_err(io::Error::other)?;
    // A client that has what it wanted just closes its socket.
    _ = session.await;
    Ok(())
}

struct Client {
    connection: Arc<Connection>,
    user: String,
}

impl Handler for Client {
    type Error = russh::Error;

    async fn auth_none(&mut self, user: &str) -> Result<Auth, Self::Error> {
        user.clone_into(&mut self.user);
        Ok(Auth::Accept)
    }

    async fn channel_open_session(
        &mut self,
        channel: Channel<Msg>,
        reply: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        reply.accept().await;
        let serving = serve_channel(self.connection.clone(), self.user.clone(), channel);
        self.connection
            .host
            .tasks
            .spawn(self.connection.host.settled.clone().run_until_cancelled_owned(serving));
        Ok(())
    }

    async fn channel_open_direct_tcpip(
        &mut self,
        _: Channel<Msg>,
        host: &str,
        port: u32,
        _: &str,
        _: u32,
        _: ChannelOpenHandle,
        _: &mut Session,
    ) -> Result<(), Self::Error> {
        self.connection
            .refuse(&Action::Unreadable, format!("it asks SSH for a tunnel to {host:.255}:{port}"));
        Ok(())
    }

    /// A refusal comes as the command's own error, which git shows.
    async fn exec_request(
        &mut self,
        id: ChannelId,
        _: &[u8],
        session: &mut Session,
    ) -> Result<(), Self::Error> {
        session.channel_success(id)
    }

    async fn shell_request(&mut self, id: ChannelId, session: &mut Session) -> Result<(), Self::Error> {
        session.channel_success(id)
    }
}

async fn serve_channel(connection: Arc<Connection>, user: String, mut channel: Channel<Msg>) {
    let mut protocol = None;
    let asked = loop {
        match channel.wait().await {
            Some(ChannelMsg::SetEnv { variable_name, variable_value, .. })
                if variable_name == "GIT_PROTOCOL" =>
            {
                protocol = ["version=1", "version=2"].into_iter().find(|known| *known == variable_value);
            }
            Some(ChannelMsg::Exec { command, .. }) => break String::from_utf8_lossy(&command).into_owned(),
            Some(ChannelMsg::RequestShell { .. }) => break "a shell".to_owned(),
            Some(ChannelMsg::RequestSubsystem { name, .. }) => break name,
            Some(_) => {}
            None => return,
        }
    };
    match GitCommand::read(&asked, user, protocol) {
        Some(command) => git::run(&connection, command, channel).await,
        None => {
            connection.refuse(&Action::Unreadable, format!("it asks SSH for {asked:.200}"));
            let words = "blocked by Proofrange: only `git fetch` and `git push` pass over SSH";
            git::fail(&channel, Dialect::usual(&connection.pipeline.judge.policy).line(words)).await;
        }
    }
}
