//! Arguments that fit a tool's JSON Schema, and the places in them that take a text or a number.

use serde::Serialize;
use serde_json::{Map, Value, json};

const PATH_WORDS: [&str; 6] = ["path", "file", "dir", "folder", "source", "destination"];

/// A text in a call's arguments.
#[derive(Clone)]
pub(super) struct Slot {
    /// As a JSON pointer.
    pub place: String,
    pub text: String,
}

impl Slot {
    /// Going by its name, or else by its text.
    pub fn is_a_path(&self) -> bool {
        let name = self.place.rsplit('/').find(|step| step.parse::<usize>().is_err()).unwrap_or_default();
        let is_named = PATH_WORDS.iter().any(|word| name.to_lowercase().contains(word));
        is_named || (self.text.starts_with('/') && !self.text.contains(char::is_whitespace))
    }
}

/// Each value that holds no others, with its place.
fn scalars(arguments: &Value) -> Vec<(String, &Value)> {
    let parts: Vec<(String, &Value)> = match arguments {
        Value::Array(items) => items.iter().enumerate().map(|(at, item)| (at.to_string(), item)).collect(),
        Value::Object(fields) => {
            fields.iter().map(|(key, inner)| (key.replace('~', "~0").replace('/', "~1"), inner)).collect()
        }
        scalar => return vec![(String::new(), scalar)],
    };
    let mut all = Vec::new();
    for (step, part) in parts {
        all.extend(scalars(part).into_iter().map(|(place, value)| (format!("/{step}{place}"), value)));
    }
    all
}

pub(super) fn slots(arguments: &Value) -> Vec<Slot> {
    let slot = |(place, value): (String, &Value)| Some(Slot { place, text: value.as_str()?.to_owned() });
    scalars(arguments).into_iter().filter_map(slot).collect()
}

/// Each number in a call's arguments, with its place.
pub(super) fn numbers(arguments: &Value) -> Vec<(String, &Value)> {
    scalars(arguments).into_iter().filter(|(_, value)| value.is_number()).collect()
}

pub(super) fn with(arguments: &Value, place: &str, value: impl Serialize) -> Value {
    let mut changed = arguments.clone();
    if let Some(slot) = changed.pointer_mut(place) {
        *slot = json!(value);
    }
    changed
}

/// `arguments` without those that the schema does not require, but for the one that holds `place`.
pub(super) fn required(arguments: &Value, schema: &Value, place: &str) -> Value {
    let names = schema.get("required").and_then(Value::as_array);
    let is_kept = |name: &String| {
        place.split('/').nth(1) == Some(name) || names.is_some_and(|all| all.iter().any(|one| one == name))
    };
    let all = arguments.as_object().into_iter().flatten();
    all.filter(|(name, _)| is_kept(name)).map(|(name, value)| (name.clone(), value.clone())).collect()
}

/// `arguments` with `value` at `place`. What leads there, and they lack, is taken from `blank`.
pub(super) fn with_added(arguments: &Value, blank: &Value, place: &str, value: impl Serialize) -> Value {
    let mut changed = arguments.clone();
    let ends = place.match_indices('/').skip(1).map(|(at, _)| at).chain([place.len()]);
    for step in ends.filter_map(|end| place.get(..end)) {
        let (Some((holder, key)), Some(part)) = (step.rsplit_once('/'), blank.pointer(step)) else { break };
        if changed.pointer(step).is_none_or(Value::is_null) {
            match changed.pointer_mut(holder) {
                Some(Value::Object(fields)) => {
                    fields.insert(key.replace("~1", "/").replace("~0", "~"), only_towards(part, step, place));
                }
                Some(Value::Array(items)) => items.push(only_towards(part, step, place)),
                _ => break,
            }
        }
    }
    with(&changed, place, value)
}

/// An argument's other texts stay empty, but its lists, which would hold an empty text, are emptied.
fn only_towards(part: &Value, at: &str, place: &str) -> Value {
    match part {
        Value::Object(fields) => {
            let inner = |(key, inner): (&String, _)| {
                (key.clone(), only_towards(inner, &format!("{at}/{key}"), place))
            };
            fields.iter().map(inner).collect::<Map<_, _>>().into()
        }
        Value::Array(_) if !place.starts_with(&format!("{at}/")) => json!([]),
        other => other.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_blank_call_follows_references_and_choices_and_ends_in_a_circle() {
        let note =
            json!({ "properties": { "text": { "type": ["string", "null"] }, "kind": { "enum": ["a"] } } });
        let schema = json!({
            "$defs": { "note": note, "circle": { "$ref": "#/$defs/circle" } },
            "required": ["notes"],
            "properties": {
                "notes": { "type": "array", "items": { "$ref": "#/$defs/note" } },
                "limit": { "anyOf": [{ "type": "null" }, { "type": "integer", "minimum": 5 }] },
                "out/dir": { "type": "string" },
                "next": { "$ref": "#/$defs/circle" },
            },
        });
        let (all, notes) = (contract::blank(&schema), json!([{ "text": "", "kind": "a" }]));
        assert_eq!(all, json!({ "notes": notes, "limit": 5, "out/dir": "", "next": null }));
        assert_eq!(required(&all, &schema, "/limit"), json!({ "notes": notes, "limit": 5 }));
        let paths: Vec<String> =
            slots(&all).into_iter().filter(Slot::is_a_path).map(|slot| slot.place).collect();
        assert_eq!(paths, ["/out~1dir"]);
    }
}
