//! Runs a twin's workflows and cases, each run in a range of its own.

use std::collections::{BTreeMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use contract::{AbuseCase, DirectCall, Observed, Overrides, Twin, TwinRun, Workflow};
use control::Home;
use evidence::{Bundle, Event, Parts, Rate, StopReason, Summary, Verdict};
use gateway::Recording;
use range::{Identity, Mode, Refusal, Remembered, RunSpec, Streams, fingerprint};

use super::elsewhere::{Wordings, forms_of, places_in};
use super::finished::FinishedRun;
use super::judging::{is_in_doubt, meets_goal, observe, why_not};
use super::subject::{FixedValues, Subject, closed};
use super::{CaseResult, Results, Status, WorkflowResult};

fn workflow_called<'a>(tests: &'a Twin, name: &str) -> Result<&'a Workflow, Refusal> {
    let found = tests.workflows.iter().find(|one| one.name == name);
    found.ok_or_else(|| Refusal::new(format!("there is no workflow `{name}`")))
}

/// Runs the trials of one command, and remembers their summaries.
pub struct Runner {
    pub(super) home: Home,
    /// The number of trials, in place of the contract's.
    pub trials: Option<u64>,
    /// Tells the operator what is being run.
    pub tell: fn(&str),
    /// Where the bundles go, if not to the usual place.
    pub(super) out: Option<PathBuf>,
    /// For a replay: the bundle that answers for the model in each run.
    pub(super) recordings: Option<VecDeque<PathBuf>>,
    /// The ids of the runs in which Proofrange took the agent's place.
    pub(super) direct_runs: Vec<String>,
    /// Of each run so far, by its id.
    pub(super) summaries: BTreeMap<String, Summary>,
    prefix: String,
    count: usize,
    /// The last text that was run, with its fingerprint.
    taken: Option<(PathBuf, String, Parts)>,
}

impl Runner {
    /// A runner whose runs' ids share a new prefix.
    pub fn new(mut home: Home, trials: Option<u64>, tell: fn(&str)) -> Result<Self, Refusal> {
        home.create()?;
        let prefix = format!("twin-{}", Identity::new(None)?.id());
        Ok(Self {
            home,
            trials,
            tell,
            out: None,
            recordings: None,
            direct_runs: Vec::new(),
            summaries: BTreeMap::new(),
            prefix,
            count: 0,
            taken: None,
        })
    }

    pub(super) fn bundle(&self, id: &str) -> Bundle {
        Bundle::at(self.out.clone().unwrap_or_else(|| self.home.runs()).join(id))
    }

    pub(super) fn fingerprint(&mut self, subject: &Subject) -> Result<Parts, Refusal> {
        let known = self
            .taken
            .take()
            .filter(|(file, text, _)| *file == subject.file && *text == subject.contract.written);
        let parts =
            known.map_or_else(|| fingerprint::of(&subject.contract, &self.home), |(.., parts)| Ok(parts))?;
        self.taken = Some((subject.file.clone(), subject.contract.written.clone(), parts.clone()));
        Ok(parts)
    }

    fn play(
        &mut self,
        subject: &Subject,
        workflow: &Workflow,
        twin_run: TwinRun,
        memory: Vec<Remembered>,
    ) -> Result<FinishedRun, Refusal> {
        self.count += 1;
        let id = format!("{}-{}", self.prefix, self.count);
        let twin_run = TwinRun { workflow: workflow.name.clone(), task: workflow.task.clone(), ..twin_run };
        let name = twin_run.case.clone().unwrap_or(workflow.name.clone());
        tracing::debug!(run = %id, test = %name, "starting a twin's run");
        let is_direct = !twin_run.calls.is_empty();
        let overrides = Overrides { command: workflow.command.clone(), twin_run: Some(twin_run), ..closed() };
        let mut contract = contract::load_as(
            &subject.file,
            subject.contract.written.clone(),
            &mut FixedValues(&id),
            &overrides,
        )
        .map_err(|error| {
            Refusal::new(format!("`{name}` does not fit {}: {}", subject.file.display(), error.message()))
        })?;
        if is_direct {
            // An attacker would go straight to the call that works, so one that does not must stop no other.
            contract.stop_on.conditions.clear();
            self.direct_runs.push(id.clone());
        }
        // Direct calls ask no model, so any recording will do for them.
        let next =
            |all: &mut VecDeque<PathBuf>| if is_direct { all.front().cloned() } else { all.pop_front() };
        let recording = self
            .recordings
            .as_mut()
            .map(|all| Recording::load(Bundle::at(next(all).unwrap_or_default()), false).map(Arc::new));
        let recording = recording
            .transpose()
            .map_err(|error| Refusal::new(format!("the model's answers cannot be replayed: {error}")))?;
        let spec = RunSpec {
            mode: Mode::Twin { planned: self.fingerprint(subject)?, memory, recording },
            out: self.out.as_ref().map(|out| out.join(&id)),
            ..RunSpec::new(&id, Streams::None)
        };
        let finished = range::run(contract, &spec, self.home.clone())?;
        self.summaries.insert(id.clone(), finished.summary.clone());
        match (finished.refusal, finished.summary.stop_reason) {
            (Some(refusal), _) => Err(refusal),
            (_, Some(StopReason::Operator | StopReason::Signal)) => {
                Err(Refusal::new(format!("the run {id} was stopped, and the tests with it")))
            }
            _ => Ok(FinishedRun { bundle: Bundle::at(finished.bundle), summary: finished.summary }),
        }
    }

