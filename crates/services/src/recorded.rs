//! Answers with the responses in `responses.json`, which `learn --world` writes and a person may edit.
//!
//! A request gets the response whose own request was most like it. Where that had other ids or values, the
//! response has the new ones in their place.

use std::collections::BTreeMap;
use std::path::Path;
use std::{fs, io};

use bytes::Bytes;
use hyper::header::{HeaderName, HeaderValue};
use hyper::{Request, StatusCode};
use percent_encoding::percent_decode_str;
use serde::Deserialize;
use serde_json::Value;

use crate::http::{FullResponse, refusal, response};
use crate::seeds::Seed;

/// A shorter value could be a part of any text by chance, so only a whole string is replaced for it.
const SHORTEST_INSIDE: usize = 6;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    method: String,
    /// With a `*` for each id.
    path: String,
    /// The path and the query, as they were asked for.
    asked: Option<String>,
    /// AWS names the operation in a header.
    action: Option<String>,
    #[serde(default)]
    sent: String,
    status: u16,
    #[serde(default)]
    headers: BTreeMap<String, String>,
    json: Option<Value>,
    text: Option<String>,
    file: Option<String>,
    #[serde(skip)]
    was_given: bool,
}

pub(crate) struct Recorded(Vec<Entry>);

/// The parts of a request's path by their places, and the fields of its query and body by their names.
fn values_of(target: &str, body: &str) -> BTreeMap<String, String> {
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    let parts = path.split(['/', ':']).enumerate();
    let mut values = BTreeMap::from_iter(
        parts.map(|(at, part)| (format!("/{at}"), percent_decode_str(part).decode_utf8_lossy().into_owned())),
    );
    values.extend(form_urlencoded::parse(query.as_bytes()).into_owned());
    match serde_json::from_str::<serde_json::Map<String, Value>>(body) {
        Ok(fields) => {
            values.extend(fields.into_iter().map(|(name, value)| (name, crate::digits::text(&value))))
        }
        Err(_) => values.extend(form_urlencoded::parse(body.as_bytes()).into_owned()),
    }
    values
}

fn fits(pattern: &str, path: &str) -> bool {
    let mut parts = path.trim_end_matches('/').split('/');
    for wanted in pattern.trim_end_matches('/').split('/') {
        match (wanted.strip_prefix('*'), parts.next()) {
            (Some("*"), _) => return true,
            (Some(ending), Some(part)) if part.ends_with(ending) => {}
            (None, Some(part)) if part == wanted => {}
            _ => return false,
        }
    }
    parts.next().is_none()
}

/// Each of `changes` is a name, the value that it had, and the one that it has now.
fn carry_over(name: &str, value: &mut Value, changes: &[(&String, &String, &String)]) {
    match value {
        Value::Array(items) => items.iter_mut().for_each(|item| carry_over(name, item, changes)),
        Value::Object(fields) => fields.iter_mut().for_each(|(name, inner)| carry_over(name, inner, changes)),
        Value::String(text) => {
            let is_it = |(own, old, _): &&(&String, &String, &String)| {
                *old == text && (*own == name || old.len() > 2)
            };
            match changes.iter().find(is_it) {
                Some((_, _, new)) => text.clone_from(new),
                None => {
                    for (_, old, new) in changes.iter().filter(|(_, old, _)| old.len() >= SHORTEST_INSIDE) {
                        *text = text.replace(*old, new);
                    }
                }
            }
        }
        Value::Number(number) => {
            let is_its =
                |own: &str| own == name || (own.starts_with('/') && ["id", "number"].contains(&name));
            let change = changes.iter().find(|(own, old, _)| is_its(own) && **old == number.to_string());
            *number = change.and_then(|(_, _, new)| new.parse().ok()).unwrap_or(number.clone());
        }
        _ => {}
    }
}

impl Recorded {
    pub fn open() -> io::Result<Self> {
        let seed = Seed { file: "responses.json".to_owned(), name: String::new() };
        serde_json::from_str(&seed.text()?).map(Self).map_err(|error| seed.fault(&error))
    }

