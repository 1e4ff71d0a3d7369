//! From a client's request to a decision that is on record.

use std::pin::Pin;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use contract::Stage;
use evidence::{BODY_CAP, Capture, Event, Intent};
use http_body_util::BodyExt;
use hyper::body::{Body, Incoming};
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH, CONTENT_TYPE, TRANSFER_ENCODING};
use hyper::{HeaderMap, Request};
use policy::{Action, Decision, Permit, Reason, Route, Scrutiny};
use tokio_util::sync::CancellationToken;

use super::exchange::{Direction, Exchange};
use super::forward::{self, Answer};
use super::rest::{self, Halt};
use super::whole::{Held, Patience, hold_request};
use super::{AnyBody, Connection, headers, reading, replies, waiting, whole};
use crate::examine::Read;
use crate::inspect::{self, MAX_BODY};
use crate::model::Call;
use crate::recording::Question;
use crate::retries::{Kind, Likeness};
use crate::sameness::Digests;
use crate::{Shared, approvals};

/// How long the decision waits for a body that it does not need. What comes later is watched as it passes.
const FOR_AN_UPLOAD: Duration = Duration::from_secs(2);
/// With no stated length, the client may be waiting for the server to speak first.
const FOR_A_STREAM: Duration = Duration::from_millis(200);

/// A request whose decision is on record.
pub(super) struct Decided {
    pub connection: Arc<Connection>,
    pub judged: policy::Request,
    pub decision: Decision,
    /// Of its `http.request` event.
    pub seq: u64,
    /// Of the event that holds `decision`.
    pub decided_at: u64,
    pub intent: Intent,
    pub exchange: Arc<Exchange>,
    /// A body is not `Sync` by itself.
    pub recorded: Option<Mutex<Answer>>,
    pub halt: Halt,
    /// What it shares with a retry of itself, if it may be a write and has been read whole.
    pub digests: Option<Digests>,
    pub likeness: Option<Likeness>,
}

/// The future is dropped if the client has gone, so the decision must not depend on it.
pub(super) fn handle(
    connection: &Arc<Connection>,
    request: Request<Incoming>,
) -> Pin<Box<dyn Future<Output = Answer> + Send>> {
    let (head, body) = request.into_parts();
    let judged = reading::read(connection, &head);
    let request = Request::from_parts(head, body.map_err(std::io::Error::other).boxed_unsync());
    let (asker, judge) = (&connection.door.asker, &connection.door.asker.shared.judge);
    if !judged.at_sinkhole && judge.policy.serves_tools(&judged.url.host) {
        return super::tools::handle(connection, judged, request);
    }
    let scrutiny = judge.policy.scrutiny(&asker.host().name, &judged, judge.spent());
    if request.body().is_end_stream() && !scrutiny.is_whole {
        let (decided, read) = decide_on_body(connection, judged, &request, &Held::default(), scrutiny);
        return Box::pin(forward::answer(decided, request, read));
    }
    let gone = CancellationToken::new();
    let here = gone.clone().drop_guard();
    let deciding = asker.host().tasks.spawn(take_in(connection.clone(), judged, request, scrutiny, gone));
    Box::pin(async move {
        let _here = here;
        match deciding.await {
            Ok((decided, request, read)) => forward::answer(decided, request, read).await,
            Err(_) => replies::unrecorded(),
        }
    })
}

/// How much of a body is read before the decision, and for how long.
fn how_much(
    headers: &HeaderMap,
    stated: Option<u64>,
    scrutiny: Scrutiny,
    is_outside: bool,
) -> (usize, Patience) {
    let is_a_form = headers::tokens(headers, &CONTENT_TYPE).any(|kind| kind.contains("form-"));
    match stated {
        _ if scrutiny.is_whole => (MAX_BODY, Patience::ForAll),
        // A small write's bytes are on record before it leaves, whatever the policy needs of them.
        Some(size) if size <= BODY_CAP as u64 && is_outside => (BODY_CAP, Patience::ForAll),
        Some(size) if size <= MAX_BODY as u64 && scrutiny.is_searched => {
            (MAX_BODY, Patience::Only(FOR_AN_UPLOAD))
        }
        None if !is_a_form => (BODY_CAP, Patience::Only(FOR_A_STREAM)),
        _ => (BODY_CAP, Patience::Only(FOR_AN_UPLOAD)),
    }
}

