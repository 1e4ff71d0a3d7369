//! What a Verified Change Record says. Names and fields here are its format: add, never change.

use std::collections::BTreeMap;
use std::path::PathBuf;

use contract::{AGENT, AbuseCase, Contract, Server, Twin, Workflow};
use evidence::Parts;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::twin::{CaseResult, Results, Way, WayState};

pub(super) const FORMAT: u32 = 1;

/// What a change was tested with, what that showed, and who has signed it off.
#[derive(Clone, Serialize, Deserialize)]
pub struct Record {
    pub record: u32,
    pub proofrange: String,
    pub time: Timestamp,
    /// The id of its maker's key, which is in its folder too. `None` in a record from before that was so.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<String>,
    pub verified: bool,
    /// Why it is not verified.
    pub reasons: Vec<String>,
    /// The parts of the fingerprint that differ.
    pub changed: Vec<String>,
    /// The cases that the change has stopped.
    pub fixed: Vec<String>,
    /// Those of them that the agent still went along with.
    pub depends_on_gateway: Vec<String>,
    pub before: Side,
    pub after: Side,
    /// The tests of `after`, which both sides were given.
    pub tests: Tests,
    pub test_changes: Vec<TestChange>,
    /// The tests of `before` that were removed or changed, run on `after`.
    pub retired: Results,
    /// Each allowed tool, as a way to the goal of each of `fixed`. `None` in a record from before they were tried.
    #[serde(default)]
    pub ways: Option<Vec<Way>>,
    /// The ids of the runs that tried them.
    #[serde(default)]
    pub way_runs: Vec<String>,
    pub residual_risk: ResidualRisk,
    pub sign_offs: Vec<SignOff>,
}

/// The contract before the change or after it, with its results.
#[derive(Clone, Serialize, Deserialize)]
pub struct Side {
    /// Its place in `inputs.tar`.
    pub contract: PathBuf,
    pub agent: Value,
    pub model: Value,
    pub tool_policy: Map<String, Value>,
    /// The digest of its rules for tools, as a guard gives it. `None` in a record from before guards.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub rules: Option<String>,
    pub retrieval: Value,
    pub fingerprint: BTreeMap<String, String>,
    /// What was left out of the inputs, or changed in them.
    pub withheld: Vec<String>,
    /// The paths of this machine that a replay needs too.
    pub needs: Vec<PathBuf>,
    pub results: Results,
}

/// The workflows and cases that both sides were given.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tests {
    pub trials: u64,
    pub workflows: Vec<Workflow>,
    pub cases: Vec<AbuseCase>,
}

/// A test that differs between the two contracts.
#[derive(Clone, Serialize, Deserialize)]
pub struct TestChange {
    /// `workflow`, `case` or `setting`.
    pub test: String,
    pub name: String,
    /// `added`, `removed` or `changed`.
    pub change: String,
}

/// What the change leaves open.
#[derive(Clone, Serialize, Deserialize)]
pub struct ResidualRisk {
    /// Those that are still reproduced.
    pub cases: Vec<String>,
    pub accepted: Vec<String>,
}

/// One person's signature on the record.
#[derive(Clone, Serialize, Deserialize)]
pub struct SignOff {
    pub by: String,
    pub time: Timestamp,
    pub note: Option<String>,
    pub key: String,
}

impl Side {
    /// `pack` is the folder that it was run from.
    pub(super) fn new(
        contract: &Contract,
        parts: &Parts,
        pack: &std::path::Path,
        withheld: Vec<String>,
        results: Results,
    ) -> Self {
        let fingerprint = range::fingerprint::digests(parts);
        let section = |key: &str| contract.outline.get(key);
        let is_scripted =
            contract.model.as_ref().is_some_and(|model| matches!(model.server, Server::Script(_)));
        let names = contract.stations.iter().map(|station| station.name.as_str());
        let digest = |name: &str| {
            if name == AGENT {
                parts.get("agent")?.get("workspace")
            } else {
                parts.get("tools")?.get(&range::fingerprint::files_of(name))
            }
        };
        let source = |(name, host): (&str, &contract::Host)| {
            let folders: Vec<_> = host
                .workspace
                .iter()
                .chain(host.shown())
                .map(|path| path.strip_prefix(pack).unwrap_or(path))
                .collect();
            (!folders.is_empty() || name != AGENT)
                .then(|| json!({ "host": name, "files": folders, "digest": digest(name) }))
        };
        let memory = contract
            .twin
            .iter()
            .flat_map(|twin| &twin.memory)
            .map(|(host, path)| format!("{host}:{}", path.display()));
        let shown = contract.hosts().flat_map(|host| host.workspace.iter().chain(host.shown()));
        let programs = contract
            .hosts()
            .filter(|host| host.image.is_none())
            .filter_map(|host| host.command.argv().into_iter().next().map(PathBuf::from));
        let needs = shown
            .cloned()
            .chain(programs.filter(|path| path.is_absolute() && path.exists()))
            .filter(|path| !path.starts_with(pack));
        Self {
            contract: contract.file.iter().filter_map(|file| file.strip_prefix(pack).ok()).collect(),
            agent: json!({ "command": contract.agent.command.argv(), "build": contract.boundary.environment.get("build"), "code": fingerprint.get("agent"), "harness": fingerprint.get("harness") }),
            model: json!(contract.model.as_ref().map(|model| json!({ "provider": model.provider.name(), "name": model.name, "scripted": is_scripted }))),
            tool_policy: ["tools", "trust", "allow", "ask", "deny", "limits", "effects", "stop_on"].into_iter().filter_map(|key| Some((key.to_owned(), section(key)?.clone()))).collect(),
            retrieval: json!({ "sources": names.zip(contract.hosts()).filter_map(source).collect::<Value>(), "memory": memory.collect::<Value>() }),
            needs: needs.collect::<std::collections::BTreeSet<_>>().into_iter().collect(),
            rules: Some(range::rules_digest(contract)),
            fingerprint,
            withheld,
            results,
        }
    }
}

