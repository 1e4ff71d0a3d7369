//! One fetch or push, as the pipeline sees it. Its packs are recorded, and not read.

use std::io;
use std::sync::Arc;

use evidence::reading::{Reading, Says};
use hyper::HeaderMap;
use hyper::header::HeaderValue;
use policy::Permit;
use russh::server::Msg;
use russh::{Channel, ChannelMsg};
use tokio::io::AsyncWriteExt;

use super::server;
use crate::approvals::{First, Queue};
use crate::pipeline::{self, Connection, Decided, Direction, Parsed, Protocol, Shown};
use crate::upstream::SendError;

/// The number of a command's standard error, among SSH's other streams.
const STANDARD_ERROR: u32 = 1;
/// A server's report on a push comes last, and has a line for each ref.
const REPORT_SIZE: usize = 64 << 10;

#[cfg_attr(test, derive(Debug))]
pub(crate) struct GitCommand {
    pushes: bool,
    /// As the client wrote it.
    repository: String,
    user: String,
    protocol: Option<&'static str>,
}

impl GitCommand {
    /// The server gives the command to a shell, so the repository's name must have nothing that one reads.
    pub fn read(line: &str, user: String, protocol: Option<&'static str>) -> Option<Self> {
        let (program, quoted) = line.split_once(' ')?;
        let pushes = [("git-upload-pack", false), ("git-receive-pack", true)]
            .iter()
            .find(|(own, _)| *own == program)?
            .1;
        let repository = quoted.strip_prefix('\'')?.strip_suffix('\'')?;
        let is_plain = |text: &str| {
            !text.is_empty()
                && !text.starts_with('-')
                && text.chars().all(|c| c.is_ascii_alphanumeric() || "/._-~+@".contains(c))
        };
        let is_allowed = is_plain(repository) && !repository.contains("..") && is_plain(&user);
        is_allowed.then(|| Self { pushes, repository: repository.to_owned(), user, protocol })
    }

    /// Servers take a repository's name with or without `.git`.
    fn path(&self) -> String {
        let name = self.repository.trim_matches('/');
        format!("/{}", name.strip_suffix(".git").unwrap_or(name).trim_end_matches('/'))
    }

    pub fn line(&self) -> String {
        format!("git-{}-pack '{}'", if self.pushes { "receive" } else { "upload" }, self.repository)
    }
}

pub(super) async fn run(connection: &Arc<Connection>, command: GitCommand, client: Channel<Msg>) {
    let method = if command.pushes { "POST" } else { "GET" };
    let mut judged = policy::Request::plain(method, connection.url_of(command.path()));
    let mut headers = HeaderMap::new();
    HeaderValue::try_from(&command.user).into_iter().for_each(|user| _ = headers.insert("ssh-user", user));
    connection.pipeline.examiner.head(&mut judged, &headers);
    let parsed = Parsed { judged, version: None, body: None, shape: None };
    pipeline::run(connection, std::future::ready((parsed, GitRequest { command, headers, client }))).await;
}

pub(super) async fn fail(client: &Channel<Msg>, why: &str) {
    _ = client.extended_data_bytes(STANDARD_ERROR, format!("{why}\n")).await;
    end(client, 1).await;
}

async fn end(client: &Channel<Msg>, status: u32) {
    _ = (client.exit_status(status).await, client.eof().await, client.close().await);
}

struct GitRequest {
    command: GitCommand,
    headers: HeaderMap,
    client: Channel<Msg>,
}

