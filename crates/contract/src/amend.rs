//! Changes a contract's text, and leaves the rest of it as it was written.

use serde_json::{Value, json};

use crate::syntax::text::Fill;
use crate::syntax::{Node, text, yaml};

/// One change to a contract.
#[derive(Clone, Debug, PartialEq)]
pub enum Edit {
    /// Adds an item at the end of a list, such as `allow`.
    Add { list: String, item: Value },
    /// Replaces the item at an index of a list. With no new item, the old one is removed.
    Replace { list: String, at: usize, item: Option<Value> },
    /// Sets one key of a section, such as `limits`.
    Set { section: &'static str, key: String, value: Value },
    /// Sets a whole section, such as `stage`.
    Whole { section: &'static str, value: Value },
}

/// Writes a value as YAML on one line.
pub fn flow(value: &Value) -> String {
    let is_plain = |text: &str| {
        text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '/')
            && text.chars().all(|c| c.is_ascii_alphanumeric() || "_-./*@".contains(c))
            && !["true", "false", "null", "yes", "no"].contains(&text.to_lowercase().as_str())
    };
    match value {
        Value::String(text) if is_plain(text) => text.clone(),
        Value::Array(items) => format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", ")),
        Value::Object(fields) => {
            let entry = |(key, value): (&String, _)| format!("{}: {}", flow(&json!(key)), flow(value));
            format!("{{{}}}", fields.iter().map(entry).collect::<Vec<_>>().join(", "))
        }
        other => other.to_string(),
    }
}

const STAND_IN: &str = "proofrange-variable-";

/// The variables that words stand in for while the text is edited, since `${…}` is not YAML inside braces.
#[derive(Default)]
struct StandIns(Vec<String>);

impl StandIns {
    fn word(&mut self, variable: String) -> String {
        let at = self.0.iter().position(|own| *own == variable).unwrap_or(self.0.len());
        if at == self.0.len() {
            self.0.push(variable);
        }
        format!("{STAND_IN}{at}-")
    }

    fn put_back(&self, text: String) -> String {
        let all = self.0.iter().enumerate();
        all.fold(text, |text, (at, variable)| text.replace(&format!("{STAND_IN}{at}-"), variable))
    }
}

impl Fill for StandIns {
    fn run_id(&mut self) -> String {
        self.word("${run.id}".to_owned())
    }

    fn random(&mut self, name: &str) -> String {
        self.word(format!("${{random.{name}}}"))
    }
}

fn read(text: &str) -> Option<(Node, Value)> {
    let root = yaml::parse(&text::json_as_yaml(text)).ok()?;
    root.json().ok().map(|data| (root, data))
}

/// The sections as data, with a word in place of each variable. [`apply`] turns those words back.
pub fn sections(written: &str) -> Option<Value> {
    read(&text::fill(written, &mut StandIns::default())).map(|(_, data)| data)
}

/// Whether a part of [`sections`] has a word in place of a variable.
pub fn has_a_variable(part: &Value) -> bool {
    part.to_string().contains(STAND_IN)
}

/// Gives the text with the edits made, or `None` if it does not have what an edit names.
pub fn apply(written: &str, edits: &[Edit]) -> Option<String> {
    let mut words = StandIns::default();
    let mut text = text::fill(written, &mut words);
    for edit in edits {
        let (root, mut wanted) = read(&text)?;
        let key = edit.change(&mut wanted)?;
        let is_right = |text: &String| read(text).is_some_and(|(_, data)| data == wanted);
        let lines: Vec<&str> = text.lines().collect();
        // The narrowest rewriting that gives the wanted data.
        text = (in_list(&lines, &root, key, edit).filter(is_right))
            .or_else(|| whole_section(&lines, &root, key, wanted.get(key)?).filter(is_right))
            .unwrap_or_else(|| format!("{wanted:#}\n"));
    }
    Some(words.put_back(text))
}

/// A contract in JSON as a person would write it in YAML. Any other is left as it is.
pub fn in_blocks(written: &str) -> Option<String> {
    if !written.trim_start().starts_with('{') {
        return Some(written.to_owned());
    }
    let mut words = StandIns::default();
    let (_, data) = read(&text::fill(written, &mut words))?;
    let section = |(key, value): (&String, &Value)| match value {
        Value::Object(fields) if !fields.is_empty() => {
            let line = |(name, value): (&String, _)| format!("  {}: {}\n", flow(&json!(name)), flow(value));
            format!("{key}:\n{}", fields.iter().map(line).collect::<String>())
        }
        Value::Array(items) if items.is_empty() => format!("{key}:\n"),
        other => format!("{key}:{}\n", body(other)),
    };
    Some(words.put_back(data.as_object()?.iter().map(section).collect()))
}

impl Edit {
    /// Sets one key of `limits`.
    pub fn limit(key: &str, value: u64) -> Self {
        Self::Set { section: "limits", key: key.to_owned(), value: value.into() }
    }

