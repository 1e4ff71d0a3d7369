//! Each story in `stories.json` is a few events, with the account that `docs/account.md` gives for them.

use super::*;
use crate::Account;
use crate::summary::Tally;

#[test]
fn each_story_has_its_account() {
    let stories: Vec<Value> = serde_json::from_str(include_str!("stories.json")).unwrap();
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
            "endings": Vec::from_iter(account.actions().iter().map(|one| one.ending())),
            "named": Vec::from_iter(account.actions().iter().map(|one| format!("{} at {}", one.words(), one.name()))),
            "approved_and_not_sent": account.approved_and_not_sent(),
            "doubled": account.doubled_writes().count(),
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
