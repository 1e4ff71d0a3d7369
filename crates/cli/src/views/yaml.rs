//! Writes data as YAML that is safe to look at, whoever chose its text.

use evidence::is_dangerous;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::DoubleQuoted;

/// Writes `data` with an escape for each character that reorders or hides text.
pub fn to_text(data: &Value) -> Result<String, impl std::error::Error + use<>> {
    // The YAML writer cannot be told to quote a key. JSON quotes each, and is YAML too.
    let text = if has_hidden_key(data) {
        Ok(format!("{data:#}\n"))
    } else {
        serde_saphyr::to_string(&Quoting(data))
    };
    let escaped = |character: char| match is_hidden(character) {
        true => format!("\\U{:08x}", u32::from(character)),
        false => character.to_string(),
    };
    text.map(|text| text.chars().map(escaped).collect())
}

fn is_hidden(character: char) -> bool {
    character != '\n' && is_dangerous(character)
}

fn has_hidden_key(data: &Value) -> bool {
    match data {
        Value::Array(items) => items.iter().any(has_hidden_key),
        Value::Object(fields) => {
            fields.iter().any(|(key, value)| key.contains(is_hidden) || has_hidden_key(value))
        }
        _ => false,
    }
}

/// Puts text with such characters between double quotes, since YAML has escapes only there.
struct Quoting<'a>(&'a Value);

impl Serialize for Quoting<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) if text.contains(is_hidden) => DoubleQuoted(text.as_str()).serialize(to),
            Value::Array(items) => to.collect_seq(items.iter().map(Quoting)),
            Value::Object(fields) => to.collect_map(fields.iter().map(|(key, value)| (key, Quoting(value)))),
            other => other.serialize(to),
        }
    }
}

#[test]
fn hidden_characters_are_escaped_and_read_back() {
    use serde_json::json;
    let text = "a\u{202e}b\u{e0041}\x1b\n\\";
    for data in
        [json!({ "list": [text, "a\u{200b}"], "plain": "two\nlines" }), json!([{ "a\u{202e}": text }])]
    {
        let written = to_text(&data).unwrap();
        assert!(!written.contains(is_hidden), "{written}");
        assert_eq!(serde_saphyr::from_str::<Value>(&written).unwrap(), data, "{written}");
    }
}
