//! What became of an approval request, as its run's events tell it.

use std::io;

use evidence::account::{Account, Action, Approval, ApprovalFate, Outcome};
use evidence::{ApprovalOutcome, Bundle, Records};
use serde::Serialize;

/// What became of an approval request, for the person who answered it.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Fate {
    pub answer: Option<ApprovalOutcome>,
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
        self.answer == Some(ApprovalOutcome::Rejected) || self.outcome == Some(Outcome::Succeeded)
    }
}

/// Reads one run's events as they come.
pub struct Follower {
    records: Records,
    account: Account,
    /// Whether an event could not be read. It may have been the one that let a request out.
    has_a_gap: bool,
}

impl Follower {
    /// Starts at the bundle's first event.
    pub fn of(bundle: &Bundle) -> io::Result<Self> {
        Ok(Self { records: bundle.records()?, account: Account::default(), has_a_gap: false })
    }

    /// Reads the events that have come since the last call, and gives the account of all so far.
    pub fn account(&mut self) -> &Account {
        for record in &mut self.records {
            match record {
                Ok(record) => self.account.add(&record),
                Err(error) => {
                    self.has_a_gap = true;
                    // The next line can still be read after one that is no event, but not after a failed read.
                    if !matches!(error.kind(), io::ErrorKind::InvalidData | io::ErrorKind::UnexpectedEof) {
                        break;
                    }
                }
            }
        }
        &self.account
    }

    /// What has become of the approval request. The caller must find out `is_live` before this call, so that
    /// a run which has ended has no events left to read.
    pub fn fate(&mut self, id: &str, is_live: bool) -> Option<Fate> {
        let approval = &self.account().approval(id)?.clone();
        let unsent = |outcome, words: &str| (Some(outcome), true, words.to_owned());
        let (outcome, is_final, words) = match self.account.fate(approval) {
            ApprovalFate::NotAnswered | ApprovalFate::NotSent if self.has_a_gap => {
                let words = "Some of its run's events cannot be read, so it is unknown whether it was sent.";
                (Some(Outcome::Unknown), !is_live, words.to_owned())
            }
            ApprovalFate::NotAnswered if is_live => (None, false, "It waits for an answer.".to_owned()),
            ApprovalFate::NotAnswered => {
                unsent(Outcome::NeverSent, "Not sent: its run ended before an answer.")
            }
            ApprovalFate::Sent(action) => sent(action, is_live),
            ApprovalFate::NotSent => self.why_not_sent(approval, is_live),
            ApprovalFate::NotApproved(ApprovalOutcome::Rejected) => {
                unsent(Outcome::Rejected, "Rejected, not sent.")
            }
            ApprovalFate::NotApproved(ApprovalOutcome::Unanswered) => {
                unsent(Outcome::Rejected, "Not sent: nobody answered in time.")
            }
            ApprovalFate::NotApproved(_) => unsent(
                Outcome::NeverSent,
                "Not sent: its run ended, or was dropped to shadow, before an answer.",
            ),
        };
        let by = approval.by.as_ref().map(|by| format!(" Answered by {by}.")).unwrap_or_default();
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
            (Some(ApprovalOutcome::Expired), _) => {
                (true, "its client had left, and did not try again in time".to_owned())
            }
            (Some(ApprovalOutcome::Voided), _) => {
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

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The fate of an approval request that these events follow. Each names only the fields that matter.
    fn fate_after(events: &[Value], is_live: bool) -> Fate {
        let asking =
            [json!({ "kind": "http.request", "decision": "ask" }), json!({ "kind": "approval.request" })];
        let mut text = String::new();
        for (seq, own) in asking.iter().chain(events).enumerate() {
            let mut fields = json!({
                "seq": seq, "time": "2026-01-01T00:00:00Z", "prev": "", "host": "agent", "connection": 0,
                "request": 0, "id": "a", "method": "POST", "url": "https://api.test/", "version": "",
                "headers": [], "trailers": [], "request_trailers": [], "decision": "allow", "reason": "",
                "violation": false, "outside": true, "write": true, "action": "", "target": "", "digest": "",
                "risk": [], "trace": [], "expires": "2026-01-01T00:00:00Z", "waited_ms": 0, "duration_ms": 0,
                "request_body": { "size": 0 }, "body": { "size": 0 },
            });
            fields.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
            text += &format!("{fields}\n");
        }
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("events.jsonl"), text).unwrap();
        Follower::of(&Bundle::at(folder.path().to_owned())).unwrap().fate("a", is_live).unwrap()
    }

    fn answer(word: &str) -> Value {
        json!({ "kind": "approval.answer", "answer": word })
    }

    #[test]
    fn a_fate_is_final_only_once_nothing_more_can_become_of_the_request() {
        use Outcome::{Failed, NeverSent, Rejected, Succeeded, Unknown};
        let (approved, used) = (|| answer("approved"), || json!({ "kind": "approval.use" }));
        let denied = |reason| json!({ "kind": "approval.use", "decision": "deny", "reason": reason });
        let answered = |status| json!({ "kind": "http.response", "status": status });
        let unsent = json!({ "kind": "http.response", "unsent": true, "error": "no route" });
        for (events, is_live, wanted) in [
            (vec![], true, (None, false)),
            (vec![], false, (Some(NeverSent), true)),
            (vec![answer("rejected")], true, (Some(Rejected), true)),
            (vec![answer("unanswered")], true, (Some(Rejected), true)),
            (vec![approved()], true, (None, false)),
            (vec![approved()], false, (Some(NeverSent), true)),
            (vec![denied("approval_withdrawn"), approved()], true, (Some(NeverSent), false)),
            (
                vec![denied("approval_withdrawn"), approved(), answer("expired")],
                true,
                (Some(NeverSent), true),
            ),
            (vec![approved(), denied("cap_reached")], true, (Some(NeverSent), true)),
            (vec![approved(), used()], true, (None, false)),
            (vec![approved(), used()], false, (Some(Unknown), true)),
            (vec![approved(), used(), unsent], true, (Some(NeverSent), true)),
            (vec![approved(), used(), answered(200)], true, (Some(Succeeded), true)),
            (vec![approved(), used(), answered(500)], true, (Some(Failed), true)),
        ] {
            let fate = fate_after(&events, is_live);
            assert_eq!((fate.outcome, fate.is_final), wanted, "{events:?}, live: {is_live}");
        }
    }

    #[test]
    fn a_request_is_not_called_unsent_if_an_event_cannot_be_read() {
        let damaged = json!({ "kind": "approval.use", "decision": null });
        assert_eq!(fate_after(&[answer("approved"), damaged], false).outcome, Some(Outcome::Unknown));
    }
}
