//! JSON that is written out again with the digits that it came with.
//!
//! A parsed value has each key once, so whoever gets it reads it as we did. But it holds a number in 64 bits,
//! and would turn one account's number into another's. So the spellings are kept beside it.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Deref, DerefMut};

use serde_json::{Number, Value};

use super::json::lenient_json;

/// JSON that is read and changed as its [`Value`], and that keeps the spelling of each number that is not
/// changed.
#[derive(Clone, Debug, Default)]
pub struct Verbatim {
    value: Value,
    spellings: Spellings,
}

/// The spellings of those numbers in one value that would otherwise be written in another way.
#[derive(Clone, Debug, Default)]
struct Spellings {
    own: Option<Box<str>>,
    /// The spellings within it, by key or by position in a list.
    inner: BTreeMap<String, Self>,
}

impl Verbatim {
    /// Parses strict JSON.
    pub fn read(bytes: &[u8]) -> Option<Self> {
        let text = str::from_utf8(bytes).ok()?;
        Self::spelled_as(serde_json::from_str(text).ok()?, text)
    }

    /// Parses what [`lenient_json`] takes.
    pub fn lenient(text: &str) -> Option<Self> {
        Self::spelled_as(lenient_json(text)?, text)
    }

    fn spelled_as(value: Value, text: &str) -> Option<Self> {
        let mut tokens = Tokens(text);
        Some(Self { value, spellings: Spellings::starting_with(tokens.next()?, &mut tokens)? })
    }

    /// A copy of what a JSON pointer names.
    pub fn part(&self, pointer: &str) -> Option<Self> {
        let spellings = steps(pointer).try_fold(&self.spellings, |holder, step| holder.inner.get(&step));
        Some(Self {
            value: self.value.pointer(pointer)?.clone(),
            spellings: spellings.cloned().unwrap_or_default(),
        })
    }

    /// A copy of one of an object's fields.
    pub fn field(&self, key: &str) -> Option<Self> {
        let spellings = self.spellings.inner.get(key).cloned().unwrap_or_default();
        Some(Self { value: self.value.get(key)?.clone(), spellings })
    }

    /// Puts `new` in place of what a JSON pointer names, if that is there, and gives the old.
    pub fn replace(&mut self, pointer: &str, new: Self) -> Option<Self> {
        let value = std::mem::replace(self.value.pointer_mut(pointer)?, new.value);
        let place =
            steps(pointer).fold(&mut self.spellings, |holder, step| holder.inner.entry(step).or_default());
        Some(Self { value, spellings: std::mem::replace(place, new.spellings) })
    }

    /// Its value, with what `mark` makes of their spellings in place of the numbers that would lose theirs.
    pub fn with_numbers_as(self, mark: impl Fn(&str) -> Value) -> Value {
        let Self { mut value, spellings } = self;
        let mut waiting = vec![(String::new(), &spellings)];
        while let Some((pointer, Spellings { own, inner })) = waiting.pop() {
            if let Some((number, own)) = value.pointer_mut(&pointer).zip(own.as_ref()) {
                *number = mark(own);
            }
            let step = |key: &str| format!("{pointer}/{}", key.replace('~', "~0").replace('/', "~1"));
            waiting.extend(inner.iter().map(|(key, inner)| (step(key), inner)));
        }
        value
    }

    /// A list's items, or `None` for any other value.
    pub fn items(&self) -> Option<Vec<Self>> {
        (0..self.value.as_array()?.len()).map(|at| self.part(&format!("/{at}"))).collect()
    }
}

fn steps(pointer: &str) -> impl Iterator<Item = String> {
    pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~"))
}

impl From<Value> for Verbatim {
    fn from(value: Value) -> Self {
        Self { value, spellings: Spellings::default() }
    }
}

impl FromIterator<Self> for Verbatim {
    fn from_iter<I: IntoIterator<Item = Self>>(items: I) -> Self {
        let (mut values, mut spellings) = (Vec::new(), Spellings::default());
        for item in items {
            spellings.set(values.len().to_string(), item.spellings);
            values.push(item.value);
        }
        Self { value: values.into(), spellings }
    }
}

impl Deref for Verbatim {
    type Target = Value;

    fn deref(&self) -> &Value {
        &self.value
    }
}

impl DerefMut for Verbatim {
    fn deref_mut(&mut self) -> &mut Value {
        &mut self.value
    }
}

impl fmt::Display for Verbatim {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write(&self.value, Some(&self.spellings), f)
    }
}

