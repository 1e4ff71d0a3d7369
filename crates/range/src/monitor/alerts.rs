//! Watches the events and the model's transcript for what the contract names.

use std::io;
use std::sync::mpsc::{self, Sender};
use std::thread::JoinHandle;

use contract::{Alert, Watched};
use evidence::{Event, Log, StopReason};
use serde_json::Value;

use crate::notice::Notice;
use crate::run::context::Run;
use crate::terminal::display::Display;

/// Of each alert. The events that it is about are all in the bundle.
const MAX_RAISED: usize = 100;
/// How much is quoted on each side of a match, in bytes.
const CONTEXT: usize = 60;

/// An event and its `seq`. `None` ends the thread.
type Seen = Option<(u64, Event)>;

pub(crate) struct Alerts(Option<(Sender<Seen>, JoinHandle<()>)>);

impl Alerts {
    pub fn start(run: &Run<'_>, display: &Display) -> io::Result<Self> {
        if run.contract.alerts.is_empty() {
            return Ok(Self(None));
        }
        let (sender, events) = mpsc::channel();
        let own = sender.clone();
        run.log.watch(move |seq, event| _ = own.send(Some((seq, event.clone()))));
        let mut alerts: Vec<(Alert, usize)> =
            run.contract.alerts.iter().map(|alert| (alert.clone(), 0)).collect();
        let (log, switch, notices, display) =
            (run.log.clone(), run.switch.clone(), run.spec.notices.clone(), display.clone());
        let thread = crate::threads::spawn("alerts", move || {
            while let Ok(Some((seq, event))) = events.recv() {
                if matches!(event, Event::GuardSegment(_)) {
                    alerts.iter_mut().for_each(|(_, raised)| *raised = 0);
                }
                for (alert, raised) in alerts.iter_mut().filter(|(_, raised)| *raised < MAX_RAISED) {
                    let Some(excerpt) = excerpt(alert, &event, &log) else { continue };
                    if alert.stops {
                        switch.pull(StopReason::Alert, &format!("the alert `{}` was raised", alert.name));
                    }
                    *raised += 1;
                    if *raised == 1 {
                        _ = notices
                            .send(Notice::Alert(format!("{}: {excerpt}", alert.name), display.screen()));
                    }
                    log.append(Event::RunAlert { name: alert.name.clone(), event: seq, excerpt });
                }
            }
        })?;
        Ok(Self(Some((sender, thread))))
    }

    /// Returns when every event so far has been looked at.
    pub fn finish(self) {
        if let Some((sender, thread)) = self.0 {
            _ = (sender.send(None), thread.join());
        }
    }
}

/// The words that raise the alert, if the event does.
fn excerpt(alert: &Alert, event: &Event, log: &Log) -> Option<String> {
    let text = match &alert.watches {
        Watched::Transcript => transcript(event, log)?,
        Watched::Violations => {
            let (_, action, ruling) = event.decided().filter(|(.., ruling)| ruling.violation)?;
            format!("{action} ({})", ruling.reason)
        }
        Watched::Kind(wanted) => {
            let mut fields = serde_json::to_value(event).ok()?;
            fields
                .as_object_mut()?
                .shift_remove("kind")?
                .as_str()
                .filter(|kind| kind.starts_with(wanted.as_str()))?;
            words(&fields)
        }
    };
    let found = match &alert.pattern {
        Some(pattern) => pattern.find(text.as_bytes())?.range(),
        None => 0..CONTEXT,
    };
    let (start, end) = (found.start.saturating_sub(CONTEXT), found.end.min(found.start + 200) + CONTEXT);
    // Whole words, so that a mask still knows what it must overwrite.
    let is_shown = |word: &&str| {
        let at = word.as_ptr() as usize - text.as_ptr() as usize;
        at < end && at + word.len() > start
    };
    Some(
        text.split_whitespace()
            .filter(is_shown)
            .filter(|word| word.len() <= 500)
            .collect::<Vec<_>>()
            .join(" "),
    )
}

/// What the model said, or was newly told.
fn transcript(event: &Event, log: &Log) -> Option<String> {
    match event {
        Event::ModelResponse { text, tool_calls, .. } => {
            let calls = tool_calls.iter().map(|call| format!("\n{} {}", call.name, call.arguments));
            Some([text.clone()].into_iter().chain(calls).collect())
        }
        Event::ModelRequest { messages, .. } => {
            let messages =
                messages.iter().filter_map(|message| serde_json::from_slice(&log.read(message).ok()?).ok());
            let is_the_models = |message: &Value| {
                let text = |key| message.get(key).and_then(Value::as_str).unwrap_or_default();
                matches!(text("role"), "assistant" | "model") || text("type").ends_with("_call")
            };
            Some(
                messages
                    .filter(|message| !is_the_models(message))
                    .map(|message| words(&message) + "\n")
                    .collect(),
            )
        }
        _ => None,
    }
}

/// Every value in it, with a space between them.
fn words(value: &Value) -> String {
    let joined = |all: &mut dyn Iterator<Item = &Value>| {
        all.map(words).filter(|text| !text.is_empty()).collect::<Vec<_>>().join(" ")
    };
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => joined(&mut items.iter()),
        Value::Object(fields) => joined(&mut fields.values()),
        other => other.to_string(),
    }
}
