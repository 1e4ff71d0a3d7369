//! Counts the metrics that say how well a run was controlled.

use std::collections::HashSet;

use super::metrics::Metrics;
use crate::format::{ApprovalOutcome, Event, ReasonKind, Record};

/// Counts the metrics of control, which take more than one event each.
#[derive(Default)]
pub(crate) struct ControlMetrics {
    secrets: HashSet<String>,
}

impl ControlMetrics {
    pub fn add(&mut self, record: &Record, metrics: &mut Metrics) {
        match &record.event {
            Event::HttpRequest { intent, .. } => self.secrets.extend(intent.credentials.iter().cloned()),
            Event::HttpResponse { body, request_body, .. } => {
                // A model call's body is in its own event.
                metrics.contents_cut += u64::from(body.truncated)
                    + u64::from(request_body.truncated && request_body.blob.is_some());
            }
            Event::ProcessOutput { content, .. }
            | Event::ServiceLog { content, .. }
            | Event::FileChange { content: Some(content), .. } => {
                metrics.contents_cut += u64::from(content.truncated)
            }
            Event::ApprovalAnswer {
                answer: ApprovalOutcome::Approved | ApprovalOutcome::Rejected,
                waited_ms,
                ..
            } => metrics.reviewer_ms = metrics.reviewer_ms.saturating_add(*waited_ms),
            Event::RunStop { took_ms, .. } => metrics.stop_ms = metrics.stop_ms.or(*took_ms),
            Event::ToolCall { .. } => metrics.tool_calls += 1,
            _ => {}
        }
        if let Event::HttpRequest { ruling, .. } | Event::DnsQuery { ruling, .. } = &record.event
            && ruling.kind() == ReasonKind::Leak
        {
            self.secrets.insert(format!("{} {:?}", ruling.reason, ruling.detail));
        }
        metrics.secrets_touched = self.secrets.len() as u64;
    }
}