fn write(value: &Value, spellings: Option<&Spellings>, f: &mut fmt::Formatter<'_>) -> fmt::Result {
    let comma = |at| if at == 0 { "" } else { "," };
    match (value, spellings) {
        (Value::Number(number), Some(Spellings { own: Some(own), .. }))
            if own.parse::<Number>().is_ok_and(|read| read == *number) =>
        {
            f.write_str(own)
        }
        (Value::Array(items), Some(Spellings { inner, .. })) => {
            f.write_str("[")?;
            for (at, item) in items.iter().enumerate() {
                f.write_str(comma(at))?;
                write(item, inner.get(&at.to_string()), f)?;
            }
            f.write_str("]")
        }
        (Value::Object(fields), Some(Spellings { inner, .. })) => {
            f.write_str("{")?;
            for (at, (key, field)) in fields.iter().enumerate() {
                write!(f, "{}{}:", comma(at), Value::from(key.as_str()))?;
                write(field, inner.get(key), f)?;
            }
            f.write_str("}")
        }
        _ => write!(f, "{value}"),
    }
}

impl Spellings {
    /// The text has been parsed, so it is valid and its depth has a bound.
    fn starting_with(token: &str, rest: &mut Tokens<'_>) -> Option<Self> {
        let mut found = Self::default();
        match token {
            "{" => {
                while let Some(key) = rest.next().filter(|token| *token != "}") {
                    let key = lenient_json(key)?.as_str()?.to_owned();
                    found.set(key, Self::starting_with(rest.next()?, rest)?);
                }
            }
            "[" => {
                for at in 0_usize.. {
                    let Some(first) = rest.next().filter(|token| *token != "]") else { break };
                    found.set(at.to_string(), Self::starting_with(first, rest)?);
                }
            }
            _ if token.parse::<Number>().is_ok_and(|number| number.to_string() != token) => {
                found.own = Some(token.into());
            }
            _ => {}
        }
        Some(found)
    }

    /// As in the value, the last of two equal keys counts.
    fn set(&mut self, key: String, inner: Self) {
        if inner.own.is_none() && inner.inner.is_empty() {
            self.inner.remove(&key);
        } else {
            self.inner.insert(key, inner);
        }
    }
}

/// The strings, brackets, numbers and words of valid JSON.
struct Tokens<'a>(&'a str);

impl<'a> Iterator for Tokens<'a> {
    type Item = &'a str;

    fn next(&mut self) -> Option<&'a str> {
        let is_a_gap = |c: char| c.is_ascii_whitespace() || matches!(c, ',' | ':');
        let text = self.0.trim_start_matches(is_a_gap);
        let length = match text.bytes().next()? {
            b'{' | b'}' | b'[' | b']' => 1,
            b'"' => string_length(text.as_bytes())?,
            _ => text.find(|c| is_a_gap(c) || matches!(c, '}' | ']')).unwrap_or(text.len()),
        };
        let (token, rest) = text.split_at_checked(length)?;
        self.0 = rest;
        Some(token)
    }
}

/// The length of the string that the text starts with, counting both of its quotes.
fn string_length(text: &[u8]) -> Option<usize> {
    let mut at = 1;
    loop {
        match text.get(at)? {
            b'"' => return Some(at + 1),
            b'\\' => at += 2,
            _ => at += 1,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Verbatim {
        Verbatim::read(text.as_bytes()).unwrap()
    }

    #[test]
    fn each_number_keeps_its_digits() {
        for number in ["123456789012345678901", "1.234567890123456789", "10.10", "-0", "1E2", "1e-999", "5"] {
            let text = format!(r#"{{"a\"]":[{number},"1.0\\",{{"é/~":{number}}},[]],"b":null}}"#);
            assert_eq!(read(&text.replace(',', " ,\n")).to_string(), text);
            assert_eq!(read(&text).part("/a\"]/2/é~1~0").unwrap().to_string(), number);
        }
    }

    #[test]
    fn a_repeated_key_is_written_once_as_it_was_read() {
        assert_eq!(
            read(r#"{"a":1.10,"\u0061":1.1,"b":[9.00],"b":[2.50]}"#).to_string(),
            r#"{"a":1.1,"b":[2.50]}"#
        );
    }

    #[test]
    fn a_changed_number_loses_its_spelling_and_a_moved_one_keeps_it() {
        let mut json = read(r#"{"a":1.10,"b":2.20,"c":[3.30,4.40]}"#);
        *json.get_mut("a").unwrap() = 7.into();
        let rest = json.field("c").unwrap().items().unwrap().into_iter().skip(1).collect();
        assert_eq!(json.replace("/b", rest).unwrap().to_string(), "2.20");
        assert_eq!(json.to_string(), r#"{"a":7,"b":[4.40],"c":[3.30,4.40]}"#);
    }

    #[test]
    fn half_a_character_does_not_hide_a_number() {
        assert_eq!(Verbatim::lenient(r#"{"\ud83d":1.10}"#).unwrap().to_string(), "{\"\u{fffd}\":1.10}");
    }
}
