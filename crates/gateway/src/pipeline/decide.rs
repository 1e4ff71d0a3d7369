//! From a parsed request to a decision that is on record.

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use evidence::{Capture, Event, Intent, Ruling};
use hyper::{HeaderMap, Version};
use policy::{Action, Decision, Permit, Reason, Route};

use super::connection::Connection;
use super::exchange::Exchange;
use super::review;
use super::state::Pipeline;
use crate::approvals;
use crate::dialects::Dialect;
use crate::judge::retries::{Kind, Likeness};
use crate::judge::sameness::Digests;
use crate::message::body::{MAX_BODY, Response};
use crate::message::headers;
use crate::recording::Shape;

/// A request as its protocol has read it.
pub(crate) struct Parsed {
    pub judged: policy::Request,
    /// `None` for raw TCP.
    pub version: Option<Version>,
    /// What its event keeps as its body, and a retry is told by. `None` unless that has been read whole.
    pub body: Option<Bytes>,
    /// By which a replay knows a call to a model.
    pub shape: Option<Shape>,
}

/// A request whose decision is on record.
pub(crate) struct Decided {
    pub connection: Arc<Connection>,
    pub judged: policy::Request,
    pub decision: Decision,
    /// Of its `http.request` event.
    pub seq: u64,
    pub intent: Intent,
    pub exchange: Arc<Exchange>,
    /// The form of any answer that the gateway gives in its own name.
    pub dialect: Dialect,
    pub(super) version: Option<Version>,
    /// The `seq` of the event that holds `decision`, which is a later one if the request has waited.
    pub(super) decided_at: u64,
    /// Its response in the run that is replayed.
    pub(super) replayed: Mutex<Option<Response>>,
    /// What it shares with a retry of itself, if it may be a write and has been read whole.
    pub(super) digests: Option<Digests>,
    pub(super) likeness: Option<Likeness>,
}

/// `None` if the decision could not be recorded.
pub(super) async fn decide(
    connection: Arc<Connection>,
    parsed: Parsed,
    headers: &HeaderMap,
) -> Option<Decided> {
    let Parsed { mut judged, version, body, shape } = parsed;
    let (pipeline, host) = (&connection.pipeline, &connection.host.name);
    let (judge, whole, body) = (&pipeline.judge, body.as_ref(), body.as_deref());
    let replayed =
        pipeline.simulator.prepare(host, &mut judged, headers, shape, judge.policy.stage(judge.spent()));

    let provider = judge.policy.provider_at(&judged.url.host);
    let is_to_a_model = provider.is_some();
    let may_write = !is_to_a_model && !contract::READS.contains(&judged.method.as_str());
    // A tool call is the same call in whatever session, so its headers do not tell it from a retry.
    let telling = if judged.tool.is_some() { &HeaderMap::new() } else { headers };
    let digests = body.filter(|_| may_write).map(|body| Digests::of(host, &judged, telling, body));
    let likeness = digests.as_ref().and_then(|digests| pipeline.retries.likeness(digests, telling));
    judged.retry = likeness.map(Likeness::retry);

    judged.objection = review::objection_to(&connection, &judged, headers, whole).await;

    let mut intent = Intent::default();
    let describe = |decision: &Decision, ruling| {
        intent = Intent {
            to_a_model: is_to_a_model,
            retry_of: likeness.map(|likeness| likeness.of),
            counts_once: likeness.is_some_and(|likeness| likeness.kind == Kind::SameKey),
            ..intent_of(pipeline, &judged, decision, body)
        };
        request_event(&connection, (&judged, version, headers), decision, ruling, intent.clone())
    };
    let (decision, seq) = judge.decide_in_turn(host, &Action::Request(&judged), describe).await?;

    let (request_body, response_body) = captures(pipeline, &judged, &decision);
    let exchange = Exchange::new(&connection, seq, request_body, response_body);
    let replayed = Mutex::new(replayed);
    Some(Decided {
        dialect: Dialect::of(&pipeline.judge.policy, &judged, headers, provider),
        connection,
        judged,
        decision,
        seq,
        intent,
        exchange,
        version,
        decided_at: seq,
        replayed,
        digests,
        likeness,
    })
}

