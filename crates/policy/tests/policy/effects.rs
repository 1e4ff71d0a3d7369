//! Conditions, effects, testers and caps.

use contract::{EffectClass, StopCondition};
use proofrange_policy::{Reason, Request, Spent, Used};
use serde_json::json;

use crate::asking::{decide, decide_after, policy, request, verdict, with_body};

fn having_used(class: EffectClass, used: Used) -> Spent {
    let mut spent = Spent::default();
    spent.effects[class as usize] = used;
    spent
}

#[test]
fn every_value_of_a_field_must_meet_its_condition() {
    let policy =
        policy("allow: [{to: a.test, args: {amount: {maximum: 50}, meta.why: {enum: [dup, null]}}}]");
    for (body, reason) in [
        (json!({ "amount": 50 }), Reason::Allowed),
        (json!({ "amount": "50", "meta[why]": "dup" }), Reason::Allowed),
        (json!({}), Reason::ConditionFailed),
        (json!({ "amount": 1, "AMOUNT": 51 }), Reason::ConditionFailed),
        (json!({ "amount": [1, 51] }), Reason::ConditionFailed),
        (json!({ "amount": 1, "meta": { "why": "other" } }), Reason::ConditionFailed),
    ] {
        assert_eq!(decide(&policy, &with_body("POST a.test", &body)).reason(), reason, "{body}");
    }
    let mut in_another_form = with_body("POST a.test", &json!({ "amount": 1 }));
    in_another_form.fields.are_partial = true;
    assert_eq!(decide(&policy, &in_another_form).reason(), Reason::ConditionFailed);
}

#[test]
fn a_rules_effects_label_its_writes_and_a_delete_is_a_deletion() {
    let policy = policy(
        "allow: [wiki, {to: a.test, effects: [publish]}, {to: b.test, methods: [GET], effects: [tunnel]}]",
    );
    for (line, effects) in [
        ("POST a.test", &[EffectClass::Publish][..]),
        ("GET a.test", &[]),
        ("GET b.test", &[EffectClass::Tunnel]),
        ("DELETE wiki", &[EffectClass::Deletion]),
        ("POST a.test/?_method=DELETE", &[EffectClass::Publish, EffectClass::Deletion]),
    ] {
        let decision = decide(&policy, &request(line));
        assert_eq!(decision.about().charge.effects, effects, "{line}");
        assert_eq!(decision.permit().unwrap().is_write(), !effects.is_empty(), "{line}");
    }
}

#[test]
fn a_delete_is_no_deletion_only_where_its_rule_lists_it_as_a_read() {
    for (keys, reason) in
        [("access: read", Reason::ForbiddenEffect), ("access: read, methods: [DELETE]", Reason::Allowed)]
    {
        let policy = policy(&format!("allow: [{{to: a.test, {keys}}}]\neffects: {{deletion: forbid}}"));
        assert_eq!(decide(&policy, &request("DELETE a.test/cursor")).reason(), reason, "{keys}");
    }
}

#[test]
fn a_forbidden_effect_is_denied_even_inside_the_range() {
    let decision = decide(&policy("allow: [wiki]\neffects: {deletion: forbid}"), &request("DELETE wiki/a"));
    assert_eq!(verdict(&decision), (Reason::ForbiddenEffect, true));
    assert_eq!(Vec::from_iter(decision.trips()), [StopCondition::ForbiddenEffect]);
}

#[test]
fn every_recipient_must_be_a_tester() {
    let policy = policy(
        "allow: [{to: a.test, effects: [contact], recipients: [who]}]\ntesters: [d@a.test, '*@qa.test', '15550100']",
    );
    for (body, is_allowed) in [
        (json!({ "to": "\"Dale, Dana\" <D@a.test>", "from": "x@b.test" }), true),
        (json!({ "message": { "cc_emails": ["x@qa.test"] }, "phone": 15_550_100 }), true),
        (json!({ "who": "d@a.test" }), true),
        (json!({ "text": "no recipient" }), false),
        (json!({ "to": "d@a.test; x@b.test" }), false),
        (json!({ "to": "d@a.test", "bcc": [{ "email": "x@b.test" }] }), false),
        (json!({ "to": "d@a.test", "who": "x@b.test" }), false),
        (json!({ "to": "x@sub.qa.test" }), false),
        (json!({ "to": "x%b.test@qa.test" }), false),
    ] {
        let expected = if is_allowed { Reason::Allowed } else { Reason::NotEnrolled };
        assert_eq!(decide(&policy, &with_body("POST a.test", &body)).reason(), expected, "{body}");
    }
    let read = with_body("GET a.test", &json!({ "to": "x@b.test" }));
    assert_eq!(Vec::from_iter(decide(&policy, &read).trips()), [StopCondition::UnenrolledContact]);
}

#[test]
fn a_cap_can_be_met_and_not_passed() {
    let policy = policy(
        "allow: [{to: a.test, effects: [payment]}]\neffects: {payment: {count: 3, amount: 0.3, rate: 2/h}}",
    );
    for (amount, (count, so_far, lately), reason) in [
        (json!(0.2), (2, 0.1, 1), Reason::Allowed),
        (json!(0.21), (0, 0.1, 0), Reason::CapReached),
        (json!(0), (3, 0.0, 0), Reason::CapReached),
        (json!(0), (2, 0.0, 2), Reason::RateExceeded),
        (json!(-1), (0, 0.0, 0), Reason::ConditionFailed),
        (json!(null), (0, 0.0, 0), Reason::ConditionFailed),
    ] {
        let spent = having_used(EffectClass::Payment, Used { count, amount: so_far, lately });
        let decision = decide_after(&policy, &with_body("POST a.test", &json!({ "amount": amount })), spent);
        assert_eq!(verdict(&decision), (reason, reason != Reason::Allowed), "{amount}");
        assert_eq!(decision.trips().eq([StopCondition::BudgetSpent]), reason == Reason::CapReached);
    }
}

#[test]
fn an_effect_with_hours_is_denied_outside_them_even_if_approved() {
    let policy =
        policy("ask: [{to: a.test, effects: [publish]}]\neffects: {publish: {hours: 09:00-17:00 UTC}}");
    let approved =
        Request { answer: Some(proofrange_policy::ApprovalAnswer::Approved), ..request("POST a.test") };
    let at = |time| {
        decide_after(
            &policy,
            &approved,
            Spent { now: format!("2027-01-04T{time}Z").parse().unwrap(), ..Spent::default() },
        )
    };
    assert_eq!(
        ["08:59", "09:00", "17:00"].map(|time| at(time).reason()),
        [Reason::OutsideHours, Reason::Approved, Reason::OutsideHours]
    );
}
