//! Answers a request that has been decided: from its server, or in the gateway's own name.

use std::time::Duration;

use evidence::BODY_CAP;
use http_body_util::BodyExt;
use hyper::header::{ACCEPT_ENCODING, ALT_SVC, HeaderValue, LOCATION, SEC_WEBSOCKET_EXTENSIONS, UPGRADE};
use hyper::{HeaderMap, Request, Response, StatusCode, Version};
use policy::{Permit, Reason, Route, Success};

use super::exchange::{Carries, Direction};
use super::hearing::Hearing;
use super::intake::Decided;
use super::scrub::IfPacked;
use super::upstream::{Pool, SendError};
use super::whole::hold_reply;
use super::{AnyBody, headers, refresh, replies, scrub, websocket};
use crate::coding::Coding;
use crate::examine::Read;
use crate::retries::{self, Attempt};

/// How long a denied request's body is read for, to record it and so that the client reads the 403.
const DENIED_BODY_PATIENCE: Duration = Duration::from_secs(2);

pub(super) type Answer = Response<AnyBody>;

pub(super) async fn answer(
    decided: Option<Decided>,
    request: Request<AnyBody>,
    Read { call, token }: Read,
) -> Answer {
    let Some(mut decided) = decided else { return replies::unrecorded() };
    let recorded = decided.recorded.take().and_then(|recorded| recorded.into_inner().ok());
    let (shared, exchange) = (&decided.connection.door.asker.shared, &decided.exchange);
    let mut request = request.map(|body| exchange.watch(Direction::Request, body));
    let Some(permit) = decided.decision.permit() else {
        discard(&mut request).await;
        return exchange.respond(replies::denied(&decided.decision));
    };
    let struck = &decided.judged.struck;
    if !struck.delay.is_zero() {
        tokio::time::sleep(struck.delay).await;
    }
    let own = match permit.route() {
        Route::Script => call
            .as_ref()
            .map(|call| call.answer_from_script(shared))
            .map(|(kind, body)| replies::scripted(kind, body)),
        Route::Recording => recorded,
        Route::Fixed(reply) => Some(replies::fixed(reply.as_ref(), struck.retry_after)),
        Route::Token(at) => Some(refresh::answer(&decided.connection.door.asker, *at, token).await),
        _ => None,
    };
    let listener = call.and_then(|call| call.record(shared, decided.seq));
    let mut is_lost = false;
    let response = match own {
        _ if !decided.may_go_on(permit, request.headers()).await => exchange.respond(replies::unrecorded()),
        Some(own) => {
            discard(&mut request).await;
            exchange.respond(own)
        }
        None => {
            match (decided.send(permit, request, &decided.connection.upstreams).await, decided.halt.get()) {
                (Ok(response), _) => response,
                (Err(_), Some(denial)) => exchange.cut_short(replies::denied(denial)),
                (Err(error), None) => {
                    is_lost =
                        matches!(error, SendError::Http(_) | SendError::Unreadable | SendError::Oversized);
                    shared.wiring.failed(&permit.url().authority(), &crate::explain(&error));
                    exchange.unanswered(&error)
                }
            }
        }
    };
    shared.accounts.note_cookies(&decided.judged.url.host, response.headers());
    match listener {
        Some(listener) => listener.hear(response, is_lost),
        None => response,
    }
}

async fn discard(request: &mut Request<AnyBody>) {
    let all = async { while let Some(Ok(_)) = request.body_mut().frame().await {} };
    _ = tokio::time::timeout(DENIED_BODY_PATIENCE, all).await;
}

impl Decided {
    /// The last step before a request goes on, with these headers. False if it is not on record, and must not.
    pub async fn may_go_on(&self, permit: &Permit, headers: &HeaderMap) -> bool {
        if !self.is_on_record(permit).await {
            self.exchange.failed("it could not be recorded, so nothing was sent".to_owned());
            return false;
        }
        let about = self.decision.about();
        if let Some(digests) = self.digests.clone().filter(|_| permit.is_write()) {
            let key = about.idempotency.as_ref().and_then(|name| retries::key_in(name, headers));
            let attempt = Attempt { digests, key, has_left: self.connection.watch_client() };
            self.connection.door.asker.shared.retries.begin(self.seq, attempt);
        }
        let (carries, hearing) = match &self.judged.tool {
            // Its `succeeds` is for the result.
            Some(_) => (Carries::ToolCall, Hearing::new(false, Success::default())),
            None if self.judged.url.is_a_stream() => {
                (Carries::RawStream, Hearing::new(true, Success::default()))
            }
            None => (Carries::Request, Hearing::new(permit.is_write(), about.success.clone())),
        };
        self.exchange.sending(carries, hearing);
        if self.judged.struck.answer.as_ref().is_some_and(|(status, _)| *status >= 400) {
            self.exchange.struck();
        }
        true
    }

