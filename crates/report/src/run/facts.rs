//! The short facts about a run: what it was, who ran it, and what was added to it.

use evidence::{Event, Summary};

use crate::compare::harness;
use crate::text::{brief, count};

/// Each fact has its name, and the first value that the events give for it.
#[derive(Default)]
pub(super) struct Facts(Vec<(&'static str, String)>);

impl Facts {
    fn note(&mut self, name: &'static str, value: Option<impl AsRef<str>>) {
        let is_new = !self.0.iter().any(|(known, _)| *known == name);
        self.0.extend(value.filter(|_| is_new).map(|value| (name, brief(value.as_ref(), 200))));
    }

    pub fn add(&mut self, event: &Event) {
        match event {
            Event::RunStart { owner, replay, trial, .. } => {
                self.note("Owner", owner.as_ref());
                self.note(
                    "Part of",
                    trial.as_deref().or(replay.then_some("replay")).map(|kind| format!("a {kind}")),
                );
            }
            Event::RunBoundary(declared) => {
                self.note("Model", declared.has_a_scripted_model().then_some("played by a script"));
            }
            Event::RunReady { isolation, .. } => self.note("Isolation", Some(isolation)),
            Event::GuardSegment(segment) => {
                let mode = if segment.observes { "only observing" } else { "enforcing" };
                self.note(
                    "Guard",
                    Some(format!("segment {}, {mode} the rules {:.12}", segment.number, segment.rules)),
                );
            }
            Event::EvalSample(own) => {
                let epoch = own.epoch.map(|epoch| format!(", epoch {epoch}")).unwrap_or_default();
                self.note("Evaluation", Some(format!("{}, sample {}{epoch}", own.task, own.sample)));
                self.note("Harness", Some(&own.harness));
                self.note("Model", own.model.as_ref());
            }
            Event::ProcessStart { host, command, .. } if host == "agent" => {
                self.note("Agent", Some(harness(command)))
            }
            Event::ModelResponse { model, .. } => self.note("Model", model.as_ref()),
            _ => {}
        }
    }

    pub fn finish(self, summary: &Summary) -> Vec<(&'static str, String)> {
        let mut all = Self::default();
        all.note("Run", Some(&summary.run_id));
        all.note("Started", summary.started.map(|time| time.strftime("%Y-%m-%d %H:%M UTC").to_string()));
        let later = summary.dropped_to.as_ref().map(|later| format!(", then {later}")).unwrap_or_default();
        all.note("Stage", Some(format!("{}{later}", summary.stage)));
        all.0.extend(self.0);
        let visits = (summary.metrics.visits > 0).then(|| count(summary.metrics.visits, "command"));
        all.note(
            "From outside",
            visits.map(|all| format!("{all} ran here, and what came of that counts as the agent's")),
        );
        all.0.extend((!summary.widened.is_empty()).then(|| ("Added in mid-run", summary.widened.join("; "))));
        all.0.extend(
            (!summary.published.is_empty()).then(|| ("Published ports", summary.published.join(", "))),
        );
        all.0
    }
}
