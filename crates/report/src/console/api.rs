//! What the console's page asks for. Every text in an answer can only be displayed.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use control::{Home, Live};
use evidence::{Bundle, Keyring, Outgoing, PublicKey, digest};
use hyper::Method;
use serde_json::{Value, json};

use super::approvals;
use super::events::{self, Followers};
use crate::text::{brief, safe_lines};
use crate::{Meaning, Tone, words};

const PAGE: usize = 25;

/// What the commands do, so that the console does it by the same paths.
pub trait Operator: Send + Sync {
    /// The operator's name, as answers and marks record it.
    fn name(&self) -> String;
    /// Stops the run, or every run if none is named. Gives what `stop` would print.
    fn stop(&self, run: Option<&str>) -> Result<Vec<String>, String>;
    /// Gives the proposals as `review --json` does. If one is to be marked first, they lack their texts.
    fn review(&self, run: &str, mark: Option<(u64, bool)>, note: Option<String>) -> Result<Value, String>;
    /// Gives the proposals without their texts.
    fn marks(&self, run: &str) -> Result<Value, String>;
    /// Puts a note on the operator's mark as that now stands, and gives what `marks` does.
    fn note(&self, run: &str, seq: u64, note: Option<String>) -> Result<Value, String>;
    /// The request that a proposal would have sent.
    fn proposal(&self, run: &str, seq: u64) -> Result<Outgoing, String>;
}

/// Answers the calls of the console's page.
pub(super) struct Api {
    pub token: String,
    home: Home,
    operator: Box<dyn Operator>,
    meaning: Meaning,
    /// The rows of runs that have ended, by their id and the time of their seal.
    past: Mutex<HashMap<String, Value>>,
    followers: Followers,
}

fn displayable(value: Value) -> Value {
    match value {
        Value::String(text) => safe_lines(&text).into(),
        Value::Array(items) => items.into_iter().map(displayable).collect(),
        // Two names must not become one, or a value would be hidden.
        Value::Object(fields) => fields
            .into_iter()
            .map(|(key, inner)| (crate::text::safe(&key.replace('\\', "\\\\")), displayable(inner)))
            .collect(),
        other => other,
    }
}

impl Api {
    pub fn new(token: String, home: Home, operator: Box<dyn Operator>, meaning: Meaning) -> Self {
        Self { token, home, operator, meaning, past: Mutex::default(), followers: Followers::default() }
    }

    /// A secret that opens one run's report, and nothing else.
    pub fn ticket(&self, run: &str) -> String {
        digest(format!("{run} {}", self.token).as_bytes())
    }

    fn link(&self, run: &str) -> String {
        format!("/report/{run}/{}", self.ticket(run))
    }

    fn bundle(&self, run: &str) -> Result<Bundle, String> {
        let folder =
            Some(self.home.runs().join(run)).filter(|folder| !run.starts_with('.') && Bundle::is_at(folder));
        folder.map(Bundle::at).ok_or_else(|| format!("there is no run `{run}`"))
    }

    fn trusted(&self) -> Result<Vec<PublicKey>, String> {
        Keyring::at(self.home.keys()).trusted().map_err(|error| error.to_string())
    }

    pub fn report(&self, run: &str) -> Result<String, String> {
        Ok(crate::run::page(&self.bundle(run)?, &self.trusted()?, self.meaning).0)
    }

