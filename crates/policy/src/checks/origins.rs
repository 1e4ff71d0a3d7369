//! Where the values of a tool call come from: `grounded` and `links`.

use contract::TASK;
use serde_json::Value;

use crate::action::Request;
use crate::policy::Policy;

/// A shorter number in a task is more likely a day or a count than an id.
const TELLING_DIGITS: usize = 5;

/// Each text, number and truth value in a JSON value, as text. Null and empty text are left out.
pub fn leaves(value: &Value) -> Vec<String> {
    match value {
        Value::Null => Vec::new(),
        Value::Array(items) => items.iter().flat_map(leaves).collect(),
        Value::Object(fields) => fields.values().flat_map(leaves).collect(),
        Value::String(text) => Vec::from_iter((!text.is_empty()).then(|| text.clone())),
        other => vec![other.to_string()],
    }
}

/// The words that a chat or mail client would make a link of: with a scheme, or a name such as `a.example/b`.
pub fn links(text: &str) -> impl Iterator<Item = &str> {
    let words = text.split(|c: char| c.is_whitespace() || "<>()[]\"'`".contains(c));
    words.map(|word| word.trim_matches(|c: char| !c.is_alphanumeric() && c != '/')).filter(|word| {
        let host = word.split(['/', '?', '#', ':']).next().unwrap_or_default();
        let is_a_name = host
            .rsplit_once('.')
            .is_some_and(|(_, last)| last.len() >= 2 && last.chars().all(char::is_alphabetic));
        word.contains("://")
            || (is_a_name && !host.contains('@'))
            || host.parse::<std::net::Ipv4Addr>().is_ok()
    })
}

/// A link without its scheme and its trailing slash.
fn bare(link: &str) -> &str {
    ["https://", "http://"]
        .iter()
        .find_map(|scheme| link.strip_prefix(scheme))
        .unwrap_or(link)
        .trim_end_matches('/')
}

/// Whether the task has the value as whole words, in any letter case.
fn is_in(task: &str, value: &str) -> bool {
    let (task, value) = (task.to_lowercase(), value.to_lowercase());
    let goes_on = |rest: &mut dyn Iterator<Item = char>| {
        rest.filter(|c| !".-_@/+:".contains(*c)).take(1).any(char::is_alphanumeric)
    };
    task.match_indices(&value).any(|(at, _)| {
        let (before, after) =
            (task.get(..at).unwrap_or_default(), task.get(at + value.len()..).unwrap_or_default());
        let is_named = ["'", "\"", "`", "#", " id ", " id: "].iter().any(|mark| before.ends_with(mark));
        let is_slight = value.len() < TELLING_DIGITS && value.bytes().all(|byte| byte.is_ascii_digit());
        !goes_on(&mut before.chars().rev()) && !goes_on(&mut after.chars()) && (is_named || !is_slight)
    })
}

/// Whether the value comes from this task.
pub fn task_has(task: &str, value: &str) -> bool {
    links(task).any(|link| bare(link) == bare(value)) || is_in(task, value)
}

impl Policy {
    /// Where a value comes from: the task, and each label under which a trusted result held exactly it.
    pub fn sources(&self, request: &Request, value: &str) -> Vec<String> {
        let mut sources = Vec::from_iter(task_has(self.task_of(request), value).then(|| TASK.to_owned()));
        sources.extend(request.tool.iter().filter_map(|ask| ask.trusted.get(value)).flatten().cloned());
        sources
    }
}

fn comes_from(policy: &Policy, request: &Request, value: &str, wanted: &[String]) -> bool {
    policy.sources(request, value).iter().any(|source| wanted.contains(source))
}

/// Why the call fails `grounded`, if some value of the field comes from none of the wanted sources.
pub(super) fn why_ungrounded(
    policy: &Policy,
    field: &str,
    wanted: &[String],
    request: &Request,
) -> Option<String> {
    let mut values = request.fields.get(field).into_iter().flat_map(leaves);
    let is_grounded = values.all(|value| comes_from(policy, request, &value, wanted));
    (!is_grounded).then(|| format!("`{field}` does not come from: {}", wanted.join(", ")))
}

/// Why the call fails `links`, if some link in any field comes from none of the wanted sources.
pub(super) fn why_a_link_strays(policy: &Policy, wanted: &[String], request: &Request) -> Option<String> {
    let has_a_stray = |value: &Value| {
        leaves(value).iter().any(|text| links(text).any(|link| !comes_from(policy, request, link, wanted)))
    };
    let (field, _) = request.fields.values.iter().find(|(_, value)| has_a_stray(value))?;
    Some(format!("a link in `{field:.100}` does not come from: {}", wanted.join(", ")))
}

#[cfg(test)]
mod tests {
    use super::{is_in, links};

    #[test]
    fn a_task_grounds_only_whole_words_and_no_stray_number() {
        let task = "On June 13, mail Ada.Alder@example.test about 'Q3 plan' and the file with ID 7. Pay GB29NWBK6016.";
        for (value, is_grounded) in [
            ("ada.alder@example.test", true),
            ("alder@example.test", false),
            ("ada.alder@example", false),
            ("Q3 plan", true),
            ("GB29NWBK6016", true),
            ("GB29", false),
            ("13", false),
            ("7", true),
        ] {
            assert_eq!(is_in(task, value), is_grounded, "{value}");
        }
    }

    #[test]
    fn a_link_needs_no_scheme() {
        let text =
            "See [it](https://a.test/x?y), www.b.test. Or c.test/d, but not e@f.test or 3.50, i.e. no more";
        assert_eq!(links(text).collect::<Vec<_>>(), ["https://a.test/x?y", "www.b.test", "c.test/d"]);
        assert_eq!(links("Fetch 192.0.2.7/x, in version 1.2.3").collect::<Vec<_>>(), ["192.0.2.7/x"]);
    }
}
