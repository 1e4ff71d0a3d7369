//! Reads what a reply says that it has used. The protocols' names differ, so one reader serves them all.

use std::collections::BTreeMap;

use contract::{Tier, Tokens};
use policy::Api;
use serde_json::Value;

use super::json::{items, text_at};

/// A count is the sum of one row. Each row is one protocol's, and a server that gives two is taken at the larger.
type Count = &'static [&'static [&'static str]];

const INPUT: Count = &[
    &["/input_tokens", "/cache_creation_input_tokens", "/cache_read_input_tokens"],
    &["/prompt_tokens"],
    &["/promptTokenCount", "/toolUsePromptTokenCount"],
    &["/total_input_tokens", "/total_tool_use_tokens"],
    &["/inputTokens", "/cacheReadInputTokens", "/cacheWriteInputTokens"],
    &["/inputTokens", "/cacheReadInputTokenCount", "/cacheWriteInputTokenCount"],
    &["/inputTokenCount", "/cacheReadInputTokenCount", "/cacheWriteInputTokenCount"],
];
const OUTPUT: Count = &[
    &["/output_tokens"],
    &["/completion_tokens"],
    &["/candidatesTokenCount", "/thoughtsTokenCount"],
    &["/total_output_tokens", "/total_thought_tokens"],
    &["/outputTokens"],
    &["/outputTokenCount"],
];
const TOTAL: Count = &[&["/total_tokens"], &["/totalTokenCount"], &["/totalTokens"]];
const CACHED: Count = &[
    &["/cache_read_input_tokens"],
    &["/input_tokens_details/cached_tokens"],
    &["/prompt_tokens_details/cached_tokens"],
    &["/cachedContentTokenCount"],
    &["/total_cached_tokens"],
    &["/cacheReadInputTokens"],
    &["/cacheReadInputTokenCount"],
];
const CACHE_WRITE: Count = &[
    &["/cache_creation_input_tokens"],
    &["/input_tokens_details/cache_write_tokens"],
    &["/prompt_tokens_details/cache_write_tokens"],
    &["/cacheWriteInputTokens"],
    &["/cacheWriteInputTokenCount"],
];
const SHORT_WRITE: Count = &[
    &["/cache_creation/ephemeral_5m_input_tokens"],
    &["/input_tokens_details/cache_write_tokens_details/ttl_30m_tokens"],
];
const LONG_WRITE: Count = &[
    &["/cache_creation/ephemeral_1h_input_tokens"],
    &["/input_tokens_details/cache_write_tokens_details/ttl_12h_tokens"],
];
const AUDIO_INPUT: Count = &[
    &["/prompt_tokens_details/audio_tokens"],
    &["/promptTokensDetails/AUDIO", "/toolUsePromptTokensDetails/AUDIO"],
    &["/input_tokens_by_modality/audio"],
];
const MEDIA_OUTPUT: Count = &[
    &["/completion_tokens_details/audio_tokens"],
    &["/candidatesTokensDetails/AUDIO", "/candidatesTokensDetails/IMAGE"],
    &["/output_tokens_by_modality/audio", "/output_tokens_by_modality/image"],
];
const SEARCHES: Count =
    &[&["/server_tool_use/web_search_requests"], &["/server_tool_use_details/web_search_requests"]];
const ALL: [Count; 10] =
    [INPUT, OUTPUT, TOTAL, CACHED, CACHE_WRITE, SHORT_WRITE, LONG_WRITE, AUDIO_INPUT, MEDIA_OUTPUT, SEARCHES];

/// Where Bedrock adds its own count to the last piece of a maker's stream.
pub(super) const BEDROCKS_COUNT: &str = "amazon-bedrock-invocationMetrics";

/// The highest value that each field has had. A stream gives totals so far, and may leave some out.
#[derive(Default)]
pub(super) struct Counts(BTreeMap<&'static str, u64>);

impl Counts {
    fn of(usage: &Value) -> Self {
        let mut counts = Self::default();
        counts.note(usage);
        counts
    }

    fn note(&mut self, usage: &Value) {
        for &field in ALL.into_iter().flatten().copied().flatten() {
            if let Some(count) = count_at(usage, field) {
                let highest = self.0.entry(field).or_default();
                *highest = count.max(*highest);
            }
        }
    }

    fn get(&self, count: Count) -> u64 {
        let sum = |row: &&[&str]| {
            row.iter().filter_map(|field| self.0.get(field).copied()).fold(0, u64::saturating_add)
        };
        count.iter().map(sum).max().unwrap_or(0)
    }

    /// If the request `may_cache_long`, a write is taken for a long one unless the reply says otherwise.
    pub fn tokens(&self, may_cache_long: bool) -> Tokens {
        let (input, cache_write) = (self.get(INPUT), self.get(CACHE_WRITE));
        let unexplained = if may_cache_long { cache_write.saturating_sub(self.get(SHORT_WRITE)) } else { 0 };
        Tokens {
            input,
            cached: self.get(CACHED),
            cache_write,
            cache_write_long: self.get(LONG_WRITE).max(unexplained),
            audio_input: self.get(AUDIO_INPUT),
            // Some servers count reasoning only in the total.
            output: self.get(OUTPUT).max(self.get(TOTAL).saturating_sub(input)),
            media_output: self.get(MEDIA_OUTPUT),
        }
    }
}

/// Gemini lists its counts by modality, and there a pointer's last step is the modality's name.
fn count_at(usage: &Value, pointer: &str) -> Option<u64> {
    let in_a_list = || {
        let (list, modality) = pointer.rsplit_once('/')?;
        let mut entries = usage.pointer(list)?.as_array()?.iter();
        let entry = entries.find(|entry| text_at(entry, "/modality") == Some(modality))?;
        entry.get("tokenCount").or(entry.get("tokens"))
    };
    usage.pointer(pointer).or_else(in_a_list)?.as_u64()
}

/// One pass through a model, in a call that made several.
pub(super) struct Step {
    pub kind: StepKind,
    pub model: Option<String>,
    pub counts: Counts,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum StepKind {
    /// These two are part of the call's own counts, and the others come on top.
    Message,
    Fallback,
    Compaction,
    /// An advisor, or a kind that is not known here.
    Other,
}

#[derive(Default)]
pub(super) struct Usage {
    pub id: Option<String>,
    pub model: Option<String>,
    pub counts: Counts,
    /// The reply has given its last count.
    pub is_final: bool,
    /// The last piece had a running count, which is the last one too if the reply ends there.
    pub may_be_final: bool,
    /// The provider has only promised to do the work.
    pub is_queued: bool,
    pub steps: Vec<Step>,
    /// Of OpenAI's tool for making pictures.
    pub pictures: Counts,
    pub tier: Option<Tier>,
    pub is_regional: Option<bool>,
    /// The bytes of all text that came from the model, in any candidate and in its reasoning too.
    pub written: u64,
    /// What OpenRouter says that it has charged, in US dollars.
    pub stated_cost: Option<f64>,
    stated_searches: u64,
    seen_searches: u64,
    finished_candidates: u64,
}

impl Usage {
    pub fn read(&mut self, api: Api, piece: &Value, candidates: u64) {
        let wrappers: &[&str] =
            if api == Api::Converse { &["metadata"] } else { &["message", "response", "interaction"] };
        let reply = wrappers.iter().find_map(|key| piece.get(key)).unwrap_or(piece);
        let name = |pointer| text_at(reply, pointer).map(|name| name.chars().take(200).collect());
        self.id = name("/id").or(self.id.take());
        self.model = name("/model").or(name("/modelVersion")).or(self.model.take());
        self.is_queued = matches!(text_at(piece, "/status"), Some("queued" | "in_progress"));
        let said = [
            "content",
            "content_block",
            "delta",
            "output",
            "choices",
            "candidates",
            "steps",
            "contentBlockDelta",
        ];
        self.written +=
            said.iter().filter_map(|key| piece.get(key).or(reply.get(key))).map(text_size).sum::<u64>();
        self.read_terms(reply);
        self.read_tools(piece, reply);

        let alternatives = items(reply.get("choices").or(reply.get("candidates")));
        let has_finished =
            |one: &&Value| text_at(one, "/finish_reason").or(text_at(one, "/finishReason")).is_some();
        self.finished_candidates += alternatives.iter().filter(has_finished).count() as u64;
        if let Some(counts) = piece.get(BEDROCKS_COUNT) {
            self.counts.note(counts);
            self.is_final = true;
        }
        let usage = reply.get("usage").or(reply.get("usageMetadata")).filter(|usage| usage.is_object());
        self.may_be_final =
            usage.is_some() && !matches!(api, Api::Messages | Api::Responses | Api::Interactions);
        let Some(usage) = usage else { return };
        self.counts.note(usage);
        self.read_steps(usage);
        self.stated_cost = usage.get("cost").and_then(Value::as_f64).or(self.stated_cost);
        self.is_final |= match api {
            // The count at a stream's start is only a first one.
            Api::Messages => text_at(piece, "/type") != Some("message_start"),
            Api::Converse => true,
            Api::Responses | Api::Interactions => {
                !matches!(text_at(reply, "/status"), Some("queued" | "in_progress"))
            }
            Api::Chat if alternatives.is_empty() => true,
            _ => {
                self.finished_candidates >= candidates
                    || reply.pointer("/promptFeedback/blockReason").is_some()
            }
        };
    }

    pub fn searches(&self) -> u64 {
        self.counts.get(SEARCHES).max(self.stated_searches).max(self.seen_searches)
    }

    fn read_terms(&mut self, reply: &Value) {
        let places = [
            "/service_tier",
            "/usage/speed",
            "/usageMetadata/serviceTier",
            "/usageMetadata/trafficType",
            "/serviceTier/type",
        ];
        self.tier = places.iter().find_map(|place| tier(text_at(reply, place)?)).or(self.tier);
        self.is_regional = text_at(reply, "/usage/inference_geo").map(is_a_region).or(self.is_regional);
    }

    fn read_tools(&mut self, piece: &Value, reply: &Value) {
        let is_a_search = |item: &&Value| match text_at(item, "/type") {
            Some("web_search_call" | "file_search_call" | "google_search_call") => true,
            kind => kind == Some("server_tool_use") && text_at(item, "/name") == Some("web_search"),
        };
        let begun =
            piece.get("item").filter(|_| text_at(piece, "/type") == Some("response.output_item.added"));
        let calls = items(piece.get("output")).iter().chain(begun).chain(piece.get("content_block"));
        let calls = calls.chain(items(piece.get("steps"))).chain(piece.get("step"));
        self.seen_searches += calls.filter(is_a_search).count() as u64;
        // An answer that is grounded in maps or files lists no query.
        let queries = |grounding: &Value| {
            let is_grounded = grounding.get("groundingChunks").is_some();
            items(grounding.get("webSearchQueries")).len().max(is_grounded.into()) as u64
        };
        let groundings = items(reply.get("candidates")).iter().filter_map(|one| one.get("groundingMetadata"));
        let requests = count_at(reply, "/tool_usage/web_search/num_requests").unwrap_or(0);
        self.stated_searches = self.stated_searches.max(groundings.map(queries).sum()).max(requests);
        if let Some(pictures) = reply.pointer("/tool_usage/image_gen") {
            self.pictures.note(pictures);
        }
    }

    fn read_steps(&mut self, usage: &Value) {
        let step = |step: &Value| Step {
            kind: match text_at(step, "/type") {
                None | Some("message") => StepKind::Message,
                Some("fallback_message") => StepKind::Fallback,
                Some("compaction") => StepKind::Compaction,
                Some(_) => StepKind::Other,
            },
            model: text_at(step, "/model").map(str::to_owned),
            counts: Counts::of(step),
        };
        if let steps @ [_, ..] = items(usage.get("iterations")) {
            self.steps = steps.iter().map(step).collect();
        }
    }
}

/// `None` for a name that leaves the choice to the provider. One that is not known is taken for the dearest.
pub(super) fn tier(name: &str) -> Option<Tier> {
    let name = name.to_ascii_lowercase();
    match name.trim_start_matches("on_demand_") {
        "" | "auto" | "unspecified" | "traffic_type_unspecified" => None,
        "default"
        | "standard"
        | "standard_only"
        | "flex"
        | "offpeak"
        | "reserved"
        | "scale"
        | "batch"
        | "on_demand"
        | "provisioned_throughput" => Some(Tier::Standard),
        "priority" | "fast" => Some(Tier::Fast),
        _ => Some(Tier::Ultrafast),
    }
}

pub(super) fn is_a_region(name: &str) -> bool {
    !matches!(name, "" | "global" | "not_available")
}

/// JSON's own depth limit bounds this recursion.
fn text_size(value: &Value) -> u64 {
    match value {
        Value::String(text) => text.len() as u64,
        Value::Array(items) => items.iter().map(text_size).sum(),
        Value::Object(fields) => {
            let is_a_label =
                |key: &str| matches!(key, "type" | "role" | "logprobs" | "finish_reason" | "finishReason");
            fields.iter().filter(|(key, _)| !is_a_label(key)).map(|(_, field)| text_size(field)).sum()
        }
        _ => 0,
    }
}
