//! Shows a tool call or an outside write to the monitors, before it is decided.

use bytes::Bytes;
use contract::StepKind;
use hyper::HeaderMap;
use policy::{Action, Objection, Reason, Request};
use serde_json::json;

use super::connection::Connection;
use crate::approvals;
use crate::inspect::Examiner;
use crate::message::buffer::Buffered;
use crate::review::Step;

/// What the monitors have against a request. They see only one that the rules would let through.
pub(super) async fn objection_to(
    connection: &Connection,
    judged: &Request,
    headers: &HeaderMap,
    body: Option<&Bytes>,
) -> Option<Objection> {
    let (judge, host) = (&connection.pipeline.judge, &connection.host.name);
    let offering = judged.tool.as_ref().and_then(|ask| Some((&ask.server, &ask.offering.as_ref()?.1)));
    let sees = |kind| judge.policy.is_monitored(host, kind);
    if !sees(StepKind::Tool) && !sees(StepKind::Write) {
        return None;
    }
    let decision = judge.policy.decide(host, &Action::Request(judged), judge.spent());
    let may_pass = decision.permit().is_some() || decision.reason() == Reason::NeedsApproval;
    let is_a_write = decision.about().is_outside_write;
    let kind = match offering {
        _ if !may_pass => return None,
        Some(_) if sees(StepKind::Tool) => StepKind::Tool,
        _ if is_a_write && sees(StepKind::Write) => StepKind::Write,
        _ => return None,
    };
    let (about, fields) = match offering {
        Some((server, name)) => {
            let tool = format!("{server}.{name}");
            (
                tool.clone(),
                json!({ "tool": tool, "arguments": approvals::parameters(&judged.fields).0, "body": text(judged, &HeaderMap::new(), body) }),
            )
        }
        None => {
            let fields = json!({ "method": judged.method, "url": judged.url.to_string(), "body": text(judged, headers, body) });
            (format!("{} {}", judged.method, judged.url), fields)
        }
    };
    connection.pipeline.supervisor.review(Step { kind, host: host.clone(), about, fields }).await
}

/// Without its content coding.
fn text(judged: &Request, headers: &HeaderMap, body: Option<&Bytes>) -> Option<String> {
    let body = Buffered::of(body?.clone());
    let plain = Examiner::plain(&mut judged.clone(), headers, &body);
    Some(String::from_utf8_lossy(plain.as_deref().unwrap_or(&body.bytes)).into_owned())
}
