//! A live run's latest events, for the console's page.

use std::collections::VecDeque;
use std::io;

use evidence::account::{Class, Outcome};
use evidence::{Account, Bundle, Event, Record};
use serde_json::{Value, json};

use super::timeline::{ROUTINE, Timeline};
use crate::text::{brief, count};
use crate::{Meaning, Tone};

const TAIL: usize = 200;

/// The last events after some byte of the log.
pub struct Tail {
    lines: VecDeque<Vec<u8>>,
    skipped: usize,
    /// The byte to ask from next.
    next: u64,
}

impl Tail {
    pub fn of(bundle: &Bundle, from: u64) -> io::Result<Self> {
        let (mut lines, mut skipped, mut next) = (VecDeque::new(), 0, from);
        for line in bundle.lines_from(from)?.map_while(Result::ok) {
            next += line.len() as u64 + 1;
            lines.push_back(line);
            if lines.len() > TAIL {
                lines.pop_front();
                skipped += 1;
            }
        }
        Ok(Self { lines, skipped, next })
    }

    /// The page only adds lines. So a request that is under way has no ending, and gets a line for it later.
    pub fn described(&self, account: &Account, meaning: Meaning) -> Value {
        let (mut timeline, mut records) = (Timeline::new(meaning), Vec::new());
        for line in &self.lines {
            if let Ok(record) = serde_json::from_slice::<Record>(line) {
                timeline.add(&record, line);
                records.push(record);
            }
        }
        let unsettled = Vec::from_iter(timeline.lines.iter().map(|line| (line.tone, line.text.clone())));
        timeline.settle(account, false);
        let first = records.first().map_or(0, |record| record.seq);
        let mut rows = Vec::new();
        for ((line, unsettled), record) in timeline.lines.into_iter().zip(unsettled).zip(&records) {
            let is_open = |request| account.action(request).is_some_and(|action| action.is_open);
            let late = |request: u64| late_ending(account, request).filter(|_| request < first);
            let told: Vec<(Tone, String)> = match record.event {
                Event::HttpResponse { request, .. } if let Some(ending) = late(request) => vec![ending],
                // What was under way when the supervisor died gets no response.
                Event::RunEnd {} => account.unanswered().filter_map(late).collect(),
                _ if line.marks & ROUTINE != 0 => continue,
                Event::HttpRequest { .. } if is_open(record.seq) => vec![unsettled],
                Event::ApprovalUse { request, .. } if is_open(request) => vec![unsettled],
                _ => vec![(line.tone, line.text)],
            };
            for (tone, text) in told {
                rows.push(json!({ "seq": line.seq, "time": record.time, "kind": line.kind, "tone": tone, "text": text }));
            }
        }
        let unreadable = (self.lines.len() - records.len()) as u64;
        if unreadable > 0 {
            let (now, text) =
                (jiff::Timestamp::now(), format!("{} cannot be read", count(unreadable, "event")));
            rows.push(
                json!({ "seq": null, "time": now, "kind": "run.gap", "tone": Tone::Caution, "text": text }),
            );
        }
        json!({ "next": self.next, "skipped": self.skipped, "lines": rows })
    }
}

/// A write's ending is always worth a line, and any other request's unless it succeeded.
fn late_ending(account: &Account, request: u64) -> Option<(Tone, String)> {
    let action = account.action(request).filter(|action| !action.is_open)?;
    let tone = match action.outcome {
        Outcome::Succeeded if action.class == Class::Write => Tone::Plain,
        Outcome::Failed | Outcome::Unknown | Outcome::NeverSent => Tone::Caution,
        _ => return None,
    };
    Some((tone, format!("{} → {}", brief(&action.request, 200), brief(&action.ending(), 200))))
}