impl Decided {
    /// Gives what judges the rest of this request's body, as more of it is known. That gives the denial, if
    /// what is known by then would have had the request denied. The denial is a request of its own in the
    /// evidence, and it is `None` if it could not be recorded.
    pub fn judge_of_the_rest(
        &self,
        headers: HeaderMap,
    ) -> impl Fn(&policy::Request) -> Result<(), Option<Box<Decision>>> + use<> {
        let (connection, first, version) =
            (self.connection.clone(), self.decision.about().clone(), self.version);
        move |judged| {
            let (judge, host) = (&connection.pipeline.judge, &connection.host.name);
            let action = Action::Rest { request: judged, first: &first };
            if judge.policy.decide(host, &action, judge.spent()).is_allowed() {
                return Ok(());
            }
            let describe = |decision: &Decision, ruling| {
                request_event(&connection, (judged, version, &headers), decision, ruling, Intent::default())
            };
            let (denial, seq) = judge.decide(host, &action, describe).ok_or(None)?;
            Exchange::new(&connection, seq, Capture::keeping(0), Capture::keeping(0))
                .failed("it is the rest of an earlier request's body".to_owned());
            Err(Some(denial.into()))
        }
    }
}

fn request_event(
    connection: &Connection,
    (judged, version, headers): (&policy::Request, Option<Version>, &HeaderMap),
    decision: &Decision,
    ruling: Ruling,
    intent: Intent,
) -> Event {
    let permit = decision.permit();
    Event::HttpRequest {
        host: connection.host.name.clone(),
        connection: connection.seq,
        method: judged.method.clone(),
        url: judged.url.to_string(),
        version: version.map_or_else(|| "raw".to_owned(), |version| format!("{version:?}")),
        headers: headers::recorded(headers),
        ruling,
        outside: permit.is_some_and(|permit| connection.pipeline.judge.policy.is_real(judged, permit)),
        write: permit.is_some_and(Permit::is_write),
        replayed: matches!(permit.map(Permit::route), Some(Route::Recording)),
        simulated_by: permit.and_then(Permit::stand_in).map(ToString::to_string),
        intent: intent.into(),
    }
}

/// How much the evidence keeps of the request's body, and of the response's.
fn captures(pipeline: &Pipeline, judged: &policy::Request, decision: &Decision) -> (Capture, Capture) {
    let (policy, cap) = (&pipeline.judge.policy, pipeline.judge.body_cap());
    let is_to_a_model = policy.provider_at(&judged.url.host).is_some();
    let is_a_withheld_conversation = is_to_a_model && pipeline.supervisor.withholds_conversation();
    let request = if is_a_withheld_conversation {
        Capture::withholding()
    } else if is_to_a_model && decision.is_allowed() {
        // An allowed call's body is in its `model.request` event, which does not repeat the conversation.
        Capture::keeping(0)
    } else {
        Capture::keeping(cap)
    };
    let is_withheld = match &judged.tool {
        Some(ask) => policy.withholds_answers_of(&ask.server),
        None if is_to_a_model => is_a_withheld_conversation,
        None => policy.withholds_response_to(judged),
    };
    (request, if is_withheld { Capture::withholding() } else { Capture::keeping(cap) })
}

/// What the request would do, for those who review or approve it.
fn intent_of(
    pipeline: &Pipeline,
    judged: &policy::Request,
    decision: &Decision,
    body: Option<&[u8]>,
) -> Intent {
    let about = decision.about();
    let waits = decision.reason() == Reason::NeedsApproval;
    let is_to_a_model = pipeline.judge.policy.provider_at(&judged.url.host).is_some();
    let credentials = if is_to_a_model { Vec::new() } else { about.credentials.clone() };
    if !about.is_outside_write && about.charge.effects.is_empty() && !waits {
        return Intent { credentials, ..Intent::default() };
    }
    let (parameters, is_whole) = approvals::parameters(&judged.fields);
    let cap = if waits { MAX_BODY } else { pipeline.judge.body_cap() };
    Intent {
        effects: about.charge.effects.iter().map(|effect| effect.name().to_owned()).collect(),
        amount: about.charge.amount,
        recipients: about.charge.recipients.iter().take(1000).cloned().collect(),
        parameters,
        shortened: !is_whole,
        credentials,
        body: body.filter(|bytes| !bytes.is_empty()).map(|bytes| pipeline.supervisor.keep(bytes, cap)),
        ..Intent::default()
    }
}
