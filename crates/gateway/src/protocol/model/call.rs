//! Reads a call to a model's provider, and takes out what would reach further.

use bytes::Bytes;
use contract::Provider;
use hyper::HeaderMap;
use policy::{Api, ModelCall, Policy, Request};
use serde_json::Value;

use super::json::{conversation, text_at};
use super::screen;
use crate::inspect::Examiner;
use crate::message::buffer::Buffered;
use crate::recording::Shape;

/// A request to a provider, as it will be forwarded.
pub(crate) struct Call {
    pub(super) provider: Provider,
    pub(super) api: Api,
    pub(super) model: Option<String>,
    pub(super) streams: bool,
    /// The gateway asked for a count of tokens that the client did not, so the client is not to see it.
    pub(super) hides_usage: bool,
    pub(super) body: Value,
    /// The body written out again, so that the provider cannot read a repeated key differently than we did.
    pub bytes: Bytes,
    pub(super) findings: screen::Findings,
}

impl Call {
    /// Reads the call, and tells `judged` what it asks for. `None` if it cannot be read.
    pub fn examine(
        examiner: &Examiner,
        judged: &mut Request,
        headers: &HeaderMap,
        body: &Buffered,
    ) -> Option<Self> {
        let ((provider, api), plain) =
            (examiner.policy.api_of(judged)?, Examiner::plain(judged, headers, body)?);
        let call = Self::read(&examiner.policy, provider, api, &judged.url.target, &plain);
        judged.ambiguous |= call.is_none() && !body.is_cut_short;
        judged.model_call = call.as_ref().map(Self::for_policy);
        if examiner.policy.keeps_data_from_model() {
            examiner.inspector.model_call(judged, &plain);
        }
        call
    }

    /// `None` if the body is not one JSON object.
    fn read(policy: &Policy, provider: Provider, api: Api, target: &str, bytes: &[u8]) -> Option<Self> {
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

    fn for_policy(&self) -> ModelCall {
        let screen::Findings { forbidden, missed, .. } = &self.findings;
        ModelCall { model: self.model.clone(), forbidden: forbidden.clone(), missed: missed.clone() }
    }

    pub fn shape(&self) -> Option<Shape> {
        let messages = conversation(&self.body).len();
        self.api.is_inference().then(|| (self.model.clone(), messages, self.body.get("tools").is_some()))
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