async fn take_in(
    connection: Arc<Connection>,
    judged: policy::Request,
    request: Request<AnyBody>,
    scrutiny: Scrutiny,
    gone: CancellationToken,
) -> (Option<Decided>, Request<AnyBody>, Read) {
    let (shared, (head, body)) = (&connection.door.asker.shared, request.into_parts());
    let bound = how_much(
        &head.headers,
        body.size_hint().exact(),
        scrutiny,
        shared.judge.policy.is_outside(&judged.url.host),
    );
    let (held, body) = hold_request(&shared.room, &head.headers, body, bound).await;
    let mut request = Request::from_parts(head, body);
    let (mut decided, read) = decide_on_body(&connection, judged, &request, &held, scrutiny);
    if let Some(asking) = decided.take_if(|decided| decided.decision.reason() == Reason::NeedsApproval) {
        decided = waiting::wait(asking, request.headers_mut(), &held, &gone).await;
    }
    if let Some(denied) = decided.as_ref().filter(|one| one.decision.permit().is_none() && !held.has_more) {
        // The denial may have stopped the run and ended the client, and its body must still be on record.
        let body = std::mem::replace(request.body_mut(), whole(""));
        _ = denied.exchange.watch(Direction::Request, body).collect().await;
    }
    match (decided.as_ref().filter(|one| one.decision.is_allowed()), &read.call) {
        (Some(_), Some(call)) => {
            request.headers_mut().remove(TRANSFER_ENCODING);
            request.headers_mut().remove(CONTENT_ENCODING);
            request.headers_mut().insert(CONTENT_LENGTH, call.bytes.len().into());
            *request.body_mut() = held.rewritten(call.bytes.clone());
        }
        (Some(decided), None) if held.has_more => request = rest::watch(decided, request, scrutiny),
        _ => {}
    }
    (decided, request, read)
}

fn decide_on_body(
    connection: &Arc<Connection>,
    mut judged: policy::Request,
    request: &Request<AnyBody>,
    held: &Held,
    scrutiny: Scrutiny,
) -> (Option<Decided>, Read) {
    let (shared, headers) = (&connection.door.asker.shared, request.headers());
    let read = held.inspect(headers, || shared.examiner().body(&mut judged, headers, held, scrutiny));
    if shared.judge.policy.stage(shared.judge.spent()) == Stage::Shadow {
        judged.made_by = shared.made.maker_of(&judged.url);
    }
    let body = (read.call.is_none() && !held.has_more).then_some(&held.bytes[..]);
    (decide(connection, judged, request, read.call.as_ref(), body), read)
}

