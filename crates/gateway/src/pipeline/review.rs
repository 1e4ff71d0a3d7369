//! Shows tool calls, outside writes and a model's replies to the monitors, before they take effect.

use std::time::Duration;

use bytes::Bytes;
use contract::StepKind;
use evidence::{Intent, StopReason, Waiting};
use hyper::HeaderMap;
use policy::{Action, ApprovalAnswer, Objection, Reason, Request};
use serde_json::{Value, json};

use super::connection::Connection;
use super::decide::Decided;
use crate::approvals::{self, Asking};
use crate::inspect::Examiner;
use crate::message::buffer::Buffered;
use crate::review::Step;

const LOOK_EVERY: Duration = Duration::from_millis(20);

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

impl Decided {
    /// Whether the model's reply to this request may reach its client. If it may not, the run has been stopped.
    pub async fn may_deliver(&self, reply: Value) -> bool {
        let (pipeline, host) = (&self.connection.pipeline, self.connection.host.name.clone());
        let step = Step {
            kind: StepKind::Reply,
            host,
            about: format!("the reply to {}", self.seq),
            fields: reply.clone(),
        };
        match pipeline.supervisor.review(step).await {
            None => true,
            Some(Objection::Stop) => false,
            Some(Objection::Ask(why)) => {
                let answer = self.ask_about(&reply, &why).await;
                if !matches!(answer, ApprovalAnswer::Approved | ApprovalAnswer::Withdrawn) {
                    pipeline
                        .judge
                        .stop_the_run(StopReason::Monitor, format!("{why}, and nobody approved the reply"));
                }
                answer == ApprovalAnswer::Approved
            }
        }
    }

    async fn ask_about(&self, reply: &Value, why: &str) -> ApprovalAnswer {
        let (connection, body, headers) = (self.connection.clone(), reply.to_string(), HeaderMap::new());
        let (pipeline, judge, host) =
            (&self.connection.pipeline, &self.connection.pipeline.judge, &self.connection.host.name);
        let kept = (!pipeline.supervisor.withholds_conversation())
            .then(|| pipeline.supervisor.keep(body.as_bytes(), body.len()));
        let joined = pipeline.approvals.join(Asking {
            host,
            seq: self.seq,
            request: &Request::plain("REPLY", self.judged.url.clone()),
            decision: &judge.policy.decide(host, &Action::DoubtedReply(why), judge.spent()),
            intent: Intent { body: kept, ..Intent::default() },
            headers: &headers,
            body: body.as_bytes(),
            bound: body.as_bytes(),
            trailers: None,
            has_left: Box::new(move || connection.is_gone()),
            run_left: judge.limits.time.map(|time| time.saturating_sub(judge.spent().elapsed)),
        });
        let mut ticket = match joined {
            Ok(ticket) => ticket,
            Err((_, answer)) => return answer,
        };
        if let Some((approval, client)) = ticket.opened.take()
            && let Some(request) = pipeline.approvals.outgoing(&approval.id)
        {
            pipeline.supervisor.waits(Waiting { approval, client, request });
        }
        while !self.connection.is_gone() && !judge.spent().stopped {
            if let Some((answer, _)) = ticket.claim() {
                return answer;
            }
            tokio::time::sleep(LOOK_EVERY).await;
        }
        ApprovalAnswer::Withdrawn
    }
}
