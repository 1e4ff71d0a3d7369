//! Judges a value by a JSON Schema, in each of the ways that a server might read the value.
//!
//! One reading is enough to meet what a schema asks for, and one is enough to meet what it forbids. So the
//! keywords that hold other schemas are followed here, and the rest are left to a validator.

use std::cell::RefCell;
use std::collections::HashMap;

use jsonschema::Validator;
use serde_json::{Value, json};

use crate::syntax::{Parsed, Problem};

/// JSON Schema applies each of these to one type alone, and passes any other. Here they demand it.
const TYPED: [(&str, &[&str]); 4] = [
    ("number", &["maximum", "minimum", "exclusiveMaximum", "exclusiveMinimum", "multipleOf"]),
    ("string", &["pattern", "maxLength", "minLength", "format"]),
    ("array", &["items", "maxItems", "minItems", "uniqueItems", "contains"]),
    ("object", &["properties", "required", "additionalProperties", "maxProperties", "minProperties"]),
];
const UNTYPED: &[&str] = &["type", "enum", "const", "anyOf", "allOf", "oneOf", "not", "title", "description"];
const NESTING: &[&str] =
    &["not", "allOf", "anyOf", "oneOf", "items", "contains", "properties", "additionalProperties"];
const TRUTHS: [(bool, [&str; 4]); 2] =
    [(true, ["true", "1", "yes", "on"]), (false, ["false", "0", "no", "off"])];

#[derive(Debug)]
pub(crate) struct Shape {
    /// The types that its keywords imply.
    kinds: Validator,
    /// The keywords that hold no other schema.
    own: Validator,
    names_values: bool,
    not: Option<Box<Self>>,
    all_of: Vec<Self>,
    any_of: Vec<Self>,
    one_of: Vec<Self>,
    items: Option<Box<Self>>,
    contains: Option<Box<Self>>,
    properties: Vec<(String, Self)>,
    other_properties: Option<Box<Self>>,
}

/// A value that is being judged. Each item of a list asks the same of it, so it remembers its answers.
struct Whole<'a> {
    value: &'a Value,
    might_fit: RefCell<HashMap<*const Shape, bool>>,
}

impl<'a> Whole<'a> {
    fn of(value: &'a Value) -> Self {
        Self { value, might_fit: RefCell::default() }
    }

    fn might_fit(&self, shape: &Shape) -> bool {
        *self.might_fit.borrow_mut().entry(shape).or_insert_with(|| shape.might_fit(self.value))
    }
}

impl Shape {
    pub fn read(schema: &Value) -> Parsed<Self> {
        let shape = Self::read_part(schema)?;
        // Only the whole schema shows whether the keywords that hold others are well formed.
        validator(schema).map(|_| shape)
    }

    fn read_part(schema: &Value) -> Parsed<Self> {
        refuse_unknown_keywords(schema)?;
        let one = |key| schema.get(key).map(|inner| Self::read_part(inner).map(Box::new)).transpose();
        let many = |key| -> Parsed<Vec<Self>> {
            schema.get(key).and_then(Value::as_array).into_iter().flatten().map(Self::read_part).collect()
        };
        let named = schema.get("properties").and_then(Value::as_object).into_iter().flatten();
        let own = match schema {
            Value::Object(keywords) => {
                let plain = keywords.iter().filter(|(key, _)| !NESTING.contains(&key.as_str()));
                plain.map(|(key, value)| (key.clone(), value.clone())).collect()
            }
            truth => truth.clone(),
        };
        Ok(Self {
            kinds: validator(&implied_types(schema))?,
            own: validator(&own)?,
            names_values: ["const", "enum"].iter().any(|key| schema.get(key).is_some()),
            not: one("not")?,
            all_of: many("allOf")?,
            any_of: many("anyOf")?,
            one_of: many("oneOf")?,
            items: one("items")?,
            contains: one("contains")?,
            properties: named
                .map(|(key, inner)| Ok((key.clone(), Self::read_part(inner)?)))
                .collect::<Parsed<_>>()?,
            other_properties: one("additionalProperties")?,
        })
    }

    /// A list also passes if each item does, and text if the number or truth value that it spells does.
    pub fn accepts(&self, value: &Value) -> bool {
        self.accepts_part(value, &Whole::of(value))
    }

    fn accepts_part(&self, part: &Value, whole: &Whole<'_>) -> bool {
        self.fits(part, whole)
            || match part {
                Value::Array(items) => {
                    !items.is_empty() && items.iter().all(|item| self.accepts_part(item, whole))
                }
                _ => spelt(part).is_some_and(|spelt| self.fits(&spelt, whole)),
            }
    }

    /// Whether this one reading of `whole` fits, while no reading of it is forbidden.
    fn fits(&self, reading: &Value, whole: &Whole<'_>) -> bool {
        let fits = |inner: &Self| inner.fits(reading, whole);
        self.kinds.is_valid(reading)
            && self.own.is_valid(reading)
            && self.not.as_ref().is_none_or(|forbidden| !whole.might_fit(forbidden))
            && self.all_of.iter().all(fits)
            && (self.any_of.is_empty() || self.any_of.iter().any(fits))
            && (self.one_of.is_empty() || self.one_of.iter().filter(|inner| fits(inner)).count() == 1)
            && self.members_pass(reading, |inner, member| inner.fits(member, &Whole::of(member)))
    }

