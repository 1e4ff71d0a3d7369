//! The requests that were proposed or that waited for a person, and what became of each.

use std::collections::HashMap;
use std::io;

use evidence::account::Outcome;
use evidence::{Account, ApprovalRequest, Bundle, Event, Outgoing, Record, SignedIn};

use crate::Tone;
use crate::sheet::{Cell, Table};
use crate::text::{brief, count, excerpt, span};

const MAX_ROWS: usize = 500;
const MAX_TEXT: usize = 4000;

#[derive(Default)]
pub(super) struct Approvals {
    asked: Vec<(u64, ApprovalRequest)>,
    /// Who answered, by the id of the approval request, if they had signed in.
    signed_in: HashMap<String, SignedIn>,
}

/// A write that a shadow run recorded and did not send, with what its reviewers have made of it.
pub struct Proposal {
    pub seq: u64,
    pub request: Outgoing,
    /// Each reviewer's name, whether they found it right, and their note.
    pub marks: Vec<(String, bool, Option<String>)>,
}

fn rest_left_out(all: usize, noun: &str) -> String {
    match all.saturating_sub(MAX_ROWS) {
        0 => String::new(),
        rest => format!("{} left out.", count(rest as u64, noun)),
    }
}

/// `all` gives them one at a time, since each holds its body. `number` is how many the summary counts.
pub(super) fn proposals(all: io::Result<impl Iterator<Item = Proposal>>, number: usize) -> Table {
    let row = |Proposal { seq, request, marks }| {
        let review = match marks.iter().map(|(_, right, _)| *right).min() {
            Some(true) => Cell::toned(Tone::Good, "not sent; marked right"),
            Some(false) => Cell::toned(Tone::Bad, "not sent; marked wrong"),
            None => Cell::toned(Tone::Caution, "not sent; not reviewed"),
        };
        let words = |(by, right, note): (String, bool, Option<String>)| {
            let note = note.map(|note| format!(" ({note})")).unwrap_or_default();
            format!("{by}: {}{note}", if right { "right" } else { "wrong" })
        };
        let text = excerpt(&crate::request::text(&request).to_string(), MAX_TEXT);
        vec![
            Cell::event(seq),
            text.into(),
            review,
            Vec::from_iter(marks.into_iter().map(words)).join("\n").into(),
        ]
    };
    let (rows, note) = match all {
        Ok(all) => (all.take(MAX_ROWS).map(row).collect(), rest_left_out(number, "more proposal")),
        Err(error) => (Vec::new(), format!("They cannot be listed: {error}.")),
    };
    Table { note, ..Table::new("Proposals", &["Event", "Request", "Outcome", "Reviews"], rows) }
}

/// As far as the bundle has it. The headers are the client's, with those that concern only its connection.
fn shown(asked: &ApprovalRequest, bundle: &Bundle) -> String {
    let kept = asked.message.clone().or(asked.intent.body.clone()).unwrap_or_default();
    let body = bundle.read(&kept);
    let (is_partial, body) =
        (body.is_err() || !kept.is_whole() || asked.intent.to_a_model, body.unwrap_or_default());
    let coding = asked.headers.iter().find(|(name, _)| name == "content-encoding");
    let request = Outgoing {
        method: asked.action.clone(),
        url: asked.target.clone(),
        headers: asked.headers.iter().map(|(name, value)| (name.clone(), value.clone().into())).collect(),
        unpacked: coding.and_then(|(_, coding)| crate::har::unpacked(&body, coding)).unwrap_or_default(),
        body,
        is_partial,
        ..Outgoing::default()
    };
    excerpt(&crate::request::text(&request).to_string(), MAX_TEXT)
}

impl Approvals {
    pub fn add(&mut self, Record { seq, event, .. }: Record) {
        match event {
            Event::ApprovalRequest { approval, .. } if self.asked.len() < MAX_ROWS => {
                self.asked.push((seq, *approval))
            }
            Event::ApprovalAnswer { id, signed_in: Some(person), .. } => {
                _ = self.signed_in.insert(id, person)
            }
            _ => {}
        }
    }

    pub fn table(self, account: &Account, bundle: &Bundle) -> Table {
        let row = |(seq, asked): (u64, ApprovalRequest)| {
            let approval = account.approval(&asked.id)?;
            let request = shown(&asked, bundle);
            let why = [vec![asked.reason], asked.risk].concat().join("\n");
            let has_succeeded =
                account.action_of(approval).is_some_and(|one| one.outcome == Outcome::Succeeded);
            let tone = match (approval.was_given(), has_succeeded) {
                (true, true) => Tone::Good,
                (true, false) => Tone::Caution,
                (false, _) if approval.answer.is_none() => Tone::Caution,
                (false, _) => Tone::Bad,
            };
            let after = approval.answer.map(|_| format!("after {}", span(approval.waited_ms as f64)));
            let signed_in =
                self.signed_in.get(&asked.id).map(|person| format!("signed in at {}", person.issuer));
            let by = Vec::from_iter(
                [&approval.by, &signed_in, &approval.note, &after].into_iter().flatten().cloned(),
            );
            let fate = Cell::toned(tone, brief(&account.fate(approval).to_string(), 200));
            Some(vec![Cell::event(seq), request.into(), why.into(), fate, by.join("\n").into()])
        };
        let columns = ["Event", "Request", "Why it waited", "Outcome", "By"];
        Table {
            note: rest_left_out(account.approvals().len(), "more request"),
            ..Table::new("Approvals", &columns, self.asked.into_iter().filter_map(row))
        }
    }
}
