//! An OpenAPI 3 file: the routes that an API has, the bodies that they take, and records to start with.

use std::io;

use hyper::StatusCode;
use jsonschema::Validator;
use serde_json::{Value, json};

use crate::records::{Collections, Place};
use crate::seeds::{self, Seed};
use crate::shapes::Shapes;

const METHODS: [&str; 5] = ["get", "post", "put", "patch", "delete"];
const JSON_BODY: &str = "content/application~1json";

pub(crate) struct Description {
    whole: Value,
    operations: Vec<Operation>,
}

struct Operation {
    method: String,
    template: Vec<String>,
    body: Option<Validator>,
    example: Option<Value>,
    /// Each status that it states, with the schema of its JSON.
    responses: Vec<(String, Option<Value>)>,
}

fn is_variable(segment: &str) -> bool {
    segment.starts_with('{')
}

/// What `pointer` leads to, through any `$ref` within the file.
fn follow<'a>(whole: &'a Value, from: &'a Value, pointer: &str) -> Option<&'a Value> {
    let resolve = |value: &'a Value| {
        value.get("$ref").and_then(|to| whole.pointer(to.as_str()?.strip_prefix('#')?)).unwrap_or(value)
    };
    pointer.split('/').try_fold(resolve(from), |value, step| value.pointer(&format!("/{step}")).map(resolve))
}

/// Rewrites the words that OpenAPI 3.0 has of its own as JSON Schema. It also makes a `readOnly` field
/// optional, since a request does not carry it.
fn as_json_schema(value: &mut Value) {
    match value {
        Value::Array(items) => {
            for item in items {
                as_json_schema(item);
            }
        }
        Value::Object(fields) => {
            if let Some(kind) =
                fields.get("type").filter(|_| fields.get("nullable") == Some(&json!(true))).cloned()
            {
                fields.insert("type".to_owned(), json!([kind, "null"]));
            }
            for (flag, bound) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
                if let Some(is_exclusive) = fields.get(flag).and_then(Value::as_bool) {
                    fields.shift_remove(flag);
                    if is_exclusive && let Some(number) = fields.shift_remove(bound) {
                        fields.insert(flag.to_owned(), number);
                    }
                }
            }
            let properties = fields.get("properties").cloned().unwrap_or_default();
            let is_given = |name: &Value| {
                name.as_str().and_then(|name| properties.get(name)?.get("readOnly")) != Some(&json!(true))
            };
            if let Some(Value::Array(names)) = fields.get_mut("required") {
                names.retain(is_given);
            }
            for field in fields.values_mut() {
                as_json_schema(field);
            }
        }
        _ => {}
    }
}

impl Description {
    pub fn is_in(seed: &Seed) -> bool {
        seed.name.eq_ignore_ascii_case("openapi")
    }

    pub fn find() -> io::Result<Option<Self>> {
        let Some(seed) = seeds::with_ending(&["json", "yaml", "yml"])?.into_iter().rfind(Self::is_in) else {
            return Ok(None);
        };
        Self::read(&seed.text()?).map(Some).map_err(|cause| seed.fault(&cause))
    }

    fn read(text: &str) -> Result<Self, String> {
        let whole: Value = serde_json::from_str(text)
            .or_else(|_| contract::parse_data(text))
            .map_err(|cause| cause.to_string())?;
        let paths = whole
            .get("openapi")
            .and(whole.get("paths"))
            .and_then(Value::as_object)
            .ok_or("it is not OpenAPI 3, with `paths`")?;
        let mut operations = Vec::new();
        for (path, item) in paths {
            for (method, operation) in
                METHODS.iter().filter_map(|method| Some((method, follow(&whole, item, method)?)))
            {
                let validator = |schema: &Value| {
                    let mut schema = json!({ "allOf": [schema], "components": whole.get("components") });
                    as_json_schema(&mut schema);
                    jsonschema::validator_for(&schema)
                        .map_err(|error| format!("the body of {method} {path}: {error}"))
                };
                let reply = follow(&whole, operation, &format!("responses/200/{JSON_BODY}"));
                let example = reply.and_then(|reply| {
                    let named =
                        || follow(&whole, reply.get("examples")?.as_object()?.values().next()?, "value");
                    reply.get("example").or_else(named).or_else(|| follow(&whole, reply, "schema/example"))
                });
                operations.push(Operation {
                    method: method.to_uppercase(),
                    template: path
                        .split('/')
                        .filter(|segment| !segment.is_empty())
                        .map(str::to_owned)
                        .collect(),
                    body: follow(&whole, operation, &format!("requestBody/{JSON_BODY}/schema"))
                        .map(validator)
                        .transpose()?,
                    example: example.cloned(),
                    responses: (follow(&whole, operation, "responses")
                        .and_then(Value::as_object)
                        .into_iter()
                        .flatten())
                    .map(|(status, one)| {
                        (status.clone(), follow(&whole, one, &format!("{JSON_BODY}/schema")).cloned())
                    })
                    .collect(),
                });
            }
        }
        Ok(Self { whole, operations })
    }

