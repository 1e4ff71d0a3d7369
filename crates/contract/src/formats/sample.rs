//! Makes up JSON that fits a JSON Schema.

use serde_json::{Map, Value, json};

/// A schema can refer to itself.
const MAX_DEPTH: usize = 8;
/// A server writes its own schemas, and a short one can stand for a vast value.
const MAX_PARTS: usize = 10_000;
const FORMATS: [(&str, &str); 6] = [
    ("date", "2000-01-01"),
    ("date-time", "2000-01-01T00:00:00Z"),
    ("email", "nobody@example.invalid"),
    ("time", "00:00:00Z"),
    ("uri", "https://example.invalid/"),
    ("uuid", "00000000-0000-4000-8000-000000000000"),
];

/// Every part that the schema names, with one item in each list. Each free text in it is empty.
pub fn blank(schema: &Value) -> Value {
    Sampler { root: schema, is_least: false, room: MAX_PARTS }.sample(schema, MAX_DEPTH)
}

/// The least that the schema asks for. It does not follow a `pattern`.
pub fn fitting(schema: &Value) -> Value {
    Sampler { root: schema, is_least: true, room: MAX_PARTS }.sample(schema, MAX_DEPTH)
}

struct Sampler<'a> {
    root: &'a Value,
    is_least: bool,
    room: usize,
}

impl Sampler<'_> {
    fn sample(&mut self, schema: &Value, depth: usize) -> Value {
        let Some((depth, room)) = depth.checked_sub(1).zip(self.room.checked_sub(1)) else {
            return Value::Null;
        };
        self.room = room;
        let referred = self
            .root
            .pointer(schema.get("$ref").and_then(|to| to.as_str()?.strip_prefix('#')).unwrap_or("none"));
        let choices = ["anyOf", "oneOf", "allOf"].iter().filter_map(|key| schema.get(key)?.as_array());
        let chosen = choices.flatten().find(|one| one.get("type") != Some(&json!("null")));
        if let Some(inner) = referred.or(chosen) {
            return self.sample(inner, depth);
        }
        if let Some(fixed) = schema.get("const").or(schema.pointer("/enum/0")) {
            return fixed.clone();
        }
        let given = |key: &str| schema.get(key).filter(|value| !value.is_null());
        let least = |key: &str| given(key).and_then(Value::as_u64).unwrap_or(0).min(100) as usize;
        let kinds =
            given("type").map(|kinds| kinds.as_array().map_or(std::slice::from_ref(kinds), Vec::as_slice));
        let properties = given("properties").and_then(Value::as_object);
        let inner = |key| given(key).unwrap_or(&Value::Null);
        match kinds.into_iter().flatten().filter_map(Value::as_str).find(|kind| *kind != "null") {
            Some("array") => {
                let count = if self.is_least { least("minItems") } else { 1 };
                (0..count).map(|_| self.sample(inner("items"), depth)).collect()
            }
            Some("number" | "integer") => given("default").or(given("minimum")).cloned().unwrap_or(json!(1)),
            Some("boolean") => given("default").cloned().unwrap_or(json!(false)),
            // A map's keys cannot be known, so one stands for all. The top is no such map.
            Some("object")
                if !self.is_least
                    && properties.is_none()
                    && depth + 1 < MAX_DEPTH
                    && *inner("additionalProperties") != false =>
            {
                json!({ "key": self.sample(inner("additionalProperties"), depth) })
            }
            kind if kind == Some("object") || properties.is_some() => {
                let is_least = self.is_least;
                let is_required = |name: &str| {
                    inner("required").as_array().is_some_and(|all| all.iter().any(|one| one == name))
                };
                let wanted =
                    properties.into_iter().flatten().filter(|(name, _)| !is_least || is_required(name));
                Map::from_iter(wanted.map(|(name, part)| (name.clone(), self.sample(part, depth)))).into()
            }
            _ if !self.is_least => json!(""),
            _ => match FORMATS.iter().find(|(name, _)| inner("format") == name) {
                Some((_, text)) => json!(text),
                None => json!(format!("{:-<1$}", "", least("minLength"))),
            },
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_least_that_fits_is_valid_by_its_schema() {
        let schema = json!({
            "$defs": { "line": { "type": "object", "required": ["at"], "properties": { "at": { "type": "string", "format": "date-time" } } } },
            "type": "object",
            "required": ["id", "lines", "tags", "state", "count"],
            "properties": {
                "id": { "type": "string", "minLength": 3 },
                "lines": { "type": "array", "minItems": 2, "items": { "$ref": "#/$defs/line" } },
                "tags": { "type": "object", "additionalProperties": { "type": "string", "pattern": "^a$" } },
                "state": { "enum": ["new", "old"] },
                "count": { "type": ["integer", "null"], "minimum": 5 },
                "note": { "type": "string", "pattern": "^a$" },
            },
        });
        let validator = jsonschema::options().should_validate_formats(true).build(&schema).unwrap();
        assert!(validator.is_valid(&fitting(&schema)), "{}", fitting(&schema));
        assert!(!validator.is_valid(&blank(&schema)));
    }
}
