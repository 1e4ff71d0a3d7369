//! One message or one command, as the pipeline sees it.

use std::sync::Arc;

use bytes::Bytes;
use evidence::reading::MAIL_REPLY;
use http_body_util::BodyExt;
use hyper::header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderName, HeaderValue};
use hyper::{HeaderMap, StatusCode, Version};
use policy::Permit;
use serde_json::Value;

use super::login::Login;
use crate::approvals::{First, Queue};
use crate::credentials::swap::swap;
use crate::message::body::{Request, Response, whole};
use crate::message::buffer::Buffered;
use crate::pipeline::{self, Connection, Decided, Direction, Parsed, Pipeline, Protocol, Shown, replies};
use crate::upstream::{Pool, SendError};

/// The header that names where a command moves something to.
pub const OTHER_MAILBOX: HeaderName = HeaderName::from_static("other-mailbox");

/// What writes a permitted request to the real server.
pub(super) trait Sender: Send + 'static {
    /// Gives a status of HTTP's kind, and the server's words. `login` has the real secret.
    fn send(
        self,
        pipeline: &Pipeline,
        permit: &Permit,
        login: Option<Login>,
        body: Bytes,
    ) -> impl Future<Output = Result<(u16, Vec<u8>), SendError>> + Send;
}

pub(super) struct MailRequest<S> {
    pub method: &'static str,
    pub target: String,
    /// A second mailbox that it changes.
    pub other_path: Option<String>,
    pub headers: HeaderMap,
    /// What the protocol says beside the message, such as whom it is really for.
    pub fields: Vec<(String, Value)>,
    pub message: Buffered,
    pub sender: S,
}

/// What the client is to be told.
pub(super) enum Answer {
    /// The words of a server, live or recorded.
    Servers(Bytes),
    /// Something stood in for the server, and has taken it.
    Taken,
    /// It is not worth trying again.
    Refused(String),
    Failed(String),
}

impl<S: Sender> MailRequest<S> {
    pub async fn run(mut self, connection: &Arc<Connection>) -> Answer {
        if !self.message.bytes.is_empty() {
            self.headers.insert(CONTENT_TYPE, HeaderValue::from_static("message/rfc822"));
        }
        let other = self.other_path.as_deref().and_then(|path| HeaderValue::from_str(path).ok());
        self.headers.extend(other.map(|path| (OTHER_MAILBOX, path)));
        let body = Some(self.message.bytes.clone());
        let parsed = Parsed { judged: self.judged(connection), version: None, body, shape: None };
        let response = pipeline::run(connection, std::future::ready((parsed, self))).await;
        Answer::of(response.unwrap_or_else(replies::unrecorded)).await
    }

    pub fn judged(&self, connection: &Connection) -> policy::Request {
        let (examiner, judge) = (&connection.pipeline.examiner, &connection.pipeline.judge);
        let mut judged = policy::Request::plain(self.method, connection.url_of(self.target.clone()));
        examiner.head(&mut judged, &self.headers);
        judged.path_overrides.extend(self.other_path.clone());
        let scrutiny = judge.policy.scrutiny(&connection.host.name, &judged, judge.spent());
        self.message
            .inspect(&self.headers, || examiner.body(&mut judged, &self.headers, &self.message, scrutiny));
        judged.fields.values.extend(self.fields.clone());
        judged
    }

    async fn send_outside(self, decided: &Decided, permit: &Permit) -> Result<Response, SendError> {
        let (pipeline, mut carrier) = (&decided.connection.pipeline, Request::new(whole("")));
        decided.get_ready(permit).await?;
        *carrier.headers_mut() = self.headers;
        swap(&pipeline.examiner.vault, permit, &mut carrier).await;
        let login = Login::in_headers(carrier.headers());
        let (status, mut words) = self.sender.send(pipeline, permit, login, self.message.bytes).await?;
        pipeline.examiner.vault.mask(&mut words);
        let mut response = replies::with_body(MAIL_REPLY, words.into());
        *response.status_mut() = StatusCode::from_u16(status).unwrap_or(StatusCode::BAD_GATEWAY);
        Ok(decided.exchange.respond(response))
    }

    /// A service gets it as the HTTP request that it was judged as.
    async fn send_to_service(self, decided: &Decided, permit: &Permit) -> Result<Response, SendError> {
        let mut request = Request::new(self.message.body());
        (*request.headers_mut(), *request.version_mut()) = (self.headers, Version::HTTP_11);
        request.headers_mut().insert(CONTENT_LENGTH, self.message.bytes.len().into());
        decided.forward(permit, request, &Pool::default()).await
    }
}

impl<S: Sender> Protocol for MailRequest<S> {
    type Reply = Response;

    fn headers(&self) -> &HeaderMap {
        &self.headers
    }

    fn shown(&self) -> Shown {
        Shown { headers: self.headers.clone(), body: self.message.clone(), bound: self.message.bytes.clone() }
    }

    fn become_approved(&mut self, first: First, _: &Queue) -> Option<()> {
        self.headers = first.headers;
        Some(())
    }

    async fn watch_body(&mut self, decided: &Decided) {
        _ = decided.exchange.saw(Direction::Request, &self.message.bytes);
    }

    async fn refuse(self, decided: &Decided) -> Response {
        decided.exchange.respond(replies::denied(&decided.decision, decided.dialect))
    }

    async fn send(self, decided: &Decided, permit: &Permit) -> Response {
        let sent = match decided.prepared_response(permit) {
            Some(own) => return decided.exchange.respond(own),
            None if permit.is_outside() => self.send_outside(decided, permit).await,
            None => self.send_to_service(decided, permit).await,
        };
        sent.unwrap_or_else(|error| decided.unanswered(permit, &error))
    }
}

impl Answer {
    async fn of(response: Response) -> Self {
        let (head, body) = response.into_parts();
        let Ok(bytes) = body.collect().await.map(|all| all.to_bytes()) else {
            return Self::Failed("the answer broke off".to_owned());
        };
        if head.headers.get(CONTENT_TYPE).is_some_and(|kind| kind == MAIL_REPLY) {
            return Self::Servers(bytes);
        }
        let error: Value = serde_json::from_slice(&bytes).unwrap_or_default();
        let parts = ["error", "reason", "message"].into_iter().filter_map(|key| error.get(key)?.as_str());
        let words = parts.map(str::to_owned).reduce(|all, more| format!("{all}: {more}"));
        let words = words.unwrap_or(head.status.to_string()).chars().take(400).collect::<String>();
        let words = words.replace(|c: char| !c.is_ascii() || c.is_ascii_control(), "?");
        match head.status.as_u16() {
            ..300 => Self::Taken,
            408 | 429 | 500.. => Self::Failed(words),
            _ => Self::Refused(words),
        }
    }
}
