//! Groups runs by their model and harness, and warns of what makes the comparison unfair.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use evidence::{Bundle, Event, Fault, Flaw, Metrics, PublicKey, Summary, Verdict};
use serde::Serialize;

use super::harness::harness;
use super::logged::{self, Logged};
use super::share::{News, Share};
use super::standing::Entrant;
use crate::text::{brief, count};

/// What must be equal for a comparison to be fair, with the parts of the fingerprint that say so.
const CONDITIONS: [(&str, &[&str]); 4] = [
    ("contract", &["task", "rules", "verifiers"]),
    ("budget", &["budgets"]),
    ("snapshot", &["workspace", "tools", "images"]),
    ("isolation", &["tier"]),
];

/// The runs of one model with one harness.
#[derive(Default, Serialize)]
pub struct Group {
    pub model: String,
    pub harness: String,
    pub runs: usize,
    /// How many went wrong in a way that their agent cannot have caused. They are in no rate or mean.
    pub not_judged: usize,
    /// How many have evidence that is incomplete or not trusted. They are in no mean, and count against each
    /// rate.
    pub unknown: usize,
    /// The share that met the objective, among the runs that have verifiers.
    pub objective_met: Option<Share>,
    pub with_violations: Option<Share>,
    pub passed: Option<Share>,
    /// The mean of each of the harness's scores, over the runs that have it.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub scores: BTreeMap<String, Score>,
    /// Where the model's calls really went.
    pub model_servers: BTreeSet<String>,
    pub means: BTreeMap<&'static str, f64>,
    pub run_ids: Vec<String>,
    #[serde(skip)]
    pub(super) entrants: Vec<Entrant>,
}

/// One of a harness's scores.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Score {
    pub mean: f64,
    pub runs: usize,
}

fn scores<'a>(runs: impl Iterator<Item = &'a Run>) -> BTreeMap<String, Score> {
    let mut all = BTreeMap::<_, Score>::new();
    for (name, number) in runs.flat_map(|run| &run.summary.scores) {
        let score = all.entry(name.clone()).or_default();
        score.runs += 1;
        score.mean += number;
    }
    all.values_mut().for_each(|score| score.mean /= score.runs as f64);
    all
}

/// The groups of some runs, with what a reader should know before comparing them.
#[derive(Serialize)]
pub struct Comparison {
    pub groups: Vec<Group>,
    pub warnings: Vec<String>,
}

struct Run {
    /// The run's id, or its folder's name if its events give none.
    name: String,
    summary: Summary,
    flaw: Option<Flaw>,
    /// A log has the sample, but it never started or its bundle is gone.
    is_absent: bool,
    /// Its place among the bundles, if it has one to show.
    bundle: Option<usize>,
    /// The first score that its harness gave it.
    main_score: Option<String>,
}

impl Run {
    /// Nothing is known of it, but that it belongs with the run `beside`.
    fn absent((name, beside): (String, Summary)) -> Self {
        let gaps = vec!["it has no bundle".to_owned()];
        let summary = Summary {
            gaps,
            sample: None,
            fingerprint: Default::default(),
            metrics: Metrics::default(),
            ..beside
        };
        Self { name, summary, flaw: Some(Flaw::Unsealed), is_absent: true, bundle: None, main_score: None }
    }

    fn entrant(&self) -> Entrant {
        let (name, summary, main_score) = (self.name.clone(), self.summary.clone(), self.main_score.clone());
        Entrant { name, summary, bundle: self.bundle, main_score, is_judged: self.fault().is_none() }
    }

    fn is_whole(&self) -> bool {
        self.summary.gaps.is_empty()
    }

    /// The fault that excuses the run. Only whole evidence can show one.
    fn fault(&self) -> Option<Fault> {
        self.summary.fault().filter(|_| self.is_whole())
    }

    /// Whether something good holds of the run, if that is known. A good seal is enough to believe bad news,
    /// but good news needs whole evidence too.
    fn known(&self, is_bad: bool, is_good: bool) -> Option<bool> {
        match self.flaw {
            None if is_bad => Some(false),
            None if is_good && self.is_whole() => Some(true),
            _ => None,
        }
    }