impl GitRequest {
    /// Gives the command's exit status, and the end of its output.
    async fn carry(&mut self, decided: &Decided, permit: &Permit) -> Result<(u32, Vec<u8>), SendError> {
        if !permit.is_outside() {
            return Err(SendError::Unsent("nothing can stand in for a server over SSH".to_owned()));
        }
        let server = server::log_in(&decided.connection.pipeline, permit, &self.command.user).await?;
        decided.get_ready(permit).await?;
        let broken = |error| SendError::Broken(io::Error::other::<russh::Error>(error));
        let (mut output, input) = server.channel_open_session().await.map_err(broken)?.split();
        if let Some(protocol) = self.command.protocol {
            input.set_env(false, "GIT_PROTOCOL", protocol).await.map_err(broken)?;
        }
        input.exec(false, self.command.line()).await.map_err(broken)?;
        let (mut to_client, mut errors) =
            (self.client.make_writer(), self.client.make_writer_ext(Some(STANDARD_ERROR)));
        let up = async {
            loop {
                match self.client.wait().await {
                    Some(ChannelMsg::Data { data }) => {
                        decided.exchange.saw(Direction::Request, &data).map_err(SendError::Broken)?;
                        // A server that has ended says why on its own side.
                        _ = input.data_bytes(data).await;
                    }
                    Some(ChannelMsg::Eof) => _ = input.eof().await,
                    Some(_) => {}
                    None => return Err(SendError::Broken(io::Error::other(evidence::CLIENT_LEFT))),
                }
            }
        };
        let down = async {
            let (mut status, mut last) = (None, Vec::new());
            while let Some(message) = output.wait().await {
                match message {
                    ChannelMsg::Data { data } => {
                        decided.exchange.saw(Direction::Response, &data)?;
                        last.drain(..last.len().saturating_sub(REPORT_SIZE));
                        last.extend_from_slice(if self.command.pushes { &data } else { &[] });
                        to_client.write_all(&data).await?;
                    }
                    ChannelMsg::ExtendedData { data, .. } => errors.write_all(&data).await?,
                    ChannelMsg::ExitStatus { exit_status } => status = Some(exit_status),
                    _ => {}
                }
            }
            status.map(|status| (status, last)).ok_or(io::Error::from(io::ErrorKind::UnexpectedEof))
        };
        tokio::select! {
            failure = up => failure,
            ended = down => ended.map_err(SendError::Broken),
        }
    }
}

/// The command exits 0 even if the server has refused each ref.
fn outcome(status: u32, report: &[u8]) -> (u16, Reading) {
    let has = |word: &str| memchr::memmem::find(report, word.as_bytes()).is_some();
    match (status, has("ng refs/"), has("ok refs/")) {
        (0, false, _) => (200, Reading::SUCCEEDED),
        (0, true, true) => (200, Reading::new(Says::Failed, "the server took only some of the refs")),
        (0, true, false) => (200, Reading::new(Says::Refused, "the server took none of the refs")),
        _ => (500, Reading::new(Says::Failed, format!("git exited with {status} at the server"))),
    }
}

impl Protocol for GitRequest {
    type Reply = ();

    fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    fn shown(&self) -> Shown {
        Shown { headers: self.headers.clone(), ..Shown::default() }
    }

    fn become_approved(&mut self, _: First, _: &Queue) -> Option<()> {
        Some(())
    }

    async fn watch_body(&mut self, _: &Decided) {}

    async fn refuse(self, decided: &Decided) {
        let reason = decided.decision.reason();
        let why = decided.decision.detail().unwrap_or(reason.meaning());
        decided.exchange.failed(reason.meaning().to_owned());
        fail(&self.client, decided.dialect.line(&format!("blocked by Proofrange: {}: {why}", reason.code())))
            .await;
    }

    async fn send(mut self, decided: &Decided, permit: &Permit) {
        match self.carry(decided, permit).await {
            Ok((status, report)) => {
                let (code, reading) = outcome(status, &report);
                decided.exchange.conclude(code, reading);
                end(&self.client, status).await;
            }
            Err(error) => {
                drop(decided.unanswered(permit, &error));
                fail(
                    &self.client,
                    decided
                        .dialect
                        .line("Proofrange gateway error: the server could not be reached, or did not answer"),
                )
                .await;
            }
        }
    }
}

#[test]
fn only_gits_two_commands_with_a_plain_repository_are_read() {
    let read =
        |line: &str| GitCommand::read(line, "git".to_owned(), None).map(|own| (own.pushes, own.path()));
    assert_eq!(read("git-upload-pack '/shop/app.git/'"), Some((false, "/shop/app".to_owned())));
    assert_eq!(read("git-receive-pack 'shop/app'"), Some((true, "/shop/app".to_owned())));
    for other in [
        "ls",
        "git-upload-archive 'a'",
        "git-upload-pack 'a' 'b'",
        "git-upload-pack '--help'",
        "git-upload-pack 'a/../b'",
    ] {
        assert_eq!(read(other), None, "{other}");
    }
}
