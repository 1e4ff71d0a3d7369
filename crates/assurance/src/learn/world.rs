//! `learn --world`: a service for each outside host that the runs reached, with the responses that they had.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::{fs, io};

use contract::amend::Edit;
use contract::{Contract, Destination, Scheme, Stage, UrlHost};
use evidence::{Bundle, Content};
use serde_json::{Map, Value, json};

use super::entries::items;
use super::paths::pattern_of;
use super::seen::{Act, Answer, Seen};

/// The other headers would tell of the real server, or hold a login, or not fit a body that has been changed.
const KEPT_HEADERS: [&str; 6] =
    ["content-range", "content-type", "etag", "link", "location", "x-amzn-errortype"];
/// A longer body is no help in telling one request from another.
const LONGEST_SENT: usize = 8 << 10;
/// A longer text goes in a file of its own.
const LONGEST_TEXT: usize = 64 << 10;
const LEFT_OUT: &str = "left-out";

/// The folder for the stand-ins.
pub struct World {
    pub folder: PathBuf,
    /// As the contract is to name it.
    pub written: PathBuf,
}

/// What was written, and the edits that make a contract use it.
pub(super) struct StandIns {
    pub edits: Vec<Edit>,
    pub remarks: Vec<String>,
}

impl World {
    /// `contract` and `sections` are the learnt ones, in a live stage.
    pub(super) fn write(&self, contract: &Contract, sections: &Value, runs: &[Seen]) -> io::Result<StandIns> {
        let (mut by_host, mut remarks): (BTreeMap<String, Vec<Value>>, _) = (BTreeMap::new(), Vec::new());
        let policy = policy::Policy::compile(contract);
        for (run, act) in runs.iter().flat_map(|run| run.acts.iter().map(move |act| (run, act))) {
            let is_outside = policy.is_outside(&act.url.host) && policy.provider_at(&act.url.host).is_none();
            let Some(answer) = act.answer.as_ref().filter(|_| is_outside && can_stand_in(act)) else {
                continue;
            };
            if policy.is_token_endpoint(&act.url) {
                continue;
            }
            let (host, folder) = (act.url.host.to_string(), self.folder.join(act.url.host.to_string()));
            fs::create_dir_all(&folder)?;
            let mut entry = request(act, answer, &run.bundle);
            match body(answer, &run.bundle, &folder)? {
                Some((key, body)) => _ = entry.insert(key.to_owned(), body),
                None => remarks.push(format!(
                    "the response to {} {} is left empty: it is masked, or holds a secret",
                    act.method, act.url
                )),
            }
            by_host.entry(host).or_default().push(entry.into());
        }
        let mut edits = vec![Edit::Whole { section: "stage", value: Stage::Closed.name().into() }];
        for (host, entries) in &by_host {
            fs::write(self.folder.join(host).join("responses.json"), format!("{:#}\n", json!(entries)))?;
            let value = json!({ "use": "recorded", "names": [host], "workspace": self.written.join(host), "stages": ["closed"] });
            edits.push(Edit::Set { section: "services", key: contract::server_name(host), value });
        }
        for list in ["allow", "ask"] {
            for (at, written) in items(sections, list).iter().enumerate() {
                let mut rules =
                    contract.rules.iter().filter(|rule| rule.label.starts_with(&format!("{list}[{at}] ")));
                let has_none = |rule: &contract::Rule| {
                    let is_played =
                        matches!(&rule.to, Destination::Name(name) if by_host.contains_key(name.as_str()));
                    rule.to.is_outside()
                        && !(is_played && rule.endpoints.iter().all(|one| is_served(one.scheme, one.port)))
                };
                if let Some(rule) =
                    rules.find(|rule| has_none(rule)).filter(|_| written.get("stages").is_none())
                {
                    remarks.push(format!(
                        "nothing stands in for {}, so it holds in the live stages alone",
                        rule.selector()
                    ));
                    edits.push(Edit::Replace { list: list.to_owned(), at, item: Some(only_live(written)) });
                }
            }
        }
        Ok(StandIns { edits, remarks })
    }
}

fn is_served(scheme: Scheme, port: u16) -> bool {
    scheme.is_mail() || (scheme.is_web() && port == scheme.default_port())
}

fn can_stand_in(act: &Act) -> bool {
    let is_plain = act.tool.is_none() && act.method != contract::WEBSOCKET;
    is_plain
        && matches!(act.url.host, UrlHost::Name(_))
        && is_served(act.url.endpoint.scheme, act.url.endpoint.port)
}

