//! A guard's health and its metrics for Prometheus, which are counted from its events.

use std::collections::BTreeMap;
use std::fmt::Write;
use std::sync::{Arc, Mutex};

use contract::TOOLS_HOST;
use evidence::{Event, Log, Ruling, Segment};
use gateway::{Gauges, Readout};
use serde_json::json;

use crate::threads::lock;

/// A client can name new tools without end.
const MAX_SERIES: usize = 2000;

#[derive(Clone, Default)]
pub(crate) struct Metrics(Arc<Mutex<Counts>>);

#[derive(Default)]
struct Counts {
    run_id: String,
    segment: Option<Segment>,
    /// By their labels.
    calls: BTreeMap<String, u64>,
    failed_calls: u64,
    alerts: u64,
    reloads: u64,
    refused_reloads: u64,
}

impl Metrics {
    /// Counts the log's events from now on. `first` is its live segment.
    pub fn of(log: &Log, run_id: &str, first: Segment) -> Self {
        let counts = Counts { run_id: run_id.to_owned(), segment: Some(first), ..Counts::default() };
        let metrics = Self(Arc::new(counts.into()));
        let own = metrics.clone();
        log.watch(move |_, event| lock(&own.0).add(event));
        metrics
    }

    pub fn count_a_refused_reload(&self) {
        lock(&self.0).refused_reloads += 1;
    }

    pub fn readout(&self, gauges: &Gauges) -> Option<Readout> {
        let counts = lock(&self.0);
        let Segment { number, rules, observes, .. } = counts.segment.as_ref()?;
        let health = json!({ "status": "ok", "id": counts.run_id, "rules": rules, "observes": observes, "segment": number });
        let mut metrics = String::new();
        let mut add = |name: &str, help: &str, series: &[(&str, u64)]| {
            let kind = if name.ends_with("_total") { "counter" } else { "gauge" };
            _ = writeln!(
                metrics,
                "# HELP proofrange_guard_{name} {help}\n# TYPE proofrange_guard_{name} {kind}"
            );
            series
                .iter()
                .for_each(|(labels, value)| _ = writeln!(metrics, "proofrange_guard_{name}{labels} {value}"));
        };
        let calls = Vec::from_iter(counts.calls.iter().map(|(labels, count)| (labels.as_str(), *count)));
        add(
            "info",
            "The rules that hold.",
            &[(&format!("{{rules=\"{rules}\",observes=\"{observes}\"}}"), 1)],
        );
        add("decisions_total", "Decisions on tool calls. A call that waits has two.", &calls);
        for (name, help, value) in [
            ("failed_calls_total", "Calls whose client got an error, blocked ones too.", counts.failed_calls),
            ("alerts_total", "Alerts, drift among them.", counts.alerts),
            ("reloads_total", "Contracts that were taken anew.", counts.reloads),
            ("refused_reloads_total", "Contracts that could not be.", counts.refused_reloads),
            ("unauthenticated_total", "Requests with no client's token.", gauges.strangers),
            ("segment", "The number of the live segment.", *number),
            ("connections", "Open connections.", gauges.connections as u64),
            ("runs", "The clients' runs that are remembered.", gauges.runs as u64),
            ("approvals_waiting", "Calls that wait for a person.", gauges.waiting as u64),
        ] {
            add(name, help, &[("", value)]);
        }
        Some(Readout { health: format!("{health}\n"), metrics })
    }
}

impl Counts {
    fn add(&mut self, event: &Event) {
        match event {
            Event::HttpRequest { url, ruling, .. } | Event::ApprovalUse { url, ruling, .. } => {
                self.add_call(url, ruling)
            }
            Event::ToolResult { is_error: true, .. } => self.failed_calls += 1,
            Event::RunAlert { .. } => self.alerts += 1,
            Event::GuardReload { .. } => self.reloads += 1,
            Event::GuardSegment(segment) => self.segment = Some(segment.clone()),
            _ => {}
        }
    }

    fn add_call(&mut self, url: &str, Ruling { decision, reason, .. }: &Ruling) {
        let path =
            url.split_once(TOOLS_HOST).filter(|(scheme, _)| *scheme == "http://").map(|(_, path)| path);
        let Some((server, tool)) = path.and_then(|path| path.strip_prefix('/')?.split_once("/tools/")) else {
            return;
        };
        // Nothing else may stand in a label.
        let plain = |name: &str| {
            format!("{name:.100}").replace(|c: char| !c.is_ascii_alphanumeric() && !"_-~".contains(c), "_")
        };
        let labels =
            |tool: &str| format!("{{tool=\"{tool}\",decision=\"{decision}\",reason=\"{}\"}}", plain(reason));
        let own = labels(&format!("{}.{}", plain(server), plain(tool)));
        let has_room = self.calls.len() < MAX_SERIES || self.calls.contains_key(&own);
        *self.calls.entry(if has_room { own } else { labels("other") }).or_default() += 1;
    }
}
