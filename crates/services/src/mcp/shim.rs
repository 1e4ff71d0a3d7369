//! A stdio MCP server for an agent that knows no other kind. It passes each message on to the gateway.

use std::io::{self, BufRead, BufReader, Write};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread::Builder;
use std::time::Duration;

use contract::Verbatim;
use evidence::event_stream::Line;
use reqwest::Method;
use reqwest::blocking::{Client, RequestBuilder};
use serde_json::Value;

use super::headers::{Repeated, VERSION, VERSION_IN_BODY, encode};
use super::protocol::{INTERNAL, SESSION, error, request_id};
use super::sync::lock;
use crate::client;

/// Where a stream that has ended early is taken up again.
struct Resumption {
    event: Option<String>,
    after: Duration,
}

/// A client of one of the gateway's tool servers.
pub(super) struct Shim {
    client: Client,
    url: String,
    /// Those that go with every message.
    headers: Vec<(&'static str, String)>,
    /// It is given every message that comes.
    hear: Hearer,
    session: OnceLock<String>,
    version: OnceLock<String>,
    repeated: Mutex<Repeated>,
}

type Hearer = Box<dyn Fn(&Verbatim) + Send + Sync>;

/// What takes the messages of a client on stdio, and prints the answers.
pub(super) trait Relay: Send + Sync + 'static {
    fn relay(&self, message: &Verbatim);
    fn shims(&self) -> Vec<&Shim>;
}

impl Relay for Shim {
    fn relay(&self, message: &Verbatim) {
        self.pass(message);
    }

    fn shims(&self) -> Vec<&Shim> {
        vec![self]
    }
}

/// Passes on each line of standard input, until that ends.
pub fn serve(server: &str) -> io::Result<()> {
    serve_lines(Arc::new(Shim::to(server)?))
}

pub(super) fn serve_lines(relay: Arc<impl Relay>) -> io::Result<()> {
    let mut requests = Vec::new();
    for line in io::stdin().lock().lines() {
        let Some(message) = Verbatim::read(line?.as_bytes()) else { continue };
        let (own, method) = (relay.clone(), message.get("method").and_then(Value::as_str).map(str::to_owned));
        match method.as_deref().filter(|_| message.get("id").is_some()) {
            // All else must come after these, in order.
            None | Some("initialize") => relay.relay(&message),
            Some("subscriptions/listen") => _ = Builder::new().spawn(move || own.relay(&message))?,
            Some(_) => requests.push(Builder::new().spawn(move || own.relay(&message))?),
        }
        requests.retain(|request| !request.is_finished());
        let has_begun = |shim: &Shim| {
            method.as_deref() == Some("notifications/initialized") && shim.session.get().is_some()
        };
        for (at, _) in relay.shims().into_iter().enumerate().filter(|(_, shim)| has_begun(shim)) {
            let own = relay.clone();
            Builder::new().spawn(move || own.shims().get(at).map(|shim| shim.follow(None)))?;
        }
    }
    for request in requests {
        _ = request.join();
    }
    relay.shims().into_iter().for_each(Shim::end_session);
    Ok(())
}

pub(super) fn print(message: &Verbatim) {
    _ = io::stdout().write_all(format!("{message}\n").as_bytes());
}

impl Shim {
    /// A client of the contract's tool server `server`, which prints every message that it gets.
    pub fn to(server: &str) -> io::Result<Self> {
        Self::at(format!("http://{}/{server}", contract::TOOLS_HOST), Vec::new(), Box::new(print))
    }

