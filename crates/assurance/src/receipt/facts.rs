//! What one run shows.

use std::collections::BTreeMap;

use evidence::{Account, ApprovalOutcome, Bundle, Content, Declared, Event, Flaw, HookKind, Sealed, Summary};

use crate::Statements;
use crate::reviews::{self, Proposal};

pub(super) struct Facts {
    pub summary: Summary,
    pub sealed: Result<Sealed, Flaw>,
    pub account: Account,
    pub owner: Option<String>,
    pub declared: Declared,
    pub is_a_replay: bool,
    pub proposals: Vec<Proposal>,
    /// Each that was recorded, so an approval that lapsed is here twice.
    pub answers: Vec<ApprovalOutcome>,
    pub commands: Vec<Command>,
    /// Each credential whose probe was refused, with that probe.
    pub read_only: BTreeMap<String, String>,
    /// Reviews of it that do not verify.
    pub flawed_statements: usize,
}

pub(super) struct Command {
    pub kind: HookKind,
    pub name: String,
    pub error: Option<String>,
    pub lines: Vec<String>,
    pub why: Option<String>,
    pub until: Option<String>,
}

impl Facts {
    /// Of a run with no good seal it has only the account, which proves nothing.
    pub fn read(bundle: &Bundle, statements: &Statements) -> std::io::Result<Self> {
        let (mut account, mut noted) = (Account::default(), Vec::new());
        let (summary, sealed) = bundle.read_all(&statements.trusted, |record, _| {
            account.add(&record);
            use Event::{ApprovalAnswer, CredentialProbe, CredentialProbed, RunBoundary, RunHook, RunStart};
            if matches!(
                record.event,
                RunStart { .. }
                    | RunBoundary(_)
                    | ApprovalAnswer { .. }
                    | RunHook { .. }
                    | CredentialProbe { .. }
                    | CredentialProbed { .. }
            ) {
                noted.push(record.event);
            }
        });
        let mut facts = Self {
            summary,
            sealed,
            account,
            owner: None,
            declared: Declared::default(),
            is_a_replay: false,
            proposals: Vec::new(),
            answers: Vec::new(),
            commands: Vec::new(),
            read_only: BTreeMap::new(),
            flawed_statements: 0,
        };
        let Ok(Sealed { seal, .. }) = &facts.sealed else { return Ok(facts) };
        facts.proposals = reviews::proposals(bundle, seal, statements)?;
        facts.flawed_statements = statements.about(seal).1;
        let mut probe = None;
        for event in noted {
            match event {
                Event::CredentialProbe { credential, method, url } => {
                    probe = Some((credential, format!("{method} {url}")))
                }
                Event::CredentialProbed { refused: true, status, .. } => {
                    facts.read_only.extend(
                        probe
                            .take()
                            .map(|(name, sent)| (name, format!("its issuer refused {sent} with {status}"))),
                    );
                }
                Event::RunStart { owner, replay, .. } => (facts.owner, facts.is_a_replay) = (owner, replay),
                Event::RunBoundary(declared) => facts.declared = *declared,
                Event::ApprovalAnswer { answer, .. } => facts.answers.push(answer),
                Event::RunHook { kind, name, error, stdout, why, until, .. } => {
                    let lines = lines(bundle, &stdout)?;
                    facts.commands.push(Command { kind, name, error, lines, why, until });
                }
                _ => {}
            }
        }
        Ok(facts)
    }

    pub fn answered(&self, answer: ApprovalOutcome) -> usize {
        self.answers.iter().filter(|given| **given == answer).count()
    }
}

/// The output of a killed run's command is not kept, but that it had some may mean that something remains.
fn lines(bundle: &Bundle, content: &Content) -> std::io::Result<Vec<String>> {
    if content.size > 0 && content.text.is_none() && content.blob.is_none() {
        return Ok(vec!["something, in output that was not kept".to_owned()]);
    }
    let text = String::from_utf8_lossy(&bundle.read(content)?).into_owned();
    Ok(text.lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect())
}
