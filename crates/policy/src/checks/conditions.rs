//! The conditions of a rule: `args`, `graphql`, `grounded`, `links`, `within` and `when`.

use contract::{FilePath, Within};
use serde_json::Value;

use super::{graphql, origins};
use crate::action::Request;
use crate::outcome::{Checked, Decision, Reason};
use crate::policy::Policy;
use crate::rules::grounds::{Demand, Grounds};

/// Denies a request that fails a condition. If each one that it fails has `else: ask`, this gives the
/// first failure as the reason to ask a person.
pub(crate) fn are_met(policy: &Policy, request: &Request, grounds: &Grounds<'_>) -> Checked<Option<String>> {
    let mut why_ask = None;
    for &(rule, demand) in &grounds.demands {
        let Some(why) = why_unmet(policy, demand, request) else { continue };
        if !rule.terms.asks_otherwise {
            return Err(Decision::violation(Reason::ConditionFailed)
                .under(Some(rule))
                .with_detail(why)
                .into());
        }
        why_ask.get_or_insert(why);
    }
    Ok(why_ask)
}

fn why_unmet(policy: &Policy, demand: Demand<'_>, request: &Request) -> Option<String> {
    match demand {
        Demand::Shape(condition) => request.fields.why_unmet(condition),
        Demand::GraphQl(allowed) => graphql::why_unmet(allowed, request),
        Demand::Grounded { field, sources } => origins::why_ungrounded(policy, field, sources, request),
        Demand::Links(sources) => origins::why_a_link_strays(policy, sources, request),
        Demand::Within { own, all } => why_not_within(own, all, request),
        Demand::When(origins) => {
            let is_asked_for =
                origins.when.as_ref().is_none_or(|pattern| pattern.is_match(policy.task_of(request)));
            (!is_asked_for).then(|| "the task does not ask for this".to_owned())
        }
    }
}

/// Why the call fails `own`, which is one of a rule's `all`. A call that gives none of their arguments
/// fails, since its server would choose the place.
fn why_not_within(own: &Within, all: &[Within], request: &Request) -> Option<String> {
    let field = &own.field;
    if all.iter().all(|one| paths(&one.field, request).is_empty()) {
        return Some(format!("`{field}` is missing"));
    }
    paths(field, request).into_iter().find_map(|value| match value.as_str().and_then(FilePath::parse) {
        None => Some(format!("`{field}` is not a plain file path")),
        Some(path) if own.folders.iter().any(|folder| path.is_within(folder)) => None,
        Some(_) => Some(format!("`{field}` is not within its folders")),
    })
}

/// The values of an argument that should be a path. Each item of a list counts as one.
fn paths<'a>(field: &str, request: &'a Request) -> Vec<&'a Value> {
    let each = |value: &'a Value| value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice);
    request.fields.get(field).into_iter().flat_map(each).filter(|value| !value.is_null()).collect()
}
