//! Takes mail from a host's client. Each message is one `POST`, whose headers hold its envelope.

use std::io;
use std::sync::Arc;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use hyper::header::HeaderValue;
use mail_parser::MessageParser;
use policy::Action;
use serde_json::Value;
use smtp_proto::request::receiver::DataReceiver;
use smtp_proto::{AUTH_LOGIN, AUTH_PLAIN, AUTH_XOAUTH2, Request};

use super::lines::Client;
use super::login::{Login, Mechanism};
use super::request::{Answer, MailRequest};
use super::smtp_server::Envelope;
use crate::message::body::{MAX_BODY, too_large};
use crate::message::buffer::Buffered;
use crate::pipeline::Connection;

/// SMTP asks a server to take at least 100.
const MAX_RECIPIENTS: usize = 500;
const OK: &str = "250 2.0.0 OK";
const OUT_OF_ORDER: &str = "503 5.5.1 Bad sequence of commands";

struct Session<'a> {
    connection: &'a Arc<Connection>,
    client: Client,
    login: Option<Login>,
    envelope: Option<Envelope>,
}

pub(super) async fn serve(connection: &Arc<Connection>, client: Client) -> io::Result<()> {
    let mut session = Session { connection, client, login: None, envelope: None };
    session.client.lines.say(&format!("220 {} ESMTP", connection.place.host())).await?;
    loop {
        let line = session.client.lines.read().await?;
        let reply = match Request::parse(&mut line.iter()) {
            Ok(Request::Quit) => return session.client.lines.say("221 2.0.0 Bye").await,
            Ok(Request::StartTls) if !session.client.has_tls => {
                session.client.lines.say("220 2.0.0 Ready to start TLS").await?;
                session.client.start_tls().await?;
                (session.login, session.envelope) = (None, None);
                continue;
            }
            Ok(request) => session.answer(request).await?,
            Err(_) => "500 5.5.2 The command cannot be read".to_owned(),
        };
        session.client.lines.say(&reply).await?;
    }
}

impl Session<'_> {
    async fn answer(&mut self, request: Request<std::borrow::Cow<'_, str>>) -> io::Result<String> {
        let reply = match request {
            Request::Ehlo { .. } => {
                self.envelope = None;
                let (name, tls) =
                    (self.connection.place.host(), if self.client.has_tls { "" } else { "250-STARTTLS\r\n" });
                let rest = "250-8BITMIME\r\n250-SMTPUTF8\r\n250 AUTH PLAIN LOGIN XOAUTH2";
                return Ok(format!("250-{name}\r\n250-SIZE {MAX_BODY}\r\n{tls}{rest}"));
            }
            Request::Helo { .. } | Request::Rset => {
                self.envelope = None;
                OK
            }
            Request::Noop { .. } => OK,
            Request::Auth { mechanism, initial_response } => {
                self.log_in(mechanism, &initial_response).await?
            }
            Request::Mail { from } if is_plain(&from.address) => {
                let has_tls = self.client.has_tls;
                self.envelope = Some(Envelope { from: from.address.into_owned(), to: Vec::new(), has_tls });
                OK
            }
            Request::Rcpt { to } if is_plain(&to.address) => match &mut self.envelope {
                Some(envelope) if envelope.to.len() < MAX_RECIPIENTS => {
                    envelope.to.push(to.address.into_owned());
                    OK
                }
                Some(_) => "452 4.5.3 Too many recipients",
                None => OUT_OF_ORDER,
            },
            Request::Mail { .. } | Request::Rcpt { .. } => "553 5.1.3 The address must be a plain one",
            Request::Data => match self.envelope.take_if(|envelope| !envelope.to.is_empty()) {
                Some(envelope) => return self.take_message(envelope).await,
                None => OUT_OF_ORDER,
            },
            _ => "502 5.5.1 The command is not offered",
        };
        Ok(reply.to_owned())
    }

    async fn log_in(&mut self, mechanism: u64, first: &str) -> io::Result<&'static str> {
        let mechanism = match mechanism {
            AUTH_PLAIN => Mechanism::Plain,
            AUTH_LOGIN => Mechanism::Login,
            AUTH_XOAUTH2 => Mechanism::OAuth,
            _ => return Ok("504 5.5.4 The mechanism is not offered"),
        };
        let first = (!first.is_empty()).then(|| STANDARD.decode(first).unwrap_or_default());
        self.login = Login::ask(&mut self.client.lines, "334", mechanism, first).await?;
        Ok(if self.login.is_some() { "235 2.7.0 Accepted" } else { "501 5.5.2 The login cannot be read" })
    }

    async fn take_message(&mut self, envelope: Envelope) -> io::Result<String> {
        self.client.lines.say("354 Go on").await?;
        let (mut receiver, mut message, mut has_ended) = (DataReceiver::new(), Vec::new(), false);
        let mut room = self.connection.pipeline.room.empty_share();
        while !has_ended {
            let take = |bytes: &[u8]| {
                let mut rest = bytes.iter();
                has_ended = receiver.ingest(&mut rest, &mut message);
                bytes.len() - rest.len()
            };
            self.client.lines.read_some(take).await?;
            if message.len() > MAX_BODY {
                self.connection
                    .refuse(&Action::Oversized(&too_large()), "its message is too large".to_owned());
                self.client.lines.say(&format!("552 5.3.4 The message is refused: {}", too_large())).await?;
                return Err(io::ErrorKind::UnexpectedEof.into());
            }
            room.resize(message.len())?;
        }
        Ok(
            match request(envelope, self.login.as_ref(), with_whole_lines(&message))
                .run(self.connection)
                .await
            {
                Answer::Servers(words) => String::from_utf8_lossy(&words).trim_end().to_owned(),
                Answer::Taken => OK.to_owned(),
                Answer::Refused(why) => format!("550 5.7.1 {why}"),
                Answer::Failed(why) => format!("451 4.4.0 {why}"),
            },
        )
    }
}

