//! Conditions, effects and caps: what an allowed request must also satisfy.

use contract::{Cap, Condition, EffectClass, Rule};
use serde_json::Value;

use crate::grounds::{Demand, Grounds};
use crate::{Decision, Fields, Policy, Reason, Request, Retry, Spent, Used};

/// What a request does, and counts against.
#[derive(Clone, Debug, Default)]
pub struct Charge {
    pub effects: Vec<EffectClass>,
    pub amount: Option<f64>,
    pub recipients: Vec<String>,
}

/// A field that is absent is judged as null, unless it is forbidden.
pub(crate) fn misshapen(condition: &Condition, fields: &Fields) -> Option<String> {
    let field = &condition.field;
    match fields.get(field).as_slice() {
        _ if fields.are_partial => Some("its body is not JSON, a form or mail".to_owned()),
        [] if condition.forbids_the_field() => None,
        _ if condition.forbids_the_field() => Some(format!("`{field}` is forbidden")),
        [] if !condition.accepts(&Value::Null) => Some(format!("`{field}` is missing")),
        values if !values.iter().all(|value| condition.accepts(value)) => {
            Some(format!("`{field}` is not within its condition"))
        }
        _ => None,
    }
}

/// A rule's effects are those of its writes, unless it allows nothing but reads, or a read names someone to contact.
pub(crate) fn charge(grounds: &Grounds<'_>, request: &Request, methods: &[String], is_write: bool) -> Charge {
    let recipients = || request.fields.recipients(&grounds.recipients);
    let contacts =
        |rule: &Rule| rule.terms.effects.contains(&EffectClass::Contact) && !recipients().is_empty();
    let labelled: Vec<&&Rule> =
        grounds.labels.iter().filter(|rule| is_write || rule.lists_only_reads() || contacts(rule)).collect();
    let deletes = is_write && methods.iter().any(|method| method == "DELETE");
    let labels = labelled.iter().flat_map(|rule| rule.terms.effects.iter().copied());
    let mut effects: Vec<EffectClass> = labels.chain(deletes.then_some(EffectClass::Deletion)).collect();
    effects.sort();
    effects.dedup();
    Charge {
        amount: (!effects.is_empty()).then(|| amount(&grounds.amounts, request)).flatten(),
        recipients: if effects.contains(&EffectClass::Contact) { recipients() } else { Vec::new() },
        effects,
    }
}

/// Where rules name different fields, each must be there, and the largest counts.
fn amount(fields: &[&String], request: &Request) -> Option<f64> {
    if fields.is_empty() {
        return request.fields.amount("amount");
    }
    fields.iter().try_fold(0.0, |largest, field| Some(request.fields.amount(field)?.max(largest)))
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
        // Sums of fractions are inexact, and a cap that is just met is not passed.
        (Some(most), Some(amount)) if used.amount + amount > most * (1.0 + 1e-13) => reached("amount"),
        _ if cap.rate.is_some_and(|(most, _)| used.lately >= most) => {
            Some((Reason::RateExceeded, format!("`{name}` comes too often")))
        }
        _ => None,
    }
}

impl Policy {
    /// Why the request fails the condition, if it does.
    pub(crate) fn unmet(&self, demand: Demand<'_>, request: &Request) -> Option<String> {
        match demand {
            Demand::Shape(condition) => misshapen(condition, &request.fields),
            Demand::Grounded { field, sources } => self.ungrounded(field, sources, request),
            Demand::Links(sources) => self.stray_link(sources, request),
            Demand::Within { own, all } => crate::within::outside(own, all, request),
            Demand::When(origins) => origins
                .when
                .as_ref()
                .filter(|pattern| !pattern.is_match(&self.task))
                .map(|_| "the task does not ask for this".to_owned()),
        }
    }

    /// The denial, if the request's effects are forbidden, reach a stranger or pass a cap.
    pub(crate) fn misused_effect(
        &self,
        charge: &Charge,
        retry: Option<Retry>,
        spent: Spent,
    ) -> Option<Decision> {
        let caps = || charge.effects.iter().filter_map(|class| Some((*class, self.caps.get(class)?)));
        let forbidden = caps().find(|(_, cap)| cap.forbidden);
        let forbidden =
            forbidden.map(|(class, _)| (Reason::ForbiddenEffect, format!("`{}` is forbidden", class.name())));
        let stranger = || match charge.recipients.iter().find(|one| !is_enrolled(one, &self.testers)) {
            Some(one) => {
                Some(format!("{} is not an enrolled tester", one.chars().take(100).collect::<String>()))
            }
            None => (charge.effects.contains(&EffectClass::Contact) && charge.recipients.is_empty())
                .then(|| "no recipient can be found in it".to_owned()),
        };
        if let Some((reason, detail)) = forbidden.or_else(|| Some((Reason::NotEnrolled, stranger()?))) {
            return Some(Decision::denied(reason).with_detail(detail));
        }
        let late = caps().find_map(|(class, cap)| {
            let hours = cap.hours.as_ref().filter(|hours| !hours.contain(spent.now))?;
            Some((Reason::OutsideHours, format!("`{}` is for {}", class.name(), hours.text)))
        });
        let capped = || {
            let mut caps = caps().filter(|_| retry != Some(Retry::CountsOnce));
            caps.find_map(|(class, cap)| past_cap(class.name(), cap, spent.of(class), charge))
        };
        let (reason, detail) = late.or_else(capped)?;
        Some(Decision::held_back(reason, retry).with_detail(detail))
    }
}