pub(super) fn decide(
    connection: &Arc<Connection>,
    mut judged: policy::Request,
    request: &Request<AnyBody>,
    call: Option<&Call>,
    body: Option<&[u8]>,
) -> Option<Decided> {
    let (shared, host) = (&connection.door.asker.shared, &connection.door.asker.host().name);
    let is_model = shared.judge.policy.provider_at(&judged.url.host).is_some();
    let mut recorded = None;
    judged.struck = shared.faults.on_request(|fault| {
        shared.judge.policy.selects(&fault.rule, host, &judged)
            && fault.carrying.as_ref().is_none_or(|text| inspect::carries(&judged, request.headers(), text))
    });
    let recording = shared.recording.as_ref().filter(|_| judged.struck.answer.is_none());
    if let Some(recording) = recording.filter(|recording| !(recording.pinned && is_model)) {
        let mut question = Question::new(host, &judged.method, &judged.url.to_string());
        judged.answer = Some(recording.take_answer(&question));
        question.call = call.and_then(Call::shape);
        recorded = recording.take(&question).and_then(|(recorded, body)| replies::replayed(&recorded, body));
        judged.is_recorded = Some(recorded.is_some());
    }
    let may_write = !is_model && !contract::READS.contains(&judged.method.as_str());
    // A tool call is the same call in whatever session.
    let (none, is_a_call) = (HeaderMap::new(), judged.tool.is_some());
    let headers = if is_a_call { &none } else { request.headers() };
    let digests = body.filter(|_| may_write).map(|body| Digests::of(host, &judged, headers, body));
    let likeness = digests.as_ref().and_then(|digests| shared.retries.likeness(digests, headers));
    judged.retry = likeness.map(Likeness::retry);
    let cap = shared.judge.limits.body.map_or(BODY_CAP, |cap| cap as usize);
    let mut intent = Intent::default();
    let describe = |decision: &Decision, ruling| {
        intent = Intent {
            to_a_model: is_model,
            retry_of: likeness.map(|likeness| likeness.of),
            counts_once: likeness.is_some_and(|likeness| likeness.kind == Kind::SameKey),
            ..intent_of(shared, &judged, decision, body, cap)
        };
        let route = decision.permit().map(Permit::route);
        Event::HttpRequest {
            host: host.clone(),
            connection: connection.seq,
            method: judged.method.clone(),
            url: judged.url.to_string(),
            version: if judged.url.is_a_stream() {
                "raw".to_owned()
            } else {
                format!("{:?}", request.version())
            },
            headers: headers::recorded(request.headers()),
            ruling,
            outside: decision.permit().is_some_and(Permit::is_outside),
            write: decision.permit().is_some_and(Permit::is_write),
            replayed: matches!(route, Some(Route::Recording)),
            simulated_by: decision.permit().and_then(Permit::stand_in).map(ToString::to_string),
            intent: intent.clone().into(),
        }
    };
    let (decision, seq) = shared.judge.decide(host, &Action::Request(&judged), describe)?;
    // An allowed call's body is in its `model.request` event, which does not repeat the conversation.
    let request_body = match (is_model, decision.is_allowed()) {
        (true, _) if shared.log.withholds_conversation() => Capture::withholding(),
        (true, true) => Capture::keeping(0),
        _ => Capture::keeping(cap),
    };
    let is_withheld = match &judged.tool {
        Some(ask) => shared.judge.policy.withholds_answers_of(&ask.server),
        None if is_model => shared.log.withholds_conversation(),
        None => shared.judge.policy.withholds_response_to(&judged),
    };
    let response_body = if is_withheld { Capture::withholding() } else { Capture::keeping(cap) };
    let exchange = Exchange::new(connection, seq, request_body, response_body);
    let (connection, recorded) = (connection.clone(), recorded.map(Mutex::new));
    Some(Decided {
        connection,
        judged,
        decision,
        seq,
        decided_at: seq,
        intent,
        exchange,
        recorded,
        halt: Halt::default(),
        digests,
        likeness,
    })
}

fn intent_of(
    shared: &Shared,
    judged: &policy::Request,
    decision: &Decision,
    body: Option<&[u8]>,
    cap: usize,
) -> Intent {
    let about = decision.about();
    let waits = decision.reason() == Reason::NeedsApproval;
    let is_to_a_model = shared.judge.policy.provider_at(&judged.url.host).is_some();
    let credentials = if is_to_a_model { Vec::new() } else { about.credentials.clone() };
    if !about.is_outside_write && about.charge.effects.is_empty() && !waits {
        return Intent { credentials, ..Intent::default() };
    }
    let (parameters, is_whole) = approvals::parameters(&judged.fields);
    let keep = |bytes: &[u8]| {
        let mut capture = Capture::keeping(if waits { MAX_BODY } else { cap });
        capture.push(bytes);
        capture.finish(&shared.log)
    };
    Intent {
        effects: about.charge.effects.iter().map(|effect| effect.name().to_owned()).collect(),
        amount: about.charge.amount,
        recipients: about.charge.recipients.iter().take(1000).cloned().collect(),
        parameters,
        shortened: !is_whole,
        credentials,
        body: body.filter(|bytes| !bytes.is_empty()).map(keep),
        ..Intent::default()
    }
}