    /// Gives the section that it has changed.
    fn change(&self, data: &mut Value) -> Option<&str> {
        let key = match self {
            Self::Add { list, .. } | Self::Replace { list, .. } => list.as_str(),
            Self::Set { section, .. } | Self::Whole { section, .. } => *section,
        };
        let section = data.as_object_mut()?.entry(key).or_insert(Value::Null);
        *section = match (section.take(), self) {
            (_, Self::Whole { value, .. }) => value.clone(),
            (Value::Null, Self::Set { .. }) => json!({}),
            (Value::Null, _) => json!([]),
            (whole, Self::Set { .. }) | (whole @ Value::Array(_), _) => whole,
            (only, _) => json!([only]),
        };
        match self {
            Self::Add { item, .. } => section.as_array_mut()?.push(item.clone()),
            Self::Replace { at, item, .. } => {
                section.as_array_mut().filter(|all| *at < all.len())?.splice(at..=at, item.clone());
            }
            Self::Set { key, value, .. } => _ = section.as_object_mut()?.insert(key.clone(), value.clone()),
            Self::Whole { .. } => {}
        }
        if section.as_array().is_some_and(Vec::is_empty) {
            *section = Value::Null;
        }
        Some(key)
    }
}

/// Moves the end of some lines back over the blank ones and comments that belong to what follows.
fn trimmed(lines: &[&str], end: usize) -> usize {
    let says_something = |line: &&str| !line.trim().is_empty() && !line.trim().starts_with('#');
    lines.get(..end).and_then(|before| before.iter().rposition(says_something)).map_or(end, |last| last + 1)
}

/// The lines of a section, counted from 0.
fn extent(lines: &[&str], root: &Node, key: &str) -> Option<std::ops::Range<usize>> {
    let mut from_it = root.entries().ok()?.iter().skip_while(|(own, _)| own.text().ok() != Some(key));
    let mut line = || from_it.next().map(|(own, _)| own.span.line.saturating_sub(1));
    Some(line()?..trimmed(lines, line().unwrap_or(lines.len())))
}

fn spliced(lines: &[&str], old: std::ops::Range<usize>, new: Option<String>) -> Option<String> {
    let (before, after) = (lines.get(..old.start)?.iter().copied(), lines.get(old.end..)?.iter().copied());
    Some(before.chain(new.as_deref()).chain(after).flat_map(|line| [line, "\n"]).collect())
}

/// Makes the edit in a section that has each entry on a line of its own.
fn in_list(lines: &[&str], root: &Node, key: &str, edit: &Edit) -> Option<String> {
    let (end, section) = (extent(lines, root, key)?.end, root.field(key)?);
    let start = |at: usize| section.one_or_many().get(at).map(|item| item.span.line.saturating_sub(1));
    let indent: String = lines.get(start(0)?)?.chars().take_while(|c| *c == ' ').collect();
    let line = |item: &Value| format!("{indent}- {}", flow(item));
    match edit {
        Edit::Add { item, .. } => spliced(lines, end..end, Some(line(item))),
        Edit::Replace { at, item, .. } => {
            spliced(lines, start(*at)?..trimmed(lines, start(at + 1).unwrap_or(end)), item.as_ref().map(line))
        }
        Edit::Whole { .. } => None,
        Edit::Set { key, value, .. } => {
            let old = section.field(key).map(|old| old.span.line.saturating_sub(1));
            spliced(
                lines,
                old.map_or(end..end, |at| at..at + 1),
                Some(format!("{indent}{key}: {}", flow(value))),
            )
        }
    }
}

/// What follows a section's key and its colon.
fn body(section: &Value) -> String {
    match section {
        Value::Array(items) => items.iter().map(|item| format!("\n  - {}", flow(item))).collect(),
        Value::Object(fields) if !fields.is_empty() && fields.values().all(Value::is_object) => fields
            .iter()
            .map(|(name, value)| format!("\n  {}: {}", flow(&json!(name)), flow(value)))
            .collect(),
        other => format!(" {}", flow(other)),
    }
}

/// Writes the whole section anew, which loses the comments inside it.
fn whole_section(lines: &[&str], root: &Node, key: &str, wanted: &Value) -> Option<String> {
    let body = body(wanted);
    match extent(lines, root, key) {
        Some(old) => spliced(lines, old, Some(format!("{key}:{body}"))),
        // Beside the rules, if there are any.
        None => {
            let end = extent(lines, root, "allow").map_or(lines.len(), |rules| rules.end);
            spliced(lines, end..end, Some(format!("{key}:{body}")))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_variables_stay_in_every_style() {
        let rule = json!({ "tool": "a.b", "when": "x|y" });
        let edits = [
            Edit::Replace { list: "allow".into(), at: 0, item: Some(rule) },
            Edit::Add { list: "deny".into(), item: json!("db") },
            Edit::limit("repeats", 3),
        ];
        for (before, after) in [
            (
                "env: {A: ${random.a}}\nallow:\n- tool: a.b\n  why: so\n# kept\n- wiki # too\n\nlimits:\n  time: 1m # and this\n",
                "env: {A: ${random.a}}\nallow:\n- {tool: a.b, when: \"x|y\"}\n# kept\n- wiki # too\ndeny:\n  - db\n\nlimits:\n  time: 1m # and this\n  repeats: 3\n",
            ),
            (
                "allow: [a, b]\n# kept\nlimits: {time: 1m}",
                "allow:\n  - {tool: a.b, when: \"x|y\"}\n  - b\ndeny:\n  - db\n# kept\nlimits: {time: \"1m\", repeats: 3}\n",
            ),
        ] {
            assert_eq!(apply(before, &edits).unwrap(), after);
        }
        let json: Value =
            serde_json::from_str(&apply(r#"{"allow": "a", "id": "${run.id}"}"#, &edits).unwrap()).unwrap();
        assert_eq!(
            (&json["id"], &json["deny"], &json["allow"][0]["tool"]),
            (&json!("${run.id}"), &json!(["db"]), &json!("a.b"))
        );
    }
}
