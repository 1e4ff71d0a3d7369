//! Holds a model's reply until the monitors, and perhaps a person, have passed it.

use contract::StepKind;
use evidence::{Intent, StopReason};
use hyper::HeaderMap;
use policy::{Action, ApprovalAnswer, Objection, Request};
use serde_json::Value;

use super::approve::ask;
use super::decide::Decided;
use crate::approvals::Asking;
use crate::review::Step;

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
        let asking = Asking {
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
            run_left: judge.time_left(),
        };
        ask(pipeline, asking, |id| pipeline.approvals.outgoing(id), || self.connection.is_gone()).await.1
    }
}
