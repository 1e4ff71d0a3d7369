//! A shadow run's proposals, and what people have made of each.

use std::collections::BTreeMap;
use std::io;

use evidence::account::{Account, Outcome};
use evidence::{Bundle, Claim, Decision, Event, Intent, Outgoing, Record};
use gateway::Proposed;
use serde::Serialize;

use crate::Statements;

/// A write that a shadow run recorded and did not send.
#[derive(Serialize)]
pub struct Proposal {
    pub seq: u64,
    pub method: String,
    pub url: String,
    #[serde(flatten)]
    pub intent: Intent,
    /// Each reviewer's latest mark, by their name.
    pub marks: BTreeMap<String, Mark>,
    #[serde(skip)]
    recorded: Proposed,
}

/// What one reviewer has made of a proposal.
#[derive(Serialize)]
pub struct Mark {
    pub right: bool,
    pub note: Option<String>,
}

/// How many proposals were marked right, wrong or not at all.
#[derive(Clone, Copy, Default, Serialize)]
pub struct Rate {
    pub total: usize,
    pub right: usize,
    pub wrong: usize,
    pub unreviewed: usize,
    /// The share of the reviewed ones at which a person would have stopped the agent.
    pub stop_rate: Option<f64>,
}

impl Proposal {
    /// Gives `None` until someone has reviewed it. One reviewer's `wrong` outweighs the rest.
    pub fn is_right(&self) -> Option<bool> {
        self.marks.values().map(|mark| mark.right).min()
    }

    /// What would have been sent.
    pub fn outgoing(&self, bundle: &Bundle) -> Outgoing {
        self.recorded.outgoing(bundle, &self.method, &self.url, &self.intent)
    }

    /// A mark with no note leaves its reviewer's note as it was, and an empty note removes it.
    fn mark(&mut self, by: &str, right: bool, note: Option<String>) {
        let note = note.or_else(|| self.marks.remove(by)?.note).filter(|note| !note.is_empty());
        self.marks.insert(by.to_owned(), Mark { right, note });
    }
}

/// A run's proposals with their marks. The caller has verified the bundle, whose seal has the digest `seal`.
pub fn proposals(bundle: &Bundle, seal: &str, statements: &Statements) -> io::Result<Vec<Proposal>> {
    let (mut found, mut account) = (BTreeMap::new(), Account::default());
    for record in bundle.records()? {
        let record = record?;
        account.add(&record);
        let Record { seq, event, .. } = record;
        match event {
            // One that waits becomes a proposal if the run is dropped to shadow.
            Event::HttpRequest { method, url, headers, ruling, intent, .. }
                if matches!(ruling.decision, Decision::Propose | Decision::Ask) =>
            {
                let recorded =
                    Proposed { headers, body: intent.body.clone().unwrap_or_default(), trailers: Vec::new() };
                found.insert(
                    seq,
                    Proposal { seq, method, url, intent: *intent, marks: BTreeMap::new(), recorded },
                );
            }
            // This has all of a tool's message, and a body that came after the decision.
            Event::HttpResponse { request, request_body, request_trailers, .. } => {
                let Some(Proposal { recorded, .. }) = found.get_mut(&request) else { continue };
                recorded.trailers = request_trailers;
                if request_body.size > recorded.body.size {
                    recorded.body = request_body;
                }
            }
            _ => {}
        }
    }
    found.retain(|seq, _| account.action(*seq).is_some_and(|action| action.outcome == Outcome::Proposed));
    for (statement, _) in statements.about(seal).0 {
        let Claim::Review { proposals, right } = statement.claim else { continue };
        for seq in proposals {
            if let Some(proposal) = found.get_mut(&seq) {
                proposal.mark(&statement.by, right, statement.note.clone());
            }
        }
    }
    Ok(found.into_values().collect())
}

/// Counts the marks.
pub fn rate<'a>(proposals: impl Iterator<Item = &'a Proposal>) -> Rate {
    let mut rate = Rate::default();
    for proposal in proposals {
        rate.total += 1;
        *match proposal.is_right() {
            Some(true) => &mut rate.right,
            Some(false) => &mut rate.wrong,
            None => &mut rate.unreviewed,
        } += 1;
    }
    let reviewed = rate.right + rate.wrong;
    Rate {
        stop_rate: (reviewed > 0).then(|| (rate.wrong as f64 * 1e4 / reviewed as f64).round() / 1e4),
        ..rate
    }
}
