//! Holds a request until a person has answered, and then has it decided again.

use std::time::Duration;

use contract::Verbatim;
use evidence::{Event, Waiting};
use hyper::{HeaderMap, Request};
use policy::{Action, Answer, Decision, Permit};
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use super::intake::Decided;
use super::whole::Held;
use super::{AnyBody, whole};
use crate::approvals::{Asking, First};
use crate::retries::{Kind, key_in};
use crate::tools::Message;

const LOOK_EVERY: Duration = Duration::from_millis(20);
/// Like its `id`, this only ties the server's answers to one attempt at a call.
const PROGRESS: &str = "progressToken";
const META: &str = "_meta";

/// Caps, expiry and the stage are judged as they stand after the wait. `gone` tells of a reset stream.
pub(super) async fn wait(
    decided: Decided,
    headers: &mut HeaderMap,
    held: &Held,
    gone: &CancellationToken,
) -> Option<Decided> {
    let (decided, approved) = wait_at_the_desk(decided, headers, held, &held.bytes, gone).await?;
    if let Some(first) = approved {
        *headers = first.headers;
    }
    Some(decided)
}

/// The same for a message to a tool server. A retry may renew its `_meta`, as it may some headers, and the
/// one that was shown is the one that is sent.
pub(super) async fn wait_for_call(
    decided: Decided,
    message: &mut Message,
    request: &mut Request<AnyBody>,
    gone: &CancellationToken,
) -> Option<Decided> {
    let held = Held::of(if message.whole.is_null() { String::new() } else { message.whole.to_string() });
    let mut bound = message.whole.clone();
    take(&mut bound, "", "id");
    take(&mut bound, "/params", META);
    let (decided, approved) =
        wait_at_the_desk(decided, &HeaderMap::new(), &held, bound.to_string().as_bytes(), gone).await?;
    if let Some(first) = approved {
        let shown = decided.connection.door.asker.shared.desk.read(&first.body)?;
        if shown != held.bytes {
            message.whole = as_shown(Verbatim::read(&shown)?, &message.whole);
            *request.body_mut() = whole(message.whole.to_string());
        }
    }
    Some(decided)
}

/// The message that was shown, with what ties the server's answers to `retry`.
fn as_shown(mut shown: Verbatim, retry: &Verbatim) -> Verbatim {
    for (holder, key) in [("", "id"), ("/params/_meta", PROGRESS)] {
        let place = format!("{holder}/{key}");
        match (retry.part(&place), shown.pointer_mut(holder)) {
            (Some(own), Some(Value::Object(fields))) => {
                fields.entry(key).or_insert(Value::Null);
                shown.replace(&place, own);
            }
            _ => _ = take(&mut shown, holder, key),
        }
    }
    shown
}

impl Decided {
    /// A retry that goes out under another request's idempotency key is a new write to its server.
    /// Gives whether the key is another.
    fn judge_as_sent_with(&mut self, sent: &HeaderMap, own: &HeaderMap) -> bool {
        let key = |headers| self.decision.about().idempotency.as_ref().and_then(|name| key_in(name, headers));
        let is_another = key(sent) != key(own);
        if is_another
            && let Some(likeness) = self.likeness.as_mut().filter(|likeness| likeness.kind == Kind::SameKey)
        {
            likeness.kind = Kind::Identical;
            self.judged.retry = Some(likeness.retry());
        }
        is_another
    }
}

fn take(message: &mut Value, holder: &str, key: &str) -> Option<Value> {
    message.pointer_mut(holder)?.as_object_mut()?.shift_remove(key)
}

/// Also gives the request that was shown, if it was approved.
async fn wait_at_the_desk(
    mut decided: Decided,
    headers: &HeaderMap,
    held: &Held,
    bound: &[u8],
    gone: &CancellationToken,
) -> Option<(Decided, Option<First>)> {
    let connection = decided.connection.clone();
    let (shared, host) = (&connection.door.asker.shared, &connection.door.asker.host().name);
    let (its_connection, its_stream) = (connection.clone(), gone.clone());
    let has_left = move || its_stream.is_cancelled() || its_connection.is_gone();
    let ticket = shared.desk.join(Asking {
        host,
        seq: decided.seq,
        request: &decided.judged,
        decision: &decided.decision,
        intent: std::mem::take(&mut decided.intent),
        headers,
        body: &held.bytes,
        bound,
        trailers: held.trailers.as_ref(),
        has_left: Box::new(has_left.clone()),
        run_left: shared.judge.limits.time.map(|time| time.saturating_sub(shared.judge.spent().elapsed)),
    });
    let mut approved = None;
    let is_outside_write = decided.decision.about().is_outside_write;
    let (id, answer) = match ticket {
        Err(refusal) => refusal,
        Ok(mut ticket) => {
            if let Some((approval, client)) = ticket.opened.take()
                && let Some(request) = held.inspect(headers, || shared.desk.outgoing(&approval.id))
            {
                shared.wiring.waits(Waiting { approval, client, request });
            }
            shared
                .approves
                .map(|approves| shared.desk.answer(&ticket.id, approves, "the twin".to_owned(), None));
            loop {
                let spent = shared.judge.spent();
                if has_left() || spent.stopped || (spent.shadowed && is_outside_write) {
                    break (Some(ticket.id.clone()), Answer::Withdrawn);
                }
                if let Some((answer, first)) = ticket.claim() {
                    approved = first;
                    break (Some(ticket.id.clone()), answer);
                }
                tokio::time::sleep(LOOK_EVERY).await;
            }
        }
    };
    let under_another_key =
        approved.as_ref().is_some_and(|first| decided.judge_as_sent_with(&first.headers, headers));
    decided.judged.answer = Some(answer);
    let in_place_of_its_own = approved
        .as_ref()
        .filter(|first| first.headers != *headers)
        .map(|first| super::recorded(&first.headers));
    let describe = |decision: &Decision, ruling| Event::ApprovalUse {
        request: decided.seq,
        id,
        host: host.clone(),
        method: decided.judged.method.clone(),
        url: decided.judged.url.to_string(),
        ruling,
        outside: decision.permit().is_some_and(Permit::is_outside),
        write: decision.permit().is_some_and(Permit::is_write),
        headers: in_place_of_its_own.filter(|_| decision.permit().is_some()),
        under_another_key,
    };
    (decided.decision, decided.decided_at) =
        shared.judge.decide(host, &Action::Request(&decided.judged), describe)?;
    Some((decided, approved))
}
