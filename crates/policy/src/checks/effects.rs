//! What a request does to the world, and whether the contract's `effects` and `testers` let it.

use contract::{Cap, EffectClass, Rule, Scheme};

use crate::action::{Request, Retry, Spent, Used};
use crate::outcome::{Charge, Checked, Decision, Reason};
use crate::policy::Policy;
use crate::rules::grounds::Grounds;

/// Sums of fractions are inexact, so an amount may pass its cap by this share and still only meet it.
const ROUNDING: f64 = 1e-13;

/// Works out the request's effects. A rule's `effects` label its writes. They label a read too if the rule
/// allows nothing but reads, or if the read names someone to contact.
pub(crate) fn charge(grounds: &Grounds<'_>, request: &Request, methods: &[String], is_write: bool) -> Charge {
    let recipients = || request.fields.recipients(&grounds.recipients);
    let contacts =
        |rule: &Rule| rule.terms.effects.contains(&EffectClass::Contact) && !recipients().is_empty();
    let labelled: Vec<&&Rule> =
        grounds.labels.iter().filter(|rule| is_write || rule.lists_only_reads() || contacts(rule)).collect();
    let deletes = is_write && methods.iter().any(|method| method == "DELETE");
    let labels = labelled.iter().flat_map(|rule| rule.terms.effects.iter().copied());
    let mut effects: Vec<EffectClass> = labels.chain(deletes.then_some(EffectClass::Deletion)).collect();
    let is_mail = request.url.endpoint.scheme.in_the_clear() == Scheme::Smtp;
    let only_implies_contact = is_mail && !effects.contains(&EffectClass::Contact);
    effects.extend(only_implies_contact.then_some(EffectClass::Contact));
    effects.sort();
    effects.dedup();
    Charge {
        amount: (!effects.is_empty()).then(|| amount(&grounds.amounts, request)).flatten(),
        recipients: if effects.contains(&EffectClass::Contact) { recipients() } else { Vec::new() },
        effects,
        only_implies_contact,
    }
}

/// Where rules name different fields, each must be there, and the largest counts.
fn amount(fields: &[&String], request: &Request) -> Option<f64> {
    if fields.is_empty() {
        return request.fields.amount("amount");
    }
    fields.iter().try_fold(0.0, |largest, field| Some(request.fields.amount(field)?.max(largest)))
}

/// Denies a request whose effects are forbidden, reach a stranger, come at the wrong hour or pass a cap.
pub(crate) fn are_allowed(policy: &Policy, charge: &Charge, retry: Option<Retry>, spent: Spent) -> Checked {
    let caps = || charge.effects.iter().filter_map(|class| Some((*class, policy.caps.get(class)?)));
    if let Some((class, _)) = caps().find(|(_, cap)| cap.forbidden) {
        let detail = format!("`{}` is forbidden", class.name());
        return Err(Decision::violation(Reason::ForbiddenEffect).with_detail(detail).into());
    }
    if let Some(detail) = why_not_enrolled(charge, &policy.testers) {
        return Err(Decision::violation(Reason::NotEnrolled).with_detail(detail).into());
    }
    let held_back =
        |reason, detail| Err(Decision::held_back(reason, retry.is_some()).with_detail(detail).into());
    for (class, cap) in caps() {
        if let Some(hours) = cap.hours.as_ref().filter(|hours| !hours.contain(spent.now)) {
            return held_back(Reason::OutsideHours, format!("`{}` is for {}", class.name(), hours.text));
        }
    }
    if retry == Some(Retry::CountsOnce) {
        return Ok(());
    }
    match caps().find_map(|(class, cap)| past_cap(class.name(), cap, spent.of(class), charge)) {
        Some((reason, detail)) => held_back(reason, detail),
        None => Ok(()),
    }
}

fn why_not_enrolled(charge: &Charge, testers: &[String]) -> Option<String> {
    if charge.only_implies_contact && testers.is_empty() {
        return None;
    } else if charge.effects.contains(&EffectClass::Contact) && charge.recipients.is_empty() {
        return Some("no recipient can be found in it".to_owned());
    }
    let stranger = charge.recipients.iter().find(|one| !is_enrolled(one, testers))?;
    Some(format!("{stranger:.100} is not an enrolled tester"))
}

fn is_enrolled(recipient: &str, testers: &[String]) -> bool {
    // With `%`, `!` or a second `@`, the first part could route the mail elsewhere.
    let domain =
        recipient.split_once('@').filter(|(own, _)| !own.is_empty() && !own.contains(['%', '!', ':']));
    testers.iter().any(|tester| match tester.strip_prefix("*@") {
        Some(whole) => domain.is_some_and(|(_, domain)| domain == whole),
        None => tester == recipient,
    })
}

fn past_cap(name: &str, cap: &Cap, used: Used, charge: &Charge) -> Option<(Reason, String)> {
    let reached = |what| Some((Reason::CapReached, format!("the cap on the {what} of `{name}` is reached")));
    match (cap.amount, charge.amount) {
        _ if cap.count.is_some_and(|most| used.count >= most) => reached("count"),
        (Some(_), None) => {
            Some((Reason::ConditionFailed, format!("`{name}` has a cap on its amount, and this gives none")))
        }
        (Some(most), Some(amount)) if used.amount + amount > most * (1.0 + ROUNDING) => reached("amount"),
        _ if cap.rate.is_some_and(|(most, _)| used.lately >= most) => {
            Some((Reason::RateExceeded, format!("`{name}` comes too often")))
        }
        _ => None,
    }
}
