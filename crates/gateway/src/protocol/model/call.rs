//! Reads a call to a model's provider, and takes out what would reach further.

use bytes::Bytes;
use contract::Provider;
use hyper::HeaderMap;
use policy::{Api, ModelCall, ModelRoute, Policy, Request};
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
    /// Its stream is in AWS's binary form.
    pub(super) has_aws_events: bool,
    /// It came by Bedrock's InvokeModel.
    pub(super) is_invoked: bool,
    /// Its URL keeps it in one region, which costs more.
    pub(super) is_regional: bool,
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
        let (route, plain) =
            (examiner.policy.route_to_model(judged)?, Examiner::plain(judged, headers, body)?);
        let call = Self::read(&examiner.policy, route, &judged.url.target, &plain);
        judged.ambiguous |= call.is_none() && !body.is_cut_short;
        judged.model_call = call.as_ref().map(Self::for_policy);
        if examiner.policy.keeps_data_from_model() {
            examiner.inspector.model_call(judged, &plain);
        }
        call
    }

    /// `None` if the body is not one JSON object.
    fn read(policy: &Policy, route: ModelRoute, target: &str, bytes: &[u8]) -> Option<Self> {
        let mut body: Value = if route.api == Api::ListModels {
            serde_json::json!({})
        } else {
            serde_json::from_slice(bytes).ok()?
        };
        // Some servers take `Model` for `model`.
        if body.as_object()?.keys().any(|key| key != "model" && key.eq_ignore_ascii_case("model")) {
            return None;
        }
        let (provider, (maker, api)) = (route.provider, protocol_of(&route, &body));
        let wrapped =
            text_at(&body, "/request/model").filter(|_| target.starts_with("/v1internal:countTokens"));
        let in_body = text_at(&body, "/model").or(wrapped.map(|name| name.trim_start_matches("models/")));
        let model = route.model.or(in_body.map(str::to_owned));
        let has_aws_events = route.streams && route.maker == Provider::Bedrock;
        let is_regional = (provider, maker) == (Provider::Vertex, Provider::Anthropic)
            && !target.contains("/locations/global/");
        let streams = route.streams || body.get("stream") == Some(&Value::Bool(true));
        let allowed = policy.model_of(provider).map_or(&[][..], |model| &model.provider_tools);
        let findings = screen::screen(provider, maker, &mut body, model.as_deref(), allowed);
        let hides_usage = api == Api::Chat && streams && !has_aws_events && ask_for_usage(&mut body);
        let bytes = if api == Api::ListModels { Bytes::new() } else { body.to_string().into() };
        // Gemini's subscribers wrap the usual request in one that names their project.
        if let Some(inner) = body.get_mut("request").filter(|_| target.starts_with("/v1internal:")) {
            body = inner.take();
        }
        Some(Self {
            provider,
            api,
            model,
            streams,
            has_aws_events,
            is_invoked: route.api == Api::Invoke,
            is_regional,
            hides_usage,
            body,
            bytes,
            findings,
        })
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

/// Whose protocol the call is in, and which. At Bedrock's InvokeModel only the body tells.
fn protocol_of(route: &ModelRoute, body: &Value) -> (Provider, Api) {
    let model = route.model.as_deref().unwrap_or_default();
    match route.api {
        Api::Invoke if body.get("anthropic_version").is_some() => (Provider::Anthropic, Api::Messages),
        Api::Invoke if model.contains("embed") => (Provider::Bedrock, Api::Embeddings),
        Api::Invoke if model.contains("amazon.nova") => (Provider::Bedrock, Api::Converse),
        Api::Invoke if body.get("messages").is_some() => (Provider::OpenAi, Api::Chat),
        api => (route.maker, api),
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
