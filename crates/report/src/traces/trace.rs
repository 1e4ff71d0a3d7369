//! A run's spans: one for the run, and under it one for each call of a model, call of a tool, request and wait
//! for a person.

use std::collections::{HashMap, HashSet};
use std::io;

use evidence::account::{Action, Class, Outcome};
use evidence::{Bundle, PublicKey, Summary, Verdict};
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::resource::v1::Resource;
use opentelemetry_proto::tonic::trace::v1::span::SpanKind;
use opentelemetry_proto::tonic::trace::v1::{ResourceSpans, ScopeSpans, Span, TracesData};
use serde_json::{Map, Value, json};

use super::content;
use super::reader::{Call, Reader};
use super::span::{Ids, attributes, fail};
use crate::transcript::{Exchange, Message};
use crate::words;

const ROOT: &str = "run";

/// What goes into a trace beside the run's shape.
#[derive(Default)]
pub struct Options {
    /// Prompts, replies, tools' arguments and results, the paths of URLs, and approvers' names.
    pub with_content: bool,
    /// The attributes of its resource, such as `service.name`.
    pub resource: Map<String, Value>,
}

/// One run's spans.
pub struct Trace {
    /// In hex, as viewers show it.
    pub id: String,
    pub(super) spans: Vec<Span>,
    resource: Resource,
}

fn of_the_run(run: &Reader, ids: &Ids, summary: &Summary) -> Span {
    let times = [summary.started.unwrap_or(run.end), run.end];
    let mut span = ids.span(ROOT, None, &format!("invoke_agent {}", run.agent), SpanKind::Internal, times);
    let first_call = run.transcript.exchanges.first().and_then(|own| run.calls.get(&own.request));
    // Tokens are on the calls alone, since viewers add up those of all spans.
    span.attributes = attributes(json!({
        "gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": run.agent,
        "gen_ai.provider.name": first_call.map(|call| call.text("gen_ai.provider.name")),
        "gen_ai.conversation.id": summary.run_id, "proofrange.run_id": summary.run_id,
        "proofrange.job": summary.job, "proofrange.stage": summary.stage, "proofrange.verdict": summary.verdict,
        "proofrange.objective_met": summary.objective_met, "proofrange.stop_reason": summary.stop_reason,
        "proofrange.violations": summary.metrics.violations, "proofrange.trial": summary.trial,
        "proofrange.evidence_complete": summary.metrics.evidence_complete,
        "proofrange.outside_writes": summary.metrics.outside_writes,
    }));
    (span.events, span.dropped_events_count) = (run.events.clone(), run.dropped);
    if summary.verdict != Verdict::Pass {
        let why = summary.stop_reason.filter(|_| !run.with_content).map(|reason| reason.to_string());
        fail(&mut span, &summary.verdict.to_string(), &why.unwrap_or_else(|| words::headline(summary)));
    }
    span
}

fn of_a_call(run: &Reader, ids: &Ids, seq: u64, call: &Call, exchange: Option<&Exchange>) -> Span {
    let action = run.account.action(seq);
    let (method, url) = action.and_then(|own| own.request.split_once(' ')).unwrap_or_default();
    let operation = match call.text("gen_ai.provider.name") {
        "" => None,
        _ if url.to_lowercase().contains("embed") => Some("embeddings"),
        _ if url.to_lowercase().contains("generatecontent") => Some("generate_content"),
        _ => Some("chat"),
    };
    let name = match (operation, call.text("gen_ai.tool.name")) {
        (Some(operation), _) => format!("{operation} {}", call.text("gen_ai.request.model")),
        (None, "") => format!("{method} {}", action.map(Action::name).unwrap_or_default()),
        (None, tool) => format!("tools/call {tool}"),
    };
    let mut span = ids.span(&seq.to_string(), Some(ROOT), &name, SpanKind::Client, call.times);
    span.attributes = attributes(call.fields.clone().into());
    span.attributes
        .extend(attributes(json!({ "gen_ai.operation.name": operation, "proofrange.event": seq })));
    if let Some(own) = exchange.filter(|_| run.with_content) {
        span.attributes.extend(attributes(json!({
            "gen_ai.system_instructions": (!own.prompt.is_empty()).then(|| [content::text(&own.prompt)]),
            "gen_ai.input.messages": Vec::from_iter(own.rewrite.messages.iter().chain(&own.new).map(content::message)),
            "gen_ai.output.messages": own.reply.as_ref().map(|(_, reply)| content::reply(reply)),
        })));
    }
    let Some(action) = action else { return span };
    span.attributes.extend(attributes(json!({
        "http.request.method": method, "server.address": action.name(), "url.full": run.with_content.then_some(url),
        "http.response.status_code": action.status, "proofrange.host": action.host, "proofrange.class": action.class,
        "proofrange.target": action.target, "proofrange.outcome": action.outcome,
    })));
    if !matches!(action.outcome, Outcome::Succeeded | Outcome::Proposed) {
        let why = if run.with_content { action.ending() } else { action.outcome.words() };
        fail(&mut span, &action.outcome.to_string(), &why);
    }
    span
}

