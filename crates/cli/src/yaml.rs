//! Writes data as YAML that is safe to look at, whoever chose its text.

use evidence::is_dangerous;
use serde::{Serialize, Serializer};
use serde_json::Value;
use serde_saphyr::DoubleQuoted;

/// The same data, with an escape for each character that reorders or hides text.
pub fn to_text(data: &Value) -> Result<String, impl std::error::Error + use<>> {
    let escaped = |character: char| match character != '\n' && is_dangerous(character) {
        true => format!("\\U{:08x}", u32::from(character)),
        false => character.to_string(),
    };
    serde_saphyr::to_string(&Quoting(data)).map(|text| text.chars().map(escaped).collect())
}

/// YAML has escapes only between double quotes.
struct Quoting<'a>(&'a Value);

impl Serialize for Quoting<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0 {
            Value::String(text) => Text(text).serialize(to),
            Value::Array(items) => to.collect_seq(items.iter().map(Quoting)),
            Value::Object(fields) => {
                to.collect_map(fields.iter().map(|(key, value)| (Text(key), Quoting(value))))
            }
            other => other.serialize(to),
        }
    }
}

struct Text<'a>(&'a str);

impl Serialize for Text<'_> {
    fn serialize<S: Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self.0.contains(|character| character != '\n' && is_dangerous(character)) {
            true => DoubleQuoted(self.0).serialize(to),
            false => self.0.serialize(to),
        }
    }
}

#[test]
fn hidden_characters_are_escaped_and_read_back() {
    let text = "a\u{202e}b\u{e0041}\x1b\n\\";
    let data =
        serde_json::json!({ "list": [text, "a\u{200b}"], text: { "a\u{202e}": 1 }, "plain": "two\nlines" });
    let written = to_text(&data).unwrap();
    assert!(!written.replace('\n', "").contains(is_dangerous), "{written}");
    assert_eq!(serde_saphyr::from_str::<Value>(&written).unwrap(), data, "{written}");
}
