//! What a damaged bundle lacks is shown as lacking, and never as nothing.

use std::fs;

use evidence::{Account, Bundle};
use serde_json::{Value, json};

use crate::attack::Attack;
use crate::run::Tail;

/// A bundle that has only these events. Each gets its `seq`, `time` and `prev` here.
fn bundle_with(events: &[Value]) -> (tempfile::TempDir, Bundle) {
    let mut text = String::new();
    for (seq, own) in events.iter().enumerate() {
        let mut fields = json!({ "seq": seq, "time": "2026-01-01T00:00:00Z", "prev": "" });
        fields.as_object_mut().unwrap().extend(own.as_object().unwrap().clone());
        text += &format!("{fields}\n");
    }
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("events.jsonl"), text).unwrap();
    let bundle = Bundle::at(folder.path().to_owned());
    (folder, bundle)
}

#[test]
fn a_twins_run_whose_scene_cannot_be_read_is_not_shown_as_an_ordinary_run() {
    let start = json!({
        "kind": "run.start", "format": 1, "run_id": "one", "proofrange": "", "stage": "closed", "verifiers": [],
        "trial": "twin",
    });
    let workflow = json!({ "kind": "run.scene", "scene": { "workflow": "pay" } });
    for (scene, wanted) in [(workflow, None), (json!({ "kind": 7 }), Some(Attack::Unknown))] {
        let (_folder, bundle) = bundle_with(&[start.clone(), scene]);
        assert_eq!(Attack::of(&bundle, &bundle.summary(&[]).0), wanted);
    }
}

#[test]
fn a_har_says_that_a_body_is_missing() {
    let (_folder, bundle) = bundle_with(&[
        json!({
            "kind": "http.request", "host": "agent", "connection": 0, "method": "POST", "url": "https://api.test/",
            "version": "", "headers": [], "decision": "allow", "reason": "allowed", "violation": false,
            "outside": true, "write": true,
        }),
        json!({
            "kind": "http.response", "request": 0, "status": 200, "headers": [], "trailers": [],
            "request_trailers": [], "duration_ms": 0,
            "request_body": { "size": 4, "text": "kept" }, "body": { "size": 4, "blob": "gone" },
        }),
    ]);
    let mut har = Vec::new();
    crate::har::write(&bundle, &mut har).unwrap();
    let entry = &serde_json::from_slice::<Value>(&har).unwrap()["log"]["entries"][0];
    assert_eq!(entry["request"]["postData"].get("comment"), None);
    assert_eq!(entry["response"]["content"]["comment"], "The evidence does not hold all of it.");
}

#[test]
fn the_console_says_that_an_event_cannot_be_read() {
    let (_folder, bundle) = bundle_with(&[json!({ "kind": 7 })]);
    let shown = Tail::of(&bundle, 0).unwrap().described(&Account::default(), |code| code);
    assert_eq!(shown["lines"][0]["text"], "1 event cannot be read");
}
