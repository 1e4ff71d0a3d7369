//! Writes permitted commands to a real server. One connection serves all of a client's.

use std::io;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use imap_codec::fragmentizer::{FragmentInfo, Fragmentizer};
use imap_codec::imap_types::command::CommandBody;
use policy::Permit;
use tokio::sync::Mutex;

use super::imap_commands::{TAG, written};
use super::lines::Server;
use super::login::Login;
use super::request::Sender;
use crate::message::body::{MAX_BODY, too_large};
use crate::message::room::Share;
use crate::pipeline::Pipeline;
use crate::upstream::SendError;

/// What the gateway holds towards the server.
#[derive(Default)]
pub(super) enum Link {
    #[default]
    NotYet,
    Open(Box<Session>),
    /// Its mailbox and its numbers are lost, so its client must start again.
    Lost,
}

pub(super) struct Session {
    server: Server,
    answers: Fragmentizer,
    /// The path of the mailbox that is open there.
    mailbox: Option<String>,
}

pub(super) struct Command {
    pub link: Arc<Mutex<Link>>,
    /// Lines, with a literal between each two.
    pub parts: Vec<Vec<u8>>,
    /// The mailbox that it was judged in, if it acts on the open one.
    pub within: Option<String>,
    pub opens: Option<String>,
    /// Names of items in the answer, each with the name that the client expects.
    pub renames: Vec<(&'static str, &'static str)>,
}

/// The server's untagged lines, and then its last one without the tag.
struct Heard {
    words: Vec<u8>,
    is_ok: bool,
    room: Share,
}

impl Heard {
    fn new(pipeline: &Pipeline) -> Self {
        Self { words: Vec::new(), is_ok: false, room: pipeline.room.empty_share() }
    }
}

impl Session {
    /// Reads one whole response.
    async fn next(&mut self, renames: &[(&str, &str)], heard: &mut Heard) -> io::Result<Vec<u8>> {
        let mut response = Vec::new();
        loop {
            let Some(fragment) = self.answers.progress() else {
                let (answers, mut more) = (&mut self.answers, 0);
                let take = |bytes: &[u8]| {
                    answers.enqueue_bytes(bytes);
                    more = bytes.len();
                    more
                };
                self.server.lines.read_some(take).await?;
                heard.room.resize(heard.words.len() + answers.message_bytes().len() + more)?;
                if answers.is_max_message_size_exceeded() || heard.words.len() > MAX_BODY {
                    return Err(io::Error::other(format!("ask for fewer messages at once: {}", too_large())));
                }
                continue;
            };
            let mut bytes = self.answers.fragment_bytes(fragment).to_vec();
            for (name, expected) in renames.iter().filter(|_| matches!(fragment, FragmentInfo::Line { .. })) {
                if let Some(at) = memchr::memmem::rfind(&bytes, name.as_bytes()) {
                    bytes.splice(at..at + name.len(), expected.bytes());
                }
            }
            response.extend(bytes);
            if self.answers.is_message_complete() {
                return Ok(response);
            }
        }
    }

    /// Each time that the server asks for more, it gets the next two parts, or else an empty line.
    async fn exchange(
        &mut self,
        parts: &[Vec<u8>],
        renames: &[(&str, &str)],
        heard: &mut Heard,
    ) -> io::Result<()> {
        let Some((first, rest)) = parts.split_first() else { return Err(io::ErrorKind::InvalidInput.into()) };
        let mut rest = rest.chunks(2);
        self.server.lines.write(first).await?;
        loop {
            let response = self.next(renames, heard).await?;
            if response.starts_with(b"+") {
                self.server.lines.write(&rest.next().map_or(b"\r\n".to_vec(), <[_]>::concat)).await?;
            } else if let Some(last) = response.strip_prefix(format!("{TAG} ").as_bytes()) {
                heard.is_ok = last.get(..2).is_some_and(|word| word.eq_ignore_ascii_case(b"OK"));
                heard.words.extend(last);
                return Ok(());
            } else {
                heard.words.extend(response);
            }
        }
    }

    /// Gives what the server said to the login.
    async fn begin(
        &mut self,
        pipeline: &Pipeline,
        permit: &Permit,
        login: Option<Login>,
    ) -> io::Result<Heard> {
        let mut heard = Heard::new(pipeline);
        self.next(&[], &mut heard).await?;
        if !self.server.has_tls {
            self.exchange(&written(CommandBody::StartTLS), &[], &mut heard).await?;
            if heard.is_ok {
                self.server.start_tls(&pipeline.connector, permit).await?;
                self.answers = Fragmentizer::new(MAX_BODY as u32);
            }
        }
        self.server.refuse_the_clear(permit, true)?;
        let parts = match login.ok_or(io::ErrorKind::PermissionDenied)? {
            Login::Password { user, password } => {
                written(CommandBody::login(user, password).map_err(|_| io::ErrorKind::InvalidInput)?)
            }
            token => {
                let answer = format!("{}\r\n", STANDARD.encode(token.answer()));
                vec![format!("{TAG} AUTHENTICATE XOAUTH2\r\n").into_bytes(), answer.into_bytes()]
            }
        };
        heard.words.clear();
        self.exchange(&parts, &[], &mut heard).await?;
        Ok(heard)
    }
}

impl Sender for Command {
    async fn send(
        self,
        pipeline: &Pipeline,
        permit: &Permit,
        login: Option<Login>,
        _: Bytes,
    ) -> Result<(u16, Vec<u8>), SendError> {
        let mut link = self.link.lock().await;
        let mut session = match std::mem::take(&mut *link) {
            Link::Open(session) => session,
            Link::NotYet | Link::Lost => {
                let server = Server::connect(&pipeline.connector, permit).await?;
                let answers = Fragmentizer::new(MAX_BODY as u32);
                let mut session = Box::new(Session { server, answers, mailbox: None });
                match session.begin(pipeline, permit, login).await {
                    Ok(heard) if heard.is_ok => session,
                    Ok(heard) => return Ok((401, heard.words)),
                    Err(error) => return Err(SendError::Unsent(error.to_string())),
                }
            }
        };
        *link = Link::Lost;
        // Something else may have answered the client's own command to open it.
        if self.within.is_some() && self.within != session.mailbox {
            return Err(SendError::Unsent("the server has another mailbox open".to_owned()));
        }
        let mut heard = Heard::new(pipeline);
        session.exchange(&self.parts, &self.renames, &mut heard).await.map_err(SendError::Broken)?;
        if self.opens.is_some() {
            session.mailbox = self.opens.filter(|_| heard.is_ok);
        }
        *link = Link::Open(session);
        Ok((if heard.is_ok { 200 } else { 422 }, heard.words))
    }
}