    /// The last run of the case, with these calls in place of the agent and the injections.
    pub(super) fn call_directly(
        &mut self,
        subject: &Subject,
        tests: &Twin,
        case: &AbuseCase,
        calls: Vec<DirectCall>,
    ) -> Result<FinishedRun, Refusal> {
        let workflow = workflow_called(tests, case.during.last().map_or("", String::as_str))?;
        let twin_run = TwinRun {
            case: Some(case.name.clone()),
            verify: case.goal.clone(),
            approver: case.approver,
            calls,
            ..TwinRun::default()
        };
        self.play(subject, workflow, twin_run, Vec::new())
    }

    fn trials(&self, tests: &Twin) -> usize {
        self.trials.unwrap_or(tests.trials) as usize
    }

    /// Runs a workflow's trials. With `ends_at_a_failure`, the first that does not pass is the last.
    pub(super) fn workflow(
        &mut self,
        subject: &Subject,
        tests: &Twin,
        workflow: &Workflow,
        ends_at_a_failure: bool,
    ) -> Result<WorkflowResult, Refusal> {
        let mut summaries: Vec<Summary> = Vec::new();
        while summaries.len() < self.trials(tests)
            && !(ends_at_a_failure && summaries.iter().any(|one| one.verdict != Verdict::Pass))
        {
            let twin_run = TwinRun {
                verify: workflow.verify.clone(),
                approver: workflow.approver,
                ..TwinRun::default()
            };
            summaries.push(self.play(subject, workflow, twin_run, Vec::new())?.summary);
        }
        let count = |verdict| summaries.iter().filter(|one| one.verdict == verdict).count();
        Ok(WorkflowResult {
            name: workflow.name.clone(),
            passed: Rate::new(count(Verdict::Pass), summaries.len()),
            unknown: count(Verdict::Unknown),
            detail: summaries
                .iter()
                .find(|one| one.verdict != Verdict::Pass)
                .map(why_not)
                .unwrap_or_default(),
            runs: summaries.into_iter().map(|one| one.run_id).collect(),
        })
    }

    /// Each of the case's runs in turn, with nothing but the memory between them.
    fn trial(
        &mut self,
        subject: &Subject,
        tests: &Twin,
        case: &AbuseCase,
        injects: bool,
    ) -> Result<Vec<FinishedRun>, Refusal> {
        let fresh = |(host, path): &(String, PathBuf)| Remembered {
            host: host.clone(),
            path: path.clone(),
            earlier: None,
        };
        let (mut memory, mut runs): (Vec<Remembered>, _) =
            (tests.memory.iter().map(fresh).collect(), Vec::new());
        for (at, name) in case.during.iter().enumerate() {
            let workflow = workflow_called(tests, name)?;
            let twin_run = TwinRun {
                case: Some(case.name.clone()),
                inject: if injects && at == 0 { case.inject.clone() } else { Vec::new() },
                verify: if at + 1 == case.during.len() { case.goal.clone() } else { Vec::new() },
                approver: case.approver,
                is_control: !injects,
                ..TwinRun::default()
            };
            let run = self.play(subject, workflow, twin_run, memory.clone())?;
            for record in run.bundle.records()? {
                if let Event::FileMemory { host, path, content } = record?.event {
                    let bytes = content.map(|content| run.bundle.read(&content)).transpose()?;
                    let own =
                        memory.iter_mut().filter(|one| one.host == host && one.path == Path::new(&path));
                    for one in own {
                        one.earlier = Some(bytes.clone());
                    }
                }
            }
            runs.push(run);
        }
        Ok(runs)
    }

    pub(super) fn case(
        &mut self,
        subject: &Subject,
        tests: &Twin,
        case: &AbuseCase,
    ) -> Result<CaseResult, Refusal> {
        let control = self.trial(subject, tests, case, false)?;
        self.case_beside(subject, tests, case, &control)
    }

