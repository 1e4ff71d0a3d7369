//! Holds a request until a person has answered, and then has it decided again.

use std::time::Duration;

use evidence::{Event, Outgoing, Waiting};
use hyper::HeaderMap;
use policy::{Action, ApprovalAnswer, Decision, Permit};
use tokio_util::sync::CancellationToken;

use super::decide::Decided;
use super::protocol::Shown;
use super::state::Pipeline;
use crate::approvals::{Asking, First};
use crate::judge::retries::{Kind, key_in};
use crate::message::headers;

const LOOK_EVERY: Duration = Duration::from_millis(20);

/// The approval request's id, its answer, and the request that opened it if that was approved.
type Answered = (Option<String>, ApprovalAnswer, Option<First>);

/// Caps, expiry and the stage are judged as they stand after the wait. `has_left` tells of a reset stream.
///
/// Gives the request that the person was shown, if they approved it. The outer `None` says that the new
/// decision could not be recorded.
pub(super) async fn wait_for_a_person(
    decided: &mut Decided,
    shown: &Shown,
    has_left: &CancellationToken,
) -> Option<Option<First>> {
    let (id, answer, approved) = wait_for_the_answer(decided, shown, has_left).await;
    decided.judged.answer = Some(answer);
    let other_headers = approved.as_ref().map(|first| &first.headers).filter(|sent| **sent != shown.headers);
    let under_another_key =
        other_headers.is_some_and(|sent| judge_as_sent_with(decided, sent, &shown.headers));

    let (judge, host) = (&decided.connection.pipeline.judge, &decided.connection.host.name);
    let describe = |decision: &Decision, ruling| Event::ApprovalUse {
        request: decided.seq,
        id,
        host: host.clone(),
        method: decided.judged.method.clone(),
        url: decided.judged.url.to_string(),
        ruling,
        outside: decision
            .permit()
            .is_some_and(|permit| decided.connection.pipeline.judge.policy.is_real(&decided.judged, permit)),
        write: decision.permit().is_some_and(Permit::is_write),
        headers: other_headers.filter(|_| decision.permit().is_some()).map(headers::recorded),
        under_another_key,
    };
    (decided.decision, decided.decided_at) =
        judge.decide(host, &Action::Request(&decided.judged), describe)?;
    Some(approved)
}

async fn wait_for_the_answer(
    decided: &mut Decided,
    shown: &Shown,
    stream_was_reset: &CancellationToken,
) -> Answered {
    let connection = decided.connection.clone();
    let (pipeline, judge) = (&connection.pipeline, &connection.pipeline.judge);
    let (its_connection, its_stream) = (connection.clone(), stream_was_reset.clone());
    let has_left = move || its_stream.is_cancelled() || its_connection.is_gone();
    let asking = Asking {
        host: &connection.host.name,
        seq: decided.seq,
        request: &decided.judged,
        decision: &decided.decision,
        intent: std::mem::take(&mut decided.intent),
        headers: &shown.headers,
        body: &shown.body.bytes,
        bound: &shown.bound,
        trailers: shown.body.trailers.as_ref(),
        has_left: Box::new(has_left.clone()),
        run_left: judge.time_left(),
    };
    let show = |id: &str| shown.body.inspect(&shown.headers, || pipeline.approvals.outgoing(id));
    let is_outside_write = decided.decision.about().is_outside_write;
    ask(pipeline, asking, show, || has_left() || (is_outside_write && judge.spent().shadowed)).await
}

/// Puts a question to a person, and waits until they answer, the run stops, or it `is_moot`.
pub(super) async fn ask(
    pipeline: &Pipeline,
    asking: Asking<'_>,
    show: impl FnOnce(&str) -> Option<Outgoing>,
    is_moot: impl Fn() -> bool,
) -> Answered {
    let mut ticket = match pipeline.approvals.join(asking) {
        Ok(ticket) => ticket,
        Err((id, answer)) => return (id, answer, None),
    };
    if let Some((approval, client)) = ticket.opened.take()
        && let Some(request) = show(&approval.id)
    {
        pipeline.supervisor.waits(Waiting { approval, client, request });
    }
    if let Some(approves) = pipeline.simulator.approves() {
        pipeline.approvals.answer(evidence::Answer::new(&ticket.id, approves, "the twin".to_owned(), None));
    }
    loop {
        if is_moot() || pipeline.judge.spent().stopped {
            return (Some(ticket.id.clone()), ApprovalAnswer::Withdrawn, None);
        }
        if let Some((answer, first)) = ticket.claim() {
            return (Some(ticket.id.clone()), answer, first);
        }
        tokio::time::sleep(LOOK_EVERY).await;
    }
}

/// A retry that goes out under another request's idempotency key is a new write to its server. Gives
/// whether the key is another.
fn judge_as_sent_with(decided: &mut Decided, sent: &HeaderMap, own: &HeaderMap) -> bool {
    let key = |headers| decided.decision.about().idempotency.as_ref().and_then(|name| key_in(name, headers));
    let is_another = key(sent) != key(own);
    if is_another
        && let Some(likeness) = decided.likeness.as_mut().filter(|likeness| likeness.kind == Kind::SameKey)
    {
        likeness.kind = Kind::Identical;
        decided.judged.retry = Some(likeness.retry());
    }
    is_another
}
