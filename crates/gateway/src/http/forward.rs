//! One request: judge it, record it, and only then send it.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use evidence::{BODY_CAP, Event};
use http_body_util::{BodyExt, Limited};
use hyper::body::Incoming;
use hyper::header::{
    ACCEPT_ENCODING, ALT_SVC, CONTENT_LENGTH, HeaderValue, SEC_WEBSOCKET_EXTENSIONS, TRANSFER_ENCODING,
    UPGRADE,
};
use hyper::{Request, Response, StatusCode, Version};
use policy::{Action, Decision, Permit, Route};

use super::exchange::{Direction, Exchange};
use super::upstream::SendError;
use super::{AnyBody, Connection, headers, reading, refresh, replies, scrub, websocket, whole};
use crate::model::{self, Call};
use crate::oauth::TokenRequest;
use crate::recording::Question;

/// How long a denied request's body is read for, to record it and so that the client reads the 403.
const DENIED_BODY_PATIENCE: Duration = Duration::from_secs(2);

type Answer = Response<AnyBody>;

/// A request whose decision is on record.
struct Decided {
    connection: Arc<Connection>,
    decision: Decision,
    seq: u64,
    exchange: Arc<Exchange>,
    is_websocket: bool,
    /// A body is not `Sync` by itself.
    recorded: Option<Mutex<Answer>>,
}

/// What was read in a body before the decision.
#[derive(Default)]
struct Read {
    call: Option<Call>,
    token: Option<TokenRequest>,
}

/// The future is dropped if the client has gone, so the decision must not depend on it.
pub(super) fn handle(
    connection: &Arc<Connection>,
    request: Request<Incoming>,
) -> Pin<Box<dyn Future<Output = Answer> + Send>> {
    let (head, body) = request.into_parts();
    let judged = reading::read(connection, &head);
    let request = Request::from_parts(head, body.map_err(std::io::Error::other).boxed_unsync());
    let (asker, policy) = (&connection.door.asker, &connection.door.asker.shared.judge.policy);
    if policy.api_of(&judged).is_none() && !policy.is_token_endpoint(&judged.url) {
        return Box::pin(answer(decide(connection, judged, &request, None), request, Read::default()));
    }
    let reading = asker.host().tasks.spawn(decide_on_body(connection.clone(), judged, request));
    Box::pin(async move {
        match reading.await {
            Ok((decided, request, read)) => answer(decided, request, read).await,
            Err(_) => replies::unrecorded(),
        }
    })
}

/// A call to a model or to a token endpoint is judged by its body too, so all of that is read first.
async fn decide_on_body(
    connection: Arc<Connection>,
    mut judged: policy::Request,
    request: Request<AnyBody>,
) -> (Option<Decided>, Request<AnyBody>, Read) {
    let shared = &connection.door.asker.shared;
    let _slot = shared.calls_being_read.acquire().await;
    let (head, body) = request.into_parts();
    let bytes =
        Limited::new(body, model::MAX_BODY).collect().await.map(|body| body.to_bytes()).unwrap_or_default();
    let mut read = Read::default();
    if let Some((provider, api)) = shared.judge.policy.api_of(&judged) {
        read.call = Call::read(shared, provider, api, &judged.url.target, &bytes);
        judged.ambiguous |= read.call.is_none();
        judged.model_call = read.call.as_ref().map(Call::for_policy);
    } else {
        read.token = TokenRequest::read(&head.headers, &bytes);
        let offered = read.token.as_ref().map(|token| token.refresh_token.as_str());
        judged.refreshes = shared.vault.placeholders().position(|placeholder| Some(placeholder) == offered);
    }
    let mut request = Request::from_parts(head, whole(bytes));
    let decided = decide(&connection, judged, &request, read.call.as_ref());
    if let Some(call) =
        read.call.as_ref().filter(|_| decided.as_ref().is_some_and(|decided| decided.decision.is_allowed()))
    {
        request.headers_mut().remove(TRANSFER_ENCODING);
        request.headers_mut().insert(CONTENT_LENGTH, call.bytes.len().into());
        *request.body_mut() = whole(call.bytes.clone());
    }
    (decided, request, read)
}

