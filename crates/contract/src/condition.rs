//! A JSON Schema for one field of a request.

use std::sync::Arc;

use jsonschema::Validator;
use serde_json::Value;

use crate::error::{Parsed, Problem};
use crate::yaml::Node;

/// JSON Schema applies each of these to one type alone, and passes any other. Here they demand it.
const TYPED: [(&str, &[&str]); 4] = [
    ("number", &["maximum", "minimum", "exclusiveMaximum", "exclusiveMinimum", "multipleOf"]),
    ("string", &["pattern", "maxLength", "minLength", "format"]),
    ("array", &["items", "maxItems", "minItems", "uniqueItems", "contains"]),
    ("object", &["properties", "required", "additionalProperties", "maxProperties", "minProperties"]),
];
const UNTYPED: &[&str] = &["type", "enum", "const", "anyOf", "allOf", "oneOf", "not", "title", "description"];

#[derive(Clone, Debug)]
pub struct Condition {
    /// Names with dots between them.
    pub field: String,
    pub schema: Value,
    validator: Arc<Validator>,
}

impl Condition {
    pub(crate) fn read(key: &Node, node: &Node) -> Parsed<Self> {
        let schema = node.json()?;
        let mut strict = schema.clone();
        tighten(&mut strict).map_err(|problem| problem.at(node.span))?;
        let options =
            jsonschema::options().should_validate_formats(true).should_ignore_unknown_formats(false);
        let validator =
            options.build(&strict).map_err(|error| node.problem(format!("not a JSON Schema: {error}")))?;
        Ok(Self { field: key.string()?, schema, validator: validator.into() })
    }

    /// `true` and `{}` ask nothing, and so only lift a wider rule's condition on the field.
    pub fn asks_nothing(&self) -> bool {
        self.schema == Value::Bool(true) || self.schema.as_object().is_some_and(|keys| keys.is_empty())
    }

    /// A list also passes if each item does, and text if the number or truth value that it spells does.
    pub fn accepts(&self, value: &Value) -> bool {
        self.validator.is_valid(value)
            || match value {
                Value::Array(items) => !items.is_empty() && items.iter().all(|item| self.accepts(item)),
                Value::String(text) => serde_json::from_str(text).is_ok_and(|spelt: Value| {
                    (spelt.is_number() || spelt.is_boolean()) && self.validator.is_valid(&spelt)
                }),
                _ => false,
            }
    }
}

/// Refuses a keyword that would be ignored, and adds the type that the keywords imply.
fn tighten(schema: &mut Value) -> Parsed<()> {
    let fields = match schema {
        Value::Bool(_) => return Ok(()),
        Value::Object(fields) => fields,
        _ => {
            return Err(Problem::new("a condition is a JSON Schema")
                .help("write it like `{maximum: 100}` or `{const: usd}`"));
        }
    };
    let known: Vec<&str> = TYPED.iter().flat_map(|(_, keys)| *keys).chain(UNTYPED).copied().collect();
    for (key, inner) in fields.iter_mut() {
        match (key.as_str(), inner) {
            (key, _) if !known.contains(&key) => {
                return Err(
                    Problem::new(format!("unknown keyword `{key}` in a condition")).choices(key, &known)
                );
            }
            ("anyOf" | "allOf" | "oneOf", Value::Array(all)) => all.iter_mut().try_for_each(tighten)?,
            ("properties", Value::Object(all)) => all.values_mut().try_for_each(tighten)?,
            ("items" | "contains" | "additionalProperties", inner) => tighten(inner)?,
            // A type added under `not` would let every other type through, so it goes outside.
            ("not", inner) => tighten(&mut inner.clone())?,
            _ => {}
        }
    }
    let has =
        |key: &&str| fields.contains_key(*key) || fields.get("not").is_some_and(|not| not.get(key).is_some());
    let implied: Vec<&str> =
        TYPED.iter().filter(|(_, keys)| keys.iter().any(has)).map(|(kind, _)| *kind).collect();
    if !implied.is_empty() {
        fields.entry("type").or_insert(implied.into());
    }
    Ok(())
}