    pub fn at(url: String, headers: Vec<(&'static str, String)>, hear: Hearer) -> io::Result<Self> {
        // A call may wait for a person, and a stream stays open, so there is no time limit.
        let client = client::cleartext().timeout(None).build().map_err(client::with_causes)?;
        let (session, version, repeated) = Default::default();
        Ok(Self { client, url, headers, hear, session, version, repeated })
    }

    /// Sends one message. A request gets a response whatever happens, and anything else gives null.
    pub fn pass(&self, message: &Verbatim) -> Verbatim {
        let cause = match self.follow(Some(message)) {
            Ok(Some(answer)) => return answer,
            Ok(None) => "the server gave no answer".to_owned(),
            Err(error) => error.to_string(),
        };
        let failure = request_id(message).map(|id| error(Some(id), INTERNAL, &cause));
        failure.inspect(|failure| (self.hear)(failure)).unwrap_or_default()
    }

    fn request(&self, method: Method) -> RequestBuilder {
        let plain = self.client.request(method, &self.url);
        self.headers.iter().fold(plain, |request, (name, value)| request.header(*name, value))
    }

    fn end_session(&self) {
        if let Some(session) = self.session.get() {
            _ = self.request(Method::DELETE).header(SESSION, session).send();
        }
    }

    /// With no message, it listens for the server's own. Gives the answer, if one came.
    fn follow(&self, mut message: Option<&Verbatim>) -> io::Result<Option<Verbatim>> {
        let mut from = Resumption { event: None, after: Duration::from_secs(1) };
        loop {
            let answer = self.exchange(message.take(), &mut from)?;
            if answer.is_some() || from.event.is_none() {
                return Ok(answer);
            }
            std::thread::sleep(from.after);
        }
    }

    fn exchange(&self, message: Option<&Verbatim>, from: &mut Resumption) -> io::Result<Option<Verbatim>> {
        let stateless = message.filter(|message| message.pointer(VERSION_IN_BODY).is_some());
        let usual = [
            ("accept", Some("application/json, text/event-stream".to_owned())),
            ("content-type", Some("application/json".to_owned())),
            ("last-event-id", from.event.take()),
            (SESSION, self.session.get().cloned()),
            (VERSION, self.version.get().filter(|_| stateless.is_none()).cloned()),
        ];
        let repeated = stateless.map(|message| lock(&self.repeated).of(message)).unwrap_or_default();
        let repeated = repeated.iter().map(|(name, value)| (name.as_str(), value.as_deref().map(encode)));
        let headers = usual.into_iter().chain(repeated).filter_map(|(name, value)| Some((name, value?)));
        let mut request = match message {
            Some(message) => self.request(Method::POST).body(message.to_string()),
            None => self.request(Method::GET),
        };
        for (name, value) in headers {
            request = request.header(name, value);
        }
        let response = request.send().map_err(client::with_causes)?;
        let status = response.status();
        if let Some(Ok(id)) = response.headers().get(SESSION).map(|id| id.to_str()) {
            _ = self.session.set(id.to_owned());
        }
        let (mut answer, stays_open) = (None, message.is_none());
        // The gateway writes each message on one line.
        for line in BufReader::new(response).lines() {
            let line = line?;
            match Line::read(&line) {
                Line::Id(event) => from.event = Some(event.to_owned()),
                Line::Retry(span) => from.after = span.parse().map_or(from.after, Duration::from_millis),
                _ => {}
            }
            let read = Verbatim::read(Line::data(&line).unwrap_or(&line).as_bytes());
            let Some(reply) =
                read.filter(|reply| reply.get("jsonrpc").is_some() && reply.get("id") != Some(&Value::Null))
            else {
                continue;
            };
            if let Some(Value::String(version)) = reply.pointer("/result/protocolVersion") {
                _ = self.version.set(version.clone());
            }
            lock(&self.repeated).learn(&reply);
            (self.hear)(&reply);
            if reply.get("method").is_none() {
                answer = Some(reply);
            }
            if answer.is_some() && stays_open {
                break;
            }
        }
        match answer.is_some() || status.is_success() {
            true => Ok(answer),
            false => Err(io::Error::other(format!("the gateway answered {status}"))),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::client::test_server;

    #[test]
    fn a_session_and_a_revision_from_the_handshake_go_with_later_requests() {
        let greeting = json!({ "jsonrpc": "2.0", "id": 1, "result": { "protocolVersion": "2025-11-25" } });
        let (address, requests) = test_server([
            format!("200 OK\r\nmcp-session-id: 7\r\n\r\nevent: message\ndata: {greeting}\n\n"),
            "202 Accepted\r\n\r\n".to_owned(),
        ]);
        let shim = Shim::at(format!("http://{address}/bank"), Vec::new(), Box::new(print)).unwrap();
        let hello = json!({ "jsonrpc": "2.0", "id": 1, "method": "initialize" });
        assert_eq!(*shim.pass(&hello.clone().into()), greeting);
        shim.pass(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }).into());

        let (first, second) = (requests.recv().unwrap(), requests.recv().unwrap());
        assert!(first.starts_with("POST /bank ") && first.ends_with(&hello.to_string()), "{first}");
        assert!(first.contains("accept: application/json, text/event-stream\r\n") && !first.contains("*/*"));
        assert!(!first.contains(SESSION));
        assert!(
            second.contains("mcp-session-id: 7\r\n") && second.contains("mcp-protocol-version: 2025-11-25")
        );
    }

    #[test]
    fn a_refusal_with_no_message_is_an_error() {
        let (address, _requests) = test_server(["403 Forbidden\r\n\r\nno".to_owned()]);
        let error = Shim::at(format!("http://{address}/bank"), Vec::new(), Box::new(print))
            .unwrap()
            .follow(None)
            .err()
            .unwrap();
        assert_eq!(error.to_string(), "the gateway answered 403 Forbidden");
    }
}
