//! Takes commands from a host's client. Each one that reaches a mailbox is a request, with its text in the query.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use imap_codec::CommandCodec;
use imap_codec::fragmentizer::{FragmentInfo, Fragmentizer};
use imap_codec::imap_types::IntoStatic;
use imap_codec::imap_types::auth::AuthMechanism;
use imap_codec::imap_types::command::CommandBody;
use imap_codec::imap_types::core::LiteralMode;
use imap_codec::imap_types::flag::{Flag, StoreResponse, StoreType};
use policy::{Action, Reason};
use tokio::sync::Mutex;

use super::imap_commands::{Meaning, TAG, only_peek, path_of, written};
use super::imap_server::{Command, Link};
use super::lines::Client;
use super::login::{Login, Mechanism};
use super::request::{Answer, MailRequest};
use crate::message::body::MAX_BODY;
use crate::message::buffer::Buffered;
use crate::pipeline::Connection;

const CAPABILITIES: &str =
    "IMAP4rev1 AUTH=PLAIN AUTH=XOAUTH2 ID IDLE MOVE NAMESPACE SASL-IR UIDPLUS UNSELECT";
/// How often the server is asked for news while the client idles.
const IDLE_PAUSE: Duration = Duration::from_secs(10);
const OK: &str = "OK Done";

struct Session<'a> {
    connection: &'a Arc<Connection>,
    client: Client,
    commands: Fragmentizer,
    login: Option<Login>,
    open: Option<Mailbox>,
    link: Arc<Mutex<Link>>,
}

struct Mailbox {
    path: String,
    is_read_only: bool,
    /// The client has marked a message, so closing the mailbox would remove that.
    has_deleted: bool,
}

pub(super) async fn serve(connection: &Arc<Connection>, client: Client) -> io::Result<()> {
    let (commands, link) = (Fragmentizer::new(MAX_BODY as u32), Arc::default());
    let mut session = Session { connection, client, commands, login: None, open: None, link };
    session.client.lines.say("* OK Ready").await?;
    loop {
        let (tag, command) = session.read().await?;
        let (is_last, starts_tls) =
            (command == Some(CommandBody::Logout), command == Some(CommandBody::StartTLS));
        let last_line = match command {
            Some(command) => session.answer(command).await?,
            None => "BAD The command cannot be read, or is not offered".to_owned(),
        };
        session.client.lines.say(&format!("{tag} {last_line}")).await?;
        if is_last {
            return Ok(());
        } else if matches!(*session.link.lock().await, Link::Lost) {
            return session.client.lines.say("* BYE The connection to the server is lost").await;
        } else if starts_tls && !session.client.has_tls {
            session.client.start_tls().await?;
            session.commands = Fragmentizer::new(MAX_BODY as u32);
        }
    }
}

