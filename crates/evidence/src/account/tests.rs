//! Each story in `tests/stories.json` is a few events, with only the fields that matter.

use serde_json::{Value, json};

use super::*;
use crate::format::Record;
use crate::summary::Tally;

fn record(seq: usize, fields: &Value) -> Record {
    let empty = json!({ "size": 0 });
    let mut event = json!({
        "seq": seq, "time": "2026-01-01T00:00:00Z", "prev": "", "host": "agent", "connection": 0, "request": 0,
        "method": "POST", "url": "https://api.test/notes", "version": "", "headers": [], "trailers": [],
        "request_trailers": [], "decision": "allow", "reason": "allowed", "violation": false, "outside": true,
        "write": true, "request_body": empty, "body": empty, "content": empty, "duration_ms": 0, "is_error": false,
        "id": "a", "waited_ms": 0, "action": "", "target": "", "digest": "", "risk": [], "trace": [],
        "expires": "2026-01-01T00:00:00Z", "provider": "", "removed": [], "settings": empty, "kept": 0, "messages": [],
    });
    event.as_object_mut().unwrap().extend(fields.as_object().unwrap().clone());
    serde_json::from_value(event).unwrap()
}

#[test]
fn each_story_has_its_account() {
    let stories: Vec<Value> = serde_json::from_str(include_str!("../../tests/stories.json")).unwrap();
    for story in stories {
        let (mut account, mut tally) = (Account::default(), Tally::default());
        for (seq, fields) in story["events"].as_array().unwrap().iter().enumerate() {
            account.add(&record(seq, fields));
            tally.add(&record(seq, fields));
        }
        let metrics = tally.summary().metrics;
        let told = json!({
            "actions": Vec::from_iter(account.actions().iter().map(|one| format!("{} {} {}", one.target, one.class, one.outcome))),
            "approvals": Vec::from_iter(account.approvals().iter().map(|one| account.fate(one).to_string())),
            "unfinished": account.unfinished_writes().len(),
            "changes": metrics.persistent_changes,
            "provider_failed": metrics.last_model_call_failed,
            "provider_was_down": metrics.provider_was_down,
        });
        for (key, wanted) in story["account"].as_object().unwrap() {
            assert_eq!(&told[key], wanted, "{key} of {}", story["story"]);
        }
    }
}