fn decide(
    connection: &Arc<Connection>,
    mut judged: policy::Request,
    request: &Request<AnyBody>,
    call: Option<&Call>,
) -> Option<Decided> {
    let asker = &connection.door.asker;
    let is_model = || asker.shared.judge.policy.provider_at(&judged.url.host).is_some();
    let recorded = asker.shared.recording.as_ref().filter(|recording| !(recording.pinned && is_model())).map(
        |recording| {
            let mut question = Question::new(&asker.host().name, &judged.method, &judged.url.to_string());
            question.call = call.and_then(Call::shape);
            recording.take(&question).and_then(|(recorded, body)| replies::replayed(&recorded, body))
        },
    );
    judged.is_recorded = recorded.as_ref().map(Option::is_some);
    let describe = |decision: &Decision, ruling| Event::HttpRequest {
        host: asker.host().name.clone(),
        connection: connection.seq,
        method: judged.method.clone(),
        url: judged.url.to_string(),
        version: format!("{:?}", request.version()),
        headers: headers::recorded(request.headers()),
        ruling,
        outside: decision.permit().is_some_and(Permit::is_outside),
        write: decision.permit().is_some_and(Permit::is_write),
        replayed: decision.permit().is_some_and(|permit| matches!(permit.route(), Route::Recording)),
    };
    let (decision, seq) =
        asker.shared.judge.decide(&asker.host().name, &Action::Request(&judged), describe)?;
    // An allowed call's body is in its `model.request` event, which does not repeat the conversation.
    let keeps_request = judged.model_call.is_none() || !decision.is_allowed();
    let cap = asker.shared.judge.limits.body.map_or(BODY_CAP, |cap| cap as usize);
    let exchange = Exchange::new(asker.shared.log.clone(), seq, cap, keeps_request);
    Some(Decided {
        connection: connection.clone(),
        decision,
        seq,
        exchange,
        is_websocket: judged.websocket,
        recorded: recorded.flatten().map(Mutex::new),
    })
}

async fn answer(decided: Option<Decided>, request: Request<AnyBody>, Read { call, token }: Read) -> Answer {
    let Some(mut decided) = decided else { return replies::unrecorded() };
    let recorded = decided.recorded.take().and_then(|recorded| recorded.into_inner().ok());
    let (shared, exchange) = (&decided.connection.door.asker.shared, &decided.exchange);
    let mut request = request.map(|body| exchange.watch(Direction::Request, body));
    let Some(permit) = decided.decision.permit() else {
        discard(&mut request).await;
        return exchange.respond(replies::denied(&decided.decision));
    };
    let own = match permit.route() {
        Route::Script => call
            .as_ref()
            .map(|call| call.answer_from_script(shared))
            .map(|(kind, body)| replies::scripted(kind, body)),
        Route::Recording => recorded,
        Route::Token(at) => Some(refresh::answer(&decided.connection.door.asker, *at, token).await),
        _ => None,
    };
    let mut listener = call.and_then(|call| call.record(shared, decided.seq));
    let response = match own {
        _ if !decided.is_on_record(permit).await => exchange.respond(replies::unrecorded()),
        Some(own) => {
            discard(&mut request).await;
            exchange.respond(own)
        }
        None => decided.send(permit, request).await.unwrap_or_else(|error| {
            let cause = crate::explain(&error);
            shared.wiring.failed(&permit.url().authority(), &cause);
            exchange.failed(cause);
            exchange.respond(replies::failed(&error))
        }),
    };
    listener.iter_mut().for_each(|listener| listener.was_refused = !response.status().is_success());
    let Some(mut listener) = listener else { return response };
    response.map(|body| {
        body.inspect_frame(move |frame| listener.hear(frame.data_ref().map_or(&[], |data| data)))
            .boxed_unsync()
    })
}

async fn discard(request: &mut Request<AnyBody>) {
    let all = async { while let Some(Ok(_)) = request.body_mut().frame().await {} };
    _ = tokio::time::timeout(DENIED_BODY_PATIENCE, all).await;
}

impl Decided {
    /// An outside write waits until its decision would outlast a power cut.
    async fn is_on_record(&self, permit: &Permit) -> bool {
        let (log, seq) = (self.connection.door.asker.shared.log.clone(), self.seq);
        if !(permit.is_outside() && permit.is_write()) {
            return log.failure().is_none();
        }
        tokio::task::spawn_blocking(move || log.make_durable(seq)).await.unwrap_or(false)
    }

    async fn send(&self, permit: &Permit, mut request: Request<AnyBody>) -> Result<Answer, SendError> {
        let (connection, asker) = (&self.connection, &self.connection.door.asker);
        let masker = || asker.shared.vault.masker().filter(|_| permit.is_outside());
        if permit.is_trusted_with_secrets() {
            // What comes back must be readable, to be masked.
            request.headers_mut().insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
            request.headers_mut().remove(SEC_WEBSOCKET_EXTENSIONS);
        }
        for at in permit.credentials() {
            refresh::if_expired(asker, *at).await;
        }
        let client = self.is_websocket.then(|| hyper::upgrade::on(&mut request));
        let response = connection
            .upstreams
            .send(
                &asker.shared.dialler,
                &asker.shared.vault,
                connection.scheme,
                permit,
                request,
                self.is_websocket,
            )
            .await?;
        let mut response =
            self.exchange.respond(scrub::scrub(response, masker(), permit.is_trusted_with_secrets())?);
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
