//! `${NAME}` in a compose file, and files of variables.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use crate::formats::dotenv;
use crate::syntax::{Node, Parsed, Problem, Value, text};
use crate::types::Harness;

const MAX_NESTING: usize = 16;
/// The bytes that one file's variables may stand for.
const MAX_FILLED: usize = 32 << 20;

/// The values that fill one compose file.
pub(super) struct Variables<'a> {
    values: BTreeMap<String, String>,
    /// Those that the contract or the sample gives, which win over any environment.
    given: BTreeSet<String>,
    harness: Option<&'a Harness>,
    used: Cell<usize>,
}

/// What Compose makes of the backslashes between these quotes. A `$` that stands for itself becomes `$$`.
fn unescaped(quote: char, text: &str) -> String {
    let (mut done, mut characters) = (String::new(), text.chars());
    while let Some(character) = characters.next() {
        let escaped = if character == '\\' { characters.next() } else { None };
        match (quote, escaped) {
            (_, None) => done.push(character),
            (_, Some(same)) if same == quote => done.push(quote),
            ('"', Some('n')) => done.push('\n'),
            ('"', Some('r')) => done.push('\r'),
            ('"', Some('t')) => done.push('\t'),
            ('"', Some('\\')) => done.push('\\'),
            ('"', Some('$')) => done.push_str("$$"),
            (_, Some(other)) => done.extend(['\\', other]),
        }
    }
    done
}

impl<'a> Variables<'a> {
    pub fn new(values: BTreeMap<String, String>, harness: Option<&'a Harness>) -> Self {
        Self { given: values.keys().cloned().collect(), values, harness, used: Cell::new(0) }
    }

    fn with(&self, values: BTreeMap<String, String>) -> Self {
        Self { values, given: self.given.clone(), harness: self.harness, used: Cell::new(0) }
    }

    fn get(&self, name: &str) -> Parsed<Option<&String>> {
        let value = self.values.get(name);
        if let Some(harness) = self.harness.filter(|_| !self.given.contains(name)) {
            harness.compare(name, value)?;
        }
        self.used.set(self.used.get() + value.map_or(0, String::len));
        match self.used.get() > MAX_FILLED {
            true => Err(Problem::new("the file's variables stand for more than 32 MiB")),
            false => Ok(value),
        }
    }

    pub fn over_file(&self, file: &Path, remarks: &mut Vec<String>) -> Parsed<Self> {
        let own = if file.is_file() { self.in_file(file, remarks)? } else { BTreeMap::new() };
        Ok(self.with(own.into_iter().chain(self.values.clone()).collect()))
    }

    /// The settings in a file. A value may name one of these variables, or else an earlier setting.
    pub fn in_file(&self, file: &Path, remarks: &mut Vec<String>) -> Parsed<BTreeMap<String, String>> {
        let text = text::read(file)?;
        let (mut own, mut known) = (BTreeMap::new(), self.with(self.values.clone()));
        for entry in dotenv::entries(&text).filter(|entry| !entry.is_comment()) {
            if entry.name.is_empty() {
                // A name alone on its line takes the value of the variable.
                let name = entry.value.trim();
                own.extend(known.get(name)?.map(|value| (name.to_owned(), value.clone())));
                continue;
            }
            let value = match entry.unquoted() {
                Some((Some('\''), text)) => Ok(unescaped('\'', text)),
                Some((Some(quote), text)) => known.filled(&unescaped(quote, text), remarks, 0),
                Some((None, text)) => known.filled(text, remarks, 0),
                None => Err(Problem::new("a quote is not closed")),
            };
            let value = value.map_err(|problem| {
                Problem::new(format!("line {} of {}: {problem}", entry.line, file.display()))
            })?;
            if !self.values.contains_key(entry.name) {
                known.values.insert(entry.name.to_owned(), value.clone());
            }
            own.insert(entry.name.to_owned(), value);
        }
        Ok(own)
    }

    pub fn fill(&self, node: &mut Node, remarks: &mut Vec<String>) -> Parsed<()> {
        match &mut node.value {
            Value::Null => {}
            Value::Text(text) => {
                *text = self.filled(text, remarks, 0).map_err(|problem| problem.at(node.span))?
            }
            Value::List(items) => {
                for item in items {
                    self.fill(item, remarks)?;
                }
            }
            Value::Map(entries) => {
                for (key, value) in entries {
                    self.fill(value, remarks)?;
                    if key.text().is_ok_and(|key| ["environment", "args"].contains(&key)) {
                        self.pass_through(value)?;
                    }
                }
            }
        }
        Ok(())
    }

    /// A name with no value takes that of the variable.
    fn pass_through(&self, settings: &mut Node) -> Parsed<()> {
        match &mut settings.value {
            Value::List(items) => {
                for item in items {
                    let name = item.text().unwrap_or_default();
                    if let Some(value) = self.get(name)? {
                        item.value = Value::Text(format!("{name}={value}"));
                    }
                }
            }
            Value::Map(entries) => {
                for (key, node) in entries.iter_mut().filter(|(_, node)| node.is_null()) {
                    node.value =
                        self.get(key.text().unwrap_or_default())?.cloned().map_or(Value::Null, Value::Text);
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn filled(&self, mut text: &str, remarks: &mut Vec<String>, depth: usize) -> Parsed<String> {
        let split =
            |text: &str| text.find(|c: char| !c.is_ascii_alphanumeric() && c != '_').unwrap_or(text.len());
        let mut done = String::new();
        while let Some((before, rest)) = text.split_once('$') {
            done += before;
            let inner;
            (inner, text) = match rest.strip_prefix('{') {
                Some(rest) => {
                    let mut open = 1;
                    let end = rest.find(|c| {
                        open += i32::from(c == '{') - i32::from(c == '}');
                        open == 0
                    });
                    if depth == MAX_NESTING {
                        return Err(Problem::new(format!(
                            "variables lie more than {MAX_NESTING} deep in each other"
                        )));
                    }
                    let end = end.ok_or_else(|| Problem::new("a `${` is not closed"))?;
                    (rest.split_at(end).0, rest.split_at(end + 1).1)
                }
                None if rest.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') => {
                    rest.split_at(split(rest))
                }
                None => {
                    done.push('$');
                    text = rest.strip_prefix('$').unwrap_or(rest);
                    continue;
                }
            };
            let (name, how) = inner.split_at(split(inner));
            let value = self.get(name)?.filter(|value| !how.starts_with(':') || !value.is_empty());
            done += &match (how.strip_prefix(':').unwrap_or(how).split_at_checked(1), value) {
                (None | Some(("-" | "?", _)), Some(value)) => value.clone(),
                (Some(("-", other)), None) | (Some(("+", other)), Some(_)) => {
                    self.filled(other, remarks, depth + 1)?
                }
                (Some(("+", _)), None) => String::new(),
                (None, None) => {
                    remarks.push(format!("`${name}` is empty, since `compose.env` and `.env` do not set it"));
                    String::new()
                }
                (Some(("?", why)), None) => {
                    let colon = if why.is_empty() { "" } else { ": " };
                    return Err(Problem::new(format!("`${name}` is not set{colon}{why}"))
                        .help("set it under `compose.env`"));
                }
                _ => {
                    return Err(Problem::new(format!("`${{{inner}}}` is not a variable"))
                        .help("write `$$` for a `$`"));
                }
            };
        }
        Ok(done + text)
    }
}
