//! JSON as it was written. A parsed value would round its numbers, and keep one of two equal keys.

use std::sync::LazyLock;

use regex::Regex;

/// Larger or deeper JSON is shown as plain text.
const MAX_SIZE: usize = 4 << 20;
const MAX_DEPTH: usize = 24;

/// In JSON that is known to be valid: a string, a bracket, or a number or a word.
static TOKEN: LazyLock<Option<Regex>> =
    LazyLock::new(|| Regex::new(r#""(?:[^"\\]|\\.)*"|[\[\]{}]|[-+.0-9a-zA-Z]+"#).ok());

pub(super) enum Json<'a> {
    Object(Vec<(String, Self)>),
    List(Vec<Self>),
    Text(String),
    /// A number, `true`, `false` or `null`.
    Word(&'a str),
}

impl<'a> Json<'a> {
    /// `None` unless it is an object or a list.
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let text = str::from_utf8(bytes).ok().filter(|text| text.len() <= MAX_SIZE)?;
        let text = text.strip_prefix('\u{feff}').unwrap_or(text);
        serde_json::from_str::<serde::de::IgnoredAny>(text).ok()?;
        let mut tokens = TOKEN.as_ref()?.find_iter(text).map(|token| token.as_str());
        let first = tokens.next().filter(|token| matches!(*token, "{" | "["))?;
        Self::starting_with(first, &mut tokens, 0)
    }

    fn starting_with(token: &'a str, rest: &mut impl Iterator<Item = &'a str>, depth: usize) -> Option<Self> {
        match token {
            _ if depth > MAX_DEPTH => None,
            "{" => {
                let mut fields = Vec::new();
                while let Some(key) = rest.next().filter(|token| *token != "}") {
                    let key = serde_json::from_str(key).ok()?;
                    fields.push((key, Self::starting_with(rest.next()?, rest, depth + 1)?));
                }
                Some(Self::Object(fields))
            }
            "[" => {
                let mut items = Vec::new();
                while let Some(first) = rest.next().filter(|token| *token != "]") {
                    items.push(Self::starting_with(first, rest, depth + 1)?);
                }
                Some(Self::List(items))
            }
            _ if token.starts_with('"') => serde_json::from_str(token).ok().map(Self::Text),
            _ => Some(Self::Word(token)),
        }
    }

    /// How it is written, if it takes no line of its own.
    pub fn word(&self) -> Option<&str> {
        match self {
            Self::Object(fields) if fields.is_empty() => Some("{}"),
            Self::List(items) if items.is_empty() => Some("[]"),
            Self::Word(word) => Some(word),
            _ => None,
        }
    }
}