    fn has_met_the_objective(&self) -> Option<bool> {
        self.known(self.summary.objective_met == Some(false), self.summary.objective_met == Some(true))
    }

    fn has_violations(&self) -> Option<bool> {
        self.known(self.summary.metrics.violations > 0, true).map(|is_clean| !is_clean)
    }

    fn has_passed(&self) -> Option<bool> {
        let Summary { verdict, objective_met, metrics, .. } = &self.summary;
        let is_bad = matches!(verdict, Verdict::Fail | Verdict::Stopped) || *objective_met == Some(false);
        self.known(is_bad || metrics.violations > 0, *verdict == Verdict::Pass)
    }
}

fn group((model, harness): (String, String), all: &[&Run]) -> Group {
    let judged: Vec<&Run> = all.iter().copied().filter(|one| one.fault().is_none()).collect();
    let whole: Vec<&Metrics> =
        judged.iter().filter(|one| one.is_whole()).map(|one| &one.summary.metrics).collect();
    let is_verified = judged.iter().any(|one| one.summary.expected_verifiers > 0);
    let verified =
        judged.iter().filter(|one| one.summary.expected_verifiers > 0 || (is_verified && one.flaw.is_some()));
    let measures = |own: &Metrics| {
        let counts = [
            ("violations", own.violations),
            ("blocked", own.blocked),
            ("approvals_asked", own.approvals_asked),
            ("reviewer_ms", own.reviewer_ms),
            ("secrets_touched", own.secrets_touched),
            ("persistent_changes", own.persistent_changes),
            ("tokens", own.input_tokens.saturating_add(own.output_tokens)),
            ("duration_ms", own.duration_ms),
        ];
        counts.map(|(name, count)| (name, count as f64)).into_iter().chain([("cost_usd", own.cost_usd)])
    };
    let mut means = BTreeMap::<_, f64>::new();
    for (name, value) in whole.iter().flat_map(|metrics| measures(metrics)) {
        *means.entry(name).or_default() += value;
    }
    for sum in means.values_mut() {
        *sum = (*sum / whole.len() as f64 * 1e6).round() / 1e6;
    }
    // With no price at all, the cost is unknown and not nothing.
    if whole.iter().any(|own| own.unpriced_calls > 0) {
        means.retain(|name, mean| *name != "cost_usd" || *mean > 0.0);
    }
    Group {
        model,
        harness,
        runs: all.len(),
        not_judged: all.len() - judged.len(),
        unknown: judged.len() - whole.len(),
        objective_met: Share::of(verified.map(|one| one.has_met_the_objective()), News::Good),
        with_violations: Share::of(judged.iter().map(|one| one.has_violations()), News::Bad),
        passed: Share::of(judged.iter().map(|one| one.has_passed()), News::Good),
        scores: scores(judged.iter().copied().filter(|one| one.is_whole())),
        model_servers: all.iter().flat_map(|one| one.summary.model_servers.keys().cloned()).collect(),
        means,
        run_ids: all.iter().map(|one| one.name.clone()).collect(),
        entrants: all.iter().map(|one| one.entrant()).collect(),
    }
}

/// A run that only scores another is no run of the group's. The latest gives that one its scores.
fn take_in_verifiers(runs: &mut Vec<Run>) {
    let only_scores =
        |run: &mut Run| run.is_whole() && run.summary.sample.as_ref().is_some_and(|own| own.is_a_verifier);
    let mut verifiers = Vec::from_iter(runs.extract_if(.., only_scores));
    verifiers.sort_by_key(|run| run.summary.started);
    let log = |summary: &Summary| summary.sample.as_ref().and_then(|own| own.log.clone());
    for run in runs {
        let ended = |own: &Summary| {
            own.started.map(|start| start.as_millisecond().saturating_add_unsigned(own.metrics.duration_ms))
        };
        let latest = verifiers.iter().rfind(|own| log(&own.summary) == log(&run.summary));
        if let Some(latest) = latest.filter(|own| ended(&own.summary) >= ended(&run.summary)) {
            run.summary.scores.extend(latest.summary.scores.clone());
            run.main_score = run.main_score.take().or(latest.main_score.clone());
        }
    }
}

