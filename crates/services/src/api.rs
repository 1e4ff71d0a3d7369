//! A JSON API over collections of records. Each is the file `NAME.json`, which every change rewrites.

use std::collections::{BTreeMap, HashSet};
use std::{fs, io};

use bytes::Bytes;
use hyper::{Request, StatusCode};
use serde_json::{Value, json};

use crate::digits::{self, text};
use crate::http::{self, FullResponse, Refused, data};
use crate::openapi::Description;
use crate::records::{Collections, Place, Record, has, list};
use crate::seeds;

pub(crate) struct Api {
    collections: Collections,
    /// The file of each collection that came from one.
    files: BTreeMap<String, String>,
    description: Option<Description>,
    /// The highest id that each collection has had, so that none is given twice.
    highest: BTreeMap<String, u64>,
}

fn missing() -> Refused {
    (StatusCode::NOT_FOUND, "not found".to_owned())
}

fn singular(collection: &str) -> String {
    let plain = || collection.strip_suffix('s').unwrap_or(collection).to_owned();
    collection.strip_suffix("ies").map_or_else(plain, |stem| format!("{stem}y"))
}

/// The record in an envelope such as `{"ticket": {…}}` or `{"data": {…}}`, or else the body itself.
fn unwrapped(body: Record, collection: &str) -> Record {
    let inner = body.get(&singular(collection)).or(body.get("data")).and_then(Value::as_object);
    inner.filter(|_| body.len() == 1).cloned().unwrap_or(body)
}

impl Api {
    /// A file replaces the collection of its name among `samples` and the description's examples.
    pub fn open(samples: Collections) -> io::Result<Self> {
        let description = Description::find()?;
        let mut collections = samples;
        collections.extend(description.iter().flat_map(Description::examples));
        let mut files = BTreeMap::new();
        for seed in seeds::with_ending(&["json"])?.iter().filter(|seed| !Description::is_in(seed)) {
            let records = digits::read(seed.text()?.as_bytes()).map_err(|error| {
                io::Error::other(format!("{} is not a list of objects: {error}", seed.file))
            })?;
            collections.insert(seed.name.clone(), records);
            if let Some(other) = files.insert(seed.name.clone(), seed.file.clone()) {
                return Err(seed.fault(&format!("{other} is the same collection")));
            }
        }
        if collections.is_empty() {
            return Err(io::Error::other("its workspace holds no NAME.json, and no openapi.yaml"));
        }
        let mut api = Self { collections: BTreeMap::new(), files, description, highest: BTreeMap::new() };
        for (name, mut records) in collections {
            for record in &records {
                api.note_id(&name, record);
            }
            let mut ids = HashSet::new();
            for record in &mut records {
                let id = text(record.entry("id").or_insert_with(|| api.next_id(&name)));
                if !ids.insert(id.clone()) {
                    return Err(io::Error::other(format!("two records of {name} have the id {id}")));
                }
            }
            api.collections.insert(name.clone(), records);
            api.save(&name)?;
        }
        Ok(api)
    }

    fn note_id(&mut self, collection: &str, record: &Record) {
        let highest = self.highest.entry(collection.to_owned()).or_default();
        *highest = record.get("id").and_then(|id| text(id).parse().ok()).unwrap_or(0).max(*highest);
    }

    fn next_id(&mut self, collection: &str) -> Value {
        let highest = self.highest.entry(collection.to_owned()).or_default();
        *highest = highest.saturating_add(1);
        json!(highest)
    }

    fn save(&self, name: &str) -> io::Result<()> {
        let file = self.files.get(name).cloned().unwrap_or_else(|| format!("{name}.json"));
        fs::write(file, digits::written(&format!("{:#}\n", json!(self.collections.get(name)))))
    }

    pub fn answer(&mut self, request: &Request<Bytes>) -> FullResponse {
        let (mut status, mut body) = match self.act(request) {
            Ok(answer) => answer,
            Err((status, why)) if self.description.is_some() => {
                (status, json!({ "error": why, "message": why }))
            }
            Err((status, why)) => (status, json!({ "error": why })),
        };
        if let Some(description) = &self.description {
            (status, body) =
                description.shaped(request.method().as_str(), &http::segments(request), status, body);
        }
        match status {
            StatusCode::NO_CONTENT => http::response(status, "application/json", ""),
            _ => data(status, &body),
        }
    }

