//! How much of a body is read before the decision, and what is found in it.

use std::time::Duration;

use evidence::BODY_CAP;
use hyper::HeaderMap;
use hyper::header::CONTENT_TYPE;
use policy::{Request, Scrutiny};

use crate::credentials::oauth::{Manner, TokenRequest};
use crate::inspect::Examiner;
use crate::message::body::MAX_BODY;
use crate::message::buffer::{Buffered, Wait};
use crate::message::headers;
use crate::protocol::model::Call;

/// How long the decision waits for a body that it does not need. What comes later is watched as it passes.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(2);
/// With no stated length, the client may be waiting for the server to speak first.
const STREAM_TIMEOUT: Duration = Duration::from_millis(200);

/// What a body is to the gateway.
pub(crate) enum Meaning {
    /// It is forwarded as it came.
    Opaque,
    ModelCall(Box<Call>),
    TokenRequest(Manner),
}

/// How much of a body is read before the decision, and for how long.
pub(super) fn how_much(
    headers: &HeaderMap,
    stated: Option<u64>,
    scrutiny: Scrutiny,
    is_outside: bool,
) -> (usize, Wait) {
    let is_a_form = headers::tokens(headers, &CONTENT_TYPE).any(|kind| kind.contains("form-"));
    match stated {
        _ if scrutiny.is_whole => (MAX_BODY, Wait::ForAll),
        // A small write's bytes are on record before it leaves, whatever the policy needs of them.
        Some(size) if size <= BODY_CAP as u64 && is_outside => (BODY_CAP, Wait::ForAll),
        Some(size) if size <= MAX_BODY as u64 && scrutiny.is_searched => {
            (MAX_BODY, Wait::Only(UPLOAD_TIMEOUT))
        }
        None if !is_a_form => (BODY_CAP, Wait::Only(STREAM_TIMEOUT)),
        _ => (BODY_CAP, Wait::Only(UPLOAD_TIMEOUT)),
    }
}

/// Tells `judged` all that the body, or its start, holds.
pub(crate) fn read_body(
    examiner: &Examiner,
    judged: &mut Request,
    headers: &HeaderMap,
    body: &Buffered,
    scrutiny: Scrutiny,
) -> Meaning {
    Examiner::frame(judged, headers, body);
    if examiner.policy.route_to_model(judged).is_some() {
        return Call::examine(examiner, judged, headers, body)
            .map_or(Meaning::Opaque, |call| Meaning::ModelCall(call.into()));
    }
    if examiner.policy.is_token_endpoint(&judged.url) {
        let Some(asked) = TokenRequest::read(headers, &body.bytes) else { return Meaning::Opaque };
        judged.refreshes = examiner.vault.asked_for(&asked);
        return Meaning::TokenRequest(asked.manner);
    }
    examiner.body(judged, headers, body, scrutiny);
    examiner.credentials_in_body(judged, headers, body);
    Meaning::Opaque
}