/// A quoted or a routed address could lead elsewhere than it seems to.
fn is_plain(address: &str) -> bool {
    !address.contains(|c: char| c.is_control() || c.is_whitespace() || "<>(),;:\"\\".contains(c))
}

/// Every line ends in CR and LF, so that no server can find a message's end where the gateway saw none.
fn with_whole_lines(message: &[u8]) -> Vec<u8> {
    let lines = message.strip_suffix(b"\n").unwrap_or(message).split(|byte| *byte == b'\n');
    let lines = lines.flat_map(|line| line.strip_suffix(b"\r").unwrap_or(line).split(|byte| *byte == b'\r'));
    lines.flat_map(|line| [line, b"\r\n"]).flatten().copied().collect()
}

fn request(envelope: Envelope, login: Option<&Login>, message: Vec<u8>) -> MailRequest<Envelope> {
    let mut headers = login.map(Login::headers).unwrap_or_default();
    for (name, value) in [("mail-from", envelope.from.clone()), ("rcpt-to", envelope.to.join(", "))] {
        HeaderValue::from_bytes(value.as_bytes())
            .into_iter()
            .for_each(|value| _ = headers.insert(name, value));
    }
    let mut fields = vec![("recipients".to_owned(), Value::from(envelope.to.clone()))];
    fields.push(("sender".to_owned(), envelope.from.clone().into()));
    // SendGrid sends to those whom this header names, in place of the envelope's.
    let parsed = MessageParser::default().parse_headers(&message);
    let named = parsed.iter().flat_map(|parsed| parsed.headers_raw());
    for (name, text) in named.filter(|(name, _)| name.eq_ignore_ascii_case("x-smtpapi")) {
        let unread = || serde_json::json!({ "to": "(a list that cannot be read)" });
        fields.push((
            name.to_owned(),
            serde_json::from_str(&text.replace("\r\n", "")).unwrap_or_else(|_| unread()),
        ));
    }
    let (target, message) = ("/".to_owned(), Buffered::of(message));
    MailRequest { method: "POST", target, other_path: None, headers, fields, message, sender: envelope }
}

#[test]
fn each_kind_of_line_ending_becomes_the_one_that_every_server_reads_alike() {
    assert_eq!(with_whole_lines(b"a\r\nb\n.\rc\r\n\r\nd"), b"a\r\nb\r\n.\r\nc\r\n\r\nd\r\n");
    assert_eq!(with_whole_lines(b"a\r\n"), b"a\r\n");
}
