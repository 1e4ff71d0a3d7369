//! Each story in `summaries.json` is a few events, with what `docs/evidence.md` and `docs/commands.md` say
//! that their summary holds.

use super::*;
use crate::summary::Tally;

fn summary_of<'a>(events: impl IntoIterator<Item = &'a Value>) -> Summary {
    let mut tally = Tally::default();
    for (seq, fields) in events.into_iter().enumerate() {
        tally.add(&record(seq, fields));
    }
    tally.summary()
}

#[test]
fn each_story_has_its_summary() {
    let stories: Vec<Value> = serde_json::from_str(include_str!("summaries.json")).unwrap();
    for story in stories {
        let summary = summary_of(story["events"].as_array().unwrap());
        let mut told: Value = serde_json::from_str(&summary.to_json()).unwrap();
        told["exit"] = summary.exit_status().into();
        told["fault"] = summary.fault().map(|fault| format!("{fault:?}")).into();
        told["doubt"] = summary.doubt().into();
        told["refusal"] = summary.failed_after_a_refusal().into();
        for (pointer, wanted) in story["summary"].as_object().unwrap() {
            assert_eq!(told.pointer(pointer), Some(wanted), "{pointer} of {}", story["story"]);
        }
    }
}

#[test]
fn a_thousand_violations_are_listed_and_all_are_counted() {
    let denied = |number| json!({ "kind": "dns.query", "name": format!("{number}.test"), "decision": "deny", "violation": true });
    let summary = summary_of(&Vec::from_iter((0..1001).map(denied)));
    assert_eq!((summary.violations.len(), summary.metrics.violations), (1000, 1001));
}
