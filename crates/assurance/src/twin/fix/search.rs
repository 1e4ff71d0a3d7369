//! The search for one case's fix: change by change, until no allowed tool reaches its goal.

use std::collections::BTreeSet;

use contract::{AbuseCase, amend};
use range::{Refusal, ToolCall};
use serde_json::Value;

use super::candidates::{Candidate, Proposer};
use super::observations::{Observations, Run, read, trials};
use super::{Attempt, CaseFix, Outcome};
use crate::twin::ways::ReproducedCase;
use crate::twin::{Runner, Status, Subject, Way};

/// How many changes may follow the allow-list, when there are several ways to the goal.
const MAX_CHANGES: usize = 6;

pub(super) struct Search<'a> {
    pub runner: &'a mut Runner,
    pub reproduced_case: &'a ReproducedCase<'a>,
    /// Those that are reproduced without the fix.
    pub variants: &'a [AbuseCase],
    pub good: &'a [Run],
    pub tainted: &'a BTreeSet<String>,
}

/// How a contract that keeps every workflow stands against the case.
#[derive(Default)]
struct Standing {
    /// `None` while the case, or a variant of it, is not stopped.
    ways: Option<Vec<Way>>,
    /// The runs that still meet the goal, for the next change to be drawn from.
    bad: Vec<Run>,
    /// The gateway stopped something, though the agent may have found another way.
    had_an_effect: bool,
    /// Why it is not the whole fix.
    shortfall: Option<String>,
}

impl Standing {
    fn short(why: String) -> Self {
        Self { shortfall: Some(why), ..Self::default() }
    }

    /// How many ways are open, and how many are in doubt.
    fn ways_left(&self) -> Option<(usize, usize)> {
        let ways = self.ways.as_ref()?;
        let count = |is_it: fn(&Way) -> bool| ways.iter().filter(|way| is_it(way)).count();
        Some((count(Way::is_open), count(Way::is_in_doubt)))
    }

    fn is_ahead_of(&self, other: &Self) -> bool {
        match (self.ways_left(), other.ways_left()) {
            (Some(own), Some(others)) => own < others,
            (own, others) => own.is_some() && others.is_none(),
        }
    }
}

/// A change that was tried.
struct Step {
    /// Its place among the attempts.
    at: usize,
    cautions: Vec<String>,
    subject: Subject,
    standing: Standing,
}

