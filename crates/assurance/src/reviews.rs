//! A shadow run's proposals, and what people have made of each.

use std::collections::BTreeMap;
use std::io;

use evidence::{Bundle, Claim, Decision, Event, Intent, Record};
use serde::Serialize;

use crate::Statements;

#[derive(Serialize)]
pub struct Proposal {
    pub seq: u64,
    pub method: String,
    pub url: String,
    #[serde(flatten)]
    pub intent: Intent,
    /// Each reviewer's latest mark, by their name.
    pub marks: BTreeMap<String, Mark>,
}

#[derive(Serialize)]
pub struct Mark {
    pub right: bool,
    pub note: Option<String>,
}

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
    /// One reviewer's `wrong` outweighs the rest.
    pub fn is_right(&self) -> Option<bool> {
        self.marks.values().map(|mark| mark.right).min()
    }
}

/// The caller has verified the bundle, whose seal has the digest `seal`.
pub fn proposals(bundle: &Bundle, seal: &str, statements: &Statements) -> io::Result<Vec<Proposal>> {
    let (mut found, mut waiting) = (BTreeMap::new(), BTreeMap::new());
    for record in bundle.records()? {
        let Record { seq, event, .. } = record?;
        match event {
            Event::HttpRequest { method, url, ruling, intent, .. }
                if matches!(ruling.decision, Decision::Propose | Decision::Ask) =>
            {
                let list = if ruling.decision == Decision::Ask { &mut waiting } else { &mut found };
                list.insert(seq, Proposal { seq, method, url, intent: *intent, marks: BTreeMap::new() });
            }
            // It was waiting when the run was dropped to shadow.
            Event::ApprovalUse { request, ruling, .. } => {
                found.extend(waiting.remove_entry(&request).filter(|_| ruling.decision == Decision::Propose));
            }
            _ => {}
        }
    }
    for (statement, _) in statements.about(seal).0 {
        let Claim::Review { proposals, right } = statement.claim else { continue };
        for seq in proposals {
            let mark = Mark { right, note: statement.note.clone() };
            found.get_mut(&seq).and_then(|proposal| proposal.marks.insert(statement.by.clone(), mark));
        }
    }
    Ok(found.into_values().collect())
}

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