    /// Whatever comes before the first collection's name, such as `/api/v2`, is passed over.
    fn place(&self, segments: &[String]) -> Option<Place> {
        let is_known = |name: &String| self.collections.contains_key(name);
        let (parent, collection, id) = match segments.get(segments.iter().position(is_known)?..)? {
            [name] => (None, name, None),
            [name, id] => (None, name, Some(id)),
            [outer, outer_id, name, id @ ..] if id.len() < 2 => {
                (Some((outer.clone(), outer_id.clone())), name, id.first())
            }
            _ => return None,
        };
        Some(Place { collection: collection.clone(), id: id.cloned(), key: "id".to_owned(), parent })
    }

    /// The field by which a record names its parent, such as `ticket_id`, and the parent's id.
    fn link(&self, (outer, id): &(String, String)) -> Result<(String, Value), Refused> {
        let found = match self.collections.get(outer) {
            Some(all) => all.iter().find(|one| has(one, "id", id)).and_then(|one| one.get("id").cloned()),
            None => Some(json!(id)),
        };
        Ok((format!("{}_id", singular(outer)), found.ok_or_else(missing)?))
    }

    fn act(&mut self, request: &Request<Bytes>) -> Result<(StatusCode, Value), Refused> {
        let (method, segments) = (request.method().as_str(), http::segments(request));
        if segments.is_empty() && method == "GET" {
            return Ok((
                StatusCode::OK,
                self.collections.keys().map(|name| (name, format!("/{name}"))).collect(),
            ));
        }
        let Place { collection: name, id, key, parent } = match &self.description {
            Some(description) => description.place(method, &segments, request.body())?,
            None => self.place(&segments).ok_or_else(missing)?,
        };
        let (may_be_wrapped, body) = (self.description.is_some(), request.body());
        let given =
            || match digits::read::<Record>(if body.is_empty() && method == "POST" { b"{}" } else { body }) {
                Ok(record) if may_be_wrapped => Ok(unwrapped(record, &name)),
                Ok(record) => Ok(record),
                Err(_) => Err((StatusCode::BAD_REQUEST, "the body must be a JSON object".to_owned())),
            };
        let link = parent.as_ref().map(|parent| self.link(parent)).transpose()?;
        let is_under =
            |record: &Record| link.as_ref().is_none_or(|(field, id)| has(record, field, &text(id)));
        let records = self.collections.get_mut(&name).ok_or_else(missing)?;
        let at = id
            .map(|id| {
                records
                    .iter()
                    .position(|one| {
                        has(one, if one.contains_key(&key) { &key } else { "id" }, &id) && is_under(one)
                    })
                    .ok_or_else(missing)
            })
            .transpose()?;
        let answer = match (method, at, at.and_then(|at| records.get_mut(at))) {
            ("GET" | "HEAD", _, Some(record)) => return Ok((StatusCode::OK, json!(record))),
            ("GET" | "HEAD", ..) => {
                let query = request.uri().query().unwrap_or("");
                return Ok((StatusCode::OK, list(records.iter().filter(|one| is_under(one)), query)?));
            }
            ("PUT" | "PATCH", _, Some(record)) => {
                let fields = given()?.into_iter().filter(|(field, _)| field != "id").chain(link);
                record.retain(|field, _| method == "PATCH" || field == "id");
                record.extend(fields);
                (StatusCode::OK, json!(record))
            }
            ("DELETE", Some(at), _) => (StatusCode::NO_CONTENT, records.remove(at).into()),
            ("POST", None, _) => {
                let mut record = given()?;
                if record.get("id").is_some_and(|id| records.iter().any(|one| has(one, "id", &text(id)))) {
                    return Err((StatusCode::CONFLICT, "a record has this id already".to_owned()));
                }
                self.note_id(&name, &record);
                record.entry("id").or_insert_with(|| self.next_id(&name));
                record.extend(link);
                self.collections.entry(name.clone()).or_default().push(record.clone());
                (StatusCode::CREATED, record.into())
            }
            _ => return Err((StatusCode::METHOD_NOT_ALLOWED, format!("{method} is not allowed here"))),
        };
        self.save(&name).map_err(|error| (StatusCode::INSUFFICIENT_STORAGE, error.to_string()))?;
        Ok(answer)
    }
}

#[test]
fn only_a_lone_field_with_the_records_own_name_is_an_envelope() {
    let inner = json!({ "subject": "a" });
    for (body, is_one) in [
        (json!({ "reply": inner }), true),
        (json!({ "data": inner }), true),
        (json!({ "author": inner }), false),
        (json!({ "reply": inner, "id": 1 }), false),
    ] {
        let record = unwrapped(body.as_object().unwrap().clone(), "replies");
        assert_eq!(&Value::from(record), if is_one { &inner } else { &body });
    }
}