impl Session<'_> {
    /// The next command's tag, and the command if it can be read.
    async fn read(&mut self) -> io::Result<(String, Option<CommandBody<'static>>)> {
        let mut room = self.connection.pipeline.room.empty_share();
        loop {
            match self.commands.progress() {
                _ if self.commands.is_max_message_size_exceeded() => {
                    return Err(io::Error::other("a command is larger than 32 MiB"));
                }
                Some(_) if self.commands.is_message_complete() => break,
                Some(FragmentInfo::Line { announcement: Some(literal), .. })
                    if literal.mode == LiteralMode::Sync =>
                {
                    self.client.lines.say("+ Go on").await?;
                }
                Some(_) => {}
                None => {
                    room.resize(self.commands.message_bytes().len())?;
                    let take = |bytes: &[u8]| {
                        // What follows a line may be the answer to a question, and no command.
                        let line = bytes.split_inclusive(|byte| *byte == b'\n').next().unwrap_or(bytes);
                        self.commands.enqueue_bytes(line);
                        line.len()
                    };
                    self.client.lines.read_some(take).await?;
                }
            }
        }
        let tag = self.commands.decode_tag().map_or("*".to_owned(), |tag| tag.inner().to_owned());
        let command = self.commands.decode_message(&CommandCodec::default()).ok();
        Ok((tag, command.map(|command| command.body.into_static())))
    }

    /// Writes the untagged lines, and gives the last one.
    async fn answer(&mut self, command: CommandBody<'static>) -> io::Result<String> {
        let will_expunge = self.open.as_ref().is_some_and(|open| open.has_deleted);
        let untagged = match command {
            CommandBody::Capability if self.client.has_tls => format!("* CAPABILITY {CAPABILITIES}"),
            CommandBody::Capability => format!("* CAPABILITY {CAPABILITIES} STARTTLS"),
            CommandBody::Id { .. } => "* ID NIL".to_owned(),
            CommandBody::Enable { .. } => "* ENABLED".to_owned(),
            CommandBody::Logout => "* BYE".to_owned(),
            CommandBody::StartTLS if !self.client.has_tls => return Ok(OK.to_owned()),
            CommandBody::Noop if self.open.is_none() => return Ok(OK.to_owned()),
            command if self.login.is_none() => return self.log_in(command).await,
            CommandBody::Idle => return self.idle().await,
            // The server's own mailbox stays open, and the next one that is opened removes nothing from it.
            CommandBody::Unselect | CommandBody::Close
                if command == CommandBody::Unselect || !will_expunge =>
            {
                self.open = None;
                return Ok(OK.to_owned());
            }
            command => return self.pass_on(command).await,
        };
        self.client.lines.say(&untagged).await.map(|()| OK.to_owned())
    }

    async fn log_in(&mut self, command: CommandBody<'_>) -> io::Result<String> {
        self.login = match command {
            CommandBody::Login { username, password } => {
                let [user, password] =
                    [username.as_ref(), password.declassify().as_ref()].map(String::from_utf8_lossy);
                Login::password(&user, &password)
            }
            CommandBody::Authenticate { mechanism, initial_response } => {
                let mechanism = match mechanism {
                    AuthMechanism::Plain => Mechanism::Plain,
                    AuthMechanism::Login => Mechanism::Login,
                    AuthMechanism::XOAuth2 => Mechanism::OAuth,
                    _ => return Ok("NO The mechanism is not offered".to_owned()),
                };
                let first = initial_response.map(|first| first.declassify().to_vec());
                Login::ask(&mut self.client.lines, "+", mechanism, first).await?
            }
            _ => return Ok("BAD Log in first".to_owned()),
        };
        Ok(if self.login.is_some() { OK } else { "NO The login cannot be read" }.to_owned())
    }

    async fn idle(&mut self) -> io::Result<String> {
        self.client.lines.say("+ Idling").await?;
        while tokio::time::timeout(IDLE_PAUSE, self.client.lines.read_some(|_| 0)).await.is_err() {
            if self.open.is_some() {
                self.pass_on(CommandBody::Noop).await?;
            }
        }
        self.client.lines.read().await.map(|_| OK.to_owned())
    }

    async fn pass_on(&mut self, mut command: CommandBody<'static>) -> io::Result<String> {
        let renames = only_peek(&mut command);
        let Some(mut request) = self.request(command.clone()) else {
            return Ok("BAD The command is not offered, or needs a mailbox".to_owned());
        };
        let (deletes, opens) = (request.method == "DELETE", request.sender.opens.clone());
        request.sender.renames = renames.clone().unwrap_or_default();
        let last_line = match request.run(self.connection).await {
            Answer::Servers(words) => {
                let start = memchr::memrchr(b'\n', words.trim_ascii_end()).map_or(0, |at| at + 1);
                let (untagged, last) = words.split_at(start);
                self.client.lines.write(untagged).await?;
                String::from_utf8_lossy(last).trim_end().to_owned()
            }
            Answer::Taken => OK.to_owned(),
            Answer::Refused(why) => format!("NO [NOPERM] {why}"),
            Answer::Failed(why) => format!("NO [UNAVAILABLE] {why}"),
        };
        let is_ok = last_line.to_ascii_uppercase().starts_with("OK");
        match (command, &mut self.open) {
            (command, open) if opens.is_some() => {
                let is_read_only = matches!(command, CommandBody::Examine { .. });
                *open =
                    opens.filter(|_| is_ok).map(|path| Mailbox { path, is_read_only, has_deleted: false });
            }
            (CommandBody::Close, open) => *open = None,
            (CommandBody::Store { .. }, Some(open)) => open.has_deleted |= deletes && is_ok,
            (CommandBody::Fetch { sequence_set, uid, .. }, Some(open))
                if is_ok && renames.is_some() && !open.is_read_only =>
            {
                let (kind, response, flags) = (StoreType::Add, StoreResponse::Silent, vec![Flag::Seen]);
                self.mark_as_read(CommandBody::Store {
                    sequence_set,
                    kind,
                    response,
                    flags,
                    uid,
                    modifiers: Vec::new(),
                })
                .await;
            }
            _ => {}
        }
        Ok(last_line)
    }

    /// A fetch marks its messages as read, which is a write. Where no rule allows that, they stay unread.
    async fn mark_as_read(&mut self, store: CommandBody<'static>) {
        let Some(request) = self.request(store) else { return };
        let (judge, judged) = (&self.connection.pipeline.judge, request.judged(self.connection));
        let decision =
            judge.policy.decide(&self.connection.host.name, &Action::Request(&judged), judge.spent());
        if decision.permit().is_some() || decision.reason() == Reason::NeedsApproval {
            request.run(self.connection).await;
        }
    }

    fn request(&self, command: CommandBody<'static>) -> Option<MailRequest<Command>> {
        let open = self.open.as_ref().map(|open| open.path.clone());
        let Meaning { method, path, other_path, is_in_mailbox } = Meaning::of(&command, open.as_deref())?;
        let opens = match &command {
            CommandBody::Select { mailbox, .. } | CommandBody::Examine { mailbox, .. } => {
                Some(path_of(mailbox))
            }
            _ => None,
        };
        let has_a_message = matches!(command, CommandBody::Append { .. });
        let parts = written(command);
        let (text, message) = match parts.as_slice() {
            [start @ .., message, _] if has_a_message => (start.concat(), message.clone()),
            all => (all.concat(), Vec::new()),
        };
        let text = text.get(TAG.len()..).unwrap_or_default().trim_ascii();
        let target = format!("{path}?command={}", String::from_iter(form_urlencoded::byte_serialize(text)));
        let within = open.filter(|_| is_in_mailbox);
        let sender = Command { link: self.link.clone(), parts, within, opens, renames: Vec::new() };
        let (headers, message) = (self.login.as_ref()?.headers(), Buffered::of(message));
        Some(MailRequest { method, target, other_path, headers, fields: Vec::new(), message, sender })
    }
}
