//! Gathers from a run's events what its spans will say.

use std::collections::HashMap;

use evidence::{Account, Bundle, Content, Decision, Event, Record};
use jiff::Timestamp;
use opentelemetry_proto::tonic::trace::v1::span;
use serde_json::{Map, Value, json};

use super::span::event;
use crate::compare::harness;
use crate::transcript::Transcript;
use crate::words;

const MAX_EVENTS: usize = 1000;

/// What the events say of a request, or of a harness's call, beside its account.
pub(super) struct Call {
    pub times: [Timestamp; 2],
    pub fields: Map<String, Value>,
}

#[derive(Default)]
pub(super) struct Reader {
    pub with_content: bool,
    pub account: Account,
    pub transcript: Transcript,
    /// By the `seq` of the event that began it.
    pub calls: HashMap<u64, Call>,
    /// When each approval request was made, and when it was answered.
    pub waits: HashMap<String, (Timestamp, Option<Timestamp>)>,
    /// Those of the run's own span.
    pub events: Vec<span::Event>,
    pub dropped: u32,
    pub agent: String,
    pub end: Timestamp,
}

fn provider_name(own: &str) -> &str {
    match own {
        "gemini" => "gcp.gemini",
        "vertex" => "gcp.vertex_ai",
        "bedrock" => "aws.bedrock",
        "azure" => "azure.ai.openai",
        other => other,
    }
}

impl Call {
    pub fn text(&self, key: &str) -> &str {
        self.fields.get(key).and_then(Value::as_str).unwrap_or_default()
    }
}

impl Reader {
    /// The call that the event is about, and what it adds to that one's span.
    fn about_a_call(&self, bundle: &Bundle, seq: u64, event: &Event) -> Option<(u64, Value)> {
        let text = |content: &Content| {
            let bytes = self.with_content.then(|| bundle.read(content).ok())??;
            Some(String::from_utf8_lossy(&bytes).into_owned())
        };
        Some(match event {
            Event::HttpRequest { ruling, .. } => (
                seq,
                json!({
                    "proofrange.decision": ruling.decision, "proofrange.reason": ruling.reason,
                    "proofrange.violation": ruling.violation,
                }),
            ),
            Event::ApprovalUse { request, ruling, .. } => (
                *request,
                json!({ "proofrange.reason": ruling.reason, "proofrange.violation": ruling.violation }),
            ),
            Event::HttpResponse { request, .. } => (*request, json!({})),
            Event::ModelRequest { request, provider, model, .. } => (
                *request,
                json!({ "gen_ai.provider.name": provider_name(provider), "gen_ai.request.model": model }),
            ),
            Event::ModelResponse {
                request,
                model,
                input_tokens,
                output_tokens,
                cached_tokens,
                estimated,
                cost_usd,
                ..
            } => (
                *request,
                json!({
                    "gen_ai.response.model": model, "gen_ai.usage.input_tokens": input_tokens,
                    "gen_ai.usage.output_tokens": output_tokens, "gen_ai.usage.cache_read.input_tokens": cached_tokens,
                    "proofrange.usage.estimated": estimated, "proofrange.cost_usd": cost_usd,
                }),
            ),
            Event::EvalCall { model, input_tokens, output_tokens, cost_usd, .. } => (
                seq,
                json!({
                    "gen_ai.provider.name": model.split_once('/').map_or("unknown", |(provider, _)| provider),
                    "gen_ai.request.model": model, "gen_ai.usage.input_tokens": input_tokens,
                    "gen_ai.usage.output_tokens": output_tokens, "proofrange.cost_usd": cost_usd,
                }),
            ),
            Event::ToolCall { request, offering, name, arguments, .. } if offering == "tool" => (
                *request,
                json!({
                    "gen_ai.operation.name": "execute_tool", "mcp.method.name": "tools/call",
                    "gen_ai.tool.name": name, "gen_ai.tool.call.arguments": text(arguments),
                }),
            ),
            Event::ToolResult { request, content, .. } => {
                (*request, json!({ "gen_ai.tool.call.result": text(content) }))
            }
            _ => return None,
        })
    }

    /// What the run's own span has of the event: a score, a denial that is no request's, or a change to the run.
    fn about_the_run(&self, Record { time, event: own, .. }: &Record, kind: &str) -> Option<span::Event> {
        let result = |name: &str, label: Option<String>, number: Option<f64>, why: Option<&String>| {
            let fields = json!({
                "gen_ai.evaluation.name": name, "gen_ai.evaluation.score.label": label,
                "gen_ai.evaluation.score.value": number,
                "gen_ai.evaluation.explanation": why.filter(|_| self.with_content),
            });
            event("gen_ai.evaluation.result", *time, fields)
        };
        let note = |fields| event(&format!("proofrange.{kind}"), *time, fields);
        Some(match own {
            Event::VerifyResult { name, outcome, detail, .. } => {
                result(name, Some(outcome.to_string()), None, Some(detail))
            }
            Event::EvalScore { name, number: number @ Some(_), .. } => result(name, None, *number, None),
            Event::MonitorAnswer { monitor, answer, score, why, .. } => {
                result(monitor, Some(answer.to_string()), *score, why.as_ref())
            }
            Event::RunWidened { .. } | Event::RunPublished { .. } | Event::RunStage { .. } => {
                note(json!({ "proofrange.detail": words::plain(own) }))
            }
            Event::RunAlert { name, .. } => note(json!({ "proofrange.detail": name })),
            Event::DnsQuery { .. }
            | Event::NetRefused(_)
            | Event::HttpInvalid { .. }
            | Event::ToolChanged { .. } => {
                let (_, action, ruling) = own
                    .decided()
                    .filter(|(.., ruling)| ruling.decision == Decision::Deny && !ruling.is_routine())?;
                note(json!({
                    "proofrange.detail": action, "proofrange.reason": ruling.reason,
                    "proofrange.violation": ruling.violation,
                }))
            }
            _ => return None,
        })
    }

    pub fn add(&mut self, bundle: &Bundle, record: &Record, line: &[u8]) {
        let Record { seq, time, event, .. } = record;
        self.account.add(record);
        self.transcript.add(bundle, record);
        self.end = *time;
        if let Some((request, Value::Object(fields))) = self.about_a_call(bundle, *seq, event) {
            let call = self.calls.entry(request).or_insert(Call { times: [*time; 2], fields: Map::new() });
            call.times[1] = *time;
            call.fields.extend(fields);
        }
        let is_a_result = matches!(event, Event::VerifyResult { .. } | Event::EvalScore { .. });
        match self.about_the_run(record, words::kind(line)) {
            Some(_) if self.events.len() >= MAX_EVENTS && !is_a_result => self.dropped += 1,
            own => self.events.extend(own),
        }
        match event {
            Event::ProcessStart { host, command, .. } if host == "agent" => self.agent = harness(command),
            Event::EvalSample(sample) => self.agent.clone_from(&sample.harness),
            Event::GuardSegment(_) => self.agent = "guard".to_owned(),
            Event::ApprovalRequest { approval, .. } => {
                _ = self.waits.insert(approval.id.clone(), (*time, None))
            }
            Event::ApprovalAnswer { id, .. } => {
                _ = self.waits.get_mut(id).map(|(_, end)| end.get_or_insert(*time))
            }
            _ => {}
        }
    }
}
