//! What became of an approval request, as its run's events tell it.

use std::io;

use evidence::account::{Account, Action, Approval, ApprovalFate, Outcome};
use evidence::{Answer, Bundle, Lines, Record};
use serde::Serialize;

/// What became of an approval request, for the person who answered it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Fate {
    pub answer: Option<Answer>,
    pub by: Option<String>,
    /// `None` while the request waits or is under way.
    pub outcome: Option<Outcome>,
    /// Whether nothing more can become of it.
    pub is_final: bool,
    /// The same in whole sentences, which may quote a server.
    pub words: String,
}

impl Fate {
    /// Whether it went as the person who answered would expect.
    pub fn is_as_answered(&self) -> bool {
        self.answer == Some(Answer::Rejected) || self.outcome == Some(Outcome::Succeeded)
    }
}

/// Reads one run's events as they come.
pub struct Follower {
    lines: Lines,
    account: Account,
}

impl Follower {
    /// Starts at the bundle's first event.
    pub fn of(bundle: &Bundle) -> io::Result<Self> {
        Ok(Self { lines: bundle.lines()?, account: Account::default() })
    }

    /// Reads the events that have come since the last call, and gives the account of all so far.
    pub fn account(&mut self) -> &Account {
        while let Some(Ok(line)) = self.lines.next() {
            let Ok(record) = serde_json::from_slice::<Record>(&line) else { continue };
            self.account.add(&record);
        }
        &self.account
    }

    /// What has become of the approval request. The caller must find out `is_live` before this call, so that
    /// a run which has ended has no events left to read.
    pub fn fate(&mut self, id: &str, is_live: bool) -> Option<Fate> {
        let approval = &self.account().approval(id)?.clone();
        let unsent = |outcome, words: &str| (Some(outcome), true, words.to_owned());
        let (outcome, is_final, words) = match self.account.fate(approval) {
            ApprovalFate::NotAnswered if is_live => (None, false, "It waits for an answer.".to_owned()),
            ApprovalFate::NotAnswered => {
                unsent(Outcome::NeverSent, "Not sent: its run ended before an answer.")
            }
            ApprovalFate::Sent(action) => sent(action, is_live),
            ApprovalFate::NotSent => self.why_not_sent(approval, is_live),
            ApprovalFate::NotApproved(Answer::Rejected) => unsent(Outcome::Rejected, "Rejected, not sent."),
            ApprovalFate::NotApproved(Answer::Unanswered) => {
                unsent(Outcome::Rejected, "Not sent: nobody answered in time.")
            }
            ApprovalFate::NotApproved(_) => unsent(
                Outcome::NeverSent,
                "Not sent: its run ended, or was dropped to shadow, before an answer.",
            ),
        };
        let by = approval.by.as_ref().map(|by| format!(" The answer was {by}'s.")).unwrap_or_default();
        Some(Fate { answer: approval.answer, by: approval.by.clone(), outcome, is_final, words: words + &by })
    }

    fn why_not_sent(&self, approval: &Approval, is_live: bool) -> (Option<Outcome>, bool, String) {
        if let Some(action) = approval.used_by.and_then(|seq| self.account.action(seq)) {
            return (Some(action.outcome), true, format!("Approved, not sent: {}.", cause(action)));
        }
        let mut own = self.account.actions();
        own.retain(|action| action.approval.as_ref() == Some(&approval.id));
        let stopped =
            own.iter().rfind(|action| matches!(action.outcome, Outcome::Blocked | Outcome::Proposed));
        let (is_final, why) = match (approval.lapse, stopped) {
            (Some(Answer::Expired), _) => {
                (true, "its client had left, and did not try again in time".to_owned())
            }
            (Some(Answer::Voided), _) => {
                (true, "its client had left, and came back with another request".to_owned())
            }
            (None, Some(action)) => (true, format!("it was then {}", action.ending())),
            (Some(_), _) => (true, "its run ended first, or was dropped to shadow".to_owned()),
            (None, None) if !is_live => (true, "its run ended first".to_owned()),
            (None, None) if own.iter().any(|action| action.is_open) => {
                return (None, false, "Approved, and about to be sent.".to_owned());
            }
            (None, None) => (
                false,
                "its client has left. It is sent only if that tries exactly the same again".to_owned(),
            ),
        };
        (Some(Outcome::NeverSent), is_final, format!("Approved, not sent: {why}."))
    }
}

fn cause(action: &Action) -> &str {
    action.detail.as_deref().unwrap_or("no cause is on record")
}

fn sent(action: &Action, is_live: bool) -> (Option<Outcome>, bool, String) {
    let words = match action.outcome {
        Outcome::Unknown if action.is_open && is_live => {
            return (None, false, "Approved, and on its way. It has no result yet.".to_owned());
        }
        Outcome::Unknown => {
            format!("Approved, and it may have been sent. Its result is unknown: {}.", cause(action))
        }
        _ => format!("Approved and sent. It {}.", action.ending()),
    };
    (Some(action.outcome), true, words)
}