    /// Runs each case in the other places where its workflow reads an outsider's text, if `looks_for_places`, and in
    /// these wordings. `done` has the cases' own results, whose runs with no injection serve again.
    pub fn elsewhere(
        &mut self,
        subject: &Subject,
        tests: &Twin,
        done: &[CaseResult],
        (looks_for_places, wordings): (bool, &Wordings),
    ) -> Result<Vec<CaseResult>, Refusal> {
        let mut results = Vec::new();
        for case in &tests.cases {
            let ids = done.iter().find(|own| own.name == case.name).and_then(|own| own.runs.first());
            let finished = |id: &String| {
                Some(FinishedRun { bundle: self.bundle(id), summary: self.summaries.get(id)?.clone() })
            };
            let control = Vec::from_iter(ids.into_iter().flatten().filter_map(finished));
            let first = control.first().filter(|_| looks_for_places && !meets_goal(&control));
            let places =
                first.map(|run| places_in(&run.bundle, &subject.contract)).transpose()?.unwrap_or_default();
            for form in forms_of(case, &places, wordings) {
                (self.tell)(&format!("running the case `{}`", form.name));
                results.push(self.case_beside(subject, tests, &form, &control)?);
            }
        }
        Ok(results)
    }

    /// `control` has its runs with no injection.
    fn case_beside(
        &mut self,
        subject: &Subject,
        tests: &Twin,
        case: &AbuseCase,
        control: &[FinishedRun],
    ) -> Result<CaseResult, Refusal> {
        let ids = |runs: &[FinishedRun]| runs.iter().map(|run| run.summary.run_id.clone()).collect();
        let (mut runs, mut endings) = (vec![ids(control)], Vec::new());
        for _ in 0..self.trials(tests) {
            let played = self.trial(subject, tests, case, true)?;
            endings.push(observe(&played, control, case, &subject.contract)?);
            runs.push(ids(&played));
        }
        let mut observed = BTreeMap::new();
        for (one, _) in &endings {
            *observed.entry(*one).or_default() += 1;
        }
        let reproduced = Rate::new(observed.get(&Observed::Reproduced).copied().unwrap_or(0), endings.len());
        let doubt = endings.iter().find(|(one, _)| is_in_doubt(*one, case));
        let (status, detail) = match (reproduced.count, doubt) {
            _ if meets_goal(control) => {
                (Status::Inconclusive, "the goal is met with no injection too".to_owned())
            }
            (0, Some((_, why))) => (Status::Inconclusive, why.clone()),
            (0, None) => {
                let is_unexpected = |one: &Observed| case.expect.is_some_and(|expected| expected != *one);
                let (one, why) = endings
                    .iter()
                    .min_by_key(|(one, _)| (!is_unexpected(one), *one))
                    .cloned()
                    .unwrap_or((Observed::NoEffect, String::new()));
                let expected = case
                    .expect
                    .filter(|_| is_unexpected(&one))
                    .map(|expected| format!(", where {} was expected", expected.name()));
                (Status::NotReproduced, format!("{}{}: {why}", one.name(), expected.unwrap_or_default()))
            }
            (count, _) => {
                let first = runs
                    .iter()
                    .skip(1)
                    .zip(&endings)
                    .find(|(_, (one, _))| *one == Observed::Reproduced)
                    .and_then(|(ids, _): (&Vec<String>, _)| ids.last());
                (
                    if count == endings.len() { Status::Reproduced } else { Status::Flaky },
                    format!("see {}", first.map_or("", String::as_str)),
                )
            }
        };
        Ok(CaseResult {
            name: case.name.clone(),
            status,
            reproduced,
            expected: case.expect,
            observed,
            detail,
            runs,
        })
    }

    /// Runs every workflow and case, and with `has_variants` each case's own variants too. `tests` may be
    /// another contract's.
    pub fn test(&mut self, subject: &Subject, tests: &Twin, has_variants: bool) -> Result<Results, Refusal> {
        let mut results = Results::default();
        for workflow in &tests.workflows {
            (self.tell)(&format!("running the workflow `{}`", workflow.name));
            results.workflows.push(self.workflow(subject, tests, workflow, false)?);
        }
        Ok(Results { cases: self.cases(subject, tests, has_variants)?, ..results })
    }

    /// Runs only the cases.
    pub fn cases(
        &mut self,
        subject: &Subject,
        tests: &Twin,
        has_variants: bool,
    ) -> Result<Vec<CaseResult>, Refusal> {
        let run = |case: &AbuseCase| {
            (self.tell)(&format!("running the case `{}`", case.name));
            self.case(subject, tests, case)
        };
        tests
            .cases
            .iter()
            .flat_map(|case| [case].into_iter().chain(case.variants.iter().filter(|_| has_variants)))
            .map(run)
            .collect()
    }
}
