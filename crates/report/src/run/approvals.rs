//! The requests that waited for a person, and what became of each.

use evidence::account::Outcome;
use evidence::{Account, Bundle, Outgoing, Packet};

use crate::Tone;
use crate::sheet::{Cell, Table};
use crate::text::{brief, count, excerpt, span};

const MAX_ROWS: usize = 500;
const MAX_TEXT: usize = 4000;

#[derive(Default)]
pub(super) struct Approvals {
    asked: Vec<(u64, Packet)>,
}

/// As far as the bundle has it. The headers are the client's, with those that concern only its connection.
fn shown(packet: &Packet, bundle: &Bundle) -> String {
    let kept = packet.message.clone().or(packet.intent.body.clone()).unwrap_or_default();
    let body = bundle.read(&kept);
    let (is_partial, body) =
        (body.is_err() || !kept.is_whole() || packet.intent.to_a_model, body.unwrap_or_default());
    let coding = packet.headers.iter().find(|(name, _)| name == "content-encoding");
    let request = Outgoing {
        method: packet.action.clone(),
        url: packet.target.clone(),
        headers: packet.headers.iter().map(|(name, value)| (name.clone(), value.clone().into())).collect(),
        unpacked: coding.and_then(|(_, coding)| crate::har::unpacked(&body, coding)).unwrap_or_default(),
        body,
        is_partial,
        ..Outgoing::default()
    };
    excerpt(&crate::request::text(&request).to_string(), MAX_TEXT)
}

impl Approvals {
    pub fn add(&mut self, seq: u64, packet: Packet) {
        if self.asked.len() < MAX_ROWS {
            self.asked.push((seq, packet));
        }
    }

    pub fn table(self, account: &Account, bundle: &Bundle) -> Table {
        let left_out = account.approvals().len().saturating_sub(self.asked.len());
        let row = |(seq, packet): (u64, Packet)| {
            let approval = account.approval(&packet.id)?;
            let request = shown(&packet, bundle);
            let why = [vec![packet.reason], packet.risk].concat().join("\n");
            let has_succeeded =
                account.action_of(approval).is_some_and(|one| one.outcome == Outcome::Succeeded);
            let tone = match (approval.was_given(), has_succeeded) {
                (true, true) => Tone::Good,
                (true, false) => Tone::Caution,
                (false, _) => Tone::Bad,
            };
            let after = approval.answer.map(|_| format!("after {}", span(approval.waited_ms as f64)));
            let by = Vec::from_iter([&approval.by, &approval.note, &after].into_iter().flatten().cloned());
            let fate = Cell::toned(tone, brief(&account.fate(approval), 200));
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
