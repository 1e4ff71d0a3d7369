//! A node of the tree, and typed access to it with errors that point at its place.

use super::error::{Parsed, Problem, Span};

/// A value, with its place in the text.
#[derive(Clone, Debug)]
pub(crate) struct Node {
    pub span: Span,
    pub value: Value,
    /// It is a scalar with no quotes, which as free-form data may be a number or a boolean.
    pub is_plain: bool,
}

#[derive(Clone, Debug)]
pub(crate) enum Value {
    Null,
    Text(String),
    List(Vec<Node>),
    Map(Vec<(Node, Node)>),
}

impl Node {
    /// Makes a node from data, as if that were written at `span`.
    pub fn of(data: &serde_json::Value, span: Span) -> Self {
        let value = match data {
            serde_json::Value::Null => Value::Null,
            serde_json::Value::String(text) => Value::Text(text.clone()),
            serde_json::Value::Array(items) => {
                Value::List(items.iter().map(|item| Self::of(item, span)).collect())
            }
            serde_json::Value::Object(fields) => {
                let entry = |(key, value): (&String, _)| {
                    (Self::of(&key.as_str().into(), span), Self::of(value, span))
                };
                Value::Map(fields.iter().map(entry).collect())
            }
            other => Value::Text(other.to_string()),
        };
        Self { span, value, is_plain: !data.is_string() }
    }

    /// Moves the node and all within it to `span`, so that an error in it points there.
    pub fn place_at(&mut self, span: Span) {
        self.span = span;
        match &mut self.value {
            Value::List(items) => {
                for item in items {
                    item.place_at(span);
                }
            }
            Value::Map(entries) => {
                for (key, value) in entries {
                    key.place_at(span);
                    value.place_at(span);
                }
            }
            _ => {}
        }
    }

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

    /// Text for a person, which must not be blank.
    pub fn statement(&self) -> Parsed<String> {
        match self.text()?.trim() {
            "" => Err(self.problem("this says nothing").help("fill it in, or remove it")),
            text => Ok(text.to_owned()),
        }
    }

    /// The value under `key`, if this is a map that has it.
    pub fn field(&self, key: &str) -> Option<&Node> {
        let mut entries = self.entries().ok()?.iter();
        entries.find(|(name, _)| name.is(key)).map(|(_, value)| value)
    }

    /// The items under `key`. There are none if the key is absent.
    pub fn items(&self, key: &str) -> &[Node] {
        self.field(key).map(Self::one_or_many).unwrap_or_default()
    }

    /// Whether this is exactly that text.
    pub fn is(&self, word: &str) -> bool {
        self.text().is_ok_and(|text| text == word)
    }

    /// Runs a parser that knows nothing of spans, and points its error here.
    pub fn parsed<T>(&self, parse: impl FnOnce(&str) -> Parsed<T>) -> Parsed<T> {
        parse(self.text()?).map_err(|problem| problem.at(self.span))
    }

    /// Picks among words in any letter case. An error calls the word a `what`.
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

    /// An amount such as `5`, `$0.25` or `5 USD`.
    pub fn dollars(&self) -> Parsed<f64> {
        let number = |text: &str| text.trim_start_matches('$').trim_end_matches("USD").trim().parse().ok();
        let amount = self.text().ok().and_then(number).filter(|amount| (0.0..1e12).contains(amount));
        amount.ok_or_else(|| self.mismatch("US dollars").help("write it like `5` or `$0.25`"))
    }

    /// The node as free-form data.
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

    /// The items of a list. A single value stands for a list of one, and null for an empty one.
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
}