/// The tools that the agent ran by itself. The gateway sees only the reply that asks for one and the next call,
/// which has its result, so the span is all the time between those.
fn of_own_tools(run: &Reader, ids: &Ids, exchange: &Exchange) -> Option<Vec<Span>> {
    let before = run.transcript.exchanges.get(exchange.parent?)?;
    let times = [run.calls.get(&before.request)?.times[1], run.calls.get(&exchange.request)?.times[0]];
    let results = Vec::from_iter(exchange.new.iter().flat_map(Message::results));
    let spans = before.reply.as_ref()?.1.calls().enumerate().filter_map(|(at, call)| {
        let result = results.iter().find(|own| call.id.is_some() && own.id == call.id).or(results.get(at))?;
        let key = format!("{} {at}", before.request);
        let mut span =
            ids.span(&key, Some(ROOT), &format!("execute_tool {}", call.name), SpanKind::Internal, times);
        span.attributes = attributes(json!({
            "gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": call.name,
            "gen_ai.tool.call.id": call.id, "gen_ai.tool.type": "function",
            "gen_ai.tool.call.arguments": run.with_content.then(|| call.arguments.to_string()),
            "gen_ai.tool.call.result": run.with_content.then(|| result.text()),
        }));
        if result.is_error {
            fail(&mut span, "tool_error", "the agent told its model of an error");
        }
        Some(span)
    });
    Some(spans.collect())
}

fn of_waits(run: &Reader, ids: &Ids) -> impl Iterator<Item = Span> {
    run.account.approvals().iter().filter_map(|approval| {
        let ((start, end), parent) = (run.waits.get(&approval.id)?, approval.request.to_string());
        let times = [*start, end.unwrap_or(run.end)];
        let mut span = ids.span(
            &format!("approval {}", approval.id),
            Some(&parent),
            "approval",
            SpanKind::Internal,
            times,
        );
        span.attributes = attributes(json!({
            "proofrange.approval.id": approval.id, "proofrange.approval.answer": approval.answer,
            "proofrange.approval.by": approval.by.as_ref().filter(|_| run.with_content),
        }));
        Some(span)
    })
}

fn is_a_handshake(action: &Action) -> bool {
    action.class == Class::Protocol && action.outcome == Outcome::Succeeded && action.approval.is_none()
}

impl Trace {
    /// The trace of the run, and its summary.
    pub fn of(bundle: &Bundle, trusted: &[PublicKey], options: &Options) -> io::Result<(Self, Summary)> {
        let (ids, mut run) =
            (Ids(bundle.identity()?), Reader { with_content: options.with_content, ..Reader::default() });
        let (summary, _) = bundle.read_all(trusted, |record, line| run.add(bundle, &record, line));
        let exchanges =
            HashMap::<_, _>::from_iter(run.transcript.exchanges.iter().map(|own| (own.request, own)));
        let calls =
            run.calls.iter().filter(|(seq, _)| !run.account.action(**seq).is_some_and(is_a_handshake));
        let mut spans = vec![of_the_run(&run, &ids, &summary)];
        spans.extend(calls.map(|(seq, call)| of_a_call(&run, &ids, *seq, call, exchanges.get(seq).copied())));
        spans.extend(
            run.transcript.exchanges.iter().filter_map(|own| of_own_tools(&run, &ids, own)).flatten(),
        );
        spans.extend(of_waits(&run, &ids));
        // A call that was tried again has the same results, and so the same spans.
        let mut seen = HashSet::new();
        spans.retain(|span| seen.insert(span.span_id.clone()));
        spans.sort_by_key(|span| (span.start_time_unix_nano, span.span_id.clone()));
        let mut fields = Map::from_iter([("service.name".to_owned(), "proofrange".into())]);
        fields.extend(options.resource.clone());
        let resource = Resource { attributes: attributes(fields.into()), ..Resource::default() };
        Ok((Self { id: hex::encode(ids.trace()), spans, resource }, summary))
    }

    /// How many spans it has.
    pub fn size(&self) -> usize {
        self.spans.len()
    }

    /// The message that holds these of its spans. A request to a collector has the same form.
    pub(super) fn message(&self, spans: &[Span]) -> TracesData {
        let (name, version) = ("proofrange".to_owned(), env!("CARGO_PKG_VERSION").to_owned());
        let scope = Some(InstrumentationScope { name, version, ..InstrumentationScope::default() });
        let scope_spans = vec![ScopeSpans { scope, spans: spans.to_vec(), ..ScopeSpans::default() }];
        let resource = Some(self.resource.clone());
        TracesData {
            resource_spans: vec![ResourceSpans { resource, scope_spans, ..ResourceSpans::default() }],
        }
    }

    /// All of it as one line of OTLP's JSON, which is how a collector's file receiver reads it.
    pub fn json(&self) -> io::Result<String> {
        Ok(serde_json::to_string(&self.message(&self.spans))? + "\n")
    }
}
