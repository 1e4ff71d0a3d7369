//! What the console's page asks about approval requests.

use std::time::Duration;

use control::{Fate, Home, Live, Order, Reception, TrackedApproval};
use evidence::{Answer, ApprovalRequest, Client, Outgoing};
use report::request;
use serde_json::{Value, json};

use crate::visitor::Visitor;

/// How long the reply to an approval waits for the server's result, so that a quick one is in it.
const RESULT_TIMEOUT: Duration = Duration::from_millis(300);
const MAX_RAW: usize = 4 << 20;
const NOT_PENDING: &str = "it is no longer pending";

/// `None` if the run does not respond.
fn pending(run: &Live) -> Option<Vec<(ApprovalRequest, Client)>> {
    run.order(Order::Pending).map(Option::unwrap_or_default).ok()
}

/// Only what changes while an approval request waits, since the page asks twice a second.
pub(crate) fn listed(run: &Live) -> Option<Value> {
    let describe = |(approval, client): (ApprovalRequest, Client)| {
        let time = request::time_to_answer(&approval, client, jiff::Timestamp::now()).join(" ");
        json!({ "id": approval.id, "client_waits": client.waits, "time": time })
    };
    Some(pending(run)?.into_iter().map(describe).collect())
}

pub(crate) fn live(home: &Home, run: &str) -> Option<Live> {
    Live::list(home).into_iter().find(|own| own.description.run_id == run)
}

pub(crate) fn outgoing(home: &Home, run: &str, id: &str) -> Result<Outgoing, String> {
    let answer = live(home, run).ok_or("its run has ended")?.order(Order::Outgoing { id: id.to_owned() });
    Ok(answer.map_err(|_| "its run does not respond")?.ok_or(NOT_PENDING)?)
}

pub(crate) fn card(home: &Home, run: &str, id: &str, visitor: &Visitor) -> Result<Value, String> {
    let mut approvals = live(home, run).and_then(|run| pending(&run)).into_iter().flatten();
    let (approval, _) = approvals.find(|(approval, _)| approval.id == id).ok_or(NOT_PENDING)?;
    let text = request::text(&outgoing(home, run, id)?);
    let (background, is_approver) =
        (request::background(&approval), visitor.is_an_approver(&approval.approvers));
    Ok(json!({ "host": approval.host, "text": text, "background": background, "is_approver": is_approver }))
}

pub(crate) fn raw(request: &Outgoing) -> Value {
    let raw = request::raw(request);
    let shown = raw.get(..MAX_RAW).unwrap_or(&raw);
    let lines = Vec::from_iter(request::raw_lines(shown));
    json!({ "lines": lines, "is_whole": shown.len() == raw.len() && !request.is_partial })
}

pub(crate) fn described(fate: Option<Fate>) -> Result<Value, String> {
    Ok(json!(fate.ok_or("its run has no such approval request")?))
}

fn find(home: &Home, id: &str) -> Result<TrackedApproval, String> {
    Ok(TrackedApproval::find(home, id).ok_or("no live or recent run has that approval request")?)
}

/// For the link in a notification, which names no run.
pub(crate) fn fate(home: &Home, id: &str) -> Result<Value, String> {
    described(find(home, id)?.fate())
}

pub(crate) fn answer(home: &Home, answer: Answer) -> Result<Value, String> {
    let mut asked = find(home, &answer.id)?;
    let reception = asked.answer(answer).map_err(|error| format!("its run broke off the talk: {error}"))?;
    if reception == Reception::NotAllowed {
        return Err("the contract does not name you under `approvals.by`".to_owned());
    }
    let is_to_be_sent = reception == Reception::Taken { client_waits: true };
    let fate = described(asked.fate_within(if is_to_be_sent { RESULT_TIMEOUT } else { Duration::ZERO }))?;
    Ok(json!({ "fate": fate, "remark": reception.remark(), "is_queued": reception == Reception::Queued }))
}
