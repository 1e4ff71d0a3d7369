//! The model gateway: reads each call to a provider, takes out what would reach further, and records it.

mod history;
mod reply;
mod screen;
mod script;
mod speech;

use std::sync::{Arc, Mutex};

use bytes::Bytes;
use contract::{Price, Provider, Server, Tokens};
use evidence::Event;
use policy::{Api, ModelCall, Policy};
use serde_json::Value;

use crate::inspect::MAX_BODY;
use crate::{Shared, lock};

/// A rough measure, for a reply that gives no count of its own.
const BYTES_PER_TOKEN: usize = 4;

/// What the gateway remembers from call to call.
#[derive(Default)]
pub(crate) struct Memory {
    history: Mutex<history::History>,
    next_turn: Mutex<usize>,
}

/// A request to a provider, as it will be forwarded.
pub(crate) struct Call {
    provider: Provider,
    api: Api,
    model: Option<String>,
    streams: bool,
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
        let bytes = if api == Api::ListModels { Bytes::new() } else { body.to_string().into() };
        // Gemini's subscribers wrap the usual request in one that names their project.
        if let Some(inner) = body.get_mut("request").filter(|_| target.starts_with("/v1internal:")) {
            body = inner.take();
        }
        Some(Self { provider, api, model, streams, body, bytes, findings })
    }

    pub fn for_policy(&self) -> ModelCall {
        ModelCall { model: self.model.clone(), forbidden: self.findings.forbidden.clone() }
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
        let sent = self.bytes.len();
        let Self { provider, api, model, body, findings, .. } = self;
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
        Some(Listener {
            shared: shared.clone(),
            request,
            api,
            price,
            sent,
            heard: Vec::new(),
            room: shared.room.empty_share(),
            was_refused: false,
        })
    }
}

/// Hears a reply as it passes. Dropping it records the reply and counts its tokens.
pub(crate) struct Listener {
    shared: Arc<Shared>,
    request: u64,
    api: Api,
    price: Option<Price>,
    sent: usize,
    heard: Vec<u8>,
    room: crate::room::Share,
    /// There was an error in place of a reply.
    pub was_refused: bool,
}

impl Listener {
    /// A reply that cannot be heard must not pass, since its tokens would not be counted.
    pub fn hear(&mut self, bytes: &[u8]) -> std::io::Result<()> {
        let kept = bytes.get(..MAX_BODY - self.heard.len()).unwrap_or(bytes);
        self.room.resize(self.heard.len() + kept.len())?;
        self.heard.extend_from_slice(kept);
        Ok(())
    }
}

impl Drop for Listener {
    fn drop(&mut self) {
        if self.was_refused {
            return;
        }
        let reply::Reply {
            model,
            text,
            tool_calls,
            input_tokens,
            output_tokens,
            cached,
            cache_write,
            streamed,
        } = reply::read(self.api, &self.heard);
        // A client that hangs up before the count must not get the call for nothing.
        let written = text.len() + tool_calls.iter().map(|call| call.arguments.len()).sum::<usize>();
        let estimated = input_tokens.is_none() || output_tokens.is_none();
        let input_tokens = input_tokens.unwrap_or((self.sent / BYTES_PER_TOKEN) as u64);
        let output_tokens = output_tokens.unwrap_or((written.max(streamed) / BYTES_PER_TOKEN) as u64);
        let tokens = Tokens { input: input_tokens, cached, cache_write, output: output_tokens };
        let cost_usd = self.price.map(|price| price.of(tokens));
        self.shared.judge.spend_on_model(input_tokens.saturating_add(output_tokens), cost_usd.unwrap_or(0.0));
        let request = self.request;
        self.shared.log.append(Event::ModelResponse {
            request,
            model,
            text,
            tool_calls,
            input_tokens,
            output_tokens,
            cached_tokens: cached,
            estimated,
            cost_usd,
        });
    }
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
