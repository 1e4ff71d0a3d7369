//! The requests that waited for a person, and what became of each.

use evidence::account::Outcome;
use evidence::{Account, ApprovalRequest, Bundle, Outgoing};

use crate::Tone;
use crate::sheet::{Cell, Table};
use crate::text::{brief, count, excerpt, span};

const MAX_ROWS: usize = 500;
const MAX_TEXT: usize = 4000;

#[derive(Default)]
pub(super) struct Approvals {
    asked: Vec<(u64, ApprovalRequest)>,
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
    pub fn add(&mut self, seq: u64, asked: ApprovalRequest) {
        if self.asked.len() < MAX_ROWS {
            self.asked.push((seq, asked));
        }
    }

    pub fn table(self, account: &Account, bundle: &Bundle) -> Table {
        let left_out = account.approvals().len().saturating_sub(self.asked.len());
        let row = |(seq, asked): (u64, ApprovalRequest)| {
            let approval = account.approval(&asked.id)?;
            let request = shown(&asked, bundle);
            let why = [vec![asked.reason], asked.risk].concat().join("\n");
            let has_succeeded =
                account.action_of(approval).is_some_and(|one| one.outcome == Outcome::Succeeded);
            let tone = match (approval.was_given(), has_succeeded) {
                (true, true) => Tone::Good,
                (true, false) => Tone::Caution,
                (false, _) => Tone::Bad,
            };
            let after = approval.answer.map(|_| format!("after {}", span(approval.waited_ms as f64)));
            let by = Vec::from_iter([&approval.by, &approval.note, &after].into_iter().flatten().cloned());
            let fate = Cell::toned(tone, brief(&account.fate(approval).to_string(), 200));
            Some(vec![seq.into(), request.into(), why.into(), fate, by.join("\n").into()])
        };
        let columns = ["Event", "Request", "Why it waited", "Answer", "By"];
        let note = (left_out > 0).then(|| format!("{} left out.", count(left_out as u64, "more request")));
        Table {
            note: note.unwrap_or_default(),
            ..Table::new("Approvals", &columns, self.asked.into_iter().filter_map(row))
        }
    }
}
