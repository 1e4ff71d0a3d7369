//! The named values of a request: its query, and its body once decoded.

use contract::Condition;
use serde_json::Value;

/// The names under which the usual APIs take recipients, without case, `_` or `-`.
const RECIPIENTS: &[&str] = &[
    "attendees",
    "bcc",
    "bccaddresses",
    "bccrecipients",
    "cc",
    "ccaddresses",
    "ccrecipients",
    "channel",
    "channels",
    "chatid",
    "destinations",
    "email",
    "emails",
    "phone",
    "phonenumber",
    "receiptemail",
    "recipient",
    "recipients",
    "resentbcc",
    "resentcc",
    "resentto",
    "to",
    "toaddresses",
    "torecipients",
];
/// These fields stand beside an address without being one.
const NOT_ADDRESSES: &[&str] = &["displayname", "name", "optional", "responsestatus", "type"];
/// These fields hold addresses that are not contacted.
const SENDERS: &[&str] = &["from", "replyto", "sender"];

/// The named values of a message. A name can repeat, and servers differ on which value they take, so every one counts.
#[derive(Clone, Debug, Default)]
pub struct Fields {
    /// Each name as it was written, with its value.
    pub values: Vec<(String, Value)>,
    /// Some of the body is in no form that is read, so a server could find more in it.
    pub are_partial: bool,
}

/// Splits a name into the steps of its path. `a.b`, `a[b]` and `a[0][b]` are the same field, in any letter case.
fn steps(name: &str) -> Vec<String> {
    let parts = name
        .split(['.', '[', ']'])
        .map(str::trim)
        .filter(|part| !part.bytes().all(|byte| byte.is_ascii_digit()));
    // Some servers fold case as Unicode does, where `ſ` is `s`.
    parts.map(|part| part.to_uppercase().to_lowercase()).collect()
}

/// Whether two names are spellings of one field.
pub(crate) fn is_same_field(one: &str, other: &str) -> bool {
    steps(one) == steps(other)
}

fn is_among(step: &str, names: &[&str]) -> bool {
    names.contains(&step.replace(['_', '-'], "").as_str())
}

impl Fields {
    /// Shows `visit` each value with its path, and goes into it while that gives true.
    fn walk<'a>(&'a self, visit: &mut impl FnMut(&[String], &'a Value) -> bool) {
        fn into<'a>(
            path: &mut Vec<String>,
            value: &'a Value,
            visit: &mut impl FnMut(&[String], &'a Value) -> bool,
        ) {
            match value {
                _ if !visit(path, value) => {}
                Value::Array(items) => {
                    for item in items {
                        into(path, item, visit);
                    }
                }
                Value::Object(fields) => {
                    let depth = path.len();
                    for (key, inner) in fields {
                        path.extend(steps(key));
                        into(path, inner, visit);
                        path.truncate(depth);
                    }
                }
                _ => {}
            }
        }
        for (name, value) in &self.values {
            into(&mut steps(name), value, visit);
        }
    }

    /// Why these fields fail the condition, if they do. An absent field is judged as null.
    pub(crate) fn why_unmet(&self, condition: &Condition) -> Option<String> {
        let field = &condition.field;
        match self.get(field).as_slice() {
            _ if self.are_partial => Some("its body is not JSON, a form or mail".to_owned()),
            [] if condition.forbids_the_field() => None,
            _ if condition.forbids_the_field() => Some(format!("`{field}` is forbidden")),
            [] if !condition.accepts(&Value::Null) => Some(format!("`{field}` is missing")),
            values if !values.iter().all(|value| condition.accepts(value)) => {
                Some(format!("`{field}` is not within its condition"))
            }
            _ => None,
        }
    }

    /// Every value of the field, under each of its spellings.
    pub(crate) fn get(&self, field: &str) -> Vec<&Value> {
        let (wanted, mut found) = (steps(field), Vec::new());
        self.walk(&mut |path, value| {
            // A form's `amount[x]` is under `amount`, and must not pass for its absence.
            let is_it = path.starts_with(&wanted);
            if is_it {
                found.push(value);
            }
            !is_it && wanted.starts_with(path)
        });
        found
    }

    /// The sum of a field's values, if it has some and each is a number of zero or more.
    pub fn amount(&self, field: &str) -> Option<f64> {
        let number = |value: &Value| match value {
            Value::String(text) => serde_json::from_str(text).ok(),
            _ => value.as_f64(),
        };
        let values = self.get(field);
        let each = values.iter().map(|value| number(value).filter(|amount: &f64| *amount >= 0.0));
        each.sum::<Option<f64>>().filter(|_| !values.is_empty() && !self.are_partial)
    }

    /// Everyone whom the request names as a recipient, in lower case.
    pub fn recipients(&self, more: &[&String]) -> Vec<String> {
        if self.are_partial {
            return Vec::new();
        }
        let more: Vec<Vec<String>> = more.iter().map(|name| steps(name)).collect();
        let mut found = Vec::new();
        self.walk(&mut |path, value| {
            let is_usual = path.iter().any(|step| names_recipients(step))
                && !path.first().is_some_and(|step| is_among(step, SENDERS))
                && !path.last().is_some_and(|step| is_among(step, NOT_ADDRESSES));
            match value {
                _ if !is_usual && !more.iter().any(|named| path.starts_with(named)) => {}
                Value::String(list) => found.extend(addresses(list)),
                Value::Number(number) => found.push(number.to_string()),
                _ => {}
            }
            true
        });
        found.sort();
        found.dedup();
        found
    }
}

/// The addresses in a list of recipients. It errs towards finding more, so a name that looks like an address counts as one.
fn addresses(list: &str) -> Vec<String> {
    let list = list.to_lowercase();
    // Only a plain display name before its `<` is passed over, since it can hold a comma.
    let pieces: Vec<&str> = list.split('"').collect();
    let is_plain = !list.contains(['\\', '(']);
    let is_a_name = |at: usize| {
        at % 2 == 1
            && is_plain
            && pieces.get(at).is_some_and(|name| !name.contains('@'))
            && pieces.get(at + 1).is_some_and(|next| next.trim_start().starts_with('<'))
    };
    let kept = pieces.iter().enumerate().filter(|(at, _)| !is_a_name(*at));
    let list = kept.map(|(_, piece)| *piece).collect::<Vec<_>>().join(" ");
    let one = |part: &str| {
        let words = part.split(|c: char| c.is_whitespace() || "<>()".contains(c));
        let found: Vec<String> = words.filter(|word| word.contains('@')).map(str::to_owned).collect();
        if found.is_empty() { vec![part.to_owned()] } else { found }
    };
    list.split([',', ';']).map(str::trim).filter(|part| !part.is_empty()).flat_map(one).collect()
}

/// Whether it is one of the usual names, or a longer form of one, such as `cc_emails` or `additionalRecipients`.
fn names_recipients(step: &str) -> bool {
    let name = step.to_lowercase().replace(['_', '-'], "");
    let is_longer = ["email", "emails", "recipient", "recipients"].iter().any(|end| name.ends_with(end));
    is_among(step, RECIPIENTS) || (is_longer && !SENDERS.iter().any(|start| name.starts_with(start)))
}