    /// An outside write waits until its decision would outlast a power cut, and so would its body. If that
    /// has not been read yet, each part of it waits in turn.
    async fn is_on_record(&self, permit: &Permit) -> bool {
        let (log, seq) = (self.connection.door.asker.shared.log.clone(), self.decided_at);
        if !(permit.is_outside() && permit.is_write()) {
            return log.failure().is_none();
        }
        let body = self.intent.body.clone();
        if body.is_none() {
            self.exchange.record_parts();
        }
        tokio::task::spawn_blocking(move || log.make_durable(seq, body.as_ref())).await.unwrap_or(false)
    }

    fn if_packed(&self, permit: &Permit, headers: &HeaderMap, is_injected: bool) -> IfPacked {
        let shared = &self.connection.door.asker.shared;
        // The evidence's masks see through gzip alone.
        let hides_data = shared.inspector.masks() && !matches!(Coding::of(headers), Ok(Some(Coding::Gzip)));
        let is_read =
            self.judged.tool.is_some() || shared.judge.policy.provider_at(&self.judged.url.host).is_some();
        if !permit.is_trusted_with_secrets() {
            IfPacked::PassUnread
        } else if is_read || is_injected || hides_data {
            IfPacked::Unpack
        } else {
            IfPacked::Search
        }
    }

    pub async fn send(
        &self,
        permit: &Permit,
        mut request: Request<AnyBody>,
        own: &Pool,
    ) -> Result<Answer, SendError> {
        let (connection, asker) = (&self.connection, &self.connection.door.asker);
        let masker = || asker.shared.vault.masker().filter(|_| permit.is_outside());
        let injections = asker.shared.page_injections(&asker.host().name, &self.judged);
        if !injections.is_empty()
            || permit.is_trusted_with_secrets()
            || permit.stand_in().is_some()
            || asker.shared.inspector.masks()
        {
            // What comes back must be readable.
            request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
            request.headers_mut().remove(SEC_WEBSOCKET_EXTENSIONS);
        }
        for at in permit.credentials() {
            refresh::if_expired(asker, *at).await;
        }
        if self.decision.reason() == Reason::Approved && connection.is_gone() {
            return Err(SendError::ClientGone);
        }
        let is_websocket = self.judged.websocket;
        let client = is_websocket.then(|| hyper::upgrade::on(&mut request));
        // The connection's own pool leads to the real server.
        let elsewhere = Pool::default();
        let pool = if permit.stand_in().is_some() { &elsewhere } else { own };
        let (dialler, vault) = (&asker.shared.dialler, &asker.shared.vault);
        let response = pool.send(dialler, vault, connection.scheme, permit, request, is_websocket).await?;
        let if_packed = self.if_packed(permit, response.headers(), !injections.is_empty());
        let mut response = scrub::scrub(response, masker(), if_packed, &asker.shared.room).await?;
        if let Some(service) =
            permit.stand_in().filter(|_| permit.is_write() && response.status().as_u16() < 400)
        {
            let (head, body) = response.into_parts();
            let (held, body) = hold_reply(&asker.shared.room, body, BODY_CAP).await;
            let location = head.headers.get(LOCATION).and_then(|location| location.to_str().ok());
            asker.shared.made.note(permit.url(), service, location, &held.bytes);
            response = Response::from_parts(head, body);
        }
        if !injections.is_empty() && response.status() == StatusCode::OK && self.judged.method != "HEAD" {
            let (mut head, body) = response.into_parts();
            let (held, body) = hold_reply(&asker.shared.room, body, crate::inspect::MAX_BODY).await;
            let page = (!held.has_more)
                .then(|| asker.shared.inject_page(self.seq, &injections, &held.bytes))
                .flatten();
            page.iter().for_each(|_| _ = head.headers.remove(hyper::header::CONTENT_LENGTH));
            response = Response::from_parts(head, page.map_or(body, super::whole));
        }
        let mut response = self.exchange.respond(response);
        let switches = response.status() == StatusCode::SWITCHING_PROTOCOLS;
        let to_websocket = headers::tokens(response.headers(), &UPGRADE).eq(["websocket"]);
        headers::strip_hop_by_hop(response.headers_mut());
        // It would send the client to try QUIC, or a port that no rule allows.
        response.headers_mut().remove(ALT_SVC);
        *response.version_mut() = Version::HTTP_11;
        if switches {
            let client = client.filter(|_| to_websocket).ok_or(SendError::UnaskedUpgrade)?;
            headers::ask_for_websocket(response.headers_mut());
            asker.host().tasks.spawn(websocket::tunnel(
                client,
                hyper::upgrade::on(&mut response),
                self.exchange.clone(),
                masker(),
            ));
        }
        Ok(response)
    }
}
