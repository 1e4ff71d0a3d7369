//! The last steps of a permitted request: it is made durable, and goes to its server.

use contract::Scheme;
use evidence::Keeper;
use evidence::coding::Coding;
use hyper::header::{ACCEPT_ENCODING, ALT_SVC, HeaderValue, SEC_WEBSOCKET_EXTENSIONS, UPGRADE};
use hyper::{HeaderMap, StatusCode, Version};
use policy::{Permit, Reason, Route, Success};

use super::decide::Decided;
use super::exchange::Carries;
use super::outcome::OutcomeReader;
use super::simulator::Passing;
use super::{refresh, replies, tunnel};
use crate::credentials::scrub::{IfPacked, Unsearchable, scrub};
use crate::error::with_causes;
use crate::judge::retries::{self, Attempt};
use crate::message::body::{Request, Response};
use crate::message::coding::coding_of;
use crate::message::headers;
use crate::sync::lock;
use crate::upstream::{Pool, SendError};

impl Decided {
    /// An outside write waits until its decision would outlast a power cut, and so would its body. If that
    /// has not been read yet, each part of it waits in turn. `None` if it must not go on.
    pub(super) async fn make_durable(&self, permit: &Permit) -> Option<()> {
        if !(permit.is_outside() && permit.is_write()) {
            return Some(());
        }
        let body = self.intent.body.clone();
        if body.is_none() {
            self.exchange.record_parts();
        }
        if !self.connection.pipeline.supervisor.make_durable(self.decided_at, body).await {
            self.exchange.failed("it could not be recorded, so nothing was sent".to_owned());
            return None;
        }
        Some(())
    }

    /// From now on the request may have had its effect.
    pub(super) fn begin_sending(&self, permit: &Permit, headers: &HeaderMap) {
        let about = self.decision.about();
        if let Some(digests) = self.digests.clone().filter(|_| permit.is_write()) {
            let key = about.idempotency.as_ref().and_then(|name| retries::key_in(name, headers));
            let attempt = Attempt { digests, key, has_left: self.connection.watch_client() };
            self.connection.pipeline.retries.begin(self.seq, attempt);
        }
        let (carries, reader) = match &self.judged.tool {
            // Its `succeeds` is for the tool's result, and not for the response that brings it.
            Some(_) => (Carries::ToolCall, OutcomeReader::new(false, Success::default())),
            None if self.judged.url.is_a_stream() => {
                (Carries::RawStream, OutcomeReader::new(true, Success::default()))
            }
            None => (Carries::Request, OutcomeReader::new(permit.is_write(), about.success.clone())),
        };
        let pipeline = &self.connection.pipeline;
        // A mask cannot find what lies partly in one part and partly in the next.
        let may_keep_all = pipeline.judge.limits.body.is_none() && !pipeline.supervisor.has_mask();
        let can_be_replayed =
            self.judged.unread_stream().is_none() && permit.url().endpoint.scheme != Scheme::Ssh;
        if permit.is_outside() && can_be_replayed && may_keep_all {
            self.exchange.keep_all();
        }
        self.exchange.sending(carries, reader);
        if self.judged.struck.answer.as_ref().is_some_and(|(status, _)| *status >= 400) {
            self.exchange.struck();
        }
    }

    /// The response, if the permit leads to a recording or to a fixed answer and so to no server.
    pub fn prepared_response(&self, permit: &Permit) -> Option<Response> {
        match permit.route() {
            Route::Recording => lock(&self.replayed).take(),
            Route::Fixed(None) => Some(replies::spoken(self.dialect.proposal(&self.judged, self.seq))),
            Route::Fixed(Some(reply)) => Some(replies::fixed(reply, self.judged.struck.retry_after)),
            _ => None,
        }
    }

