//! `approve` and `reject`: answer one approval request.

use std::time::Duration;

use clap::Args;
use control::{Fate, Home, Reception, TrackedApproval};
use evidence::{Answer, Status};
use serde_json::json;

use crate::failure::{Done, Failure};
use crate::flags::Person;
use crate::print::{self, safe};

/// How long an approver is kept waiting for the server's response.
const RESULT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Args)]
pub struct Arguments {
    /// The approval request's id, from `proofrange approvals`
    id: String,
    #[command(flatten)]
    person: Person,
}

pub fn run(home: &Home, Arguments { id, person }: &Arguments, approves: bool, json: bool) -> Done {
    let (_, reception, fate) = deliver(home, id, approves, person)?;
    let later = if fate.is_final {
        String::new()
    } else {
        format!("\nTo look again: proofrange approvals {}", safe(id))
    };
    let words = describe(id, reception, &fate) + &later;
    let Reception::Taken { client_waits } = reception else { return Err(Failure::new(words)) };
    if json {
        let Fate { answer, by, outcome, .. } = fate;
        print::out_value(
            &json!({ "id": id, "answer": answer, "by": by, "client_waits": client_waits, "outcome": outcome }),
        );
    }
    print::say(&words);
    Ok(Status::Yes)
}

/// Hands the answer to the run, and says how the run took it and what has become of the request.
pub(super) fn deliver(
    home: &Home,
    id: &str,
    approves: bool,
    person: &Person,
) -> Result<(TrackedApproval, Reception, Fate), Failure> {
    let mut asked = TrackedApproval::find(home, id).ok_or_else(|| not_pending(home, id))?;
    let reception = asked.answer(Answer::new(id, approves, person.name(), person.note.clone()));
    let is_to_be_sent = matches!(reception, Ok(Reception::Taken { client_waits: true }));
    let fate = asked.fate_within(if is_to_be_sent { RESULT_TIMEOUT } else { Duration::ZERO });
    let fate = fate.ok_or_else(|| not_pending(home, id))?;
    let broke_off = |error| Failure::new(format!("its run broke off the talk ({error}). {}", fate.words));
    Ok((asked, reception.map_err(broke_off)?, fate))
}

/// What `deliver` found, in words.
pub(super) fn describe(id: &str, reception: Reception, fate: &Fate) -> String {
    let sentences = Vec::from_iter(reception.remark().into_iter().chain([fate.words.as_str()]));
    safe(&format!("{id}: {}", sentences.join(" ")))
}

/// Says why the approval request `id` cannot be answered.
pub(super) fn not_pending(home: &Home, id: &str) -> Failure {
    Failure::new(match TrackedApproval::find(home, id).and_then(|mut asked| asked.fate()) {
        Some(Fate { answer: None, is_final: false, .. }) => {
            format!("the approval request `{id}` has no answer yet, and its run is suspended or ending")
        }
        Some(fate) => format!("no approval request `{id}` is pending. {}", fate.words),
        None => format!("no approval request `{id}` is pending, or was in one of the latest runs"),
    })
}
