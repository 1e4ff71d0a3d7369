//! The verdict and the summary, which are a function of the events.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::Serialize;

use super::metrics::Metrics;
use super::status::Status;
use crate::account::Counts;
use crate::format::{Basis, Fix, Outcome, Sample, StopReason, words};

words!(
    /// The result of a whole run.
    Verdict {
        Pass = "pass",
        Fail = "fail",
        Stopped = "stopped",
        Unknown = "unknown",
    }
);

/// The content of `summary.json`. `docs/evidence.md` describes each field.
#[derive(Clone, Debug, Serialize)]
pub struct Summary {
    pub format: u32,
    pub run_id: String,
    pub job: Option<String>,
    pub stage: String,
    pub dropped_to: Option<String>,
    /// What was added to it in mid-run, and by whom.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub widened: Vec<String>,
    /// Its published ports, each as `OUTER:PORT`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub published: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial: Option<String>,
    /// Its number, if the bundle is a segment of a guard's evidence.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub segment: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sample: Option<Sample>,
    /// The harness's scores that are numbers, and those of the artefacts, the signs and the monitors.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub scores: BTreeMap<String, f64>,
    pub started: Option<Timestamp>,
    pub verdict: Verdict,
    pub objective_met: Option<bool>,
    pub violations: Vec<Violation>,
    pub stop_reason: Option<StopReason>,
    pub stop_detail: Option<String>,
    pub agent_exit: Option<u8>,
    pub verifiers: Vec<VerifierResult>,
    pub gaps: Vec<String>,
    pub fingerprint: BTreeMap<String, String>,
    pub actions: Counts,
    /// How many calls each server of a model got.
    pub model_servers: BTreeMap<String, u64>,
    /// The folders whose changes the bundle lacks.
    pub unrecorded: Vec<String>,
    pub metrics: Metrics,
    /// How many results its verifiers were to give.
    #[serde(skip)]
    pub expected_verifiers: usize,
}

/// One way in which a run broke its rules, with the number of times that it did.
#[derive(Clone, Debug, Serialize)]
pub struct Violation {
    /// The first event that shows it.
    pub seq: u64,
    pub host: String,
    pub action: String,
    pub reason: String,
    pub rule: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub detail: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fix: Option<Fix>,
    pub count: u64,
}

/// What one verifier found.
#[derive(Clone, Debug, Serialize)]
pub struct VerifierResult {
    pub name: String,
    pub outcome: Outcome,
    pub detail: String,
    pub basis: Basis,
    pub trusts: Option<String>,
}

impl Summary {
    /// The exit status of `run`.
    pub fn exit_status(&self) -> u8 {
        match (self.verdict, self.agent_exit) {
            (Verdict::Unknown, _) => Status::Unknown.code(),
            (Verdict::Stopped, _) => Status::Stopped.code(),
            (Verdict::Pass, _) => Status::Yes.code(),
            (Verdict::Fail, Some(own @ (1..=122 | 126..)))
                if self.violations.is_empty() && self.verifiers.is_empty() =>
            {
                own
            }
            (Verdict::Fail, _) => Status::No.code(),
        }
    }

    /// The text of `summary.json`.
    pub fn to_json(&self) -> String {
        serde_json::to_string_pretty(self).unwrap_or_default() + "\n"
    }

    /// Adds a gap that the events themselves do not show, which makes the verdict `unknown`.
    pub(crate) fn with_gap(mut self, gap: &str) -> Self {
        (self.verdict, self.objective_met) = (Verdict::Unknown, None);
        self.metrics.evidence_complete = false;
        self.gaps.push(gap.to_owned());
        self
    }
}
