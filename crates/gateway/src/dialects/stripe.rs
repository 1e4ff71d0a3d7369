//! The object that Stripe would answer a write with, as far as the request itself tells.

use policy::Request;
use serde_json::{Map, Value, json};

/// The kinds whose ids do not start with their name, each with that start and the status of a new one.
const KINDS: &[(&str, &str, Option<&str>)] = &[
    ("charge", "ch", Some("succeeded")),
    ("customer", "cus", None),
    ("invoice", "in", Some("draft")),
    ("invoiceitem", "ii", None),
    ("payment_intent", "pi", Some("succeeded")),
    ("payout", "po", Some("pending")),
    ("product", "prod", None),
    ("refund", "re", Some("succeeded")),
    ("subscription", "sub", Some("active")),
    ("transfer", "tr", None),
];

pub(super) fn object(request: &Request, number: u64) -> Value {
    let steps = Vec::from_iter(request.url.path().split('/').skip(2));
    // A name is in lower case, and an id has a digit or a capital.
    let is_a_name = |step: &&&str| step.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'_');
    let names = Vec::from_iter(steps.iter().take_while(is_a_name).copied());
    let kind = names.join(".");
    let kind = kind.strip_suffix('s').unwrap_or(&kind);
    let (_, start, status) =
        KINDS.iter().copied().find(|(own, ..)| *own == kind).unwrap_or((kind, kind, None));
    let id =
        steps.get(names.len()).map_or_else(|| format!("{start}_proposed{number}"), |id| (*id).to_owned());

    let typed = |name: &str, value: &Value| match value.as_str().map(str::parse::<i64>) {
        Some(Ok(number)) if name.contains("amount") || name == "quantity" => number.into(),
        _ => value.clone(),
    };
    let sent = request.fields.values.iter().filter(|(name, _)| !name.contains('['));
    let mut object = Map::from_iter(sent.map(|(name, value)| (name.clone(), typed(name, value))));
    let own = [("id", json!(id)), ("object", json!(kind)), ("livemode", json!(false))].into_iter();
    let more = [
        status.map(|status| ("status", json!(status))),
        (request.method == "DELETE").then(|| ("deleted", json!(true))),
    ];
    object.extend(own.chain(more.into_iter().flatten()).map(|(name, value)| (name.to_owned(), value)));
    object.into()
}
