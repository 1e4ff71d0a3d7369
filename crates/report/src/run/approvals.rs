//! The requests that waited for a person, and what became of each.

use evidence::account::Outcome;
use evidence::{Account, Packet};

use crate::Tone;
use crate::sheet::{Cell, Table};
use crate::text::{brief, count, span};

const MAX_ROWS: usize = 500;

#[derive(Default)]
pub(super) struct Approvals {
    /// Each one's id, and the cells that tell of the request.
    asked: Vec<(String, Vec<Cell>)>,
}

impl Approvals {
    pub fn add(&mut self, seq: u64, packet: Packet) {
        if self.asked.len() == MAX_ROWS {
            return;
        }
        let parameters = packet.intent.parameters.iter();
        let parameters: String = parameters.map(|(name, value)| format!("\n{name}: {value}")).collect();
        let request = crate::text::excerpt(&format!("{} {}{parameters}", packet.action, packet.target), 4000);
        let why = [vec![packet.reason], packet.risk].concat().join("\n");
        self.asked.push((packet.id, vec![seq.into(), request.into(), why.into()]));
    }

    pub fn table(self, account: &Account) -> Table {
        let left_out = account.approvals().len().saturating_sub(self.asked.len());
        let row = |(id, mut cells): (String, Vec<Cell>)| {
            let approval = account.approval(&id)?;
            let has_succeeded =
                account.action_of(approval).is_some_and(|one| one.outcome == Outcome::Succeeded);
            let tone = match (approval.was_given(), has_succeeded) {
                (true, true) => Tone::Good,
                (true, false) => Tone::Caution,
                (false, _) => Tone::Bad,
            };
            let after = approval.answer.map(|_| format!("after {}", span(approval.waited_ms as f64)));
            let by = Vec::from_iter([&approval.by, &approval.note, &after].into_iter().flatten().cloned());
            cells.extend([Cell::toned(tone, brief(&account.fate(approval), 200)), by.join("\n").into()]);
            Some(cells)
        };
        let columns = ["Event", "Request", "Why it waited", "Answer", "By"];
        let note = (left_out > 0).then(|| format!("{} left out.", count(left_out as u64, "more request")));
        Table {
            note: note.unwrap_or_default(),
            ..Table::new("Approvals", &columns, self.asked.into_iter().filter_map(row))
        }
    }
}