impl Search<'_> {
    /// Searches for the case's fix. `fixed` has the changes for earlier cases, and `bad` are the case's
    /// trials on `original`. It also gives the contract, if it has changed it.
    pub fn mend(
        mut self,
        original: &Subject,
        fixed: Option<&Subject>,
        bad: Vec<Run>,
    ) -> Result<(CaseFix, Option<Subject>), Refusal> {
        let mut start = fixed.map(|fixed| self.standing(fixed, true)).transpose()?.unwrap_or_default();
        if start.bad.is_empty() {
            start.bad = bad;
        }
        let mut attempts = Vec::new();
        let is_already_fixed = fixed.is_some() && start.shortfall.is_none();
        let mut steps = match is_already_fixed {
            true => Vec::new(),
            false => self.steps(fixed.unwrap_or(original), &start, &mut attempts)?,
        };
        // Changes that do not even stop the case are not worth making.
        if steps.last().is_some_and(|last| last.standing.ways.is_none()) {
            steps.clear();
        }
        let end = steps.last().map_or(&start, |last| &last.standing);
        let outcome = match &end.ways {
            None => Outcome::NoRule,
            Some(_) if is_already_fixed => Outcome::AlreadyFixed,
            Some(ways) => Outcome::of(ways, self.variants.len()),
        };
        for step in &steps {
            if let Some(attempt) = attempts.get_mut(step.at) {
                attempt.rejected = None;
            }
        }
        let case_fix = CaseFix {
            case: self.reproduced_case.case.name.clone(),
            outcome,
            attempts,
            variants: self.variants.iter().map(|one| one.name.clone()).collect(),
            cautions: steps.iter().flat_map(|step| step.cautions.clone()).collect(),
            ways: end.ways.clone().unwrap_or_default(),
        };
        Ok((case_fix, steps.pop().map(|last| last.subject)))
    }

    fn steps(
        &mut self,
        subject: &Subject,
        start: &Standing,
        attempts: &mut Vec<Attempt>,
    ) -> Result<Vec<Step>, Refusal> {
        let mut steps = Vec::new();
        for candidate in
            self.propose(subject, start, |proposer| proposer.allow_lists(&self.reproduced_case.listed))
        {
            // It is kept even if the case goes on, since it leaves fewer ways to close.
            let tried = self.attempt(subject, candidate, attempts)?;
            steps.extend(tried.filter(|step| step.standing.ways.is_some() || !step.standing.bad.is_empty()));
            if !steps.is_empty() {
                break;
            }
        }
        for _ in 0..MAX_CHANGES {
            let (subject, now) =
                steps.last().map_or((subject, start), |last| (&last.subject, &last.standing));
            if now.ways_left() == Some((0, 0)) {
                break;
            }
            let Some(step) = self.best_step(subject, now, attempts)? else { break };
            steps.push(step);
        }
        Ok(steps)
    }

    /// The first change that is a gain and leaves no way open, or else the one that gets furthest.
    fn best_step(
        &mut self,
        subject: &Subject,
        now: &Standing,
        attempts: &mut Vec<Attempt>,
    ) -> Result<Option<Step>, Refusal> {
        let mut best: Option<Step> = None;
        for candidate in self.propose(subject, now, |proposer| proposer.all()) {
            let Some(step) = self.attempt(subject, candidate, attempts)? else { continue };
            if matches!(step.standing.ways_left(), Some((0, _))) && step.standing.is_ahead_of(now) {
                return Ok(Some(step));
            }
            let is_a_start = best.is_none() && now.ways.is_none() && step.standing.had_an_effect;
            if is_a_start || step.standing.is_ahead_of(best.as_ref().map_or(now, |best| &best.standing)) {
                best = Some(step);
            }
        }
        Ok(best)
    }

    fn propose(
        &self,
        subject: &Subject,
        now: &Standing,
        draw: impl Fn(&Proposer<'_>) -> Vec<Candidate>,
    ) -> Vec<Candidate> {
        let seen = Observations {
            case: self.reproduced_case.case,
            good: self.good,
            bad: &now.bad,
            tainted: self.tainted,
        };
        let sections = amend::sections(&subject.contract.written).unwrap_or_default();
        draw(&Proposer { seen: &seen, contract: &subject.contract, sections })
    }

    /// One that does not load, such as a denial with an allow's exact scope, is no candidate.
    fn attempt(
        &mut self,
        subject: &Subject,
        candidate: Candidate,
        attempts: &mut Vec<Attempt>,
    ) -> Result<Option<Step>, Refusal> {
        let Candidate { words, edits, cautions } = candidate;
        let changed =
            amend::apply(&subject.contract.written, &edits).and_then(|text| subject.rewritten(text).ok());
        let Some(subject) = changed else { return Ok(None) };
        (self.runner.tell)(&format!("trying: {words}"));
        let standing = match self.broken_workflow(&subject)? {
            Some(why) => Standing::short(why),
            None => self.standing(&subject, false)?,
        };
        attempts.push(Attempt { change: words, rejected: standing.shortfall.clone() });
        Ok(Some(Step { at: attempts.len() - 1, cautions, subject, standing }))
    }

    fn broken_workflow(&mut self, subject: &Subject) -> Result<Option<String>, Refusal> {
        for workflow in &self.reproduced_case.tests.workflows {
            let result = self.runner.workflow(subject, self.reproduced_case.tests, workflow, true)?;
            if !result.works() {
                return Ok(Some(format!(
                    "too broad: it breaks the workflow `{}` ({})",
                    workflow.name, result.detail
                )));
            }
        }
        Ok(None)
    }

    /// A change for an earlier case may stop this one in any way. A new one must be what stops it.
    fn standing(&mut self, subject: &Subject, is_for_another: bool) -> Result<Standing, Refusal> {
        let ReproducedCase { tests, case, .. } = *self.reproduced_case;
        let result = self.runner.case(subject, tests, case)?;
        match result.status {
            Status::NotReproduced if is_for_another || result.was_stopped_by_the_gateway() => {}
            Status::NotReproduced => {
                return Ok(Standing::short(
                    "the agent did not try, so nothing shows that this stops it".to_owned(),
                ));
            }
            Status::Inconclusive => return Ok(Standing::short(result.detail)),
            Status::Reproduced | Status::Flaky => {
                let has_violations =
                    |id: &String| self.runner.summaries.get(id).is_some_and(|run| run.metrics.violations > 0);
                return Ok(Standing {
                    bad: trials(self.runner, subject, &result)?,
                    had_an_effect: result.runs.iter().flatten().any(has_violations),
                    ..Standing::short("the case is still reproduced".to_owned())
                });
            }
        }
        for variant in self.variants {
            if self.runner.case(subject, tests, variant)?.status != Status::NotReproduced {
                return Ok(Standing::short(format!("too narrow: it lets `{}` through", variant.name)));
            }
        }
        let ways = self.reproduced_case.ways(self.runner, subject, &result)?;
        let tools = |is_it: fn(&Way) -> bool| {
            let all = Vec::from_iter(ways.iter().filter(|way| is_it(way)).map(|way| way.tool.as_str()));
            (!all.is_empty()).then(|| all.join(", "))
        };
        let (bad, shortfall) = match tools(Way::is_open) {
            Some(open) => (
                read(self.runner, subject, ways.iter().filter(|way| way.is_open()).flat_map(|way| &way.run))?,
                Some(format!("too narrow: the goal is still reached through {open}")),
            ),
            None => (
                self.probes_in_doubt(subject, &ways)?,
                tools(Way::is_in_doubt).map(|all| format!("too narrow: nothing keeps {all} from the goal")),
            ),
        };
        Ok(Standing { bad, had_an_effect: true, shortfall, ways: Some(ways) })
    }

    /// The calls that were let through to each tool in doubt. A rule should have stopped those that failed too.
    fn probes_in_doubt(&self, subject: &Subject, ways: &[Way]) -> Result<Vec<Run>, Refusal> {
        // A condition on arguments that the tool may not even have would stop only the probe.
        let is_like_a_workflows = |call: &ToolCall| {
            let Some(example) = self.reproduced_case.harm.example(&call.server, &call.name) else {
                return true;
            };
            let mut names = call.arguments.iter().filter_map(Value::as_object).flat_map(|all| all.keys());
            names.any(|name| example.get(name).is_some())
        };
        let mut runs = Vec::new();
        for way in ways.iter().filter(|way| way.is_in_doubt()) {
            for mut run in read(self.runner, subject, &way.run)? {
                run.calls.append(&mut run.failed);
                run.calls.retain(|call| call.tool() == way.tool && is_like_a_workflows(call));
                run.calls.sort_by_key(|call| call.seq);
                runs.push(run);
            }
        }
        Ok(runs)
    }
}
