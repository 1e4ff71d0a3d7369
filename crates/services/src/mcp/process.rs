//! One process of a stdio MCP server, and the streams that wait for its messages.

use std::io::{self, BufRead, BufReader, Write};
use std::process::{Command, Stdio};
use std::sync::{Arc, Mutex, Weak, mpsc};
use std::time::Instant;

use contract::Verbatim;
use serde_json::{Value, json};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};

use super::headers::Repeated;
use super::protocol::{INTERNAL, error, request_id};
use super::sync::lock;

const SUBSCRIPTION: &str = "_meta/io.modelcontextprotocol~1subscriptionId";
const CANCELLED: &str = "notifications/cancelled";
const OWN_TOKEN: &str = "/params/_meta/progressToken";

/// A client that waits for the response to a request or, with no id, for the server's own messages.
struct Stream {
    id: Option<Value>,
    /// The client's own id and progress token, where `id` stands for both.
    own: Option<(Verbatim, Option<Verbatim>)>,
    sender: UnboundedSender<Verbatim>,
}

#[derive(Default)]
pub(super) struct State {
    streams: Vec<Stream>,
    count: u64,
    last_message: Option<Instant>,
    pub has_ended: bool,
    pub repeated: Repeated,
}

#[derive(Clone)]
pub(super) struct Process {
    input: Arc<mpsc::Sender<Verbatim>>,
    pub state: Arc<Mutex<State>>,
}

/// The server's messages for one [`Stream`].
pub(super) struct Inbox {
    pub messages: UnboundedReceiver<Verbatim>,
    state: Arc<Mutex<State>>,
    /// This is weak, so that the server sees its input end with its session.
    input: Weak<mpsc::Sender<Verbatim>>,
}

impl Drop for Inbox {
    /// A client with no session cancels by leaving.
    fn drop(&mut self) {
        self.messages.close();
        let streams = &mut lock(&self.state).streams;
        for gone in streams.extract_if(.., |one| one.sender.is_closed()).filter(|one| one.own.is_some()) {
            let notice = json!({ "jsonrpc": "2.0", "method": CANCELLED, "params": { "requestId": gone.id } });
            if let Some(input) = self.input.upgrade() {
                _ = input.send(notice.into());
            }
        }
    }
}

impl State {
    /// `None` while its client waits or listens.
    pub fn idle_since(&self) -> Option<Instant> {
        self.last_message.filter(|_| self.streams.iter().all(|one| one.sender.is_closed()))
    }

    /// Hands a server's message to its stream. A response ends its request's stream. A message that names no
    /// request goes with the newest request, or else to a GET.
    fn deliver(&mut self, mut message: Verbatim) {
        self.repeated.learn(&message);
        let (is_an_answer, subscription) =
            (message.get("method").is_none(), format!("/params/{SUBSCRIPTION}"));
        let is_open = |one: &Stream| !one.sender.is_closed();
        let token = message
            .pointer("/params/progressToken")
            .filter(|_| self.streams.iter().any(|one| one.own.is_some()));
        let at = match if is_an_answer { message.get("id") } else { message.pointer(&subscription).or(token) }
        {
            Some(id) => self.streams.iter().rposition(|one| one.id.as_ref() == Some(id)),
            None => self
                .streams
                .iter()
                .rposition(|one| one.id.is_some() && is_open(one))
                .or(self.streams.iter().rposition(is_open)),
        };
        let Some((at, stream)) = at.and_then(|at| Some((at, self.streams.get(at)?))) else { return };
        if let Some((id, token)) = &stream.own {
            let ids = [subscription, format!("/result/{SUBSCRIPTION}")]
                .into_iter()
                .chain(is_an_answer.then(|| "/id".to_owned()));
            for (pointer, own) in ids
                .map(|pointer| (pointer, id))
                .chain(token.iter().map(|token| ("/params/progressToken".to_owned(), token)))
            {
                message.replace(&pointer, own.clone());
            }
        }
        _ = stream.sender.send(message);
        if is_an_answer {
            self.streams.remove(at);
        }
    }
}

impl Process {
    /// Starts the server. If the host's first process fails, the host fails with it.
    pub fn start(command: &[String], is_first: bool) -> io::Result<Self> {
        let (program, arguments) = command.split_first().ok_or(io::ErrorKind::InvalidInput)?;
        let spawned =
            Command::new(program).args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn();
        let mut child =
            spawned.map_err(|error| io::Error::other(format!("cannot run `{program}`: {error}")))?;
        let (mut stdin, stdout) =
            child.stdin.take().zip(child.stdout.take()).ok_or(io::ErrorKind::BrokenPipe)?;
        let ((input, messages), state) = (mpsc::channel::<Verbatim>(), Arc::<Mutex<State>>::default());
        std::thread::Builder::new().spawn(move || {
            messages.iter().try_for_each(|message| stdin.write_all(format!("{message}\n").as_bytes()))
        })?;
        let own = state.clone();
        std::thread::Builder::new().spawn(move || {
            for line in BufReader::new(stdout).split(b'\n').map_while(Result::ok) {
                match Verbatim::lenient(&String::from_utf8_lossy(&line)) {
                    Some(message) if message.is_object() => lock(&own).deliver(message),
                    _ => _ = io::stdout().write_all(&[&line[..], b"\n"].concat()),
                }
            }
            let mut state = lock(&own);
            while let Some(id) = state.streams.iter().find_map(|one| one.id.clone()) {
                state.deliver(error(Some(id.into()), INTERNAL, "the server has ended"));
            }
            (state.streams, state.has_ended) = (Vec::new(), true);
            drop(state);
            if let Some(status) = child.wait().ok().filter(|status| is_first && !status.success()) {
                std::process::exit(status.code().unwrap_or(1));
            }
        })?;
        Ok(Self { input: input.into(), state })
    }

    /// Sends a message, and gives the inbox for what comes back, if anything will. With no message, the inbox
    /// gets the server's own. Clients that share a process could share an id, so each of their requests gets
    /// a new one.
    pub fn send(&self, mut message: Option<Verbatim>, is_shared: bool) -> Option<Inbox> {
        let (state, (sender, receiver)) = (&mut *lock(&self.state), unbounded_channel());
        state.last_message = Some(Instant::now());
        // Its id is the client's own, and would name another request here.
        if is_shared
            && message.as_ref().is_some_and(|message| message.get("method") == Some(&CANCELLED.into()))
        {
            return None;
        }
        let id = message.as_ref().and_then(request_id).as_deref().cloned();
        let mut stream = Stream { id, own: None, sender };
        if let Some(request) = message.as_mut().filter(|_| is_shared && stream.id.is_some()) {
            state.count += 1;
            let mut swap = |pointer| request.replace(pointer, json!(state.count).into());
            (stream.own, stream.id) = (swap("/id").map(|id| (id, swap(OWN_TOKEN))), Some(state.count.into()));
        }
        let waits = stream.id.is_some() || message.is_none();
        if waits {
            state.streams.push(stream);
        }
        if let Some(message) = message {
            _ = self.input.send(message);
        }
        waits.then(|| Inbox {
            messages: receiver,
            state: self.state.clone(),
            input: Arc::downgrade(&self.input),
        })
    }
}
