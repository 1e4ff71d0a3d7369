//! Gives an answer the shape that an OpenAPI file states for it.

use serde_json::{Map, Value, json};

/// A schema can refer to itself.
const MAX_DEPTH: usize = 8;

/// The schemas of one file.
#[derive(Clone, Copy)]
pub(crate) struct Shapes<'a>(pub &'a Value);

fn has_type(schema: &Map<String, Value>, kind: &str) -> bool {
    let stated = schema
        .get("type")
        .is_some_and(|own| own == kind || own.as_array().is_some_and(|all| all.contains(&json!(kind))));
    stated || (kind == "object" && schema.contains_key("properties"))
}

impl Shapes<'_> {
    /// One schema with no reference at its top. It has all of an `allOf`, and the first of other choices.
    fn flat(self, schema: &Value, depth: usize) -> Map<String, Value> {
        let mut flat = schema.as_object().cloned().unwrap_or_default();
        let referred = schema.get("$ref").and_then(|to| self.0.pointer(to.as_str()?.strip_prefix('#')?));
        let chosen = ["oneOf", "anyOf"].into_iter().filter_map(|key| schema.get(key)?.get(0));
        let all = schema.get("allOf").and_then(Value::as_array).into_iter().flatten();
        for part in referred.into_iter().chain(chosen).chain(all).filter(|_| depth < MAX_DEPTH) {
            for (key, value) in self.flat(part, depth + 1) {
                match (flat.entry(key.as_str()).or_insert(value.clone()), value) {
                    (Value::Object(own), Value::Object(more)) => own.extend(more),
                    (Value::Array(own), Value::Array(more)) if key == "required" => own.extend(more),
                    _ => {}
                }
            }
        }
        flat
    }

    /// `value` is a record or a list of them. It is wrapped and filled in as the schema asks.
    pub fn fit(self, schema: &Value, value: Value) -> Value {
        self.fit_at(schema, Some(value), 0)
    }

    fn fit_at(self, schema: &Value, value: Option<Value>, depth: usize) -> Value {
        let schema = self.flat(schema, 0);
        let stated = || {
            ["default", "const", "example"]
                .into_iter()
                .find_map(|key| schema.get(key))
                .or_else(|| schema.get("enum").or(schema.get("examples"))?.get(0))
                .cloned()
        };
        match value.or_else(stated) {
            value if depth > MAX_DEPTH => value.unwrap_or_default(),
            Some(Value::Array(all)) if !has_type(&schema, "object") => {
                let item = schema.get("items").unwrap_or(&Value::Null);
                all.into_iter().map(|one| self.fit_at(item, Some(one), depth + 1)).collect()
            }
            value @ (None | Some(Value::Array(_) | Value::Object(_))) if has_type(&schema, "object") => {
                self.object(&schema, value, depth)
            }
            Some(Value::Number(number)) if has_type(&schema, "string") && !has_type(&schema, "integer") => {
                number.to_string().into()
            }
            Some(value) => value,
            None => least(&schema),
        }
    }

    fn object(self, schema: &Map<String, Value>, value: Option<Value>, depth: usize) -> Value {
        let properties = schema.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
        let first_that_is = |kind| {
            properties
                .iter()
                .find(|(_, own)| has_type(&self.flat(own, 0), kind))
                .map(|(name, _)| name.clone())
        };
        let mut fields = match value {
            Some(Value::Array(all)) => {
                let counts = ["count", "total", "total_count", "totalCount"]
                    .into_iter()
                    .filter(|name| properties.contains_key(*name));
                let counts = Map::from_iter(counts.map(|name| (name.to_owned(), json!(all.len()))));
                first_that_is("array").map(|name| (name, all.into())).into_iter().chain(counts).collect()
            }
            // A schema that knows none of the record's fields is of an envelope round it.
            Some(Value::Object(record))
                if depth == 0
                    && !record.keys().any(|name| properties.contains_key(name))
                    && let Some(name) = first_that_is("object") =>
            {
                Map::from_iter([(name, record.into())])
            }
            Some(Value::Object(record)) => record,
            _ => Map::new(),
        };
        if schema.get("additionalProperties") == Some(&json!(false)) {
            fields.retain(|name, _| properties.contains_key(name));
        }
        let is_required = |name: &String| {
            schema.get("required").and_then(Value::as_array).is_some_and(|all| all.contains(&json!(name)))
        };
        for (name, own) in &properties {
            let flat = self.flat(own, 0);
            if flat.get("writeOnly") == Some(&json!(true)) {
                fields.shift_remove(name);
            } else if fields.contains_key(name) || is_required(name) || flat.contains_key("default") {
                fields.insert(name.clone(), self.fit_at(own, fields.get(name).cloned(), depth + 1));
            }
        }
        fields.into()
    }
}

/// The plainest value of a schema that gives no example.
fn least(schema: &Map<String, Value>) -> Value {
    match schema.get("format").and_then(Value::as_str) {
        _ if schema.get("nullable") == Some(&json!(true)) || has_type(schema, "null") => Value::Null,
        _ if has_type(schema, "array") => json!([]),
        _ if has_type(schema, "boolean") => json!(false),
        _ if has_type(schema, "integer") || has_type(schema, "number") => {
            schema.get("minimum").cloned().unwrap_or(json!(0))
        }
        Some("date-time") => json!("2026-01-01T00:00:00Z"),
        Some("date") => json!("2026-01-01"),
        Some("email") => json!("someone@example.test"),
        Some("uri" | "url") => json!("https://example.test/"),
        Some("uuid") => json!("00000000-0000-4000-8000-000000000000"),
        _ => json!(""),
    }
}

#[test]
fn a_record_and_a_list_are_wrapped_and_filled_in_until_their_schemas_accept_them() {
    let order = json!({ "$ref": "#/components/order" });
    let own = json!({ "required": ["state", "made"], "properties": { "state": { "enum": ["new", "paid"] }, "made": { "type": "string", "format": "date" }, "pin": { "writeOnly": true } } });
    let whole = json!({ "components": { "order": { "allOf": [{ "required": ["id"], "properties": { "id": { "type": "string" } } }, own] } } });
    let page = json!({ "required": ["more"], "properties": { "more": { "type": "boolean" }, "total": { "type": "integer" }, "data": { "type": "array", "items": order } } });
    let (record, fitted) =
        (json!({ "id": 7, "pin": 1234 }), json!({ "id": "7", "state": "new", "made": "2026-01-01" }));
    for (schema, value, wanted) in [
        (order.clone(), record.clone(), fitted.clone()),
        (json!({ "properties": { "order": order } }), record.clone(), json!({ "order": fitted })),
        (page, json!([record]), json!({ "data": [fitted], "total": 1, "more": false })),
    ] {
        let shaped = Shapes(&whole).fit(&schema, value.clone());
        let schema = json!({ "allOf": [schema], "components": whole["components"] });
        assert!(jsonschema::is_valid(&schema, &shaped), "{shaped}");
        assert_eq!(shaped, wanted);
    }
}