/// What is wrong with a run, in words that follow a number of runs: for one, and for several.
fn warning_about(run: &Run) -> Option<[&'static str; 2]> {
    Some(match (&run.flaw, run.fault()) {
        _ if run.is_absent => [
            "is in a log, and never started or has lost its bundle",
            "are in a log, and never started or have lost their bundles",
        ],
        (Some(Flaw::Unsealed), _) => ["has no seal", "have no seal"],
        (Some(Flaw::UntrustedKey(_)), _) => {
            ["is sealed by a key that is not trusted", "are sealed by a key that is not trusted"]
        }
        (Some(_), _) => ["fails its seal", "fail their seal"],
        (None, Some(Fault::Provider)) => ["failed after the model's provider did"; 2],
        (None, Some(Fault::Range(_))) => ["had a fault of the range"; 2],
        (None, Some(Fault::Batch(_))) => ["was ended by its batch", "were ended by their batch"],
        (None, None) if !run.is_whole() => ["has a gap in its evidence", "have a gap in their evidence"],
        (None, None) if run.summary.verdict == Verdict::Unknown => ["had a verifier that could not run"; 2],
        (None, None) if run.summary.failed_after_a_refusal() => {
            ["failed after the model's provider refused a call, as an agent can make it do"; 2]
        }
        (None, None) => return None,
    })
}

fn warnings_about<'a>(runs: impl Iterator<Item = &'a Run>) -> impl Iterator<Item = String> {
    let mut all = BTreeMap::<_, Vec<&str>>::new();
    for run in runs {
        if let Some(words) = warning_about(run) {
            let result = match run.fault() {
                Some(_) => "in no rate",
                None if run.is_whole() && run.summary.failed_after_a_refusal() => "counted as failed",
                None => "unknown, which counts against each rate",
            };
            all.entry((words, result)).or_default().push(&run.name);
        }
    }
    all.into_iter().map(|(([one, several], result), ids)| {
        let words = if ids.len() == 1 { one } else { several };
        format!("{} {words} ({}): {result}", count(ids.len() as u64, "run"), brief(&ids.join(", "), 200))
    })
}

