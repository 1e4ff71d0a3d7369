//! Hands one permitted message to a real server, on a connection of its own.

use std::io;
use std::time::Duration;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use bytes::Bytes;
use policy::Permit;

use super::lines::Server;
use super::login::Login;
use super::request::Sender;
use crate::pipeline::Pipeline;
use crate::upstream::{Connector, SendError};

const HELLO: &str = "EHLO localhost";
/// How long a server has to answer `QUIT`.
const GOODBYE: Duration = Duration::from_secs(1);
const MAX_REPLY: usize = 64 << 10;

pub(super) struct Envelope {
    pub from: String,
    pub to: Vec<String>,
    /// Its client sent it over TLS.
    pub has_tls: bool,
}

struct Reply {
    code: u16,
    /// All of its lines.
    words: String,
}

/// Why the server was not given the message.
enum Stop {
    Refused(Reply),
    Broken(io::Error),
}

impl From<io::Error> for Stop {
    fn from(error: io::Error) -> Self {
        Self::Broken(error)
    }
}

impl Reply {
    async fn read(server: &mut Server) -> io::Result<Self> {
        let mut words = String::new();
        while words.len() < MAX_REPLY {
            let line = String::from_utf8_lossy(&server.lines.read().await?).into_owned();
            words += &line;
            match line.get(..3).and_then(|code| code.parse().ok()) {
                Some(_) if line.get(3..4) == Some("-") => {}
                Some(code) => return Ok(Self { code, words }),
                None => break,
            }
        }
        Err(io::Error::other("its answer is not SMTP"))
    }

    /// Whether an answer to `EHLO` has this word.
    fn offers(&self, word: &str) -> bool {
        self.words.split([' ', '-', '=', '\r', '\n']).any(|own| own.eq_ignore_ascii_case(word))
    }
}

/// Sends the line, if there is one. The reply's code must be in the same hundred as `wanted`.
async fn step(server: &mut Server, line: Option<&str>, wanted: u16) -> Result<Reply, Stop> {
    if let Some(line) = line {
        server.lines.say(line).await?;
    }
    match Reply::read(server).await? {
        reply if reply.code / 100 == wanted / 100 => Ok(reply),
        reply if reply.code >= 400 => Err(Stop::Refused(reply)),
        reply => Err(io::Error::other(format!("it answered {} where {wanted} was due", reply.code)).into()),
    }
}

async fn log_in(server: &mut Server, offers: &Reply, login: &Login) -> Result<Reply, Stop> {
    let answer = STANDARD.encode(login.answer());
    match login {
        Login::Token { .. } => {
            server.lines.say(&format!("AUTH XOAUTH2 {answer}")).await?;
            match Reply::read(server).await? {
                // The cause of a refusal comes as a question, which takes an empty answer.
                reply if reply.code == 334 => step(server, Some(""), 235).await,
                reply if reply.code == 235 => Ok(reply),
                reply => Err(Stop::Refused(reply)),
            }
        }
        Login::Password { .. } if offers.offers("PLAIN") => {
            step(server, Some(&format!("AUTH PLAIN {answer}")), 235).await
        }
        Login::Password { user, password } => {
            step(server, Some("AUTH LOGIN"), 334).await?;
            step(server, Some(&STANDARD.encode(user)), 334).await?;
            step(server, Some(&STANDARD.encode(password)), 235).await
        }
    }
}

impl Envelope {
    /// All that comes before the message. If one recipient is refused, it goes to none.
    async fn announce(
        &self,
        server: &mut Server,
        (connector, permit): (&Connector, &Permit),
        login: Option<Login>,
        message: &[u8],
    ) -> Result<(), Stop> {
        step(server, None, 220).await?;
        let mut offers = step(server, Some(HELLO), 250).await?;
        if !server.has_tls && offers.offers("STARTTLS") {
            step(server, Some("STARTTLS"), 220).await?;
            server.start_tls(connector, permit).await?;
            offers = step(server, Some(HELLO), 250).await?;
        }
        server.refuse_the_clear(permit, self.has_tls || login.is_some())?;
        if let Some(login) = login {
            log_in(server, &offers, &login).await?;
        }
        let is_ascii = self.to.iter().chain([&self.from]).all(|address| address.is_ascii());
        let wide = if !message.is_ascii() && offers.offers("8BITMIME") { " BODY=8BITMIME" } else { "" };
        let line = format!("MAIL FROM:<{}>{wide}{}", self.from, if is_ascii { "" } else { " SMTPUTF8" });
        step(server, Some(&line), 250).await?;
        for recipient in &self.to {
            step(server, Some(&format!("RCPT TO:<{recipient}>")), 250).await?;
        }
        step(server, Some("DATA"), 354).await.map(drop)
    }
}

impl Sender for Envelope {
    async fn send(
        self,
        pipeline: &Pipeline,
        permit: &Permit,
        login: Option<Login>,
        message: Bytes,
    ) -> Result<(u16, Vec<u8>), SendError> {
        let mut server = Server::connect(&pipeline.connector, permit).await?;
        let reply = match self.announce(&mut server, (&pipeline.connector, permit), login, &message).await {
            Err(Stop::Broken(error)) => return Err(SendError::Unsent(error.to_string())),
            Err(Stop::Refused(reply)) => reply,
            Ok(()) if !pipeline.connector.lets_through(permit) => return Err(SendError::Shadowed),
            Ok(()) => {
                let lines = message.split_inclusive(|byte| *byte == b'\n');
                let lines =
                    lines.flat_map(|line| [if line.starts_with(b".") { &b"."[..] } else { b"" }, line]);
                let stuffed = Vec::from_iter(lines.chain([&b".\r\n"[..]]).flatten().copied());
                server.lines.write(&stuffed).await.map_err(SendError::Broken)?;
                Reply::read(&mut server).await.map_err(SendError::Broken)?
            }
        };
        _ = tokio::time::timeout(GOODBYE, step(&mut server, Some("QUIT"), 221)).await;
        Ok((reply.code, reply.words.into_bytes()))
    }
}