    /// Every collection that a path names, with the example of its list if there is one.
    pub fn examples(&self) -> Collections {
        let mut collections = Collections::new();
        for operation in &self.operations {
            let Some(Place { collection, id, .. }) = operation.place(&operation.template) else { continue };
            let example = operation.example.clone().filter(|_| operation.method == "GET" && id.is_none());
            let records = collections.entry(collection).or_default();
            // The list may lie in an envelope.
            let inner = example
                .as_ref()
                .and_then(|whole| whole.as_object()?.values().find(|one| one.is_array()).cloned());
            if let Some(Ok(list)) = inner.or(example).map(serde_json::from_value) {
                *records = list;
            }
        }
        collections
    }

    /// The status and the body that the file states, for what would else be answered with these.
    pub fn shaped(
        &self,
        method: &str,
        segments: &[String],
        status: StatusCode,
        body: Value,
    ) -> (StatusCode, Value) {
        let responses = self.operation(method, segments).map_or(&[][..], |operation| &operation.responses);
        let stating = |wanted: &str| responses.iter().find(|(own, _)| own.eq_ignore_ascii_case(wanted));
        let other = match status.is_success() {
            true => responses.iter().find(|(own, _)| own.starts_with('2')),
            false => stating("4XX").or(stating("default")),
        };
        let Some((stated, schema)) = stating(status.as_str()).or(other) else { return (status, body) };
        let status = stated.parse().unwrap_or(status);
        let unstated = Vec::from_iter(["success", "ok"].into_iter().filter(|name| body.get(name).is_none()));
        let mut shaped = schema.iter().fold(body, |body, schema| Shapes(&self.whole).fit(schema, body));
        // An envelope's word on the outcome agrees with the status.
        for name in unstated {
            if let Some(flag) = shaped.get_mut(name).filter(|flag| flag.is_boolean()) {
                *flag = status.is_success().into();
            }
        }
        (status, shaped)
    }

    pub fn place(
        &self,
        method: &str,
        segments: &[String],
        body: &[u8],
    ) -> Result<Place, (StatusCode, String)> {
        let (operation, given) =
            (self.operation(method, segments)?, serde_json::from_slice(body).unwrap_or_default());
        if let Some(error) = operation.body.as_ref().and_then(|schema| schema.validate(&given).err()) {
            return Err((StatusCode::UNPROCESSABLE_ENTITY, error.to_string()));
        }
        operation.place(segments).ok_or((StatusCode::NOT_FOUND, "not found".to_owned()))
    }

    /// Whatever comes before a path, such as the server's own `/v1`, is passed over.
    fn operation(&self, method: &str, segments: &[String]) -> Result<&Operation, (StatusCode, String)> {
        let fitting = || self.operations.iter().filter(|operation| operation.place(segments).is_some());
        let rank = |one: &Operation| {
            (one.template.len(), one.template.iter().filter(|part| !is_variable(part)).count())
        };
        let best = fitting().map(rank).max().ok_or((StatusCode::NOT_FOUND, "not found".to_owned()))?;
        let operation =
            fitting().find(|one| rank(one) == best && one.method == method.replace("HEAD", "GET"));
        operation.ok_or_else(|| (StatusCode::METHOD_NOT_ALLOWED, format!("{method} is not allowed here")))
    }
}

impl Operation {
    /// What `segments` lead to, if they fit this operation. The last fixed segment is the collection.
    fn place(&self, segments: &[String]) -> Option<Place> {
        let segments = segments.get(segments.len().checked_sub(self.template.len())?..)?;
        if !self.template.iter().zip(segments).all(|(part, given)| is_variable(part) || part == given) {
            return None;
        }
        let at = self.template.iter().rposition(|part| !is_variable(part))?;
        let parent = match (self.template.get(..at)?, segments.get(..at)?) {
            ([.., variable], [.., outer, id]) if is_variable(variable) => Some((outer.clone(), id.clone())),
            _ => None,
        };
        Some(Place {
            collection: segments.get(at)?.clone(),
            id: segments.get(at + 1..)?.last().cloned(),
            key: self.template.last()?.trim_matches(['{', '}']).to_owned(),
            parent,
        })
    }
}

#[test]
fn an_envelope_says_success_where_the_status_does() {
    let schema = serde_json::json!({ "required": ["success"], "properties": { "success": { "type": "boolean" }, "data": { "type": "object" } } });
    let responses = ["200", "404"].map(|status| (status.to_owned(), Some(schema.clone())));
    let operation = Operation {
        method: "GET".into(),
        template: vec!["tickets".into()],
        responses: responses.into(),
        body: None,
        example: None,
    };
    let description = Description { whole: Value::Null, operations: vec![operation] };
    let said = [StatusCode::OK, StatusCode::NOT_FOUND].map(|status| {
        description.shaped("GET", &["tickets".into()], status, serde_json::json!({ "id": 1 })).1["success"].clone()
    });
    assert_eq!(said, [true, false]);
}