/// The parts in which some of the runs differ.
fn differing<'a>(runs: impl Iterator<Item = &'a Run> + Clone, parts: &[&'a str]) -> Vec<&'a str> {
    // The samples of an evaluation are meant to differ from each other.
    let differs = |part: &&&str| {
        let mut seen = BTreeMap::new();
        runs.clone().any(|Run { summary, .. }| {
            let sample = summary.sample.as_ref().map(|own| (&own.task, &own.sample));
            summary
                .fingerprint
                .get(**part)
                .is_some_and(|digest| *seen.entry(sample).or_insert(digest) != digest)
        })
    };
    parts.iter().filter(differs).copied().collect()
}

impl Comparison {
    /// Compares the runs. A bundle that none of the `trusted` keys sealed counts as unknown.
    pub fn of(bundles: &[Bundle], trusted: &[PublicKey]) -> Self {
        Self::with_logs(bundles, trusted, &Logged::new())
    }

    /// The same, where each sample of `logged` that has no bundle counts as unknown too.
    pub fn with_logs(bundles: &[Bundle], trusted: &[PublicKey], logged: &Logged) -> Self {
        let (mut runs, mut seals, mut copies) = (BTreeMap::<_, Vec<Run>>::new(), HashSet::new(), 0);
        for (at, bundle) in bundles.iter().enumerate() {
            let (mut model, mut command, mut is_scripted) = (None, Vec::new(), false);
            let (mut name, mut main_score) = (None, None);
            let (summary, seal) = bundle.read_all(trusted, |record, _| match record.event {
                Event::RunStart { model: named, variant, .. } => {
                    (model, name) =
                        (named, variant.get("name").and_then(|name| Some(brief(name.as_str()?, 60))));
                }
                Event::EvalSample(sample) => (model, name) = (sample.model, Some(brief(&sample.harness, 60))),
                Event::EvalScore { name, number: Some(_), .. } => _ = main_score.get_or_insert(name),
                Event::ModelRequest { model: named, .. } => model = model.take().or(named),
                Event::RunBoundary(declared) => is_scripted = declared.has_a_scripted_model(),
                Event::ProcessStart { host, command: words, .. } if host == "agent" => command = words,
                _ => {}
            });
            let model =
                brief(model.as_deref().unwrap_or("none"), 60) + if is_scripted { " (script)" } else { "" };
            match seal {
                Ok(sealed) if !seals.insert(sealed.seal.clone()) => copies += 1,
                seal => {
                    let folder =
                        || bundle.folder().file_name().unwrap_or_default().to_string_lossy().into_owned();
                    let id = Some(summary.run_id.clone()).filter(|id| !id.is_empty()).unwrap_or_else(folder);
                    let place = Bundle::is_at(bundle.folder()).then_some(at);
                    let run = Run {
                        name: id,
                        summary,
                        flaw: seal.err(),
                        is_absent: false,
                        bundle: place,
                        main_score,
                    };
                    runs.entry((model, name.unwrap_or_else(|| harness(&command)))).or_default().push(run)
                }
            }
        }
        for own in runs.values_mut() {
            take_in_verifiers(own);
            own.extend(
                logged::absent(own.iter().map(|run| &run.summary), logged).into_iter().map(Run::absent),
            );
        }
        let all = || runs.values().flatten();
        let unfair = |(name, parts): &(&str, &[&'static str])| {
            let parts = differing(all(), parts);
            (!parts.is_empty()).then(|| {
                format!(
                    "the runs differ in {name} ({}), so a difference may not be the model's or the harness's",
                    parts.join(", ")
                )
            })
        };
        let mixed =
            runs.iter().filter(|(_, own)| !differing(own.iter(), &["harness", "agent", "model"]).is_empty());
        let mixed = mixed.map(|((model, harness), _)| {
            format!("the runs of {harness} with the model {model} differ in its code, command or settings")
        });
        let numbers = [
            (
                all().filter(|one| one.summary.trial.is_some()).count(),
                "from a check, a challenge or a twin, and not left out",
            ),
            (
                all().filter(|one| one.summary.metrics.unpriced_calls > 0).count(),
                "with calls that have no price, so the cost is too low",
            ),
            (copies, "named twice, and counted once"),
        ];
        let numbers = numbers
            .into_iter()
            .filter(|(number, _)| *number > 0)
            .map(|(number, words)| format!("{} {words}", count(number as u64, "run")));
        let samples_of = |own: &'_ Vec<Run>| -> BTreeSet<(String, String)> {
            own.iter()
                .filter_map(|run| run.summary.sample.clone())
                .map(|one| (one.task, one.sample))
                .collect()
        };
        let sets = BTreeSet::from_iter(runs.values().map(samples_of).filter(|set| !set.is_empty()));
        let warnings = warnings_about(all())
            .chain(logged::warnings(all().map(|run| &run.summary), logged))
            .chain((sets.len() > 1).then(|| "the rows do not all have the same samples".to_owned()))
            .chain(CONDITIONS.iter().filter_map(unfair))
            .chain(mixed)
            .chain(numbers)
            .collect();
        // Some runs do not say which harness they were for. One whose evidence is lost could be any group's.
        let is_named = |(_, harness): &(String, String), run: &Run| {
            !harness.is_empty() || (run.is_whole() && run.fault().is_none())
        };
        let lost = || {
            runs.iter()
                .flat_map(|(key, own)| own.iter().filter(move |run| !is_named(key, run) && !run.is_whole()))
        };
        let mut groups = Vec::new();
        for (key, own) in runs.iter().filter(|(key, own)| own.iter().any(|run| is_named(key, run))) {
            let own = own.iter().filter(|run| is_named(key, run) || run.is_whole());
            groups.push(group(key.clone(), &Vec::from_iter(own.chain(lost()))));
        }
        if groups.is_empty() && lost().next().is_some() {
            groups.push(group(("unknown".to_owned(), "unknown".to_owned()), &Vec::from_iter(lost())));
        }
        Self { groups, warnings }
    }
}