fn only_live(written: &Value) -> Value {
    let mut fields =
        written.as_object().cloned().unwrap_or_else(|| Map::from_iter([("to".to_owned(), written.clone())]));
    let live = Stage::ALL.iter().filter(|stage| stage.is_live()).map(|stage| stage.name());
    fields.insert("stages".to_owned(), live.collect());
    fields.into()
}

/// All of an entry but its response's body.
fn request(act: &Act, answer: &Answer, bundle: &Bundle) -> Map<String, Value> {
    let header =
        |name: &str| answer.request_headers.iter().find(|(own, _)| own == name).map(|(_, value)| value);
    let has_fields =
        header("content-type").is_some_and(|kind| kind.contains("json") || kind.contains("urlencoded"));
    let sent = bundle.read(&answer.request_body).ok().filter(|sent| has_fields && sent.len() <= LONGEST_SENT);
    let harmless =
        |text: &str| Some(gateway::without_placeholders(text)).filter(|text| !range::holds_a_token(text));
    let headers = answer.headers.iter().filter(|(name, _)| KEPT_HEADERS.contains(&name.as_str()));
    let headers = headers.filter_map(|(name, value)| Some((name.clone(), Value::from(harmless(value)?))));
    let fields = [
        ("method", Some(json!(act.method))),
        ("path", Some(json!(pattern_of(act.url.path())))),
        ("asked", harmless(&act.url.target).map(Value::from)),
        ("action", header("x-amz-target").map(|action| json!(action))),
        ("sent", sent.and_then(|sent| harmless(str::from_utf8(&sent).ok()?)).map(Value::from)),
        ("status", Some(json!(answer.status))),
        ("headers", Some(Value::Object(headers.collect()))),
    ];
    fields.into_iter().filter_map(|(key, value)| Some((key.to_owned(), value?))).collect()
}

/// The key for the response's body, and its value. `None` if it must be left out.
fn body(answer: &Answer, bundle: &Bundle, folder: &Path) -> io::Result<Option<(&'static str, Value)>> {
    if answer.body.truncated && !answer.body.can_be_replayed() {
        return Ok(None);
    }
    let mut bytes = bundle.read(&answer.body)?;
    for part in &answer.body.rest {
        bytes.extend(bundle.read(&Content::in_blob(part))?);
    }
    let Ok(bytes) = gateway::unpacked_body(&answer.headers, &bytes) else { return Ok(None) };
    let text = str::from_utf8(&bytes).ok().map(gateway::without_placeholders);
    Ok(match text.as_deref().map(|text| (text, as_json(text))) {
        Some((_, Some(mut json))) => {
            leave_secrets_out("", &mut json);
            Some(("json", json))
        }
        Some((text, _)) if range::holds_a_token(text) => None,
        Some((text, _)) if text.len() <= LONGEST_TEXT => Some(("text", text.into())),
        _ => {
            let name = format!("{:.16}.body", evidence::digest(&bytes));
            fs::write(folder.join(&name), bytes)?;
            Some(("file", name.into()))
        }
    })
}

/// A number that is too long for JSON's usual reader stays as it is only in a text.
fn as_json(text: &str) -> Option<Value> {
    let has_a_long_number =
        text.split(|c: char| !c.is_ascii_digit() && c != '"').any(|run| run.len() > 19 && !run.contains('"'));
    serde_json::from_str(text)
        .ok()
        .filter(|json: &Value| (json.is_object() || json.is_array()) && !has_a_long_number)
}

/// An id looks as random as a secret does, so only its field's name, or a known shape, tells the two apart.
fn is_a_secret(name: &str, text: &str) -> bool {
    let is_a_cursor = ["cursor", "next", "page"].iter().any(|word| name.to_lowercase().contains(word));
    let is_named = !range::is_harmless(name, "x") && !is_a_cursor && text.len() >= gateway::Secret::SHORTEST;
    is_named || range::holds_a_token(text)
}

fn leave_secrets_out(name: &str, value: &mut Value) {
    match value {
        Value::String(text) if is_a_secret(name, text) => *text = LEFT_OUT.to_owned(),
        Value::Array(items) => items.iter_mut().for_each(|item| leave_secrets_out(name, item)),
        Value::Object(fields) => fields.iter_mut().for_each(|(name, inner)| leave_secrets_out(name, inner)),
        _ => {}
    }
}