    /// Tells the operator that the server gave no answer, and gives what the client gets in its place.
    pub fn unanswered(&self, permit: &Permit, error: &SendError) -> Response {
        self.connection.pipeline.supervisor.failed(&permit.url().authority(), &with_causes(error));
        self.exchange.unanswered(error, self.dialect)
    }

    /// Renews the tokens that the request needs. After that wait, it must still be wanted and allowed.
    pub async fn get_ready(&self, permit: &Permit) -> Result<(), SendError> {
        let pipeline = &self.connection.pipeline;
        for credential in permit.credentials() {
            refresh::if_expired(pipeline, *credential).await;
        }
        if self.decision.reason() == Reason::Approved && self.connection.is_gone() {
            return Err(SendError::ClientGone);
        }
        pipeline.connector.lets_through(permit).then_some(()).ok_or(SendError::Shadowed)
    }

    /// Writes the request to its server, with the permit's secrets in it. The response has them masked.
    pub async fn forward(
        &self,
        permit: &Permit,
        mut request: Request,
        pool: &Pool,
    ) -> Result<Response, SendError> {
        let (connection, pipeline) = (&self.connection, &self.connection.pipeline);
        let (host, vault) = (&connection.host.name, &pipeline.examiner.vault);
        let masker = || vault.masker().filter(|_| permit.is_outside());
        let is_edited = pipeline.simulator.will_edit(host, &self.judged);
        if is_edited
            || permit.is_trusted_with_secrets()
            || permit.stand_in().is_some()
            || pipeline.examiner.inspector.masks()
        {
            // What comes back must be readable.
            request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
            request.headers_mut().remove(SEC_WEBSOCKET_EXTENSIONS);
        }
        self.get_ready(permit).await?;
        let is_websocket = self.judged.websocket;
        let client = is_websocket.then(|| hyper::upgrade::on(&mut request));
        // The connections in `pool` lead to the real server.
        let pool = if permit.stand_in().is_some() { &Pool::default() } else { pool };
        let response =
            pool.send(&pipeline.connector, vault, connection.scheme, permit, request, is_websocket).await?;

        let if_packed = self.if_packed(permit, response.headers(), is_edited);
        let scrubbed = scrub(response, masker(), if_packed, &pipeline.room).await;
        let response = scrubbed.map_err(|Unsearchable| SendError::Unreadable)?;
        let passing = Passing { seq: self.seq, host, judged: &self.judged, permit, room: &pipeline.room };
        let mut response = self.exchange.respond(pipeline.simulator.edit(passing, response).await);

        let switches = response.status() == StatusCode::SWITCHING_PROTOCOLS;
        let to_websocket = headers::tokens(response.headers(), &UPGRADE).eq(["websocket"]);
        headers::strip_hop_by_hop(response.headers_mut());
        // It would send the client to try QUIC, or a port that no rule allows.
        response.headers_mut().remove(ALT_SVC);
        *response.version_mut() = Version::HTTP_11;
        if switches {
            let client = client.filter(|_| to_websocket).ok_or(SendError::UnaskedUpgrade)?;
            headers::ask_for_websocket(response.headers_mut());
            let server = hyper::upgrade::on(&mut response);
            connection.host.tasks.spawn(tunnel::websocket(client, server, self.exchange.clone(), masker()));
        }
        Ok(response)
    }

    fn if_packed(&self, permit: &Permit, headers: &HeaderMap, is_edited: bool) -> IfPacked {
        let examiner = &self.connection.pipeline.examiner;
        // The evidence's masks see through gzip alone.
        let hides_data = examiner.inspector.masks() && !matches!(coding_of(headers), Ok(Some(Coding::Gzip)));
        let is_read =
            self.judged.tool.is_some() || examiner.policy.provider_at(&self.judged.url.host).is_some();
        if !permit.is_trusted_with_secrets() {
            IfPacked::PassUnread
        } else if is_read || is_edited || hides_data {
            IfPacked::Unpack
        } else {
            IfPacked::Search
        }
    }
}
