//! What is kept in memory of one past run.

use std::collections::{BTreeMap, BTreeSet};

use evidence::account::Outcome;
use evidence::{Account, Bundle, Decision, Event, PublicKey, Summary};
use jiff::Timestamp;
use report::Heading;
use report::text::{brief, command};

pub(super) struct Row {
    pub id: String,
    /// Its job, or else its command.
    pub job: String,
    pub stage: String,
    pub started: Option<Timestamp>,
    pub heading: Heading,
    /// Each host or tool server that it turned to, and whether it was blocked from that.
    pub hosts: BTreeMap<String, bool>,
    pub models: BTreeSet<String>,
    pub remarks: Vec<String>,
    pub proposals: u64,
    /// All of the above and its task, in lowercase.
    pub words: String,
}

fn remarks(summary: &Summary) -> Vec<String> {
    let kinds = [
        summary.segment.map(|number| format!("guard, segment {number}")),
        summary.sample.as_ref().map(|own| format!("evaluation, sample {}", own.sample)),
        summary.trial.as_ref().map(|kind| format!("part of a {kind}")),
    ];
    let all = kinds
        .into_iter()
        .flatten()
        .chain(summary.scores.iter().map(|(name, number)| format!("{name}: {number}")))
        .chain(summary.widened.iter().map(|what| format!("added in mid-run: {what}")))
        .chain(summary.published.iter().map(|port| format!("published {port}")));
    all.take(10).map(|remark| brief(&remark, 100)).collect()
}

impl Row {
    pub fn read(id: &str, bundle: &Bundle, trusted: &[PublicKey]) -> Self {
        let (mut account, mut hosts, mut models) = (Account::default(), BTreeMap::new(), BTreeSet::new());
        let (mut task, mut agent) = (None, String::new());
        let mut turned_to = |host: &str, is_blocked: bool| {
            *hosts.entry(brief(&host.to_lowercase(), 260)).or_default() |= is_blocked
        };
        let (summary, _) = bundle.read_all(trusted, |record, _| {
            account.add(&record);
            match record.event {
                Event::RunStart { task: own, model, .. } => {
                    task = own;
                    models.extend(model);
                }
                Event::ModelRequest { model, .. } => models.extend(model),
                Event::EvalCall { model, .. } => _ = models.insert(model),
                Event::EvalSample(sample) => models.extend(sample.model),
                Event::ProcessStart { host, command: words, .. } if host == "agent" => {
                    agent = command(&words)
                }
                Event::DnsQuery { name, ruling, .. } if !ruling.is_routine() => {
                    turned_to(&name, ruling.decision == Decision::Deny)
                }
                Event::NetRefused(flow) | Event::NetFlow(flow) if !flow.ruling.is_routine() => {
                    if let Some(host) = flow.name.or(flow.address) {
                        turned_to(&host, flow.ruling.decision == Decision::Deny);
                    }
                }
                _ => {}
            }
        });
        let mut addresses = BTreeSet::new();
        for action in account.actions() {
            turned_to(action.name(), action.outcome == Outcome::Blocked);
            addresses.extend(action.served_by.clone());
        }
        let job = summary.job.as_ref().or(summary.sample.as_ref().map(|own| &own.task)).unwrap_or(&agent);
        let (heading, remarks) = (Heading::of(bundle, &summary), remarks(&summary));
        let models = BTreeSet::from_iter(models.iter().map(|model| brief(model, 100)));
        let texts = [
            id,
            job,
            &summary.stage,
            heading.word,
            &heading.reason,
            &agent,
            task.as_deref().unwrap_or_default(),
        ];
        let lists = hosts.keys().chain(&addresses).chain(&models).chain(&remarks).map(String::as_str);
        let words = Vec::from_iter(texts.into_iter().chain(lists).map(|text| brief(text, 2000)))
            .join(" ")
            .to_lowercase();
        let Summary { stage, started, metrics, .. } = &summary;
        let (id, job, stage) = (id.to_owned(), brief(job, 120), stage.clone());
        Self {
            id,
            job,
            stage,
            started: *started,
            heading,
            hosts,
            models,
            remarks,
            proposals: metrics.proposals,
            words,
        }
    }
}
