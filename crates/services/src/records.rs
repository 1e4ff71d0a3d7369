//! The records that the JSON API and the log feed serve, and how a query searches them.

use std::collections::{BTreeMap, HashSet};

use hyper::StatusCode;
use serde_json::{Map, Value, json};

use crate::digits::text;
use crate::http::Refused;

pub(crate) type Record = Map<String, Value>;

/// The records of each collection, by its name.
pub(crate) type Collections = BTreeMap<String, Vec<Record>>;

/// What a path leads to.
pub(crate) struct Place {
    pub collection: String,
    pub id: Option<String>,
    /// The field that a record may have in place of that `id`.
    pub key: String,
    /// The collection and the id that it lies under.
    pub parent: Option<(String, String)>,
}

/// Whether the record's field is `wanted`, or is a list that holds it.
pub(crate) fn has(record: &Record, field: &str, wanted: &str) -> bool {
    record.get(field).is_some_and(|value| match value {
        Value::Array(items) => items.iter().any(|item| text(item) == wanted),
        one => text(one) == wanted,
    })
}

fn mentions(value: &Value, words: &str) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| mentions(item, words)),
        Value::Object(fields) => fields.values().any(|field| mentions(field, words)),
        one => text(one).to_lowercase().contains(words),
    }
}

/// The records that fit `query`. `q` searches every field, `limit` and `offset` page, and any
/// other parameter is a field's value.
pub(crate) fn list<'a>(records: impl Iterator<Item = &'a Record>, query: &str) -> Result<Value, Refused> {
    let (mut found, mut offset, mut limit): (Vec<_>, _, _) = (records.collect(), 0, usize::MAX);
    let fields: HashSet<&String> = found.iter().flat_map(|record| record.keys()).collect();
    for (name, value) in form_urlencoded::parse(query.as_bytes()) {
        let number = || {
            value.parse().map_err(|_| (StatusCode::BAD_REQUEST, format!("`{name}` must be a whole number")))
        };
        match &*name {
            "offset" => offset = number()?,
            "limit" => limit = number()?,
            "q" => found.retain(|record| record.values().any(|field| mentions(field, &value.to_lowercase()))),
            _ if fields.contains(&name.to_string()) => found.retain(|record| has(record, &name, &value)),
            _ => {}
        }
    }
    Ok(found.into_iter().skip(offset).take(limit).map(|record| json!(record)).collect())
}