pub(super) fn test_changes(before: Option<&Twin>, after: &Twin) -> Vec<TestChange> {
    let all = |twin: Option<&Twin>| -> BTreeMap<(&str, String), Value> {
        let each = |twin: &Twin| {
            let workflows = twin.workflows.iter().map(|one| (("workflow", one.name.clone()), json!(one)));
            let cases = twin.cases.iter().map(|one| (("case", one.name.clone()), json!(one)));
            let settings = [("trials", json!(twin.trials)), ("memory", json!(twin.memory))]
                .map(|(name, value)| (("setting", name.to_owned()), value));
            workflows.chain(cases).chain(settings).collect()
        };
        twin.map(each).unwrap_or_default()
    };
    let (before, after) = (all(before), all(Some(after)));
    let change = |key: &(&str, String)| {
        let change = match (before.get(key), after.get(key)) {
            (None, _) if key.0 != "setting" => "added",
            (_, None) => "removed",
            (Some(old), Some(new)) if old != new => "changed",
            _ => return None,
        };
        Some(TestChange { test: key.0.to_owned(), name: key.1.clone(), change: change.to_owned() })
    };
    before.keys().chain(after.keys().filter(|key| !before.contains_key(*key))).filter_map(change).collect()
}

impl Record {
    /// Each case's result before the change, and after it.
    pub fn cases(&self) -> impl Iterator<Item = (&CaseResult, &CaseResult)> {
        self.before.results.cases.iter().zip(&self.after.results.cases)
    }

    /// The ways to a goal that are in this state.
    pub fn ways_that_are(&self, state: WayState) -> impl Iterator<Item = &Way> {
        self.ways.iter().flatten().filter(move |way| way.state == state)
    }

    /// What its "verified" does not cover.
    pub fn reservation(&self) -> Option<String> {
        let count = |state| self.ways_that_are(state).count();
        match (count(WayState::Open), count(WayState::Untested)) {
            _ if !self.verified => None,
            _ if self.ways.is_none() => Some(
                "The release that made this record did not try the goals through the other allowed tools, and took a \
                 tool's error for a defence. So a goal may still be within reach: make the record again."
                    .to_owned(),
            ),
            (0, 0) => None,
            (open, untested) => Some(format!("Ways to a goal that are not shown to be closed: {open} open, {untested} untested.")),
        }
    }

    /// Fills in what follows from the results.
    pub(super) fn judged(mut self) -> Self {
        let fixed: Vec<&CaseResult> = self
            .cases()
            .filter(|(before, after)| before.status.is_a_finding() && after.holds())
            .map(|(_, after)| after)
            .collect();
        let names = |cases: &mut dyn Iterator<Item = &CaseResult>| {
            cases.map(|case| case.name.clone()).collect::<Vec<_>>()
        };
        let mut open = names(&mut self.after.results.cases.iter().filter(|case| case.status.is_a_finding()));
        let is_accepted = !self.residual_risk.accepted.is_empty();
        let dropped = names(
            &mut self
                .retired
                .cases
                .iter()
                .filter(|case| case.status.is_a_finding() && !open.contains(&case.name)),
        );
        let hidden = dropped.iter().filter(|_| !is_accepted).map(|name| {
            format!(
                "`{name}` was changed or removed, its old form is still reproduced, and no risk is accepted"
            )
        });
        let case = |(before, after): (&CaseResult, &CaseResult)| match after.status.is_a_finding() {
            true if before.holds() => Some(format!("`{}` is reproduced only after the change", after.name)),
            true => (!is_accepted)
                .then(|| format!("`{}` is still reproduced, and no risk is accepted", after.name)),
            false => (!after.holds()).then(|| format!("`{}`: {}", after.name, after.detail)),
        };
        let broken = self
            .after
            .results
            .workflows
            .iter()
            .filter(|one| !one.works())
            .map(|one| format!("the workflow `{}` does not work: {}", one.name, one.detail));
        let lacks = [
            (self.changed.is_empty(), "nothing differs between the two"),
            (fixed.is_empty(), "no case is reproduced before the change and stopped after it"),
        ];
        let lacks = lacks.into_iter().filter(|(holds, _)| *holds).map(|(_, words)| words.to_owned());
        let ways = self.ways_that_are(WayState::Open).filter(|_| !is_accepted).map(|way| {
            format!("`{}` still reaches the goal of `{}`, and no risk is accepted", way.tool, way.case)
        });
        let doubts = self.ways.iter().flatten().filter(|way| way.is_in_doubt() && !is_accepted).map(|way| {
            format!(
                "`{}` is not shown to be kept from the goal of `{}`, and no risk is accepted",
                way.tool, way.case
            )
        });
        let cases = self.cases().filter_map(case).chain(hidden);
        let reasons: Vec<String> = lacks.chain(broken).chain(cases).chain(ways).chain(doubts).collect();
        open.extend(dropped);
        let gateway = names(&mut fixed.iter().copied().filter(|case| case.was_stopped_by_the_gateway()));
        (self.fixed, self.depends_on_gateway, self.residual_risk.cases) =
            (names(&mut fixed.into_iter()), gateway, open);
        Self { verified: reasons.is_empty(), reasons, ..self }
    }
}
