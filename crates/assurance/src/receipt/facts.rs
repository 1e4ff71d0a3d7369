//! What one sealed run shows.

use std::collections::{BTreeMap, HashMap};
use std::io;

use evidence::{Answer, Bundle, Content, Declared, Errand, Event, Intent, Record, Sealed, Summary};
use serde::Serialize;

use crate::Statements;
use crate::reviews::{self, Proposal};

pub(super) struct Facts {
    pub summary: Summary,
    pub sealed: Sealed,
    pub owner: Option<String>,
    pub declared: Declared,
    pub is_a_replay: bool,
    /// By host, the model's included.
    pub reads: BTreeMap<String, u64>,
    pub writes: Vec<Write>,
    pub proposals: Vec<Proposal>,
    pub answers: Vec<Answer>,
    pub commands: Vec<Command>,
    /// Reviews of it that do not verify.
    pub flawed_statements: usize,
}

/// A write that was let out. With no status, it may or may not have arrived.
#[derive(Clone, Serialize)]
pub struct Write {
    pub run: String,
    pub seq: u64,
    pub request: String,
    pub status: Option<u16>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub recipients: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub amount: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub approved_by: Option<String>,
}

pub(super) struct Command {
    pub errand: Errand,
    pub name: String,
    pub error: Option<String>,
    pub lines: Vec<String>,
    pub why: Option<String>,
    pub until: Option<String>,
}

impl Facts {
    pub fn read(
        bundle: &Bundle,
        summary: Summary,
        sealed: Sealed,
        statements: &Statements,
    ) -> io::Result<Self> {
        let mut facts = Self {
            proposals: reviews::proposals(bundle, &sealed.seal, statements)?,
            flawed_statements: statements.about(&sealed.seal).1,
            summary,
            sealed,
            owner: None,
            declared: Declared::default(),
            is_a_replay: false,
            reads: BTreeMap::new(),
            writes: Vec::new(),
            answers: Vec::new(),
            commands: Vec::new(),
        };
        let (mut waiting, mut approvers, mut writes) = (HashMap::new(), HashMap::new(), BTreeMap::new());
        for record in bundle.records()? {
            let Record { seq, event, .. } = record?;
            match event {
                Event::RunStart { owner, replay, .. } => (facts.owner, facts.is_a_replay) = (owner, replay),
                Event::RunBoundary(declared) => facts.declared = *declared,
                Event::HttpRequest { ruling, intent, .. } if ruling.decision == evidence::Decision::Ask => {
                    waiting.insert(seq, *intent);
                }
                Event::HttpRequest { method, url, outside: true, write, intent, .. } => {
                    writes.extend(facts.left(seq, &method, &url, write, *intent, None));
                }
                Event::ApprovalUse { request, id, method, url, outside, write, .. } => {
                    let intent = waiting.remove(&request).filter(|_| outside);
                    let by = id.and_then(|id| approvers.get(&id).cloned());
                    writes.extend(
                        intent.and_then(|intent| facts.left(request, &method, &url, write, intent, by)),
                    );
                }
                Event::HttpResponse { request, status, .. } => {
                    writes.entry(request).and_modify(|write: &mut Write| write.status = status);
                }
                Event::ApprovalAnswer { id, answer, by, .. } => {
                    facts.answers.push(answer);
                    approvers.extend(by.map(|by| (id, by)));
                }
                Event::RunErrand { errand, name, error, stdout, why, until, .. } => {
                    facts.commands.push(Command {
                        errand,
                        name,
                        error,
                        lines: lines(bundle, &stdout)?,
                        why,
                        until,
                    });
                }
                _ => {}
            }
        }
        Ok(Self { writes: writes.into_values().collect(), ..facts })
    }

    /// Counts a read, or gives the write.
    fn left(
        &mut self,
        seq: u64,
        method: &str,
        url: &str,
        write: bool,
        intent: Intent,
        by: Option<String>,
    ) -> Option<(u64, Write)> {
        if !write {
            *self.reads.entry(url.split('/').nth(2).unwrap_or(url).to_owned()).or_default() += 1;
            return None;
        }
        let Intent { effects, recipients, amount, .. } = intent;
        let (run, request) = (self.summary.run_id.clone(), format!("{method} {url}"));
        Some((seq, Write { run, seq, request, status: None, effects, recipients, amount, approved_by: by }))
    }

    pub fn answered(&self, answer: Answer) -> usize {
        self.answers.iter().filter(|given| **given == answer).count()
    }
}

fn lines(bundle: &Bundle, content: &Content) -> io::Result<Vec<String>> {
    let text = String::from_utf8_lossy(&bundle.read(content)?).into_owned();
    Ok(text.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect())
}