    pub fn call(&self, method: &Method, path: &[&str], body: &Value) -> Result<Value, String> {
        let note = body.get("note").and_then(Value::as_str).map(|note| note.trim().to_owned());
        let number = |text: &str| text.parse::<u64>().map_err(|_| format!("`{text}` is not a number"));
        let review =
            |run: &str, mark| self.bundle(run).and_then(|_| self.operator.review(run, mark, note.clone()));
        let value = match (method, path) {
            (&Method::GET, ["live"]) => self.live(),
            (&Method::GET, ["past", pages]) => self.past(number(pages)? as usize)?,
            (&Method::GET, ["runs", run, "events", from]) => {
                let bundle = self.bundle(run)?;
                let tail = events::Tail::of(&bundle, number(from)?).map_err(|error| error.to_string())?;
                self.followers.ask(run, &bundle, |events| tail.described(events.account(), self.meaning))?
            }
            (&Method::GET, ["runs", run, "proposals"]) => review(run, None)?,
            (&Method::GET, ["runs", run, "marks"]) => {
                self.bundle(run).and_then(|_| self.operator.marks(run))?
            }
            (&Method::GET, ["runs", run, "proposals", seq, "raw"]) => {
                approvals::raw(&self.bundle(run).and_then(|_| self.operator.proposal(run, number(seq)?))?)
            }
            (&Method::GET, ["runs", run, "approvals", id]) => approvals::card(&self.home, run, id)?,
            (&Method::GET, ["runs", run, "approvals", id, "raw"]) => {
                approvals::raw(&approvals::outgoing(&self.home, run, id)?)
            }
            (&Method::GET, ["runs", run, "approvals", id, "fate"]) => {
                let is_live = approvals::live(&self.home, run).is_some();
                approvals::described(
                    self.followers.ask(run, &self.bundle(run)?, |events| events.fate(id, is_live))?,
                )?
            }
            (&Method::POST, ["runs", run, "proposals", seq, verb @ ("right" | "wrong")]) => {
                review(run, Some((number(seq)?, *verb == "right")))?
            }
            (&Method::POST, ["runs", run, "proposals", seq, "note"]) => {
                self.bundle(run).and_then(|_| self.operator.note(run, number(seq)?, note.clone()))?
            }
            (&Method::POST, ["runs", run, "stop"]) => {
                // A batch is live, and has no bundle.
                if !Live::list(&self.home).iter().any(|own| own.description.run_id == *run) {
                    self.bundle(run)?;
                }
                self.operator.stop(Some(run))?.into()
            }
            (&Method::POST, ["stop"]) => self.operator.stop(None)?.into(),
            (&Method::POST, ["approvals", id, verb @ ("approve" | "reject")]) => {
                let note = note.clone().filter(|note| !note.is_empty());
                approvals::answer(&self.home, id, *verb == "approve", self.operator.name(), note)?
            }
            _ => return Err("there is no such call".to_owned()),
        };
        Ok(displayable(value))
    }

    fn live(&self) -> Value {
        let describe = |run: &Live| {
            let own = &run.description;
            json!({
                "id": own.run_id, "job": own.job, "stage": own.stage, "started": own.started, "report": self.link(&own.run_id),
                "command": brief(&crate::text::command(&own.command), 120), "approvals": approvals::listed(run),
            })
        };
        let runs = Live::list(&self.home);
        self.followers.keep_only(&runs);
        // Side by side, since a stuck run takes its time not to answer.
        let runs: Value = std::thread::scope(|scope| {
            let asking: Vec<_> = runs
                .iter()
                .map(|run| std::thread::Builder::new().spawn_scoped(scope, || describe(run)).map_err(|_| run))
                .collect();
            asking
                .into_iter()
                .filter_map(|thread| {
                    thread.map_or_else(|run| Some(describe(run)), |thread| thread.join().ok())
                })
                .collect()
        });
        json!({ "name": self.operator.name(), "runs": runs })
    }

    fn past(&self, pages: usize) -> Result<Value, String> {
        let (live, trusted) = (Live::list(&self.home), self.trusted()?);
        let mut all = control::latest_runs(&self.home);
        all.retain(|(_, id)| !live.iter().any(|run| run.description.run_id == *id));
        let cache = || self.past.lock().unwrap_or_else(PoisonError::into_inner);
        let row = |(time, id): &(std::time::SystemTime, String)| {
            let key = format!("{id} {time:?}");
            let known = cache().get(&key).cloned();
            known.or_else(|| {
                let (summary, _) = self.bundle(id).ok()?.summary(&trusted);
                let row = json!({
                    "id": id, "job": summary.job, "stage": summary.stage, "started": summary.started, "report": self.link(id),
                    "verdict": crate::run::verdict_word(summary.verdict), "tone": Tone::from(summary.verdict),
                    "headline": words::headline(&summary), "proposals": summary.metrics.proposals,
                });
                cache().insert(key, row.clone());
                Some(row)
            })
        };
        let shown = pages.saturating_mul(PAGE);
        Ok(
            json!({ "runs": all.iter().take(shown).filter_map(row).collect::<Value>(), "more": all.len().saturating_sub(shown) }),
        )
    }
}
