//! The model gateway: reads each call to a provider, takes out what would reach further, and records it.

mod asked;
mod bill;
mod history;
mod listener;
mod pieces;
mod reply;
mod screen;
mod script;
mod speech;
mod usage;

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use contract::{Provider, Server};
use evidence::Event;
use policy::{Api, ModelCall, Policy};
use serde_json::Value;

use self::asked::Asked;
use self::listener::Listener;
use crate::{Shared, lock};

/// What the gateway remembers from call to call.
#[derive(Default)]
pub(crate) struct Memory {
    history: Mutex<history::History>,
    next_turn: Mutex<usize>,
    stored: Mutex<asked::Stored>,
}

/// A request to a provider, as it will be forwarded.
pub(crate) struct Call {
    provider: Provider,
    api: Api,
    model: Option<String>,
    streams: bool,
    /// The gateway asked for a count of tokens that the client did not, so the client is not to see it.
    hides_usage: bool,
    body: Value,
    /// The body written out again, so that the provider cannot read a repeated key differently than we did.
    pub bytes: Bytes,
    findings: screen::Findings,
}

impl Call {
    /// `None` if the body is not one JSON object.
    pub fn read(policy: &Policy, provider: Provider, api: Api, target: &str, bytes: &[u8]) -> Option<Self> {
        let mut body: Value = if api == Api::ListModels {
            serde_json::json!({})
        } else {
            serde_json::from_slice(bytes).ok()?
        };
        // Some servers take `Model` for `model`.
        if body.as_object()?.keys().any(|key| key != "model" && key.eq_ignore_ascii_case("model")) {
            return None;
        }
        let in_path =
            target.split('?').next().and_then(|path| path.rsplit_once("/models/")?.1.split_once(':'));
        let wrapped =
            text_at(&body, "/request/model").filter(|_| target.starts_with("/v1internal:countTokens"));
        let in_body = text_at(&body, "/model").or(wrapped.map(|name| name.trim_start_matches("models/")));
        let model = in_path.map(|(name, _)| name).or(in_body).map(str::to_owned);
        let streams = target.contains("alt=sse") || body.get("stream") == Some(&Value::Bool(true));
        let allowed = policy.model_of(provider).map_or(&[][..], |model| &model.provider_tools);
        let findings = screen::screen(provider, &mut body, model.as_deref(), allowed);
        let hides_usage = api == Api::Chat && streams && ask_for_usage(&mut body);
        let bytes = if api == Api::ListModels { Bytes::new() } else { body.to_string().into() };
        // Gemini's subscribers wrap the usual request in one that names their project.
        if let Some(inner) = body.get_mut("request").filter(|_| target.starts_with("/v1internal:")) {
            body = inner.take();
        }
        Some(Self { provider, api, model, streams, hides_usage, body, bytes, findings })
    }

    pub fn for_policy(&self) -> ModelCall {
        let screen::Findings { forbidden, missed, .. } = &self.findings;
        ModelCall { model: self.model.clone(), forbidden: forbidden.clone(), missed: missed.clone() }
    }

    pub fn shape(&self) -> Option<crate::recording::Shape> {
        let messages = conversation(&self.body).len();
        self.api.is_inference().then(|| (self.model.clone(), messages, self.body.get("tools").is_some()))
    }

    /// The scripted model's answer: its content type and its body.
    pub fn answer_from_script(&self, shared: &Shared) -> (&'static str, Bytes) {
        let turns = match shared.judge.policy.model_of(self.provider).map(|model| &model.server) {
            Some(Server::Script(script)) => script.turns.as_slice(),
            _ => &[],
        };
        let said = self
            .api
            .is_inference()
            .then(|| script::next(turns, &mut lock(&shared.models.next_turn), &self.body));
        speech::speak(self, &said.unwrap_or_default())
    }

    /// Records the call, and gives what will record its reply. `None` for what is no inference.
    pub fn record(self, shared: &Arc<Shared>, request: u64) -> Option<Listener> {
        if !self.api.is_inference() {
            return None;
        }
        let asked = Asked::of(&self, &lock(&shared.models.stored));
        let Self { provider, api, model, hides_usage, body, findings, .. } = self;
        let history::Turn { continues, kept, messages, settings, attachments } =
            lock(&shared.models.history).add(&shared.log, request, body);
        let price = model.as_deref().and_then(|name| shared.judge.policy.price(name));
        let (provider, removed) = (provider.name().to_owned(), findings.removed);
        shared.log.append(Event::ModelRequest {
            request,
            provider,
            model,
            removed,
            settings,
            continues,
            kept,
            messages,
            attachments,
        });
        Some(Listener::new(shared.clone(), request, api, asked, price, hides_usage))
    }
}

/// A stream of Chat Completions has no count unless it is asked for. Says whether the client had not asked.
fn ask_for_usage(body: &mut Value) -> bool {
    let Some(fields) = body.as_object_mut() else { return false };
    let options = fields.entry("stream_options").or_insert(Value::Null);
    if options.is_null() {
        *options = Value::Object(serde_json::Map::new());
    }
    let Some(options) = options.as_object_mut() else { return false };
    options.insert("include_usage".to_owned(), Value::Bool(true)) != Some(Value::Bool(true))
}

/// The items of a list; one value stands for a list of one.
fn items(value: Option<&Value>) -> &[Value] {
    match value {
        Some(Value::Array(items)) => items,
        None | Some(Value::Null) => &[],
        Some(one) => std::slice::from_ref(one),
    }
}

fn conversation(request: &Value) -> &[Value] {
    items(CONVERSATION.iter().find_map(|key| request.get(key)))
}

fn text_at<'a>(value: &'a Value, pointer: &str) -> Option<&'a str> {
    value.pointer(pointer)?.as_str()
}

/// The key under which each protocol keeps its conversation.
const CONVERSATION: [&str; 3] = ["messages", "input", "contents"];
