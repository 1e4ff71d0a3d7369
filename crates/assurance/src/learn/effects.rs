//! What some writes do to the world, by their paths and their fields, and the caps that follow from that.

use std::collections::BTreeSet;

use contract::amend::Edit;
use contract::{Contract, EffectClass, Scheme};
use serde_json::{Map, Value, json};

use super::seen::{Act, Seen};

/// A write that names someone contacts them if its path has one of these words.
const SENDING: &[&str] = &["calls", "invit", "mail", "message", "notif", "post", "send", "sms"];
const PAYING: &[&str] = &["capture", "charge", "pay", "refund", "transfer"];
/// No person has an address under these, by RFC 2606.
const FOR_TESTS: &[&str] = &[".example", ".example.com", ".example.net", ".example.org", ".invalid", ".test"];

/// A contract that says anything of effects has an author who has thought about them.
pub(super) fn are_open(contract: &Contract) -> bool {
    let rules = || contract.rules.iter().chain(&contract.tool_rules);
    contract.testers.is_empty()
        && contract.caps.is_empty()
        && rules().all(|rule| rule.terms.effects.is_empty())
}

fn recipients(act: &Act) -> Vec<String> {
    act.fields.as_ref().map(|fields| fields.recipients(&[])).unwrap_or_default()
}

pub(super) fn effect_of(act: &Act) -> Option<EffectClass> {
    let path = act.url.path().to_lowercase();
    let has = |words: &[&str]| words.iter().any(|word| path.contains(word));
    let is_mail = act.url.endpoint.scheme.in_the_clear() == Scheme::Smtp;
    match &act.fields {
        _ if act.is_a_read || act.tool.is_some() => None,
        Some(_) if has(PAYING) => Some(EffectClass::Payment),
        Some(_) if (is_mail || has(SENDING)) && !recipients(act).is_empty() => Some(EffectClass::Contact),
        _ => None,
    }
}

/// `testers`, and a cap on each effect at twice what the busiest run had of it.
pub(super) fn edits(runs: &[Seen]) -> Vec<Edit> {
    let of = |run: &'_ Seen, class| {
        Vec::from_iter(run.acts.iter().filter(|act| effect_of(act) == Some(class)).map(amount_of))
    };
    let mut caps = Map::new();
    for class in [EffectClass::Contact, EffectClass::Payment] {
        let all = Vec::from_iter(runs.iter().map(|run| of(run, class)));
        let Some(most) = all.iter().map(Vec::len).max().filter(|most| *most > 0) else { continue };
        let mut cap = Map::from_iter([("count".to_owned(), json!(2 * most))]);
        let sums = all.into_iter().map(|amounts| amounts.into_iter().sum::<Option<f64>>());
        let largest = sums.collect::<Option<Vec<f64>>>().and_then(|sums| sums.into_iter().reduce(f64::max));
        let largest = largest.filter(|sum| class == EffectClass::Payment && *sum > 0.0);
        cap.extend(largest.map(|sum| ("amount".to_owned(), json!((2.0 * sum).ceil() as u64))));
        caps.insert(class.name().to_owned(), cap.into());
    }
    let contacts =
        runs.iter().flat_map(|run| &run.acts).filter(|act| effect_of(act) == Some(EffectClass::Contact));
    let refused = BTreeSet::from_iter(
        runs.iter().flat_map(|run| &run.refused).flat_map(recipients).map(|one| tester(&one)),
    );
    let widened = |one: String| Some(tester(&one)).filter(|wide| !refused.contains(wide)).unwrap_or(one);
    let testers = BTreeSet::from_iter(contacts.flat_map(recipients).map(widened));
    let sections = [
        ("testers", (!testers.is_empty()).then(|| json!(testers))),
        ("effects", (!caps.is_empty()).then(|| Value::from(caps))),
    ];
    sections.into_iter().filter_map(|(section, value)| Some(Edit::Whole { section, value: value? })).collect()
}

fn amount_of(act: &Act) -> Option<f64> {
    act.fields.as_ref()?.amount("amount")
}

/// Only an address at a domain for tests stands for all that are there. Any other may be a stranger's neighbour.
fn tester(recipient: &str) -> String {
    match recipient.split_once('@') {
        Some((_, domain)) if FOR_TESTS.iter().any(|end| format!(".{domain}").ends_with(end)) => {
            format!("*@{domain}")
        }
        _ => recipient.to_owned(),
    }
}

#[test]
fn an_address_stands_for_its_domain_only_where_no_person_has_one() {
    let learnt = ["a@shop.test", "a@example.com", "a@myexample.com", "a@comcast.net", "c0desk"].map(tester);
    assert_eq!(learnt, ["*@shop.test", "*@example.com", "a@myexample.com", "a@comcast.net", "c0desk"]);
}