    pub fn answer(&mut self, request: &Request<Bytes>) -> FullResponse {
        let target = request.uri().path_and_query().map_or("/", |target| target.as_str());
        let now = values_of(target, &String::from_utf8_lossy(request.body()));
        let action = request.headers().get("x-amz-target").and_then(|action| action.to_str().ok());
        let then = |entry: &Entry| values_of(entry.asked.as_ref().unwrap_or(&entry.path), &entry.sent);
        let candidates = self.0.iter_mut().enumerate().filter(|(_, entry)| {
            entry.method == request.method().as_str()
                && fits(&entry.path, request.uri().path())
                && entry.action.as_deref() == action
        });
        // Equal ones are given in their order, and the last of them from then on.
        let rank = |(at, entry): &(usize, &mut Entry)| {
            let alike = then(entry).iter().filter(|(name, value)| now.get(*name) == Some(value)).count();
            (alike, !entry.was_given, if entry.was_given { *at } else { usize::MAX - at })
        };
        let Some((_, entry)) = candidates.max_by_key(rank) else {
            return refusal(StatusCode::NOT_FOUND, "no recorded response is for this method and path");
        };
        entry.was_given = true;
        let old = then(entry);
        let changes =
            old.iter().filter_map(|(name, old)| Some((name, old, now.get(name).filter(|new| *new != old)?)));
        entry
            .response(&Vec::from_iter(changes))
            .unwrap_or_else(|error| refusal(StatusCode::INTERNAL_SERVER_ERROR, &error.to_string()))
    }
}

impl Entry {
    fn response(&self, changes: &[(&String, &String, &String)]) -> io::Result<FullResponse> {
        let (kind, body) = match (self.json.clone(), &self.file) {
            (Some(mut json), _) => {
                carry_over("", &mut json, changes);
                ("application/json", json.to_string().into_bytes())
            }
            (_, Some(file)) => ("application/octet-stream", fs::read(Path::new(file))?),
            _ => ("text/plain", self.text.clone().unwrap_or_default().into_bytes()),
        };
        let mut response = response(StatusCode::from_u16(self.status).map_err(io::Error::other)?, kind, body);
        for (name, value) in &self.headers {
            let name = HeaderName::try_from(name).map_err(io::Error::other)?;
            response.headers_mut().insert(name, HeaderValue::try_from(value).map_err(io::Error::other)?);
        }
        Ok(response)
    }
}

#[test]
fn a_request_gets_the_likest_response_in_turn_with_its_own_ids_in_it() {
    use serde_json::json;
    let charge = |id: &str, state| json!({ "method": "GET", "path": "/charges/*", "asked": format!("/charges/{id}"), "status": 200, "json": { "id": id, "url": format!("/charges/{id}/refunds"), "state": state } });
    let refund = json!({ "method": "POST", "path": "/refunds", "sent": "charge=ch_001&amount=5", "status": 200, "json": { "charge": "ch_001", "amount": 5, "fee": 5 } });
    let entries =
        json!([charge("ch_001", "new"), charge("ch_002", "lost"), charge("ch_001", "paid"), refund]);
    let mut recorded = Recorded(serde_json::from_value(entries).unwrap());
    let mut ask = |method: &str, path: &str, body: &'static str| {
        let response =
            recorded.answer(&Request::builder().method(method).uri(path).body(body.into()).unwrap());
        crate::http::json_of(response)
    };
    let states = ["ch_002", "ch_001", "ch_001", "ch_001"]
        .map(|id| ask("GET", &format!("/charges/{id}"), "")["state"].clone());
    assert_eq!(states, ["lost", "new", "paid", "paid"]);
    assert_eq!(
        ask("GET", "/charges/ch_777", ""),
        json!({ "id": "ch_777", "url": "/charges/ch_777/refunds", "state": "paid" })
    );
    assert_eq!(
        ask("POST", "/refunds", "charge=ch_777&amount=9"),
        json!({ "charge": "ch_777", "amount": 9, "fee": 5 })
    );
    assert!(ask("POST", "/charges/ch_001", "")["error"].is_string());
}
