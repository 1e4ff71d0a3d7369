//! One HTTP request, as the pipeline sees it.

use std::sync::Arc;
use std::time::Duration;

use contract::StepKind;
use http_body_util::BodyExt;
use hyper::HeaderMap;
use hyper::body::Body;
use hyper::header::{CONTENT_ENCODING, CONTENT_LENGTH, TRANSFER_ENCODING};
use policy::{Permit, Route, Scrutiny};

use super::body::{Meaning, how_much, read_body};
use super::rest::{self, LateDenial};
use crate::approvals::{First, Queue};
use crate::inspect::signature_of;
use crate::message::body::{Request, Response, WholeBody, whole};
use crate::message::buffer::{Buffered, buffer_request};
use crate::pipeline::{Connection, Decided, Direction, Parsed, Protocol, Shown, refresh, replies};
use crate::protocol::model::Models;
use crate::upstream::SendError;

/// How long a body that goes nowhere is read for, to record it and so that its client reads the answer.
const UNSENT_BODY_TIMEOUT: Duration = Duration::from_secs(2);

pub(crate) struct HttpRequest {
    request: Request,
    /// Its body, or the start of that. `request` still has all of it.
    start: Buffered,
    meaning: Meaning,
    scrutiny: Scrutiny,
    late_denial: LateDenial,
    models: Arc<Models>,
}

/// Reads as much of the body as the decision needs. `judged` has been read from the head.
pub(crate) async fn parse(
    connection: Arc<Connection>,
    models: Arc<Models>,
    mut judged: policy::Request,
    request: Request,
) -> (Parsed, HttpRequest) {
    let (pipeline, (mut head, mut body)) = (&connection.pipeline, request.into_parts());
    let (policy, mut start) = (&pipeline.judge.policy, Buffered::default());
    let scrutiny = policy.scrutiny(&connection.host.name, &judged, pipeline.judge.spent());
    if scrutiny.is_whole || !body.is_end_stream() {
        // All but S3 sign the hash of the whole body, and do not state it.
        let is_hashed = signature_of(&judged, &head.headers).is_some_and(|claim| !claim.is_for_s3());
        let needed = Scrutiny { is_whole: scrutiny.is_whole || is_hashed, ..scrutiny };
        let bound =
            how_much(&head.headers, body.size_hint().exact(), needed, policy.is_outside(&judged.url.host));
        (start, body) = buffer_request(&pipeline.room, &head.headers, body, bound).await;
    }
    let meaning = start.inspect(&head.headers, || {
        read_body(&pipeline.examiner, &mut judged, &head.headers, &start, scrutiny)
    });
    let (whole_body, shape) = match &meaning {
        Meaning::ModelCall(call) => (None, call.shape()),
        _ => ((!start.has_more).then(|| start.bytes.clone()), None),
    };
    if let Some(bytes) = whole_body.clone().filter(|_| !judged.placeholders.is_empty()) {
        head.extensions.insert(WholeBody(bytes));
    }
    let parsed = Parsed { judged, version: Some(head.version), body: whole_body, shape };
    let request = Request::from_parts(head, body);
    (parsed, HttpRequest { request, start, meaning, scrutiny, late_denial: LateDenial::default(), models })
}

impl Protocol for HttpRequest {
    type Reply = Response;

    fn headers(&self) -> &HeaderMap {
        self.request.headers()
    }

    fn shown(&self) -> Shown {
        Shown {
            headers: self.request.headers().clone(),
            body: self.start.clone(),
            bound: self.start.bytes.clone(),
        }
    }

    fn become_approved(&mut self, first: First, _: &Queue) -> Option<()> {
        *self.request.headers_mut() = first.headers;
        Some(())
    }

    async fn watch_body(&mut self, decided: &Decided) {
        // The start counts against the run's room only for as long as the body needs it.
        let start = std::mem::take(&mut self.start);
        let mut body = std::mem::replace(self.request.body_mut(), whole(""));
        match &self.meaning {
            _ if !decided.decision.is_allowed() => {}
            Meaning::ModelCall(call) => {
                let headers = self.request.headers_mut();
                headers.remove(TRANSFER_ENCODING);
                headers.remove(CONTENT_ENCODING);
                headers.insert(CONTENT_LENGTH, call.bytes.len().into());
                body = start.rewritten(call.bytes.clone());
                self.request.extensions_mut().insert(WholeBody(call.bytes.clone()));
            }
            _ if start.has_more => {
                body = rest::watch(
                    decided,
                    self.request.headers(),
                    body,
                    self.scrutiny,
                    self.late_denial.clone(),
                );
            }
            _ => {}
        }
        *self.request.body_mut() = decided.exchange.watch(Direction::Request, body);
        if decided.decision.permit().is_none() && !start.has_more {
            // The denial may have stopped the run and ended the client, and its body must still be on record.
            discard(&mut self.request).await;
        }
    }

    async fn refuse(mut self, decided: &Decided) -> Response {
        discard(&mut self.request).await;
        decided.exchange.respond(replies::denied(&decided.decision, decided.dialect))
    }

    async fn send(self, decided: &Decided, permit: &Permit) -> Response {
        let Self { mut request, meaning, late_denial, models, .. } = self;
        let pipeline = &decided.connection.pipeline;
        let own = match (permit.route(), &meaning) {
            (Route::Script, Meaning::ModelCall(call)) => {
                Some(models.answer_from_script(&pipeline.judge.policy, call))
            }
            (Route::Token(credential), Meaning::TokenRequest(asked)) => {
                Some(refresh::answer(pipeline, *credential, asked.clone()).await)
            }
            _ => decided.prepared_response(permit),
        };
        let listener = match meaning {
            Meaning::ModelCall(call) => models.record(pipeline, decided.seq, *call),
            _ => None,
        };
        let mut is_lost = false;
        let response = match own {
            Some(own) => {
                discard(&mut request).await;
                decided.exchange.respond(own)
            }
            None => {
                match (decided.forward(permit, request, &decided.connection.pool).await, late_denial.get()) {
                    (Ok(response), _) => response,
                    (Err(_), Some(denial)) => {
                        decided.exchange.cut_short(replies::denied(denial, decided.dialect))
                    }
                    (Err(error), None) => {
                        is_lost = matches!(
                            error,
                            SendError::Http(_) | SendError::Unreadable | SendError::Oversized
                        );
                        decided.unanswered(permit, &error)
                    }
                }
            }
        };
        pipeline.examiner.accounts.note_cookies(&decided.judged.url.host, response.headers());
        let is_reviewed = pipeline.judge.policy.is_monitored(&decided.connection.host.name, StepKind::Reply);
        match listener {
            Some(listener) if is_reviewed && response.status().is_success() => {
                listener.hear_and_review(response, decided).await
            }
            Some(listener) => listener.hear(response, is_lost),
            None => response,
        }
    }
}

/// Reads the body, which records it, and leaves an empty one.
async fn discard(request: &mut Request) {
    let mut body = std::mem::replace(request.body_mut(), whole(""));
    let all = async { while let Some(Ok(_)) = body.frame().await {} };
    _ = tokio::time::timeout(UNSENT_BODY_TIMEOUT, all).await;
}