    /// Whether some server could take the value for one that fits. A value of the wrong type could be anything.
    fn might_fit(&self, value: &Value) -> bool {
        let mut readings = self.readings(value);
        readings.retain(|reading| self.kinds.is_valid(reading));
        let might_fit = |reading: &Value| {
            let might_fit = |inner: &Self| inner.might_fit(reading);
            self.own.is_valid(reading)
                && self.not.as_ref().is_none_or(|inner| !inner.fits(reading, &Whole::of(reading)))
                && self.all_of.iter().all(might_fit)
                && [&self.any_of, &self.one_of].iter().all(|all| all.is_empty() || all.iter().any(might_fit))
                && self.members_pass(reading, Self::might_fit)
        };
        readings.is_empty() || readings.iter().any(might_fit)
    }

    fn readings(&self, value: &Value) -> Vec<Value> {
        let mut all = vec![value.clone()];
        match value {
            Value::Array(items) => all.extend(items.iter().flat_map(|item| self.readings(item))),
            Value::Object(_) | Value::Null => {}
            _ if self.names_values => all.extend(spelt(value).into_iter().chain(converted(value))),
            _ => all.extend(spelt(value)),
        }
        all
    }

    /// Whether the items of a list, or the members of an object, pass the schemas that are for them.
    fn members_pass(&self, value: &Value, passes: impl Fn(&Self, &Value) -> bool) -> bool {
        match value {
            Value::Array(all) => {
                self.items.as_ref().is_none_or(|inner| all.iter().all(|item| passes(inner, item)))
                    && self.contains.as_ref().is_none_or(|inner| all.iter().any(|item| passes(inner, item)))
            }
            Value::Object(members) => members.iter().all(|(key, member)| {
                let named = self.properties.iter().filter(|(name, _)| name.eq_ignore_ascii_case(key));
                let is_listed = self.properties.iter().any(|(name, _)| name == key);
                let other = self.other_properties.as_deref().filter(|_| !is_listed);
                named.map(|(_, inner)| inner).chain(other).all(|inner| passes(inner, member))
            }),
            _ => true,
        }
    }
}

/// The number or truth value that a text spells, as JSON would.
fn spelt(value: &Value) -> Option<Value> {
    serde_json::from_str(value.as_str()?).ok().filter(|spelt: &Value| spelt.is_number() || spelt.is_boolean())
}

/// What a lenient server makes of a value where it wants text, a number or a truth value.
fn converted(value: &Value) -> Vec<Value> {
    let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
    let number = text.parse().ok().and_then(serde_json::Number::from_f64).map(Value::Number);
    let truth = TRUTHS.iter().find(|(_, words)| words.contains(&text.to_lowercase().as_str()));
    number.into_iter().chain(truth.map(|(truth, _)| Value::Bool(*truth))).chain([text.into()]).collect()
}

fn validator(schema: &Value) -> Parsed<Validator> {
    let options = jsonschema::options().should_validate_formats(true).should_ignore_unknown_formats(false);
    options.build(schema).map_err(|error| Problem::new(format!("not a JSON Schema: {error}")))
}

fn refuse_unknown_keywords(schema: &Value) -> Parsed<()> {
    if !schema.is_object() && !schema.is_boolean() {
        return Err(Problem::new("a condition is a JSON Schema")
            .help("write it like `{maximum: 100}` or `{const: usd}`"));
    }
    let known: Vec<&str> = TYPED.iter().flat_map(|(_, keys)| *keys).chain(UNTYPED).copied().collect();
    match schema.as_object().into_iter().flatten().find(|(key, _)| !known.contains(&key.as_str())) {
        Some((key, _)) => {
            Err(Problem::new(format!("unknown keyword `{key}` in a condition")).choices(key, &known))
        }
        None => Ok(()),
    }
}

/// A keyword under `not` implies its type too, or every other type would pass.
fn implied_types(schema: &Value) -> Value {
    let has =
        |key: &&str| schema.get(key).is_some() || schema.get("not").is_some_and(|not| not.get(key).is_some());
    let implied: Vec<&str> =
        TYPED.iter().filter(|(_, keys)| keys.iter().any(has)).map(|(kind, _)| *kind).collect();
    if implied.is_empty() || schema.get("type").is_some() { json!(true) } else { json!({ "type": implied }) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_reading_of_a_value_gets_past_a_not() {
        let cases: Vec<Value> =
            serde_json::from_str(include_str!("../../tests/fixtures/shapes.json")).unwrap();
        for case in cases {
            let shape = Shape::read(&case["schema"]).unwrap();
            for (list, wanted) in [("passes", true), ("fails", false)] {
                for value in case[list].as_array().unwrap() {
                    assert_eq!(shape.accepts(value), wanted, "{value} under {}", case["schema"]);
                }
            }
        }
    }

    /// Were the whole list searched again for each of its items, this would take hours.
    #[test]
    fn a_long_list_under_a_not_is_searched_once() {
        let shape = Shape::read(&json!({ "type": "string", "not": { "const": "admin" } })).unwrap();
        let mut names = vec![json!("user"); 100_000];
        assert!(shape.accepts(&names.clone().into()));
        names.push(json!("admin"));
        assert!(!shape.accepts(&names.into()));
    }
}
