//! Typed access to the tree, with errors that point at the node.

use crate::error::{Parsed, Problem};
use crate::yaml::{Node, Value};

impl Node {
    pub fn problem(&self, message: impl Into<String>) -> Problem {
        Problem::new(message).at(self.span)
    }

    fn mismatch(&self, expected: &str) -> Problem {
        let found = match &self.value {
            Value::Null => "nothing".to_owned(),
            Value::Text(text) => format!("`{}`", text.lines().next().unwrap_or_default()),
            Value::List(_) => "a list".to_owned(),
            Value::Map(_) => "keys and values".to_owned(),
        };
        self.problem(format!("expected {expected}, found {found}"))
    }

    pub fn is_map(&self) -> bool {
        matches!(self.value, Value::Map(_))
    }

    pub fn text(&self) -> Parsed<&str> {
        match &self.value {
            Value::Text(text) if text.contains('\0') => Err(self.problem("text cannot hold a NUL character")),
            Value::Text(text) if text.contains("${run.") || text.contains("${random.") => {
                Err(self.problem("unknown variable").help("use `${run.id}` or `${random.NAME}`"))
            }
            Value::Text(text) => Ok(text),
            Value::Null => Err(self.mismatch("text").help("give it a value, or \"\" for empty text")),
            _ => Err(self.mismatch("text").help("put text that holds `: ` or brackets in quotes")),
        }
    }

    pub fn string(&self) -> Parsed<String> {
        self.text().map(str::to_owned)
    }

    pub fn is_null(&self) -> bool {
        matches!(self.value, Value::Null)
    }

    /// Text for a person, which must say something.
    pub fn statement(&self) -> Parsed<String> {
        match self.text()?.trim() {
            "" => Err(self.problem("this says nothing").help("fill it in, or remove it")),
            text => Ok(text.to_owned()),
        }
    }

    /// The value under `key`, if this is a map that has it.
    pub fn field(&self, key: &str) -> Option<&Node> {
        let mut entries = self.entries().ok()?.iter();
        entries.find(|(name, _)| name.text().is_ok_and(|name| name == key)).map(|(_, value)| value)
    }

    /// Runs a parser that knows nothing of spans, and points its error here.
    pub fn parsed<T>(&self, parse: impl FnOnce(&str) -> Parsed<T>) -> Parsed<T> {
        parse(self.text()?).map_err(|problem| problem.at(self.span))
    }

    pub fn choice<T: Copy>(&self, what: &str, choices: &[(&str, T)]) -> Parsed<T> {
        let word = self.text()?;
        let found = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(word));
        found.map(|(_, value)| *value).ok_or_else(|| {
            let names: Vec<&str> = choices.iter().map(|(name, _)| *name).collect();
            self.problem(format!("unknown {what} `{word}`")).choices(word, &names)
        })
    }

    pub fn flag(&self) -> Parsed<bool> {
        self.choice("value", &[("true", true), ("false", false), ("yes", true), ("no", false)])
    }

    pub fn count(&self) -> Parsed<u64> {
        let number = self
            .text()
            .ok()
            .and_then(|text| text.strip_suffix(".0").unwrap_or(text).replace('_', "").parse().ok());
        number.ok_or_else(|| self.mismatch("a whole number").help("write digits alone, such as 800"))
    }

    /// `5`, `$0.25` or `5 USD`.
    pub fn dollars(&self) -> Parsed<f64> {
        let number = |text: &str| text.trim_start_matches('$').trim_end_matches("USD").trim().parse().ok();
        let amount = self.text().ok().and_then(number).filter(|amount| (0.0..1e12).contains(amount));
        amount.ok_or_else(|| self.mismatch("US dollars").help("write it like `5` or `$0.25`"))
    }

    /// Free-form data.
    pub fn json(&self) -> Parsed<serde_json::Value> {
        Ok(match &self.value {
            Value::Null => serde_json::Value::Null,
            Value::Text(text) => serde_json::from_str(text)
                .ok()
                .filter(|_| self.is_plain)
                .unwrap_or_else(|| text.as_str().into()),
            Value::List(items) => items.iter().map(Self::json).collect::<Parsed<_>>()?,
            Value::Map(entries) => entries
                .iter()
                .map(|(key, value)| Ok((key.string()?, value.json()?)))
                .collect::<Parsed<_>>()?,
        })
    }

    /// A list; a single value stands for a list of one.
    pub fn one_or_many(&self) -> &[Node] {
        match &self.value {
            Value::Null => &[],
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    pub fn entries(&self) -> Parsed<&[(Node, Node)]> {
        match &self.value {
            Value::Null => Ok(&[]),
            Value::Map(entries) => Ok(entries),
            _ => Err(self.mismatch("keys and values").help("write them as `key: value`, one on each line")),
        }
    }

    /// A map whose keys must all be among `keys`. Errors call it `what`.
    pub fn fields(&self, what: &'static str, keys: &[&str]) -> Parsed<Fields<'_>> {
        let entries = self.entries()?;
        for (key, _) in entries {
            let name = key.text()?;
            if !keys.contains(&name) {
                return Err(key.problem(format!("unknown key `{name}` in {what}")).choices(name, keys));
            }
        }
        Ok(Fields { node: self, what })
    }
}

pub(crate) struct Fields<'a> {
    pub node: &'a Node,
    what: &'static str,
}

impl<'a> Fields<'a> {
    pub fn get(&self, name: &str) -> Option<&'a Node> {
        self.node.field(name)
    }

    pub fn required(&self, name: &str, example: &str) -> Parsed<&'a Node> {
        self.get(name).ok_or_else(|| {
            self.node
                .problem(format!("{} needs `{name}`", self.what))
                .help(format!("add `{name}: {example}`"))
        })
    }

    pub fn optional<T>(&self, name: &str, read: impl FnOnce(&'a Node) -> Parsed<T>) -> Parsed<Option<T>> {
        self.get(name).map(read).transpose()
    }

    pub fn list<T>(&self, name: &str, read: impl FnMut(&'a Node) -> Parsed<T>) -> Parsed<Vec<T>> {
        self.get(name).map_or(&[][..], Node::one_or_many).iter().map(read).collect()
    }

    pub fn map(&self, name: &str) -> Parsed<&'a [(Node, Node)]> {
        Ok(self.optional(name, Node::entries)?.unwrap_or_default())
    }
}
