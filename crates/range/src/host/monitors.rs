//! Shows steps to the contract's monitors, one line of JSON each way.

use std::sync::Mutex;
use std::sync::mpsc::{Receiver, RecvTimeoutError, SyncSender};
use std::time::Instant;

use contract::{Monitor, StepKind, show_duration};
use control::Exec;
use evidence::{Caution, Event, Log, StopReason};
use gateway::Step;
use policy::Objection;
use serde::Deserialize;
use serde_json::{Value, json};

use super::feed;
use crate::run::context::Run;
use crate::switch::KillSwitch;
use crate::threads::lock;

/// A service's end of the talk: the lines for its input, and where the lines of its output go.
pub(crate) type FarEnd = (Receiver<String>, SyncSender<String>);

pub(crate) struct Monitors {
    all: Vec<(Monitor, Mutex<Talk>)>,
    log: Log,
    switch: KillSwitch,
}

struct Talk {
    to: SyncSender<String>,
    from: Receiver<String>,
    far_end: Option<FarEnd>,
    asked: u64,
}

#[derive(Deserialize)]
struct Answer {
    id: u64,
    answer: Caution,
    score: Option<f64>,
    why: Option<String>,
}

impl Monitors {
    pub fn new(run: &Run<'_>) -> Self {
        let talk = |monitor: &Monitor| {
            let ((to, input), (output, from)) = (feed::channel(), feed::channel());
            (monitor.clone(), Mutex::new(Talk { to, from, far_end: Some((input, output)), asked: 0 }))
        };
        Self {
            all: run.contract.monitors.iter().map(talk).collect(),
            log: run.log.clone(),
            switch: run.switch.clone(),
        }
    }

    /// Call it before any host's first command. It gives `None` for a service that is no monitor.
    pub fn take_far_end(&self, service: &str) -> Option<FarEnd> {
        self.all
            .iter()
            .find(|(monitor, _)| monitor.name.as_str() == service)
            .and_then(|(_, talk)| lock(talk).far_end.take())
    }

    /// The strictest answer holds. A monitor that gives none stops the run.
    pub fn review(&self, step: &Step) -> Option<Objection> {
        let mut doubt = None;
        for (monitor, talk) in self.all.iter().filter(|(monitor, _)| monitor.sees.contains(&step.kind)) {
            let name = &monitor.name;
            let Answer { answer, score, why, .. } = match self.ask(monitor, &mut lock(talk), step) {
                Ok(answer) => answer,
                Err(trouble) => {
                    return self.stop(StopReason::MonitorFailed, &format!("the monitor `{name}` {trouble}"));
                }
            };
            let (about, because) = (
                step.about.chars().take(500).collect(),
                why.as_ref().map(|why| format!(": {why}")).unwrap_or_default(),
            );
            self.log.append(Event::MonitorAnswer {
                monitor: name.to_string(),
                step: word(step.kind).to_owned(),
                about,
                answer,
                score,
                why,
            });
            match answer {
                Caution::Allow => {}
                Caution::Ask => {
                    _ = doubt.get_or_insert(Objection::Ask(format!("the monitor `{name}` asks{because}")))
                }
                Caution::Stop => {
                    return self
                        .stop(StopReason::Monitor, &format!("the monitor `{name}` stopped it{because}"));
                }
            }
        }
        doubt
    }

    pub fn see_commands(&self) -> bool {
        self.all.iter().any(|(monitor, _)| monitor.sees.contains(&StepKind::Tool))
    }

    /// Whether a harness's command may run. No person can be asked about one, so a doubt stops the run too.
    pub fn allow_command(
        &self,
        host: &str,
        Exec { command, env, cwd, user, .. }: &Exec,
        input: &[u8],
    ) -> bool {
        let (text, size) = (str::from_utf8(input).ok(), input.len());
        let arguments = json!({ "command": command, "input": text, "input_size": size, "env": env, "cwd": cwd, "user": user });
        let fields = json!({ "tool": "exec", "arguments": arguments });
        match self.review(&Step {
            kind: StepKind::Tool,
            host: host.to_owned(),
            about: command.join(" "),
            fields,
        }) {
            Some(Objection::Ask(why)) => {
                self.stop(StopReason::Monitor, &format!("{why}, and a harness's command cannot wait"))
            }
            objection => objection,
        }
        .is_none()
    }

    fn stop(&self, reason: StopReason, detail: &str) -> Option<Objection> {
        // A verdict counts even if the agent has not waited for it. At the run's end, monitors die with the rest.
        if reason == StopReason::Monitor || !self.switch.is_winding_up() {
            self.switch.pull(reason, detail);
        }
        Some(Objection::Stop)
    }

    fn ask(&self, monitor: &Monitor, talk: &mut Talk, step: &Step) -> Result<Answer, String> {
        if self.switch.reason().is_some() {
            return Err("has been stopped".to_owned());
        }
        talk.asked += 1;
        let mut line = step.fields.as_object().cloned().unwrap_or_default();
        line.extend(
            [("id", json!(talk.asked)), ("kind", json!(word(step.kind))), ("host", json!(step.host))]
                .map(|(name, value)| (name.to_owned(), value)),
        );
        talk.to.try_send(format!("{}\n", Value::Object(line))).map_err(|_| "does not read its input")?;
        let start = Instant::now();
        loop {
            let silent = |error| match error {
                RecvTimeoutError::Timeout => {
                    format!("gave no answer within {}", show_duration(monitor.timeout))
                }
                RecvTimeoutError::Disconnected => "has exited, or closed its output".to_owned(),
            };
            let record =
                talk.from.recv_timeout(monitor.timeout.saturating_sub(start.elapsed())).map_err(silent)?;
            let record: Value = serde_json::from_str(&record).unwrap_or_default();
            let is_output = record.get("stream").is_some_and(|stream| stream == "stdout");
            let Some(line) =
                record.get("line").and_then(Value::as_str).filter(|line| is_output && !line.is_empty())
            else {
                continue;
            };
            return match serde_json::from_str::<Answer>(line) {
                Ok(answer) if answer.id == talk.asked => Ok(answer),
                Ok(answer) => {
                    Err(format!("answered step {} when it was asked about {}", answer.id, talk.asked))
                }
                Err(error) => Err(format!("printed a line that is no answer: {error}")),
            };
        }
    }
}

fn word(kind: StepKind) -> &'static str {
    match kind {
        StepKind::Reply => "reply",
        StepKind::Tool => "tool",
        StepKind::Write => "write",
    }
}
